#include "exec/runner.h"

#include "base/args.h"
#include "base/file.h"
#include "cache/remote/outage.h"
#include "exec/protocol.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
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

uint32_t offcut_runner_jobs(const struct offcut_settings *settings)
{
    return settings->runner_jobs ? settings->runner_jobs : DEFAULT_JOBS;
}

void offcut_runner_open(struct offcut_runner *self, const struct offcut_settings *settings,
                        struct offcut_arena *arena, const struct offcut_scheduler *scheduler,
                        const char *cache_dir)
{
    self->arena = self->argv.arena = self->outage.arena = arena;
    self->scheduler = scheduler;
    self->timeout = settings->runner_timeout;
    if (!settings->runner)
        return;
    offcut_args_split(offcut_span_of(settings->runner), &self->argv);
    add_own_program(&self->argv);
    offcut_strv_add(&self->argv, OFFCUT_PROTOCOL_OPTION);
    offcut_outage_path(cache_dir, settings->runner, &self->outage);
    self->resting = offcut_outage_within(&self->outage, OUTAGE_SECONDS);
}

void offcut_runner_close(const struct offcut_runner *self)
{
    if (self->timeouts && !self->successes)
        offcut_outage_note(&self->outage);
}

static void note_problem(struct offcut_runner *self, const char *problem)
{
    const char *none = NULL;
    (void)atomic_compare_exchange_strong(&self->problem, &none, problem);
}

void offcut_runner_note_failure(struct offcut_runner *self, const struct offcut_error *why)
{
    self->failures++;
    note_problem(self, offcut_arena_printf(self->arena, "%s", why->text));
}

bool offcut_runner_is_worth_trying(struct offcut_runner *self)
{
    if (self->resting)
        note_problem(self, "it timed out in an earlier command");
    return self->argv.count && !self->resting && self->failures <= self->successes + SPARE_FAILURES;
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
static bool collect(const struct offcut_scheduler *scheduler, const struct offcut_command *command,
                    struct offcut_process *process, double deadline)
{
    while (process->out_fd >= 0 || process->log_fd >= 0) {
        if (offcut_now() > deadline || offcut_scheduler_is_cancelled(scheduler))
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

/* The reply proves itself, so the prefix's exit status only serves to explain a missing one. */
static bool exchange(struct offcut_runner *self, const char *input, const struct offcut_digest *key,
                     double seconds, struct offcut_buf *reply, struct offcut_error *err)
{
    struct offcut_buf out = { .arena = self->arena }, log = { .arena = self->arena };
    struct offcut_command command = {
        .argv = &self->argv, .input = input, .out = &out, .log = &log, .own_session = true
    };
    struct offcut_process process;
    if (!offcut_process_start(&command, &process, err))
        return false;
    bool complete = collect(self->scheduler, &command, &process, offcut_now() + seconds);
    int status = end_process(&process, complete);
    bool ok = offcut_protocol_unwrap(offcut_buf_span(&out), key, reply);
    offcut_buf_free(&out);
    if (ok)
        return true;
    while (log.size && log.data[log.size - 1] == '\n')
        offcut_buf_resize(&log, log.size - 1);
    self->timeouts += !complete && !offcut_scheduler_is_cancelled(self->scheduler);
    return complete ? offcut_fail(err, OFFCUT_ETOOL, "%s ended with status %d and no valid reply%s%s",
                                  self->argv.items[0], status, log.size ? ": " : "", offcut_buf_text(&log))
                    : offcut_fail(err, OFFCUT_ETOOL, "%s gave no reply in %.0f s%s%s", self->argv.items[0],
                                  seconds, log.size ? ": " : "", offcut_buf_text(&log));
}

bool offcut_runner_exchange(struct offcut_runner *self, const char *scratch, struct offcut_buf *request,
                            uint64_t estimate, struct offcut_buf *reply)
{
    const char *path = offcut_arena_printf(self->arena, "%s/request%u", scratch, self->requests++);
    struct offcut_digest request_key = offcut_protocol_request_key(),
                         key = offcut_digest_of(offcut_buf_span(request));
    struct offcut_buf message = { .arena = self->arena };
    struct offcut_error err;
    bool ok = (offcut_protocol_wrap(offcut_buf_span(request), &request_key, &message) ||
               offcut_fail_memory(&err)) &&
              offcut_file_write(path, offcut_buf_span(&message), &err);
    offcut_buf_free(request);
    offcut_buf_free(&message);
    double seconds =
        self->timeout ? self->timeout : LEAST_SECONDS + ESTIMATES_ALLOWED * ((double)estimate / 1e6);
    ok = ok && exchange(self, path, &key, seconds, reply, &err);
    (void)unlink(path);
    self->successes += ok;
    if (!ok)
        offcut_runner_note_failure(self, &err);
    return ok;
}
