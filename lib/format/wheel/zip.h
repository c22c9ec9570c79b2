/* Zip archives in memory, through libzip. No member is ever written to a file of its name. */
#ifndef OFFCUT_FORMAT_WHEEL_ZIP_H
#define OFFCUT_FORMAT_WHEEL_ZIP_H

#include "base/buf.h"

#include <time.h>

/* What the archive's directory says. Only reading a member shows whether its size is true. */
struct offcut_zip_member {
    const char *name;
    uint64_t size;
    time_t time;
    uint32_t attributes; /* with the mode, if `system` is Unix */
    uint8_t system;
    bool is_stored; /* and not compressed */
};

struct offcut_zip {
    struct zip *archive;
    struct offcut_span bytes;
    struct offcut_zip_member *members;
    size_t count;
};

/* Borrows the bytes. Close *out after a failure too. */
bool offcut_zip_open(struct offcut_span bytes, struct offcut_zip *out, struct offcut_error *err);
/* Fails if the directory shows that a member cannot be read, or has a false size. */
bool offcut_zip_check(const struct offcut_zip *zip, struct offcut_error *err);
/* Replaces what *out holds. It unpacks no more than the member's stated size, and checks the CRC. The error
 * does not name the member. */
bool offcut_zip_read(const struct offcut_zip *zip, size_t index, struct offcut_buf *out,
                     struct offcut_error *err);
void offcut_zip_close(struct offcut_zip *zip);

/* What becomes of a member. Zeroed, it is copied without being unpacked. Free `packed` afterwards. */
struct offcut_zip_edit {
    enum { OFFCUT_ZIP_KEEP, OFFCUT_ZIP_REPLACE, OFFCUT_ZIP_REMOVE } action;
    struct offcut_buf packed;
    uint64_t size;
    uint32_t crc;
};

/* Makes a zeroed edit give the member new contents. They are compressed now, unless the member was stored. */
bool offcut_zip_replace(const struct offcut_zip_member *member, struct offcut_span contents,
                        struct offcut_zip_edit *edit, struct offcut_error *err);
/* Writes the archive to an empty file, with an edit for each member. Members keep their order, attributes and
 * times. libzip takes those through local time, so they are exact only in a zone without summer time. */
bool offcut_zip_write(const struct offcut_zip *zip, const struct offcut_zip_edit *edits, int fd,
                      struct offcut_error *err);

#endif
