/* Beside the PTX, cicc writes the device code as C: nvcc's file *.cudafe1.gpu. There every template,
 * overload, default argument and constant expression is resolved, so it shows exactly what each kernel uses.
 * This reads it into a graph of its names. */
#ifndef OFFCUT_SPLIT_CUDA_LOWERED_H
#define OFFCUT_SPLIT_CUDA_LOWERED_H

#include "split/cuda/tokens.h"

struct offcut_cuda_sum {
    unsigned char bytes[16];
};

struct offcut_cuda_declaration {
    uint32_t first, end; /* tokens */
    uint32_t name;       /* the token of the first name that it declares, or 0 */
    uint32_t first_use, use_count;
    /* Of its tokens, without the guard, and without the numbers that the front end gives to temporaries. */
    struct offcut_cuda_sum sum;
    uint64_t id; /* a kernel's, if `has_guard` */
    bool is_type, is_variable, is_definition, is_kernel, has_guard;
    bool is_inline, is_noinline, is_shared, is_extern, is_const;
};

/* The declarations of one name are a list. */
struct offcut_cuda_declarer {
    uint32_t declaration, next;
};

/* It lives in an arena. */
struct offcut_cuda_lowered {
    struct offcut_cuda_tokens tokens;
    struct offcut_cuda_declaration *declarations;
    uint32_t count;
    uint32_t *uses;           /* words, in the order in which a declaration first mentions them */
    uint32_t *first_declarer; /* by word; OFFCUT_NONE if nothing at file scope declares it */
    struct offcut_cuda_declarer *declarers;
    struct offcut_cuda_sum rest; /* of what declares no name */
};

/* Borrows `text`. With `by_position`, the sums include the line markers. Fails with OFFCUT_EUNSUPPORTED if
 * the text is not in the known form. */
bool offcut_cuda_lowered_read(struct offcut_arena *arena, struct offcut_span text, bool by_position,
                              struct offcut_cuda_lowered *out, struct offcut_error *err);
/* Whether the front end has made the name up, with a number that depends on the rest of the file. */
bool offcut_cuda_is_numbered(struct offcut_span word);

#endif
