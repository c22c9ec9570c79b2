/* A unit's host compile. It includes cicc's stub, and through that the fat binary as C text. Where that is
 * sound, it runs early, against a placeholder, and the object is filled in afterwards. A compile that
 * names other files after the object runs last, with the object's real path. */
#ifndef OFFCUT_DRIVER_NVCC_HOST_H
#define OFFCUT_DRIVER_NVCC_HOST_H

#include "driver/nvcc/headers.h"
#include "driver/nvcc/host_files.h"
#include "driver/nvcc/id.h"
#include "driver/nvcc/tools.h"

struct offcut_nvcc_host {
    struct offcut_nvcc_tools *tools;
    const struct offcut_nvcc_recipe *unit;

    /* What the first job needs: cudafe++'s output and the ID in it, the final ID, and a guess at the stub. */
    struct offcut_buf *code;
    struct offcut_span made_id;
    const struct offcut_nvcc_id *id;
    struct offcut_nvcc_stub stub;
    /* And the second: the final stub, and the fat binary. */
    const struct offcut_buf *container;

    struct offcut_buf object;
    const char *
        opaque; /* why it has untracked inputs or outputs, or NULL; it then writes the unit's output itself */
    struct offcut_nvcc_host_files files;
    bool has_coverage;
    struct offcut_nvcc_headers headers;

    struct offcut_buf early_stub;
    struct offcut_action placeholder; /* its files are a container, and fatbinary's C text for it */
    struct offcut_action compile;
};

/* Adds the host compile to the description of the unit's action. */
void offcut_nvcc_host_describe(const struct offcut_nvcc_tools *tools, const struct offcut_nvcc_recipe *unit,
                               struct offcut_action *action);
void offcut_nvcc_host_open(struct offcut_nvcc_host *host, struct offcut_nvcc_tools *tools,
                           const struct offcut_nvcc_recipe *unit, struct offcut_buf *code,
                           const struct offcut_nvcc_id *id);
/* Two jobs. */
bool offcut_nvcc_host_start(void *host);
bool offcut_nvcc_host_finish(void *host);

/* The plan's command with another action and output. */
struct offcut_strv offcut_nvcc_host_command(const struct offcut_nvcc_recipe *unit, const char *action,
                                            const char *output);

#endif
