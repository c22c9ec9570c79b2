/* Text to insert into the source, collected in any order. */
#ifndef OFFCUT_EXTRACT_EMIT_EDITS_H
#define OFFCUT_EXTRACT_EMIT_EDITS_H

#include "base/buf.h"

/* Zero-initialise to start. */
struct offcut_edits {
    struct offcut_insertion *items;
    size_t count, capacity;
    struct offcut_buf texts;
};

/* `offset` counts the bytes of the source. */
void offcut_edits_add(struct offcut_edits *edits, unsigned offset, const char *fmt, ...)
    __attribute__((format(printf, 3, 4)));
/* Adds the edited source, without a byte order mark, to *out. */
void offcut_edits_apply(struct offcut_edits *edits, struct offcut_span source, struct offcut_buf *out);
void offcut_edits_free(struct offcut_edits *edits);

#endif
