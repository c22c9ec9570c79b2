#include "driver/toolkit.h"

#include "exec/action.h"
#include "format/nvidia/fatbin.h"

#include <stdlib.h>

#define OLDEST_RELEASE OFFCUT_CUDA(12, 0)
#define FIRST_UNKNOWN_RELEASE OFFCUT_CUDA(14, 0)
/* Drivers read zstd from 12.4 on, but a program built with any 12.x may meet the driver of 12.0. */
#define FIRST_RELEASE_FOR_ZSTD OFFCUT_CUDA(13, 0)

unsigned offcut_toolkit_release(struct offcut_launch *launch, const char *program)
{
    struct offcut_strv argv = { 0 };
    struct offcut_memo answer = { 0 };
    struct offcut_error ignored;
    offcut_strv_add_each(&argv, program, "--version", NULL);
    unsigned release = 0;
    if (offcut_memo_run(launch, &(struct offcut_memo_run){ .label = "toolkit release", .argv = &argv },
                        &answer, &ignored)) {
        const char *found = strstr(offcut_buf_text(&answer.out), ", release ");
        char *number = NULL;
        unsigned major = found ? (unsigned)strtoul(found + strlen(", release "), &number, 10) : 0;
        if (major && *number == '.')
            release = OFFCUT_CUDA(major, (unsigned)strtoul(number + 1, NULL, 10));
    }
    offcut_memo_free(&answer);
    offcut_strv_free(&argv);
    return release;
}

bool offcut_toolkit_check(struct offcut_launch *launch, unsigned release)
{
    if (release >= OLDEST_RELEASE && release < FIRST_UNKNOWN_RELEASE)
        return true;
    if (release == 0)
        return offcut_launch_refuse(launch, OFFCUT_REASON_UNKNOWN_TOOLKIT,
                                    "the CUDA toolkit does not name its release");
    return offcut_launch_refuse(launch, OFFCUT_REASON_UNKNOWN_TOOLKIT,
                                "this is CUDA %u.%u, and only 12 and 13 are known",
                                release / OFFCUT_CUDA(1, 0), release % OFFCUT_CUDA(1, 0));
}

static bool has_compression_options(const struct offcut_strv *job)
{
    for (size_t i = 0; i < job->count; i++)
        if (offcut_starts(job->items[i], "-compress") || offcut_starts(job->items[i], "--compress"))
            return true;
    return false;
}

static struct offcut_compression compression_of(const struct offcut_settings *settings)
{
    return settings->compress_auto ? (struct offcut_compression){ .mode = OFFCUT_COMPRESS_FAST }
                                   : settings->compression;
}

static bool is_left_to_compiler(const struct offcut_settings *settings, const struct offcut_strv *job)
{
    return settings->outer_cache || (settings->compress_auto && has_compression_options(job));
}

const char *offcut_toolkit_compression_name(const struct offcut_settings *settings,
                                            const struct offcut_strv *job)
{
    return is_left_to_compiler(settings, job) ? "compiler"
                                              : offcut_compression_name(compression_of(settings));
}

/* High levels take longer than a cached build's other work, so their result is cached too. */
static bool compress(struct offcut_launch *launch, struct offcut_span container,
                     struct offcut_compression how, enum offcut_nvcodec codec, struct offcut_buf *out,
                     struct offcut_error *err)
{
    if (how.mode == OFFCUT_COMPRESS_OFF || how.mode == OFFCUT_COMPRESS_FAST)
        return offcut_nvfatbin_recompress(container, how, codec, out, err);
    struct offcut_hash key;
    struct offcut_memo memo = { 0 };
    offcut_hash_begin(&key, "NVIDIA container 1");
    offcut_hash_number(&key, "mode", how.mode);
    offcut_hash_number(&key, "level", (uint64_t)how.level);
    offcut_hash_number(&key, "codec", codec);
    offcut_hash_field(&key, "container", container);
    bool ok = offcut_memo_look_up(launch, &key, &memo);
    if (!ok && (ok = offcut_nvfatbin_recompress(container, how, codec, &memo.files[0], err)))
        offcut_memo_store(launch, &memo);
    offcut_buf_add_span(out, offcut_buf_span(&memo.files[0]));
    offcut_memo_free(&memo);
    return ok;
}

bool offcut_toolkit_bundle(struct offcut_launch *launch, const struct offcut_toolkit_fatbinary *fatbinary,
                           struct offcut_buf *out, struct offcut_buf *log)
{
    const struct offcut_settings *settings = launch->settings;
    bool as_planned = is_left_to_compiler(settings, fatbinary->job);

    struct offcut_strv argv = { 0 };
    offcut_strv_extend(&argv, fatbinary->job);
    if (!as_planned && !has_compression_options(fatbinary->job))
        offcut_strv_add(&argv, "-compress=false");
    struct offcut_memo_run run = { .label = "fatbinary",
                                   .argv = &argv,
                                   .env = fatbinary->env,
                                   .files = { fatbinary->output },
                                   .ignores_write_errors = true };
    struct offcut_memo memo = { 0 };
    struct offcut_error err;
    bool ok = offcut_memo_run(launch, &run, &memo, &err);
    double start = offcut_now();
    enum offcut_nvcodec codec =
        fatbinary->release >= FIRST_RELEASE_FOR_ZSTD ? OFFCUT_NVCODEC_ZSTD : OFFCUT_NVCODEC_LZ4;
    if (ok && as_planned)
        offcut_buf_add_span(out, offcut_buf_span(&memo.files[0]));
    else if (ok)
        ok = compress(launch, offcut_buf_span(&memo.files[0]), compression_of(settings), codec, out, &err);
    offcut_pool_note(launch->pool, "compress", start);
    offcut_buf_add_span(log, offcut_buf_span(&memo.log));
    pthread_mutex_lock(&launch->lock);
    launch->compression = offcut_toolkit_compression_name(settings, fatbinary->job);
    pthread_mutex_unlock(&launch->lock);
    offcut_memo_free(&memo);
    offcut_strv_free(&argv);
    return (ok && offcut_buf_ok(out, &err)) || offcut_memo_give_up(launch, &err);
}
