/* A file as a list of pieces, so that the parts of a large input that do not change are never copied. */
#ifndef OFFCUT_REPACK_PIECES_H
#define OFFCUT_REPACK_PIECES_H

#include "base/buf.h"

struct offcut_piece {
    struct offcut_span bytes; /* with no data, that many zeros */
    bool owned;
};

/* Zero-initialise to start. Like offcut_buf, it remembers running out of memory in `failed`. */
struct offcut_pieces {
    struct offcut_piece *items;
    size_t count, capacity;
    uint64_t size;
    bool failed;
};

/* Borrows the bytes, which may still change until the list is read. */
void offcut_pieces_add(struct offcut_pieces *list, struct offcut_span bytes);
/* These two take over their second argument's memory, and leave it empty. */
void offcut_pieces_take(struct offcut_pieces *list, struct offcut_buf *buf);
void offcut_pieces_join(struct offcut_pieces *list, struct offcut_pieces *more);
/* Adds zeros until the list has at least that size. */
void offcut_pieces_pad(struct offcut_pieces *list, uint64_t size);
bool offcut_pieces_ok(const struct offcut_pieces *list, struct offcut_error *err);
/* Appends the contents to *out. */
bool offcut_pieces_flatten(const struct offcut_pieces *list, struct offcut_buf *out,
                           struct offcut_error *err);
void offcut_pieces_free(struct offcut_pieces *list);

/* `alignment` is a power of two. */
static inline uint64_t offcut_round_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) & ~(alignment - 1);
}

#endif
