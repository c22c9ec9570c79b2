/* Which HIP runtime a compile is for, and so how its fat binary may be compressed. */
#ifndef OFFCUT_DRIVER_CLANG_HIP_RUNTIME_H
#define OFFCUT_DRIVER_CLANG_HIP_RUNTIME_H

#include "driver/clang/plan/recipe.h"
#include "exec/build.h"

struct offcut_hip_runtime {
    unsigned release;           /* as OFFCUT_ROCM() gives it; 0 if unknown */
    struct offcut_strv folders; /* where it is installed, for offcut_comgr_probe() */
};

/* These two add to *out, whose folders are in an arena. The first goes by the hip/hip_version.h that
 * the job would include, and the second by the real name of the libamdhip64.so that a host link would take.
 */
void offcut_hip_runtime_of_compile(const struct offcut_cc1 *cc1, struct offcut_hip_runtime *out);
void offcut_hip_runtime_of_link(const struct offcut_strv *job, struct offcut_hip_runtime *out);

/* For jobs. With `runtime` NULL, the unit's headers tell. `declined` says that the command line has
 * --no-offload-compress. May add to the build's warnings. */
struct offcut_compression offcut_hip_runtime_compression(struct offcut_build *build,
                                                         const struct offcut_unit_recipe *unit,
                                                         const struct offcut_hip_runtime *runtime,
                                                         bool declined);

#endif
