#include "cache/query/observation.h"

#include "base/file.h"
#include "cache/inputs/files.h"
#include "cache/inputs/version_check.h"
#include "cache/query/programs.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#define OWN_PROGRAM "/proc/self/exe"
#define OWN_DESCRIPTORS "/proc/self/fd"

enum { BINARY_WITHIN = 64, MOST_INTERPRETERS = 4 };

static bool is_within(const char *path, const char *folder)
{
    return offcut_starts(path, folder) && (!path[strlen(folder)] || path[strlen(folder)] == '/');
}

static bool is_same_file(const char *a, const char *b)
{
    struct offcut_stamp first = offcut_stamp_at(a), second = offcut_stamp_at(b);
    return first.inode && first.device == second.device && first.inode == second.inode;
}

static const char *path_of_process(const struct offcut_observation *self, pid_t pid, const char *name)
{
    return offcut_arena_printf(self->facts.answers.arena, "/proc/%d/%s", (int)pid, name);
}

/* The program may use what it has made there itself, but nothing that it finds. */
static bool use_scratch(struct offcut_observation *self, const struct offcut_system_call *call)
{
    struct stat info;
    const char *name = call->path + strlen(self->scratch);
    if (call->use == OFFCUT_USE_RUN || strstr(name, "/.."))
        return false;
    if (!name[strspn(name, "/")])
        return call->use != OFFCUT_USE_WRITE;
    return !offcut_set_add(&self->temporaries, offcut_span_of(call->path)) || lstat(call->path, &info) != 0;
}

/* Perl seeds its hash tables at random, and bash tries the terminal. The real path of the program was asked
 * for when it was started. */
static bool use_kernel_file(struct offcut_observation *self, const struct offcut_system_call *call)
{
    const char *path = call->path;
    if (call->use == OFFCUT_USE_RUN)
        return false;
    if (strcmp(path, "/dev/null") == 0 || strcmp(path, "/dev/urandom") == 0 || strcmp(path, "/dev/tty") == 0)
        return call->use != OFFCUT_USE_WRITE || call->opens;
    if (strcmp(path, OWN_PROGRAM) == 0 || strcmp(path, OWN_DESCRIPTORS) == 0)
        return call->use == OFFCUT_USE_ACCESS || call->use == OFFCUT_USE_READ_LINK;
    if (call->use != OFFCUT_USE_READ_LINK || !is_within(path, OWN_DESCRIPTORS))
        return false;
    return offcut_facts_add_real_paths(&self->facts,
                                       path_of_process(self, call->pid, path + strlen("/proc/self/")));
}

/* The kernel's own files change while their stamps do not. */
static bool is_stored(const char *path)
{
    struct statfs system;
    return statfs(path, &system) == 0 && system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC;
}

static bool read_file(struct offcut_observation *self, const char *path)
{
    struct stat info;
    if (!offcut_facts_add(&self->facts, OFFCUT_ASK_CONTENTS, path) || stat(path, &info) != 0)
        return true;
    if (!(S_ISREG(info.st_mode) || S_ISDIR(info.st_mode)) || !is_stored(path))
        return false;
    if (self->only_loads || S_ISDIR(info.st_mode))
        return true;
    struct offcut_view view;
    struct offcut_error ignored;
    bool plain =
        offcut_view_open(path, &view, &ignored) &&
        (memchr(view.bytes.data, '\0', view.bytes.size < BINARY_WITHIN ? view.bytes.size : BINARY_WITHIN) ||
         !offcut_text_asks_for_chance(view.bytes));
    offcut_view_close(&view);
    return plain;
}

/* A driver only makes sure that its inputs are there, so an edit does not change its plan. */
static bool is_operand(const struct offcut_observation *self, const char *path)
{
    if (!offcut_file_is_regular(path))
        return false;
    for (size_t i = 1; i < self->argv->count; i++)
        if (*self->argv->items[i] != '-' && is_same_file(self->argv->items[i], path))
            return true;
    return false;
}

/* What the kernel opens by itself to run the file: a script's interpreter, or the dynamic loader. */
static const char *interpreter_of(struct offcut_arena *arena, const char *path)
{
    struct offcut_view view;
    struct offcut_error ignored;
    struct offcut_span line, rest;
    const char *name = "";
    if (offcut_view_open(path, &view, &ignored)) {
        rest = view.bytes;
        bool is_script = offcut_span_starts(rest, "#!") && offcut_span_line(&rest, &line);
        line = is_script ? offcut_span_between(line.data + 2, line.data + line.size)
                         : offcut_program_loader(view.bytes);
        name = offcut_arena_printf(arena, "%.*s", (int)line.size, line.data);
        name += strspn(name, " \t");
        name = is_script ? offcut_arena_printf(arena, "%.*s", (int)strcspn(name, " \t"), name) : name;
    }
    offcut_view_close(&view);
    return name;
}

static bool run(struct offcut_observation *self, const struct offcut_system_call *call)
{
    const char *path = call->path, *starter = path_of_process(self, call->pid, "exe");
    (void)offcut_facts_add(&self->facts, OFFCUT_ASK_CONTENTS, path);
    if (access(path, F_OK) != 0)
        return true; /* a step in searching PATH */
    if (!offcut_file_is_regular(path))
        return false;
    for (int i = 0; *path && i <= MOST_INTERPRETERS; i++) {
        (void)offcut_facts_add(&self->facts, OFFCUT_ASK_CONTENTS, path);
        (void)offcut_facts_add(&self->facts, OFFCUT_ASK_REAL_PATH, path);
        path = interpreter_of(self->facts.answers.arena, path);
    }
    bool by_us = is_same_file(starter, OWN_PROGRAM);
    return self->only_loads ? by_us
                            : offcut_program_is_repeatable(by_us ? NULL : starter, call->path, &call->argv);
}

static bool accounts_for(struct offcut_observation *self, const struct offcut_system_call *call)
{
    const char *path = call->path;
    if (call->use == OFFCUT_USE_UNKNOWN)
        return false;
    if (self->scratch && is_within(path, self->scratch))
        return use_scratch(self, call);
    if (is_within(path, "/proc") || is_within(path, "/sys") ||
        (offcut_starts(path, "/dev/") && !is_within(path, "/dev/shm")))
        return use_kernel_file(self, call);
    switch (call->use) {
    case OFFCUT_USE_STAT:
        (void)offcut_facts_add(&self->facts, is_operand(self, path) ? OFFCUT_ASK_KIND : OFFCUT_ASK_STAT,
                               path);
        return true;
    case OFFCUT_USE_ACCESS:
        (void)offcut_facts_add(&self->facts, OFFCUT_ASK_ACCESS + (call->mode & (R_OK | W_OK | X_OK)), path);
        return true;
    case OFFCUT_USE_READ_LINK:
        (void)offcut_facts_add(&self->facts, OFFCUT_ASK_LINK, path);
        return true;
    case OFFCUT_USE_READ:
        return read_file(self, path);
    case OFFCUT_USE_RUN:
        return run(self, call);
    default:
        return false;
    }
}

bool offcut_observation_allows(void *observation, const struct offcut_system_call *call)
{
    struct offcut_observation *self = observation;
    if (!self->refused)
        return !(self->refused = !accounts_for(self, call));
    /* A pipe that it opened now would be empty for the run that counts. */
    struct stat info;
    if (call->use == OFFCUT_USE_READ)
        return stat(call->path, &info) != 0 || S_ISREG(info.st_mode) || S_ISDIR(info.st_mode);
    return call->use != OFFCUT_USE_UNKNOWN && call->use != OFFCUT_USE_WRITE && call->use != OFFCUT_USE_RUN;
}
