/* cicc's work for one virtual architecture. It is an action whose key is the outline of the source
 * (split/cuda/view.h). A cached result is right if the rest of the view is the same too.
 *
 * Otherwise plain host code has changed, and only a front end can tell what that instantiates. One module,
 * the leader, runs cicc for that. NVIDIA requires that host code instantiates the same for every
 * architecture. So if the leader's device code is as it was, the other modules are too, unless the change
 * means something else to them (split/cuda/passes.h). */
#ifndef OFFCUT_DRIVER_NVCC_DEVICE_MODULE_H
#define OFFCUT_DRIVER_NVCC_DEVICE_MODULE_H

#include "driver/nvcc/device/rounds.h"
#include "driver/nvcc/id.h"

struct offcut_nvcc_module {
    /* Set by the owner, with the rest zero. */
    const struct offcut_nvcc_recipe *unit;
    struct offcut_nvcc_front *front;
    const struct offcut_nvcc_front *host; /* NULL without cudafe++ */
    const struct offcut_nvcc_id *id;
    struct offcut_job *id_known; /* after which that is set, and cudafe++ has ended */
    struct offcut_job *id_made;  /* an event, if the plan has this cicc make the ID; `made_id` is then set */
    struct offcut_nvcc_stub *stub;           /* NULL unless the host compile includes this module's */
    const struct offcut_nvcc_module *leader; /* NULL for the leader */
    struct offcut_job *answered; /* an event, for a leader that has others: after it `code` is set */

    /* The result, beside the job's messages and files. */
    struct offcut_span output, made_id;
    struct offcut_action action;

    struct offcut_buf outline;
    struct {
        unsigned char outline[16], bodies[16];
    } view_sums;
    uint64_t own_bodies; /* the sum of those that the leader cannot answer for */
    bool asks_leader;
    struct offcut_digest code; /* the key of its device code, if `has_code` */
    bool has_code;
    const struct offcut_roots *roots; /* that the key leaves out, or NULL */
    struct offcut_buf
        neutral_id; /* in the cache: the ID, without what only tells units and checkouts apart */
    struct offcut_cuda_pieces pieces;
    struct offcut_history history;
    struct offcut_rounds rounds;
};

/* Why the job's kernels cannot be compiled apart, whatever the source; or NULL. */
const char *offcut_nvcc_module_obstacle(const struct offcut_nvcc_tools *tools,
                                        const struct offcut_nvcc_job *job);
/* A job, which needs the text and the leader's, each with its index unless there is such an obstacle. */
bool offcut_nvcc_module_build(void *module);

#endif
