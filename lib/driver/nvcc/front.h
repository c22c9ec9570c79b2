/* The steps that read the source: the preprocessor, once for the host and once for each virtual architecture,
 * and cudafe++, which separates the host's code. */
#ifndef OFFCUT_DRIVER_NVCC_FRONT_H
#define OFFCUT_DRIVER_NVCC_FRONT_H

#include "cache/inputs/reach.h"
#include "driver/nvcc/headers.h"
#include "driver/nvcc/tools.h"
#include "split/cuda/source.h"

enum { OFFCUT_CUDAFE_CODE, OFFCUT_CUDAFE_ID }; /* its action's files */

struct offcut_nvcc_front {
    /* Set by the owner. */
    struct offcut_nvcc_tools *tools;
    const struct offcut_nvcc_pair *pair;
    bool wants_index;

    struct offcut_buf text;
    unsigned char token_sum[16]; /* without line markers and spacing */
    struct offcut_reach reach;   /* its owner sets `roots`, if there is a cache */
    struct offcut_nvcc_headers headers;
    struct offcut_action cudafe;
    struct offcut_cuda_source index;
    bool has_index;
    const char *no_index; /* why one could not be made */
};

/* Two jobs. The second follows the first, if the text is for cudafe++. */
bool offcut_nvcc_preprocess(void *front);
bool offcut_nvcc_separate(void *front);

#endif
