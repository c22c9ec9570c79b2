/* Finds the statements of a host function that cannot matter to the device's compile.
 *
 * A statement matters if it mentions a name with influence (influence.h) or a variable that such a statement
 * declares; if it declares a name that a statement which matters mentions; or if it has braces, which may be
 * a lambda's or a type's. cicc alone warns of variables that are never read, so their statements matter too.
 */
#ifndef OFFCUT_SPLIT_CUDA_SLICE_H
#define OFFCUT_SPLIT_CUDA_SLICE_H

#include "split/cuda/influence.h"

struct offcut_cuda_cut {
    uint32_t first, end; /* tokens */
    bool leaves_gap;     /* it is the body of an if, an else or a loop */
};

/* Set the first three, and zero the rest. It lives in the source's arena. */
struct offcut_cuda_slicer {
    const struct offcut_cuda_source *source;
    const struct offcut_cuda_influence *influence;
    struct offcut_buf *unread; /* gets the names of the variables that may never be read */
    struct offcut_buf statements, variables;
    struct slice_word *words;
    uint32_t turn;
};

/* Appends such statements to *cuts, in order. There are none if the body cannot be read for certain. */
void offcut_cuda_slice(struct offcut_cuda_slicer *slicer, const struct offcut_cuda_function *function,
                       struct offcut_buf *cuts);

#endif
