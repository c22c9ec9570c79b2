/* A hash table from borrowed byte strings to numbers, and a set of owned strings on top of it. */
#ifndef OFFCUT_BASE_MAP_H
#define OFFCUT_BASE_MAP_H

#include "base/strv.h"

#define OFFCUT_NONE UINT32_MAX

/* Zero-initialise to start. Keys must outlive the map. */
struct offcut_map {
    struct offcut_map_slot *slots;
    size_t count, capacity;
    struct offcut_arena *arena; /* if set, owns the memory */
};

/* The key's value, or OFFCUT_NONE. */
uint32_t offcut_map_get(const struct offcut_map *map, struct offcut_span key);
/* Adds or replaces. False when memory runs out. */
bool offcut_map_put(struct offcut_map *map, struct offcut_span key, uint32_t value);
void offcut_map_free(struct offcut_map *map);

/* Distinct strings in the order they were first added. Running out of memory sets list.failed. It
 * lives in list.arena, if that is set. */
struct offcut_set {
    struct offcut_strv list;
    struct offcut_map index;
};

/* True if the text was not there before. */
bool offcut_set_add(struct offcut_set *set, struct offcut_span text);
void offcut_set_extend(struct offcut_set *set, const struct offcut_strv *more);
bool offcut_set_has(const struct offcut_set *set, struct offcut_span text);
void offcut_set_free(struct offcut_set *set);

#endif
