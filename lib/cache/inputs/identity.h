/* What a program is, for cache keys: its contents and those of the shared libraries that it loads. Debian's
 * clang, for one, is a small stub over two libraries. Paths and times play no part. A script is its
 * text and the program behind it; see script.h. */
#ifndef OFFCUT_CACHE_INPUTS_IDENTITY_H
#define OFFCUT_CACHE_INPUTS_IDENTITY_H

#include "base/strv.h"
#include "cache/inputs/files.h"
#include "cache/store.h"

/* `env`, which may be NULL, is what the program is run with, on top of our environment. Its files are pinned
 * in `pins`, unless that is NULL. Fails with OFFCUT_EUNSUPPORTED if a script or a wrapper hides what runs. */
bool offcut_identity_of(struct offcut_store *store, struct offcut_files *pins, const char *program,
                        const struct offcut_strv *env, struct offcut_digest *out, struct offcut_error *err);

#endif
