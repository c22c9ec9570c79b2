/* One run of the plan's cicc command, on a text of our choosing, in a folder of its own. It is not cached:
 * the module that it is for is. */
#ifndef OFFCUT_DRIVER_NVCC_DEVICE_CICC_H
#define OFFCUT_DRIVER_NVCC_DEVICE_CICC_H

#include "driver/nvcc/front.h"
#include "split/cuda/gauge.h"

enum { OFFCUT_CICC_OUTPUT, OFFCUT_CICC_STUB, OFFCUT_CICC_ID, OFFCUT_CICC_LTO_OUTPUT, OFFCUT_CICC_LOWERED };

struct offcut_cicc {
    struct offcut_action action;
    struct offcut_job *job; /* after which it has ended */
    struct offcut_span id; /* the module ID in its results; empty until they are there, if it makes its own */
    bool is_guarded, compiles_all, breaks_lines, has_gauge;
    enum offcut_cuda_budget budget; /* whole unless the gauge says otherwise */
};

/* For jobs: adds a run. With no `choice` it compiles the text as it is, and gives up if it fails; a guarded
 * text is ours, and may have misled. With an empty `id`, cicc makes one. NULL when memory runs out. */
struct offcut_cicc *offcut_cicc_add(const struct offcut_nvcc_front *front,
                                    const struct offcut_cuda_choice *choice, struct offcut_span id,
                                    bool may_travel);
/* Puts another module ID into the results of one that has succeeded. False if they are then of no use. */
bool offcut_cicc_take_id(struct offcut_cicc *run, struct offcut_span id);

/* The job's command as a guarded run has it: with --split-compile, a kernel's code would depend on the
 * others. */
struct offcut_strv offcut_cicc_guarded_command(const struct offcut_nvcc_job *job);
/* Whether the job's output has line information, which also names the working folder. */
bool offcut_cicc_records_lines(const struct offcut_nvcc_job *job);
/* What the stub's line markers call it. */
const char *offcut_cicc_stub_name(const struct offcut_nvcc_job *job);

#endif
