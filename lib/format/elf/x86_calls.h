/* The calls in x86-64 code, and those of their arguments that are constants. */
#ifndef OFFCUT_FORMAT_ELF_X86_CALLS_H
#define OFFCUT_FORMAT_ELF_X86_CALLS_H

#include "format/elf/call.h"

enum { OFFCUT_X86_REGISTERS = 16 };

struct offcut_x86_call {
    uint64_t address, end;
    const char *callee;
};

/* A search through one section. Set `at` to its start, and zero the rest. */
struct offcut_x86_search {
    uint64_t at;
    /* With -fno-plt, a function that is called often is kept in a register. */
    struct {
        const char *name;
        uint64_t last_use;
    } loaded[OFFCUT_X86_REGISTERS];
};

/* Finds the next call by name. Bytes that only look like a call may be among those found. */
bool offcut_x86_next_call(const struct offcut_elf_index *index, const struct offcut_section *section,
                          struct offcut_x86_search *search, struct offcut_x86_call *out);
/* The arguments that are passed in registers, as far as the instructions from `earliest` on show them. */
void offcut_x86_arguments(const struct offcut_elf_index *index, uint64_t earliest, uint64_t call,
                          struct offcut_constant out[OFFCUT_CALL_ARGUMENTS]);

#endif
