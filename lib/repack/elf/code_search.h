/* Finds the addresses that the code of a linked file refers to, of which the linker has left no record. */
#ifndef OFFCUT_REPACK_ELF_CODE_SEARCH_H
#define OFFCUT_REPACK_ELF_CODE_SEARCH_H

#include "format/elf/elf.h"

/* Where chance matches would be common, only a reference this near a container's start counts. */
enum { OFFCUT_HEADER_REACH = 64 };

/* What the search tells its owner. */
struct offcut_code_search {
    const struct offcut_elf *elf;
    void *owner;
    /* It counts within `reach` bytes of an item's start. An address that is not read may be a section's end.
     */
    void (*refer)(void *owner, uint64_t address, uint64_t reach, bool may_be_end);
    /* Whether a reference into the range would make any difference. */
    bool (*matters)(void *owner, uint64_t address, uint64_t size);
    /* The code may refer to any part of the range. */
    void (*refer_to_range)(void *owner, uint64_t address, uint64_t size);
};

void offcut_x86_search_code(const struct offcut_code_search *s, const struct offcut_section *section);
void offcut_aarch64_search_code(const struct offcut_code_search *s, const struct offcut_section *section);

#endif
