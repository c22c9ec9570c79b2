#include "exec/runner.h"

#include "base/args.h"
#include "base/file.h"
#include "cache/inputs/identity.h"
#include "cache/record.h"
#include "cache/remote/outage.h"
#include "exec/protocol.h"
#include "launch/launch.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define PLAIN_IN_A_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._+-"

enum {
    DEFAULT_JOBS = 32,
    LEAST_SECONDS = 60,
    ESTIMATES_ALLOWED = 20,
    SPARE_FAILURES = 2, /* beyond the successes; a lost node fails several parts, but others still work */
    OUTAGE_SECONDS = 300,
    SECONDS_TO_END = 2,
    TICK_MS = 100,
    MOST_LOG_BYTES = 1 << 16,
};

/* The prefix may or may not give the name to a shell, so no quoting would be right for both. */
static void add_own_program(struct offcut_strv *argv)
{
    char path[PATH_MAX] = "";
    bool known = readlink("/proc/self/exe", path, sizeof path - 1) > 0;
    offcut_strv_add(argv, known && !path[strspn(path, PLAIN_IN_A_SHELL)] ? path : "offcut");
}

void offcut_runner_open(struct offcut_launch *launch)
{
    struct offcut_runner *self = &launch->runner;
    const struct offcut_settings *settings = launch->settings;
    pthread_mutex_init(&self->lock, NULL);
    if (!settings->runner)
        return;
    offcut_args_split(offcut_span_of(settings->runner), &self->argv);
    add_own_program(&self->argv);
    offcut_strv_add(&self->argv, OFFCUT_PROTOCOL_OPTION);
    offcut_outage_path(launch->store.dir, settings->runner, &self->outage);
    self->resting = offcut_outage_within(&self->outage, OUTAGE_SECONDS);
    offcut_pool_allow_away(launch->pool, settings->runner_jobs ? settings->runner_jobs : DEFAULT_JOBS);
}

void offcut_runner_close(struct offcut_runner *self)
{
    if (self->timeouts && !self->successes)
        offcut_outage_note(&self->outage);
    offcut_strv_free(&self->argv);
    offcut_strv_free(&self->programs);
    offcut_buf_free(&self->identities);
    offcut_buf_free(&self->outage);
    pthread_mutex_destroy(&self->lock);
}

static void note_problem(struct offcut_runner *self, const struct offcut_error *problem)
{
    pthread_mutex_lock(&self->lock);
    if (!self->problem.text[0])
        self->problem = *problem;
    pthread_mutex_unlock(&self->lock);
}

static bool is_worth_trying(struct offcut_runner *self)
{
    if (self->resting)
        note_problem(self, &(struct offcut_error){ OFFCUT_ETOOL, "it timed out in an earlier command" });
    return self->argv.count && !self->resting && self->failures <= self->successes + SPARE_FAILURES;
}

struct offcut_trip *offcut_trip_begin(struct offcut_launch *launch, const char *output)
{
    struct offcut_trip *trip = is_worth_trying(&launch->runner) ? calloc(1, sizeof *trip) : NULL;
    if (trip) {
        trip->launch = launch;
        offcut_record_add(&trip->request, offcut_buf_span(&launch->scratch));
        offcut_record_add(&trip->request, offcut_span_of(output));
    }
    return trip;
}

static void add_digest(struct offcut_buf *record, const struct offcut_digest *digest)
{
    offcut_record_add(record, (struct offcut_span){ (const char *)digest->bytes, sizeof digest->bytes });
}

void offcut_trip_add_file(struct offcut_trip *trip, const char *path)
{
    bool is_ours = offcut_starts(path, trip->launch->scratch.data);
    offcut_record_add_number(&trip->request, is_ours ? OFFCUT_PROTOCOL_INPUT : OFFCUT_PROTOCOL_FILE);
    offcut_record_add(&trip->request, offcut_span_of(path));
    if (is_ours) {
        struct offcut_view view;
        if (offcut_view_open(path, &view, &trip->failure))
            offcut_record_add(&trip->request, view.bytes);
        offcut_view_close(&view);
        return;
    }
    const struct offcut_known_file *file = offcut_files_get(&trip->launch->files, path, false);
    if (file)
        add_digest(&trip->request, &file->digest);
    else
        offcut_error_set(&trip->failure, OFFCUT_EIO, "%s is not a regular file at rest", path);
}

void offcut_trip_add_by_product(struct offcut_trip *trip, const char *path)
{
    offcut_record_add_number(&trip->request, OFFCUT_PROTOCOL_BY_PRODUCT);
    offcut_record_add(&trip->request, offcut_span_of(path));
}

static bool identify(struct offcut_launch *launch, const char *program, const struct offcut_strv *env,
                     struct offcut_digest *out, struct offcut_error *err)
{
    struct offcut_runner *self = &launch->runner;
    pthread_mutex_lock(&self->lock);
    size_t i = 0;
    while (i < self->programs.count && strcmp(self->programs.items[i], program) != 0)
        i++;
    bool ok = offcut_buf_ok(&self->identities, err) && offcut_strv_ok(&self->programs, err);
    if (ok && i < self->programs.count) {
        memcpy(out, self->identities.data + i * sizeof *out, sizeof *out);
    } else if (ok && (ok = offcut_identity_of(&launch->store, NULL, program, env, out, err))) {
        offcut_strv_add(&self->programs, program);
        offcut_buf_add(&self->identities, out, sizeof *out);
    }
    pthread_mutex_unlock(&self->lock);
    return ok;
}

static void add_words(struct offcut_buf *record, const struct offcut_strv *words)
{
    offcut_record_add_number(record, words->count);
    for (size_t i = 0; i < words->count; i++)
        offcut_record_add(record, offcut_span_of(words->items[i]));
}

/* Of a wrapper's variables only the loader's can matter to a part, and the others may be secrets. */
void offcut_trip_add_command(struct offcut_trip *trip, const struct offcut_strv *argv,
                             const struct offcut_strv *env)
{
    struct offcut_strv settings = { 0 };
    if (env)
        offcut_strv_extend(&settings, env);
    for (size_t i = 0; i < trip->launch->env.count; i++)
        if (offcut_starts(trip->launch->env.items[i], "LD_"))
            offcut_strv_add(&settings, trip->launch->env.items[i]);
    struct offcut_digest identity;
    if (offcut_strv_ok(argv, &trip->failure) && offcut_strv_ok(&settings, &trip->failure) &&
        identify(trip->launch, argv->items[0], &settings, &identity, &trip->failure)) {
        offcut_record_add_number(&trip->request, OFFCUT_PROTOCOL_COMMAND);
        add_digest(&trip->request, &identity);
        add_words(&trip->request, argv);
        add_words(&trip->request, &settings);
    }
    offcut_strv_free(&settings);
}

static void await_exit(pid_t pid)
{
    double end = offcut_now() + SECONDS_TO_END;
    for (int pause_ms = 1; !offcut_process_has_exited(pid) && offcut_now() < end; pause_ms++)
        (void)poll(NULL, 0, pause_ms);
}

static void truncate_to(struct offcut_buf *text, size_t most)
{
    if (text->size > most)
        offcut_buf_resize(text, most);
}

/* Collects what the prefix prints. False if that was cut short. A pipe may stay open in a daemon that the
 * prefix leaves, such as ssh's connection master. */
static bool collect(struct offcut_pool *pool, const struct offcut_command *command,
                    struct offcut_process *process, double deadline)
{
    while (process->out_fd >= 0 || process->log_fd >= 0) {
        if (offcut_now() > deadline || offcut_pool_cancelled(pool))
            return false;
        bool exited = offcut_process_has_exited(process->pid);
        if (!offcut_process_read(command, process, exited ? 0 : TICK_MS) && exited)
            break;
        truncate_to(command->out, OFFCUT_PROTOCOL_MOST_BYTES);
        truncate_to(command->log, MOST_LOG_BYTES);
    }
    return true;
}

/* SIGTERM comes first, on which srun cancels its job. */
static int end_process(const struct offcut_process *process, bool complete)
{
    if (complete)
        await_exit(process->pid);
    if (!complete || !offcut_process_has_exited(process->pid)) {
        (void)kill(-process->pid, SIGTERM);
        await_exit(process->pid);
        (void)kill(-process->pid, SIGKILL);
    }
    if (process->out_fd >= 0)
        close(process->out_fd);
    if (process->log_fd >= 0)
        close(process->log_fd);
    return offcut_process_reap(process).status;
}

static bool read_reply(struct offcut_trip *trip, struct offcut_span text, const struct offcut_digest *key)
{
    struct offcut_buf reply = { 0 };
    bool ok = offcut_protocol_unwrap(text, key, &reply);
    struct offcut_record_reader in = { .rest = offcut_buf_span(&reply) };
    offcut_buf_add_span(&trip->out, offcut_record_bytes(&in));
    offcut_buf_add_span(&trip->log, offcut_record_bytes(&in));
    offcut_buf_add_span(&trip->output, offcut_record_bytes(&in));
    offcut_buf_add_span(&trip->by_product, offcut_record_bytes(&in));
    trip->cpu_seconds = (double)offcut_record_number(&in) / 1e6;
    offcut_buf_free(&reply);
    return ok && !in.failed && !trip->out.failed && !trip->log.failed && !trip->output.failed &&
           !trip->by_product.failed;
}

/* The reply proves itself, so the prefix's exit status only serves to explain a missing one. */
static bool exchange(struct offcut_trip *trip, const char *input, const struct offcut_digest *key)
{
    struct offcut_launch *launch = trip->launch;
    double seconds = launch->settings->runner_timeout
                         ? launch->settings->runner_timeout
                         : LEAST_SECONDS + ESTIMATES_ALLOWED * ((double)trip->task.priority / 1e6);
    struct offcut_buf out = { 0 }, log = { 0 };
    struct offcut_command command = {
        .argv = &launch->runner.argv, .input = input, .out = &out, .log = &log, .own_session = true
    };
    struct offcut_process process;
    if (!offcut_process_start(&command, &process, &trip->failure))
        return false;
    bool complete = collect(launch->pool, &command, &process, offcut_now() + seconds);
    int status = end_process(&process, complete);
    bool ok = read_reply(trip, offcut_buf_span(&out), key);
    while (log.size && log.data[log.size - 1] == '\n')
        offcut_buf_resize(&log, log.size - 1);
    if (!ok && complete)
        offcut_error_set(&trip->failure, OFFCUT_ETOOL, "%s ended with status %d and no valid reply%s%s",
                         command.argv->items[0], status, log.size ? ": " : "", offcut_buf_text(&log));
    else if (!ok)
        offcut_error_set(&trip->failure, OFFCUT_ETOOL, "%s gave no reply in %.0f s%s%s",
                         command.argv->items[0], seconds, log.size ? ": " : "", offcut_buf_text(&log));
    launch->runner.timeouts += !ok && !complete && !offcut_pool_cancelled(launch->pool);
    offcut_buf_free(&out);
    offcut_buf_free(&log);
    return ok;
}

/* The request waits in a file, for thousands may be queued. Its name is the trip's number. */
static void add_request_path(const struct offcut_trip *trip, struct offcut_buf *out)
{
    offcut_buf_printf(out, "%s/errand%u", trip->launch->scratch.data, trip->number);
}

static void travel(void *owner)
{
    struct offcut_trip *trip = owner;
    struct offcut_launch *launch = trip->launch;
    struct offcut_runner *runner = &launch->runner;
    struct offcut_buf path = { 0 };
    add_request_path(trip, &path);
    if (!path.failed && is_worth_trying(runner)) {
        double start = offcut_now();
        trip->succeeded = exchange(trip, path.data, &trip->key);
        offcut_pool_note(launch->pool, trip->succeeded ? "part on the runner" : "part lost on the runner",
                         start);
        runner->successes += trip->succeeded;
        runner->failures += !trip->succeeded;
        if (!trip->succeeded)
            note_problem(runner, &trip->failure);
    }
    (void)unlink(offcut_buf_text(&path));
    offcut_buf_free(&path);
    offcut_pool_submit(launch->pool, trip->then);
}

void offcut_trip_submit(struct offcut_trip *trip, struct offcut_task *then)
{
    struct offcut_launch *launch = trip->launch;
    struct offcut_buf message = { 0 }, path = { 0 };
    struct offcut_digest request_key = offcut_protocol_request_key();
    trip->number = launch->runner.trips++;
    trip->key = offcut_digest_of(offcut_buf_span(&trip->request));
    trip->then = then;
    trip->task =
        (struct offcut_task){ .run = travel, .owner = trip, .priority = then->priority, .away = true };
    add_request_path(trip, &path);
    bool ready = !trip->failure.text[0] && offcut_buf_ok(&trip->request, &trip->failure) &&
                 offcut_buf_ok(&path, &trip->failure) &&
                 (offcut_protocol_wrap(offcut_buf_span(&trip->request), &request_key, &message) ||
                  offcut_fail_memory(&trip->failure)) &&
                 offcut_file_write(path.data, offcut_buf_span(&message), &trip->failure);
    offcut_buf_free(&trip->request);
    offcut_buf_free(&message);
    offcut_buf_free(&path);
    if (!ready) {
        launch->runner.failures++;
        note_problem(&launch->runner, &trip->failure);
    }
    offcut_pool_submit(launch->pool, ready ? &trip->task : then);
}

void offcut_trip_free(struct offcut_trip *trip)
{
    if (!trip)
        return;
    offcut_buf_free(&trip->request);
    offcut_buf_free(&trip->out);
    offcut_buf_free(&trip->log);
    offcut_buf_free(&trip->output);
    offcut_buf_free(&trip->by_product);
    free(trip);
}
