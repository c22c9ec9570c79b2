/* Asking a command for its plan. The command may be a wrapper around the compiler, which can lose the option
 * or the answer, or do more than pass them on. The compiler's own answer is remembered; see
 * cache/query/query.h. */
#ifndef OFFCUT_DRIVER_DRY_RUN_H
#define OFFCUT_DRIVER_DRY_RUN_H

#include "driver/driver.h"

struct offcut_dry_run {
    struct offcut_build *build;
    const struct offcut_strv *args; /* of the user's command */
    const char *mark;               /* text that every answer of this kind of compiler has */
    const char *complaint;          /* and that with which it refuses a command */
    struct offcut_strv argv, env;   /* for the owner to fill in */
    struct offcut_buf answer;
};

void offcut_dry_run_open(struct offcut_dry_run *dry_run, const struct offcut_invocation *invocation,
                         const char *mark, const char *complaint);
/* For jobs. True if the compiler has answered and accepts the command. Otherwise the build has ended, and has
 * `ran` if asking has already carried the command out. */
bool offcut_dry_run_ask(struct offcut_dry_run *dry_run);
/* For a wrapper that goes on after the compiler. If an old output was there for it to use, asks again for one
 * that is not, and gives up unless the wrapper does without it. */
bool offcut_dry_run_repeat(const struct offcut_dry_run *dry_run);

#endif
