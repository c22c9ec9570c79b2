/* Makes a HIP fat binary from code objects alone: their targets give the entry IDs. */
#ifndef OFFCUT_FORMAT_FATBIN_H
#define OFFCUT_FORMAT_FATBIN_H

#include "base/buf.h"
#include "format/compression.h"

struct offcut_fatbin_input {
    const char *name; /* for messages */
    struct offcut_span bytes;
};

/* Appends a bundle of an empty host entry and the inputs, in order. Refuses what a runtime could not load
 * or choose from: unlinked objects, repeated targets and ambiguous mixes of features. */
bool offcut_fatbin_create(const struct offcut_fatbin_input *inputs, size_t count,
                          struct offcut_compression how, struct offcut_buf *out, struct offcut_error *err);

#endif
