/* An ELF file's symbols and relocations by address, for a reader that follows pointers. Objects and cubins
 * have no addresses, so there each section is given a range of its own. */
#ifndef OFFCUT_FORMAT_ELF_INDEX_H
#define OFFCUT_FORMAT_ELF_INDEX_H

#include "format/elf/elf.h"

/* A defined symbol that names code or data. */
struct offcut_elf_definition {
    uint64_t address, size;
    const char *name;
    const struct offcut_section *section;
    unsigned char type, binding, other;
};

struct offcut_relocation {
    uint64_t address;
    uint32_t type;
    const char *name; /* of its symbol; NULL if that is a section, or if it has none */
    uint64_t target;  /* the symbol's address; 0 if it is undefined, or if there is none */
    uint64_t addend;
};

struct offcut_elf_index {
    struct offcut_elf elf;
    bool is_linked; /* so that addresses are the file's own, and the relocations the loader's */
    struct offcut_elf_definition *definitions; /* of .symtab, or else of .dynsym; by address */
    struct offcut_relocation *relocations;     /* in what is loaded; by address */
    struct offcut_loaded_section *loaded;
    size_t definition_count, relocation_count, loaded_count;
};

/* Borrows `bytes`. Close *out after a failure too. */
bool offcut_elf_index_open(struct offcut_span bytes, struct offcut_elf_index *out, struct offcut_error *err);
void offcut_elf_index_close(struct offcut_elf_index *index);

uint64_t offcut_elf_index_start(const struct offcut_elf_index *index, const struct offcut_section *section);
/* The loaded section that holds the address, or NULL. */
const struct offcut_section *offcut_elf_index_section(const struct offcut_elf_index *index, uint64_t address);
/* At most `size` bytes from the address on; fewer where its section's contents end. */
struct offcut_span offcut_elf_index_bytes(const struct offcut_elf_index *index, uint64_t address,
                                          uint64_t size);
/* The definition that holds the address or starts there, or NULL. Of aliases it is always the same one. */
const struct offcut_elf_definition *offcut_elf_index_definition(const struct offcut_elf_index *index,
                                                                uint64_t address);
/* The place in `relocations` of the first one at or after the address. */
size_t offcut_elf_index_first_relocation(const struct offcut_elf_index *index, uint64_t address);
/* The one at the address, or NULL. */
const struct offcut_relocation *offcut_elf_index_relocation(const struct offcut_elf_index *index,
                                                            uint64_t address);
/* Where the pointer that is stored at the address leads; 0 if that is not in this file. */
uint64_t offcut_elf_index_pointer(const struct offcut_elf_index *index, uint64_t address);

#endif
