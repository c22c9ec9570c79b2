/* Files and folders. Every descriptor opened here is closed on exec. */
#ifndef OFFCUT_BASE_FILE_H
#define OFFCUT_BASE_FILE_H

#include "base/buf.h"

/* Appends the whole file, or all that a pipe gives, to *out. */
bool offcut_file_read(const char *path, struct offcut_buf *out, struct offcut_error *err);
/* Appends what is left to read from fd. On false, errno says why. */
bool offcut_fd_read(int fd, struct offcut_buf *out);
bool offcut_fd_write(int fd, struct offcut_span bytes);

/* A file's contents, mapped if it is a regular file and read otherwise. */
struct offcut_view {
    struct offcut_span bytes;
    void *mapping;
    struct offcut_buf copy;
};

bool offcut_view_open(const char *path, struct offcut_view *out, struct offcut_error *err);
/* Accepts a zeroed view, and one that failed to open. */
void offcut_view_close(struct offcut_view *view);

/* Writes under a temporary name beside `path`, then renames: a reader sees the old file or the new one.
 * A device, a pipe or a name like /dev/stdout is written in place. */
bool offcut_file_write(const char *path, struct offcut_span bytes, struct offcut_error *err);
bool offcut_file_is_regular(const char *path);

/* Makes the folder and its missing parents. */
bool offcut_dir_make(const char *path, struct offcut_error *err);
/* Makes a private folder under $TMPDIR, or else /tmp, and appends its absolute path to *out. */
bool offcut_dir_make_temporary(struct offcut_buf *out, struct offcut_error *err);
/* Removes a tree without following symbolic links. True if it is gone afterwards. */
bool offcut_dir_remove(const char *path);

/* What follows the last slash, and what comes before it ("." if there is none). */
const char *offcut_path_name(const char *path);
struct offcut_span offcut_path_dir(const char *path);

#endif
