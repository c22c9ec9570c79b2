/* One entry of amdhsa.kernels, in an AMD code object's metadata. Unknown keys are passed over. */
#ifndef OFFCUT_FORMAT_AMD_KERNEL_METADATA_H
#define OFFCUT_FORMAT_AMD_KERNEL_METADATA_H

#include "base/buf.h"
#include "format/amd/msgpack_reader.h"

enum offcut_key {
    OFFCUT_KEY_KERNARG_SIZE,
    OFFCUT_KEY_KERNARG_ALIGN,
    OFFCUT_KEY_LDS,
    OFFCUT_KEY_SCRATCH,
    OFFCUT_KEY_WAVE_SIZE,
    OFFCUT_KEY_SGPRS,
    OFFCUT_KEY_VGPRS,
    OFFCUT_KEY_THREADS,
    OFFCUT_KEY_FIRST_OPTIONAL,
    OFFCUT_KEY_AGPRS = OFFCUT_KEY_FIRST_OPTIONAL,
    OFFCUT_KEY_SGPR_SPILLS,
    OFFCUT_KEY_VGPR_SPILLS,
    OFFCUT_KEY_DYNAMIC_STACK,
    OFFCUT_KEY_WGP_MODE,
    OFFCUT_KEY_COUNT,
};

/* The value of a key that is missing, or is not a number below this. */
#define OFFCUT_ABSENT UINT32_MAX

struct offcut_kernel_argument {
    uint32_t offset, size;
    struct offcut_span kind;
};

/* Zero-initialise to start, use it for any number of kernels, and free `arguments`. */
struct offcut_kernel_metadata {
    struct offcut_span name, symbol;
    uint32_t values[OFFCUT_KEY_COUNT];
    bool has_required_size; /* of its workgroups */
    struct offcut_kernel_argument *arguments;
    size_t argument_count, capacity;
};

/* Takes the next kernel from a note's `kernels`. False only when memory runs out. */
bool offcut_kernel_metadata_take(struct offcut_pack_reader *in, struct offcut_kernel_metadata *out);
/* Such as ".vgpr_count". */
const char *offcut_key_name(enum offcut_key key);

#endif
