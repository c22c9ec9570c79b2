/* The IDs that compilers put into names, to keep one unit's private kernels, variables and types from
 * another's: nvcc's module ID, and clang's CUID. */
#ifndef OFFCUT_CHECK_UNIT_ID_H
#define OFFCUT_CHECK_UNIT_ID_H

#include "check/check.h"

#define OFFCUT_CUID_PREFIX "__hip_cuid_"

/* The first ID in a symbol's name; empty if there is none. */
struct offcut_span offcut_unit_id_in(struct offcut_span name);
/* clang's ID with the word before it, as in ".static.1f2e"; empty, at the name's end, if there is none. */
struct offcut_span offcut_unit_id_clang_mark(struct offcut_span name);

/* Reports the IDs that several units of `check` share, where the reference gives each its own. */
void offcut_unit_ids_compare(struct offcut_check *check, const struct offcut_check *reference);
/* Adds the IDs that are in any name of the check's files. */
void offcut_unit_ids_list(const struct offcut_check *check, struct offcut_set *out);

#endif
