/* A cache that several machines share: a folder, an HTTP server or an S3 bucket that holds entries (entry.h)
 * under their keys. Transfers run on threads of their own, which start with the first. Nothing here can fail
 * a build, or keep it waiting for long. All functions but the close may be called from any thread. */
#ifndef OFFCUT_CACHE_REMOTE_REMOTE_H
#define OFFCUT_CACHE_REMOTE_REMOTE_H

#include "base/buf.h"
#include "base/hash.h"
#include "config/url.h"

struct offcut_remote_summary {
    unsigned hits, misses, writes;
    unsigned forbidden; /* of the misses: those that a server answered with status 403 */
    unsigned damaged;   /* entries that were refused */
    unsigned failures;  /* look-ups and writes that failed, or that were left out after a failure */
    char problem[160];  /* the first; empty if there was none */
};

struct offcut_remote;
struct offcut_remote_request;

/* Copies the options, whose secret must not be exposed to the network (url.h). `local_dir`, which may be
 * NULL, is for outage.h. NULL for want of resources. */
struct offcut_remote *offcut_remote_open(const struct offcut_remote_options *options, const char *local_dir);
/* Starts a look-up, which lasts until it is collected, or until the close. May return NULL. */
struct offcut_remote_request *offcut_remote_ask(struct offcut_remote *remote,
                                                const struct offcut_digest *key);
/* Waits for the answer, and on a hit replaces *out with the checked contents. `request` may be NULL. */
bool offcut_remote_collect(struct offcut_remote *remote, struct offcut_remote_request *request,
                           struct offcut_buf *out);
/* Starts a write, which replaces any entry with that key. */
void offcut_remote_put(struct offcut_remote *remote, const struct offcut_digest *key,
                       struct offcut_span contents);
/* The same two for an entry that only leads to results or explains them. It counts as no hit, miss or write.
 */
struct offcut_remote_request *offcut_remote_ask_for_index(struct offcut_remote *remote,
                                                          const struct offcut_digest *key);
void offcut_remote_put_index(struct offcut_remote *remote, const struct offcut_digest *key,
                             struct offcut_span contents);
/* For a result that its index does not lead to. */
void offcut_remote_count_miss(struct offcut_remote *remote);
/* Waits for the writes if `flush` is set. Accepts NULL. */
struct offcut_remote_summary offcut_remote_close(struct offcut_remote *remote, bool flush);

#endif
