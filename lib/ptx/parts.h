/* What the PTX join is given. */
#ifndef OFFCUT_PTX_PARTS_H
#define OFFCUT_PTX_PARTS_H

#include "base/buf.h"
#include "base/strv.h"

struct offcut_ptx_input {
    const char *name; /* for messages */
    struct offcut_span text;
};

struct offcut_ptx_join {
    const struct offcut_ptx_input *parts;
    size_t count;
    /* May be NULL. Names as the parts spell them, in the whole module's order: variables, functions and
     * declarations such as vprintf. Unknown names do no harm. */
    const struct offcut_strv *order;
};

#endif
