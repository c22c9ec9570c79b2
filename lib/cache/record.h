/* The contents of an entry: a flat sequence of numbers and counted byte strings. */
#ifndef OFFCUT_CACHE_RECORD_H
#define OFFCUT_CACHE_RECORD_H

#include "base/buf.h"
#include "base/hash.h"

static inline void offcut_record_add_number(struct offcut_buf *record, uint64_t value)
{
    offcut_buf_add_le(record, 8, value);
}

/* A NUL follows the bytes, so that a reader can use text in place. */
static inline void offcut_record_add(struct offcut_buf *record, struct offcut_span bytes)
{
    offcut_record_add_number(record, bytes.size);
    offcut_buf_add_span(record, bytes);
    offcut_buf_add_char(record, '\0');
}

static inline void offcut_record_add_digest(struct offcut_buf *record, const struct offcut_digest *digest)
{
    offcut_record_add(record, (struct offcut_span){ (const char *)digest->bytes, sizeof digest->bytes });
}

/* Reading past the end yields zeros and empty strings, and sets `failed`. */
struct offcut_record_reader {
    struct offcut_span rest;
    bool failed;
};

static inline uint64_t offcut_record_number(struct offcut_record_reader *in)
{
    if ((in->failed |= in->rest.size < 8))
        return 0;
    uint64_t value = offcut_load_le(in->rest.data, 8);
    in->rest = (struct offcut_span){ in->rest.data + 8, in->rest.size - 8 };
    return value;
}

static inline struct offcut_span offcut_record_bytes(struct offcut_record_reader *in)
{
    uint64_t size = offcut_record_number(in);
    if ((in->failed |= size >= in->rest.size || in->rest.data[size] != '\0'))
        return offcut_span_of("");
    struct offcut_span bytes = { in->rest.data, size };
    in->rest = (struct offcut_span){ in->rest.data + size + 1, in->rest.size - size - 1 };
    return bytes;
}

/* Bytes of a known size. *out stays as it is after a failure. */
static inline void offcut_record_fixed(struct offcut_record_reader *in, void *out, size_t size)
{
    struct offcut_span bytes = offcut_record_bytes(in);
    if (!(in->failed |= bytes.size != size))
        memcpy(out, bytes.data, size);
}

static inline struct offcut_digest offcut_record_digest(struct offcut_record_reader *in)
{
    struct offcut_digest digest = { 0 };
    offcut_record_fixed(in, digest.bytes, sizeof digest.bytes);
    return digest;
}

#endif
