#include "cache/remote/http.h"

#ifdef OFFCUT_WITH_CURL

#include "base/hash.h"
#include "cache/entry.h"
#include "cache/remote/s3_error.h"

#define CURL_DISABLE_TYPECHECK /* Its macros would take the place of our pointers' names. */
#include <curl/curl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

enum { CONNECTIONS = 16, POLL_MS = 1000, STATUS_FORBIDDEN = 403, STATUS_NOT_FOUND = 404 };

/* The signer of earlier releases leaves out headers that S3 wants signed. The option is given by its number,
 * so that older headers still build a program that can use a newer library. */
enum { FIRST_CURL_FOR_S3 = 0x075800 };
#if LIBCURL_VERSION_NUM < 0x074b00
#define CURLOPT_AWS_SIGV4 ((CURLoption)(CURLOPTTYPE_STRINGPOINT + 305))
#endif

// clang-format off
#define FUNCTIONS(X)                                                                            \
    X(global_init) X(easy_init) X(easy_setopt) X(easy_getinfo) X(easy_strerror) X(easy_cleanup) \
    X(multi_init) X(multi_add_handle) X(multi_remove_handle) X(multi_perform) X(multi_poll)     \
    X(multi_info_read) X(multi_cleanup) X(slist_append) X(slist_free_all) X(version_info)
// clang-format on

struct slot {
    struct offcut_http *http;
    CURL *handle; /* NULL if the slot is free */
    struct offcut_transfer *transfer;
    struct curl_slist *headers;
    char error_page[1024]; /* its start */
    size_t received;
    curl_off_t sent;
    bool cut_short; /* the body is no entry, and what came of it is enough to show that */
};

struct offcut_http {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    FUNCTIONS(DECLARE)
#undef DECLARE
    CURLM *multi;
    const char *token;
    const struct offcut_s3 *s3;
    struct slot slots[CONNECTIONS];
    size_t busy, moved;
    bool avoids_proxy;
};

/* The library is never unloaded: its TLS back end leaves handlers to run at exit. */
static bool load(struct offcut_http *http, struct offcut_error *err)
{
    void *library = dlopen("libcurl.so.4", RTLD_LAZY);
    if (!library && !(library = dlopen("libcurl-gnutls.so.4", RTLD_LAZY)))
        return offcut_fail(err, OFFCUT_ETOOL, "libcurl.so.4 is not installed");
    bool complete = true;
#define FIND(name) complete &= (http->name = (__typeof__(http->name))dlsym(library, "curl_" #name)) != NULL;
    FUNCTIONS(FIND)
#undef FIND
    return (complete || offcut_fail(err, OFFCUT_ETOOL, "libcurl is older than 7.66")) &&
           (http->global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ||
            offcut_fail(err, OFFCUT_ETOOL, "libcurl cannot start"));
}

static bool signs(const struct offcut_http *http)
{
    return http->s3 && *http->s3->key_id;
}

bool offcut_http_open(const char *token, const struct offcut_s3 *s3, bool avoids_proxy,
                      struct offcut_http **out, struct offcut_error *err)
{
    struct offcut_http *http = calloc(1, sizeof *http);
    if (!http)
        return offcut_fail_memory(err);
    http->avoids_proxy = avoids_proxy;
    http->token = token;
    http->s3 = s3;
    if (load(http, err) &&
        (!signs(http) || http->version_info(CURLVERSION_NOW)->version_num >= FIRST_CURL_FOR_S3 ||
         offcut_fail(err, OFFCUT_ETOOL, "signing for S3 needs libcurl 7.88 or later")) &&
        ((http->multi = http->multi_init()) || offcut_fail_memory(err))) {
        *out = http;
        return true;
    }
    offcut_http_close(http);
    return false;
}

bool offcut_http_has_room(const struct offcut_http *http)
{
    return http->busy < CONNECTIONS;
}

static long status_of(const struct slot *slot)
{
    long status = 0;
    (void)slot->http->easy_getinfo(slot->handle, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static bool is_success(long status)
{
    return status / 100 == 2;
}

/* Only an entry counts as progress; an error page is read so that the connection can be used again. */
static size_t receive(const char *bytes, size_t one, size_t size, void *owner)
{
    struct slot *slot = owner;
    size_t before = slot->received, most = sizeof slot->error_page - 1;
    if ((slot->received += size * one) > OFFCUT_TRANSFER_MOST_BYTES)
        return 0;
    if (slot->transfer->is_put || !is_success(status_of(slot))) {
        if (before < most)
            memcpy(slot->error_page + before, bytes, size < most - before ? size : most - before);
        return size;
    }
    offcut_buf_add(&slot->transfer->body, bytes, size);
    slot->http->moved += size;
    slot->cut_short = !offcut_entry_may_start(offcut_buf_span(&slot->transfer->body));
    return slot->transfer->body.failed || slot->cut_short ? 0 : size;
}

static int note_progress(void *owner, curl_off_t to_receive, curl_off_t received, curl_off_t to_send,
                         curl_off_t sent)
{
    (void)to_receive, (void)received, (void)to_send;
    struct slot *slot = owner;
    if (sent > slot->sent) {
        slot->http->moved += (size_t)(sent - slot->sent);
        slot->sent = sent;
    }
    return 0;
}

/* Other threads start compilers meanwhile, which must not inherit the connection. */
static curl_socket_t open_socket(void *owner, curlsocktype purpose, const struct curl_sockaddr *address)
{
    (void)owner, (void)purpose;
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static bool add_header(struct slot *slot, const char *start, const char *rest)
{
    struct offcut_buf line = { 0 };
    offcut_buf_printf(&line, "%s%s", start, rest);
    struct curl_slist *longer = line.failed ? NULL : slot->http->slist_append(slot->headers, line.data);
    if (longer)
        slot->headers = longer;
    offcut_buf_free(&line);
    return longer != NULL;
}

#define SET(option, value) (http->easy_setopt(slot->handle, CURLOPT_##option, value) == CURLE_OK)

/* S3 wants the body's hash in a header. libcurl 7.88 adds none, and later releases keep ours. */
static bool sign(struct slot *slot)
{
    const struct offcut_http *http = slot->http;
    const struct offcut_s3 *s3 = http->s3;
    struct offcut_digest digest = offcut_digest_of(offcut_buf_span(&slot->transfer->body));
    char hex[2 * sizeof digest.bytes + 1], scope[128];
    offcut_hex(digest.bytes, sizeof digest.bytes, hex);
    (void)snprintf(scope, sizeof scope, "aws:amz:%s:s3", s3->region);
    return SET(AWS_SIGV4, scope) && SET(USERNAME, s3->key_id) && SET(PASSWORD, s3->secret) &&
           add_header(slot, "x-amz-content-sha256: ", hex) &&
           (!*s3->session_token || add_header(slot, "x-amz-security-token: ", s3->session_token));
}

/* An empty Expect saves each large upload a round trip, but libcurl 7.88 would sign it though it is not sent.
 */
static bool add_headers(struct slot *slot)
{
    const struct offcut_http *http = slot->http;
    return add_header(slot, "Content-Type: ", "application/octet-stream") &&
           (signs(http) ? sign(slot) : add_header(slot, "Expect:", "")) &&
           (!http->token || add_header(slot, "Authorization: Bearer ", http->token));
}

static const char *find_authorities(const struct offcut_http *http)
{
    const char *file = http->s3 ? getenv("AWS_CA_BUNDLE") : NULL;
    return file && *file ? file : getenv("SSL_CERT_FILE");
}

/* Redirects are not followed, so a secret goes to no other host. */
static bool configure(struct slot *slot)
{
    const struct offcut_http *http = slot->http;
    const struct offcut_transfer *transfer = slot->transfer;
    const char *authorities = find_authorities(http);
    return SET(URL, transfer->address.data) && add_headers(slot) && SET(HTTPHEADER, slot->headers) &&
           SET(NOSIGNAL, 1L) && SET(USERAGENT, "offcut/" OFFCUT_VERSION) && SET(WRITEFUNCTION, receive) &&
           SET(WRITEDATA, slot) && SET(XFERINFOFUNCTION, note_progress) && SET(XFERINFODATA, slot) &&
           SET(NOPROGRESS, 0L) && SET(OPENSOCKETFUNCTION, open_socket) &&
           (!http->avoids_proxy || SET(PROXY, "")) &&
           (!authorities || !*authorities || SET(CAINFO, authorities)) &&
           (!transfer->is_put || (SET(CUSTOMREQUEST, "PUT") && SET(POSTFIELDS, transfer->body.data) &&
                                  SET(POSTFIELDSIZE, (long)transfer->body.size)));
}

#undef SET

static void release(struct slot *slot)
{
    (void)slot->http->multi_remove_handle(slot->http->multi, slot->handle);
    slot->http->easy_cleanup(slot->handle);
    slot->http->slist_free_all(slot->headers);
    slot->handle = NULL;
    slot->http->busy--;
}

bool offcut_http_start(struct offcut_http *http, struct offcut_transfer *transfer)
{
    struct slot *slot = http->slots;
    while (slot->handle)
        slot++;
    *slot = (struct slot){ .http = http, .handle = http->easy_init(), .transfer = transfer };
    if (!slot->handle)
        return false;
    http->busy++;
    if (configure(slot) && http->multi_add_handle(http->multi, slot->handle) == CURLM_OK)
        return true;
    release(slot);
    return false;
}

static struct offcut_transfer *conclude(struct slot *slot, CURLcode result)
{
    struct offcut_transfer *transfer = slot->transfer;
    long status = status_of(slot);
    const struct offcut_s3 *s3 = slot->http->s3;
    char *problem = transfer->problem;
    transfer->end = OFFCUT_TRANSFER_FAILED;
    if (slot->received > OFFCUT_TRANSFER_MOST_BYTES)
        (void)snprintf(problem, sizeof transfer->problem, "the answer is too large");
    else if (result == CURLE_COULDNT_RESOLVE_HOST && s3)
        (void)snprintf(problem, sizeof transfer->problem, "the server's name is not found; check %s",
                       *s3->endpoint_variable ? s3->endpoint_variable : "AWS_REGION");
    else if (result != CURLE_OK && !slot->cut_short)
        (void)snprintf(problem, sizeof transfer->problem, "%s", slot->http->easy_strerror(result));
    else if (is_success(status))
        transfer->end = OFFCUT_TRANSFER_DONE;
    else if (status == STATUS_NOT_FOUND && !transfer->is_put)
        transfer->end = OFFCUT_TRANSFER_ABSENT;
    else if (status == STATUS_FORBIDDEN && !transfer->is_put)
        transfer->end = OFFCUT_TRANSFER_FORBIDDEN;
    else
        (void)snprintf(problem, sizeof transfer->problem, "HTTP status %ld", status);
    if (s3 && !is_success(status) &&
        offcut_s3_error_explain(s3, slot->error_page, transfer->is_put, problem, sizeof transfer->problem))
        transfer->end = OFFCUT_TRANSFER_FAILED;
    release(slot);
    return transfer;
}

struct offcut_transfer *offcut_http_advance(struct offcut_http *http, int wake_fd, size_t *moved)
{
    int ignored;
    (void)http->multi_perform(http->multi, &ignored);
    *moved = http->moved;
    http->moved = 0;
    const CURLMsg *message = http->multi_info_read(http->multi, &ignored);
    for (size_t i = 0; message && i < CONNECTIONS; i++)
        if (http->slots[i].handle == message->easy_handle)
            return conclude(&http->slots[i], message->data.result);
    struct curl_waitfd wake = { .fd = wake_fd, .events = CURL_WAIT_POLLIN };
    (void)http->multi_poll(http->multi, &wake, 1, *moved ? 0 : POLL_MS, NULL);
    return NULL;
}

void offcut_http_close(struct offcut_http *http)
{
    if (!http)
        return;
    for (size_t i = 0; i < CONNECTIONS; i++)
        if (http->slots[i].handle)
            release(&http->slots[i]);
    if (http->multi)
        (void)http->multi_cleanup(http->multi);
    free(http);
}

#else

bool offcut_http_open(const char *token, const struct offcut_s3 *s3, bool avoids_proxy,
                      struct offcut_http **out, struct offcut_error *err)
{
    (void)token, (void)s3, (void)avoids_proxy, (void)out;
    return offcut_fail(err, OFFCUT_EUNSUPPORTED, "this Offcut was built without libcurl");
}

bool offcut_http_has_room(const struct offcut_http *http)
{
    (void)http;
    return false;
}

bool offcut_http_start(struct offcut_http *http, struct offcut_transfer *transfer)
{
    (void)http, (void)transfer;
    return false;
}

struct offcut_transfer *offcut_http_advance(struct offcut_http *http, int wake_fd, size_t *moved)
{
    (void)http, (void)wake_fd;
    *moved = 0;
    return NULL;
}

void offcut_http_close(struct offcut_http *http)
{
    (void)http;
}

#endif
