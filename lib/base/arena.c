/* Each block comes from malloc() and is kept in a list. A large text can so be given back early, and a
 * sanitizer still sees each block's bounds. */
#include "base/arena.h"

#include <stdio.h>
#include <stdlib.h>

struct offcut_arena_block {
    _Alignas(max_align_t) struct offcut_arena_block *next;
    struct offcut_arena_block **link; /* that points here */
};

struct offcut_arena_cleanup {
    void (*run)(void *owner);
    void *owner;
    struct offcut_arena_cleanup *next;
};

void offcut_arena_open(struct offcut_arena *arena)
{
    *arena = (struct offcut_arena){ .blocks = NULL };
    pthread_mutex_init(&arena->lock, NULL);
}

void offcut_arena_close(struct offcut_arena *arena)
{
    for (; arena->cleanups; arena->cleanups = arena->cleanups->next)
        arena->cleanups->run(arena->cleanups->owner);
    for (struct offcut_arena_block *block; (block = arena->blocks); free(block))
        arena->blocks = block->next;
    pthread_mutex_destroy(&arena->lock);
}

bool offcut_arena_ok(const struct offcut_arena *arena, struct offcut_error *err)
{
    return !arena->failed || offcut_fail_memory(err);
}

static void *attach(struct offcut_arena *arena, struct offcut_arena_block *block)
{
    if (!block)
        return NULL;
    pthread_mutex_lock(&arena->lock);
    *block = (struct offcut_arena_block){ arena->blocks, &arena->blocks };
    if (block->next)
        block->next->link = &block->next;
    arena->blocks = block;
    pthread_mutex_unlock(&arena->lock);
    return block + 1;
}

static struct offcut_arena_block *detach(struct offcut_arena *arena, void *memory)
{
    if (!memory)
        return NULL;
    struct offcut_arena_block *block = (struct offcut_arena_block *)memory - 1;
    pthread_mutex_lock(&arena->lock);
    *block->link = block->next;
    if (block->next)
        block->next->link = block->link;
    pthread_mutex_unlock(&arena->lock);
    return block;
}

void *offcut_arena_resize(struct offcut_arena *arena, void *memory, size_t count, size_t size)
{
    if (!arena)
        return reallocarray(memory, count, size);
    struct offcut_arena_block *block = detach(arena, memory);
    struct offcut_arena_block *moved =
        count <= SIZE_MAX / 2 / size ? realloc(block, sizeof *block + count * size) : NULL;
    if (moved)
        return attach(arena, moved);
    arena->failed = true;
    (void)attach(arena, block);
    return NULL;
}

void offcut_arena_release(struct offcut_arena *arena, void *memory)
{
    free(arena ? detach(arena, memory) : memory);
}

void *offcut_arena_new(struct offcut_arena *arena, size_t count, size_t size)
{
    void *memory = offcut_arena_resize(arena, NULL, count, size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

const char *offcut_arena_vprintf(struct offcut_arena *arena, const char *fmt, va_list args)
{
    va_list again;
    va_copy(again, args);
    size_t size = (size_t)vsnprintf(NULL, 0, fmt, again);
    va_end(again);
    char *text = offcut_arena_resize(arena, NULL, size < SIZE_MAX ? size + 1 : size, 1);
    return text && vsnprintf(text, size + 1, fmt, args) >= 0 ? text : "";
}

const char *offcut_arena_printf(struct offcut_arena *arena, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    const char *text = offcut_arena_vprintf(arena, fmt, args);
    va_end(args);
    return text;
}

bool offcut_arena_defer(struct offcut_arena *arena, void (*cleanup)(void *owner), void *owner)
{
    struct offcut_arena_cleanup *entry = offcut_arena_new(arena, 1, sizeof *entry);
    if (!entry)
        return false;
    pthread_mutex_lock(&arena->lock);
    *entry = (struct offcut_arena_cleanup){ cleanup, owner, arena->cleanups };
    arena->cleanups = entry;
    pthread_mutex_unlock(&arena->lock);
    return true;
}
