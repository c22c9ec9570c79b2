/* The headers that a front end entered, with their depths, from clang's --show-includes. */
#ifndef OFFCUT_DRIVER_CLANG_PREAMBLE_INCLUSIONS_H
#define OFFCUT_DRIVER_CLANG_PREAMBLE_INCLUSIONS_H

#include "driver/clang/preamble/opening.h"

#define OFFCUT_INCLUSIONS_OPTION "--show-includes"

struct offcut_inclusions {
    struct offcut_strv paths; /* as a dependency file spells them */
    struct offcut_buf depths; /* a byte each; 1 for what the source includes */
};

/* Takes their lines out of the front end's standard output, whose arena they share. */
struct offcut_inclusions offcut_inclusions_take(struct offcut_buf *out);

/* The place of the header that a directive entered at that depth; the count if there is none. */
size_t offcut_inclusions_find(const struct offcut_inclusions *inclusions,
                              const struct offcut_directive *directive, unsigned depth);
/* The place after the header at `place` and all that it includes. */
size_t offcut_inclusions_skip(const struct offcut_inclusions *inclusions, size_t place);

#endif
