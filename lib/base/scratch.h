/* A temporary folder that does not outlast its process for long, however that ends. The process holds a lock
 * on it, which the kernel drops; whoever next makes such a folder in the same place removes the unlocked
 * ones. */
#ifndef OFFCUT_BASE_SCRATCH_H
#define OFFCUT_BASE_SCRATCH_H

#include "base/buf.h"

/* As offcut_dir_make_temporary(), with *path empty. On success, *lock is for the next function. */
bool offcut_scratch_open(struct offcut_buf *path, int *lock, struct offcut_error *err);
/* Removes the folder. The caller still frees *path. */
void offcut_scratch_close(const struct offcut_buf *path, int lock);

/* Opens /tmp/offcut-PURPOSE-UID, an empty file for locks that all of this user's launchers share. The path
 * ignores TMPDIR, which differs between builds on one machine. Returns -1 if it cannot be made, or is another
 * user's. */
int offcut_scratch_open_shared(const char *purpose);

/* Fills an empty buffer with a text that is unique to this machine until it restarts, if there is one. */
void offcut_boot_id(struct offcut_buf *out);

#endif
