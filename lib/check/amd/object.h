/* An AMD code object that is being examined, with its symbols and functions. */
#ifndef OFFCUT_CHECK_AMD_OBJECT_H
#define OFFCUT_CHECK_AMD_OBJECT_H

#include "check/calls.h"
#include "check/code.h"
#include "format/amd/code_object.h"
#include "format/amd/kernel_metadata.h"
#include "format/elf/elf.h"
#include "target/limits.h"

/* Of a kernel descriptor; kernel.c has its layout. */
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
/* Sorts `functions`. Aliases become one function, and none reaches into the next. */
void offcut_amd_order_functions(struct offcut_amd_object *object);
/* The index of the function that starts there, or OFFCUT_NONE. */
uint32_t offcut_amd_function_at(const struct offcut_amd_object *object, uint64_t address);

#endif
