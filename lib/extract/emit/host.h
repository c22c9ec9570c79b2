/* The host file: generated code, then the source itself with a call in front of each extracted loop. No line
 * of the source moves. */
#ifndef OFFCUT_EXTRACT_EMIT_HOST_H
#define OFFCUT_EXTRACT_EMIT_HOST_H

#include "extract/emit/adaptor.h"
#include "extract/emit/edits.h"

struct offcut_host_parts {
    const char *path;
    struct offcut_span source, kernels;
    const struct offcut_buf *modules; /* one for each adaptor */
    unsigned targets;                 /* those that have kernels */
    struct offcut_edits *edits;
};

/* Adds the whole file to *out. */
void offcut_host_file(const struct offcut_host_parts *parts, struct offcut_buf *out);

#endif
