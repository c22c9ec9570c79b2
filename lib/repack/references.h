/* Finds what refers to the containers of an x86-64 host file. */
#ifndef OFFCUT_REPACK_REFERENCES_H
#define OFFCUT_REPACK_REFERENCES_H

#include "repack/host_file.h"

/* Fills holder->links. Needs the sites, but not yet their slots. */
bool offcut_references_find_wrappers(struct offcut_holder *holder, struct offcut_error *err);
/* Holds each slot that anything but a wrapper refers to, and fills holder->movable. */
bool offcut_references_hold_others(struct offcut_holder *holder, struct offcut_error *err);

struct offcut_symbol_table {
    struct offcut_span symbols, wide_indexes; /* the second is there with more than 65279 sections */
    size_t count;
};

/* Empty unless the section is a symbol table. */
struct offcut_symbol_table offcut_symbol_table_of(const struct offcut_elf *elf, size_t section);
/* Reads a symbol, and returns the index of the section that defines it, or 0. */
size_t offcut_symbol_section(const struct offcut_symbol_table *table, size_t index, Elf64_Sym *out);
/* The same for the site, or holder->site_count. */
size_t offcut_symbol_site(const struct offcut_holder *holder, const struct offcut_symbol_table *table,
                          size_t index, Elf64_Sym *out);

#endif
