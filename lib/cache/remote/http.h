/* HTTP GET and PUT, many at once, for one thread. libcurl and its thirty libraries take several times as long
 * to load as the launcher does, so it is loaded only here, at run time. Nothing here times out: the caller
 * decides when to close. No error quotes the URL, the token or the server. */
#ifndef OFFCUT_CACHE_REMOTE_HTTP_H
#define OFFCUT_CACHE_REMOTE_HTTP_H

#include "base/buf.h"
#include "config/url.h"

enum { OFFCUT_TRANSFER_MOST_BYTES = 64 << 20 };

enum offcut_transfer_end {
    OFFCUT_TRANSFER_FAILED,
    OFFCUT_TRANSFER_ABSENT,
    OFFCUT_TRANSFER_FORBIDDEN, /* of a GET; S3 says so for an absent key, to a client that may not list them
                                */
    OFFCUT_TRANSFER_DONE,
};

struct offcut_transfer {
    struct offcut_buf address;
    bool is_put;
    struct offcut_buf body; /* to send, or as received */
    enum offcut_transfer_end end;
    char problem[128]; /* if it failed */
};

struct offcut_http;

/* `token` and `s3` may be NULL; both are borrowed until the close. With `avoids_proxy`, the environment's
 * proxy is not used. */
bool offcut_http_open(const char *token, const struct offcut_s3 *s3, bool avoids_proxy,
                      struct offcut_http **out, struct offcut_error *err);
bool offcut_http_has_room(const struct offcut_http *http);
/* Needs room. Borrows the transfer until offcut_http_advance() returns it, or until the close. */
bool offcut_http_start(struct offcut_http *http, struct offcut_transfer *transfer);
/* Returns a transfer that has ended. Otherwise waits for the network or for `wake_fd`, and returns NULL.
 * *moved is the number of bytes of bodies that went either way since the last call. */
struct offcut_transfer *offcut_http_advance(struct offcut_http *http, int wake_fd, size_t *moved);
/* Drops the transfers under way. Accepts NULL. */
void offcut_http_close(struct offcut_http *http);

#endif
