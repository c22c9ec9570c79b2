/* Deals kernels out to runs of cicc. Each run repeats the front end, so there are several only if tokens lie
 * idle, and measured times show that each has more to do than that. */
#ifndef OFFCUT_DRIVER_NVCC_DEVICE_SHARES_H
#define OFFCUT_DRIVER_NVCC_DEVICE_SHARES_H

#include "driver/nvcc/device/cicc.h"

struct offcut_shared_kernel {
    uint64_t id;
    uint32_t group;  /* any number, which those that must share a run have in common */
    bool goes_first; /* its group belongs in the first share */
    double weight;
    uint32_t share; /* the result */
};

/* How many runs could be under way at once, with the caller's token. */
uint32_t offcut_shares_possible(const struct offcut_nvcc_front *front);
/* How many of those pay, for so many seconds of work. */
uint32_t offcut_shares_worthwhile(uint32_t possible, double seconds, double front_end_seconds);
/* Makes up to `most` shares of like weight, and reorders the kernels. Returns how many there are; at least
 * one. */
uint32_t offcut_shares_deal(struct offcut_arena *arena, struct offcut_shared_kernel *kernels, size_t count,
                            uint32_t most);
/* The choice of one share alone. */
struct offcut_cuda_choice offcut_shares_choose(struct offcut_arena *arena,
                                               const struct offcut_shared_kernel *kernels, size_t count,
                                               uint32_t share);

#endif
