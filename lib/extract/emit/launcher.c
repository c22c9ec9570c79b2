/* A loop becomes `switch (NAME_try(...)) default: while (0) case 0: for (...) ...`. That is one statement,
 * wherever the loop stood, and needs nothing after it. NAME_try() gets copies of the variables, so that none
 * has its address taken, and does only a little arithmetic before it asks whether the launch is worth the
 * while. */
#include "extract/emit/launcher.h"

#include "extract/analysis/tables.h"

static void open_table(struct offcut_emitter *e, const char *kind, unsigned count)
{
    offcut_emit(e, "static const struct offcut_guard_%s %K_%s[] = {%s", kind, kind, count ? "" : " { 0 }");
}

static void tables(struct offcut_emitter *e)
{
    const struct offcut_guard *guard = &e->analysis->guard;
    open_table(e, "arg", guard->arg_count);
    for (const struct offcut_guard_arg *at = guard->args; at < guard->args + guard->arg_count; at++)
        offcut_emit(e, " { %u, %u, %u, %d },", at->kind, at->type, at->access, (long)at->size);
    offcut_emit(e, " };\n");
    open_table(e, "node", guard->node_count);
    for (const struct offcut_guard_node *at = guard->nodes; at < guard->nodes + guard->node_count; at++)
        offcut_emit(e, " { %u, %d, %d },", at->op, at->a, at->b);
    offcut_emit(e, " };\n");
    open_table(e, "loop", guard->loop_count);
    for (const struct offcut_guard_loop *at = guard->loops; at < guard->loops + guard->loop_count; at++)
        offcut_emit(e, " { %d, %d, %d },", (long)at->parent, (long)at->span, (long)at->step);
    offcut_emit(e, " };\n");
    open_table(e, "limit", guard->limit_count);
    for (const struct offcut_guard_limit *at = guard->limits; at < guard->limits + guard->limit_count; at++)
        offcut_emit(e, " { %d, %d, %d, %d },", (long)at->loop, (long)at->node, at->low, at->high);
    offcut_emit(e, " };\n");
    open_table(e, "access", guard->access_count);
    for (const struct offcut_guard_access *at = guard->accesses; at < guard->accesses + guard->access_count;
         at++)
        offcut_emit(e, " { %d, %d, %d, %u, %d },", (long)at->arg, (long)at->loop, (long)at->offset,
                    at->access, at->size);
    offcut_emit(e,
                " };\nstatic const struct offcut_guard %K_guard = {\n"
                "    %K_arg, %K_node, %K_loop, %K_limit, %K_access, %u, %u, %u, %u, %u };\n",
                guard->arg_count, guard->node_count, guard->loop_count, guard->limit_count,
                guard->access_count);
}

/* Values in integers, for floating point would raise the caller's exception flags. Each is computed once, and
 * offcut_overflow tells if any is wrong. A counter has its middle value, so a loop that is estimated to run
 * does run, unless a term wraps around. */
struct estimates {
    struct offcut_emitter *e;
    bool *terms, *loops;
    bool limits; /* give up if a term wraps around */
};

static void estimate_loop(const struct estimates *known, int index);

static void estimate_term(const struct estimates *known, const struct offcut_term *term)
{
    static const char *const formulas[] = {
        [OFFCUT_GUARD_ADD] = "offcut_sum(offcut_t%u, offcut_t%u, &offcut_overflow)",
        [OFFCUT_GUARD_SUBTRACT] = "offcut_difference(offcut_t%u, offcut_t%u, &offcut_overflow)",
        [OFFCUT_GUARD_MULTIPLY] = "offcut_product(offcut_t%u, offcut_t%u, &offcut_overflow)",
        [OFFCUT_GUARD_DIVIDE] = "offcut_quotient(offcut_t%u, offcut_t%u, &offcut_overflow)",
        [OFFCUT_GUARD_REMAINDER] = "offcut_remainder(offcut_t%u, offcut_t%u)",
        [OFFCUT_GUARD_SHIFT_RIGHT] = "offcut_t%u >> (offcut_t%u & 63)",
        [OFFCUT_GUARD_LESS] = "offcut_t%u < offcut_t%u",
        [OFFCUT_TERM_LIMIT] = "offcut_t%u",
    };
    struct offcut_emitter *e = known->e;
    if (!term || known->terms[term->index])
        return;
    known->terms[term->index] = true;
    estimate_term(known, term->a);
    estimate_term(known, term->b);
    if (term->op == OFFCUT_GUARD_COUNTER)
        estimate_loop(known, (int)term->high);
    offcut_emit(e, "long offcut_t%u = ", term->index);
    if (term->a)
        offcut_emit(e, formulas[term->op], term->a->index, term->b ? term->b->index : 0);
    else if (term->input)
        offcut_emit(e, "(long)%V", term->input);
    else if (term->op == OFFCUT_GUARD_COUNTER)
        offcut_emit(e, "offcut_n%d / 2", term->high);
    else
        offcut_emit(e, "%d", term->number);
    offcut_emit(e, ";\n");
    if (!term->a && term->input && !term->input->type->is_signed)
        offcut_emit(e, "offcut_overflow |= offcut_t%u < 0;\n", term->index);
    if (known->limits && term->op == OFFCUT_TERM_LIMIT)
        offcut_emit(e,
                    "if (offcut_t%u < %d || offcut_t%u > %d)\n    return offcut_rt_decline(&%K, "
                    "\"wrap-around\"), 0;\n",
                    term->index, term->number, term->index, term->high);
}

/* offcut_nI is the count of loop I, and offcut_allI how often its body runs in all. */
static void estimate_loop(const struct estimates *known, int index)
{
    if (index < 0 || known->loops[index])
        return;
    const struct offcut_counted *loop = &known->e->analysis->loops[index];
    known->loops[index] = true;
    estimate_loop(known, loop->parent);
    estimate_term(known, loop->span);
    estimate_term(known, loop->step);
    offcut_emit(
        known->e,
        "long offcut_n%d = offcut_t%u < 0 ? 0 :\n"
        "    offcut_sum(offcut_quotient(offcut_t%u, offcut_t%u, &offcut_overflow), 1, &offcut_overflow);\n",
        (long)index, loop->span->index, loop->span->index, loop->step->index);
    offcut_emit(known->e, "long offcut_all%d = ", (long)index);
    offcut_emit(known->e,
                loop->parent < 0 ? "offcut_n%d;\n"
                                 : "offcut_product(offcut_n%d, offcut_all%d, &offcut_overflow);\n",
                (long)index, (long)loop->parent);
}

/* The original does not follow the pointer if a loop around that place is empty. */
static void load(const struct estimates *known, const struct offcut_variable *variable)
{
    struct offcut_emitter *e = known->e;
    estimate_loop(known, variable->first_loop);
    offcut_emit(e, "if (offcut_overflow)\n    return offcut_rt_decline(&%K, \"wrap-around\"), 0;\n");
    offcut_emit(e, "if (!%V", variable->base_pointer);
    offcut_emit(e, variable->first_loop < 0 ? ")\n" : " || offcut_all%d < 1)\n", (long)variable->first_loop);
    offcut_emit(e,
                "    return offcut_rt_decline(&%K, \"empty\"), 0;\n"
                "const void *%V_at = %V + %d;\n%D;\n"
                "offcut_rt_touch(%V_at, OFFCUT_RT_READ);\n__builtin_memcpy(&%V, %V_at, sizeof %V);\n",
                variable, variable->base_pointer, variable->offset, variable, variable, variable, variable,
                variable);
}

/* Whether the call at the loop gives its value. */
static bool is_passed(const struct offcut_analysis *analysis, const struct offcut_variable *variable)
{
    return variable->text && offcut_is_needed(analysis, variable);
}

static const struct offcut_variable *outside_counter(const struct offcut_analysis *analysis)
{
    return analysis->loops[0].counter->symbol ? analysis->loops[0].counter : NULL;
}

static void launcher_head(struct offcut_emitter *e)
{
    const struct offcut_analysis *analysis = e->analysis;
    offcut_emit(e, "\nstatic __inline__ int %K_try(void *offcut_counter");
    for (const struct offcut_variable *variable = analysis->nest->variables; variable;
         variable = variable->next) {
        if (!is_passed(analysis, variable))
            continue;
        offcut_emit(e, variable->type->kind == TYPE_POINTER ? ",\n    const void *%V_given" : ",\n    %D",
                    variable);
        offcut_emit(e, variable->role == ROLE_REDUCTION ? ", void *%V_result" : "", variable);
        offcut_emit(e, variable->exposed ? ", const void *%V_at" : "", variable);
    }
    offcut_emit(e, ")\n{\n");
    e->indent++;
    for (const struct offcut_variable *variable = analysis->nest->variables; variable;
         variable = variable->next)
        if (is_passed(analysis, variable) && variable->type->kind == TYPE_POINTER)
            offcut_emit(e, "%D = (char *)%V_given;\n", variable, variable);
}

static void launch(struct offcut_emitter *e)
{
    const struct offcut_analysis *analysis = e->analysis;
    offcut_emit(e, "if (!offcut_rt_wanted(offcut_work))\n    return 0;\nconst void *offcut_data[%u];\n",
                analysis->guard.arg_count);
    for (unsigned i = 0; i < analysis->guard.arg_count; i++) {
        unsigned kind = analysis->guard.args[i].kind;
        offcut_emit(e, "offcut_data[%u] = ", i);
        offcut_emit(e,
                    kind == OFFCUT_RT_GUARD     ? "%V_at;\n"
                    : kind == OFFCUT_RT_POINTER ? "%V;\n"
                                                : "&%V;\n",
                    analysis->args[i]);
    }
    offcut_emit(e, "long offcut_count = offcut_guard_launch(&%K, &%K_guard, offcut_work, offcut_data);\n"
                   "if (!offcut_count)\n    return 0;\n");
    for (const struct offcut_variable *variable = analysis->nest->variables; variable;
         variable = variable->next)
        if (variable->role == ROLE_REDUCTION)
            offcut_emit(e, "__builtin_memcpy(%V_result, &%V, sizeof %V);\n", variable, variable, variable);
    const struct offcut_variable *counter = outside_counter(analysis);
    if (counter) {
        offcut_emit(e, "%D = ", counter);
        offcut_emit_counter(e, &analysis->loops[0], "offcut_count");
        offcut_emit(e, ";\n__builtin_memcpy(offcut_counter, &%V, sizeof %V);\n", counter, counter);
    }
    offcut_emit(e, "return 1;\n");
}

void offcut_emit_launcher(struct offcut_emitter *e, unsigned line, unsigned targets)
{
    const struct offcut_analysis *analysis = e->analysis;
    struct offcut_extract_pool *pool = analysis->nest->pool;
    struct estimates known = { e, offcut_pool_get(pool, analysis->terms.count),
                               offcut_pool_get(pool, analysis->loop_count), .limits = true };
    offcut_emit(e,
                "\nstatic struct offcut_rt_kernel %K = { &offcut_module, \"%K\", %u, %u, %u, %K_host, 0 };\n",
                line, analysis->dimensions, targets);
    tables(e);
    launcher_head(e);
    offcut_emit(e, "int offcut_overflow = 0;\nlong offcut_operations = 0;\n");
    for (unsigned i = 0; i < analysis->load_count; i++)
        load(&known, analysis->loads[i]);
    known.limits = false;
    for (unsigned i = 0; i < analysis->loop_count; i++)
        estimate_loop(&known, (int)i);
    for (unsigned i = 0; i < analysis->loop_count; i++)
        offcut_emit(e,
                    "offcut_operations = offcut_sum(offcut_operations, offcut_product(%d, offcut_all%u, "
                    "&offcut_overflow), &offcut_overflow);\n",
                    (long)analysis->loops[i].cost, i);
    offcut_emit(e, "double offcut_work = offcut_exactly(offcut_operations, offcut_overflow);\n");
    launch(e);
    e->indent--;
    offcut_emit(e, "}\n");
}

/* If the user's compiler sees other sizes than clang did, the kernel is of no use. */
static void check_size(struct offcut_emitter *e, const struct offcut_variable *variable)
{
    const struct offcut_type *type = variable->type;
    if (!variable->symbol)
        return;
    bool follow = type->kind == TYPE_POINTER;
    long size = follow ? type->element->size : type->size;
    if (size > 0)
        offcut_emit(e, "sizeof(%s%s) == %d && ", follow && !variable->whole_object ? "*" : "", variable->name,
                    size);
}

static bool has_result(const struct offcut_analysis *analysis, const struct offcut_variable *variable)
{
    return variable->role == ROLE_REDUCTION || variable == outside_counter(analysis);
}

void offcut_emit_launch(struct offcut_emitter *e)
{
    const struct offcut_analysis *analysis = e->analysis;
    const struct offcut_variable *all = analysis->nest->variables, *counter = outside_counter(analysis);
    offcut_emit(e, "switch (__extension__({ ");
    for (const struct offcut_variable *variable = all; variable; variable = variable->next)
        if (has_result(analysis, variable))
            offcut_emit(e, "__typeof__(%s) offcut_%V = 0; ", variable->name, variable);
    offcut_emit(e, "int offcut_done = ");
    for (const struct offcut_variable *variable = all; variable; variable = variable->next)
        check_size(e, variable);
    offcut_emit(e, counter ? "1 ? %K_try(&offcut_%V" : "1 ? %K_try((void *)0", counter);
    for (const struct offcut_variable *variable = all; variable; variable = variable->next) {
        if (!is_passed(analysis, variable))
            continue;
        if (variable->type->kind == TYPE_POINTER)
            offcut_emit(e, ", %s", variable->text);
        else
            offcut_emit(e, ", (%T)%s", variable->type, variable->text);
        offcut_emit(e, variable->role == ROLE_REDUCTION ? ", &offcut_%V" : "", variable);
        offcut_emit(e, variable->exposed ? ", (const void *)&%s" : "", variable->name);
    }
    offcut_emit(e, ") : (offcut_rt_decline(&%K, \"types\"), 0); ");
    for (const struct offcut_variable *variable = all; variable; variable = variable->next)
        if (has_result(analysis, variable))
            offcut_emit(e, "if (offcut_done) { %s = offcut_%V; } ", variable->name, variable);
    offcut_emit(e, "offcut_done; })) default: while (0) case 0: ");
}
