/* The change that new_driver.h makes to a plan, for one packager. Nothing here runs a program. */
#ifndef OFFCUT_DRIVER_CLANG_PLAN_EXPANSION_H
#define OFFCUT_DRIVER_CLANG_PLAN_EXPANSION_H

#include "driver/clang/plan/plan.h"
#include "exec/reason.h"

struct offcut_expansion {
    /* Set by the owner, with the rest zero. */
    struct offcut_plan *plan;
    const char *scratch; /* the folder of the plan's temporary files */
    size_t packager;     /* a job, as is `wrapper` */

    size_t wrapper;
    const char *package, *wrapper_input;     /* these point into the plan */
    struct offcut_strv files, architectures; /* of the packager's images */
    struct offcut_plan links;                /* what the wrapper would run; see linker_wrapper.h */
};

/* Whether the job is a packager whose output is linked at once. If so, fills in all but `links`. */
bool offcut_expansion_find(struct offcut_expansion *expansion);
/* Once the owner has set `links`: moves those into the plan. On false, *reason and *err say why not. */
bool offcut_expansion_apply(struct offcut_expansion *expansion, enum offcut_reason *reason,
                            struct offcut_error *err);

#endif
