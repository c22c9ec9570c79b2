/* A step's compile, with the files that it writes beside its result and the precompiled header that it reads.
 * These wrap the functions of step.h that have the same names. */
#ifndef OFFCUT_DRIVER_CLANG_COMPILE_H
#define OFFCUT_DRIVER_CLANG_COMPILE_H

#include "driver/clang/step.h"

void offcut_compile_describe(struct offcut_step *step, bool (*make)(void *owner), void *owner);
/* Adds to *arguments. */
enum offcut_step_end offcut_compile_run(struct offcut_step *step, const char *label,
                                        struct offcut_strv *arguments);

#endif
