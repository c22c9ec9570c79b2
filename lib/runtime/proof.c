/* Each node is evaluated to a linear form over the counters. A form's extremes in a loop are found by putting
 * in each counter's first or last value, innermost first, which is exact enough for triangular nests.
 *
 * Two accesses to one array are independent in a dimension if no two of its iterations, with the outer
 * dimensions equal, reach the same byte. Take a stride s out of both: what is left of their distance lies in
 * an interval, and they can meet only if s times a difference of counters falls in it. That settles rows. For
 * columns, the terms larger than s are left out of the interval, and the test is made modulo their greatest
 * common divisor. A stride of 0 gives the plain tests for disjoint ranges and for interleaved ones.
 *
 * Any overflow on the way fails the proof. */
#include "runtime/proof.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { DEPTH = OFFCUT_RT_MAX_STEPS, MOST_PERIODS = 16 };

struct form {
    long constant, factors[DEPTH];
};

struct interval {
    long low, high;
};

struct proof_loop {
    struct form last; /* the counter's last value, or more */
    long count;       /* the most iterations; 0 if its body never runs */
    int depth;
    bool box; /* it and the loops around it always have their `count` */
};

struct prover {
    const struct offcut_guard *guard;
    struct form *forms;
    struct proof_loop *loops;
    bool overflow;
};

static long add(struct prover *p, long a, long b)
{
    long result;
    p->overflow |= __builtin_add_overflow(a, b, &result);
    return result;
}

static long subtract(struct prover *p, long a, long b)
{
    long result;
    p->overflow |= __builtin_sub_overflow(a, b, &result);
    return result;
}

static long multiply(struct prover *p, long a, long b)
{
    long result;
    p->overflow |= __builtin_mul_overflow(a, b, &result);
    return result;
}

static long magnitude(struct prover *p, long a)
{
    return a < 0 ? subtract(p, 0, a) : a;
}

/* These two need b > 0. */
static long floor_divide(long a, long b)
{
    return a / b - (a % b < 0);
}

static long ceiling_divide(long a, long b)
{
    return a / b + (a % b > 0);
}

static long common_divisor(long a, long b)
{
    while (b > 0) {
        long rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static void add_multiple(struct prover *p, struct form *to, long times, const struct form *form)
{
    to->constant = add(p, to->constant, multiply(p, times, form->constant));
    for (int d = 0; d < DEPTH; d++)
        to->factors[d] = add(p, to->factors[d], multiply(p, times, form->factors[d]));
}

static bool is_constant(const struct form *form)
{
    for (int d = 0; d < DEPTH; d++)
        if (form->factors[d])
            return false;
    return true;
}

/* An unsigned long past LONG_MAX comes out negative, which its limit then refuses. */
static long read_input(const struct offcut_guard_arg *arg, const void *data)
{
    union {
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
        long whole;
    } bits = { .whole = 0 };
    memcpy(&bits, data, arg->size);
    if (arg->size == sizeof(long))
        return bits.whole;
    long value = arg->size == 1 ? bits.u8 : arg->size == 2 ? bits.u16 : (long)bits.u32;
    long sign = arg->type == OFFCUT_RT_SIGNED ? 1L << (8 * arg->size - 1) : 0;
    return (value ^ sign) - sign;
}

static long apply(struct prover *p, unsigned op, long a, long b)
{
    if (op == OFFCUT_GUARD_LESS)
        return a < b;
    if (op == OFFCUT_GUARD_SHIFT_RIGHT && b >= 0 && b < 63)
        return floor_divide(a, 1L << b);
    if ((op == OFFCUT_GUARD_DIVIDE || op == OFFCUT_GUARD_REMAINDER) && b != 0 && a != LONG_MIN)
        return op == OFFCUT_GUARD_DIVIDE ? a / b : a % b;
    p->overflow = true;
    return 0;
}

static struct form evaluate(struct prover *p, const struct offcut_guard_node *node, const void *const *data)
{
    struct form result = { 0 };
    if (node->op == OFFCUT_GUARD_CONSTANT) {
        result.constant = node->a;
    } else if (node->op == OFFCUT_GUARD_INPUT) {
        result.constant = read_input(&p->guard->args[node->a], data[node->a]);
    } else if (node->op == OFFCUT_GUARD_COUNTER) {
        result.factors[node->a] = 1;
    } else {
        const struct form *a = &p->forms[node->a], *b = &p->forms[node->b];
        if (node->op == OFFCUT_GUARD_ADD || node->op == OFFCUT_GUARD_SUBTRACT) {
            result = *a;
            add_multiple(p, &result, node->op == OFFCUT_GUARD_ADD ? 1 : -1, b);
        } else if (node->op != OFFCUT_GUARD_MULTIPLY) {
            result.constant = apply(p, node->op, a->constant, b->constant);
        } else if (is_constant(a)) {
            add_multiple(p, &result, a->constant, b);
        } else {
            add_multiple(p, &result, b->constant, a);
        }
    }
    return result;
}

static long extreme(struct prover *p, struct form form, int loop, bool greatest)
{
    for (; loop >= 0; loop = p->guard->loops[loop].parent) {
        long factor = form.factors[p->loops[loop].depth];
        if (greatest ? factor > 0 : factor < 0)
            add_multiple(p, &form, factor, &p->loops[loop].last);
    }
    return form.constant;
}

static struct interval bounds(struct prover *p, const struct form *form, int loop)
{
    return (struct interval){ extreme(p, *form, loop, false), extreme(p, *form, loop, true) };
}

static bool runs(const struct prover *p, int loop)
{
    return loop < 0 || p->loops[loop].count > 0;
}

static void measure_loop(struct prover *p, unsigned index)
{
    const struct offcut_guard_loop *given = &p->guard->loops[index];
    const struct form *span = &p->forms[given->span];
    long step = p->forms[given->step].constant;
    struct proof_loop *loop = &p->loops[index];
    *loop = (struct proof_loop){ .depth = given->parent < 0 ? 0 : p->loops[given->parent].depth + 1 };
    if (!runs(p, given->parent))
        return;
    long widest = extreme(p, *span, given->parent, true);
    if (widest < 0)
        return;
    if (step <= 0) {
        p->overflow = true;
        return;
    }
    loop->count = add(p, widest / step, 1);
    loop->last = step == 1 ? *span : (struct form){ .constant = widest / step };
    loop->box = is_constant(span) && (given->parent < 0 || p->loops[given->parent].box);
}

/* Whether stride * d lies in the interval for some d other than 0, with |d| <= most. */
static bool steps_into(long stride, long most, struct interval in)
{
    if (stride == 0)
        return in.low <= 0 && in.high >= 0;
    long first = ceiling_divide(in.low, stride), last = floor_divide(in.high, stride);
    first = first < -most ? -most : first;
    last = last > most ? most : last;
    return first <= last && (first != 0 || last != 0);
}

/* One of the four tests; see the top of the file. */
static bool may_meet(struct prover *p, const struct offcut_guard_access *const pair[2], unsigned dimension,
                     bool strided, bool modular)
{
    const struct form *written = &p->forms[pair[0]->offset];
    long stride = strided ? written->factors[dimension] : 0, size = magnitude(p, stride), period = 0;
    struct interval rests[2];
    for (int side = 0; side < 2; side++) {
        struct form rest = p->forms[pair[side]->offset];
        for (unsigned d = 0; d < dimension; d++)
            rest.factors[d] = subtract(p, rest.factors[d], written->factors[d]);
        rest.factors[dimension] = subtract(p, rest.factors[dimension], stride);
        for (int d = 0; modular && d < DEPTH; d++) {
            if (magnitude(p, rest.factors[d]) > size) {
                period = common_divisor(period, magnitude(p, rest.factors[d]));
                rest.factors[d] = 0;
            }
        }
        rests[side] = bounds(p, &rest, pair[side]->loop);
    }
    const struct interval gap = { add(p, subtract(p, rests[1].low, rests[0].high), 1 - pair[0]->size),
                                  add(p, subtract(p, rests[1].high, rests[0].low), pair[1]->size - 1) };
    long most = p->loops[dimension].count - 1, reach = multiply(p, size, most);
    if (p->overflow)
        return true;
    if (period == 0)
        return steps_into(size, most, gap);
    long first = ceiling_divide(subtract(p, gap.low, reach), period);
    long last = floor_divide(add(p, gap.high, reach), period);
    if (subtract(p, last, first) > MOST_PERIODS || p->overflow || last == LONG_MAX)
        return true;
    for (long k = first; k <= last; k++) {
        long shift = multiply(p, k, period);
        if (steps_into(size, most,
                       (struct interval){ subtract(p, gap.low, shift), subtract(p, gap.high, shift) }))
            return true;
    }
    return false;
}

static bool independent(struct prover *p, const struct offcut_guard_access *const pair[2],
                        unsigned dimensions)
{
    for (unsigned d = 0; d < dimensions; d++)
        if (p->loops[d].count > 1 && may_meet(p, pair, d, true, false) &&
            may_meet(p, pair, d, false, false) && may_meet(p, pair, d, true, true) &&
            may_meet(p, pair, d, false, true))
            return false;
    return true;
}

static bool find_dependence(struct prover *p, unsigned dimensions, struct offcut_proof *out)
{
    const struct offcut_guard_access *all = p->guard->accesses;
    for (unsigned w = 0; w < p->guard->access_count; w++) {
        if (!(all[w].access & OFFCUT_RT_WRITE) || !runs(p, all[w].loop))
            continue;
        for (unsigned a = 0; a < p->guard->access_count; a++) {
            const struct offcut_guard_access *const pair[2] = { &all[w], &all[a] };
            if (all[a].arg == all[w].arg && runs(p, all[a].loop) && !independent(p, pair, dimensions)) {
                out->write = w;
                out->other = a;
                return true;
            }
        }
    }
    return false;
}

static struct offcut_rt_range range_of(const struct prover *p, const struct offcut_guard_access *access)
{
    const struct form *form = &p->forms[access->offset];
    const struct proof_loop *inner = &p->loops[access->loop];
    struct offcut_rt_range range = { .access = access->access | (inner->box ? 0 : OFFCUT_RT_MAYBE),
                                     .step_count = (unsigned)inner->depth + 1,
                                     .offset = form->constant,
                                     .size = access->size };
    for (int loop = access->loop; loop >= 0; loop = p->guard->loops[loop].parent) {
        int depth = p->loops[loop].depth;
        range.steps[depth] = (struct offcut_rt_step){ p->loops[loop].count, form->factors[depth] };
    }
    return range;
}

static enum offcut_proof_verdict judge(struct prover *p, unsigned dimensions, struct offcut_proof *out)
{
    const struct offcut_guard *guard = p->guard;
    for (unsigned i = 0; i < guard->loop_count; i++) {
        measure_loop(p, i);
        if (p->loops[i].count < out->fewest)
            out->fewest = p->loops[i].count;
    }
    if (p->overflow)
        return OFFCUT_PROOF_WRAPS;
    for (unsigned i = 0; i < guard->limit_count; i++) {
        const struct offcut_guard_limit *limit = &guard->limits[i];
        if (!runs(p, limit->loop))
            continue;
        struct interval values = bounds(p, &p->forms[limit->node], limit->loop);
        if (p->overflow || values.low < limit->low || values.high > limit->high) {
            out->limit = (int)i;
            return OFFCUT_PROOF_WRAPS;
        }
    }
    for (unsigned d = 0; d < dimensions; d++)
        if ((out->counts[d] = p->loops[d].count) == 0)
            return OFFCUT_PROOF_EMPTY;
    bool dependent = find_dependence(p, dimensions, out);
    return p->overflow ? OFFCUT_PROOF_WRAPS : dependent ? OFFCUT_PROOF_DEPENDENCE : OFFCUT_PROVEN;
}

enum offcut_proof_verdict offcut_prove(const struct offcut_guard *guard, unsigned dimensions,
                                       const void *const *data, struct offcut_proof *out,
                                       struct offcut_rt_range *ranges)
{
    struct form *forms = calloc(guard->node_count, sizeof *forms);
    struct proof_loop *loops = calloc(guard->loop_count, sizeof *loops);
    struct prover p = { .guard = guard, .forms = forms, .loops = loops };
    enum offcut_proof_verdict verdict = OFFCUT_PROOF_NO_MEMORY;
    *out = (struct offcut_proof){ .fewest = LONG_MAX, .limit = -1 };
    if (forms && loops) {
        for (unsigned i = 0; i < guard->node_count; i++)
            p.forms[i] = evaluate(&p, &guard->nodes[i], data);
        verdict = judge(&p, dimensions, out);
    }
    for (unsigned i = 0; ranges && verdict == OFFCUT_PROVEN && i < guard->access_count; i++)
        ranges[i] = range_of(&p, &guard->accesses[i]);
    free(forms);
    free(loops);
    return verdict;
}
