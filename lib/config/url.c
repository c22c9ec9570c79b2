/* libcurl is not loaded when the settings are read, so the host is found here. Only a form that every parser
 * reads alike yields one; any other is taken to be on the network. */
#include "config/url.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <strings.h>

#define PLAIN_SCHEME "http://"
#define S3_SCHEME "s3://"
#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-._"

static bool has_scheme(const char *location, const char *scheme)
{
    return strncasecmp(location, scheme, strlen(scheme)) == 0;
}

static bool is_http(const char *location)
{
    return has_scheme(location, "http://") || has_scheme(location, "https://");
}

static const char *without_file_scheme(const char *location)
{
    return location + (has_scheme(location, "file://") ? strlen("file://")
                       : has_scheme(location, "file:") ? strlen("file:")
                                                       : 0);
}

const char *offcut_remote_s3_path(const char *location)
{
    return has_scheme(location, S3_SCHEME) ? location + strlen(S3_SCHEME) : NULL;
}

const char *offcut_remote_address(const struct offcut_remote_options *options)
{
    return options->s3 ? options->s3->url : options->location;
}

const char *offcut_remote_folder(const char *location)
{
    return is_http(location) || offcut_remote_s3_path(location) ? NULL : without_file_scheme(location);
}

bool offcut_remote_is_token(const char *text)
{
    while ((unsigned char)*text > ' ')
        text++;
    return !*text;
}

bool offcut_url_is_http(const char *text)
{
    return is_http(text) && offcut_remote_is_token(text) && !strpbrk(text, "?#|");
}

/* Only what needs no escape, for libcurl's releases differ in how they sign the rest. */
static bool is_s3_path(const char *path)
{
    do {
        size_t size = strspn(path, NAME_CHARACTERS);
        if (strspn(path, ".") == size || (path[size] && path[size] != '/'))
            return false;
        path += size + (path[size] == '/');
    } while (*path);
    return true;
}

bool offcut_remote_is_location(const char *text)
{
    const char *folder = offcut_remote_folder(text), *s3_path = offcut_remote_s3_path(text);
    if (folder)
        return *folder == '/' && !strchr(text, '|');
    return s3_path ? is_s3_path(s3_path) : offcut_url_is_http(text);
}

/* libcurl passes over further slashes after the scheme. */
static struct offcut_span authority_of(const char *url)
{
    const char *start = url + strlen(PLAIN_SCHEME);
    start += strspn(start, "/");
    return (struct offcut_span){ start, strcspn(start, "/") };
}

struct offcut_span offcut_url_host(const char *url)
{
    struct offcut_span authority = authority_of(url);
    const char *at = memchr(authority.data, '@', authority.size), *host = at ? at + 1 : authority.data;
    const char *end =
        host + (*host == '[' ? 1 + strspn(host + 1, DIGITS "abcdefABCDEF:.") : strspn(host, NAME_CHARACTERS));
    end += *host == '[' && *end == ']';
    const char *rest = *end == ':' ? end + 1 + strspn(end + 1, DIGITS) : end;
    bool is_plain = rest == authority.data + authority.size && !memchr(authority.data, '\\', authority.size);
    return offcut_span_between(host, is_plain ? end : host);
}

static bool is_same_host(struct offcut_span a, struct offcut_span b)
{
    return a.size && a.size == b.size && strncasecmp(a.data, b.data, a.size) == 0;
}

/* No name but localhost counts, for what another resolves to can change. */
static bool is_loopback(struct offcut_span host)
{
    char text[INET6_ADDRSTRLEN];
    struct in_addr v4;
    struct in6_addr v6;
    size_t bracket = host.size > 2 && host.data[0] == '[' && host.data[host.size - 1] == ']';
    if (host.size >= sizeof text)
        return false;
    (void)snprintf(text, sizeof text, "%.*s", (int)(host.size - 2 * bracket), host.data + bracket);
    if (bracket)
        return inet_pton(AF_INET6, text, &v6) == 1 && memcmp(&v6, &in6addr_loopback, sizeof v6) == 0;
    return is_same_host(host, offcut_span_of("localhost")) ||
           (inet_pton(AF_INET, text, &v4) == 1 && ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

static bool is_listed(struct offcut_span host, const char *list)
{
    while (list && *list) {
        struct offcut_span item = { list, strcspn(list, ", \t") };
        if (is_same_host(host, item))
            return true;
        list += item.size + (list[item.size] != '\0');
    }
    return false;
}

enum offcut_exposure offcut_url_exposure(const struct offcut_remote_options *options)
{
    const char *url = offcut_remote_address(options);
    if (!url || strncasecmp(url, PLAIN_SCHEME, strlen(PLAIN_SCHEME)) != 0)
        return OFFCUT_EXPOSURE_NONE;
    struct offcut_span authority = authority_of(url), host = offcut_url_host(url);
    bool has_secret = options->s3 ? *options->s3->key_id != '\0'
                                  : options->token || memchr(authority.data, '@', authority.size);
    if (!has_secret || is_listed(host, options->insecure_hosts))
        return OFFCUT_EXPOSURE_NONE;
    return is_loopback(host) ? OFFCUT_EXPOSURE_LOOPBACK : OFFCUT_EXPOSURE_NETWORK;
}
