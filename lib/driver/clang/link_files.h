/* The plan of a link names files that the driver, or hipcc around it, makes while it plans and removes when
 * it ends. These functions keep them. */
#ifndef OFFCUT_DRIVER_CLANG_LINK_FILES_H
#define OFFCUT_DRIVER_CLANG_LINK_FILES_H

#include "driver/clang/plan/plan.h"
#include "driver/dry_run.h"

/* Adds to the dry run, if the command may link. */
void offcut_link_files_prepare(struct offcut_dry_run *dry_run);
/* Once the plan is parsed: writes the file that its messages hold, and takes that out of them. */
bool offcut_link_files_restore(struct offcut_build *build, struct offcut_plan *plan);
/* The assembly source that embeds the fat binary; NULL if the plan has none. */
const char *offcut_link_files_script(const struct offcut_plan *plan);
/* After any dry run, once the plan is no longer needed. */
void offcut_link_files_remove(struct offcut_build *build);

#endif
