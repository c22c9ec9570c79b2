/* clang deprecates some of its own macros, such as __AMDGCN_WAVEFRONT_SIZE, with pragmas that a precompiled
 * header does not keep. So a front end that uses one is given them again. */
#ifndef OFFCUT_DRIVER_CLANG_PREAMBLE_DEPRECATIONS_H
#define OFFCUT_DRIVER_CLANG_PREAMBLE_DEPRECATIONS_H

#include "driver/clang/preamble/front_end.h"

/* Appends those pragmas, as they stand in clang's own text. `path` is as for offcut_front_end_run(). */
bool offcut_deprecations_find(const struct offcut_front_end *front_end, const char *path,
                              const struct offcut_strv *predefined, struct offcut_buf *out,
                              struct offcut_error *err);
/* The file that holds them, in the scratch folder. */
const char *offcut_deprecations_path(const struct offcut_front_end *front_end);
/* Writes that, and adds the options that give it to a front end. */
bool offcut_deprecations_pass(const struct offcut_front_end *front_end, struct offcut_span pragmas,
                              struct offcut_strv *arguments);

#endif
