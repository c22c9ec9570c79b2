#include "extract/analysis/tolerance.h"

static unsigned bit_of(const struct offcut_type *type)
{
    if (!type || type->kind != TYPE_FLOAT)
        return 0;
    return type->size == 4 ? OFFCUT_RT_INEXACT_FLOAT : OFFCUT_RT_INEXACT_DOUBLE;
}

static void note_needs(struct offcut_node *node, void *context)
{
    unsigned *needs = context, own = bit_of(node->kind == NODE_REDUCE ? node->variable->type : node->type);
    bool divides = node->op == OP_DIVIDE || (node->math && strcmp(node->math->name, "sqrt") == 0);
    *needs |= own | (divides && own == OFFCUT_RT_INEXACT_FLOAT ? OFFCUT_RT_INEXACT_DIVISION : 0);
}

unsigned offcut_tolerance(const struct offcut_nest *nest)
{
    unsigned needs = 0;
    offcut_node_walk(nest->loop, note_needs, &needs);
    for (const struct offcut_function *function = nest->functions; function; function = function->next)
        offcut_node_walk(function->body, note_needs, &needs);
    return nest->inexact ? OFFCUT_RT_INEXACT_ALL : OFFCUT_RT_INEXACT_ALL & ~needs;
}
