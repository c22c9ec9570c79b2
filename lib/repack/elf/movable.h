/* The sections that follow the program header table, and that can have another address: notes, the name of
 * the interpreter, and the dynamic loader's tables. Only program headers and the dynamic section lead to
 * them.
 */
#ifndef OFFCUT_REPACK_ELF_MOVABLE_H
#define OFFCUT_REPACK_ELF_MOVABLE_H

#include "format/elf/elf.h"

enum { OFFCUT_MAX_MOVABLE = 32 };

struct offcut_movable {
    size_t sections[OFFCUT_MAX_MOVABLE]; /* in the order of their addresses, with no other between them */
    size_t count;
    uint64_t begin, end; /* addresses that enclose them */
};

/* Lists them by their kinds. What the host refers to must then be pinned. */
struct offcut_movable offcut_movable_find(const struct offcut_elf *elf);
/* Ends the list before the section that holds this address, if that is a note, or starts less than `reach`
 * bytes before it. */
void offcut_movable_pin(struct offcut_movable *movable, const struct offcut_elf *elf, uint64_t address,
                        uint64_t reach);

/* Whether an entry of the dynamic section with this tag holds the address of a section of this type. */
bool offcut_tag_leads_to(uint64_t tag, uint32_t section_type);

#endif
