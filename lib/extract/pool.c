#include "extract/pool.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { BLOCK_SIZE = 32768 };

struct offcut_pool_block {
    struct offcut_pool_block *next;
    size_t used, size;
    _Alignas(max_align_t) char bytes[];
};

void *offcut_pool_get(struct offcut_extract_pool *pool, size_t size)
{
    size = (size / sizeof(max_align_t) + 1) * sizeof(max_align_t);
    struct offcut_pool_block *block = pool->blocks;
    if (!block || block->size - block->used < size) {
        size_t room = size > BLOCK_SIZE ? size : BLOCK_SIZE;
        if (!(block = calloc(1, sizeof *block + room))) {
            pool->out_of_memory = true;
            offcut_decline(pool, 0, "out of memory");
        }
        block->next = pool->blocks;
        block->size = room;
        pool->blocks = block;
    }
    block->used += size;
    return block->bytes + block->used - size;
}

char *offcut_pool_printf(struct offcut_extract_pool *pool, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    size_t size = (size_t)vsnprintf(NULL, 0, fmt, args) + 1;
    va_end(args);
    char *text = offcut_pool_get(pool, size);
    va_start(args, fmt);
    (void)vsnprintf(text, size, fmt, args);
    va_end(args);
    return text;
}

void offcut_decline(struct offcut_extract_pool *pool, unsigned line, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    (void)vsnprintf(pool->cause, sizeof pool->cause, fmt, args);
    va_end(args);
    pool->line = line;
    longjmp(pool->exit, 1);
}

void offcut_pool_free(struct offcut_extract_pool *pool)
{
    while (pool->blocks) {
        struct offcut_pool_block *next = pool->blocks->next;
        free(pool->blocks);
        pool->blocks = next;
    }
}
