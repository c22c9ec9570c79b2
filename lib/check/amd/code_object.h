/* What the parts of the examiner of AMD code objects share. */
#ifndef OFFCUT_CHECK_AMD_CODE_OBJECT_H
#define OFFCUT_CHECK_AMD_CODE_OBJECT_H

#include "check/calls.h"
#include "check/code.h"
#include "format/amd/code_object.h"
#include "format/amd/kernel_metadata.h"
#include "format/elf/elf.h"
#include "target/limits.h"

/* Of a kernel descriptor; amd_kernel.c has its layout. */
enum { OFFCUT_DESCRIPTOR_SIZE = 64, OFFCUT_DESCRIPTOR_ENTRY_AT = 16 };

struct offcut_amd_function {
    uint64_t address;
    struct offcut_span code;
    bool is_kernel;
};

struct offcut_amd_object {
    struct offcut_check *check;
    struct offcut_elf elf;
    struct offcut_code_object header;
    const struct offcut_amd_limits *limits; /* NULL if they are not known */
    struct offcut_symbols symbols;
    struct offcut_map globals;             /* defined ones, to their index */
    struct offcut_amd_function *functions; /* by address, each once; none unless it is linked */
    size_t function_count, function_capacity;
    struct offcut_calls calls; /* of `functions`, if fingerprints are wanted */
};

/* A symbol's bytes; empty if they do not lie in its section. */
struct offcut_span offcut_amd_symbol_bytes(const struct offcut_amd_object *object, const GElf_Sym *symbol);
/* The index of the function that starts there, or OFFCUT_NONE. */
uint32_t offcut_amd_function_at(const struct offcut_amd_object *object, uint64_t address);

/* amd_kernel.c: adds the kernel, and checks its metadata against its descriptor and the hardware. */
void offcut_amd_examine_kernel(struct offcut_amd_object *object,
                               const struct offcut_kernel_metadata *metadata);
/* amd_calls.c: fills object->calls. */
void offcut_amd_trace_calls(struct offcut_amd_object *object);

#endif
