#include "driver/outer_cache.h"

#include "base/args.h"
#include "base/file.h"
#include "base/process_tree.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* ccache sets it for the commands that it caches, to a copy of its own standard error. */
#define UNCACHED_ERRORS "UNCACHED_ERR_FD"

enum { MOST_ANCESTORS = 64 };

/* The program's own file tells, for its name may be a compiler's: ccache is often started through a link. */
static const char *cache_run_by(long pid)
{
    static const char *const caches[] = { "ccache", "sccache", "buildcache" };
    char link[64], program[PATH_MAX];
    (void)snprintf(link, sizeof link, "/proc/%ld/exe", pid);
    ssize_t size = readlink(link, program, sizeof program - 1);
    program[size < 0 ? 0 : size] = '\0';
    for (size_t i = 0; i < OFFCUT_COUNT(caches); i++)
        if (offcut_starts(offcut_path_name(program), caches[i]))
            return caches[i];
    return NULL;
}

/* A script or another wrapper may stand in between. */
static const char *find_cache(void)
{
    const char *name = getenv(UNCACHED_ERRORS) ? "ccache" : NULL;
    struct offcut_process_status child = { .parent = getppid() };
    for (int i = 0; !name && child.parent > 0 && i < MOST_ANCESTORS; i++) {
        name = cache_run_by(child.parent);
        (void)offcut_process_status(child.parent, &child);
    }
    return name;
}

void offcut_outer_cache_find(struct offcut_settings *settings)
{
    if (!(settings->outer_cache = find_cache()))
        return;
    settings->overruled = (struct offcut_overruled){ .names_mode = !settings->compress_auto,
                                                     .compression = settings->compression,
                                                     .min_rocm = settings->min_rocm,
                                                     .parts = settings->parts };
    settings->compress_auto = true;
    settings->compression = (struct offcut_compression){ 0 };
    settings->min_rocm = 0;
    settings->parts = 0;
}

int offcut_outer_cache_message_fd(void)
{
    const char *text = getenv(UNCACHED_ERRORS);
    uint64_t fd;
    /* A wrapper may have closed it. Its number may then be one of ours, which are all closed on exec. */
    bool inherited = text && offcut_args_number(text, 0, INT_MAX, &fd) && fcntl((int)fd, F_GETFD) == 0;
    return inherited ? (int)fd : STDERR_FILENO;
}

void offcut_outer_cache_warn(struct offcut_build *build, const char *variable, const char *advice)
{
    offcut_build_warn(build, "%s is ignored behind %s, which cannot see it; %s", variable,
                      build->settings->outer_cache, advice);
}

void offcut_outer_cache_review(struct offcut_build *build)
{
    const struct offcut_overruled *overruled = &build->settings->overruled;
    if (build->outcome != OFFCUT_BUILT)
        return;
    if (overruled->parts && build->tally.parts)
        offcut_outer_cache_warn(build, "OFFCUT_PARTS",
                                "no flag sets it, so put offcut first, as in 'offcut ccache COMPILER'");
    /* Only NVIDIA's containers are left to the compiler. */
    if (overruled->names_mode && build->compression && strcmp(build->compression, "compiler") == 0)
        offcut_outer_cache_warn(build, "OFFCUT_COMPRESS",
                                overruled->compression.mode == OFFCUT_COMPRESS_OFF
                                    ? "pass --no-compress to nvcc, or --no-offload-compress to clang"
                                    : "pass -Xfatbin=-compress-all to nvcc, or -Xcuda-fatbinary "
                                      "-compress-all to clang");
}

bool offcut_outer_cache_is_preprocessing(char *const argv[])
{
    for (char *const *arg = argv; getenv(UNCACHED_ERRORS) && *arg; arg++)
        if (strcmp(*arg, "-E") == 0)
            return true;
    return false;
}

/* The comment stands for the compiler as it does in ccache's own keys, by size and time. ccache's direct mode
 * would never read it again, so the line marker names a "header" that rules that mode out: this very program,
 * which holds the word __TIME__ by way of the comment. */
static bool describe_compiler(const char *name, struct offcut_buf *out, struct offcut_error *err)
{
    struct offcut_buf path = { 0 };
    struct stat info;
    char *self = realpath("/proc/self/exe", NULL);
    bool ok = (self && offcut_program_find(name, &path) && stat(path.data, &info) == 0) ||
              offcut_fail_errno(err, name, "identify");
    if (ok)
        offcut_buf_printf(out, "\n# 1 \"%s\"\n/* offcut: the compiler's size and __TIME__ are %lld %lld */\n",
                          self, (long long)info.st_size, (long long)info.st_mtime);
    free(self);
    offcut_buf_free(&path);
    return ok && offcut_buf_ok(out, err);
}

static bool append_to_output(const struct offcut_strv *command, struct offcut_span text,
                             struct offcut_error *err)
{
    const char *path = "-";
    for (size_t i = 1; i + 1 < command->count; i++)
        if (strcmp(command->items[i], "-o") == 0)
            path = command->items[i + 1];
    int fd = strcmp(path, "-") == 0 ? dup(STDOUT_FILENO) : open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    bool ok = (fd >= 0 && offcut_fd_write(fd, text)) || offcut_fail_errno(err, path, "write");
    if (fd >= 0)
        close(fd);
    return ok;
}

bool offcut_outer_cache_preprocess(char *const argv[], int *status, struct offcut_error *err)
{
    struct offcut_strv command = { 0 };
    struct offcut_buf text = { 0 };
    struct offcut_exit result = { 0 };
    offcut_strv_add_argv(&command, argv);
    bool ok = offcut_process_run(&(struct offcut_command){ .argv = &command }, &result, err) &&
              (result.status != 0 || (describe_compiler(argv[0], &text, err) &&
                                      append_to_output(&command, offcut_buf_span(&text), err)));
    *status = result.status;
    offcut_strv_free(&command);
    offcut_buf_free(&text);
    return ok;
}
