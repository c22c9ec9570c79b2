/* One pass over the nest in the order of execution, into the functions that it calls. A variable holds the
 * term of its latest assignment, and loses it where paths meet. An access that a condition or a jump may skip
 * is noted as an upper bound. */
#include "extract/analysis/analysis.h"

#include <limits.h>

enum { MOST_STEPS = 2000000, GUESSED_ITERATIONS = 16 };

/* What holds at a point of the nest. */
struct point {
    int loop;           /* the innermost counted one, or -1 */
    bool maybe;         /* not every iteration of it gets here */
    bool nested;        /* in a condition or loop of the present function */
    bool in_expression; /* in a function that was called for its value */
    uint64_t assigned;  /* private variables */
    double weight;      /* how often it runs for one iteration, at a guess */
};

struct nest_walk {
    struct offcut_analysis *out;
    struct offcut_extract_pool *pool;
    struct offcut_terms *terms;
    struct point at;
    bool continued, returned; /* may have, since the loop's body or the function began */
    struct offcut_value result;
    unsigned steps;
};

static struct offcut_value evaluate(struct nest_walk *w, const struct offcut_node *node);
static void execute(struct nest_walk *w, struct offcut_node *node);

static void spend(struct nest_walk *w, double cost)
{
    if (++w->steps > MOST_STEPS)
        offcut_decline(w->pool, 0, "it is too large, with the functions that it calls");
    if (w->at.loop >= 0)
        w->out->loops[w->at.loop].cost += cost * w->at.weight;
}

static bool uncertain(const struct nest_walk *w)
{
    return w->at.maybe || w->continued || w->returned;
}

static void note_access(struct nest_walk *w, const struct offcut_node *place, unsigned access)
{
    struct offcut_value pointer = evaluate(w, place->a);
    struct offcut_access found = { pointer.array, pointer.term, w->at.loop,
                                   access,        place->line,  place->type->size };
    if (!pointer.array)
        offcut_decline(w->pool, place->line, "it follows a pointer that changes as the loop runs");
    if (w->at.loop < 0)
        offcut_decline(w->pool, place->line, "its bound or step is read from '%s'", pointer.array->name);
    if (!pointer.term && (access != OFFCUT_RT_READ || !pointer.array->object_size))
        offcut_decline(w->pool, place->line, "a subscript of '%s' is not affine in the loop counters",
                       pointer.array->name);
    if (!pointer.term) {
        found.offset = offcut_term_constant(w->terms, 0);
        found.size = pointer.array->object_size;
    }
    if (access == OFFCUT_RT_WRITE && w->at.in_expression)
        offcut_decline(w->pool, place->line, "a function that is called for its value writes to '%s'",
                       pointer.array->name);
    found.access |= uncertain(w) ? OFFCUT_RT_MAYBE : 0;
    for (unsigned i = 0; i < w->out->access_count; i++) {
        const struct offcut_access *known = &w->out->accesses[i];
        if (known->array == found.array && known->offset == found.offset && known->loop == found.loop &&
            known->size == found.size && (known->access == found.access || known->access == access))
            return;
    }
    if (w->out->access_count == OFFCUT_MAX_ACCESSES)
        offcut_decline(w->pool, 0, "it has more than %d different subscripts", OFFCUT_MAX_ACCESSES);
    w->out->accesses[w->out->access_count++] = found;
}

/* Loading it early is safe if the loop would surely follow the same pointer. */
static void note_load(struct nest_walk *w, struct offcut_variable *variable, unsigned line)
{
    struct offcut_variable *base_pointer = variable->base_pointer;
    if (variable->reached)
        return;
    if (base_pointer->base_pointer)
        note_load(w, base_pointer, line);
    if (base_pointer->role != ROLE_INPUT)
        offcut_decline(w->pool, line, "it follows a pointer that changes as the loop runs");
    bool safe = base_pointer->whole_object;
    for (unsigned i = 0; i < w->out->load_count; i++)
        safe |= w->out->loads[i]->base_pointer == base_pointer;
    if (!safe && uncertain(w))
        offcut_decline(w->pool, line, "'%s' is read only under a condition; copy it to a variable first",
                       variable->name);
    if (w->out->load_count == OFFCUT_RT_MAX_ARGS)
        offcut_decline(w->pool, 0, "it uses more than %d variables from outside", OFFCUT_RT_MAX_ARGS);
    variable->reached = true;
    variable->first_loop = safe ? -1 : w->at.loop;
    w->out->loads[w->out->load_count++] = variable;
}

static struct offcut_value read_variable(struct nest_walk *w, const struct offcut_node *node)
{
    struct offcut_variable *variable = node->variable;
    if (variable->role == ROLE_PRIVATE && !(w->at.assigned & variable->bit))
        offcut_decline(w->pool, node->line,
                       "carried dependence: '%s' keeps its value from one iteration to the next",
                       variable->name);
    if (variable->base_pointer)
        note_load(w, variable, node->line);
    return variable->role == ROLE_INPUT ? offcut_value_of_input(w->terms, variable) : variable->value;
}

static struct offcut_value evaluate_maybe(struct nest_walk *w, const struct offcut_node *node)
{
    bool maybe = w->at.maybe;
    w->at.maybe = true;
    struct offcut_value value = evaluate(w, node);
    w->at.maybe = maybe;
    return value;
}

static struct offcut_value call(struct nest_walk *w, const struct offcut_node *node, bool for_value)
{
    const struct offcut_function *function = node->function;
    struct offcut_value *values = offcut_pool_get(w->pool, function->parameter_count * sizeof *values);
    unsigned count = 0;
    for (const struct offcut_node *argument = node->a; argument; argument = argument->next)
        values[count++] = evaluate(w, argument);
    while (count-- > 0)
        function->parameters[count]->value = values[count];
    struct nest_walk inner = *w;
    inner.at.maybe = uncertain(w);
    inner.at.in_expression |= for_value;
    inner.at.nested = inner.continued = inner.returned = false;
    inner.result = (struct offcut_value){ 0 };
    execute(&inner, function->body);
    w->steps = inner.steps;
    return inner.result;
}

/* Addresses wrap as a long does, so the index needs no limit. */
static struct offcut_value move_pointer(struct nest_walk *w, const struct offcut_node *node)
{
    struct offcut_value pointer = evaluate(w, node->a), index = evaluate(w, node->b),
                        size = evaluate(w, node->c);
    pointer.term = offcut_term_join(w->terms, OFFCUT_GUARD_ADD, pointer.term,
                                    offcut_term_join(w->terms, OFFCUT_GUARD_MULTIPLY, index.term, size.term));
    return pointer;
}

static struct offcut_value evaluate(struct nest_walk *w, const struct offcut_node *node)
{
    struct offcut_value operands[3] = { { 0 } };
    bool works = node->kind == NODE_BINARY || node->kind == NODE_UNARY || node->kind == NODE_MEMORY;
    spend(w, node->kind == NODE_MATH ? node->math->cost : works);
    switch (node->kind) {
    case NODE_VARIABLE:
        return read_variable(w, node);
    case NODE_OFFSET:
        return move_pointer(w, node);
    case NODE_CALL:
        return call(w, node, true);
    case NODE_MEMORY:
        note_access(w, node, OFFCUT_RT_READ);
        return operands[0];
    default:
        break;
    }
    bool skips = node->kind == NODE_CHOICE || node->op == OP_AND || node->op == OP_OR;
    for (const struct offcut_node *operand = node->a; operand; operand = operand->next)
        operands[0] = evaluate(w, operand);
    if (node->b)
        operands[1] = skips ? evaluate_maybe(w, node->b) : evaluate(w, node->b);
    if (node->c)
        operands[2] = evaluate_maybe(w, node->c);
    return offcut_value_of(w->terms, node, operands);
}

static void assign(struct nest_walk *w, const struct offcut_node *node)
{
    struct offcut_value value = evaluate(w, node->b);
    spend(w, node->a->kind == NODE_MEMORY);
    if (node->a->kind == NODE_MEMORY) {
        note_access(w, node->a, OFFCUT_RT_WRITE);
    } else if (node->a->kind == NODE_VARIABLE) {
        node->a->variable->value = value;
        w->at.assigned |= node->a->variable->bit;
    } else {
        evaluate(w, node->a);
    }
}

static void forget_one(struct offcut_node *node, void *context)
{
    spend(context, 0);
    if (node->kind == NODE_ASSIGN && node->a->kind == NODE_VARIABLE)
        node->a->variable->value = (struct offcut_value){ 0 };
}

/* Forgets the values of the variables that the statement assigns. */
static void forget(struct nest_walk *w, struct offcut_node *statement)
{
    offcut_node_walk(statement, forget_one, w);
}

/* Returns the private variables that it surely assigns. */
static uint64_t branch(struct nest_walk *w, struct offcut_node *statement)
{
    const struct point before = w->at;
    w->at.maybe = w->at.nested = true;
    if (statement)
        execute(w, statement);
    forget(w, statement);
    uint64_t assigned = w->at.assigned;
    w->at = before;
    return assigned;
}

static bool leaves_loop(const struct offcut_node *statement, bool by_break)
{
    if (!statement || statement->type)
        return false;
    if (statement->kind == NODE_RETURN || (statement->kind == NODE_BREAK && by_break))
        return true;
    for (const struct offcut_node *item = statement->a; item; item = item->next)
        if (leaves_loop(item, by_break))
            return true;
    return leaves_loop(statement->b, by_break) || leaves_loop(statement->c, by_break) ||
           leaves_loop(statement->d, false);
}

static bool assigns(const struct offcut_node *statement, const struct offcut_variable *variable)
{
    if (!statement || statement->type)
        return false;
    if (statement->kind == NODE_ASSIGN)
        return offcut_node_root(statement->a) == variable;
    for (const struct offcut_node *item = statement->a; item; item = item->next)
        if (assigns(item, variable))
            return true;
    return assigns(statement->b, variable) || assigns(statement->c, variable) ||
           assigns(statement->d, variable);
}

/* Whether it is the counter, in an integer type that is no narrower. */
static bool is_counter(const struct offcut_node *node, const struct offcut_variable *counter)
{
    while (node->kind == NODE_CAST && node->type->kind == TYPE_INTEGER &&
           node->type->size >= node->a->type->size)
        node = node->a;
    return node->kind == NODE_VARIABLE && node->variable == counter;
}

/* A loop's condition, as `counter + lead OP bound`. */
struct test {
    enum offcut_operator op;
    const struct offcut_node *counter, *bound;
    const struct offcut_node *sum; /* of the counter and the lead, if there is one */
    const struct offcut_term *lead;
};

static bool match_test(const struct offcut_node *condition, const struct offcut_variable *counter,
                       struct test *test)
{
    if (condition->kind != NODE_BINARY || condition->op < OP_LESS || condition->op > OP_UNEQUAL ||
        condition->op == OP_EQUAL)
        return false;
    const struct offcut_node *left = offcut_node_unwidened(condition->a);
    if (is_counter(condition->a, counter))
        *test = (struct test){ .op = condition->op, .counter = condition->a, .bound = condition->b };
    else if (is_counter(condition->b, counter))
        *test = (struct test){ .op = offcut_operator_mirrored(condition->op),
                               .counter = condition->b,
                               .bound = condition->a };
    else if (left->kind == NODE_BINARY && left->op == OP_ADD && is_counter(left->a, counter))
        *test = (struct test){ .op = condition->op, .counter = left->a, .bound = condition->b, .sum = left };
    else
        return false;
    return true;
}

/* The shape `for (i = start; i OP bound; i += stride)`. Returns why not, or NULL. */
static const char *match_header(struct offcut_node *node, struct offcut_counted *loop, struct test *test)
{
    if (!node->a)
        return "it is not a 'for'";
    const struct offcut_node *start = node->a->a, *step = offcut_node_unbraced(node->c);
    if (start && start->kind == NODE_DECLARE)
        start = start->next;
    if (!start || start->next || start->kind != NODE_ASSIGN || start->a->kind != NODE_VARIABLE ||
        start->a->type->kind != TYPE_INTEGER)
        return "it does not start by setting one integer counter";
    struct offcut_variable *counter = start->a->variable;
    if (step->kind != NODE_ASSIGN || !is_counter(step->a, counter))
        return "its step does not just move the counter";
    const struct offcut_node *sum = step->b->kind == NODE_CAST ? step->b->a : step->b;
    bool adds = sum->kind == NODE_BINARY && sum->op == OP_ADD;
    bool swapped = adds && is_counter(sum->b, counter);
    if ((!adds && (sum->kind != NODE_BINARY || sum->op != OP_SUBTRACT)) ||
        !is_counter(swapped ? sum->b : sum->a, counter))
        return "its step does not add to the counter or subtract from it";
    *loop = (struct offcut_counted){ .node = node,
                                     .counter = counter,
                                     .start = start->b,
                                     .stride = swapped ? sum->a : sum->b,
                                     .down = !adds };
    if (!match_test(node->b, counter, test))
        return "its condition does not just compare the counter with a bound";
    return assigns(node->d, counter) ? "its body changes the counter" : NULL;
}

/* The counter's values, up to the one that ends the loop, must fit every type on their way to the comparison.
 */
static const struct offcut_term *countable(struct offcut_terms *terms, const struct offcut_counted *loop,
                                           const struct test *test, const struct offcut_term *value)
{
    value = offcut_term_fitting(terms, value, loop->counter->type);
    for (const struct offcut_node *at = test->counter; at->kind == NODE_CAST; at = at->a)
        if (!offcut_type_holds(at->type, loop->counter->type))
            value = offcut_term_fitting(terms, value, at->type);
    if (!test->sum)
        return value;
    value = offcut_term_fitting(terms, offcut_term_join(terms, OFFCUT_GUARD_ADD, value, test->lead),
                                test->sum->type);
    return offcut_term_join(terms, OFFCUT_GUARD_SUBTRACT, value, test->lead);
}

/* Works out the loop's span, and gives the counter its term. Returns why it cannot, or NULL. */
static const char *count(struct nest_walk *w, struct offcut_node *node, struct offcut_counted *loop)
{
    struct offcut_terms *terms = w->terms;
    struct test test = { 0 };
    const char *problem = match_header(node, loop, &test);
    const struct offcut_term *start = problem ? NULL : loop->counter->value.term;
    forget(w, node);
    if (problem)
        return problem;
    const struct offcut_term *end = offcut_term_exact(terms, evaluate(w, test.bound), test.bound->type);
    if (test.sum) {
        test.lead = offcut_term_exact(terms, evaluate(w, test.sum->b), test.sum->type);
        end = offcut_term_join(terms, OFFCUT_GUARD_SUBTRACT, end, test.lead);
    }
    start = countable(terms, loop, &test, start);
    const struct offcut_term *stride =
        offcut_term_exact(terms, evaluate_maybe(w, loop->stride), loop->stride->type);
    if (!start || !end || !stride || !stride->invariant)
        return "its start, bound or step is not affine, or changes as it runs";

    const struct offcut_term *zero = offcut_term_constant(terms, 0), *one = offcut_term_constant(terms, 1);
    const struct offcut_term *change =
        loop->down ? offcut_term_join(terms, OFFCUT_GUARD_SUBTRACT, zero, stride) : stride;
    bool falls = test.op == OP_UNEQUAL ? change != one : test.op == OP_GREATER || test.op == OP_AT_LEAST;
    loop->step = falls ? offcut_term_join(terms, OFFCUT_GUARD_SUBTRACT, zero, change) : change;
    loop->span = offcut_term_join(terms, OFFCUT_GUARD_SUBTRACT, falls ? start : end, falls ? end : start);
    if (test.op == OP_UNEQUAL && loop->step != one)
        return "it could step over the bound of its '!='";
    if (test.op == OP_UNEQUAL)
        loop->span = offcut_term_between(terms, loop->span, 0, LONG_MAX);
    if (test.op != OP_AT_MOST && test.op != OP_AT_LEAST)
        loop->span = offcut_term_join(terms, OFFCUT_GUARD_SUBTRACT, loop->span, one);

    loop->parent = w->at.loop;
    loop->depth = loop->parent < 0 ? 0 : w->out->loops[loop->parent].depth + 1;
    if (loop->depth == OFFCUT_RT_MAX_STEPS || w->out->loop_count == OFFCUT_MAX_LOOPS)
        return "it has too many loops";
    const struct offcut_term *counter = offcut_term_counter(terms, loop->depth, (int)w->out->loop_count);
    counter = offcut_term_join(terms, OFFCUT_GUARD_ADD, start,
                               offcut_term_join(terms, OFFCUT_GUARD_MULTIPLY, change, counter));
    loop->counter->value = (struct offcut_value){ .term = counter };
    loop->counter_limit =
        countable(terms, loop, &test, offcut_term_join(terms, OFFCUT_GUARD_ADD, counter, change));
    return NULL;
}

static void run_loop(struct nest_walk *w, struct offcut_node *node)
{
    struct offcut_counted loop = { 0 };
    if (node->a)
        execute(w, node->a);
    const char *problem = count(w, node, &loop);
    loop.ends_early = leaves_loop(node->d, true);
    if (node == w->out->nest->loop && (problem || loop.ends_early || w->out->loop_count))
        offcut_decline(w->pool, 0, "%s",
                       problem           ? problem
                       : loop.ends_early ? "it can end early, by 'break'"
                                         : "its bound comes from another loop");
    if (problem && node->kind == NODE_FOR)
        evaluate(w, node->b);

    const struct point before = w->at;
    bool continued = w->continued;
    w->at.nested = true;
    w->at.maybe |= problem || loop.ends_early;
    if (problem) {
        w->at.weight *= w->at.weight < 1e6 ? GUESSED_ITERATIONS : 1;
    } else {
        w->at.loop = (int)w->out->loop_count;
        w->out->loops[w->out->loop_count++] = loop;
    }
    spend(w, 1);
    execute(w, node->d);
    forget(w, node);
    w->at.assigned = before.assigned;
    if (problem && node->c)
        execute(w, node->c);
    forget(w, node->c);
    if (problem)
        evaluate(w, node->b);
    w->at = before;
    w->continued = continued;
}

static void run_if(struct nest_walk *w, struct offcut_node *node)
{
    evaluate(w, node->a);
    uint64_t assigned = branch(w, node->b);
    w->at.assigned = assigned & branch(w, node->c);
}

static void run_return(struct nest_walk *w, const struct offcut_node *node)
{
    struct offcut_value value = node->a ? evaluate(w, node->a) : (struct offcut_value){ 0 };
    if (!w->returned && !w->at.nested)
        w->result = value;
    w->returned = true;
}

static void execute(struct nest_walk *w, struct offcut_node *node)
{
    spend(w, node->kind == NODE_REDUCE);
    switch (node->kind) {
    case NODE_BLOCK:
        for (struct offcut_node *item = node->a; item; item = item->next)
            execute(w, item);
        break;
    case NODE_DECLARE:
        node->variable->value = (struct offcut_value){ 0 };
        break;
    case NODE_ASSIGN:
        assign(w, node);
        break;
    case NODE_IF:
        run_if(w, node);
        break;
    case NODE_FOR:
    case NODE_DO:
        run_loop(w, node);
        break;
    case NODE_BREAK:
    case NODE_CONTINUE:
        w->continued = true;
        break;
    case NODE_RETURN:
        run_return(w, node);
        break;
    default:
        if (node->kind == NODE_EVALUATE && node->a->kind == NODE_CALL)
            call(w, node->a, false);
        else
            evaluate(w, node->a);
    }
}

struct offcut_analysis *offcut_analyse(struct offcut_nest *nest)
{
    struct offcut_analysis *analysis = offcut_pool_get(nest->pool, sizeof *analysis);
    analysis->nest = nest;
    analysis->terms = (struct offcut_terms){ .pool = nest->pool, .wraps = nest->wraps };
    struct nest_walk walk = {
        .out = analysis, .pool = nest->pool, .terms = &analysis->terms, .at = { .loop = -1, .weight = 1 }
    };
    execute(&walk, nest->loop);
    return analysis;
}
