#include "cache/remote/http.h"

#ifdef OFFCUT_WITH_CURL

#include "cache/entry.h"

#define CURL_DISABLE_TYPECHECK /* Its macros would take the place of our pointers' names. */
#include <curl/curl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

enum { CONNECTIONS = 16, POLL_MS = 1000, STATUS_FORBIDDEN = 403, STATUS_NOT_FOUND = 404 };

// clang-format off
#define FUNCTIONS(X)                                                                            \
    X(global_init) X(easy_init) X(easy_setopt) X(easy_getinfo) X(easy_strerror) X(easy_cleanup) \
    X(multi_init) X(multi_add_handle) X(multi_remove_handle) X(multi_perform) X(multi_poll)     \
    X(multi_info_read) X(multi_cleanup) X(slist_append) X(slist_free_all)
// clang-format on

struct slot {
    struct offcut_http *http;
    CURL *handle; /* NULL if the slot is free */
    struct offcut_transfer *transfer;
    size_t received;
    curl_off_t sent;
    bool cut_short; /* the body is no entry, and what came of it is enough to show that */
};

struct offcut_http {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    FUNCTIONS(DECLARE)
#undef DECLARE
    CURLM *multi;
    struct curl_slist *headers;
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

static bool add_header(struct offcut_http *http, const char *start, const char *rest)
{
    struct offcut_buf line = { 0 };
    offcut_buf_printf(&line, "%s%s", start, rest);
    struct curl_slist *longer = line.failed ? NULL : http->slist_append(http->headers, line.data);
    if (longer)
        http->headers = longer;
    offcut_buf_free(&line);
    return longer != NULL;
}

bool offcut_http_open(const char *token, bool avoids_proxy, struct offcut_http **out,
                      struct offcut_error *err)
{
    struct offcut_http *http = calloc(1, sizeof *http);
    if (!http)
        return offcut_fail_memory(err);
    http->avoids_proxy = avoids_proxy;
    /* An empty Expect saves each large upload a round trip. */
    if (load(http, err) && (((http->multi = http->multi_init()) && add_header(http, "Expect:", "") &&
                             add_header(http, "Content-Type: ", "application/octet-stream") &&
                             (!token || add_header(http, "Authorization: Bearer ", token))) ||
                            offcut_fail_memory(err))) {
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
    if ((slot->received += size * one) > OFFCUT_TRANSFER_MOST_BYTES)
        return 0;
    if (slot->transfer->is_put || !is_success(status_of(slot)))
        return size;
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

/* Redirects are not followed, so the token goes to no other host. */
static bool configure(struct slot *slot)
{
    const struct offcut_http *http = slot->http;
    const struct offcut_transfer *transfer = slot->transfer;
    const char *authorities = getenv("SSL_CERT_FILE");
#define SET(option, value) (http->easy_setopt(slot->handle, CURLOPT_##option, value) == CURLE_OK)
    return SET(URL, transfer->address.data) && SET(HTTPHEADER, http->headers) && SET(NOSIGNAL, 1L) &&
           SET(USERAGENT, "offcut/" OFFCUT_VERSION) && SET(WRITEFUNCTION, receive) && SET(WRITEDATA, slot) &&
           SET(XFERINFOFUNCTION, note_progress) && SET(XFERINFODATA, slot) && SET(NOPROGRESS, 0L) &&
           SET(OPENSOCKETFUNCTION, open_socket) && (!http->avoids_proxy || SET(PROXY, "")) &&
           (!authorities || !*authorities || SET(CAINFO, authorities)) &&
           (!transfer->is_put || (SET(CUSTOMREQUEST, "PUT") && SET(POSTFIELDS, transfer->body.data) &&
                                  SET(POSTFIELDSIZE, (long)transfer->body.size)));
#undef SET
}

static void release(struct slot *slot)
{
    (void)slot->http->multi_remove_handle(slot->http->multi, slot->handle);
    slot->http->easy_cleanup(slot->handle);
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
    char *problem = transfer->problem;
    transfer->end = OFFCUT_TRANSFER_FAILED;
    if (slot->received > OFFCUT_TRANSFER_MOST_BYTES)
        (void)snprintf(problem, sizeof transfer->problem, "the answer is too large");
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
    if (http->headers)
        http->slist_free_all(http->headers);
    free(http);
}

#else

bool offcut_http_open(const char *token, bool avoids_proxy, struct offcut_http **out,
                      struct offcut_error *err)
{
    (void)token, (void)avoids_proxy, (void)out;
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
