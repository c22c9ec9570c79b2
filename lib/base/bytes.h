/* Borrowed byte ranges, and little-endian fields at any alignment. */
#ifndef OFFCUT_BASE_BYTES_H
#define OFFCUT_BASE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define OFFCUT_COUNT(array) (sizeof(array) / sizeof *(array))

/* Bytes that someone else owns. Not NUL-terminated. */
struct offcut_span {
    const char *data;
    size_t size;
};

static inline struct offcut_span offcut_span_of(const char *text)
{
    return (struct offcut_span){ text, strlen(text) };
}

static inline struct offcut_span offcut_span_between(const char *begin, const char *end)
{
    return (struct offcut_span){ begin, (size_t)(end - begin) };
}

static inline bool offcut_span_equal(struct offcut_span a, struct offcut_span b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline int offcut_span_compare(struct offcut_span a, struct offcut_span b)
{
    int order = a.size && b.size ? memcmp(a.data, b.data, a.size < b.size ? a.size : b.size) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static inline bool offcut_span_is(struct offcut_span span, const char *text)
{
    return offcut_span_equal(span, offcut_span_of(text));
}

static inline bool offcut_span_starts(struct offcut_span span, const char *prefix)
{
    size_t size = strlen(prefix);
    return size == 0 || (span.size >= size && memcmp(span.data, prefix, size) == 0);
}

/* The first occurrence of text in span, or NULL. */
static inline const char *offcut_span_find(struct offcut_span span, const char *text)
{
    return span.size ? memmem(span.data, span.size, text, strlen(text)) : NULL;
}

static inline size_t offcut_span_count(struct offcut_span span, const char *text)
{
    size_t count = 0;
    for (const char *at; (at = offcut_span_find(span, text)); count++)
        span = offcut_span_between(at + strlen(text), span.data + span.size);
    return count;
}

/* Takes the next line, without its newline, off the front of *rest. False once *rest is empty. */
static inline bool offcut_span_line(struct offcut_span *rest, struct offcut_span *line)
{
    if (rest->size == 0)
        return false;
    const char *newline = memchr(rest->data, '\n', rest->size);
    size_t size = newline ? (size_t)(newline - rest->data) : rest->size;
    size_t taken = newline ? size + 1 : size;
    *line = (struct offcut_span){ rest->data, size };
    *rest = (struct offcut_span){ rest->data + taken, rest->size - taken };
    return true;
}

/* The span without a leading UTF-8 byte order mark. */
static inline struct offcut_span offcut_span_skip_bom(struct offcut_span span)
{
    bool marked = offcut_span_starts(span, "\xef\xbb\xbf");
    return marked ? (struct offcut_span){ span.data + 3, span.size - 3 } : span;
}

static inline bool offcut_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Reads an unsigned field of 1 to 8 bytes. */
static inline uint64_t offcut_load_le(const void *field, size_t size)
{
    const unsigned char *bytes = field;
    uint64_t value = 0;
    for (size_t i = size; i > 0; i--)
        value = value << 8 | bytes[i - 1];
    return value;
}

static inline void offcut_store_le(void *field, size_t size, uint64_t value)
{
    unsigned char *bytes = field;
    for (size_t i = 0; i < size; i++, value >>= 8)
        bytes[i] = (unsigned char)value;
}

#endif
