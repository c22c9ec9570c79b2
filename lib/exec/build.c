#include "exec/build.h"

#include "base/file.h"
#include "base/option.h"
#include "base/scratch.h"
#include "split/bottleneck.h"

#include <stdio.h>
#include <unistd.h>

/* What a job worked out after memory ran out may be incomplete. */
static bool keys_hold(void *owner)
{
    struct offcut_build *self = owner;
    return !self->arena.failed && offcut_files_pins_hold(&self->files);
}

void offcut_build_open(struct offcut_build *self)
{
    const struct offcut_settings *settings = self->settings;
    self->started = offcut_now();
    self->source = self->output = "";
    offcut_arena_open(&self->arena);
    self->out.arena = self->log.arena = self->published.arena = self->warnings.arena = self->env.arena =
        &self->arena;
    self->architectures.arena = &self->arena;
    self->store.dir = settings->cache_on ? settings->cache_dir : NULL;
    self->store.limit = settings->cache_size;
    self->store.keys_hold = keys_hold;
    self->store.owner = self;
    pthread_mutex_init(&self->lock, NULL);
    offcut_job_graph_open(&self->graph, &self->arena);
    offcut_files_open(&self->files, &self->arena);
    self->files.store = &self->store;
    offcut_file_notes_open(&self->file_notes, &self->files);
    offcut_snapshot_open(&self->snapshot, &self->files, &self->store);
    offcut_identities_open(&self->identities, &self->store, &self->files);
}

void offcut_build_run(struct offcut_build *self)
{
    const struct offcut_settings *settings = self->settings;
    const struct offcut_scheduler_options options = { settings->jobs, settings->job_memory,
                                                      offcut_runner_jobs(settings), self->progress,
                                                      self->progress_owner };
    struct offcut_buf scratch = { .arena = &self->arena };
    struct offcut_remote *remote = NULL;
    struct offcut_error err;
    const char *cache_dir = self->store.dir;
    int lock;
    bool ok = offcut_scheduler_open(&self->graph, &options, &self->scheduler, &err) &&
              offcut_scratch_open(&scratch, &lock, &err);
    if (ok) {
        self->scratch = scratch.data;
        if (cache_dir && settings->remote.location)
            self->store.remote = remote = offcut_remote_open(&settings->remote, cache_dir);
        offcut_runner_open(&self->runner, settings, &self->arena, self->scheduler, cache_dir);
        ok = offcut_scheduler_run(self->scheduler, &err);
        offcut_file_notes_save(&self->file_notes);
        if (self->finally)
            self->finally(self->finally_owner);
        offcut_runner_close(&self->runner);
        offcut_scratch_close(&scratch, lock);
    }
    (void)(ok ? offcut_build_end(self, OFFCUT_BUILT) : offcut_build_fail(self, &err));
    self->summary = offcut_scheduler_close(self->scheduler);
    self->remote = offcut_remote_close(remote, !self->summary.signal);
    self->store.remote = NULL;
    self->store.dir = cache_dir; /* The counters are kept even if the entries could not be used. */
}

void offcut_build_close(struct offcut_build *self)
{
    json_decref(self->bottleneck);
    offcut_arena_close(&self->arena);
    pthread_mutex_destroy(&self->lock);
}

const char *offcut_build_subject(const struct offcut_build *self)
{
    return *self->source ? self->source : self->output;
}

/* Once the graph is cancelled, further failures are only its echo. */
static bool end(struct offcut_build *self, enum offcut_ending outcome, enum offcut_reason reason,
                const struct offcut_error *detail)
{
    if (!atomic_exchange(&self->ended, true)) {
        bool sound = offcut_arena_ok(&self->arena, &self->detail);
        self->outcome = sound ? outcome : OFFCUT_FALLBACK;
        self->reason = sound ? reason : OFFCUT_REASON_SYSTEM;
        if (sound && detail)
            self->detail = *detail;
    }
    if (self->scheduler)
        offcut_scheduler_cancel(self->scheduler);
    return false;
}

bool offcut_build_end(struct offcut_build *self, enum offcut_ending outcome)
{
    return end(self, outcome, OFFCUT_REASON_NONE, NULL);
}

bool offcut_build_give_up(struct offcut_build *self, enum offcut_reason reason,
                          const struct offcut_error *detail)
{
    return end(self, OFFCUT_FALLBACK, reason, detail);
}

bool offcut_build_refuse(struct offcut_build *self, enum offcut_reason reason, const char *fmt, ...)
{
    struct offcut_error detail = { .code = OFFCUT_EUNSUPPORTED };
    va_list args;
    va_start(args, fmt);
    (void)vsnprintf(detail.text, sizeof detail.text, fmt, args);
    va_end(args);
    return offcut_build_give_up(self, reason, &detail);
}

bool offcut_build_fail(struct offcut_build *self, const struct offcut_error *err)
{
    return offcut_build_give_up(self, OFFCUT_REASON_SYSTEM, err);
}

bool offcut_build_blame(struct offcut_build *self, const struct offcut_error *err)
{
    return offcut_build_give_up(
        self, err->code == OFFCUT_ETOOL ? OFFCUT_REASON_JOB_FAILED : OFFCUT_REASON_SYSTEM, err);
}

bool offcut_build_write(struct offcut_build *self, const char *path, struct offcut_span bytes)
{
    struct offcut_error err;
    return (offcut_arena_ok(&self->arena, &err) && offcut_file_write(path, bytes, &err)) ||
           offcut_build_fail(self, &err);
}

bool offcut_build_read(struct offcut_build *self, const char *path, struct offcut_buf *out)
{
    struct offcut_error err;
    return offcut_file_read(path, out, &err) || offcut_build_fail(self, &err);
}

void offcut_build_note_output(struct offcut_build *self, const char *path)
{
    pthread_mutex_lock(&self->lock);
    if (!offcut_strv_has(&self->published, path))
        offcut_strv_add(&self->published, path);
    pthread_mutex_unlock(&self->lock);
}

/* An output that cannot be written is for the compiler to report, in its own words. */
bool offcut_build_publish(struct offcut_build *self, const char *path, struct offcut_span bytes)
{
    struct offcut_error err;
    offcut_build_note_output(self, path);
    return (offcut_arena_ok(&self->arena, &err) && offcut_file_write(path, bytes, &err)) ||
           offcut_build_give_up(self, OFFCUT_REASON_JOB_FAILED, &err);
}

struct offcut_strv offcut_build_env(struct offcut_build *self, const struct offcut_strv *env)
{
    struct offcut_strv all = { .arena = &self->arena };
    if (env)
        offcut_strv_extend(&all, env);
    offcut_strv_extend(&all, &self->env);
    return all;
}

bool offcut_build_spawn(struct offcut_build *self, const char *label, struct offcut_command command,
                        struct offcut_exit *out)
{
    struct offcut_strv env = offcut_build_env(self, command.env);
    struct offcut_error err;
    command.env = &env;
    return offcut_scheduler_spawn(self->scheduler, label, &command, out, &err) ||
           offcut_build_fail(self, &err);
}

static bool call(struct offcut_build *self, const char *label, struct offcut_command command,
                 enum offcut_reason reason)
{
    size_t logged = command.log->size;
    struct offcut_exit result;
    return offcut_build_spawn(self, label, command, &result) &&
           (result.status == 0 || offcut_build_refuse(self, reason, "%s failed with status %d: %s", label,
                                                      result.status, offcut_buf_text(command.log) + logged));
}

bool offcut_build_check_call(struct offcut_build *self, const char *label, struct offcut_command command,
                             enum offcut_reason reason)
{
    struct offcut_buf dropped = { .arena = &self->arena };
    command.log = command.log ? command.log : &dropped;
    command.out = command.out ? command.out : command.log;
    return call(self, label, command, reason);
}

bool offcut_build_run_planned(struct offcut_build *self, const struct offcut_strv *argv,
                              const struct offcut_strv *env)
{
    struct offcut_command command = { argv, env, &self->out, &self->log, .log_like_ours = true };
    if (call(self, offcut_path_name(argv->items[0]), command, OFFCUT_REASON_JOB_FAILED))
        return true;
    /* A linker that was stopped leaves half a file. */
    size_t output = offcut_option_output(argv);
    if (output && offcut_file_is_regular(argv->items[output]))
        (void)unlink(argv->items[output]);
    return false;
}

bool offcut_build_identify(struct offcut_build *self, const char *program, const struct offcut_strv *env,
                           struct offcut_digest *out)
{
    struct offcut_strv all = offcut_build_env(self, env);
    struct offcut_digest unused;
    struct offcut_error err;
    if (!self->store.dir || offcut_identity_of(&self->identities, program, &all, out ? out : &unused, &err))
        return true;
    if (err.code != OFFCUT_EUNSUPPORTED)
        return offcut_build_fail(self, &err);
    offcut_build_note_uncacheable(self, err.text);
    self->store.dir = NULL;
    self->store.remote = NULL;
    return true;
}

void offcut_build_count_part(struct offcut_build *self, bool cached)
{
    self->tally.parts++;
    self->tally.parts_cached += cached;
    self->tally.parts_compiled += !cached;
}

void offcut_build_note_miss(struct offcut_build *self, const char *why)
{
    const char *none = NULL;
    (void)atomic_compare_exchange_strong(&self->miss, &none, offcut_build_text(self, "%s", why));
}

void offcut_build_note_preamble_problem(struct offcut_build *build, const char *why)
{
    build->preamble_problem = offcut_build_text(build, "%s", why);
}

void offcut_build_note_uncacheable(struct offcut_build *self, const char *why)
{
    self->tally.steps_uncacheable++;
    self->uncacheable = offcut_build_text(self, "%s", why);
}

void offcut_build_note_saving(struct offcut_build *self, double seconds)
{
    offcut_job_add_worth(&self->graph, seconds);
    self->tally.microseconds_saved += (uint64_t)(seconds * 1e6);
}

void offcut_build_note_bottleneck(struct offcut_build *self, const char *architecture, const json_t *accounts)
{
    json_t *slowest = offcut_bottleneck_pick(accounts);
    (void)json_object_set_new(slowest, "architecture", offcut_json_text(architecture));
    pthread_mutex_lock(&self->lock);
    if (architecture && !offcut_strv_has(&self->architectures, architecture))
        offcut_strv_add(&self->architectures, architecture);
    if (json_real_value(json_object_get(slowest, "seconds")) >
        json_real_value(json_object_get(self->bottleneck, "seconds"))) {
        json_decref(self->bottleneck);
        self->bottleneck = json_incref(slowest);
    }
    json_decref(slowest);
    pthread_mutex_unlock(&self->lock);
}

void offcut_build_warn(struct offcut_build *self, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    const char *text = offcut_arena_vprintf(&self->arena, fmt, args);
    va_end(args);
    pthread_mutex_lock(&self->lock);
    if (!offcut_strv_has(&self->warnings, text))
        offcut_strv_add(&self->warnings, text);
    pthread_mutex_unlock(&self->lock);
}
