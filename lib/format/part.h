/* A compiled part: a relocatable AMD GPU object. */
#ifndef OFFCUT_FORMAT_PART_H
#define OFFCUT_FORMAT_PART_H

#include "base/error.h"

#include <stddef.h>

/* Readies a part for linking with others, in place. A part is compiled inside an empty HIP file, for which
 * clang 19 and later define a unit ID with no digits, "__hip_cuid_"; that symbol is taken out. */
bool offcut_part_prepare(char *object, size_t size, struct offcut_error *err);

#endif
