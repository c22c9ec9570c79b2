/* PTX as a fat binary holds it: text of which only the heading and the kernels' names matter. */
#ifndef OFFCUT_FORMAT_NVIDIA_PTX_IMAGE_H
#define OFFCUT_FORMAT_NVIDIA_PTX_IMAGE_H

#include "format/kernels.h"
#include "target/nvarch.h"

struct offcut_ptx_image {
    unsigned major, minor; /* of the PTX language */
    unsigned toolkit;      /* the major version of the first CUDA release that has it */
    struct offcut_nvarch arch;
    size_t kernel_count;
};

/* Whether the first thing after comments is a .version directive. All three functions stop at a NUL. */
bool offcut_ptx_image_detect(struct offcut_span text);
/* Appends the kernels to *kernels, which may be NULL. */
bool offcut_ptx_image_read(struct offcut_span text, struct offcut_ptx_image *out,
                           struct offcut_kernels *kernels, struct offcut_error *err);
/* Appends the text without comments and indentation, and a NUL. Every line keeps its number. */
void offcut_ptx_image_compact(struct offcut_span text, struct offcut_buf *out);

#endif
