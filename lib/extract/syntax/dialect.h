/* The flags of the user's compiler: which of them libclang gets, and what they change in the meaning of C. */
#ifndef OFFCUT_EXTRACT_SYNTAX_DIALECT_H
#define OFFCUT_EXTRACT_SYNTAX_DIALECT_H

#include "base/strv.h"

struct offcut_c_dialect {
    bool wraps;              /* signed arithmetic does */
    bool ignores_errno;      /* <math.h> need not set it */
    bool ignores_exceptions; /* nothing need raise the floating-point exception flags */
    bool reorders;           /* as OFFCUT_REORDER */
    bool inexact;            /* as OFFCUT_INEXACT */
    const char *obstacle;    /* a flag under which no device computes, or NULL */
};

/* `flags` ends with NULL, and is borrowed by the result. Adds the flags for libclang to *for_clang. */
struct offcut_c_dialect offcut_dialect_read(char *const *flags, struct offcut_strv *for_clang);

#endif
