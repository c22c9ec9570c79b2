/* The jobs of one architecture: front end, split, parts, link. */
#ifndef OFFCUT_DRIVER_CLANG_DEVICE_H
#define OFFCUT_DRIVER_CLANG_DEVICE_H

#include "driver/clang/pipeline.h"

/* A mode's `start`, for a module that comes from a source file. */
bool offcut_device_compile(void *device);

/* For a module from elsewhere. The first adds the link to the description of the step's action. The second
 * adds the jobs that follow once `module` is written. */
void offcut_device_describe_link(struct offcut_device *device);
void offcut_device_add_back_end(struct offcut_device *device);

#endif
