/* Which job of a plan writes which side file: a file beside the result, such as a .dwo or a .gcno. */
#ifndef OFFCUT_DRIVER_CLANG_PLAN_SIDE_FILES_H
#define OFFCUT_DRIVER_CLANG_PLAN_SIDE_FILES_H

#include "driver/clang/plan/cc1.h"
#include "driver/clang/plan/plan.h"

/* Sets the `fate` of every side file, and points the options in each `front_end` at a scratch file.
 * `compiles` has one item for each job. */
void offcut_side_files_assign(const struct offcut_plan *plan, struct offcut_cc1 *compiles);

/* The first side file of the job that has this fate; NULL if there is none. */
const struct offcut_side_file *offcut_side_files_find(const struct offcut_cc1 *cc1,
                                                      enum offcut_side_fate fate);

#endif
