/* One virtual architecture of one source file, from preprocessed text to PTX. Either a survey, parts from the
 * cache or from cicc, and their join; or, wherever that does not pay or is in doubt, one run on the text as
 * it is. */
#ifndef OFFCUT_DRIVER_NVCC_MODULE_H
#define OFFCUT_DRIVER_NVCC_MODULE_H

#include "driver/nvcc/cicc.h"
#include "split/cuda/graph.h"

/* Task priorities. Front ends make all the other work, and a host compile cannot be cut up. Parts rank by
 * their cost. ptxas comes after them, for it can use the tokens that nothing else wants. */
#define OFFCUT_NVCC_PRIORITY_FIRST UINT64_MAX
#define OFFCUT_NVCC_PRIORITY_FRONT_END (UINT64_MAX - 1)
#define OFFCUT_NVCC_PRIORITY_HOST (UINT64_MAX - 2)
#define OFFCUT_NVCC_PRIORITY_PTXAS 1
#define OFFCUT_NVCC_PRIORITY_SPARE 0

struct offcut_nvcc_module {
    /* Set by the owner. */
    struct offcut_nvcc_tools *tools;
    const struct offcut_nvcc_recipe *unit;
    const struct offcut_nvcc_pair *pair;
    void (*made_id)(void *owner, struct offcut_span id); /* only where the plan has this cicc make it */
    void (*guessed_stub)(void *owner, struct offcut_span stub); /* only for the stub's writer; maybe never */
    void (*compiled)(void *owner, struct offcut_nvcc_module *module);
    void *owner;
    struct offcut_buf text;

    /* The result, beside the job's messages. */
    struct offcut_span output, lto_output, stub;
    uint32_t part_count;

    struct offcut_cicc first; /* the survey, or the whole compile */
    struct offcut_cicc scout;
    struct offcut_task task, scout_task;
    double scout_asked;
    atomic_uint arrivals;   /* of the module's ID and of this side, at the point where it is needed */
    atomic_uint unfinished; /* parts */
    const struct offcut_nvcc_id *id;
    struct offcut_cuda_source source;
    struct offcut_cuda_graph graph;
    struct offcut_buf survey_text, joined;
    struct offcut_cuda_instance *instances;
    size_t instance_count;
    struct offcut_nvcc_part *parts;
    bool splits, first_done, first_cached;
};

/* For tasks, once `text` is there: does the first of the work, and submits the rest. */
void offcut_nvcc_module_run(struct offcut_nvcc_module *module);
/* Once, at any time; also for the module that made it. Borrows `id`. */
void offcut_nvcc_module_give_id(struct offcut_nvcc_module *module, const struct offcut_nvcc_id *id);
/* Accepts a zeroed module. */
void offcut_nvcc_module_close(struct offcut_nvcc_module *module);

#endif
