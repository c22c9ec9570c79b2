/* Whether all targets of a bundle have the same kernels, with the same arguments. */
#ifndef OFFCUT_CHECK_CONSISTENCY_H
#define OFFCUT_CHECK_CONSISTENCY_H

#include "check/check.h"

/* Reports kernels that only some targets have, and arguments that differ between them. */
void offcut_check_consistency(struct offcut_check *check);

#endif
