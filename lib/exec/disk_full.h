/* ptxas and fatbinary exit with 0 when a write fails, and leave a short file. Taken at their word, a full
 * disk would put broken device code into the output and into the cache. */
#ifndef OFFCUT_EXEC_DISK_FULL_H
#define OFFCUT_EXEC_DISK_FULL_H

#include "base/process.h"

/* Fails if the bytes, of a cubin, a fat binary or its C text, end before their own headers say. */
bool offcut_disk_wrote_all(const char *path, struct offcut_span bytes, struct offcut_error *err);
/* Fails if the disk that holds the file is full, so that any part of it may have been lost. */
bool offcut_disk_has_room(const char *path, struct offcut_error *err);

/* Whether a program failed for want of disk or memory. Another way to build may then succeed, but must not be
 * tried: its bytes would not be those of a clean build. */
bool offcut_starved(const struct offcut_exit *result, struct offcut_span log, const char *scratch);

#endif
