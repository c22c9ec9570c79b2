/* What repack asks of a file before it reads it to be rewritten. */
#ifndef OFFCUT_REPACK_DETECT_H
#define OFFCUT_REPACK_DETECT_H

#include "base/strv.h"

enum offcut_holding {
    OFFCUT_HOLDS_NOTHING,
    OFFCUT_HOLDS_PACKED,     /* it is an archive or a package, which may hold anything */
    OFFCUT_HOLDS_UNEXAMINED, /* what may be device code, but nothing that can be repacked */
    OFFCUT_HOLDS_CODE,
};

/* For a file of any kind, in a folder or a wheel. If it is packed or unexamined, adds a warning that starts
 * with `name`. */
bool offcut_detect_code(struct offcut_span bytes, const char *name, uint64_t limit, enum offcut_holding *out,
                        struct offcut_strv *warnings, struct offcut_error *err);
/* Fails if the file's architectures cannot be chosen, because it joins several source files. */
bool offcut_require_separate_units(struct offcut_span bytes, struct offcut_error *err);

#endif
