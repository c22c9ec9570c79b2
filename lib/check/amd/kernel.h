/* One kernel of an AMD code object. */
#ifndef OFFCUT_CHECK_AMD_KERNEL_H
#define OFFCUT_CHECK_AMD_KERNEL_H

#include "check/amd/object.h"

/* Adds the kernel, and checks its metadata against its descriptor and the hardware. */
void offcut_amd_examine_kernel(struct offcut_amd_object *object,
                               const struct offcut_kernel_metadata *metadata);

#endif
