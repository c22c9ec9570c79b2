/* Memory for one unit of work, all freed at once, so that giving up needs no unwinding. */
#ifndef OFFCUT_EXTRACT_POOL_H
#define OFFCUT_EXTRACT_POOL_H

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>

/* Zero-initialise, and call setjmp(exit) before any use. */
struct offcut_extract_pool {
    struct offcut_pool_block *blocks;
    jmp_buf exit;
    bool out_of_memory;
    unsigned line; /* of the cause; 0 if it is the whole loop */
    char cause[400];
};

/* Zeroed memory that ends with the pool. */
void *offcut_pool_get(struct offcut_extract_pool *pool, size_t size);
/* Text in the pool. */
char *offcut_pool_printf(struct offcut_extract_pool *pool, const char *fmt, ...)
    __attribute__((format(printf, 2, 3)));
/* Notes the cause, and jumps to `exit`. Running out of memory does so too. */
_Noreturn void offcut_decline(struct offcut_extract_pool *pool, unsigned line, const char *fmt, ...)
    __attribute__((format(printf, 3, 4)));
void offcut_pool_free(struct offcut_extract_pool *pool);

#endif
