/* Sets of host addresses, as sorted intervals. */
#ifndef OFFCUT_RUNTIME_MEMORY_EXTENTS_H
#define OFFCUT_RUNTIME_MEMORY_EXTENTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct offcut_extent {
    uintptr_t begin, end;
};

/* Zero-initialise to start. When memory runs out, `failed` is set, and it passes to every set made from this.
 */
struct offcut_extents {
    struct offcut_extent *items;
    size_t count, capacity;
    bool failed;
};

/* Addresses are numbers here, because a range may begin outside the object that its pointer names. */
static inline char *offcut_address(uintptr_t number)
{
    return (char *)number; /* NOLINT(performance-no-int-to-ptr) */
}

static inline bool offcut_extent_meets(struct offcut_extent a, struct offcut_extent b)
{
    return a.begin < b.end && b.begin < a.end;
}

/* Adds in any order. The set must be tidied before any other use. */
void offcut_extents_push(struct offcut_extents *set, uintptr_t begin, uintptr_t end);
/* Sorts, and joins the extents that meet or touch. */
void offcut_extents_tidy(struct offcut_extents *set);
/* These two change `set`, and leave it tidy. */
void offcut_extents_unite(struct offcut_extents *set, const struct offcut_extents *more);
void offcut_extents_subtract(struct offcut_extents *set, const struct offcut_extents *less);
size_t offcut_extents_bytes(const struct offcut_extents *set);
/* Leaves an empty set that can be used again. */
void offcut_extents_free(struct offcut_extents *set);

#endif
