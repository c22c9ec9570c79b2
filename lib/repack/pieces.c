#include "repack/pieces.h"

#include <stdlib.h>

static void free_piece(struct offcut_piece piece)
{
    union {
        const char *held;
        char *allocated;
    } memory = { piece.bytes.data };
    if (piece.owned)
        free(memory.allocated);
}

static void add_piece(struct offcut_rope *rope, struct offcut_piece piece)
{
    struct offcut_piece *pieces = offcut_grow(rope->pieces, &rope->capacity, rope->count + 1, sizeof *pieces);
    rope->size += piece.bytes.size;
    if (!pieces) {
        rope->failed = true;
        free_piece(piece);
        return;
    }
    rope->pieces = pieces;
    struct offcut_piece *last = rope->count ? &pieces[rope->count - 1] : NULL;
    if (last && !last->owned && !piece.owned && last->bytes.data &&
        last->bytes.data + last->bytes.size == piece.bytes.data)
        last->bytes.size += piece.bytes.size;
    else
        pieces[rope->count++] = piece;
}

void offcut_rope_add(struct offcut_rope *rope, struct offcut_span bytes)
{
    if (bytes.size)
        add_piece(rope, (struct offcut_piece){ bytes, false });
}

void offcut_rope_take(struct offcut_rope *rope, struct offcut_buf *buf)
{
    rope->failed |= buf->failed;
    if (buf->data)
        add_piece(rope, (struct offcut_piece){ { buf->data, buf->size }, true });
    *buf = (struct offcut_buf){ 0 };
}

void offcut_rope_join(struct offcut_rope *rope, struct offcut_rope *more)
{
    rope->failed |= more->failed;
    for (size_t i = 0; i < more->count; i++)
        add_piece(rope, more->pieces[i]);
    free(more->pieces);
    *more = (struct offcut_rope){ 0 };
}

void offcut_rope_pad(struct offcut_rope *rope, uint64_t size)
{
    if (rope->size < size)
        offcut_rope_add(rope, (struct offcut_span){ NULL, size - rope->size });
}

bool offcut_rope_ok(const struct offcut_rope *rope, struct offcut_error *err)
{
    return !rope->failed || offcut_fail_memory(err);
}

bool offcut_rope_flatten(const struct offcut_rope *rope, struct offcut_buf *out, struct offcut_error *err)
{
    (void)offcut_buf_reserve(out, rope->size);
    for (size_t i = 0; i < rope->count; i++) {
        struct offcut_span bytes = rope->pieces[i].bytes;
        if (bytes.data)
            offcut_buf_add_span(out, bytes);
        else
            offcut_buf_add_zeros(out, bytes.size);
    }
    return offcut_rope_ok(rope, err) && offcut_buf_ok(out, err);
}

void offcut_rope_free(struct offcut_rope *rope)
{
    for (size_t i = 0; i < rope->count; i++)
        free_piece(rope->pieces[i]);
    free(rope->pieces);
    *rope = (struct offcut_rope){ 0 };
}
