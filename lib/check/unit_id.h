/* The IDs that compilers put into names, to keep one unit's private kernels, variables and types from
 * another's: nvcc's module ID, and clang's CUID. */
#ifndef OFFCUT_CHECK_UNIT_ID_H
#define OFFCUT_CHECK_UNIT_ID_H

#include "check/check.h"
#include "check/names.h"

/* Reports the IDs that several units of `check` share, where the reference gives each its own. */
void offcut_unit_ids_compare(struct offcut_check *check, const struct offcut_check *reference);
/* Adds the IDs that are in any name of the check's files. */
void offcut_unit_ids_list(const struct offcut_check *check, struct offcut_set *out);

#endif
