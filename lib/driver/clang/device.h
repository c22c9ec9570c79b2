/* One architecture of one source file: front end, split, parts from the cache or the compiler, link. */
#ifndef OFFCUT_DRIVER_CLANG_DEVICE_H
#define OFFCUT_DRIVER_CLANG_DEVICE_H

#include "driver/clang/plan/recipe.h"
#include "driver/clang/step.h"
#include "format/amd/part.h"

/* Task priorities, longest first: a host compile cannot be cut up, and front ends make all the other work.
 * Parts rank below these, by their cost. */
#define OFFCUT_PRIORITY_HOST UINT64_MAX
#define OFFCUT_PRIORITY_FRONT_END (UINT64_MAX - 1)
#define OFFCUT_PRIORITY_SPLIT (UINT64_MAX - 2)
#define OFFCUT_PRIORITY_ASSEMBLER (UINT64_MAX - 3)

/* What the units of a command share. One driver runs one clang, and one lld or ptxas. */
struct offcut_toolchain {
    const struct offcut_vendor *vendor;
    struct offcut_digest compiler, linker;
    bool pads_entry_ids;        /* AMD: this clang's bundler writes all four fields of a triple */
    unsigned cuda_release;      /* NVIDIA: see toolkit.h */
    atomic_uint links_to_start; /* NVIDIA: those share the spare job tokens */
};

struct offcut_device_part {
    struct offcut_device *device;
    struct offcut_task task;
    struct offcut_digest key;
    bool stands_alone; /* its assembly includes no file */
    bool cacheable;
    struct offcut_buf log;
    struct offcut_buf patches; /* AMD */
    struct offcut_strv kept;   /* AMD: symbols that the linker's passes must not make local */
    struct offcut_buf ptx;     /* NVIDIA */
    size_t text_size;
    struct offcut_remote_request *request; /* while the shared cache is being asked */
    struct offcut_trip *trip;              /* while the runner has it */
    struct offcut_device_part *next_in_batch;
};

struct offcut_device {
    /* Set by the owner, with `step` opened. */
    const struct offcut_device_recipe *recipe;
    struct offcut_toolchain *toolchain;
    struct offcut_step step; /* its result is the code, in the form that the vendor packs */
    void (*parsed)(void *owner, struct offcut_device *device, bool rejected); /* the front end has ended */
    void (*linked)(void *owner);
    void *owner;
    bool rebuilds; /* the command has run before, so few parts will follow the front end */

    struct offcut_task task;
    struct offcut_buf module; /* the path of the front end's output */
    struct offcut_device_part *parts;
    struct offcut_device_batch *batches;
    uint32_t part_count;
    json_t *accounts; /* of the parts; see split/bottleneck.h */
    atomic_uint unfinished;
    struct offcut_part_links links; /* AMD; under the launch's lock */
    struct offcut_strv order;       /* NVIDIA: the module's symbols */
};

void offcut_device_start(struct offcut_device *device);
/* Accepts a zeroed device. */
void offcut_device_close(struct offcut_device *device);

/* For vendors. */

/* Adds the path of one of the part's files to the list, and returns it; "" when memory runs out. */
const char *offcut_device_add_path(const struct offcut_device_part *part, const char *extension,
                                   struct offcut_strv *list);
/* Runs a job, and gives up if it fails. */
bool offcut_device_run(struct offcut_device *device, const char *what, const struct offcut_strv *argv,
                       struct offcut_buf *log);
/* The same for a job that compiles a part; but while the part has a trip, it only adds the job to that. */
bool offcut_device_run_part(struct offcut_device_part *part, const char *what,
                            const struct offcut_strv *argv);
/* Gives up for a fault of the system. Returns false. */
bool offcut_device_fail(const struct offcut_device *device, const struct offcut_error *err);
/* Runs the plan's compiler on a part. */
bool offcut_device_compile(struct offcut_device_part *part, const char *what, const char *bitcode,
                           const char *output);
/* Goes on with the IR whose path is in `module`. */
void offcut_device_split(struct offcut_device *device);
/* Drops the parts, and runs the plan's own job instead. */
void offcut_device_compile_whole(struct offcut_device *device, const struct offcut_error *why);
/* The step's result is complete. */
void offcut_device_finish(struct offcut_device *device);

#endif
