/* Growing memory: a byte buffer, and the doubling step for other arrays. */
#ifndef OFFCUT_BASE_BUF_H
#define OFFCUT_BASE_BUF_H

#include "base/arena.h"

/* Zero-initialise to start. Once anything was added, data[size] is NUL. When memory runs out, `failed`
 * is set and later additions do nothing, so a writer checks once, with offcut_buf_ok(). */
struct offcut_buf {
    char *data;
    size_t size, capacity;
    bool failed;
    struct offcut_arena *arena; /* if set, owns the memory, and learns of a failure too */
};

/* Makes room for `more` bytes after the present ones, and returns where they go, or NULL. */
char *offcut_buf_reserve(struct offcut_buf *buf, size_t more);
/* Sets the size, to at most what was reserved. */
void offcut_buf_resize(struct offcut_buf *buf, size_t size);
void offcut_buf_add(struct offcut_buf *buf, const void *data, size_t size);
void offcut_buf_add_span(struct offcut_buf *buf, struct offcut_span span);
void offcut_buf_add_text(struct offcut_buf *buf, const char *text);
/* Adds `text` with `to` in place of each `from`, which may be NULL. */
void offcut_buf_add_replacing(struct offcut_buf *buf, struct offcut_span text, const char *from,
                              const char *to);
/* Writes `to` over each `from`, which has the same size. */
void offcut_buf_overwrite(struct offcut_buf *buf, struct offcut_span from, struct offcut_span to);
void offcut_buf_add_char(struct offcut_buf *buf, char c);
void offcut_buf_add_zeros(struct offcut_buf *buf, size_t size);
/* Adds value as a little-endian field of `size` bytes. */
void offcut_buf_add_le(struct offcut_buf *buf, size_t size, uint64_t value);
void offcut_buf_add_decimal(struct offcut_buf *buf, uint64_t value);
void offcut_buf_printf(struct offcut_buf *buf, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
bool offcut_buf_ok(const struct offcut_buf *buf, struct offcut_error *err);
/* The contents as a C string or a span; neither is ever NULL. */
const char *offcut_buf_text(const struct offcut_buf *buf);
struct offcut_span offcut_buf_span(const struct offcut_buf *buf);
/* Leaves an empty buffer that can be used again. */
void offcut_buf_free(struct offcut_buf *buf);

/* Returns `items`, moved if need be so that it holds `needed` items. On NULL, `items` is still valid. */
void *offcut_grow(void *items, size_t *capacity, size_t needed, size_t item_size);
/* The same in an arena, which may be NULL. */
void *offcut_grow_in(struct offcut_arena *arena, void *items, size_t *capacity, size_t needed,
                     size_t item_size);

#endif
