/* A cache that several machines share: a folder or an HTTP server that holds entries (entry.h) under their
 * keys. Transfers run on threads of their own, which start with the first. Nothing here can fail a build, or
 * keep it waiting for long. All functions but the close may be called from any thread. */
#ifndef OFFCUT_CACHE_REMOTE_H
#define OFFCUT_CACHE_REMOTE_H

#include "base/buf.h"
#include "base/hash.h"

/* ccache's three, for a key in hex: XX/REST, KEY, and ac/KEY. */
enum offcut_remote_layout { OFFCUT_LAYOUT_SUBDIRS, OFFCUT_LAYOUT_FLAT, OFFCUT_LAYOUT_BAZEL };

struct offcut_remote_options {
    const char *location;       /* an http, https or file URL, or an absolute path */
    const char *token;          /* may be NULL */
    const char *insecure_hosts; /* those that may get a secret over plain HTTP, with commas; may be NULL */
    enum offcut_remote_layout layout;
    bool read_only;
    uint32_t timeout_ms; /* 0 for the default */
};

struct offcut_remote_summary {
    unsigned hits, misses, writes;
    unsigned forbidden; /* of the misses: those that a server answered with status 403 */
    unsigned damaged;   /* entries that were refused */
    unsigned failures;  /* look-ups and writes that failed, or that were left out after a failure */
    char problem[160];  /* the first; empty if there was none */
};

struct offcut_remote;
struct offcut_remote_request;

/* Whether the text can serve as one. */
bool offcut_remote_is_location(const char *text);
bool offcut_remote_is_token(const char *text);
/* The path within a location; NULL if it names a server. */
const char *offcut_remote_folder(const char *location);

/* Copies the options, whose secret must not be exposed to the network (url.h). `local_dir`, which may be
 * NULL, is for outage.h. NULL for want of resources. */
struct offcut_remote *offcut_remote_open(const struct offcut_remote_options *options, const char *local_dir);
/* Starts a look-up, which lasts until it is collected, or until the close. May return NULL. */
struct offcut_remote_request *offcut_remote_ask(struct offcut_remote *remote,
                                                const struct offcut_digest *key);
/* Waits for the answer, and on a hit replaces *out with the checked contents. `request` may be NULL. */
bool offcut_remote_collect(struct offcut_remote *remote, struct offcut_remote_request *request,
                           struct offcut_buf *out);
/* Starts a write. */
void offcut_remote_put(struct offcut_remote *remote, const struct offcut_digest *key,
                       struct offcut_span contents);
/* Waits for the writes if `flush` is set. Accepts NULL. */
struct offcut_remote_summary offcut_remote_close(struct offcut_remote *remote, bool flush);

#endif
