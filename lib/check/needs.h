/* The oldest runtimes that load a file. */
#ifndef OFFCUT_CHECK_NEEDS_H
#define OFFCUT_CHECK_NEEDS_H

#include "check/groups.h"

/* Raises the `needs` of the group's files, and reports it if the oldest runtime of the options is too old.
 * The images for the GPUs of the options must have been chosen. */
void offcut_needs_check(struct offcut_check *check, struct offcut_group group);
/* Raises them for the images that are in no group. What loads those is unknown, so nothing is reported. */
void offcut_needs_add_unplaced(struct offcut_check *check);

/* Whether the code is newer than this release's tables, so that no runtime is known to be new enough. */
bool offcut_need_is_lower_bound(enum offcut_vendor vendor, unsigned version);
/* "6.2" or "580". */
struct offcut_arch_name offcut_need_number(enum offcut_vendor vendor, unsigned version);
/* "ROCm 6.2", "driver 580" or "a driver newer than 615". */
struct offcut_arch_name offcut_need_name(enum offcut_vendor vendor, unsigned version);

#endif
