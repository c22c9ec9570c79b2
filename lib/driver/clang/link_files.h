/* The plan of a link names files that the driver, or hipcc around it, makes while it plans and removes when
 * it ends. These functions keep them. */
#ifndef OFFCUT_DRIVER_CLANG_LINK_FILES_H
#define OFFCUT_DRIVER_CLANG_LINK_FILES_H

#include "driver/clang/plan/plan.h"
#include "launch/launch.h"

/* Adds to the question for the plan, and to its environment, if a command with `args` may link. */
void offcut_link_files_prepare(const struct offcut_launch *launch, const struct offcut_strv *args,
                               struct offcut_strv *query, struct offcut_strv *env);
/* Once the plan is parsed: writes the file that its messages hold, and takes that out of them. */
bool offcut_link_files_restore_files(struct offcut_plan *plan, struct offcut_error *err);
/* The assembly source that embeds the fat binary; NULL if the plan has none. */
const char *offcut_link_files_script(const struct offcut_plan *plan);
/* After any question, once the plan is no longer needed. */
void offcut_link_files_remove_files(const struct offcut_launch *launch);

#endif
