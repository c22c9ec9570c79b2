#include "base/process.h"

#include "base/file.h"
#include "base/observer.h"
#include "base/process_tree.h"
#include "base/secrets.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

enum { READ_END, WRITE_END };
enum { QUIET_MS = 50, READS_TO_EMPTY_A_PIPE = 16, FEW_BYTES = 2048, GATHER_MS = 2 };

static void close_end(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* A pseudo-terminal of our terminal's size that passes bytes through unchanged. */
static bool open_terminal(int ends[2])
{
    char name[64];
    ends[READ_END] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (ends[READ_END] >= 0 && unlockpt(ends[READ_END]) == 0 &&
        ptsname_r(ends[READ_END], name, sizeof name) == 0)
        ends[WRITE_END] = open(name, O_RDWR | O_NOCTTY | O_CLOEXEC);
    struct termios modes;
    if (ends[WRITE_END] < 0 || tcgetattr(ends[WRITE_END], &modes) != 0) {
        close_end(&ends[READ_END]);
        close_end(&ends[WRITE_END]);
        return false;
    }
    cfmakeraw(&modes);
    (void)tcsetattr(ends[WRITE_END], TCSANOW, &modes);
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0)
        (void)ioctl(ends[WRITE_END], TIOCSWINSZ, &size);
    return true;
}

/* The first of so many settings that is for the name with which `entry` starts; NULL if none is. */
static const char *find_setting(const struct offcut_strv *settings, size_t count, const char *entry)
{
    size_t size = strcspn(entry, "=");
    for (size_t i = 0; i < count; i++)
        if (strcspn(settings->items[i], "=") == size && strncmp(settings->items[i], entry, size) == 0)
            return settings->items[i];
    return NULL;
}

const char *offcut_env_get(const struct offcut_strv *settings, const char *name)
{
    const char *setting = find_setting(settings, settings->count, name);
    if (!setting)
        return getenv(name);
    return setting[strlen(name)] ? setting + strlen(name) + 1 : NULL;
}

void offcut_env_merge(const struct offcut_strv *settings, struct offcut_strv *out)
{
    static const struct offcut_strv none;
    settings = settings ? settings : &none;
    out->failed = settings->failed;
    for (size_t i = 0; i < settings->count; i++)
        if (strchr(settings->items[i], '=') && !find_setting(settings, i, settings->items[i]))
            offcut_strv_add(out, settings->items[i]);
    for (char **entry = environ; *entry; entry++)
        if (!offcut_secrets_include(*entry) && !find_setting(settings, settings->count, *entry))
            offcut_strv_add(out, *entry);
}

struct prepared {
    pid_t pid;
    posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    char *const *argv, *const *env;
};

static int spawn_prepared(void *prepared, int listener)
{
    struct prepared *self = prepared;
    if (listener >= 0 && posix_spawn_file_actions_addclose(self->actions, listener) != 0)
        return ENOMEM;
    return posix_spawnp(&self->pid, self->argv[0], self->actions, self->attributes, self->argv, self->env);
}

/* Returns an errno value. */
static int spawn(const struct offcut_command *command, int out_fd, int log_fd, pid_t *pid)
{
    struct offcut_strv env = { 0 };
    offcut_env_merge(command->env, &env);
    char *empty[] = { NULL };
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none); /* The launcher blocks signals to read them from a descriptor; children must not. */
    int failed = posix_spawn_file_actions_init(&actions) | posix_spawnattr_init(&attributes);
    failed |= posix_spawnattr_setsigmask(&attributes, &none);
    failed |= posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK |
                                                        (command->own_session ? POSIX_SPAWN_SETSID : 0));
    if (command->input)
        failed |= posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, command->input, O_RDONLY, 0);
    if (out_fd >= 0)
        failed |= posix_spawn_file_actions_adddup2(&actions, out_fd, STDOUT_FILENO);
    if (log_fd >= 0)
        failed |= posix_spawn_file_actions_adddup2(&actions, log_fd, STDERR_FILENO);
    struct prepared prepared = { 0, &actions, &attributes, command->argv->items,
                                 env.items ? env.items : empty };
    int result = failed || env.failed ? ENOMEM
                 : command->observer  ? offcut_observer_start(command->observer, spawn_prepared, &prepared)
                                      : spawn_prepared(&prepared, -1);
    *pid = prepared.pid;
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    offcut_strv_free(&env);
    return result;
}

bool offcut_process_start(const struct offcut_command *command, struct offcut_process *out,
                          struct offcut_error *err)
{
    if (!offcut_strv_ok(command->argv, err))
        return false;
    int output[2] = { -1, -1 }, log[2] = { -1, -1 };
    bool terminal = command->log && command->log_like_ours && isatty(STDERR_FILENO) && open_terminal(log);
    bool piped = (!command->out || pipe2(output, O_CLOEXEC) == 0) &&
                 (!command->log || terminal || pipe2(log, O_CLOEXEC) == 0);
    int cause = piped ? spawn(command, output[WRITE_END], log[WRITE_END], &out->pid) : EMFILE;
    out->out_end = out->log_end = (struct stat){ 0 };
    if (output[WRITE_END] >= 0)
        (void)fstat(output[WRITE_END], &out->out_end);
    if (log[WRITE_END] >= 0)
        (void)fstat(log[WRITE_END], &out->log_end);
    close_end(&output[WRITE_END]);
    close_end(&log[WRITE_END]);
    if (cause) {
        close_end(&output[READ_END]);
        close_end(&log[READ_END]);
        errno = cause;
        offcut_error_set_errno(err, command->argv->items[0], "run");
        err->code = OFFCUT_ETOOL;
        return false;
    }
    out->out_fd = output[READ_END];
    out->log_fd = log[READ_END];
    return true;
}

static void read_some(int *fd, struct offcut_buf *into)
{
    char chunk[1 << 14];
    ssize_t got = read(*fd, chunk, sizeof chunk);
    if (got > 0)
        offcut_buf_add(into, chunk, (size_t)got);
    else if (got == 0 || errno != EINTR) /* A terminal ends with EIO. */
        close_end(fd);
}

bool offcut_process_read(const struct offcut_command *command, struct offcut_process *process, int timeout_ms)
{
    struct pollfd fds[] = { { process->out_fd, POLLIN, 0 }, { process->log_fd, POLLIN, 0 } };
    int ready = poll(fds, OFFCUT_COUNT(fds), timeout_ms);
    if (ready > 0 && fds[0].revents)
        read_some(&process->out_fd, command->out);
    if (ready > 0 && fds[1].revents)
        read_some(&process->log_fd, command->log);
    return ready != 0;
}

bool offcut_process_has_exited(pid_t pid)
{
    siginfo_t info = { 0 };
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT | WNOHANG) != 0 || info.si_pid != 0;
}

static bool is_open(const struct offcut_process *process)
{
    return process->out_fd >= 0 || process->log_fd >= 0;
}

static size_t bytes_read(const struct offcut_command *command)
{
    return (command->out ? command->out->size : 0) + (command->log ? command->log->size : 0);
}

/* clang prints its plan a byte at a time, and to be woken for each costs more than the printing. So after a
 * short read, only the end of the output wakes us for a moment. */
static bool read_and_gather(const struct offcut_command *command, struct offcut_process *process)
{
    size_t before = bytes_read(command);
    if (!offcut_process_read(command, process, QUIET_MS))
        return false;
    struct pollfd ends[] = { { .fd = process->out_fd }, { .fd = process->log_fd } };
    if (is_open(process) && bytes_read(command) - before < FEW_BYTES)
        (void)poll(ends, OFFCUT_COUNT(ends), GATHER_MS);
    return true;
}

/* A job in the background can keep the pipes open for good. */
void offcut_process_drain(const struct offcut_command *command, struct offcut_process *process)
{
    for (bool over = false; !over && is_open(process);) {
        bool exited = offcut_process_has_exited(process->pid);
        for (int i = 0; i < READS_TO_EMPTY_A_PIPE && is_open(process) && read_and_gather(command, process);)
            i++;
        over = exited && is_open(process) && !offcut_process_filters_into(&process->out_end) &&
               !offcut_process_filters_into(&process->log_end);
    }
    for (int i = 0;
         i < READS_TO_EMPTY_A_PIPE && is_open(process) && offcut_process_read(command, process, 0);)
        i++;
    close_end(&process->out_fd);
    close_end(&process->log_fd);
    siginfo_t info;
    while (waitid(P_PID, (id_t)process->pid, &info, WEXITED | WNOWAIT) != 0 && errno == EINTR) {
    }
}

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

struct offcut_exit offcut_process_reap(const struct offcut_process *process)
{
    int status = 0;
    struct rusage usage = { 0 };
    while (wait4(process->pid, &status, 0, &usage) < 0)
        if (errno != EINTR)
            return (struct offcut_exit){ .status = 255 };
    return (struct offcut_exit){ WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
                                 WIFSIGNALED(status), seconds(usage.ru_utime) + seconds(usage.ru_stime) };
}

bool offcut_process_run(const struct offcut_command *command, struct offcut_exit *out,
                        struct offcut_error *err)
{
    struct offcut_process process;
    if (!offcut_process_start(command, &process, err))
        return false;
    offcut_process_drain(command, &process);
    *out = offcut_process_reap(&process);
    return true;
}

bool offcut_process_check(const struct offcut_strv *argv, struct offcut_buf *out, struct offcut_error *err)
{
    struct offcut_buf log = { 0 };
    struct offcut_command command = { .argv = argv, .out = out ? out : &log, .log = &log };
    struct offcut_exit result;
    bool ok = offcut_process_run(&command, &result, err) && offcut_buf_ok(command.out, err);
    if (ok && result.status != 0) {
        while (log.size && log.data[log.size - 1] == '\n')
            offcut_buf_resize(&log, log.size - 1);
        ok = offcut_fail(err, OFFCUT_ETOOL, "%s failed with status %d:\n%s", argv->items[0], result.status,
                         offcut_buf_text(&log));
    }
    offcut_buf_free(&log);
    return ok;
}

static bool try_program(struct offcut_span dir, const char *name, struct offcut_buf *out)
{
    size_t start = out->size;
    offcut_buf_printf(out, "%.*s%s%s", (int)dir.size, dir.data, dir.size ? "/" : "", name);
    if (!out->failed && offcut_file_is_regular(out->data + start) && access(out->data + start, X_OK) == 0)
        return true;
    offcut_buf_resize(out, start);
    return false;
}

bool offcut_program_find(const char *name, struct offcut_buf *out)
{
    return offcut_program_find_on(getenv("PATH"), name, out);
}

bool offcut_program_find_on(const char *path, const char *name, struct offcut_buf *out)
{
    if (strchr(name, '/'))
        return try_program(offcut_span_of(""), name, out);
    for (const char *dir = path ? path : "/bin:/usr/bin";; dir++) {
        const char *end = strchrnul(dir, ':');
        if (try_program(end == dir ? offcut_span_of(".") : offcut_span_between(dir, end), name, out))
            return true;
        if (!*(dir = end))
            return false;
    }
}

double offcut_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
