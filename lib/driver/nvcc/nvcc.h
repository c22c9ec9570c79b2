/* The adaptor for nvcc: asks for a dry run, and carries it out as a job graph. */
#ifndef OFFCUT_DRIVER_NVCC_NVCC_H
#define OFFCUT_DRIVER_NVCC_NVCC_H

#include "launch/launch.h"

bool offcut_nvcc_matches(const char *program, const struct offcut_strv *args);
void offcut_nvcc_run(struct offcut_launch *launch, const struct offcut_strv *command,
                     const struct offcut_strv *args);

#endif
