/* The new driver leaves device links to clang-linker-wrapper, so its plan does not show them. Offcut runs
 * that job twice, both times without a device linker: to learn the links and get their inputs, and then to
 * link the host with the fat binary that Offcut has made. See shim.h. */
#ifndef OFFCUT_DRIVER_CLANG_LINKER_WRAPPER_H
#define OFFCUT_DRIVER_CLANG_LINKER_WRAPPER_H

#include "driver/clang/plan/plan.h"
#include "exec/build.h"

/* Earlier wrappers may optimise in their own process. */
enum { OFFCUT_FIRST_WRAPPER = 21 };

/* Fills *out with the device jobs in what the wrapper printed when it was asked for
 * them. `folder` held its temporary files. */
bool offcut_linker_wrapper_read_log(struct offcut_arena *arena, struct offcut_span log, const char *folder,
                                    struct offcut_plan *out, struct offcut_error *err);

/* These are for jobs, and give up on failure. `number` is distinct for each job of the build. */

/* Fills *out with the jobs that the old driver would list: an lld for each architecture, then the bundler.
 * It has none if there is no HIP code to link. Unless `commands` is NULL, it gets a line for each program
 * that the wrapper ran, which starts with a space and that program in quotes, and does not name the scratch
 * folder. */
bool offcut_linker_wrapper_ask(struct offcut_build *build, const struct offcut_strv *job, size_t number,
                               struct offcut_plan *out, struct offcut_buf *commands);
/* The same from those lines, for a wrapper with one input and no space in an argument. Only the drivers that
 * it would run are asked, as queries. *out has no jobs if their answers are of no use. */
bool offcut_linker_wrapper_replay(struct offcut_build *build, struct offcut_span commands, size_t number,
                                  struct offcut_plan *out);
/* Runs the job. The file `fat_binary`, which is in the scratch folder, is moved. */
bool offcut_linker_wrapper_finish(struct offcut_build *build, const struct offcut_strv *job, size_t number,
                                  const char *fat_binary);

#endif
