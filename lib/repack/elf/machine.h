/* What differs between the hosts whose files repack rewrites. */
#ifndef OFFCUT_REPACK_ELF_MACHINE_H
#define OFFCUT_REPACK_ELF_MACHINE_H

#include "repack/elf/code_search.h"

struct offcut_machine {
    unsigned number;
    uint64_t largest_page;
    uint32_t pointer, relative; /* the relocations for 64 bits: from a symbol, and from the file's base */
    /* The addend of such a relocation in code is short by between once and twice this. */
    uint64_t (*bias_of)(uint32_t relocation);
    void (*search_code)(const struct offcut_code_search *s, const struct offcut_section *section);
};

/* NULL for any other host, and for device code. */
const struct offcut_machine *offcut_machine_of(const struct offcut_elf *elf);

#endif
