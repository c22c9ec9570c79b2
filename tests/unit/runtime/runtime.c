/* The runtime's arithmetic of ranges, sets and reductions, against maps of single bytes; and its choice of a
 * place, against a made-up clock. */
#include "runtime/memory/region.h"
#include "runtime/reduce.h"
#include "runtime/timing.h"

#include <limits.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define SPACE (1 << 17)

static char right[SPACE], found[SPACE];
static unsigned seed = 1;

static long below(long limit)
{
    return rand_r(&seed) % limit;
}

static void mark(void *map, uintptr_t at, size_t size)
{
    assert_true(at + size <= SPACE);
    memset((char *)map + at, 1, size);
}

static void mark_set(const struct offcut_extents *set)
{
    memset(found, 0, SPACE);
    for (size_t i = 0; i < set->count; i++) {
        assert_true(i == 0 || set->items[i - 1].end < set->items[i].begin);
        mark(found, set->items[i].begin, set->items[i].end - set->items[i].begin);
    }
}

static void mark_range(const struct offcut_rt_range *range)
{
    long runs = 1;
    for (unsigned i = 0; i < range->step_count; i++)
        runs *= range->steps[i].count;
    memset(right, 0, SPACE);
    for (long run = 0; run < runs; run++) {
        long at = SPACE / 2 + range->offset, rest = run;
        for (unsigned i = 0; i < range->step_count; rest /= range->steps[i++].count)
            at += rest % range->steps[i].count * range->steps[i].stride;
        mark(right, (uintptr_t)at, (size_t)range->size);
    }
}

static void regions_have_their_ranges_bytes(void **state)
{
    (void)state;
    int inexact = 0;
    for (int round = 0; round < 1000; round++) {
        struct offcut_rt_range range = { OFFCUT_RT_WRITE, (unsigned)below(5), below(99) - 50, 1 + below(8) };
        for (unsigned i = 0; i < range.step_count; i++) {
            bool far = below(5) == 0;
            range.steps[i] = (struct offcut_rt_step){ 1 + below(far ? 3 : 12),
                                                      far ? below(14001) - 7000 : (below(21) - 10) * 4 };
        }
        mark_range(&range);
        struct offcut_region region;
        assert_true(offcut_region_init(&region, offcut_address(SPACE / 2), &range));
        memset(found, 0, SPACE);
        offcut_region_each(&region, mark, found);
        assert_true(memcmp(found, right, SPACE) == 0);
        assert_ptr_equal(memchr(right, 1, SPACE), right + region.hull.begin);
        assert_ptr_equal(memrchr(right, 1, SPACE), right + region.hull.end - 1);

        struct offcut_extents cover = { 0 };
        bool exact = offcut_region_cover(&region, &cover);
        offcut_extents_tidy(&cover);
        mark_set(&cover);
        assert_true(cover.items[0].begin == region.hull.begin);
        assert_true(cover.items[cover.count - 1].end == region.hull.end);
        bool covers = true;
        for (size_t at = region.hull.begin; at < region.hull.end; at++)
            covers &= exact ? found[at] == right[at] : found[at] >= right[at];
        assert_true(covers);
        inexact += !exact;
        offcut_extents_free(&cover);
    }
    assert_true(inexact > 10 && inexact < 500);
}

static void wild_ranges_are_refused(void **state)
{
    (void)state;
    const struct offcut_rt_range wild[] = {
        { OFFCUT_RT_READ, 0, -SPACE - 1, 4 },
        { OFFCUT_RT_READ, 0, LONG_MAX, 4 },
        { OFFCUT_RT_READ, 1, 0, 4, { { 2, LONG_MIN } } },
        { OFFCUT_RT_READ, 1, 0, 4, { { LONG_MAX, 4 } } },
        { OFFCUT_RT_READ, 2, 0, 4, { { 2, LONG_MAX / 2 }, { 2, LONG_MAX / 2 } } },
        { OFFCUT_RT_READ, OFFCUT_RT_MAX_STEPS + 1, 0, 4 },
        { OFFCUT_RT_READ, 0, 0, -1 },
        { OFFCUT_RT_MAYBE, 0, 0, 4 },
    };
    struct offcut_region region;
    for (size_t i = 0; i < sizeof wild / sizeof *wild; i++)
        assert_false(offcut_region_init(&region, offcut_address(SPACE), &wild[i]));
    const struct offcut_rt_range empty = { OFFCUT_RT_READ, 2, LONG_MIN, 4, { { 5, LONG_MAX }, { 0, 4 } } };
    assert_true(offcut_region_init(&region, NULL, &empty) && region.size == 0);
}

static void sets_unite_and_subtract(void **state)
{
    (void)state;
    struct offcut_extents set = { 0 };
    memset(right, 0, SPACE);
    for (int round = 0; round < 500; round++) {
        struct offcut_extents other = { 0 };
        bool adding = below(2);
        for (long i = below(6); i > 0; i--) {
            size_t at = (size_t)below(200), size = (size_t)below(30);
            offcut_extents_push(&other, at, at + size);
            memset(right + at, adding, size);
        }
        offcut_extents_tidy(&other);
        (adding ? offcut_extents_unite : offcut_extents_subtract)(&set, &other);
        mark_set(&set);
        assert_memory_equal(found, right, 256);
        offcut_extents_free(&other);
    }
    offcut_extents_free(&set);
}

#define ASSERT_FOLDS(TYPE, kind, type, first, second, third, result)                                   \
    do {                                                                                               \
        TYPE variable = (first), parts[] = { (second), (third) }, expected = (result);                 \
        struct offcut_rt_arg arg = { OFFCUT_RT_##kind, OFFCUT_RT_##type, &variable, sizeof variable }; \
        union offcut_scalar start = offcut_reduction_start(&arg);                                      \
        offcut_reduction_finish(&arg, parts, 2, sizeof variable);                                      \
        offcut_reduction_finish(&arg, &start, 1, 0);                                                   \
        assert_memory_equal(&variable, &expected, sizeof variable);                                    \
    } while (0)

static void reductions_keep_their_types(void **state)
{
    (void)state;
    ASSERT_FOLDS(int8_t, MIN, SIGNED, 1, -2, 3, -2);
    ASSERT_FOLDS(uint8_t, MAX, UNSIGNED, 1, 200, 3, 200);
    ASSERT_FOLDS(int16_t, MAX, SIGNED, -9, -2, -3, -2);
    ASSERT_FOLDS(uint16_t, SUM, UNSIGNED, 65535, 2, 3, 4);
    ASSERT_FOLDS(int32_t, SUM, SIGNED, INT32_MAX, 5, -6, INT32_MAX - 1);
    ASSERT_FOLDS(uint32_t, MIN, UNSIGNED, 7, UINT32_MAX, 5, 5);
    ASSERT_FOLDS(int64_t, MIN, SIGNED, 7, INT64_MIN, 5, INT64_MIN);
    ASSERT_FOLDS(uint64_t, MAX, UNSIGNED, 7, UINT64_MAX, 5, UINT64_MAX);
    ASSERT_FOLDS(float, SUM, FLOAT, -0.0F, -0.0F, -0.0F, -0.0F);
    ASSERT_FOLDS(double, SUM, FLOAT, 0.5, 0.25, 2, 2.75);
    ASSERT_FOLDS(double, MIN, FLOAT, NAN, 3, 2, 2);
}

/* A loop that threads do in half the time, but for the first launches after a serial one, and for stalls. */
struct machine {
    double serial, stall;
    int cold_launches, stall_period;
};

/* The mean time of a launch, over that of a serial one. */
static double simulate(struct offcut_timings *timings, struct machine machine, int launches)
{
    double total = 0;
    for (int i = 1, warm = 0; i <= launches; i++) {
        const struct offcut_candidate options[] = { { OFFCUT_SERIAL, timings->in[OFFCUT_SERIAL].seconds },
                                                    { OFFCUT_THREADS, timings->in[OFFCUT_THREADS].seconds } };
        enum offcut_place place = offcut_timings_choose(timings, options, 2);
        double seconds = machine.serial;
        warm = place == OFFCUT_THREADS ? warm + 1 : 0;
        if (warm)
            seconds *= warm > machine.cold_launches ? 0.5 : 1.1;
        if (warm && machine.stall_period && i % machine.stall_period == 0)
            seconds += machine.stall;
        offcut_timings_learn(timings, place, 1, seconds);
        total += seconds;
    }
    return total / launches / machine.serial;
}

static void rare_stalls_do_not_condemn_threads(void **state)
{
    (void)state;
    struct offcut_timings timings = { 0 };
    const struct machine machine = { .serial = 4e-4, .stall = 4e-3, .stall_period = 500 };
    assert_true(simulate(&timings, machine, 20000) < 0.54); /* 0.52 without any trial */
}

static void constant_stalls_do_and_their_end_is_noticed(void **state)
{
    (void)state;
    struct offcut_timings timings = { 0 };
    struct machine machine = { .serial = 4e-4, .stall = 4e-3, .stall_period = 4 };
    assert_true(simulate(&timings, machine, 20000) < 1.1); /* 3 on threads alone */
    machine.stall_period = 0;
    assert_true(simulate(&timings, machine, 5000) < 0.56);
}

static void a_trial_outlasts_the_waking_of_threads(void **state)
{
    (void)state;
    struct offcut_timings timings = { 0 };
    const struct machine machine = { .serial = 2e-5, .cold_launches = 10 };
    assert_true(simulate(&timings, machine, 100000) < 0.56);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(regions_have_their_ranges_bytes),
        cmocka_unit_test(wild_ranges_are_refused),
        cmocka_unit_test(sets_unite_and_subtract),
        cmocka_unit_test(reductions_keep_their_types),
        cmocka_unit_test(rare_stalls_do_not_condemn_threads),
        cmocka_unit_test(constant_stalls_do_and_their_end_is_noticed),
        cmocka_unit_test(a_trial_outlasts_the_waking_of_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
