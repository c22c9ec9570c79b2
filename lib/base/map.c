/* Open addressing with linear probing, at most half full. */
#include "base/map.h"

#include "base/hash.h"

struct offcut_map_slot {
    struct offcut_span key; /* data is NULL in a free slot */
    uint32_t hash, value;
};

static struct offcut_map_slot *find_slot(const struct offcut_map *map, struct offcut_span key, uint32_t hash)
{
    for (size_t i = hash;; i++) {
        struct offcut_map_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (!slot->key.data || (slot->hash == hash && offcut_span_equal(slot->key, key)))
            return slot;
    }
}

static bool enlarge(struct offcut_map *map)
{
    struct offcut_map larger = *map;
    larger.capacity = map->capacity ? map->capacity * 2 : 64;
    larger.slots = offcut_arena_new(map->arena, larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].key.data)
            *find_slot(&larger, map->slots[i].key, map->slots[i].hash) = map->slots[i];
    offcut_arena_release(map->arena, map->slots);
    *map = larger;
    return true;
}

uint32_t offcut_map_get(const struct offcut_map *map, struct offcut_span key)
{
    if (map->count == 0)
        return OFFCUT_NONE;
    const struct offcut_map_slot *slot = find_slot(map, key, (uint32_t)offcut_checksum(key));
    return slot->key.data ? slot->value : OFFCUT_NONE;
}

bool offcut_map_put(struct offcut_map *map, struct offcut_span key, uint32_t value)
{
    if (map->count * 2 >= map->capacity && !enlarge(map))
        return false;
    uint32_t hash = (uint32_t)offcut_checksum(key);
    struct offcut_map_slot *slot = find_slot(map, key, hash);
    map->count += !slot->key.data;
    *slot = (struct offcut_map_slot){ key.data ? key : offcut_span_of(""), hash, value };
    return true;
}

void offcut_map_free(struct offcut_map *map)
{
    offcut_arena_release(map->arena, map->slots);
    *map = (struct offcut_map){ .arena = map->arena };
}

void offcut_set_extend(struct offcut_set *set, const struct offcut_strv *more)
{
    for (size_t i = 0; i < more->count; i++)
        offcut_set_add(set, offcut_span_of(more->items[i]));
    set->list.failed |= more->failed;
}

bool offcut_set_has(const struct offcut_set *set, struct offcut_span text)
{
    return offcut_map_get(&set->index, text) != OFFCUT_NONE;
}

bool offcut_set_add(struct offcut_set *set, struct offcut_span text)
{
    if (offcut_set_has(set, text))
        return false;
    size_t position = set->list.count;
    set->index.arena = set->list.arena;
    offcut_strv_add_span(&set->list, text);
    if (!set->list.failed)
        set->list.failed =
            !offcut_map_put(&set->index, offcut_span_of(set->list.items[position]), (uint32_t)position);
    return !set->list.failed;
}

void offcut_set_free(struct offcut_set *set)
{
    offcut_strv_free(&set->list);
    offcut_map_free(&set->index);
}
