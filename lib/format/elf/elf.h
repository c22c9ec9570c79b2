/* A 64-bit little-endian ELF file in memory, decoded by libelf, with every section checked to lie inside it.
 */
#ifndef OFFCUT_FORMAT_ELF_ELF_H
#define OFFCUT_FORMAT_ELF_ELF_H

#include "base/bytes.h"
#include "base/error.h"

#include <gelf.h>
#include <stddef.h>

/* Sets one field of the ELF structure that starts at `record`. */
#define OFFCUT_ELF_STORE(record, type, field, value) \
    offcut_store_le((record) + offsetof(type, field), sizeof((type *)0)->field, value)

/* Reads one. */
#define OFFCUT_ELF_LOAD(record, type, field) \
    offcut_load_le((record) + offsetof(type, field), sizeof((type *)0)->field)

struct offcut_section {
    GElf_Shdr header;
    const char *name;
    struct offcut_span bytes; /* empty for a section that takes no room in the file */
};

struct offcut_elf {
    Elf *handle;
    struct offcut_span bytes; /* up to the last byte that a header accounts for */
    GElf_Ehdr header;
    struct offcut_section *sections;
    size_t section_count, segment_count;
};

bool offcut_elf_detect(struct offcut_span bytes);
/* The e_machine of a little-endian ELF file, or EM_NONE for other bytes. */
unsigned offcut_elf_machine(struct offcut_span bytes);
/* Borrows `bytes`, which may go on past the ELF file. Close *out after a failure too. */
bool offcut_elf_open(struct offcut_span bytes, struct offcut_elf *out, struct offcut_error *err);
void offcut_elf_close(struct offcut_elf *elf);

/* A section's contents in the form that gelf_getsym() and its kin take. NULL if they are malformed. */
Elf_Data *offcut_elf_data(const struct offcut_elf *elf, size_t section);
/* Where a section's or a segment's header lies in the file. */
size_t offcut_elf_section_header_at(const struct offcut_elf *elf, size_t section);
size_t offcut_elf_segment_header_at(const struct offcut_elf *elf, size_t segment);

/* The first section of that name, or NULL; and its contents, which are empty if there is none. */
const struct offcut_section *offcut_elf_section(const struct offcut_elf *elf, const char *name);
struct offcut_span offcut_elf_contents(const struct offcut_elf *elf, const char *name);

/* A symbol table, read in place and at any alignment. */
struct offcut_symbols {
    struct offcut_span table, names;
    size_t count;
    size_t allowance; /* of name bytes still to be read: many symbols may point into one long name */
};

/* Finds the table of type SHT_SYMTAB or SHT_DYNSYM. A file without one has no symbols. */
bool offcut_elf_symbols(const struct offcut_elf *elf, unsigned type, struct offcut_symbols *out,
                        struct offcut_error *err);
GElf_Sym offcut_elf_symbol(const struct offcut_symbols *symbols, size_t index);
/* The name is followed by a NUL. Reading every name a few times is within the allowance. */
bool offcut_elf_symbol_name(struct offcut_symbols *symbols, const GElf_Sym *symbol, struct offcut_span *out,
                            struct offcut_error *err);

#endif
