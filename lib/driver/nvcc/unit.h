/* One source file under nvcc. The whole of it is an action with a manifest, so that an unchanged file is not
 * even preprocessed. The actions within are keyed by preprocessed text. */
#ifndef OFFCUT_DRIVER_NVCC_UNIT_H
#define OFFCUT_DRIVER_NVCC_UNIT_H

#include "driver/nvcc/tools.h"

struct offcut_nvcc_unit;

/* For jobs: returns the one after which *out is built. */
struct offcut_job *offcut_nvcc_unit_add(struct offcut_nvcc_tools *tools,
                                        const struct offcut_nvcc_recipe *recipe,
                                        struct offcut_nvcc_unit **out);
/* Adds a built unit's messages to the build's, and writes its output and its dependency file. */
bool offcut_nvcc_unit_publish(const struct offcut_nvcc_unit *unit);

#endif
