/* What is known about the files that compilers read. The host and every architecture read nearly the same
 * headers, so each is hashed and scanned once per command. Safe to use from threads. */
#ifndef OFFCUT_LAUNCH_FILES_H
#define OFFCUT_LAUNCH_FILES_H

#include "base/hash.h"
#include "launch/scan.h"

#include <pthread.h>
#include <sys/stat.h>

/* Changes whenever the file does. The inode change time is in it, which no program can set back. */
struct offcut_stamp {
    uint64_t device, inode, size, modified, changed;
};

struct offcut_stamp offcut_stamp_of(const struct stat *info);
bool offcut_stamp_equal(const struct offcut_stamp *a, const struct offcut_stamp *b);
/* A time such that files changed from now on are offcut_stamp_since() it. */
uint64_t offcut_stamp_clock(void);
bool offcut_stamp_since(const struct offcut_stamp *stamp, uint64_t time);

struct offcut_known_file {
    char *path;
    struct offcut_stamp stamp;
    struct offcut_digest digest;
    bool scanned;
    struct offcut_scan scan; /* with no wrappers known */
};

struct offcut_files {
    pthread_mutex_t lock;
    struct offcut_map index;
    struct offcut_known_file **items;
    size_t count, capacity;
};

void offcut_files_open(struct offcut_files *files);
/* The file as it is now; valid until the table is closed. NULL if it is no readable regular file, or changed
 * while it was read. */
const struct offcut_known_file *offcut_files_get(struct offcut_files *files, const char *path, bool scanned);
void offcut_files_close(struct offcut_files *files);

#endif
