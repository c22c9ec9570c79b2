/* What a cache server's URL says about the safety of a token or a password that is sent to it. */
#ifndef OFFCUT_CACHE_URL_H
#define OFFCUT_CACHE_URL_H

#include "cache/remote.h"

enum offcut_exposure {
    OFFCUT_EXPOSURE_NONE,     /* there is no secret, or it is encrypted, or the user has allowed the host */
    OFFCUT_EXPOSURE_LOOPBACK, /* it is in the clear, but stays on this machine unless a proxy is used */
    OFFCUT_EXPOSURE_NETWORK,  /* it would cross the network in the clear */
};

enum offcut_exposure offcut_url_exposure(const struct offcut_remote_options *options);
/* The host of an http URL, without its user and port; empty unless it is written in the plain way. */
struct offcut_span offcut_url_host(const char *url);

#endif
