/* A wheel's RECORD, which has a row of CSV for each file: PATH,sha256=DIGEST,SIZE. The digest is in base64
 * for URLs, with no padding. RECORD's own row has only the path, and its signatures have no row. */
#ifndef OFFCUT_FORMAT_WHEEL_RECORD_H
#define OFFCUT_FORMAT_WHEEL_RECORD_H

#include "base/buf.h"
#include "base/hash.h"
#include "base/strv.h"

struct offcut_record_row {
    const char *path; /* NULL: there is no such row */
    bool has_digest;
    struct offcut_digest digest;
    uint64_t size;
};

void offcut_record_write(const struct offcut_record_row *rows, size_t count, struct offcut_buf *out);
/* Adds the path of each file that the text lacks or describes wrongly, or lists though `rows` do not. Where
 * it has another kind of digest than SHA-256, only the size is compared. */
bool offcut_record_compare(struct offcut_span text, const struct offcut_record_row *rows, size_t count,
                           struct offcut_strv *wrong, struct offcut_error *err);

#endif
