/* A private stand-in for a stretch of the user's memory, addressed like the original. Pages that are never
 * used cost nothing. */
#ifndef OFFCUT_RUNTIME_MEMORY_SHADOW_H
#define OFFCUT_RUNTIME_MEMORY_SHADOW_H

#include "base/error.h"
#include "runtime/memory/region.h"

/* Copies of user memory, here and on devices, keep the original's alignment up to this. */
#define OFFCUT_ALIGNMENT 64

struct offcut_shadow {
    char *data;
    uintptr_t origin; /* the address that data[0] stands for */
};

/* The aligned address at which a copy of `hull` starts. */
static inline uintptr_t offcut_origin(struct offcut_extent hull)
{
    return hull.begin - hull.begin % OFFCUT_ALIGNMENT;
}

static inline char *offcut_shadow_at(const struct offcut_shadow *shadow, uintptr_t address)
{
    return offcut_address((uintptr_t)shadow->data + (address - shadow->origin));
}

/* The bytes start undefined. */
bool offcut_shadow_init(struct offcut_shadow *shadow, struct offcut_extent hull, struct offcut_error *err);
void offcut_shadow_free(struct offcut_shadow *shadow);

/* Copies from the original. With `carefully`, pages that cannot be read give zeros instead of a fault. */
bool offcut_shadow_fill(const struct offcut_shadow *shadow, const struct offcut_extents *set, bool carefully,
                        struct offcut_error *err);

/* Stores a region's bytes in the original: all of them, or with `before` those that differ from it. */
void offcut_shadow_commit(const struct offcut_shadow *shadow, const struct offcut_shadow *before,
                          const struct offcut_region *region);

#endif
