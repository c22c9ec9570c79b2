/* Relocatable device code. A compile ends with bitcode, which the plan's own job makes and the cache keeps.
 * The link then has lld resolve symbols, and splits the module that its passes would get. That module stands
 * for all inputs in the cache key, whichever objects, archives and members they were. */
#ifndef OFFCUT_DRIVER_CLANG_RELOCATABLE_H
#define OFFCUT_DRIVER_CLANG_RELOCATABLE_H

#include "driver/clang/pipeline.h"

/* A mode's `deliver` for the compile, and its `start` for the link. */
bool offcut_relocatable_deliver(void *unit);
bool offcut_relocatable_link(void *device);

#endif
