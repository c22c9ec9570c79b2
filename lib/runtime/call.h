/* One launch as generated code described it, checked, with its ranges as addresses. */
#ifndef OFFCUT_RUNTIME_CALL_H
#define OFFCUT_RUNTIME_CALL_H

#include "base/error.h"
#include "runtime/memory/region.h"

/* An argument, and the memory that the loop reaches through it. */
struct offcut_operand {
    const struct offcut_rt_arg *arg;
    const struct offcut_region *regions; /* none is empty; a reduction has its variable */
    size_t region_count;
    struct offcut_extent hull;
    unsigned access; /* of all regions together */
};

struct offcut_call {
    struct offcut_rt_kernel *kernel;
    long counts[3]; /* 1 past the kernel's dimensions */
    double work;
    unsigned operand_count;
    struct offcut_operand operands[OFFCUT_RT_MAX_ARGS];
    struct offcut_region *regions;
};

/* Borrows the arguments. The call must be freed after a failure too. */
bool offcut_call_init(struct offcut_call *call, struct offcut_rt_kernel *kernel, const long *counts,
                      double work, const struct offcut_rt_arg *args, unsigned arg_count,
                      struct offcut_error *err);
void offcut_call_free(struct offcut_call *call);

/* 0 if any count is below 1. */
double offcut_call_iterations(const struct offcut_call *call);

/* True if a range that one argument writes has bytes between the ends of another argument's range. */
bool offcut_call_overlaps(const struct offcut_call *call);

#endif
