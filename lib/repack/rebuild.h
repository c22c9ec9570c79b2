/* Puts a file together again around its repacked containers. */
#ifndef OFFCUT_REPACK_REBUILD_H
#define OFFCUT_REPACK_REBUILD_H

#include "repack/elf/segments.h"
#include "repack/input_file.h"

/* Fills the empty *out, which borrows from the file, and sets each slot's new offset and size. */
bool offcut_rebuild(struct offcut_input_file *file, struct offcut_pieces *out,
                    struct offcut_fit_losses *losses, struct offcut_error *err);

#endif
