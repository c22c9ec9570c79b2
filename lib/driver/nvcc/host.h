/* A unit's host compile. It includes cicc's stub, and through that the fat binary as C text. Where that is
 * sound, it runs early, against a placeholder, and the object is filled in afterwards. */
#ifndef OFFCUT_DRIVER_NVCC_HOST_H
#define OFFCUT_DRIVER_NVCC_HOST_H

#include "driver/nvcc/headers.h"
#include "driver/nvcc/tools.h"
#include "exec/action.h"

struct offcut_nvcc_host {
    /* Set by the owner. */
    struct offcut_nvcc_tools *tools;
    const struct offcut_nvcc_recipe *unit;

    struct offcut_error opaque; /* why it has untracked inputs or outputs; empty text if it has none */
    struct offcut_nvcc_headers headers;

    struct offcut_buf stub;                 /* that `early` was compiled with */
    struct offcut_buf placeholder, wrapper; /* a container, and fatbinary's C text for it */
    struct offcut_buf output;               /* in the scratch folder */
    struct offcut_memo early;
};

void offcut_nvcc_host_open(struct offcut_nvcc_host *host);
/* For tasks, once cudafe++'s output is on disk and `stub` is set. If it compiles, it first calls `named`, as
 * soon as `headers` is complete. Gives up on failure. */
bool offcut_nvcc_host_start(struct offcut_nvcc_host *host, void (*named)(void *owner), void *owner);
/* For tasks, after that: appends the object to *out, and sets the job's messages. An opaque compile writes
 * the unit's output itself instead. Gives up on failure. */
bool offcut_nvcc_host_finish(struct offcut_nvcc_host *host, struct offcut_span stub,
                             struct offcut_span container, struct offcut_buf *out);
/* Accepts a zeroed host. */
void offcut_nvcc_host_close(struct offcut_nvcc_host *host);

#endif
