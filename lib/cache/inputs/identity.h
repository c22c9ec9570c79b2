/* What a program is, for cache keys: its contents and those of the shared libraries that it loads. Debian's
 * clang, for one, is a small stub over two libraries. Paths and times play no part. A script is its
 * text and the program behind it; see script.h. */
#ifndef OFFCUT_CACHE_INPUTS_IDENTITY_H
#define OFFCUT_CACHE_INPUTS_IDENTITY_H

#include "base/strv.h"
#include "cache/inputs/files.h"
#include "cache/store.h"

/* The programs that one command has met. Safe to use from threads. */
struct offcut_identities {
    struct offcut_store *store;
    struct offcut_files *pins; /* gets the programs' files */
    pthread_mutex_t lock;
    struct offcut_set programs;
    struct offcut_buf digests;
};

/* Borrows both, and lives in the arena of `pins`. */
void offcut_identities_open(struct offcut_identities *identities, struct offcut_store *store,
                            struct offcut_files *pins);
/* `env`, which may be NULL, is what the program is run with, on top of our environment; the first call for a
 * program counts. Fails with OFFCUT_EUNSUPPORTED if a script or a wrapper hides what runs. */
bool offcut_identity_of(struct offcut_identities *identities, const char *program,
                        const struct offcut_strv *env, struct offcut_digest *out, struct offcut_error *err);
/* This build of Offcut. */
bool offcut_identity_of_self(struct offcut_identities *identities, struct offcut_digest *out,
                             struct offcut_error *err);
/* For a program of which the caller knows more, such as a compiler's driver. */
void offcut_identity_set(struct offcut_identities *identities, const char *program,
                         const struct offcut_digest *identity);

#endif
