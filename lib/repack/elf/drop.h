/* Takes sections out of an ELF file, or to another place in its table of sections, which renumbers the
 * others. */
#ifndef OFFCUT_REPACK_ELF_DROP_H
#define OFFCUT_REPACK_ELF_DROP_H

#include "repack/elf/edit.h"

/* Call once, after marking sections OFFCUT_CHANGE_DROP or `displaced`. Drops the relocations of the former
 * and the groups that they empty too, lists the latter by their addresses, and corrects every section index.
 * Symbols keep their own indexes: a local one in such a section becomes a nameless zero. Fails if anything
 * that stays needs something that goes. */
bool offcut_drop_sections(struct offcut_edit *edit, struct offcut_error *err);

#endif
