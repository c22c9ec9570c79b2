/* One build against another: kernels, device variables, what the host registers, and the IDs of units. */
#ifndef OFFCUT_CHECK_COMPARE_H
#define OFFCUT_CHECK_COMPARE_H

#include "check/check.h"

/* Both were examined with fingerprints. If the options name GPUs, only code that runs on one of them counts.
 * What could not be read of the reference is reported too. */
void offcut_check_compare(struct offcut_check *check, const struct offcut_check *reference);

/* With the same sources, a new variable or registration is a fault too, and so is a string that changed. Host
 * code whose registrations cannot be read then counts as not examined. */
enum offcut_strictness { OFFCUT_ANY_SOURCES, OFFCUT_SAME_SOURCES };
void offcut_check_compare_as(struct offcut_check *check, const struct offcut_check *reference,
                             enum offcut_strictness strictness);

/* For the parts of the comparison. */

void offcut_compare_facts(struct offcut_check *check, const struct offcut_check *reference,
                          enum offcut_strictness strictness);
/* Whether an image of either build counts. */
bool offcut_compare_wants(const struct offcut_check *check, const struct offcut_image *image);
/* The same place as in `from`, in texts and names of `check`. */
struct offcut_spot offcut_compare_spot(struct offcut_check *check, const struct offcut_check *from,
                                       struct offcut_spot spot);

#endif
