/* With -ffp-contract=fast, clang tells its back end to fuse every multiplication and addition that it can.
 * That is a language option, which "-x ir" ignores, and bitcode does not record it. It makes no difference to
 * code for a processor that has no fused instruction. */
#ifndef OFFCUT_DRIVER_CLANG_HOST_FUSION_H
#define OFFCUT_DRIVER_CLANG_HOST_FUSION_H

#include "driver/clang/plan/cc1.h"

/* Whether the job has that option, and its processor may have the instruction. */
bool offcut_job_may_fuse(const struct offcut_cc1 *cc1);
/* Whether it has the option, and some function may have the instruction, as by a `target` attribute. */
bool offcut_module_may_fuse(const struct offcut_cc1 *cc1, struct offcut_span bitcode);

#endif
