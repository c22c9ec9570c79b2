#include "runtime/memory/extents.h"

#include "base/buf.h"

#include <stdlib.h>

void offcut_extents_push(struct offcut_extents *set, uintptr_t begin, uintptr_t end)
{
    if (begin >= end || set->failed)
        return;
    struct offcut_extent *items = offcut_grow(set->items, &set->capacity, set->count + 1, sizeof *items);
    set->failed = !items;
    if (items) {
        set->items = items;
        items[set->count++] = (struct offcut_extent){ begin, end };
    }
}

static int by_begin(const void *left, const void *right)
{
    const struct offcut_extent *a = left, *b = right;
    return (a->begin > b->begin) - (a->begin < b->begin);
}

void offcut_extents_tidy(struct offcut_extents *set)
{
    if (set->count < 2)
        return;
    qsort(set->items, set->count, sizeof *set->items, by_begin);
    struct offcut_extent *last = set->items;
    for (size_t i = 1; i < set->count; i++) {
        if (set->items[i].begin > last->end)
            *++last = set->items[i];
        else if (set->items[i].end > last->end)
            last->end = set->items[i].end;
    }
    set->count = (size_t)(last - set->items) + 1;
}

void offcut_extents_unite(struct offcut_extents *set, const struct offcut_extents *more)
{
    for (size_t i = 0; i < more->count; i++)
        offcut_extents_push(set, more->items[i].begin, more->items[i].end);
    set->failed |= more->failed;
    offcut_extents_tidy(set);
}

void offcut_extents_subtract(struct offcut_extents *set, const struct offcut_extents *less)
{
    struct offcut_extents rest = { .failed = set->failed || less->failed };
    size_t first = 0;
    for (size_t i = 0; i < set->count; i++) {
        struct offcut_extent item = set->items[i];
        while (first < less->count && less->items[first].end <= item.begin)
            first++;
        for (size_t j = first; j < less->count && less->items[j].begin < item.end; j++) {
            offcut_extents_push(&rest, item.begin, less->items[j].begin);
            item.begin = less->items[j].end;
        }
        offcut_extents_push(&rest, item.begin, item.end);
    }
    free(set->items);
    *set = rest;
}

size_t offcut_extents_bytes(const struct offcut_extents *set)
{
    size_t bytes = 0;
    for (size_t i = 0; i < set->count; i++)
        bytes += set->items[i].end - set->items[i].begin;
    return bytes;
}

void offcut_extents_free(struct offcut_extents *set)
{
    free(set->items);
    *set = (struct offcut_extents){ 0 };
}
