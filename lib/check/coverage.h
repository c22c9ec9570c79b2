/* Whether each group of images serves the GPUs and the runtimes of the options. */
#ifndef OFFCUT_CHECK_COVERAGE_H
#define OFFCUT_CHECK_COVERAGE_H

#include "check/check.h"

/* Once all files are examined. Sets each image's `is_chosen`, and each file's `needs`. */
void offcut_check_coverage(struct offcut_check *check);

#endif
