/* A unit's cached result, and how it gets the module ID of the place where it is used. The ID has a fixed
 * width and is stored as it is in the host's object, the cubins and the PTX. The fat binary may be
 * compressed, so if they have the ID the images are kept too, and are packed again. */
#ifndef OFFCUT_DRIVER_NVCC_RESULT_H
#define OFFCUT_DRIVER_NVCC_RESULT_H

#include "driver/nvcc/id.h"
#include "driver/nvcc/tools.h"

/* The action's files. The second is for the report, and the last two are records. */
enum { OFFCUT_NVCC_OUTPUT, OFFCUT_NVCC_WHOLE, OFFCUT_NVCC_ID, OFFCUT_NVCC_IMAGES };

struct offcut_nvcc_result {
    /* Set by the owner. */
    const struct offcut_nvcc_tools *tools;
    const struct offcut_nvcc_recipe *recipe;
    struct offcut_action *action;
    bool hides_strings;       /* an output may have the ID in a form in which it cannot be replaced */
    struct offcut_buf times;  /* before the result is kept: see file_times.h */
    bool computes_with_names; /* before the result is kept: host code may, as with typeid */

    bool needs_packing; /* after a hit: the images have a new ID or new times, and the output lacks its fat
                           binary */
};

/* All that could tell two units apart. `tokens` sums up the preprocessed texts. */
struct offcut_digest offcut_nvcc_result_identify(const struct offcut_nvcc_result *result,
                                                 struct offcut_span tokens);

/* After a miss, while the images are in the scratch folder: fills in the two records. */
bool offcut_nvcc_result_keep(const struct offcut_nvcc_result *result, const struct offcut_nvcc_id *id,
                             struct offcut_span tokens);
/* For a hit. False if the ID or the times must change and cannot. */
bool offcut_nvcc_result_adopt(struct offcut_nvcc_result *result);
/* If it needs packing: before fatbinary, and after it. */
bool offcut_nvcc_result_write_images(const struct offcut_nvcc_result *result);
bool offcut_nvcc_result_embed(const struct offcut_nvcc_result *result, struct offcut_span container);

/* Calls `visit` for each command; not in the plan's order, which --threads changes. The object's own name is
 * left out.
 */
void offcut_nvcc_each_command(const struct offcut_nvcc_recipe *recipe,
                              void (*visit)(void *owner, const struct offcut_nvcc_job *job), void *owner);

#endif
