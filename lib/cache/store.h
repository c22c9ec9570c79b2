/* A content-addressed store on disk, shared by any number of processes and threads. Nothing here can fail a
 * build: a damaged entry is a miss, and a write that does not work is only counted.
 *
 *   DIR/v1/XX/REST   an entry (entry.h), named by its key in hex; its modification time is its last use
 *                    or a file that a compiler reads in place, whose key comes from its checksum
 *   DIR/claims       empty; see offcut_store_claim()
 *   DIR/size         the bytes that entries take on disk, as 8 little-endian bytes; also the lock for that
 *   DIR/stats        see stats.h
 *   DIR/outage-*     see outage.h
 *
 * Entries are written under a temporary name and renamed, and are not synced: after a crash the checksum
 * tells. A later format takes a new folder. */
#ifndef OFFCUT_CACHE_STORE_H
#define OFFCUT_CACHE_STORE_H

#include "base/buf.h"
#include "base/hash.h"
#include "cache/remote/remote.h"

#include <stdatomic.h>

struct offcut_store {
    const char *dir;              /* borrowed; NULL turns the store off */
    uint64_t limit;               /* bytes */
    struct offcut_remote *remote; /* borrowed; may be NULL */
    /* If set, nothing is written unless this says that the files behind the keys are still the same. */
    bool (*keys_hold)(void *owner);
    void *owner;
    atomic_uint damaged, write_failures, evicted;
};

/* Replaces the contents of *out. */
bool offcut_store_get(struct offcut_store *store, const struct offcut_digest *key, struct offcut_buf *out);
/* Evicts the least recently used entries when the limit is passed. */
void offcut_store_put(struct offcut_store *store, const struct offcut_digest *key,
                      struct offcut_span contents);

/* Stores a copy of a file, as it is, and gives its key. */
bool offcut_store_put_file(struct offcut_store *store, const char *path, struct offcut_digest *key);
/* Appends the path of that copy, if it is there and whole. It can be evicted at any time. */
bool offcut_store_find_file(struct offcut_store *store, const struct offcut_digest *key,
                            struct offcut_buf *path);
/* Tells other commands that the caller is making an entry. Returns a descriptor to close afterwards, or -1 if
 * another has claimed the key. */
int offcut_store_claim(const struct offcut_store *store, const struct offcut_digest *key);

/* Puts an entry in the shared cache alone, if there is one. */
void offcut_store_share(struct offcut_store *store, const struct offcut_digest *key,
                        struct offcut_span contents);
/* In both, for entries that hold on any machine. */
void offcut_store_put_shared(struct offcut_store *store, const struct offcut_digest *key,
                             struct offcut_span contents);
/* In the shared cache alone, for an index (remote.h). The first waits for the answer. */
bool offcut_store_fetch_index(struct offcut_store *store, const struct offcut_digest *key,
                              struct offcut_buf *out);
void offcut_store_share_index(struct offcut_store *store, const struct offcut_digest *key,
                              struct offcut_span contents);
/* Ends a look-up from offcut_remote_ask(), and keeps a local copy of a hit. */
bool offcut_store_collect(struct offcut_store *store, const struct offcut_digest *key,
                          struct offcut_remote_request *request, struct offcut_buf *out);

struct offcut_store_usage {
    uint64_t bytes, entries;
};

struct offcut_store_usage offcut_store_measure(const struct offcut_store *store);
/* Removes the entries, and nothing else that the folder may hold. */
bool offcut_store_clear(struct offcut_store *store, struct offcut_error *err);

/* Opens DIR/name, making both if need be, and locks it. Returns the descriptor, or -1. */
int offcut_store_lock(const struct offcut_store *store, const char *name);

#endif
