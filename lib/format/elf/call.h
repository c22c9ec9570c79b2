/* The arguments of a call in host code, as far as they are constants. */
#ifndef OFFCUT_FORMAT_ELF_CALL_H
#define OFFCUT_FORMAT_ELF_CALL_H

#include "format/elf/index.h"

enum { OFFCUT_CALL_ARGUMENTS = 6 }; /* so many are passed in registers on every machine */

/* A number or an address. */
struct offcut_constant {
    bool is_known;
    uint64_t value;
    const char *name; /* of the symbol whose address it is, if a relocation says so; else NULL */
};

/* The address that a relocation in an object stands for, if its addend is short by `bias`. */
static inline struct offcut_constant offcut_constant_relocated(const struct offcut_relocation *relocation,
                                                               uint64_t bias)
{
    uint64_t offset = relocation->addend + bias;
    if (relocation->name && !relocation->target && offset)
        return (struct offcut_constant){ 0 };
    return (struct offcut_constant){ true, relocation->target + offset, offset ? NULL : relocation->name };
}

/* The pointer that is stored at the address. */
static inline struct offcut_constant offcut_constant_stored(const struct offcut_elf_index *index,
                                                            uint64_t address)
{
    const struct offcut_relocation *relocation = offcut_elf_index_relocation(index, address);
    return (struct offcut_constant){ true, offcut_elf_index_pointer(index, address),
                                     relocation ? relocation->name : NULL };
}

#endif
