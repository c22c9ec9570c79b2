#include "launch/summary/groups.h"

#include "base/buf.h"

#include <stdlib.h>

void offcut_groups_add(struct offcut_command_groups *self, struct offcut_span key, const char *detail,
                       double seconds)
{
    uint32_t place = offcut_map_get(&self->index, key);
    if (place == OFFCUT_NONE) {
        struct offcut_command_group *grown =
            offcut_grow_in(self->arena, self->items, &self->capacity, self->count + 1, sizeof *grown);
        if (!grown)
            return;
        place = (uint32_t)self->count++;
        (self->items = grown)[place] =
            (struct offcut_command_group){ offcut_arena_printf(self->arena, "%.*s", (int)key.size, key.data),
                                           .detail = offcut_arena_printf(self->arena, "%s", detail) };
        self->index.arena = self->arena;
        (void)offcut_map_put(&self->index, offcut_span_of(grown[place].key), place);
    }
    self->items[place].count++;
    self->items[place].seconds += seconds;
}

static int by_seconds(const void *a, const void *b)
{
    const struct offcut_command_group *x = a, *y = b;
    return x->seconds != y->seconds ? (x->seconds < y->seconds ? 1 : -1) : strcmp(x->key, y->key);
}

static int by_count(const void *a, const void *b)
{
    const struct offcut_command_group *x = a, *y = b;
    return x->count != y->count ? (x->count < y->count ? 1 : -1) : by_seconds(a, b);
}

void offcut_groups_sort(struct offcut_command_groups *self, bool by_time)
{
    if (self->count)
        qsort(self->items, self->count, sizeof *self->items, by_time ? by_seconds : by_count);
}
