/* One virtual architecture of one source file, from preprocessed text to PTX. Either a survey, parts from the
 * cache or from cicc, and their join; or, wherever that does not pay or is in doubt, one run on the text as
 * it is. */
#ifndef OFFCUT_DRIVER_NVCC_MODULE_H
#define OFFCUT_DRIVER_NVCC_MODULE_H

#include "driver/nvcc/cicc.h"
#include "split/cuda/graph.h"

struct offcut_nvcc_module {
    /* Set by the owner, with the rest zero. Each job below says what must be there by then. */
    struct offcut_nvcc_tools *tools;
    const struct offcut_nvcc_recipe *unit;
    const struct offcut_nvcc_pair *pair;
    const struct offcut_buf *text;
    const struct offcut_reach *reach; /* of the text */
    const struct offcut_nvcc_id *id;
    struct offcut_nvcc_stub *stub; /* NULL unless the host compile includes this module's */

    /* The result, beside the job's messages and files. */
    struct offcut_span output;
    uint32_t part_count;

    struct offcut_cicc first; /* the survey, or the whole compile */
    struct offcut_cicc stub_run;
    struct offcut_cuda_source source;
    struct offcut_cuda_graph graph;
    struct offcut_buf survey_text;
    struct offcut_cuda_instance *instances;
    size_t instance_count;
    struct offcut_nvcc_part *parts;
    bool splits;
};

/* Two jobs. The first needs the text, and does what it can without the ID; if the plan has this cicc make
 * that, it is then among the files of `first`. The second needs the ID too. */
bool offcut_nvcc_module_begin(void *module);
bool offcut_nvcc_module_complete(void *module);

#endif
