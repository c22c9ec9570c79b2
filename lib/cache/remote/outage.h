/* Tells later commands that a server or a cluster kept this one waiting, so that a build waits once and not
 * once for each file. A note is an empty file, DIR/outage-HASH, whose time is that of the latest try. */
#ifndef OFFCUT_CACHE_REMOTE_OUTAGE_H
#define OFFCUT_CACHE_REMOTE_OUTAGE_H

#include "base/buf.h"

/* Appends the note's path; nothing if `dir` is NULL. Only a hash of `service` is in it. */
void offcut_outage_path(const char *dir, const char *service, struct offcut_buf *out);
/* Whether the note is at most that old. These three accept an empty path. */
bool offcut_outage_within(const struct offcut_buf *path, int seconds);
void offcut_outage_note(const struct offcut_buf *path);
void offcut_outage_forget(const struct offcut_buf *path);

#endif
