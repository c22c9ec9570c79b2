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
    /* May be NULL. The module compiled with a placeholder for every kernel. It gives the order, and each of
     * its kernels, variables and visible functions is in the output. */
    const struct offcut_ptx_input *outline;
    /* May be NULL. A kernel whose body has this text is a placeholder, and is dropped. */
    const char *absent;
    /* May be NULL, and is not used with an outline. Names as the parts spell them, in the whole module's
     * order: variables, functions and declarations such as vprintf. Unknown names do no harm. */
    const struct offcut_strv *order;
    /* The parts' compiler had static shared variables in view. It drops the stores to one that it sees no
     * reader of, and that reader may be a function which the part calls through a pointer. Parts that deal in
     * function pointers must then know the same targets. */
    bool optimises_shared;
    /* May be NULL. Gets `count` numbers: for each part, the lowest part that it must be compiled with. */
    uint32_t *groups;
};

#endif
