/* Runs one function over many tasks on all the cores that we may use. The outcome does not depend on how many
 * there are. */
#ifndef OFFCUT_REPACK_WORKERS_H
#define OFFCUT_REPACK_WORKERS_H

#include "repack/options.h"

struct offcut_repack_task {
    void *subject;
    const void *owner;
    uint64_t weight; /* the bytes that it works on */
    size_t order;    /* set here */
};

typedef bool offcut_task_function(const struct offcut_repack_task *task, const void *context,
                                  struct offcut_error *err);

/* Reorders the tasks. If some fail, the error is that of the heaviest among them, or else of the first. */
bool offcut_workers_run(struct offcut_repack_task *tasks, size_t count, offcut_task_function *run,
                        const void *context, const char *stage, const struct offcut_repack_options *options,
                        struct offcut_error *err);

#endif
