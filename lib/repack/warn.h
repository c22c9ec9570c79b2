/* Says what repack left undone, so that no one takes a file for smaller or cleaner than it is. */
#ifndef OFFCUT_REPACK_WARN_H
#define OFFCUT_REPACK_WARN_H

#include "base/file.h"
#include "repack/elf/segments.h"
#include "repack/input_file.h"

/* Adds a line for each kind of device code in the file that will not be examined. */
void offcut_warn_unexamined(const struct offcut_input_file *file, const struct offcut_view *view,
                            struct offcut_strv *warnings);
void offcut_warn_shortfalls(unsigned traits, const struct offcut_fit_losses *losses,
                            struct offcut_strv *warnings);

#endif
