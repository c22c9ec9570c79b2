/* Where a shared cache is, and whether a token or a password is safe on its way there. */
#ifndef OFFCUT_CONFIG_URL_H
#define OFFCUT_CONFIG_URL_H

#include "base/bytes.h"

/* How to reach a bucket; see s3.h. The strings lie in the same allocation, which free() releases. */
struct offcut_s3 {
    const char *url; /* of the prefix, http or https; empty if there is a problem */
    const char *region;
    const char *key_id, *secret, *session_token; /* empty if unset; without a key, requests are anonymous */
    const char *endpoint_variable;               /* the one that names the server; empty for Amazon's */
    const char *problem;                         /* why the variables cannot be used; else empty */
    char strings[];
};

/* ccache's three, for a key in hex: XX/REST, KEY, and ac/KEY. */
enum offcut_remote_layout { OFFCUT_LAYOUT_SUBDIRS, OFFCUT_LAYOUT_FLAT, OFFCUT_LAYOUT_BAZEL };

struct offcut_remote_options {
    const char *location;       /* an http, https, s3 or file URL, or an absolute path */
    struct offcut_s3 *s3;       /* NULL unless it is an s3 URL */
    const char *token;          /* may be NULL */
    const char *insecure_hosts; /* those that may get a secret over plain HTTP, with commas; may be NULL */
    enum offcut_remote_layout layout;
    bool read_only;
    uint32_t timeout_ms; /* 0 for the default */
};

/* Whether the text can serve as one. */
bool offcut_remote_is_location(const char *text);
bool offcut_remote_is_token(const char *text);
/* Whether it is an http or https URL to which a path can be added. */
bool offcut_url_is_http(const char *text);
/* BUCKET/PREFIX within a location; NULL if it is no s3 URL. */
const char *offcut_remote_s3_path(const char *location);
/* The location, or for S3 the http or https URL that it stands for. */
const char *offcut_remote_address(const struct offcut_remote_options *options);
/* The path within a location; NULL if it names a server. */
const char *offcut_remote_folder(const char *location);

enum offcut_exposure {
    OFFCUT_EXPOSURE_NONE,     /* there is no secret, or it is encrypted, or the user has allowed the host */
    OFFCUT_EXPOSURE_LOOPBACK, /* it is in the clear, but stays on this machine unless a proxy is used */
    OFFCUT_EXPOSURE_NETWORK,  /* it would cross the network in the clear */
};

enum offcut_exposure offcut_url_exposure(const struct offcut_remote_options *options);
/* The host of an http URL, without its user and port; empty unless it is written in the plain way. */
struct offcut_span offcut_url_host(const char *url);

#endif
