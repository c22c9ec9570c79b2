/* The adaptor for hipcc, amdclang++ and clang: asks the driver for its plan and carries it out. */
#ifndef OFFCUT_DRIVER_CLANG_CLANG_H
#define OFFCUT_DRIVER_CLANG_CLANG_H

#include "launch/launch.h"

bool offcut_clang_is_named(const char *name);
bool offcut_clang_matches(const char *program, const struct offcut_strv *args);
void offcut_clang_run(struct offcut_launch *launch, const struct offcut_strv *command,
                      const struct offcut_strv *args);

#endif
