#include "extract/analysis/affine.h"

#include <limits.h>

enum { MOST_TERMS = 4000 };

static const struct offcut_term *intern(struct offcut_terms *terms, struct offcut_term term)
{
    if (!terms->items)
        terms->items = offcut_pool_get(terms->pool, MOST_TERMS * sizeof(void *));
    for (unsigned i = 0; i < terms->count; i++) {
        const struct offcut_term *known = terms->items[i];
        if (known->op == term.op && known->a == term.a && known->b == term.b &&
            known->number == term.number && known->high == term.high && known->input == term.input)
            return known;
    }
    if (terms->count == MOST_TERMS)
        offcut_decline(terms->pool, 0, "it has more than %d different integer expressions", MOST_TERMS);
    struct offcut_term *copy = terms->items[terms->count] = offcut_pool_get(terms->pool, sizeof *copy);
    *copy = term;
    copy->index = terms->count++;
    return copy;
}

const struct offcut_term *offcut_term_constant(struct offcut_terms *terms, long value)
{
    return intern(terms,
                  (struct offcut_term){ .op = OFFCUT_GUARD_CONSTANT, .number = value, .invariant = true });
}

const struct offcut_term *offcut_term_counter(struct offcut_terms *terms, int depth, int loop)
{
    return intern(terms, (struct offcut_term){ .op = OFFCUT_GUARD_COUNTER, .number = depth, .high = loop });
}

static bool is_constant(const struct offcut_term *term, long value)
{
    return term->op == OFFCUT_GUARD_CONSTANT && term->number == value;
}

static bool fold(unsigned op, long a, long b, long *result)
{
    return (op == OFFCUT_GUARD_ADD && !__builtin_add_overflow(a, b, result)) ||
           (op == OFFCUT_GUARD_SUBTRACT && !__builtin_sub_overflow(a, b, result)) ||
           (op == OFFCUT_GUARD_MULTIPLY && !__builtin_mul_overflow(a, b, result));
}

const struct offcut_term *offcut_term_join(struct offcut_terms *terms, unsigned op,
                                           const struct offcut_term *a, const struct offcut_term *b)
{
    if (!a || !b)
        return NULL;
    bool invariant = a->invariant && b->invariant;
    if (op == OFFCUT_GUARD_MULTIPLY ? !a->invariant && !b->invariant
                                    : op > OFFCUT_GUARD_MULTIPLY && !invariant)
        return NULL;
    long folded;
    if (a->op == OFFCUT_GUARD_CONSTANT && b->op == OFFCUT_GUARD_CONSTANT &&
        fold(op, a->number, b->number, &folded))
        return offcut_term_constant(terms, folded);
    long neutral = op == OFFCUT_GUARD_MULTIPLY;
    if (op <= OFFCUT_GUARD_MULTIPLY && is_constant(b, neutral))
        return a;
    if ((op == OFFCUT_GUARD_ADD || op == OFFCUT_GUARD_MULTIPLY) && is_constant(a, neutral))
        return b;
    return intern(terms, (struct offcut_term){ .op = op, .a = a, .b = b, .invariant = invariant });
}

const struct offcut_term *offcut_term_between(struct offcut_terms *terms, const struct offcut_term *term,
                                              long low, long high)
{
    if (!term || (low == LONG_MIN && high == LONG_MAX) ||
        (term->op == OFFCUT_GUARD_CONSTANT && term->number >= low && term->number <= high))
        return term;
    return intern(
        terms,
        (struct offcut_term){
            .op = OFFCUT_TERM_LIMIT, .a = term, .number = low, .high = high, .invariant = term->invariant });
}

const struct offcut_term *offcut_term_fitting(struct offcut_terms *terms, const struct offcut_term *term,
                                              const struct offcut_type *type)
{
    long high = type->size == 8 ? LONG_MAX : (1L << (8 * type->size - type->is_signed)) - 1;
    return offcut_term_between(terms, term, type->is_signed ? -high - 1 : 0, high);
}

const struct offcut_term *offcut_term_exact(struct offcut_terms *terms, struct offcut_value value,
                                            const struct offcut_type *type)
{
    return value.wrapped ? offcut_term_fitting(terms, value.term, type) : value.term;
}

/* A term holds a long, so the upper half of the unsigned longs is negative in it. */
struct offcut_value offcut_value_of_input(struct offcut_terms *terms, const struct offcut_variable *variable)
{
    const struct offcut_type *type = variable->type;
    if (type->kind == TYPE_POINTER)
        return (struct offcut_value){ .term = offcut_term_constant(terms, 0), .array = variable };
    if (!offcut_type_is_integer(type))
        return (struct offcut_value){ 0 };
    return (struct offcut_value){ .term = intern(terms, (struct offcut_term){ .op = OFFCUT_GUARD_INPUT,
                                                                              .input = variable,
                                                                              .invariant = true }),
                                  .wrapped = type->size == 8 && !type->is_signed };
}

static struct offcut_value exactly(const struct offcut_term *term)
{
    return (struct offcut_value){ .term = term };
}

static struct offcut_value cast(struct offcut_terms *terms, const struct offcut_node *node,
                                struct offcut_value value)
{
    const struct offcut_type *from = node->a->type, *to = node->type;
    if (to->kind == TYPE_BOOL)
        return exactly(NULL);
    return (struct offcut_value){ .term = to->size > from->size ? offcut_term_exact(terms, value, from)
                                                                : value.term,
                                  .wrapped = !offcut_type_holds(to, from) };
}

static struct offcut_value ring(struct offcut_terms *terms, const struct offcut_node *node, unsigned op,
                                struct offcut_value a, struct offcut_value b)
{
    return (struct offcut_value){ .term = offcut_term_join(terms, op, a.term, b.term),
                                  .wrapped =
                                      a.wrapped || b.wrapped || !node->type->is_signed || terms->wraps };
}

static const struct offcut_term *opposite(struct offcut_terms *terms, const struct offcut_term *truth)
{
    return offcut_term_join(terms, OFFCUT_GUARD_SUBTRACT, offcut_term_constant(terms, 1), truth);
}

static struct offcut_value binary(struct offcut_terms *terms, const struct offcut_node *node,
                                  struct offcut_value a, struct offcut_value b)
{
    if (node->op == OP_ADD || node->op == OP_SUBTRACT || node->op == OP_MULTIPLY)
        return ring(terms, node, OFFCUT_GUARD_ADD + node->op - OP_ADD, a, b);
    const struct offcut_term *x = offcut_term_exact(terms, a, node->a->type);
    const struct offcut_term *y = offcut_term_exact(terms, b, node->b->type);
    bool small = y && y->op == OFFCUT_GUARD_CONSTANT && y->number >= 0 && y->number < 31;
    switch (node->op) {
    case OP_DIVIDE:
        return exactly(offcut_term_join(terms, OFFCUT_GUARD_DIVIDE, x, y));
    case OP_REMAINDER:
        return exactly(offcut_term_join(terms, OFFCUT_GUARD_REMAINDER, x, y));
    case OP_SHIFT_RIGHT:
        return exactly(small ? offcut_term_join(terms, OFFCUT_GUARD_SHIFT_RIGHT, x, y) : NULL);
    case OP_SHIFT_LEFT:
        a.wrapped = true;
        return ring(terms, node, OFFCUT_GUARD_MULTIPLY, a,
                    exactly(small ? offcut_term_constant(terms, 1L << y->number) : NULL));
    case OP_LESS:
        return exactly(offcut_term_join(terms, OFFCUT_GUARD_LESS, x, y));
    case OP_GREATER:
        return exactly(offcut_term_join(terms, OFFCUT_GUARD_LESS, y, x));
    case OP_AT_MOST:
        return exactly(opposite(terms, offcut_term_join(terms, OFFCUT_GUARD_LESS, y, x)));
    case OP_AT_LEAST:
        return exactly(opposite(terms, offcut_term_join(terms, OFFCUT_GUARD_LESS, x, y)));
    default:
        return exactly(NULL);
    }
}

/* As in the smaller of two bounds. A comparison is 0 or 1, so it can weigh the two. */
static struct offcut_value choose(struct offcut_terms *terms, const struct offcut_node *node,
                                  const struct offcut_value operands[3])
{
    const struct offcut_term *truth = operands[0].term;
    if (node->a->kind != NODE_BINARY || node->a->op < OP_LESS)
        return exactly(NULL);
    const struct offcut_term *yes = offcut_term_join(terms, OFFCUT_GUARD_MULTIPLY, truth, operands[1].term);
    const struct offcut_term *no =
        offcut_term_join(terms, OFFCUT_GUARD_MULTIPLY, opposite(terms, truth), operands[2].term);
    return (struct offcut_value){ .term = offcut_term_join(terms, OFFCUT_GUARD_ADD, yes, no),
                                  .wrapped = operands[1].wrapped || operands[2].wrapped };
}

struct offcut_value offcut_value_of(struct offcut_terms *terms, const struct offcut_node *node,
                                    const struct offcut_value operands[3])
{
    if (!offcut_type_is_integer(node->type))
        return exactly(NULL);
    switch (node->kind) {
    case NODE_INTEGER:
        return (struct offcut_value){ .term = offcut_term_constant(terms, node->integer),
                                      .wrapped = node->integer < 0 && !node->type->is_signed };
    case NODE_CAST:
        return cast(terms, node, operands[0]);
    case NODE_UNARY:
        if (node->op == OP_SUBTRACT)
            return ring(terms, node, OFFCUT_GUARD_SUBTRACT, exactly(offcut_term_constant(terms, 0)),
                        operands[0]);
        return node->op == OP_ADD ? operands[0] : exactly(NULL);
    case NODE_BINARY:
        return binary(terms, node, operands[0], operands[1]);
    case NODE_CHOICE:
        return choose(terms, node, operands);
    default:
        return exactly(NULL);
    }
}
