/* Child processes, started from argument vectors and never through a shell. Safe to use from threads. */
#ifndef OFFCUT_BASE_PROCESS_H
#define OFFCUT_BASE_PROCESS_H

#include "base/buf.h"
#include "base/strv.h"

#include <sys/stat.h>
#include <sys/types.h>

struct offcut_command {
    const struct offcut_strv *argv;
    /* On top of the inherited variables: NAME=VALUE, or NAME to unset it. The first for a name counts. May be
     * NULL. */
    const struct offcut_strv *env;
    struct offcut_buf *out, *log; /* receive standard output and error; NULL shares ours */
    bool log_like_ours;           /* if our standard error is a terminal, let the child see one too */
    const char *input;            /* a file for standard input; NULL shares ours */
    bool own_session;             /* it gets no terminal, and its pid names a group with its descendants */
    struct offcut_observer *observer; /* may be NULL; see observer.h */
};

/* A running child. */
struct offcut_process {
    pid_t pid;
    int out_fd, log_fd;
    struct stat out_end, log_end; /* what it writes to */
};

struct offcut_exit {
    int status; /* as a shell reports it: the exit code, or 128 plus the signal */
    bool signalled;
    double cpu_seconds;
};

bool offcut_process_start(const struct offcut_command *command, struct offcut_process *out,
                          struct offcut_error *err);
/* Takes some of the child's output, waiting for it as poll() does. False if the time passed without any. */
bool offcut_process_read(const struct offcut_command *command, struct offcut_process *process,
                         int timeout_ms);
/* Collects the child's output until it has ended, and any filter that it wrote through, but no other program
 * that it left running. Its pid stays valid until offcut_process_reap(). */
void offcut_process_drain(const struct offcut_command *command, struct offcut_process *process);
bool offcut_process_has_exited(pid_t pid);
struct offcut_exit offcut_process_reap(const struct offcut_process *process);

/* All three steps. False only if the program could not be started. */
bool offcut_process_run(const struct offcut_command *command, struct offcut_exit *out,
                        struct offcut_error *err);
/* Runs a helper that must succeed; otherwise the error quotes what it printed. `out` may be NULL. */
bool offcut_process_check(const struct offcut_strv *argv, struct offcut_buf *out, struct offcut_error *err);

/* Appends all the variables that a child with these settings, which may be NULL, would get. */
void offcut_env_merge(const struct offcut_strv *settings, struct offcut_strv *out);
/* The value that a child with these settings would see, or NULL. */
const char *offcut_env_get(const struct offcut_strv *settings, const char *name);

/* Looks for a program as execvp() would, and appends its path to *out. */
bool offcut_program_find(const char *name, struct offcut_buf *out);
/* The same, with `path` in place of $PATH. */
bool offcut_program_find_on(const char *path, const char *name, struct offcut_buf *out);

/* Seconds on a clock that all processes of this machine share. */
double offcut_now(void);

#endif
