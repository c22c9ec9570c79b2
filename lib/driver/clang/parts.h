/* Splits an architecture's module, and has each part compiled. */
#ifndef OFFCUT_DRIVER_CLANG_PARTS_H
#define OFFCUT_DRIVER_CLANG_PARTS_H

#include "driver/clang/pipeline.h"

/* A job: adds an action for each part of the device's module, unless the vendor wants it whole. */
bool offcut_parts_split(void *device);
/* Once they are compiled or fetched: whether what the split assumed of function pointers is true. */
bool offcut_parts_are_confirmed(const struct offcut_device *device);

#endif
