/* Integer expressions as terms that are linear in the loop counters.
 *
 * A term is computed over the integers, and C is not. But +, - and * agree with it modulo the size of their
 * type, so a value may stay `wrapped` until it is widened, compared or divided. There it gets a limit, which
 * the guard checks: if the term fits the type, it is the value. Signed arithmetic needs none, unless it wraps
 * by option, for the program may not overflow it. */
#ifndef OFFCUT_EXTRACT_ANALYSIS_AFFINE_H
#define OFFCUT_EXTRACT_ANALYSIS_AFFINE_H

#include "extract/tree.h"

enum { OFFCUT_TERM_LIMIT = OFFCUT_GUARD_LESS + 1 }; /* a, which must be from `number` to `high` */

struct offcut_term {
    unsigned op; /* an offcut_guard_op, or the above */
    const struct offcut_term *a, *b;
    long number, high; /* a constant; or a counter's depth, and its loop */
    const struct offcut_variable *input;
    bool invariant;
    unsigned index;
};

/* Equal terms are one object. Those that a term refers to come before it. */
struct offcut_terms {
    struct offcut_extract_pool *pool;
    struct offcut_term **items;
    unsigned count;
    bool wraps;
};

/* Each gives NULL for what is not affine, or has an operand that is NULL. */
const struct offcut_term *offcut_term_constant(struct offcut_terms *terms, long value);
const struct offcut_term *offcut_term_counter(struct offcut_terms *terms, int depth, int loop);
/* `a op b`, for an offcut_guard_op of two operands. */
const struct offcut_term *offcut_term_join(struct offcut_terms *terms, unsigned op,
                                           const struct offcut_term *a, const struct offcut_term *b);
/* The same value, with a limit: the given one, or the range of the type. */
const struct offcut_term *offcut_term_between(struct offcut_terms *terms, const struct offcut_term *term,
                                              long low, long high);
const struct offcut_term *offcut_term_fitting(struct offcut_terms *terms, const struct offcut_term *term,
                                              const struct offcut_type *type);
/* The term that equals the value. */
const struct offcut_term *offcut_term_exact(struct offcut_terms *terms, struct offcut_value value,
                                            const struct offcut_type *type);

/* The value of a variable that the nest only reads. */
struct offcut_value offcut_value_of_input(struct offcut_terms *terms, const struct offcut_variable *variable);
/* The value of a constant, cast, operator or choice, from those of its operands a, b and c. */
struct offcut_value offcut_value_of(struct offcut_terms *terms, const struct offcut_node *node,
                                    const struct offcut_value operands[3]);

#endif
