/* A step is a front end and everything that follows from it, as one action, so that an unchanged file starts
 * no compiler at all. A unit has one for each architecture, and one for the host. */
#ifndef OFFCUT_DRIVER_CLANG_STEP_H
#define OFFCUT_DRIVER_CLANG_STEP_H

#include "driver/clang/plan/cc1.h"
#include "exec/action.h"

struct offcut_step {
    /* Set by the owner. */
    struct offcut_build *build;
    const struct offcut_cc1 *cc1;
    const char *prefix; /* starts the paths of its scratch files */
    unsigned clang_release;
    bool omits_system_headers;   /* from the action's dependencies */
    bool is_of_only_source;      /* the command compiles no other */
    bool is_linked;              /* its result is a code object, whatever the front end writes */
    struct offcut_step *earlier; /* in the stock compiler's order, or NULL */
    struct offcut_job *parsed;   /* an event: the source has no errors */

    struct offcut_action action;  /* its first file is the result */
    struct offcut_set files;      /* all that the front end read */
    struct offcut_strv front_end; /* the plan's, but perhaps with a blank CUID */
    const char *cuid;             /* the one that the blank stands for, or NULL */
    bool strings_were_seen;       /* see offcut_reported */
    uint64_t started;
    bool rejected; /* the source has errors, which are in the action's log */
};

enum offcut_step_end {
    OFFCUT_STEP_PASSED,
    OFFCUT_STEP_REJECTED,  /* the source has errors */
    OFFCUT_STEP_ABANDONED, /* the build has ended */
};

/* Opens the action, and describes the front end. */
void offcut_step_describe(struct offcut_step *step, bool (*make)(void *owner), void *owner);
/* As offcut_action_add(). */
struct offcut_job *offcut_step_add(struct offcut_step *step);

/* The rest is for `make` and the jobs that it adds. */

/* Forgets any earlier run, and runs the front end with `arguments` added: its action and output. */
enum offcut_step_end offcut_step_run(struct offcut_step *step, const char *label,
                                     const struct offcut_strv *arguments);
/* Makes that run the one that counts. Returns what the job is to return if it ends here. */
bool offcut_step_settle(struct offcut_step *step, enum offcut_step_end end);
/* After a run that passed. */
void offcut_step_record_inputs(struct offcut_step *step);

/* Once the action is complete: puts the CUID into the result. See unit_id.h. */
bool offcut_step_fill_id(struct offcut_step *step);

#endif
