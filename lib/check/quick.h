/* The checks that one piece of code can be given by itself, for a tool that has just made it. */
#ifndef OFFCUT_CHECK_QUICK_H
#define OFFCUT_CHECK_QUICK_H

#include "check/check.h"

/* Takes a code object or a cubin. On false, *err has the first error that offcut-check would report. */
bool offcut_check_quickly(struct offcut_span code, struct offcut_error *err);

/* What a check of the file for these GPUs, of which there may be none, gives as its `needs`. */
bool offcut_needs_of_file(const char *path, struct offcut_targets gpus, uint64_t limit,
                          struct offcut_need out[2], struct offcut_error *err);

#endif
