/* What the jobs of a clang command work on, and two of the three things that vary. The vendor says how parts
 * are linked and packed. The mode says where a module comes from and which passes it goes through. The third,
 * the old driver or the new, is gone by then: new_driver.h gives both plans one shape. */
#ifndef OFFCUT_DRIVER_CLANG_PIPELINE_H
#define OFFCUT_DRIVER_CLANG_PIPELINE_H

#include "driver/clang/hip_runtime.h"
#include "driver/clang/step.h"
#include "driver/toolkit.h"
#include "split/ir/pointers.h"
#include "split/split.h"

/* Longest first: a host compile cannot be cut up, and front ends make all the other work. */
#define OFFCUT_PRIORITY_HOST OFFCUT_PRIORITY_URGENT(0)
#define OFFCUT_PRIORITY_FRONT_END OFFCUT_PRIORITY_URGENT(1)
#define OFFCUT_PRIORITY_MODULE OFFCUT_PRIORITY_URGENT(2) /* to split, link or pack */
#define OFFCUT_PRIORITY_ASSEMBLER OFFCUT_PRIORITY_URGENT(3)

/* What the units of a command share. */
struct offcut_clang_command {
    struct offcut_build *build;
    const struct offcut_strv *args;
    struct offcut_plan plan;
    struct offcut_recipe recipe;
    struct offcut_toolkit toolkit; /* NVIDIA's */
    bool declines_compression;     /* it has --no-offload-compress */
    atomic_uint prefixes;          /* numbers the scratch files */
};

struct offcut_device_part {
    struct offcut_action action; /* its first file is the object or the PTX */
    struct offcut_buf patches;   /* see split/patch.h */
    const char *text;            /* the path of its IR */
    struct offcut_device_part *next_in_batch;
};

/* One architecture of a unit. */
struct offcut_device {
    struct offcut_unit *unit;
    const struct offcut_device_recipe *recipe;
    struct offcut_step step; /* its files are the code, in the form that the vendor packs */
    const char *module;      /* the path of the IR */
    struct offcut_device_part *parts;
    uint32_t part_count;
    json_t *accounts;                         /* of the parts; see split/bottleneck.h */
    const struct offcut_part_shares *shares;  /* see exec/kernel_times.h */
    struct offcut_strv order;                 /* of the module's symbols, if the vendor asks for it */
    struct offcut_ir_assumptions assumptions; /* while there are any, the module's file is kept */
    bool ties_all_pointers;                   /* they did not hold, and this is the second split */
    const char *whole;                        /* why the module is compiled in one piece after all, or NULL */
};

/* One source file, or the device code of one link. */
struct offcut_unit {
    /* Set by the owner. */
    struct offcut_clang_command *command;
    const struct offcut_unit_recipe *recipe;
    struct offcut_hip_runtime *runtime; /* NULL if the headers are to tell */

    struct offcut_build *build;
    const struct offcut_gpu_vendor *vendor;
    const struct offcut_mode *mode;
    struct offcut_device *devices;
    struct offcut_step host;
    const struct offcut_buf *fat_binary; /* or the only device's code, if the plan makes none */
    struct offcut_buf package;           /* for the linker wrapper, which the host embeds instead */
};

/* The functions of these two are called from jobs, and may add more. False means that they have given up. */
struct offcut_gpu_vendor {
    const char *section; /* of a host object: holds the fat binary */
    bool patches;        /* parts are cached with placeholders; see split/patch.h */
    /* Adds what else the link depends on to the device's action, or keeps that out of the cache. */
    void (*describe)(struct offcut_device *device);
    /* Each may be NULL. Before the front end, and before any part: sets `whole` if parts will not do. */
    void (*expect)(struct offcut_device *device);
    void (*inspect)(struct offcut_device *device, const struct offcut_split *split);
    /* Whether a compiled part bears out the device's assumptions. False if it cannot be read. */
    bool (*confirms)(const struct offcut_device *device, struct offcut_span part);
    /* Makes the step's files from the parts, or sets `whole`. */
    bool (*link)(struct offcut_device *device);
    /* Makes them from what the plan's own compile wrote. */
    bool (*link_whole)(struct offcut_device *device, struct offcut_span code);
    /* Has `fat_binary` point at the result. */
    bool (*pack)(void *unit);
};

struct offcut_mode {
    bool (*start)(void *device); /* an architecture's first job */
    bool compiler_passes,
        linker_passes; /* those that a part goes through; with neither, nothing is split or packed */
    /* Each may be NULL. The first replaces `fat_binary` by what the host embeds, in the second. */
    bool (*deliver)(void *unit);
    const char *section;
};

extern const struct offcut_gpu_vendor offcut_vendor_amd, offcut_vendor_nvidia;

/* A new path in the scratch folder, to start others with. */
static inline const char *offcut_clang_prefix(struct offcut_clang_command *command)
{
    return offcut_build_text(command->build, "%s/step%u", command->build->scratch, command->prefixes++);
}

/* One of the recipe's two links, with other files. */
static inline struct offcut_strv offcut_device_link_command(const struct offcut_device *device,
                                                            const struct offcut_strv *link, const char *input,
                                                            const char *output)
{
    struct offcut_strv argv = { .arena = &device->step.build->arena };
    offcut_strv_extend(&argv, link);
    offcut_strv_replace(&argv, device->recipe->code_object, output);
    offcut_strv_replace(&argv, device->step.cc1->output, input);
    return argv;
}

/* Parts will not do: sets `whole`. A link has no compile to go back to, and gives up for `reason`. */
static inline bool offcut_device_forgo_parts(struct offcut_device *device, enum offcut_reason reason,
                                             const char *why)
{
    if (!device->unit->mode->compiler_passes)
        return offcut_build_refuse(device->step.build, reason, "%s", why);
    device->whole = offcut_build_text(device->step.build, "%s", why);
    return true;
}

/* A label for the trace. */
static inline const char *offcut_device_label(const struct offcut_device *device, const char *what)
{
    return offcut_build_text(device->step.build, "%s %s", device->step.cc1->processor, what);
}

#endif
