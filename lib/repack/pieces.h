/* A file as a list of pieces, so that the parts of a large input that do not change are never copied. */
#ifndef OFFCUT_REPACK_PIECES_H
#define OFFCUT_REPACK_PIECES_H

#include "base/buf.h"

struct offcut_piece {
    struct offcut_span bytes; /* with no data, that many zeros */
    bool owned;
};

/* Zero-initialise to start. Like offcut_buf, it remembers running out of memory in `failed`. */
struct offcut_rope {
    struct offcut_piece *pieces;
    size_t count, capacity;
    uint64_t size;
    bool failed;
};

/* Borrows the bytes, which may still change until the rope is read. */
void offcut_rope_add(struct offcut_rope *rope, struct offcut_span bytes);
/* These two take over their second argument's memory, and leave it empty. */
void offcut_rope_take(struct offcut_rope *rope, struct offcut_buf *buf);
void offcut_rope_join(struct offcut_rope *rope, struct offcut_rope *more);
/* Adds zeros until the rope has at least that size. */
void offcut_rope_pad(struct offcut_rope *rope, uint64_t size);
bool offcut_rope_ok(const struct offcut_rope *rope, struct offcut_error *err);
/* Appends the contents to *out. */
bool offcut_rope_flatten(const struct offcut_rope *rope, struct offcut_buf *out, struct offcut_error *err);
void offcut_rope_free(struct offcut_rope *rope);

/* `alignment` is a power of two. */
static inline uint64_t offcut_round_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) & ~(alignment - 1);
}

#endif
