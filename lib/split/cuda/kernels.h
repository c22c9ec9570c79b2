/* A module's kernels, and the keys by which their code is reused.
 *
 * A key covers what the kernel reaches in two ways. One is the lowered code, which is exact but lacks some
 * attributes. The other is the pieces of the source that this code comes from. Those can be compared before
 * cicc runs, to tell which kernels it will probably have to compile. */
#ifndef OFFCUT_SPLIT_CUDA_KERNELS_H
#define OFFCUT_SPLIT_CUDA_KERNELS_H

#include "base/hash.h"
#include "ptx/merge.h"
#include "split/cuda/pieces.h"

struct offcut_cuda_kernel {
    struct offcut_span name;
    struct offcut_digest key; /* covers its whole group */
    uint64_t id;
    bool has_guard; /* else every run compiles it */
    /* The first of the kernels that must be compiled with it, as they share a variable or a function that the
     * optimiser fits to its users, or have one ID. */
    uint32_t group;
    struct offcut_span tie; /* the name of such a variable or function; may be empty */
    uint64_t tokens;        /* of lowered code that it reaches */
    const uint64_t *pieces; /* their sums, sorted */
    uint32_t piece_count;
};

/* It lives in an arena. */
struct offcut_cuda_kernels {
    struct offcut_cuda_kernel *items; /* in the order of the lowered code */
    uint32_t count;
    struct offcut_digest key; /* covers all device code, and its order */
    struct offcut_ptx_ranks ranks;
    bool runs_host_code; /* device code comes from a line with what the index took for host code */
};

struct offcut_cuda_run_output {
    struct offcut_span lowered;
    const struct offcut_ptx *ptx;
    bool has_lines, is_relocatable;
};

/* Takes any run of the source that `pieces` are of. Fails with OFFCUT_EUNSUPPORTED if its output cannot be
 * read. */
bool offcut_cuda_kernels_find(struct offcut_arena *arena, const struct offcut_cuda_pieces *pieces,
                              const struct offcut_cuda_run_output *run, struct offcut_cuda_kernels *out,
                              struct offcut_error *err);

#endif
