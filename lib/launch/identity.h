/* What a program is, for cache keys: its contents and those of the shared libraries that it loads. Debian's
 * clang, for one, is a small stub over two libraries. Paths and times play no part. */
#ifndef OFFCUT_LAUNCH_IDENTITY_H
#define OFFCUT_LAUNCH_IDENTITY_H

#include "cache/store.h"

bool offcut_identity_of(struct offcut_store *store, const char *program, struct offcut_digest *out,
                        struct offcut_error *err);

#endif
