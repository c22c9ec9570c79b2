/* One source file under nvcc: the jobs of its recipe, each as soon as its inputs are there. */
#ifndef OFFCUT_DRIVER_NVCC_UNIT_H
#define OFFCUT_DRIVER_NVCC_UNIT_H

#include "driver/nvcc/entry.h"
#include "driver/nvcc/host.h"
#include "driver/nvcc/module.h"

struct offcut_nvcc_unit {
    /* Set by the owner. */
    struct offcut_nvcc_tools *tools;
    const struct offcut_nvcc_recipe *recipe;
    const struct offcut_nvcc_options *options;

    struct offcut_nvcc_entry entry; /* holds the result */
    struct offcut_nvcc_module *modules;
    struct offcut_nvcc_step *fronts; /* one per module, then cudafe++'s */
    struct offcut_nvcc_step *ptxases;
    struct offcut_nvcc_host host;
    struct offcut_task task, recorder, host_task;
    struct offcut_memo host_code; /* cudafe++'s results */
    struct offcut_buf made_id;    /* as a tool wrote it */
    struct offcut_nvcc_id id;
    atomic_uint id_needs;    /* that, and every preprocessed text */
    struct offcut_span stub; /* the final one */
    atomic_bool has_stub;
    atomic_uint host_arrivals; /* of a stub and of the module ID */
    atomic_uint unread;        /* steps that have yet to name their headers */
    atomic_uint unfinished;
    bool built;
};

/* Submits the unit's first task. Once the pool is idle, it is `built`, or the launch has ended. */
void offcut_nvcc_unit_start(struct offcut_nvcc_unit *unit);
/* Adds a built unit's messages to the launch's, and writes its output and its dependency file. */
bool offcut_nvcc_unit_publish(const struct offcut_nvcc_unit *unit, struct offcut_error *err);
/* Accepts a zeroed unit. */
void offcut_nvcc_unit_close(struct offcut_nvcc_unit *unit);

#endif
