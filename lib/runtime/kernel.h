/* What the runtime remembers of a kernel: its code on each device, and how fast it has run. */
#ifndef OFFCUT_RUNTIME_KERNEL_H
#define OFFCUT_RUNTIME_KERNEL_H

#include "runtime/timing.h"

#include <offcut/generated.h>
#include <stddef.h>

struct offcut_kernel_state {
    struct offcut_kernel_code {
        void *entry;
        size_t largest_group;
        bool has_run;
        bool missing; /* the device has no code for it, or would compute otherwise than the host */
    } code[OFFCUT_DEVICES];
    struct offcut_timings timings;
    double host_seconds; /* spent on the host in all */
};

/* Made at the first call, under the state lock, and kept for good. NULL if memory ran out. */
struct offcut_kernel_state *offcut_kernel_state(struct offcut_rt_kernel *kernel);

/* The kernel's image for the device, or NULL. */
const struct offcut_rt_image *offcut_kernel_image(const struct offcut_rt_kernel *kernel,
                                                  enum offcut_place device);

/* Opens the device and loads the image, unless that is done or has failed. NULL if the kernel cannot run
 * there. The caller has the turn. */
struct offcut_kernel_code *offcut_kernel_load(struct offcut_rt_kernel *kernel, enum offcut_place device,
                                              struct offcut_error *err);

#endif
