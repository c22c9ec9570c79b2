/* What a unit's whole result depends on. */
#ifndef OFFCUT_DRIVER_NVCC_DESCRIBE_H
#define OFFCUT_DRIVER_NVCC_DESCRIBE_H

#include "driver/nvcc/result.h"

/* Describes the result's action, which has just been opened, and sets `hides_strings`. */
void offcut_nvcc_describe(struct offcut_nvcc_result *result);

#endif
