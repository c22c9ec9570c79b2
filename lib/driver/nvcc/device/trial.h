/* A module that was never built has no measured times, so it starts as one run of all its kernels. If that
 * lasts, and a token lies idle, a survey measures the front end and gives the host compile its stub. Then a
 * sample of the kernels measures the rest. The first run is stopped only if these times show that others will
 * end sooner. */
#ifndef OFFCUT_DRIVER_NVCC_DEVICE_TRIAL_H
#define OFFCUT_DRIVER_NVCC_DEVICE_TRIAL_H

#include "driver/nvcc/device/shares.h"
#include "split/cuda/kernels.h"

struct offcut_trial {
    /* Set by the owner, with the rest zero. */
    const struct offcut_nvcc_front *front;
    const struct offcut_cuda_pieces *pieces;
    bool is_relocatable;
    struct offcut_span id;         /* may be empty */
    struct offcut_nvcc_stub *stub; /* may be NULL */
    struct offcut_cicc *whole;

    /* Once it has ended: whether it stopped the first run, and then its own, of which the first is the
     * survey. */
    bool took_over;
    struct offcut_cicc **runs;
    uint32_t run_count;
    double seconds_per_token; /* of lowered code */

    pthread_mutex_t lock;
    double delay;
    bool has_ended;
    struct offcut_shared_kernel *kernels;
    uint32_t kernel_count, share_count;
};

/* For jobs. It begins once the first run has had so many seconds. */
void offcut_trial_plan(struct offcut_trial *trial, double delay);
/* When the first run has ended. Stops the trial's own runs, unless it took over. */
void offcut_trial_end(struct offcut_trial *trial);

#endif
