/* One run of the plan's cicc command, on a text of our choosing, in a folder of its own. */
#ifndef OFFCUT_DRIVER_NVCC_CICC_H
#define OFFCUT_DRIVER_NVCC_CICC_H

#include "driver/nvcc/id.h"
#include "driver/nvcc/tools.h"

/* The action's files. A part has only the first two. The second is a digest (split/cuda/lowered.h), and empty
 * unless the module is split. */
enum {
    OFFCUT_CICC_OUTPUT,
    OFFCUT_CICC_LOWERED,
    OFFCUT_CICC_STUB,
    OFFCUT_CICC_ID,
    OFFCUT_CICC_LTO_OUTPUT,
    OFFCUT_CICC_PLACE
};

enum offcut_cicc_role { OFFCUT_CICC_WHOLE, OFFCUT_CICC_SURVEY, OFFCUT_CICC_PART, OFFCUT_CICC_STUB_ONLY };

struct offcut_cicc {
    /* Set by the owner, with the rest zero. */
    struct offcut_nvcc_tools *tools;
    const struct offcut_nvcc_recipe *unit;
    const struct offcut_nvcc_job *job;
    const char *input; /* the plan's path of the text */
    enum offcut_cicc_role role;
    const struct offcut_nvcc_id *id; /* the module's; if it is NULL, cicc makes one */
    /* The unit's roots, if no constant expression in the text can get at them; else NULL. */
    const struct offcut_roots *roots;

    struct offcut_buf given_id; /* what cicc gets for `id`, which replaces it in the results */
    struct offcut_action action;
};

/* As offcut_action_add(). Only a whole module gives up if it fails: any other text is ours, and may have
 * misled. */
struct offcut_job *offcut_cicc_add(struct offcut_cicc *run, struct offcut_span text);
/* Once that is complete: puts `id` into the results. */
void offcut_cicc_restore_id(struct offcut_cicc *run);
/* The same after a run that made its own ID. False if the results are of no use. */
bool offcut_cicc_adopt_id(struct offcut_cicc *run, const struct offcut_nvcc_id *id);

#endif
