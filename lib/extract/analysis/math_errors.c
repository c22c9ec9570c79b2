/* Signalling NaNs do not count, as they do not for a compiler without -fsignaling-nans. */
#include "extract/analysis/math_errors.h"

#include <float.h>
#include <limits.h>

static bool is_float(const struct offcut_type *type)
{
    return type && type->kind == TYPE_FLOAT;
}

static bool is_constant(const struct offcut_node *node)
{
    while (node->kind == NODE_CAST || node->kind == NODE_UNARY)
        node = node->a;
    return node->kind == NODE_INTEGER || node->kind == NODE_REAL;
}

static bool conversion_raises(const struct offcut_node *cast)
{
    const struct offcut_type *to = cast->type, *from = cast->a->type;
    if (is_constant(cast) || to->kind == TYPE_BOOL)
        return false;
    if (is_float(from))
        return !is_float(to) || to->size < from->size;
    return is_float(to) && from->size * CHAR_BIT > (to->size == 4 ? FLT_MANT_DIG : DBL_MANT_DIG);
}

static bool function_raises(const struct offcut_math *math)
{
    static const char *const quiet[] = { "fabs", "copysign", "fmin", "fmax" };
    for (size_t i = 0; i < OFFCUT_COUNT(quiet); i++)
        if (strcmp(math->name, quiet[i]) == 0)
            return false;
    return true;
}

static bool operation_raises(const struct offcut_node *node)
{
    switch (node->kind) {
    case NODE_CAST:
        return conversion_raises(node);
    case NODE_BINARY: /* An ordering of a NaN is invalid, and a test for equality is not. */
        return is_float(node->a->type) && node->op <= OP_AT_LEAST;
    case NODE_REDUCE:
        return is_float(node->variable->type);
    default:
        return false;
    }
}

static void note(struct offcut_node *node, void *context)
{
    struct offcut_math_errors *found = context;
    if (node->math && node->math->sets_errno)
        found->sets_errno = node->math;
    found->raises |= operation_raises(node) || (node->math && function_raises(node->math));
}

struct offcut_math_errors offcut_math_errors(const struct offcut_nest *nest)
{
    struct offcut_math_errors found = { NULL, false };
    offcut_node_walk(nest->loop, note, &found);
    for (const struct offcut_function *function = nest->functions; function; function = function->next)
        offcut_node_walk(function->body, note, &found);
    return found;
}
