/* Which containers hold the code of one source file, so that a runtime or a linker chooses among them. */
#ifndef OFFCUT_FORMAT_UNITS_H
#define OFFCUT_FORMAT_UNITS_H

#include "format/elf/elf.h"
#include "format/inventory.h"

/* What tells one source file's image from another's, in all of its targets; empty if it has no such mark. */
struct offcut_span offcut_unit_mark(struct offcut_span image);

/* Sets `unit` and `is_partial` in the containers from `first` on. They are those of one file or member, which
 * has these bytes and lies at `offset`; `host` is NULL unless that is a host ELF file. *is_doubtful is set if
 * `ld -r` may have joined source files that now count as one. */
bool offcut_units_assign(struct offcut_inventory *inventory, size_t first, struct offcut_span bytes,
                         size_t offset, const struct offcut_elf *host, bool *is_doubtful,
                         struct offcut_error *err);

#endif
