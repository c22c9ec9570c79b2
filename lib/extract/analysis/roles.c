/* A variable is a reduction if every mention of it is in a statement that folds a value into it, and all of
 * them fold in the same way:
 *
 *     v += e    v -= e    v++    v = e + v - f ...      sums, which wrap as the variable's type does
 *     if (e < v) v = e    v = e < v ? e : v             in any arrangement; e must fit in v
 *     v = fmin(v, e)      v = smaller(v, e)             where smaller() only returns such a choice */
#include "extract/analysis/roles.h"

struct role_search {
    struct offcut_extract_pool *pool;
    struct offcut_variable *variable;
    unsigned mentions;
    enum offcut_rt_kind folds;
    bool mixed, rewrite;
};

static void count_mention(struct offcut_node *node, void *context)
{
    struct role_search *search = context;
    search->mentions += node->kind == NODE_VARIABLE && node->variable == search->variable;
}

static unsigned mentions(struct offcut_node *node, struct offcut_variable *variable)
{
    struct role_search search = { .variable = variable };
    offcut_node_walk(node, count_mention, &search);
    return search.mentions;
}

static bool is_variable(struct offcut_node *node, const struct offcut_variable *variable)
{
    node = offcut_node_unwidened(node);
    return node->kind == NODE_VARIABLE && node->variable == variable;
}

static struct offcut_node *new_fold(const struct role_search *search, enum offcut_operator op,
                                    struct offcut_node *value, struct offcut_node *next)
{
    struct offcut_node *fold = offcut_pool_get(search->pool, sizeof *fold);
    struct offcut_node *copy = offcut_pool_get(search->pool, sizeof *copy);
    *copy = *value;
    copy->next = NULL;
    *fold = (struct offcut_node){ .kind = NODE_REDUCE,
                                  .op = op,
                                  .line = value->line,
                                  .a = copy,
                                  .next = next,
                                  .variable = search->variable };
    return fold;
}

/* The list of folds, or NULL. No step on the way to the variable may be narrower than it. */
static struct offcut_node *match_sum(const struct role_search *search, struct offcut_node *node)
{
    const struct offcut_type *type = search->variable->type;
    struct offcut_node *folds = NULL;
    while (node->type->kind == type->kind && node->type->size >= type->size) {
        if (node->kind == NODE_VARIABLE)
            return node->variable == search->variable ? folds : NULL;
        if (node->kind == NODE_CAST) {
            node = node->a;
            continue;
        }
        if (node->kind != NODE_BINARY || (node->op != OP_ADD && node->op != OP_SUBTRACT))
            break;
        bool right = node->op == OP_ADD && mentions(node->b, search->variable);
        struct offcut_node *term = right ? node->a : node->b;
        if (mentions(term, search->variable))
            break;
        folds = new_fold(search, node->op, term, folds);
        node = right ? node->b : node->a;
    }
    return NULL;
}

static bool same_value(struct offcut_node *a, struct offcut_node *b)
{
    return offcut_node_equal(offcut_node_unwidened(a), offcut_node_unwidened(b));
}

/* Which of the two `test ? yes : no` takes: OFFCUT_RT_MIN, OFFCUT_RT_MAX, or 0. */
static int selects(struct offcut_node *test, struct offcut_node *yes, struct offcut_node *no)
{
    if (test->kind != NODE_BINARY || test->op < OP_LESS || test->op > OP_AT_LEAST)
        return 0;
    bool less = test->op == OP_LESS || test->op == OP_AT_MOST;
    if (same_value(test->a, yes) && same_value(test->b, no))
        return less ? OFFCUT_RT_MIN : OFFCUT_RT_MAX;
    if (same_value(test->a, no) && same_value(test->b, yes))
        return less ? OFFCUT_RT_MAX : OFFCUT_RT_MIN;
    return 0;
}

static int function_selects(const struct offcut_function *function)
{
    const struct offcut_node *body = offcut_node_unbraced(function->body);
    if (function->parameter_count != 2 || body->kind != NODE_RETURN || !body->a ||
        body->a->kind != NODE_CHOICE)
        return 0;
    struct offcut_node *choice = body->a;
    struct offcut_variable *const *two = function->parameters;
    bool both = (is_variable(choice->b, two[0]) && is_variable(choice->c, two[1])) ||
                (is_variable(choice->b, two[1]) && is_variable(choice->c, two[0]));
    return both ? selects(choice->a, choice->b, choice->c) : 0;
}

static struct offcut_node *without_cast(struct offcut_node *node)
{
    return node->kind == NODE_CAST ? node->a : node;
}

/* Sets the two candidates of a statement that keeps the smaller or the larger in the variable. */
static int match_selection(const struct role_search *search, struct offcut_node *statement,
                           struct offcut_node *two[2])
{
    struct offcut_node *assignment =
        statement->kind == NODE_IF && !statement->c ? offcut_node_unbraced(statement->b) : statement;
    if (assignment->kind != NODE_ASSIGN || !is_variable(assignment->a, search->variable))
        return 0;
    if (assignment != statement)
        return selects(statement->a, two[0] = assignment->b, two[1] = assignment->a);
    struct offcut_node *value = without_cast(assignment->b);
    if (value->kind == NODE_CHOICE)
        return selects(value->a, two[0] = value->b, two[1] = value->c);
    if ((value->kind != NODE_MATH && value->kind != NODE_CALL) || !value->a || !value->a->next)
        return 0;
    two[0] = value->a;
    two[1] = value->a->next;
    if (value->kind == NODE_CALL)
        return function_selects(value->function);
    return strcmp(value->math->name, "fmin") == 0   ? OFFCUT_RT_MIN
           : strcmp(value->math->name, "fmax") == 0 ? OFFCUT_RT_MAX
                                                    : 0;
}

static struct offcut_node *match(const struct role_search *search, struct offcut_node *statement, int *folds)
{
    struct offcut_variable *variable = search->variable;
    struct offcut_node *two[2] = { NULL, NULL };
    if ((*folds = match_selection(search, statement, two))) {
        bool first = is_variable(two[0], variable);
        struct offcut_node *other = offcut_node_unwidened(two[first]);
        bool fits = offcut_type_holds(variable->type, other->type);
        if (!is_variable(two[!first], variable) || !fits || mentions(other, variable))
            return NULL;
        struct offcut_node *fold = new_fold(search, OP_NONE, other, NULL);
        fold->math = statement->kind == NODE_ASSIGN ? without_cast(statement->b)->math : NULL;
        return fold;
    }
    *folds = OFFCUT_RT_SUM;
    return statement->kind == NODE_ASSIGN && is_variable(statement->a, variable)
               ? match_sum(search, statement->b)
               : NULL;
}

static void find_folds(struct offcut_node *node, void *context)
{
    struct role_search *search = context;
    int folds = 0;
    struct offcut_node *list = node->type ? NULL : match(search, node, &folds);
    if (!list)
        return;
    search->mixed |= search->folds && (int)search->folds != folds;
    search->folds = (enum offcut_rt_kind)folds;
    search->mentions += mentions(node, search->variable);
    if (search->rewrite)
        *node = (struct offcut_node){ .kind = NODE_BLOCK, .line = node->line, .a = list, .next = node->next };
}

static bool reduce(struct offcut_nest *nest, struct offcut_variable *variable)
{
    struct role_search search = { .pool = nest->pool, .variable = variable };
    if (variable->type->kind != TYPE_INTEGER && variable->type->kind != TYPE_FLOAT)
        return false;
    offcut_node_walk(nest->loop, find_folds, &search);
    if (search.mixed || search.mentions != variable->uses || variable->shared)
        return false;
    if (variable->type->kind == TYPE_FLOAT && !nest->reorder)
        offcut_decline(
            nest->pool, variable->line,
            "the floating-point reduction into '%s' would be reordered; OFFCUT_REORDER allows that",
            variable->name);
    search.rewrite = true;
    offcut_node_walk(nest->loop, find_folds, &search);
    variable->folds = search.folds;
    return true;
}

static void count_use(struct offcut_node *node, void *context)
{
    (void)context;
    if (node->kind == NODE_VARIABLE)
        node->variable->uses++;
}

void offcut_assign_roles(struct offcut_nest *nest)
{
    offcut_node_walk(nest->loop, count_use, NULL);
    for (struct offcut_function *function = nest->functions; function; function = function->next)
        offcut_node_walk(function->body, count_use, NULL);
    uint64_t bit = 1;
    for (struct offcut_variable *variable = nest->variables; variable; variable = variable->next) {
        if (variable->role != ROLE_INPUT || !variable->writes)
            continue;
        if (!bit)
            offcut_decline(nest->pool, 0, "it changes more than 64 variables from outside");
        variable->role = reduce(nest, variable) ? ROLE_REDUCTION : ROLE_PRIVATE;
        variable->bit = bit;
        bit <<= 1;
    }
}
