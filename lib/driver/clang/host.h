/* The host compile. An edit to device code leaves the host's IR as it was, so that keys the back end. */
#ifndef OFFCUT_DRIVER_CLANG_HOST_H
#define OFFCUT_DRIVER_CLANG_HOST_H

#include "driver/clang/step.h"

/* For tasks, after the step has missed the cache: runs it with `arguments` added, which name what it embeds.
 * If it passes, the step is complete and stored, with the job's output as its result. */
enum offcut_step_end offcut_host_compile(struct offcut_step *step, const struct offcut_digest *compiler,
                                         const struct offcut_strv *arguments);

#endif
