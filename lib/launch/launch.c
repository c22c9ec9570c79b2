#include "launch/launch.h"

#include "base/args.h"
#include "base/file.h"
#include "base/scratch.h"
#include "cache/inputs/identity.h"
#include "check/quick.h"
#include "driver/clang/clang.h"
#include "driver/clang/plan/cc1.h"
#include "driver/clang/plan/plan.h"
#include "driver/nvcc/nvcc.h"
#include "launch/verify.h"
#include "split/bottleneck.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* One row per compiler; no other code tests a compiler's name. `command` starts with the compiler, and `args`
 * are its arguments with response files read in. */
static const struct compiler {
    bool (*matches)(const char *program, const struct offcut_strv *args);
    void (*run)(struct offcut_launch *launch, const struct offcut_strv *command,
                const struct offcut_strv *args);
} compilers[] = {
    { offcut_nvcc_matches, offcut_nvcc_run },
    { offcut_clang_matches, offcut_clang_run },
};

/* A compiler cache behind us has nothing to add to a split compile, and still gets every other command. */
static char *const *skip_caches(char *const argv[])
{
    while (argv[1] && (strcmp(offcut_path_name(argv[0]), "ccache") == 0 ||
                       strcmp(offcut_path_name(argv[0]), "sccache") == 0))
        argv++;
    return argv;
}

static void run_compiler(struct offcut_launch *launch, const struct compiler *compiler, char *const argv[],
                         const struct offcut_strv *args)
{
    struct offcut_strv command = { 0 };
    struct offcut_error err;
    const char *cache_dir = launch->store.dir;
    struct offcut_remote *remote = NULL;
    int lock;
    offcut_strv_add_argv(&command, argv);
    if (offcut_strv_ok(&command, &err) &&
        offcut_pool_open(launch->settings->jobs, launch->settings->job_memory, launch->progress, launch,
                         &launch->pool, &err) &&
        offcut_scratch_open(&launch->scratch, &lock, &err)) {
        if (launch->store.dir && launch->settings->remote.location)
            launch->store.remote = remote = offcut_remote_open(&launch->settings->remote, launch->store.dir);
        offcut_runner_open(launch);
        compiler->run(launch, &command, args);
        offcut_runner_close(&launch->runner);
        offcut_scratch_close(&launch->scratch, lock);
    } else {
        (void)offcut_launch_give_up(launch, OFFCUT_REASON_SYSTEM, &err);
    }
    launch->summary = offcut_pool_close(launch->pool);
    launch->pool = NULL;
    launch->remote = offcut_remote_close(remote, !launch->summary.signal);
    launch->store.remote = NULL;
    launch->store.dir = cache_dir; /* The counters are kept even if the entries could not be used. */
    if (launch->summary.lacked_threads)
        (void)offcut_launch_refuse(launch, OFFCUT_REASON_SYSTEM, "no thread could be started");
    if (launch->summary.signal)
        launch->verdict = OFFCUT_INTERRUPTED;
    offcut_strv_free(&command);
}

/* Reads response files in, if it can: an @word that is no file is for the compiler to judge. Returns the name
 * of one that is a pipe, which must be left for the compiler, or NULL. */
static const char *read_arguments(char *const argv[], struct offcut_strv *out)
{
    const char *pipe = NULL;
    struct stat info;
    for (char *const *arg = argv; *arg; arg++)
        if (**arg == '@' && stat(*arg + 1, &info) == 0 && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode))
            pipe = *arg + 1;
    struct offcut_error ignored;
    if (pipe || !offcut_args_expand(argv, out, &ignored)) {
        offcut_strv_free(out);
        offcut_strv_add_argv(out, argv);
    }
    return pipe;
}

static bool keys_hold(void *owner)
{
    struct offcut_launch *launch = owner;
    return offcut_files_pins_hold(&launch->files);
}

void offcut_launch_run(struct offcut_launch *launch, char *const argv[])
{
    const struct offcut_settings *settings = launch->settings;
    launch->started = offcut_now();
    launch->store.dir = settings->cache_on ? settings->cache_dir : NULL;
    launch->store.limit = settings->cache_size;
    pthread_mutex_init(&launch->lock, NULL);
    offcut_files_open(&launch->files);
    offcut_snapshot_open(&launch->snapshot, &launch->files, &launch->store);
    launch->store.keys_hold = keys_hold;
    launch->store.owner = launch;

    argv = skip_caches(argv);
    struct offcut_strv args = { 0 };
    const char *once = read_arguments(argv + 1, &args);
    for (size_t i = 0; i < OFFCUT_COUNT(compilers); i++) {
        if (!compilers[i].matches(argv[0], &args))
            continue;
        if (once)
            (void)offcut_launch_refuse(launch, OFFCUT_REASON_OPTION,
                                       "the response file %s can be read only once", once);
        else
            run_compiler(launch, &compilers[i], argv, &args);
        break;
    }
    if (settings->verify && launch->verdict == OFFCUT_FINISHED && launch->status == 0)
        offcut_verify(launch, argv);
    offcut_strv_free(&args);
    launch->store.keys_hold = NULL;
    offcut_snapshot_close(&launch->snapshot);
    offcut_files_close(&launch->files);
}

void offcut_launch_free(struct offcut_launch *launch)
{
    offcut_buf_free(&launch->out);
    offcut_buf_free(&launch->log);
    offcut_buf_free(&launch->source);
    offcut_buf_free(&launch->output);
    offcut_buf_free(&launch->scratch);
    offcut_strv_free(&launch->published);
    offcut_strv_free(&launch->env);
    offcut_strv_free(&launch->warnings);
    json_decref(launch->summary.timeline);
    launch->summary.timeline = NULL;
    json_decref(launch->bottleneck);
    launch->bottleneck = NULL;
    pthread_mutex_destroy(&launch->lock);
}

bool offcut_launch_give_up(struct offcut_launch *launch, enum offcut_reason reason,
                           const struct offcut_error *detail)
{
    pthread_mutex_lock(&launch->lock);
    /* Once the pool is cancelled, further failures are only its echo. */
    if (launch->verdict == OFFCUT_PASS_THROUGH && !(launch->pool && offcut_pool_cancelled(launch->pool))) {
        launch->verdict = OFFCUT_FALL_BACK;
        launch->reason = reason;
        launch->detail = *detail;
    }
    if (launch->pool)
        offcut_pool_cancel(launch->pool);
    pthread_mutex_unlock(&launch->lock);
    return false;
}

bool offcut_launch_refuse(struct offcut_launch *launch, enum offcut_reason reason, const char *fmt, ...)
{
    struct offcut_error detail = { .code = OFFCUT_EUNSUPPORTED };
    va_list args;
    va_start(args, fmt);
    (void)vsnprintf(detail.text, sizeof detail.text, fmt, args);
    va_end(args);
    return offcut_launch_give_up(launch, reason, &detail);
}

bool offcut_launch_identity_of(struct offcut_launch *launch, const char *program,
                               const struct offcut_strv *env, struct offcut_digest *out,
                               struct offcut_error *err)
{
    struct offcut_strv all = { 0 };
    if (env)
        offcut_strv_extend(&all, env);
    offcut_strv_extend(&all, &launch->env);
    bool ok = offcut_strv_ok(&all, err) &&
              offcut_identity_of(&launch->store, &launch->files, program, &all, out, err);
    offcut_strv_free(&all);
    return ok;
}

bool offcut_launch_identify(struct offcut_launch *launch, const char *program, const struct offcut_strv *env,
                            struct offcut_digest *out, struct offcut_error *err)
{
    if (!launch->store.dir || offcut_launch_identity_of(launch, program, env, out, err))
        return true;
    if (err->code != OFFCUT_EUNSUPPORTED)
        return false;
    offcut_launch_note_uncacheable(launch, err);
    launch->store.dir = NULL;
    launch->store.remote = NULL;
    return true;
}

bool offcut_launch_publish(struct offcut_launch *launch, const char *path, struct offcut_span bytes,
                           struct offcut_error *err)
{
    offcut_strv_add(&launch->published, path);
    return offcut_file_write(path, bytes, err);
}

bool offcut_launch_check(struct offcut_launch *launch, struct offcut_span code)
{
    struct offcut_error err;
    return offcut_check_quickly(code, &err) ||
           offcut_launch_give_up(
               launch, err.code == OFFCUT_ENOMEM ? OFFCUT_REASON_SYSTEM : OFFCUT_REASON_CHECK_FAILED, &err);
}

void offcut_launch_note_whole(struct offcut_launch *launch, const struct offcut_error *why)
{
    pthread_mutex_lock(&launch->lock);
    launch->whole = *why;
    pthread_mutex_unlock(&launch->lock);
}

void offcut_launch_note_bottleneck(struct offcut_launch *launch, const char *architecture,
                                   const json_t *accounts)
{
    json_t *slowest = offcut_bottleneck_pick(accounts);
    (void)json_object_set_new(slowest, "architecture", offcut_json_text(architecture));
    pthread_mutex_lock(&launch->lock);
    if (json_real_value(json_object_get(slowest, "seconds")) >
        json_real_value(json_object_get(launch->bottleneck, "seconds"))) {
        json_decref(launch->bottleneck);
        launch->bottleneck = json_incref(slowest);
    }
    pthread_mutex_unlock(&launch->lock);
    json_decref(slowest);
}

void offcut_launch_warn(struct offcut_launch *launch, const char *fmt, ...)
{
    char text[2 * sizeof launch->detail.text];
    va_list args;
    va_start(args, fmt);
    (void)vsnprintf(text, sizeof text, fmt, args);
    va_end(args);
    pthread_mutex_lock(&launch->lock);
    if (!offcut_strv_has(&launch->warnings, text))
        offcut_strv_add(&launch->warnings, text);
    pthread_mutex_unlock(&launch->lock);
}

void offcut_launch_take_snapshot(struct offcut_launch *launch, const struct offcut_inputs *inputs,
                                 const char *source)
{
    double start = offcut_now();
    offcut_snapshot_take(&launch->snapshot, inputs, source);
    offcut_pool_note(launch->pool, "note inputs", start);
}

void offcut_launch_note_uncacheable(struct offcut_launch *launch, const struct offcut_error *why)
{
    launch->tally.steps_uncacheable++;
    pthread_mutex_lock(&launch->lock);
    launch->uncacheable = *why;
    pthread_mutex_unlock(&launch->lock);
}

bool offcut_launch_key_source(struct offcut_launch *launch, const char *path, struct offcut_hash *key,
                              struct offcut_error *err)
{
    const struct offcut_known_file *source = offcut_files_get(&launch->files, path, true);
    if (!source)
        return offcut_fail(err, OFFCUT_EIO, "%s is not a regular file at rest", path);
    char *folder = getcwd(NULL, 0);
    if (!folder)
        return offcut_fail_errno(err, ".", "name the working folder");
    offcut_hash_text(key, "offcut", OFFCUT_VERSION);
    offcut_hash_text(key, "folder", folder);
    offcut_hash_digest(key, "source", &source->digest);
    free(folder);
    return true;
}

/* A file in our scratch folder has a random name, which is left out. */
void offcut_launch_key_argument(struct offcut_launch *launch, const char *argument, struct offcut_hash *key)
{
    const char *path = offcut_named_file(argument);
    if (path && !offcut_starts(path, launch->scratch.data))
        offcut_files_pin(&launch->files, path);
    const struct offcut_known_file *file = path ? offcut_files_get(&launch->files, path, false) : NULL;
    if (!file || !offcut_starts(argument, launch->scratch.data))
        offcut_hash_text(key, "argument", argument);
    if (file)
        offcut_hash_digest(key, "contents", &file->digest);
}

bool offcut_launch_job(struct offcut_launch *launch, const char *label, const struct offcut_command *command,
                       enum offcut_reason reason)
{
    struct offcut_exit result;
    struct offcut_error err;
    size_t logged = command->log->size;
    if (!offcut_pool_run(launch->pool, label, command, &result, &err) || !offcut_buf_ok(command->log, &err))
        return offcut_launch_give_up(launch, OFFCUT_REASON_SYSTEM, &err);
    if (result.status == 0)
        return true;
    offcut_error_set(&err, OFFCUT_ETOOL, "%s failed with status %d: %s", label, result.status,
                     offcut_buf_text(command->log) + logged);
    return offcut_launch_give_up(launch, reason, &err);
}

bool offcut_launch_planned_job(struct offcut_launch *launch, const struct offcut_strv *job,
                               const struct offcut_strv *env)
{
    struct offcut_command command = {
        .argv = job, .env = env, .out = &launch->out, .log = &launch->log, .log_like_ours = true
    };
    if (offcut_launch_job(launch, offcut_path_name(job->items[0]), &command, OFFCUT_REASON_JOB_FAILED))
        return true;
    /* A linker that was stopped leaves half a file. */
    size_t output = offcut_argv_output(job);
    if (output && offcut_file_is_regular(job->items[output]))
        (void)unlink(job->items[output]);
    return false;
}
