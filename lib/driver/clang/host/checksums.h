/* DWARF 5 has the MD5 of each source file, so any edit changes the host's bitcode and its object. The back
 * end only copies these checksums into the line table. They are therefore left out of its key, and a cached
 * object gets the new ones. */
#ifndef OFFCUT_DRIVER_CLANG_HOST_CHECKSUMS_H
#define OFFCUT_DRIVER_CLANG_HOST_CHECKSUMS_H

#include "base/buf.h"

struct offcut_checksums {
    struct offcut_buf values;  /* in hexadecimal, in the bitcode's order */
    struct offcut_buf offsets; /* where they were; it belongs in the key */
};

/* Moves the checksums to *out, and leaves zeros in the bitcode. */
void offcut_checksums_take(struct offcut_buf *bitcode, struct offcut_checksums *out);
/* Makes an object that was compiled with the values `before` into the one for `now`. Its debug information
 * must not be compressed. False, with the object spoilt, if one of those that differ was no mere checksum. */
bool offcut_checksums_replace(struct offcut_buf *object, struct offcut_span before, struct offcut_span now);

#endif
