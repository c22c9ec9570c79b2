/* Whether a launch is safe is decided only at run time, with the real sizes and strides. Here the same proof
 * is run on sample values, to choose the dimensions and to decline a nest that could never pass. A
 * poor sample can cost speed, but never a result. */
#include "extract/analysis/tables.h"

#include "runtime/proof.h"

enum { MOST_LIMITS = 4096, SAMPLES = 200, SAMPLE_BUDGET = 4000000 };

struct tables {
    struct offcut_analysis *analysis;
    struct offcut_extract_pool *pool;
    struct offcut_guard *guard;
    struct offcut_guard_arg *args;
    struct offcut_guard_node *nodes;
    struct offcut_guard_limit *limits;
    int *numbers; /* of each term's node, plus 1 */
    int *visited; /* the loop in which each term was last used, plus 2 */
    unsigned *limit_lines, *access_lines;
};

static void add_arg(struct tables *t, const struct offcut_variable *variable, struct offcut_guard_arg arg)
{
    if (t->guard->arg_count == OFFCUT_RT_MAX_ARGS)
        offcut_decline(t->pool, 0, "it uses more than %d variables from outside", OFFCUT_RT_MAX_ARGS);
    t->analysis->args[t->guard->arg_count] = variable;
    t->args[t->guard->arg_count++] = arg;
}

bool offcut_is_needed(const struct offcut_analysis *analysis, const struct offcut_variable *variable)
{
    bool needed = variable->arg >= 0;
    for (unsigned i = 0; i < analysis->load_count; i++)
        needed |= analysis->loads[i]->base_pointer == variable;
    return needed;
}

static void add_args(struct tables *t)
{
    struct offcut_variable *all = t->analysis->nest->variables;
    for (struct offcut_variable *variable = all; variable; variable = variable->next) {
        const struct offcut_type *type = variable->type;
        if (!variable->uses || (variable->role != ROLE_INPUT && variable->role != ROLE_REDUCTION))
            continue;
        struct offcut_guard_arg arg = { .kind =
                                            variable->role == ROLE_INPUT ? OFFCUT_RT_VALUE : variable->folds,
                                        .type = type->kind == TYPE_FLOAT ? OFFCUT_RT_FLOAT
                                                : type->is_signed        ? OFFCUT_RT_SIGNED
                                                                         : OFFCUT_RT_UNSIGNED,
                                        .size = (unsigned long)type->size };
        variable->arg = (int)t->guard->arg_count;
        add_arg(t, variable,
                type->kind == TYPE_POINTER ? (struct offcut_guard_arg){ .kind = OFFCUT_RT_POINTER } : arg);
    }
    for (const struct offcut_variable *variable = all; variable; variable = variable->next)
        if (variable->exposed && offcut_is_needed(t->analysis, variable))
            add_arg(t, variable,
                    (struct offcut_guard_arg){ .kind = OFFCUT_RT_GUARD,
                                               .access =
                                                   OFFCUT_RT_READ | (variable->writes ? OFFCUT_RT_WRITE : 0),
                                               .size = (unsigned long)variable->type->size });
}

static void add_limit(struct tables *t, struct offcut_guard_limit limit, unsigned line)
{
    for (unsigned i = 0; i < t->guard->limit_count; i++) {
        const struct offcut_guard_limit *known = &t->limits[i];
        if (known->node == limit.node && known->low == limit.low && known->high == limit.high &&
            (known->loop == limit.loop || known->loop < 0 ||
             (limit.loop >= 0 && known->loop == t->analysis->loops[limit.loop].parent)))
            return;
    }
    if (t->guard->limit_count == MOST_LIMITS)
        offcut_decline(t->pool, 0, "it has too many subscripts that could wrap around");
    t->limit_lines[t->guard->limit_count] = line;
    t->limits[t->guard->limit_count++] = limit;
}

/* Returns the term's node, and adds the limits in it for this loop. */
static int use(struct tables *t, const struct offcut_term *term, int loop, unsigned line)
{
    int *number = &t->numbers[term->index];
    if (t->visited[term->index] == loop + 2)
        return *number - 1;
    t->visited[term->index] = loop + 2;
    struct offcut_guard_node node = { .op = term->op, .a = term->input ? term->input->arg : term->number };
    if (term->a)
        node.a = use(t, term->a, loop, line);
    if (term->b)
        node.b = use(t, term->b, loop, line);
    if (term->op == OFFCUT_TERM_LIMIT) {
        add_limit(t, (struct offcut_guard_limit){ loop, (int)node.a, term->number, term->high }, line);
        *number = (int)node.a + 1;
    } else if (!*number) {
        t->nodes[t->guard->node_count++] = node;
        *number = (int)t->guard->node_count;
    }
    return *number - 1;
}

static void add_loops(struct tables *t)
{
    const struct offcut_analysis *analysis = t->analysis;
    struct offcut_guard_loop *loops = offcut_pool_get(t->pool, analysis->loop_count * sizeof *loops);
    for (unsigned i = 0; i < analysis->loop_count; i++) {
        const struct offcut_counted *loop = &analysis->loops[i];
        loops[i].parent = loop->parent;
        loops[i].span = use(t, loop->span, loop->parent, loop->node->line);
        loops[i].step = use(t, loop->step, (int)i, loop->node->line);
        use(t, loop->counter_limit, (int)i, loop->node->line);
    }
    t->guard->loops = loops;
    t->guard->loop_count = analysis->loop_count;
}

static void add_accesses(struct tables *t)
{
    const struct offcut_analysis *analysis = t->analysis;
    struct offcut_guard_access *accesses =
        offcut_pool_get(t->pool, analysis->access_count * sizeof *accesses);
    for (int arg = 0; arg < (int)t->guard->arg_count; arg++) {
        for (const struct offcut_access *at = analysis->accesses;
             at < analysis->accesses + analysis->access_count; at++) {
            if (at->array->arg != arg)
                continue;
            t->access_lines[t->guard->access_count] = at->line;
            accesses[t->guard->access_count++] =
                (struct offcut_guard_access){ arg, at->loop, use(t, at->offset, at->loop, at->line),
                                              at->access, at->size };
        }
    }
    t->guard->accesses = accesses;
}

/* The first sample has all sizes equal, as for square matrices. Rows of variable-length arrays are wide
 * enough for any. */
static long sample_value(const struct offcut_variable *variable, unsigned sample, uint64_t *seed)
{
    static const long values[] = { 0, 1, 1, 2, 3, 4, 8, 16, 16, 16, 16, 17, 64, 100, 100, 1000 };
    if (variable->size_level)
        return 1L << (variable->size_level < 5 ? 60 - 10 * variable->size_level : 18);
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    long value = sample == 0 ? 16 : values[*seed >> 60];
    return variable->type->size == 1 && value > 100 ? 100 : value;
}

/* A sample in which a loop has one iteration or none would hide dependences, so it counts only if all are so.
 */
static enum offcut_proof_verdict try_samples(const struct tables *t, unsigned dimensions,
                                             struct offcut_proof *out)
{
    unsigned char values[OFFCUT_RT_MAX_ARGS][sizeof(long)];
    const void *data[OFFCUT_RT_MAX_ARGS];
    enum offcut_proof_verdict best = OFFCUT_PROOF_EMPTY;
    unsigned pairs = t->guard->access_count * t->guard->access_count;
    int best_rank = 0;
    uint64_t seed = 1;
    for (unsigned sample = 0; sample < SAMPLES && sample * pairs < SAMPLE_BUDGET; sample++) {
        for (unsigned i = 0; i < t->guard->arg_count; i++) {
            offcut_store_le(values[i], sizeof(long),
                            (uint64_t)sample_value(t->analysis->args[i], sample, &seed));
            data[i] = values[i];
        }
        struct offcut_proof proof;
        enum offcut_proof_verdict verdict = offcut_prove(t->guard, dimensions, data, &proof, NULL);
        t->pool->out_of_memory |= verdict == OFFCUT_PROOF_NO_MEMORY;
        bool telling = proof.fewest > 1 && proof.counts[0] > 4 && proof.counts[dimensions - 1] > 2;
        int rank = verdict == OFFCUT_PROOF_EMPTY   ? 0
                   : verdict == OFFCUT_PROOF_WRAPS ? 1 + 3 * (proof.fewest > 2)
                   : proof.counts[0] < 2           ? 0
                                                   : 2 + 3 * telling + (verdict == OFFCUT_PROVEN);
        if (verdict == OFFCUT_PROVEN && telling)
            return verdict;
        if (rank > best_rank) {
            best = verdict;
            best_rank = rank;
            *out = proof;
        }
    }
    return best;
}

static void require_provable(const struct tables *t)
{
    struct offcut_proof proof = { .limit = -1 };
    enum offcut_proof_verdict verdict = try_samples(t, 1, &proof);
    if (verdict == OFFCUT_PROOF_DEPENDENCE) {
        const struct offcut_guard_access *other = &t->guard->accesses[proof.other];
        offcut_decline(t->pool, t->access_lines[proof.other],
                       "carried dependence: one iteration may write a part of '%s' that another %s",
                       t->analysis->args[other->arg]->name,
                       other->access & OFFCUT_RT_WRITE ? "writes" : "reads");
    }
    if (verdict == OFFCUT_PROOF_WRAPS)
        offcut_decline(t->pool, proof.limit < 0 ? 0 : t->limit_lines[proof.limit],
                       "a counter or subscript may wrap around");
    if (verdict != OFFCUT_PROVEN)
        offcut_decline(t->pool, 0, "it has fewer than two iterations");
}

/* Whether the loop is all that the one around it holds, and has the same count each time. */
static bool can_join(const struct offcut_analysis *analysis, unsigned index)
{
    const struct offcut_counted *loop = &analysis->loops[index];
    if (index >= analysis->loop_count || loop->node != offcut_node_unbraced(loop[-1].node->d) ||
        loop->ends_early || !loop->span->invariant)
        return false;
    for (unsigned i = 0; i < analysis->access_count; i++)
        if (analysis->accesses[i].loop < (int)index)
            return false;
    return true;
}

void offcut_tabulate(struct offcut_analysis *analysis)
{
    struct offcut_extract_pool *pool = analysis->nest->pool;
    size_t terms = analysis->terms.count;
    struct tables t = { .analysis = analysis,
                        .pool = pool,
                        .guard = &analysis->guard,
                        .args = offcut_pool_get(pool, OFFCUT_RT_MAX_ARGS * sizeof *t.args),
                        .nodes = offcut_pool_get(pool, terms * sizeof *t.nodes),
                        .limits = offcut_pool_get(pool, MOST_LIMITS * sizeof *t.limits),
                        .numbers = offcut_pool_get(pool, terms * sizeof *t.numbers),
                        .visited = offcut_pool_get(pool, terms * sizeof *t.visited),
                        .limit_lines = offcut_pool_get(pool, MOST_LIMITS * sizeof *t.limit_lines),
                        .access_lines =
                            offcut_pool_get(pool, analysis->access_count * sizeof *t.access_lines) };
    analysis->guard = (struct offcut_guard){ .args = t.args, .nodes = t.nodes, .limits = t.limits };
    add_args(&t);
    add_loops(&t);
    add_accesses(&t);

    bool has_effect = false;
    for (unsigned i = 0; i < analysis->access_count; i++)
        has_effect |= (analysis->accesses[i].access & OFFCUT_RT_WRITE) != 0;
    for (unsigned i = 0; i < analysis->guard.arg_count; i++)
        has_effect |= analysis->args[i]->role == ROLE_REDUCTION;
    if (!has_effect)
        offcut_decline(pool, 0, "it writes no array and reduces nothing");
    require_provable(&t);
    struct offcut_proof proof;
    for (analysis->dimensions = 1; analysis->dimensions < 3; analysis->dimensions++)
        if (!can_join(analysis, analysis->dimensions) ||
            try_samples(&t, analysis->dimensions + 1, &proof) != OFFCUT_PROVEN)
            break;
}
