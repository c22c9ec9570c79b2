/* One build against another: kernels, device variables, what the host registers, and the IDs of units. */
#ifndef OFFCUT_CHECK_COMPARE_H
#define OFFCUT_CHECK_COMPARE_H

#include "check/compare_facts.h"

/* Both were examined with fingerprints. If the options name GPUs, only code that runs on one of them counts.
 * What could not be read of the reference is reported too. */
void offcut_check_compare(struct offcut_check *check, const struct offcut_check *reference);

void offcut_check_compare_as(struct offcut_check *check, const struct offcut_check *reference,
                             enum offcut_strictness strictness);

#endif
