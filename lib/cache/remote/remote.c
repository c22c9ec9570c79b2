/* A time-out for each request would not bound the delay: a server could answer each of a thousand just in
 * time. So a command has one store of patience. It starts at the time-out, runs down while any thread waits,
 * and is refilled, never past the time-out, by what the server delivers. At zero the command goes on alone.
 *
 * It then leaves a note of the outage. While that is fresh, other commands do not wait at all. Now and then
 * one sends a probe in the background, and an answer in time ends the outage.
 *
 * A thread can be stuck for good in a dead file server or a resolver. It is left behind, and whoever leaves
 * last frees the state. */
#include "cache/remote/remote.h"

#include "base/file.h"
#include "base/process.h"
#include "cache/entry.h"
#include "cache/remote/http.h"
#include "cache/remote/outage.h"
#include "config/s3.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* What refills the patience, in time-outs. */
#define CREDIT_PER_ANSWER 0.02
#define CREDIT_PER_HIT 0.1
#define CREDIT_PER_BYTE (1.0 / (4 << 20))

#define LEAST_SECONDS_TO_LEAVE 0.5

enum {
    DEFAULT_TIMEOUT_MS = 1000,
    FOLDER_THREADS = 8,
    MOST_CONTENTS = 512 << 20,
    MOST_UNSENT = 256 << 20,
    PROBE_EVERY_SECONDS = 10,
    OUTAGE_SECONDS = 3600,
};

struct offcut_remote_request {
    struct offcut_transfer transfer; /* first, so that one leads to the other */
    struct offcut_digest key;
    bool ended, is_index;
    struct offcut_remote_request *next_queued, *next_made;
};

struct queue {
    struct offcut_remote_request *first, *last;
};

struct offcut_remote {
    struct offcut_buf base, token, outage;
    struct offcut_s3 *s3; /* NULL for other servers */
    enum offcut_remote_layout layout;
    bool is_http, read_only, avoids_proxy;
    double timeout;
    int wake_fd;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    enum { UNTRIED, PROBING, IN_USE, GIVEN_UP } state;
    bool writes_refused, closed;
    struct queue gets, puts;
    struct offcut_remote_request *made, *probe;
    double probe_sent;
    size_t unsent_bytes;
    pthread_t http_thread;
    bool has_http_thread;
    unsigned threads, waiters, writes_asked;
    double patience, patience_at;
    struct offcut_remote_summary summary;
};

static void free_buffers(struct offcut_remote_request *request)
{
    offcut_buf_free(&request->transfer.address);
    offcut_buf_free(&request->transfer.body);
}

static void destroy(struct offcut_remote *self)
{
    for (struct offcut_remote_request *request; (request = self->made); free(request)) {
        self->made = request->next_made;
        free_buffers(request);
    }
    if (self->wake_fd >= 0)
        close(self->wake_fd);
    offcut_buf_free(&self->base);
    offcut_buf_free(&self->token);
    offcut_buf_free(&self->outage);
    free(self->s3);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

struct offcut_remote *offcut_remote_open(const struct offcut_remote_options *options, const char *local_dir)
{
    struct offcut_remote *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    const char *folder = offcut_remote_folder(options->location);
    struct offcut_span base = offcut_span_of(folder ? folder : offcut_remote_address(options));
    while (base.size && base.data[base.size - 1] == '/')
        base.size--;
    offcut_buf_add_span(&self->base, base);
    offcut_buf_add_text(&self->token, options->token && !options->s3 ? options->token : "");
    self->s3 = options->s3 ? offcut_s3_copy(options->s3) : NULL;
    offcut_outage_path(local_dir, offcut_buf_text(&self->base), &self->outage);
    self->layout = options->layout;
    self->is_http = !folder;
    self->read_only = options->read_only;
    self->avoids_proxy = offcut_url_exposure(options) == OFFCUT_EXPOSURE_LOOPBACK;
    self->patience = self->timeout = (options->timeout_ms ? options->timeout_ms : DEFAULT_TIMEOUT_MS) / 1e3;
    self->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    if (self->wake_fd >= 0 && !self->base.failed && !self->token.failed && !self->outage.failed &&
        (self->s3 || !options->s3))
        return self;
    destroy(self);
    return NULL;
}

/* The functions from here to finish() need the lock. */

static void announce(struct offcut_remote *self)
{
    pthread_cond_broadcast(&self->changed);
    (void)eventfd_write(self->wake_fd, 1);
}

static void sleep_at_most(struct offcut_remote *self, double seconds)
{
    double end = offcut_now() + seconds;
    struct timespec time = { (time_t)end, (long)((end - (double)(time_t)end) * 1e9) };
    (void)pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC, &time);
}

static void note_problem(struct offcut_remote *self, const char *what, const char *why)
{
    if (!self->summary.problem[0])
        (void)snprintf(self->summary.problem, sizeof self->summary.problem, "%s: %.140s", what, why);
}

static void give_up(struct offcut_remote *self, const char *what, const char *why)
{
    note_problem(self, what, why);
    self->state = GIVEN_UP;
    announce(self);
}

/* Also takes off the time spent waiting since the last call. */
static void credit(struct offcut_remote *self, double timeouts)
{
    double now = offcut_now();
    self->patience += timeouts * self->timeout - (self->waiters ? now - self->patience_at : 0);
    self->patience_at = now;
    if (self->patience > self->timeout)
        self->patience = self->timeout;
}

/* For the request, or without one for all writes. */
static void await(struct offcut_remote *self, const struct offcut_remote_request *request)
{
    credit(self, 0);
    self->waiters++;
    while (self->state == IN_USE && (request ? !request->ended : self->unsent_bytes > 0)) {
        if (self->patience > 0) {
            sleep_at_most(self, self->patience);
        } else {
            give_up(self, request ? "look-up" : "write", "timed out");
            offcut_outage_note(&self->outage);
        }
        credit(self, 0);
    }
    self->waiters--;
}

/* Look-ups go first, for something waits for them. */
static struct offcut_remote_request *take_next(struct offcut_remote *self)
{
    struct queue *queue = self->gets.first ? &self->gets : &self->puts;
    struct offcut_remote_request *request = queue->first;
    if (request)
        queue->first = request->next_queued;
    return request;
}

static void finish_put(struct offcut_remote *self, struct offcut_remote_request *request)
{
    self->unsent_bytes -= request->transfer.body.size;
    if (request->transfer.end == OFFCUT_TRANSFER_DONE) {
        self->summary.writes += !request->is_index;
    } else {
        note_problem(self, "write", request->transfer.problem);
        self->writes_refused = true;
    }
    free_buffers(request);
}

static void finish(struct offcut_remote *self, struct offcut_remote_request *request)
{
    bool answered = request->transfer.end != OFFCUT_TRANSFER_FAILED;
    request->ended = true;
    credit(self, answered ? CREDIT_PER_ANSWER : 0);
    if (request == self->probe && self->state == PROBING &&
        offcut_now() - self->probe_sent <= self->timeout) {
        self->state = IN_USE;
        offcut_outage_forget(&self->outage);
    }
    if (request->transfer.is_put)
        finish_put(self, request);
    else if (!answered)
        give_up(self, "look-up", request->transfer.problem);
    pthread_cond_broadcast(&self->changed);
}

/* Ends a thread's work, and unlocks. */
static void *leave(struct offcut_remote *self)
{
    bool last = --self->threads == 0 && self->closed;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    if (last)
        destroy(self);
    return NULL;
}

static void *serve_http(void *owner)
{
    struct offcut_remote *self = owner;
    struct offcut_http *http = NULL;
    struct offcut_error err;
    bool opened = offcut_http_open(self->token.size ? self->token.data : NULL, self->s3, self->avoids_proxy,
                                   &http, &err);
    pthread_mutex_lock(&self->lock);
    self->probe_sent = offcut_now();
    if (!opened)
        give_up(self, "not used", err.text);
    while (self->state != GIVEN_UP) {
        eventfd_t count;
        (void)eventfd_read(self->wake_fd, &count);
        for (struct offcut_remote_request *next; offcut_http_has_room(http) && (next = take_next(self));)
            if (!offcut_http_start(http, &next->transfer))
                give_up(self, "not used", "libcurl refuses the request");
        pthread_mutex_unlock(&self->lock);
        size_t moved;
        struct offcut_transfer *ended = offcut_http_advance(http, self->wake_fd, &moved);
        pthread_mutex_lock(&self->lock);
        credit(self, (double)moved * CREDIT_PER_BYTE);
        if (ended)
            finish(self, (struct offcut_remote_request *)ended);
    }
    pthread_mutex_unlock(&self->lock);
    offcut_http_close(http);
    pthread_mutex_lock(&self->lock);
    return leave(self);
}

/* These two leave the cause of a failure in errno. A file's time is its last use, for whoever cleans up. */
static enum offcut_transfer_end read_file(struct offcut_transfer *transfer, bool marks_use)
{
    int fd = open(transfer->address.data, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? OFFCUT_TRANSFER_ABSENT : OFFCUT_TRANSFER_FAILED;
    struct stat info;
    /* What cannot be an entry is left unread, and so counts as damaged. */
    bool ok = fstat(fd, &info) == 0 && (!S_ISREG(info.st_mode) || info.st_size > OFFCUT_TRANSFER_MOST_BYTES ||
                                        offcut_fd_read(fd, &transfer->body));
    int cause = errno;
    if (ok && marks_use)
        (void)futimens(fd, NULL);
    close(fd);
    errno = cause;
    return ok ? OFFCUT_TRANSFER_DONE : OFFCUT_TRANSFER_FAILED;
}

static void transfer_file(struct offcut_transfer *transfer, bool read_only)
{
    struct offcut_error err = { 0 };
    struct offcut_buf folder = { 0 };
    offcut_buf_add_span(&folder, offcut_path_dir(transfer->address.data));
    if (!transfer->is_put && (transfer->end = read_file(transfer, !read_only)) == OFFCUT_TRANSFER_FAILED)
        offcut_error_set_errno(&err, transfer->address.data, "read");
    if (transfer->is_put && offcut_buf_ok(&folder, &err) && offcut_dir_make(folder.data, &err) &&
        offcut_file_write(transfer->address.data, offcut_buf_span(&transfer->body), &err))
        transfer->end = OFFCUT_TRANSFER_DONE;
    const char *cause = strrchr(err.text, ':'); /* An entry's long name tells nothing. */
    (void)snprintf(transfer->problem, sizeof transfer->problem, "%.100s", cause ? cause + 2 : err.text);
    offcut_buf_free(&folder);
}

static void *serve_folder(void *owner)
{
    struct offcut_remote *self = owner;
    pthread_mutex_lock(&self->lock);
    for (struct offcut_remote_request *request; self->state != GIVEN_UP && (request = take_next(self));) {
        pthread_mutex_unlock(&self->lock);
        transfer_file(&request->transfer, self->read_only);
        pthread_mutex_lock(&self->lock);
        credit(self, (double)request->transfer.body.size * CREDIT_PER_BYTE);
        finish(self, request);
    }
    return leave(self);
}

/* The next three need the lock. */

static void start_thread(struct offcut_remote *self)
{
    sigset_t all, before;
    sigfillset(&all); /* A closed connection or a file size limit is then only a failed write. */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (pthread_create(&thread, NULL, self->is_http ? serve_http : serve_folder, self) == 0) {
        self->threads++;
        self->http_thread = thread;
        if (!(self->has_http_thread = self->is_http))
            pthread_detach(thread);
    } else if (self->threads == 0) {
        give_up(self, "not used", "no thread can be started");
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* With `body` it is a write, which takes the body over unless this returns NULL. */
static struct offcut_remote_request *submit(struct offcut_remote *self, const struct offcut_digest *key,
                                            struct offcut_buf *body)
{
    struct offcut_remote_request *request = calloc(1, sizeof *request);
    if (!request)
        return NULL;
    request->key = *key;
    request->next_made = self->made;
    self->made = request;
    char hex[2 * sizeof key->bytes + 1];
    offcut_hex(key->bytes, sizeof key->bytes, hex);
    struct offcut_buf *address = &request->transfer.address;
    offcut_buf_printf(address, "%s/%s%.2s%s%s", offcut_buf_text(&self->base),
                      self->layout == OFFCUT_LAYOUT_BAZEL ? "ac/" : "", hex,
                      self->layout == OFFCUT_LAYOUT_SUBDIRS ? "/" : "", hex + 2);
    if (address->failed)
        return NULL;
    if (body) {
        request->transfer.is_put = true;
        request->transfer.body = *body;
        self->unsent_bytes += body->size;
        *body = (struct offcut_buf){ 0 };
    }
    struct queue *queue = body ? &self->puts : &self->gets;
    *(queue->first ? &queue->last->next_queued : &queue->first) = request;
    queue->last = request;
    if (self->threads < (self->is_http ? 1 : FOLDER_THREADS))
        start_thread(self);
    announce(self);
    return request;
}

static bool is_usable(struct offcut_remote *self)
{
    if (self->state == UNTRIED && self->s3 && *self->s3->problem)
        give_up(self, "not used", self->s3->problem);
    if (self->state != UNTRIED)
        return self->state == IN_USE;
    if (!offcut_outage_within(&self->outage, OUTAGE_SECONDS)) {
        self->state = IN_USE;
        return true;
    }
    self->state = PROBING;
    note_problem(self, "not used", "it timed out in an earlier command");
    if (!offcut_outage_within(&self->outage, PROBE_EVERY_SECONDS)) {
        offcut_outage_note(&self->outage);
        self->probe_sent = offcut_now();
        self->probe = submit(self, &(struct offcut_digest){ 0 }, NULL);
    }
    return false;
}

static struct offcut_remote_request *ask(struct offcut_remote *self, const struct offcut_digest *key,
                                         bool is_index)
{
    pthread_mutex_lock(&self->lock);
    struct offcut_remote_request *request = is_usable(self) ? submit(self, key, NULL) : NULL;
    self->summary.failures += !request;
    if (request)
        request->is_index = is_index;
    pthread_mutex_unlock(&self->lock);
    return request;
}

struct offcut_remote_request *offcut_remote_ask(struct offcut_remote *self, const struct offcut_digest *key)
{
    return ask(self, key, false);
}

struct offcut_remote_request *offcut_remote_ask_for_index(struct offcut_remote *self,
                                                          const struct offcut_digest *key)
{
    return ask(self, key, true);
}

bool offcut_remote_collect(struct offcut_remote *self, struct offcut_remote_request *request,
                           struct offcut_buf *out)
{
    if (!request)
        return false;
    pthread_mutex_lock(&self->lock);
    await(self, request);
    enum offcut_transfer_end end = request->ended ? request->transfer.end : OFFCUT_TRANSFER_FAILED;
    pthread_mutex_unlock(&self->lock);

    offcut_buf_resize(out, 0);
    const struct offcut_buf *body = &request->transfer.body;
    bool hit = end == OFFCUT_TRANSFER_DONE &&
               offcut_entry_decode(offcut_buf_span(body), &request->key, MOST_CONTENTS, out);

    pthread_mutex_lock(&self->lock);
    if (!request->is_index) {
        self->summary.hits += hit;
        self->summary.misses += end == OFFCUT_TRANSFER_ABSENT || end == OFFCUT_TRANSFER_FORBIDDEN;
        self->summary.forbidden += end == OFFCUT_TRANSFER_FORBIDDEN;
    }
    self->summary.failures += end == OFFCUT_TRANSFER_FAILED;
    if (hit) {
        credit(self, CREDIT_PER_HIT);
    } else if (end == OFFCUT_TRANSFER_DONE) {
        self->summary.damaged++;
        note_problem(self, "look-up", "the answer is not the entry that was asked for");
        credit(self, -(double)body->size * CREDIT_PER_BYTE); /* Its bytes were no progress after all. */
    }
    if (request->ended)
        free_buffers(request);
    pthread_mutex_unlock(&self->lock);
    return hit;
}

static void put(struct offcut_remote *self, const struct offcut_digest *key, struct offcut_span contents,
                bool is_index)
{
    if (self->read_only)
        return;
    struct offcut_buf entry = { 0 };
    bool fits = contents.size <= MOST_CONTENTS && offcut_entry_encode(contents, key, &entry) &&
                entry.size <= OFFCUT_TRANSFER_MOST_BYTES;
    pthread_mutex_lock(&self->lock);
    self->writes_asked += !is_index;
    struct offcut_remote_request *request;
    if (!fits || self->unsent_bytes + entry.size > MOST_UNSENT)
        note_problem(self, "write", fits ? "too much is waiting to be sent" : "an entry is too large");
    else if (is_usable(self) && !self->writes_refused && (request = submit(self, key, &entry)))
        request->is_index = is_index;
    pthread_mutex_unlock(&self->lock);
    offcut_buf_free(&entry);
}

void offcut_remote_put(struct offcut_remote *self, const struct offcut_digest *key,
                       struct offcut_span contents)
{
    put(self, key, contents, false);
}

void offcut_remote_put_index(struct offcut_remote *self, const struct offcut_digest *key,
                             struct offcut_span contents)
{
    put(self, key, contents, true);
}

void offcut_remote_count_miss(struct offcut_remote *self)
{
    pthread_mutex_lock(&self->lock);
    self->summary.misses += self->state == IN_USE;
    pthread_mutex_unlock(&self->lock);
}

struct offcut_remote_summary offcut_remote_close(struct offcut_remote *self, bool flush)
{
    if (!self)
        return (struct offcut_remote_summary){ 0 };
    pthread_mutex_lock(&self->lock);
    if (flush)
        await(self, NULL);
    self->state = GIVEN_UP;
    announce(self);
    double seconds = self->timeout / 2 > LEAST_SECONDS_TO_LEAVE ? self->timeout / 2 : LEAST_SECONDS_TO_LEAVE;
    for (double end = offcut_now() + seconds; self->threads && offcut_now() < end;)
        sleep_at_most(self, end - offcut_now());
    /* TLS libraries clean up as a thread ends and again at exit, which must not overlap. */
    if (self->has_http_thread)
        (void)(self->threads ? pthread_detach(self->http_thread) : pthread_join(self->http_thread, NULL));
    struct offcut_remote_summary summary = self->summary;
    summary.failures += self->writes_asked - summary.writes;
    self->closed = true;
    self->threads++; /* We leave as they do. */
    (void)leave(self);
    return summary;
}
