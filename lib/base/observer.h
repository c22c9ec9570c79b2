/* Sees each path that a program and its descendants use, before they use it. */
#ifndef OFFCUT_BASE_OBSERVER_H
#define OFFCUT_BASE_OBSERVER_H

#include "base/strv.h"

#include <semaphore.h>
#include <sys/types.h>

enum offcut_use {
    OFFCUT_USE_UNKNOWN,   /* any call that is not known to be harmless; it has no path */
    OFFCUT_USE_STAT,      /* of the file or, if it is one, the link */
    OFFCUT_USE_ACCESS,    /* with `mode` */
    OFFCUT_USE_READ_LINK, /* the text of a symbolic link */
    OFFCUT_USE_READ,      /* a file's contents, or a folder's names */
    OFFCUT_USE_WRITE,     /* or make, or remove */
    OFFCUT_USE_RUN,       /* with `argv` */
};

/* A path may be relative to our working folder, for changing that is an unknown call. */
struct offcut_system_call {
    enum offcut_use use;
    pid_t pid;
    const char *path;
    int mode;
    bool opens; /* it is open(), which removes nothing */
    struct offcut_strv argv;
};

struct offcut_observer {
    /* Set by the caller, with the rest zero. It is called on another thread, while the program waits. On
     * false, the program's call fails. */
    bool (*allows)(void *owner, const struct offcut_system_call *call);
    void *owner;

    unsigned starts;
    bool listening, broken;
    int listener, stop;
    pid_t starter;
    sem_t ready;
    pthread_t thread;
};

enum offcut_observed {
    OFFCUT_OBSERVED_NOTHING, /* of the latest program, which ran as it would have without us */
    OFFCUT_OBSERVED_BADLY,   /* calls may have failed or been refused without cause */
    OFFCUT_OBSERVED_ALL,
};

/* Calls `spawn`, which starts a program, and returns what that does. The child must close `listener` first,
 * unless it is -1, or it would wait for itself if we were killed. Where the system has no means to observe,
 * under a debugger, and after the first time, the program simply runs. */
int offcut_observer_start(struct offcut_observer *observer, int (*spawn)(void *owner, int listener),
                          void *owner);
/* For when the program has ended. A descendant that is still running can open no more files. */
enum offcut_observed offcut_observer_stop(struct offcut_observer *observer);

#endif
