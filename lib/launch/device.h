/* One architecture of one source file: front end, split, parts from the cache or the compiler, link. */
#ifndef OFFCUT_LAUNCH_DEVICE_H
#define OFFCUT_LAUNCH_DEVICE_H

#include "format/part.h"
#include "launch/recipe.h"
#include "launch/step.h"

/* Task priorities, longest first: a host compile cannot be cut up, and front ends make all the other work.
 * Parts rank below these, by their cost. */
#define OFFCUT_PRIORITY_HOST UINT64_MAX
#define OFFCUT_PRIORITY_FRONT_END (UINT64_MAX - 1)
#define OFFCUT_PRIORITY_SPLIT (UINT64_MAX - 2)
#define OFFCUT_PRIORITY_ASSEMBLER (UINT64_MAX - 3)

struct offcut_device {
    /* Set by the owner, with `step` opened. */
    const struct offcut_device_recipe *recipe;
    struct offcut_step step; /* its result is the code object */
    struct offcut_digest compiler, linker;
    void (*parsed)(void *owner, struct offcut_device *device, bool rejected); /* the front end has ended */
    void (*linked)(void *owner);
    void *owner;

    struct offcut_task task;
    struct offcut_buf module; /* the path of the front end's output */
    struct offcut_device_part *parts;
    struct offcut_device_batch *batches;
    struct offcut_part_links links; /* under the launch's lock */
    atomic_uint unfinished;
};

void offcut_device_start(struct offcut_device *device);
/* Accepts a zeroed device. */
void offcut_device_close(struct offcut_device *device);

#endif
