/* One source file: its architectures beside its host compile, then the fat binary, then the object. */
#ifndef OFFCUT_DRIVER_CLANG_UNIT_H
#define OFFCUT_DRIVER_CLANG_UNIT_H

#include "driver/clang/pipeline.h"

/* For jobs: returns the one after which the unit is built. */
struct offcut_job *offcut_unit_add(struct offcut_unit *unit);
/* Adds the messages that the stock compiler would have printed to the build's. */
void offcut_unit_report(struct offcut_unit *unit);
/* A job, for a built unit: does that, and writes its output and its dependency file. */
bool offcut_unit_publish(void *unit);
/* The path at which a unit leaves its fat binary for the linker wrapper. */
const char *offcut_unit_wrapped_fat_binary(struct offcut_build *build,
                                           const struct offcut_unit_recipe *recipe);

#endif
