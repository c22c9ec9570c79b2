/* Fits sections of a new size into the segments of an executable or a shared library. */
#ifndef OFFCUT_REPACK_ELF_SEGMENTS_H
#define OFFCUT_REPACK_ELF_SEGMENTS_H

#include "repack/elf/edit.h"
#include "repack/elf/movable.h"

enum { OFFCUT_MAX_SITES = 16 };

struct offcut_resize {
    size_t section; /* its new contents are in the edit */
    bool pinned;    /* it must keep its address */
};

/* What could not be had. */
struct offcut_fit_losses {
    uint64_t unfreed;       /* bytes that stay in the file for want of room for a program header */
    uint64_t before_held;   /* and because a container behind them keeps its address */
    uint64_t for_alignment; /* and because segments are aligned to more than a page */
};

/* Edits the program headers, and sets each section's change. One that outgrows its place gets a new address,
 * and so may the movable ones; no other section's address changes. Takes from 1 to OFFCUT_MAX_SITES sections.
 */
bool offcut_segments_fit(struct offcut_edit *edit, const struct offcut_resize *resizes, size_t count,
                         const struct offcut_movable *movable, struct offcut_fit_losses *losses,
                         struct offcut_error *err);

#endif
