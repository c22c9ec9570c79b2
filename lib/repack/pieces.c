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

static void add_piece(struct offcut_pieces *list, struct offcut_piece piece)
{
    struct offcut_piece *pieces = offcut_grow(list->items, &list->capacity, list->count + 1, sizeof *pieces);
    list->size += piece.bytes.size;
    if (!pieces) {
        list->failed = true;
        free_piece(piece);
        return;
    }
    list->items = pieces;
    struct offcut_piece *last = list->count ? &pieces[list->count - 1] : NULL;
    if (last && !last->owned && !piece.owned && last->bytes.data &&
        last->bytes.data + last->bytes.size == piece.bytes.data)
        last->bytes.size += piece.bytes.size;
    else
        pieces[list->count++] = piece;
}

void offcut_pieces_add(struct offcut_pieces *list, struct offcut_span bytes)
{
    if (bytes.size)
        add_piece(list, (struct offcut_piece){ bytes, false });
}

void offcut_pieces_take(struct offcut_pieces *list, struct offcut_buf *buf)
{
    list->failed |= buf->failed;
    if (buf->data)
        add_piece(list, (struct offcut_piece){ { buf->data, buf->size }, true });
    *buf = (struct offcut_buf){ 0 };
}

void offcut_pieces_join(struct offcut_pieces *list, struct offcut_pieces *more)
{
    list->failed |= more->failed;
    for (size_t i = 0; i < more->count; i++)
        add_piece(list, more->items[i]);
    free(more->items);
    *more = (struct offcut_pieces){ 0 };
}

void offcut_pieces_pad(struct offcut_pieces *list, uint64_t size)
{
    if (list->size < size)
        offcut_pieces_add(list, (struct offcut_span){ NULL, size - list->size });
}

bool offcut_pieces_ok(const struct offcut_pieces *list, struct offcut_error *err)
{
    return !list->failed || offcut_fail_memory(err);
}

bool offcut_pieces_flatten(const struct offcut_pieces *list, struct offcut_buf *out, struct offcut_error *err)
{
    (void)offcut_buf_reserve(out, list->size);
    for (size_t i = 0; i < list->count; i++) {
        struct offcut_span bytes = list->items[i].bytes;
        if (bytes.data)
            offcut_buf_add_span(out, bytes);
        else
            offcut_buf_add_zeros(out, bytes.size);
    }
    return offcut_pieces_ok(list, err) && offcut_buf_ok(out, err);
}

void offcut_pieces_free(struct offcut_pieces *list)
{
    for (size_t i = 0; i < list->count; i++)
        free_piece(list->items[i]);
    free(list->items);
    *list = (struct offcut_pieces){ 0 };
}
