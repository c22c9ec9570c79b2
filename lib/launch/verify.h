/* OFFCUT_VERIFY: holds what a launch has built against what the compiler builds by itself. */
#ifndef OFFCUT_LAUNCH_VERIFY_H
#define OFFCUT_LAUNCH_VERIFY_H

#include "exec/build.h"

/* For a launch that has finished with status 0. Sets its `verification`, and adds the outcome to its log. If
 * that is a failure, the status becomes 1 and the outputs are removed. */
void offcut_verify(struct offcut_build *build, char *const argv[]);

#endif
