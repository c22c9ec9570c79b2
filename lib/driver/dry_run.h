/* Asking a command for its plan. The command may be a wrapper around the compiler, which can lose the
 * question or the answer, or do more than pass them on. */
#ifndef OFFCUT_DRIVER_DRY_RUN_H
#define OFFCUT_DRIVER_DRY_RUN_H

#include "launch/launch.h"

struct offcut_dry_run {
    /* Set by the owner. */
    const struct offcut_strv *args; /* of the user's command */
    const char *mark;               /* text that every answer of this kind of compiler has */
    const char *complaint;          /* and that with which it refuses a command */
    struct offcut_strv argv, env;   /* that ask */

    struct offcut_buf answer;
};

/* For tasks. True if the compiler has answered and accepts the command. Otherwise the launch is left to pass
 * the command through or to fall back, and has `ran` if asking has already carried it out. */
bool offcut_dry_run_ask(struct offcut_launch *launch, struct offcut_dry_run *question);
/* For a wrapper that goes on after the compiler. If an old output was there for it to use, asks again for one
 * that is not, and gives up unless the wrapper does without it. */
bool offcut_dry_run_repeat(struct offcut_launch *launch, const struct offcut_dry_run *question);
void offcut_dry_run_free(struct offcut_dry_run *question);

/* What the arguments alone say of a command. */
enum offcut_driver_hint {
    OFFCUT_HINT_NONE,  /* nothing points to device code */
    OFFCUT_HINT_CLANG, /* HIP, or clang's options for CUDA */
    OFFCUT_HINT_NVCC,  /* nvcc's options, or just a .cu file */
};

enum offcut_driver_hint offcut_driver_hint_of(const struct offcut_strv *args);

#endif
