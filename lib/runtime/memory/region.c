#include "runtime/memory/region.h"

#include <string.h>

#define FEW_RUNS 64
#define SMALL_GAP 4096

static void remove_step(struct offcut_region *region, unsigned index)
{
    region->step_count--;
    memmove(&region->steps[index], &region->steps[index + 1],
            (region->step_count - index) * sizeof *region->steps);
}

static void insert_step(struct offcut_region *region, struct offcut_region_step step)
{
    unsigned at = region->step_count++;
    for (; at > 0 && region->steps[at - 1].stride > step.stride; at--)
        region->steps[at] = region->steps[at - 1];
    region->steps[at] = step;
}

/* Joins runs that lie at most `gap` bytes apart. */
static void join_runs(struct offcut_region *region, size_t gap)
{
    while (region->step_count && region->steps[0].stride <= region->size + gap) {
        region->size += (region->steps[0].count - 1) * region->steps[0].stride;
        remove_step(region, 0);
    }
}

/* A step that continues or repeats the one before it adds to that one's count. */
static void join_steps(struct offcut_region *region)
{
    for (unsigned i = 0; i + 1 < region->step_count;) {
        struct offcut_region_step *inner = &region->steps[i], outer = inner[1];
        if (outer.stride % inner->stride == 0 && outer.stride / inner->stride <= inner->count) {
            inner->count += (outer.count - 1) * (outer.stride / inner->stride);
            remove_step(region, i + 1);
        } else {
            i++;
        }
    }
}

bool offcut_region_init(struct offcut_region *region, const void *pointer,
                        const struct offcut_rt_range *range)
{
    *region = (struct offcut_region){ .access = range->access };
    if (range->step_count > OFFCUT_RT_MAX_STEPS || range->size < 0 ||
        !(range->access & (OFFCUT_RT_READ | OFFCUT_RT_WRITE)))
        return false;
    bool empty = range->size == 0;
    for (unsigned i = 0; i < range->step_count; i++)
        empty |= range->steps[i].count < 1;
    if (empty)
        return true;

    long low, high;
    if (__builtin_add_overflow((uintptr_t)pointer, range->offset, &low) ||
        __builtin_add_overflow(low, range->size, &high))
        return false;
    for (unsigned i = 0; i < range->step_count; i++) {
        struct offcut_rt_step step = range->steps[i];
        long reach, *edge = step.stride < 0 ? &low : &high;
        if (__builtin_mul_overflow(step.count - 1, step.stride, &reach) ||
            __builtin_add_overflow(*edge, reach, edge))
            return false;
        size_t stride = step.stride < 0 ? -(size_t)step.stride : (size_t)step.stride;
        if (reach)
            insert_step(region, (struct offcut_region_step){ (size_t)step.count, stride });
    }
    if (low < 0)
        return false;
    region->hull = (struct offcut_extent){ (uintptr_t)low, (uintptr_t)high };
    region->size = (size_t)range->size;
    join_runs(region, 0);
    join_steps(region);
    return true;
}

void offcut_region_each(const struct offcut_region *region, void (*visit)(void *, uintptr_t, size_t),
                        void *context)
{
    size_t index[OFFCUT_RT_MAX_STEPS] = { 0 };
    for (uintptr_t at = region->hull.begin; region->size;) {
        visit(context, at, region->size);
        unsigned i = 0;
        for (; i < region->step_count && ++index[i] == region->steps[i].count; i++) {
            at -= (index[i] - 1) * region->steps[i].stride;
            index[i] = 0;
        }
        if (i == region->step_count)
            return;
        at += region->steps[i].stride;
    }
}

static double count_runs(const struct offcut_region *region)
{
    double runs = 1;
    for (unsigned i = 0; i < region->step_count; i++)
        runs *= (double)region->steps[i].count;
    return runs;
}

static void push_run(void *set, uintptr_t at, size_t size)
{
    offcut_extents_push(set, at, at + size);
}

bool offcut_region_cover(const struct offcut_region *region, struct offcut_extents *set)
{
    if (count_runs(region) <= FEW_RUNS) {
        offcut_region_each(region, push_run, set);
        return true;
    }
    struct offcut_region wider = *region;
    join_runs(&wider, SMALL_GAP);
    /* Steps that interleave can have more runs than their hull has pages. */
    if (count_runs(&wider) > FEW_RUNS + (double)(region->hull.end - region->hull.begin) / SMALL_GAP) {
        offcut_extents_push(set, region->hull.begin, region->hull.end);
        return false;
    }
    offcut_region_each(&wider, push_run, set);
    return wider.size == region->size;
}
