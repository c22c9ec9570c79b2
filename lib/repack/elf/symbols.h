/* An ELF file's symbol tables, read in place. */
#ifndef OFFCUT_REPACK_ELF_SYMBOLS_H
#define OFFCUT_REPACK_ELF_SYMBOLS_H

#include "format/elf/elf.h"

struct offcut_symbol_table {
    struct offcut_span symbols, wide_indexes; /* the second is there with more than 65279 sections */
    size_t count;
};

/* Empty unless the section is a symbol table. */
struct offcut_symbol_table offcut_symbol_table_of(const struct offcut_elf *elf, size_t section);
/* Reads a symbol, and returns the index of the section that defines it, or 0. */
size_t offcut_symbol_section(const struct offcut_symbol_table *table, size_t index, Elf64_Sym *out);

#endif
