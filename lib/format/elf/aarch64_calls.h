/* The calls in AArch64 code, and those of their arguments that are constants. */
#ifndef OFFCUT_FORMAT_ELF_AARCH64_CALLS_H
#define OFFCUT_FORMAT_ELF_AARCH64_CALLS_H

#include "format/elf/aarch64.h"
#include "format/elf/call.h"

struct offcut_aarch64_call {
    const char *callee;
    struct offcut_constant arguments[OFFCUT_CALL_ARGUMENTS];
};

enum { OFFCUT_AARCH64_SPILLS = 128 };

/* A search through one section. Zero-initialise to start. */
struct offcut_aarch64_search {
    size_t at;
    struct offcut_constant registers[OFFCUT_AARCH64_REGISTERS];
    /* Without optimisation, clang keeps a constant on the stack if it needs it again after a call. */
    struct offcut_aarch64_spill {
        unsigned base;
        uint64_t offset, era; /* It is valid in its era only. */
        struct offcut_constant value;
    } spills[OFFCUT_AARCH64_SPILLS];
    uint64_t era;
};

/* Finds the next call or jump to a function that has a name. */
bool offcut_aarch64_next_call(const struct offcut_elf_index *index, const struct offcut_section *section,
                              struct offcut_aarch64_search *search, struct offcut_aarch64_call *out);

#endif
