/* The source in pieces, by which a kernel's text is told from the rest. A piece is a declaration without the
 * bodies of its functions, or the body of a device function, or a statement with braces in a host function:
 * that may define a lambda or a type. Other host code is in no piece. */
#ifndef OFFCUT_SPLIT_CUDA_PIECES_H
#define OFFCUT_SPLIT_CUDA_PIECES_H

#include "split/cuda/source.h"

struct offcut_cuda_piece {
    uint64_t sum; /* of its tokens, and of the pragmas that may apply to it */
    uint32_t first_edge, edge_count;
};

struct offcut_cuda_line {
    uint32_t file, line, piece;
};

/* It lives in the source's arena, and needs the source no more. An entity's piece has the entity's number. */
struct offcut_cuda_pieces {
    struct offcut_cuda_piece *items;
    uint32_t count;
    /* To the declaration that a body belongs to. And from the user's code to those of the user's declarations
     * whose name it mentions, unless they are functions that run: their constants leave no other trace. */
    uint32_t *edges;
    struct offcut_set files;        /* their paths */
    struct offcut_cuda_line *lines; /* sorted; host code that is in no piece has OFFCUT_NONE */
    uint32_t line_count;
    uint64_t whole_sum; /* of the text */
};

/* With `by_position`, the sums include each token's file, line and column. False when memory runs out. */
bool offcut_cuda_pieces_make(const struct offcut_cuda_source *source, bool by_position,
                             struct offcut_cuda_pieces *out);
/* The number of a file, given as in a line marker; OFFCUT_NONE if the source has no tokens from it. */
uint32_t offcut_cuda_pieces_file(const struct offcut_cuda_pieces *pieces, struct offcut_span file);
/* The entries for one line follow each other. Returns the first, and sets *count. */
const struct offcut_cuda_line *offcut_cuda_pieces_on(const struct offcut_cuda_pieces *pieces, uint32_t file,
                                                     uint32_t line, uint32_t *count);

#endif
