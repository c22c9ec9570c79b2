/* Finds what refers to the containers of a host file, whose machine offcut_machine_of() knows. */
#ifndef OFFCUT_REPACK_REFERENCES_H
#define OFFCUT_REPACK_REFERENCES_H

#include "repack/elf/symbols.h"
#include "repack/input_file.h"

/* Fills file->links. Needs the sites, but not yet their slots. */
bool offcut_references_find_wrappers(struct offcut_input_file *file, struct offcut_error *err);
/* Holds each slot that anything but a wrapper refers to, and fills file->movable. */
bool offcut_references_hold_others(struct offcut_input_file *file, struct offcut_error *err);

/* Reads a symbol, and returns the index of the site that defines it, or file->site_count. */
size_t offcut_symbol_site(const struct offcut_input_file *file, const struct offcut_symbol_table *table,
                          size_t index, Elf64_Sym *out);

#endif
