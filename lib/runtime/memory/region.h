/* A range of generated code in its simplest form: equal runs of bytes, at rising strides from the lowest. */
#ifndef OFFCUT_RUNTIME_MEMORY_REGION_H
#define OFFCUT_RUNTIME_MEMORY_REGION_H

#include "runtime/memory/extents.h"

#include <offcut/generated.h>

struct offcut_region {
    struct offcut_extent hull; /* empty if the region is */
    size_t size;               /* of a run */
    unsigned access, step_count;
    struct offcut_region_step {
        size_t count, stride;
    } steps[OFFCUT_RT_MAX_STEPS];
};

/* False if the range is malformed, or leaves the address space. */
bool offcut_region_init(struct offcut_region *region, const void *pointer,
                        const struct offcut_rt_range *range);

/* Calls `visit` for each run. Runs may overlap. */
void offcut_region_each(const struct offcut_region *region, void (*visit)(void *, uintptr_t, size_t),
                        void *context);

/* Pushes the extents to transfer. Those of a region of many runs include its small gaps, since a transfer
 * costs more than a page of bytes. Returns true if they hold no gap. */
bool offcut_region_cover(const struct offcut_region *region, struct offcut_extents *set);

#endif
