/* The shape of a build in nvcc's plan. Each CUDA source file is a unit:
 *
 *                 preprocess -> cudafe++ ------------------------------------------+
 *   per virtual architecture: preprocess -> cicc -> per real one: ptxas -> fatbinary -> host compile
 *
 * With -fatbin, -cubin or -ptx it ends early and has no cudafe++. Other jobs, which compile plain C++ or
 * link, run as the plan has them, after the units. */
#ifndef OFFCUT_DRIVER_NVCC_RECIPE_H
#define OFFCUT_DRIVER_NVCC_RECIPE_H

#include "driver/nvcc/plan.h"
#include "exec/reason.h"

/* A job, and the one that writes its input. */
struct offcut_nvcc_pair {
    struct offcut_nvcc_job *feeder, *job;
    const char *input;
};

struct offcut_nvcc_recipe {
    size_t number;                  /* as in offcut_nvcc_job.unit */
    struct offcut_nvcc_pair cudafe; /* no job without a host compile, and then a feeder only for `depfile` */
    struct offcut_nvcc_pair *ciccs; /* fed by a preprocessor */
    struct offcut_nvcc_pair *ptxases; /* fed by cicc; one with no output only checks the PTX */
    size_t cicc_count, ptxas_count;
    struct offcut_nvcc_job *fatbinary, *host, *depfile; /* each may be NULL */
    struct offcut_nvcc_job *stub_writer;                /* the cicc whose stub the host compile includes */
    const char *source;
    const char *output;
    const char *diverted;  /* the scratch file that is written instead, if there is no host compile */
    const char *side_file; /* one whose path an option gives to every run of the host compiler, or NULL */
    bool relocatable;
};

struct offcut_nvcc_recipes {
    struct offcut_nvcc_recipe *items;
    size_t count;
};

/* Borrows `plan`, whose intermediate files are in `folder`, which ends in '/', and lives in its arena. On
 * false, *reason and *err say why it cannot be split. */
bool offcut_nvcc_recipes_read(struct offcut_nvcc_plan *plan, const char *folder,
                              struct offcut_nvcc_recipes *out, enum offcut_reason *reason,
                              struct offcut_error *err);

#endif
