/* One run of the plan's cicc command, on a text of our choosing, in a folder of its own. */
#ifndef OFFCUT_DRIVER_NVCC_CICC_H
#define OFFCUT_DRIVER_NVCC_CICC_H

#include "driver/nvcc/id.h"
#include "driver/nvcc/tools.h"
#include "exec/action.h"

/* The memo's files. A part keeps only the first two. The second is a digest (split/cuda/lowered.h), and empty
 * unless the module is split. */
enum { OFFCUT_CICC_OUTPUT, OFFCUT_CICC_LOWERED, OFFCUT_CICC_STUB, OFFCUT_CICC_ID, OFFCUT_CICC_LTO_OUTPUT };

enum offcut_cicc_role {
    OFFCUT_CICC_WHOLE,
    OFFCUT_CICC_SURVEY,
    OFFCUT_CICC_PART,
    OFFCUT_CICC_SCOUT /* for the stub alone */
};

struct offcut_cicc {
    /* Set by the owner. */
    struct offcut_nvcc_tools *tools;
    const struct offcut_nvcc_recipe *unit;
    const struct offcut_nvcc_pair *pair;
    enum offcut_cicc_role role;
    struct offcut_span text;
    const struct offcut_nvcc_id *id; /* the module's; if it is NULL, cicc makes one */

    struct offcut_strv argv;
    struct offcut_buf folder;
    struct offcut_buf given_id; /* what cicc gets for `id`, which replaces it in the results */
    struct offcut_trip *trip;
    struct offcut_memo memo;
};

/* Comes first, and fills `memo` if the run is cached. */
bool offcut_cicc_look_up(struct offcut_cicc *run);
/* After a part's miss: hands it to the runner, which then submits `then`. False if it is to stay here. */
bool offcut_cicc_send(struct offcut_cicc *run, struct offcut_task *then);
/* For tasks: fills `memo` with what the runner brought, or else by compiling, and caches that. */
bool offcut_cicc_compile(struct offcut_cicc *run, struct offcut_error *err);
/* After a run that made its own ID: puts the module's into the results. False if they are of no use. */
bool offcut_cicc_adopt_id(struct offcut_cicc *run, const struct offcut_nvcc_id *id);
/* Whether the job's outputs are all text, in which an ID can be replaced. */
bool offcut_cicc_writes_text(const struct offcut_nvcc_job *job);
/* Accepts a zeroed run. */
void offcut_cicc_close(struct offcut_cicc *run);

#endif
