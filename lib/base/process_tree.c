/* A process is stopped before its children are looked for, so that it cannot start one unseen. */
#include "base/process_tree.h"

#include "base/file.h"

#include <dirent.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { PATIENCE_MS = 400, STEP_MS = 5, PARENT_FIELD = 4, START_FIELD = 22 };

struct family {
    struct offcut_process_status *members;
    size_t count, capacity;
};

/* The fields after the name, which can hold anything, start with the third. */
bool offcut_process_status(pid_t pid, struct offcut_process_status *out)
{
    char path[sizeof "/proc/2147483647/stat"];
    (void)snprintf(path, sizeof path, "/proc/%d/stat", (int)pid);
    struct offcut_buf text = { 0 };
    struct offcut_error ignored;
    const char *at = offcut_file_read(path, &text, &ignored) ? strrchr(offcut_buf_text(&text), ')') : NULL;
    bool runs = at && at[1] && at[2] != 'Z';
    *out = (struct offcut_process_status){ .pid = pid, .stopped = runs && at[2] == 'T' };
    for (int field = 3; runs && field <= START_FIELD && (at = strchr(at + 1, ' ')); field++) {
        if (field == PARENT_FIELD)
            out->parent = (pid_t)strtol(at, NULL, 10);
        if (field == START_FIELD)
            out->start = strtoull(at, NULL, 10);
    }
    offcut_buf_free(&text);
    return runs;
}

static bool has(const struct family *family, pid_t pid)
{
    for (size_t i = 0; i < family->count; i++)
        if (family->members[i].pid == pid)
            return true;
    return false;
}

static void adopt(struct family *family, struct offcut_process_status member)
{
    struct offcut_process_status *members =
        offcut_grow(family->members, &family->capacity, family->count + 1, sizeof *members);
    (void)kill(member.pid, members ? SIGSTOP : SIGKILL);
    if (members) {
        family->members = members;
        members[family->count++] = member;
    }
}

static void adopt_children(struct family *family)
{
    DIR *dir = opendir("/proc");
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct offcut_process_status member;
        if (pid > 0 && !has(family, pid) && offcut_process_status(pid, &member) && has(family, member.parent))
            adopt(family, member);
    }
    if (dir)
        closedir(dir);
}

/* Returns how many are left. Signal 0 only counts them. */
static size_t signal_survivors(const struct family *family, int signal)
{
    size_t left = 0;
    for (size_t i = 0; i < family->count; i++) {
        struct offcut_process_status now;
        if (offcut_process_status(family->members[i].pid, &now) && now.start == family->members[i].start)
            left += kill(now.pid, signal) == 0;
    }
    return left;
}

void offcut_process_end_trees(const pid_t *roots, size_t count)
{
    struct family family = { 0 };
    for (size_t i = 0; i < count; i++) {
        struct offcut_process_status member;
        (void)offcut_process_status(roots[i], &member);
        adopt(&family, member);
    }
    for (size_t known = 0; known < family.count;) {
        known = family.count;
        adopt_children(&family);
    }
    for (size_t i = 0; i < family.count; i++)
        (void)kill(family.members[i].pid, SIGTERM);
    for (size_t i = 0; i < family.count; i++)
        (void)kill(family.members[i].pid, SIGCONT);
    for (int waited = 0; waited < PATIENCE_MS && signal_survivors(&family, 0); waited += STEP_MS)
        (void)poll(NULL, 0, STEP_MS);
    (void)signal_survivors(&family, SIGKILL);
    free(family.members);
}

static bool is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static struct stat descriptor_of(long pid, int fd)
{
    char path[sizeof "/proc/-9223372036854775808/fd/-2147483648"];
    struct stat info;
    (void)snprintf(path, sizeof path, "/proc/%ld/fd/%d", pid, fd);
    return stat(path, &info) == 0 ? info : (struct stat){ 0 };
}

bool offcut_process_filters_into(const struct stat *output)
{
    struct stat our_input = descriptor_of(getpid(), STDIN_FILENO);
    bool found = false;
    DIR *dir = output->st_ino ? opendir("/proc") : NULL;
    for (const struct dirent *entry; dir && !found && (entry = readdir(dir));) {
        long pid = strtol(entry->d_name, NULL, 10);
        struct stat input = descriptor_of(pid, STDIN_FILENO);
        if (!S_ISFIFO(input.st_mode) || is_same(&input, &our_input))
            continue;
        struct stat out = descriptor_of(pid, STDOUT_FILENO), log = descriptor_of(pid, STDERR_FILENO);
        found = is_same(&out, output) || is_same(&log, output);
    }
    if (dir)
        closedir(dir);
    return found;
}
