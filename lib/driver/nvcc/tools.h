/* What all the jobs of one nvcc command share: their environment, and what the programs in it are. */
#ifndef OFFCUT_DRIVER_NVCC_TOOLS_H
#define OFFCUT_DRIVER_NVCC_TOOLS_H

#include "cache/inputs/manifest.h"
#include "driver/nvcc/recipe.h"
#include "exec/action.h"

struct offcut_nvcc_tools {
    /* Set by the owner. */
    struct offcut_launch *launch;
    const struct offcut_nvcc_plan *plan;
    struct offcut_buf folder; /* of the intermediate files; ends in '/' */

    struct offcut_buf headers;     /* the toolkit's include folder; empty if the plan names none */
    struct offcut_strv host_words; /* of the commands that the host compiler says it runs */
    atomic_uint runs;              /* numbers the scratch folders */
    atomic_uint waiting_ptxases;

    /* The rest is for the cache, and is zero when that is off. */
    struct offcut_digest cudafe, cicc, ptxas, fatbinary;
    struct offcut_digest host;   /* its programs, and what the environment adds to its options */
    struct offcut_inputs inputs; /* of the preprocessor */
};

/* For tasks: fills in the rest from one of the command's units. */
bool offcut_nvcc_tools_examine(struct offcut_nvcc_tools *tools, const struct offcut_nvcc_recipe *unit,
                               struct offcut_error *err);
void offcut_nvcc_tools_free(struct offcut_nvcc_tools *tools);
/* Appends the path of the libdevice that the job reads. */
void offcut_nvcc_tools_libdevice(const struct offcut_nvcc_tools *tools, const struct offcut_nvcc_job *cicc,
                                 struct offcut_buf *out);

/* Adds what a run printed to the job that it stands for. */
void offcut_nvcc_take_messages(struct offcut_nvcc_job *job, const struct offcut_memo *memo);
/* Adds the working folder to a key. */
void offcut_nvcc_key_folder(struct offcut_hash *key);

/* Whether a random module ID is the same in every run, given the next function. */
bool offcut_nvcc_tools_take_seed(const struct offcut_nvcc_tools *tools);
/* Adds the seed of a blank ID (see nvcc_id.h) to a copy of `job`, unless it has one or the release takes
 * none. */
void offcut_nvcc_tools_seed(const struct offcut_nvcc_tools *tools, const struct offcut_nvcc_job *job,
                            struct offcut_strv *argv);

#endif
