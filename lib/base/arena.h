/* Memory that is freed all at once, when a command ends. A buffer, a list of strings or a set whose `arena`
 * is set lives in it too. Running out of memory is remembered in the arena, so that whoever acts on the
 * results checks once. Safe to use from threads. */
#ifndef OFFCUT_BASE_ARENA_H
#define OFFCUT_BASE_ARENA_H

#include "base/bytes.h"
#include "base/error.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>

struct offcut_arena {
    pthread_mutex_t lock;
    struct offcut_arena_block *blocks;
    struct offcut_arena_cleanup *cleanups;
    atomic_bool failed;
};

void offcut_arena_open(struct offcut_arena *arena);
/* Runs the cleanups, latest first, and frees everything. */
void offcut_arena_close(struct offcut_arena *arena);
bool offcut_arena_ok(const struct offcut_arena *arena, struct offcut_error *err);

/* Zeroed room for `count` items; NULL if there is none. */
void *offcut_arena_new(struct offcut_arena *arena, size_t count, size_t size);
/* Yields "" if there is no room. */
const char *offcut_arena_printf(struct offcut_arena *arena, const char *fmt, ...)
    __attribute__((format(printf, 2, 3)));
const char *offcut_arena_vprintf(struct offcut_arena *arena, const char *fmt, va_list args)
    __attribute__((format(printf, 2, 0)));
/* For what the arena cannot free by itself. */
bool offcut_arena_defer(struct offcut_arena *arena, void (*cleanup)(void *owner), void *owner);

/* As realloc() and free(), which is what they call if `arena` is NULL. */
void *offcut_arena_resize(struct offcut_arena *arena, void *memory, size_t count, size_t size);
void offcut_arena_release(struct offcut_arena *arena, void *memory);

#endif
