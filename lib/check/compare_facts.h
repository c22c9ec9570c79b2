/* The part of a comparison that is about device variables, strings and what the host registers. */
#ifndef OFFCUT_CHECK_COMPARE_FACTS_H
#define OFFCUT_CHECK_COMPARE_FACTS_H

#include "check/check.h"

/* With the same sources, a new variable or registration is a fault too, and so is a string that changed. Host
 * code whose registrations cannot be read then counts as not examined. */
enum offcut_strictness { OFFCUT_ANY_SOURCES, OFFCUT_SAME_SOURCES };

void offcut_compare_facts(struct offcut_check *check, const struct offcut_check *reference,
                          enum offcut_strictness strictness);

#endif
