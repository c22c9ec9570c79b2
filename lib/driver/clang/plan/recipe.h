/* The shape of a HIP or CUDA build in clang's plan. Each source file is a unit:
 *
 *   per architecture: cc1 -emit-obj -> lld --+-> clang-offload-bundler -> host cc1
 *   per architecture: cc1 -S -> ptxas -------+-> fatbinary -------------> host cc1
 *   per architecture: cc1 -emit-llvm-bc -> lld, which optimises again, and so on as in the first line
 *   per architecture: cc1 [-> ptxas] [-> packager] [-> host cc1], as with -fgpu-rdc, -S or -emit-llvm
 *
 * ptxas counts as the linker and fatbinary as the bundler; that may also take the PTX itself. Device-only
 * output stops after the bundler, or after the linker. Any other job is run as the plan has it: before the
 * units if lld needs its output, and otherwise after them. */
#ifndef OFFCUT_DRIVER_CLANG_PLAN_RECIPE_H
#define OFFCUT_DRIVER_CLANG_PLAN_RECIPE_H

#include "driver/clang/plan/cc1.h"
#include "driver/clang/plan/lto.h"
#include "driver/clang/plan/plan.h"

struct offcut_device_recipe {
    const struct offcut_cc1 *compile;
    const struct offcut_strv *link; /* NULL if the unit ends with what the compile writes */
    const char *code_object;        /* the link's output */
    bool keeps_ptx;                 /* the bundler takes that too */
    struct offcut_lto lto;          /* zeroed unless parts go through it; `link` then takes their objects */
    const char *whole;              /* why the link needs the module in one piece, or NULL */
    const struct offcut_strv *planned_link; /* for a module that is compiled in one piece */
    bool keeps_use_lists;                   /* so does its bitcode then */
};

enum offcut_unit_kind {
    OFFCUT_UNIT_PLAIN,
    OFFCUT_UNIT_BITCODE,     /* its links compile bitcode */
    OFFCUT_UNIT_WRAPPED,     /* likewise, and the linker wrapper adds the fat binary; see new_driver.h */
    OFFCUT_UNIT_RELOCATABLE, /* its modules are not split, and go into no fat binary */
    OFFCUT_UNIT_LINKED,      /* it starts with bitcode, and is no source file; see link.h */
};

struct offcut_unit_recipe {
    enum offcut_unit_kind kind;
    struct offcut_device_recipe *devices;
    size_t device_count;
    const struct offcut_strv *bundler; /* or packager; NULL if there is none */
    struct offcut_strv entry_files;    /* its inputs */
    struct offcut_strv entry_ids;      /* HIP: their targets */
    bool wants_compression; /* HIP: the bundler is told to compress. CUDA: it is told whether or how to */
    int compression_level;  /* 0 if none was named */
    const struct offcut_cc1 *host; /* NULL for device-only output */
    const char *output;
};

enum offcut_job_place { OFFCUT_PLACE_AFTER, OFFCUT_PLACE_BEFORE, OFFCUT_PLACE_IN_UNIT };

struct offcut_recipe {
    const struct offcut_plan *plan;
    struct offcut_cc1 *compiles;   /* per job; zeroed unless it is a cc1 job */
    enum offcut_job_place *places; /* per job */
    struct offcut_device_recipe *devices;
    struct offcut_unit_recipe *units;
    size_t device_count, unit_count; /* no units: the plan compiles no device code */
};

/* Borrows `plan`, and lives in its arena. On false, *reason and *err say why it cannot be split. */
bool offcut_recipe_read(const struct offcut_plan *plan, struct offcut_recipe *out, enum offcut_reason *reason,
                        struct offcut_error *err);

/* Parts of the above, for jobs that no plan lists. Each borrows its job; the second needs its `compile`. */
bool offcut_recipe_read_bundler(const struct offcut_strv *job, struct offcut_unit_recipe *unit,
                                enum offcut_reason *reason, struct offcut_error *err);
bool offcut_recipe_read_lto(const struct offcut_strv *job, struct offcut_device_recipe *device,
                            enum offcut_reason *reason, struct offcut_error *err);

/* The first job after `producer` that takes its file; the job count if none does. */
size_t offcut_recipe_consumer(const struct offcut_plan *plan, size_t producer, const char *path);
/* The file that a job writes, the bundler's included; "" if it names none. */
const char *offcut_recipe_output_of(const struct offcut_strv *job);
/* The file in an argument that gives fatbinary an image; NULL for any other argument. */
const char *offcut_recipe_image_file(const char *argument);

#endif
