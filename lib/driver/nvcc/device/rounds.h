/* Gets a module's PTX with as little of cicc as may be.
 *
 * The first round compiles the kernels that the history does not expect to be unchanged. Its lowered code
 * gives every kernel's key, by which the others are taken from earlier versions. A further round is needed
 * only if the history has misled, or if kernels turn out to need each other's company. */
#ifndef OFFCUT_DRIVER_NVCC_DEVICE_ROUNDS_H
#define OFFCUT_DRIVER_NVCC_DEVICE_ROUNDS_H

#include "driver/nvcc/device/history.h"
#include "driver/nvcc/device/trial.h"

/* Where a kernel's code may come from. */
struct offcut_supply {
    struct offcut_cicc *run; /* NULL for an earlier version */
    struct offcut_ptx ptx;
    bool is_read;
};

struct offcut_rounds {
    /* Set by the owner, with the rest zero. */
    const struct offcut_nvcc_front *front;
    bool is_relocatable;
    const char *whole; /* why the text is compiled as it is, or NULL. Then the next two are set */
    const struct offcut_cuda_pieces *pieces;
    const struct offcut_history *history;
    struct offcut_nvcc_stub *stub; /* may be NULL */
    /* And before the finish. If cicc is to make the ID, `name_id` gives it for what that has made. */
    struct offcut_span id;
    struct offcut_span (*name_id)(void *owner, struct offcut_span made);
    bool (*then)(void *owner); /* is called with the result */
    void *owner;
    double front_end_seconds; /* as far as they are known */

    /* The result. `whole` may have been set. */
    struct offcut_cicc *base; /* has the messages, the stub and the lowered code */
    struct offcut_span output;
    bool is_merged, has_own_messages; /* of the back end, which a stand-in would not repeat */
    bool is_spent;                    /* the optimiser's budget: all kernels come from one run of them all */
    struct offcut_cuda_kernels kernels;
    struct offcut_ptx_pick *picks;
    struct offcut_past_kernel *records; /* for the history */
    bool *is_compiled;

    struct offcut_job *first_round; /* an event */
    pthread_mutex_t lock;
    bool has_begun, has_kernels;
    struct offcut_trial trial;
    struct offcut_supply **supplies; /* the history's versions, then the runs */
    size_t supply_count, supply_capacity, round_start;
    uint32_t base_supply, round;
    double seconds_per_token;
};

/* These are for jobs. */

void offcut_rounds_open(struct offcut_rounds *rounds);
/* Starts the first round before the module ID is known, with a guess at it, which may be empty. */
void offcut_rounds_begin(struct offcut_rounds *rounds, struct offcut_span guess);
/* Either of these follows, or comes alone. */
void offcut_rounds_abandon(struct offcut_rounds *rounds);
void offcut_rounds_finish(struct offcut_rounds *rounds);

#endif
