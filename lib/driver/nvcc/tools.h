/* What all the jobs of one nvcc command share: their environment, and what the programs in it are. */
#ifndef OFFCUT_DRIVER_NVCC_TOOLS_H
#define OFFCUT_DRIVER_NVCC_TOOLS_H

#include "driver/nvcc/options.h"
#include "driver/nvcc/recipe.h"
#include "driver/toolkit.h"

struct offcut_nvcc_tools {
    /* Set by the owner. */
    struct offcut_build *build;
    struct offcut_nvcc_options options;
    struct offcut_nvcc_plan plan;
    struct offcut_toolkit toolkit;
    const char *folder; /* of the intermediate files; ends in '/' */

    const char *headers;           /* the toolkit's include folder; NULL if the plan names none */
    struct offcut_strv host_words; /* of the commands that the host compiler says it runs */
    struct offcut_inputs inputs;   /* of the preprocessor */
    atomic_uint runs;              /* numbers the scratch folders */
    atomic_uint modules_at_work;   /* that were not in the cache, and are not built yet */
};

/* What one cicc writes for the host compile to include. An early guess lets that start sooner. */
struct offcut_nvcc_stub {
    struct offcut_job *guessed; /* an event */
    atomic_bool has_guess;
    struct offcut_span guess, guessed_id, final;
};

/* The first guess counts. `id` is the module ID in it. `stub` may be NULL. */
void offcut_nvcc_stub_guess(struct offcut_nvcc_stub *stub, struct offcut_span guess, struct offcut_span id);

/* For a job that runs alone: fills in the rest from one of the command's units, and identifies the programs.
 * Gives up on failure. */
bool offcut_nvcc_tools_examine(struct offcut_nvcc_tools *tools, const struct offcut_nvcc_recipe *unit);
/* The path of the libdevice that the job reads. */
const char *offcut_nvcc_tools_libdevice(const struct offcut_nvcc_tools *tools,
                                        const struct offcut_nvcc_job *cicc);

/* Opens an action in the plan's folder and with its variables, which gives up if it fails. */
void offcut_nvcc_open_action(const struct offcut_nvcc_tools *tools, struct offcut_action *action,
                             const char *label, unsigned flags);
/* Adds what an action printed to the job that it stands for. */
void offcut_nvcc_take_messages(struct offcut_nvcc_job *job, const struct offcut_action *action);

/* Whether a random module ID is the same in every run, given the next function. */
bool offcut_nvcc_tools_take_seed(const struct offcut_nvcc_tools *tools);
/* Adds the seed of a blank ID (see id.h) to a copy of `job`, unless it has one or the release takes
 * none. */
void offcut_nvcc_tools_seed(const struct offcut_nvcc_tools *tools, const struct offcut_nvcc_job *job,
                            struct offcut_strv *argv);

#endif
