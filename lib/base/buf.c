#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void *offcut_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    return offcut_grow_in(NULL, items, capacity, needed, item_size);
}

void *offcut_grow_in(struct offcut_arena *arena, void *items, size_t *capacity, size_t needed,
                     size_t item_size)
{
    if (items && needed <= *capacity)
        return items;
    size_t wanted = *capacity < 8 ? 16 : *capacity * 2;
    if (wanted < needed)
        wanted = needed;
    void *moved = offcut_arena_resize(arena, items, wanted, item_size);
    if (moved)
        *capacity = wanted;
    return moved;
}

static void fail(struct offcut_buf *buf)
{
    buf->failed = true;
    if (buf->arena)
        buf->arena->failed = true;
}

char *offcut_buf_reserve(struct offcut_buf *buf, size_t more)
{
    if (buf->failed)
        return NULL;
    bool fits = more < SIZE_MAX / 2 - buf->size;
    char *data = fits ? offcut_grow_in(buf->arena, buf->data, &buf->capacity, buf->size + more + 1, 1) : NULL;
    if (!data) {
        fail(buf);
        return NULL;
    }
    buf->data = data;
    data[buf->size] = '\0';
    return data + buf->size;
}

void offcut_buf_resize(struct offcut_buf *buf, size_t size)
{
    if (!buf->data || size >= buf->capacity)
        return;
    buf->size = size;
    buf->data[size] = '\0';
}

void offcut_buf_add(struct offcut_buf *buf, const void *data, size_t size)
{
    char *room = offcut_buf_reserve(buf, size);
    if (!room || size == 0)
        return;
    memcpy(room, data, size);
    offcut_buf_resize(buf, buf->size + size);
}

void offcut_buf_add_span(struct offcut_buf *buf, struct offcut_span span)
{
    offcut_buf_add(buf, span.data, span.size);
}

void offcut_buf_add_text(struct offcut_buf *buf, const char *text)
{
    offcut_buf_add(buf, text, strlen(text));
}

void offcut_buf_add_replacing(struct offcut_buf *buf, struct offcut_span text, const char *from,
                              const char *to)
{
    for (const char *found; from && *from && (found = offcut_span_find(text, from));) {
        offcut_buf_add_span(buf, offcut_span_between(text.data, found));
        offcut_buf_add_text(buf, to);
        text = offcut_span_between(found + strlen(from), text.data + text.size);
    }
    offcut_buf_add_span(buf, text);
}

void offcut_buf_overwrite(struct offcut_buf *buf, struct offcut_span from, struct offcut_span to)
{
    if (!buf->size || !from.size || to.size != from.size)
        return;
    char *end = buf->data + buf->size;
    for (char *at = buf->data; (at = memmem(at, (size_t)(end - at), from.data, from.size)); at += from.size)
        memcpy(at, to.data, from.size);
}

void offcut_buf_add_char(struct offcut_buf *buf, char c)
{
    offcut_buf_add(buf, &c, 1);
}

void offcut_buf_add_zeros(struct offcut_buf *buf, size_t size)
{
    char *room = offcut_buf_reserve(buf, size);
    if (!room)
        return;
    memset(room, 0, size);
    offcut_buf_resize(buf, buf->size + size);
}

void offcut_buf_add_le(struct offcut_buf *buf, size_t size, uint64_t value)
{
    char field[8];
    offcut_store_le(field, size, value);
    offcut_buf_add(buf, field, size);
}

void offcut_buf_add_decimal(struct offcut_buf *buf, uint64_t value)
{
    char digits[20];
    size_t first = sizeof digits;
    do
        digits[--first] = (char)('0' + value % 10);
    while (value /= 10);
    offcut_buf_add(buf, digits + first, sizeof digits - first);
}

void offcut_buf_printf(struct offcut_buf *buf, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    char *text = NULL;
    int size = vasprintf(&text, fmt, args);
    va_end(args);
    if (size < 0) {
        fail(buf);
        return;
    }
    offcut_buf_add(buf, text, (size_t)size);
    free(text);
}

bool offcut_buf_ok(const struct offcut_buf *buf, struct offcut_error *err)
{
    return !buf->failed || offcut_fail_memory(err);
}

const char *offcut_buf_text(const struct offcut_buf *buf)
{
    return buf->data ? buf->data : "";
}

struct offcut_span offcut_buf_span(const struct offcut_buf *buf)
{
    return (struct offcut_span){ offcut_buf_text(buf), buf->size };
}

void offcut_buf_free(struct offcut_buf *buf)
{
    offcut_arena_release(buf->arena, buf->data);
    *buf = (struct offcut_buf){ .arena = buf->arena };
}
