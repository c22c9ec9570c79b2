/* Makes the program header table longer where it is, by moving the sections that follow it. */
#ifndef OFFCUT_REPACK_ELF_HEADER_TABLE_H
#define OFFCUT_REPACK_ELF_HEADER_TABLE_H

#include "repack/elf/edit.h"
#include "repack/elf/movable.h"

struct offcut_table_request {
    size_t entries;    /* unused ones that it must have */
    bool adds_segment; /* one of them is for the added segment */
    uint64_t worth;    /* no section that is larger goes there to make room */
};

/* Appends PT_NULL entries as needed. If it relocates a section, there is an entry for the added segment too.
 * False if there is no room, and then nothing has changed. */
bool offcut_header_table_grow(struct offcut_edit *edit, const struct offcut_movable *movable,
                              struct offcut_table_request request);
/* When the added segment has its address: makes the dynamic section and the symbols follow what has moved. */
bool offcut_header_table_finish(struct offcut_edit *edit, const struct offcut_movable *movable,
                                struct offcut_error *err);

#endif
