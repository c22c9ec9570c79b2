/* A seccomp filter lets harmless system calls pass, and holds each other one until a listening thread has
 * answered. Unlike ptrace, that leaves signals and waiting as they are. A filter
 * cannot be taken off, but belongs to one thread and what that starts; so a thread is made for the purpose.
 *
 * This finds out what a program depends on. It is no defence against one that hides it. */
#include "base/observer.h"

#include "base/file.h"

#include <linux/seccomp.h>

#if defined(__x86_64__) && !defined(__ILP32__) && defined(SECCOMP_FILTER_FLAG_TSYNC_ESRCH)

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* Of Linux 5.3 to 6.6, which older headers lack. */
enum { CALL_CLONE3 = 435, CALL_CLOSE_RANGE = 436, CALL_FACCESSAT2 = 439, WAKE_ON_SAME_PROCESSOR = 1 };
#define SET_LISTENER_FLAGS SECCOMP_IOW(4, __u64)

enum { PAGE = 4096 };

/* They concern the process itself, or descriptors whose opening was seen. The most frequent come first. */
/* clang-format off */
static const unsigned harmless[] = {
    SYS_write, SYS_futex, SYS_read, SYS_mmap, SYS_close, SYS_fstat, SYS_mprotect, SYS_munmap, SYS_mremap,
    SYS_madvise, SYS_brk, SYS_pread64, SYS_readv, SYS_writev, SYS_lseek, SYS_getdents64, SYS_fcntl, SYS_ioctl,
    SYS_dup, SYS_dup2, SYS_dup3, SYS_pipe, SYS_pipe2, SYS_poll, CALL_CLOSE_RANGE, SYS_getcwd, SYS_umask,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigsuspend, SYS_sigaltstack, SYS_tgkill,
    SYS_restart_syscall, SYS_clone, CALL_CLONE3, SYS_fork, SYS_vfork, SYS_wait4, SYS_waitid, SYS_exit,
    SYS_exit_group, SYS_arch_prctl, SYS_set_tid_address, SYS_set_robust_list, SYS_rseq, SYS_prlimit64,
    SYS_getrlimit, SYS_getrusage, SYS_times, SYS_getpid, SYS_getppid, SYS_gettid, SYS_getpgrp, SYS_getuid,
    SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getgroups, SYS_getrandom, SYS_clock_gettime, SYS_gettimeofday,
    SYS_time, SYS_uname, SYS_sysinfo, SYS_sched_getaffinity, SYS_sched_yield, SYS_sched_get_priority_min,
    SYS_sched_get_priority_max,
};
/* clang-format on */

/* With `at`, a folder's descriptor comes before the path. A mode, flags or argv come after it. */
static const struct path_call {
    int number;
    enum offcut_use use;
    bool at;
} path_calls[] = {
    { SYS_newfstatat, OFFCUT_USE_STAT, true },      { SYS_statx, OFFCUT_USE_STAT, true },
    { SYS_stat, OFFCUT_USE_STAT, false },           { SYS_lstat, OFFCUT_USE_STAT, false },
    { SYS_openat, OFFCUT_USE_READ, true },          { SYS_open, OFFCUT_USE_READ, false },
    { SYS_access, OFFCUT_USE_ACCESS, false },       { SYS_faccessat, OFFCUT_USE_ACCESS, true },
    { CALL_FACCESSAT2, OFFCUT_USE_ACCESS, true },   { SYS_readlink, OFFCUT_USE_READ_LINK, false },
    { SYS_readlinkat, OFFCUT_USE_READ_LINK, true }, { SYS_mkdir, OFFCUT_USE_WRITE, false },
    { SYS_rmdir, OFFCUT_USE_WRITE, false },         { SYS_unlink, OFFCUT_USE_WRITE, false },
    { SYS_unlinkat, OFFCUT_USE_WRITE, true },       { SYS_execve, OFFCUT_USE_RUN, false },
};

/* Returns the listener, or -1. The second flag does nothing, but kernels that are too old refuse it. */
static int install_filter(void)
{
    enum { COUNT = OFFCUT_COUNT(harmless), HEAD = 3 };
    struct sock_filter code[HEAD + COUNT + 2] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 0, COUNT + 1),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        [HEAD + COUNT] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    for (size_t i = 0; i < COUNT; i++)
        code[HEAD + i] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, harmless[i], (uint8_t)(COUNT - i), 0);
    struct sock_fprog program = { OFFCUT_COUNT(code), code };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return -1;
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_TSYNC_ESRCH, &program);
}

static bool read_memory(pid_t pid, uint64_t address, void *out, size_t size)
{
    struct iovec ours = { out, size }, theirs = { (void *)address, size }; /* NOLINT(*-no-int-to-ptr) */
    return process_vm_readv(pid, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

/* A page at a time, for the next may not be mapped. */
static bool read_text(pid_t pid, uint64_t address, struct offcut_buf *out)
{
    char page[PAGE];
    offcut_buf_resize(out, 0);
    for (size_t size; read_memory(pid, address, page, size = PAGE - address % PAGE); address += size) {
        size_t length = strnlen(page, size);
        offcut_buf_add(out, page, length);
        if (length < size)
            return !out->failed;
    }
    return false;
}

static bool read_argv(pid_t pid, uint64_t address, struct offcut_strv *out)
{
    struct offcut_buf word = { 0 };
    uint64_t item = 1;
    for (; read_memory(pid, address, &item, sizeof item) && item && read_text(pid, item, &word);
         address += sizeof item)
        offcut_strv_add(out, offcut_buf_text(&word));
    offcut_buf_free(&word);
    return !item && !out->failed;
}

static bool allows(struct offcut_observer *self, const struct seccomp_notif *request, struct offcut_buf *path)
{
    struct offcut_system_call call = { OFFCUT_USE_UNKNOWN, (pid_t)request->pid, .path = "" };
    const struct path_call *row = path_calls, *end = row + OFFCUT_COUNT(path_calls);
    while (row < end && row->number != request->data.nr)
        row++;
    const __u64 *args = request->data.args;
    if (row < end && request->data.arch == AUDIT_ARCH_X86_64 && read_text(call.pid, args[row->at], path)) {
        bool from_here = !row->at || (int)args[0] == AT_FDCWD;
        if (!from_here && !path->size && row->use == OFFCUT_USE_STAT)
            return true; /* fstat() */
        call.path = offcut_buf_text(path);
        call.mode = (int)args[row->at + 1];
        if ((from_here || *call.path == '/') &&
            (row->use != OFFCUT_USE_RUN || read_argv(call.pid, args[1], &call.argv)))
            call.use = row->use;
        call.opens = call.use == OFFCUT_USE_READ;
        if (call.opens && call.mode & (O_ACCMODE | O_CREAT | O_TRUNC))
            call.use = OFFCUT_USE_WRITE;
    }
    bool allowed = self->allows(self->owner, &call);
    offcut_strv_free(&call.argv);
    return allowed;
}

/* A call that a signal has interrupted is gone, with ENOENT, and is made again. If it was refused, the
 * reason may be just that its process has ended. */
static bool answer(struct offcut_observer *self, struct offcut_buf *path)
{
    struct seccomp_notif request = { 0 };
    if (ioctl(self->listener, SECCOMP_IOCTL_NOTIF_RECV, &request) != 0)
        return errno == ENOENT || errno == EINTR;
    bool allowed = (pid_t)request.pid == self->starter || allows(self, &request, path);
    struct seccomp_notif_resp response = { request.id, .error = allowed ? 0 : -EPERM,
                                           .flags = allowed ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0 };
    while (ioctl(self->listener, SECCOMP_IOCTL_NOTIF_SEND, &response) != 0)
        if (errno != EINTR)
            return errno == ENOENT && allowed;
    return true;
}

/* Closing the listener fails all waiting calls, so that no program hangs if this gives up. */
static void *listen_to_calls(void *observer)
{
    struct offcut_observer *self = observer;
    while (sem_wait(&self->ready) != 0) {
    }
    if (self->listener < 0)
        return NULL;
    (void)ioctl(self->listener, SET_LISTENER_FLAGS, WAKE_ON_SAME_PROCESSOR);
    struct offcut_buf path = { 0 };
    struct pollfd fds[] = { { self->listener, POLLIN, 0 }, { self->stop, POLLIN, 0 } };
    for (bool over = false; !over && !self->broken;) {
        if (poll(fds, OFFCUT_COUNT(fds), -1) < 0)
            self->broken = errno != EINTR;
        else if (!(over = !(fds[0].revents & POLLIN)))
            self->broken = !answer(self, &path);
    }
    close(self->listener);
    offcut_buf_free(&path);
    return NULL;
}

/* A debugger stops the listening thread while the new child waits for it. */
static bool is_traced(void)
{
    struct offcut_buf status = { 0 };
    struct offcut_error ignored;
    bool traced = !offcut_file_read("/proc/self/status", &status, &ignored) ||
                  !offcut_span_find(offcut_buf_span(&status), "\nTracerPid:\t0\n");
    offcut_buf_free(&status);
    return traced;
}

struct start {
    struct offcut_observer *observer;
    int (*spawn)(void *owner, int listener);
    void *owner;
    int result;
};

static void *start_filtered(void *argument)
{
    struct start *start = argument;
    struct offcut_observer *self = start->observer;
    self->starter = (pid_t)syscall(SYS_gettid);
    self->listener = install_filter();
    sem_post(&self->ready);
    if (self->listener >= 0)
        start->result = start->spawn(start->owner, self->listener);
    return NULL;
}

int offcut_observer_start(struct offcut_observer *self, int (*spawn)(void *owner, int listener), void *owner)
{
    if (self->starts++ > 0 || is_traced() || (self->stop = eventfd(0, EFD_CLOEXEC)) < 0)
        return spawn(owner, -1);
    self->listener = -1;
    sem_init(&self->ready, 0, 0);
    if (!(self->listening = pthread_create(&self->thread, NULL, listen_to_calls, self) == 0)) {
        close(self->stop);
        return spawn(owner, -1);
    }
    struct start start = { self, spawn, owner, 0 };
    pthread_t starter;
    if (pthread_create(&starter, NULL, start_filtered, &start) == 0)
        pthread_join(starter, NULL);
    else
        sem_post(&self->ready);
    return self->listener >= 0 ? start.result : spawn(owner, -1);
}

enum offcut_observed offcut_observer_stop(struct offcut_observer *self)
{
    if (!self->listening)
        return OFFCUT_OBSERVED_NOTHING;
    (void)eventfd_write(self->stop, 1);
    pthread_join(self->thread, NULL);
    close(self->stop);
    sem_destroy(&self->ready);
    return self->listener < 0 || self->starts > 1 ? OFFCUT_OBSERVED_NOTHING
           : self->broken                         ? OFFCUT_OBSERVED_BADLY
                                                  : OFFCUT_OBSERVED_ALL;
}

#else

int offcut_observer_start(struct offcut_observer *self, int (*spawn)(void *owner, int listener), void *owner)
{
    (void)self;
    return spawn(owner, -1);
}

enum offcut_observed offcut_observer_stop(struct offcut_observer *self)
{
    (void)self;
    return OFFCUT_OBSERVED_NOTHING;
}

#endif
