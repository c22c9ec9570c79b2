/* The latest versions of one module: of one source file, with one cicc command. They tell which kernels an
 * edit has probably left alone, where those kernels' code is, and how long cicc took. None of that is
 * trusted: a kernel is reused only if its key is the same. */
#ifndef OFFCUT_DRIVER_NVCC_DEVICE_HISTORY_H
#define OFFCUT_DRIVER_NVCC_DEVICE_HISTORY_H

#include "driver/nvcc/front.h"
#include "split/cuda/kernels.h"

enum { OFFCUT_HISTORY_LENGTH = 4 };

struct offcut_past_kernel {
    struct offcut_digest key;
    uint64_t id;
    uint32_t group; /* the first kernel of those that shared a run for a reason */
    bool has_guard, needs_base;
    double seconds;
    bool is_unchanged; /* the source still has all pieces of its group */
};

struct offcut_past_version {
    struct offcut_digest entry; /* the key of the module's action */
    struct offcut_span view;    /* the checksums of its outline and of its bodies */
    struct offcut_span ptx_sum, id;
    double front_end_seconds;
    /* Empty, unless its run has spent the optimiser's budget (gauge.h). Then this is the key of all its
     * device code, and its kernels are of use only together. */
    struct offcut_span spent_key;
    struct offcut_past_kernel *kernels;
    uint32_t kernel_count;
    struct offcut_span record;
};

/* It lives in the build's arena. */
struct offcut_history {
    struct offcut_build *build;
    struct offcut_digest key;
    bool has_key;
    struct offcut_past_version
        versions[2 * OFFCUT_HISTORY_LENGTH]; /* ours, latest first; then the shared cache's */
    uint32_t count;
};

/* For jobs. Without a cache it is empty. */
void offcut_history_load(const struct offcut_nvcc_front *front, const struct offcut_cuda_pieces *pieces,
                         struct offcut_history *out);
/* Gets a version's PTX from the cache, with `id` for its module ID. False if that cannot be had. */
bool offcut_history_fetch(const struct offcut_history *history, const struct offcut_past_version *version,
                          struct offcut_span id, struct offcut_buf *out);
/* Notes the key of the device code that a text gives, and tells whether it is the one that was noted. */
void offcut_history_note_code(const struct offcut_history *history, const unsigned char text_sum[16],
                              const struct offcut_digest *code);
bool offcut_history_had_code(const struct offcut_history *history, const unsigned char text_sum[16],
                             const struct offcut_digest *code);
/* `kernels` are the version's, for their pieces. `ptx` is what its entry holds. */
void offcut_history_add(const struct offcut_history *history, const struct offcut_past_version *version,
                        const struct offcut_cuda_kernel *kernels, struct offcut_span ptx);

#endif
