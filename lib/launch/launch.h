/* The launcher: builds what COMPILER ARG... would, or says that the command should run as it is. */
#ifndef OFFCUT_LAUNCH_LAUNCH_H
#define OFFCUT_LAUNCH_LAUNCH_H

#include "cache/inputs/files.h"
#include "cache/inputs/snapshot.h"
#include "cache/store.h"
#include "config/settings.h"
#include "exec/reason.h"
#include "exec/runner.h"
#include "exec/scheduler.h"

enum offcut_verdict {
    OFFCUT_PASS_THROUGH, /* not a device compile: run the command */
    OFFCUT_FALL_BACK,    /* a device compile that was not split, for `reason`: run the command */
    OFFCUT_FINISHED,     /* print `out` and `log`, and exit with `status` */
    OFFCUT_INTERRUPTED,  /* end by `signal` */
};

/* A step is one front end with all that follows from it: the host's, or one architecture's. */
struct offcut_tally {
    atomic_uint parts, parts_compiled, parts_cached;
    atomic_uint steps, steps_cached, steps_uncacheable;
    atomic_uint host_objects_cached;     /* of host steps that missed */
    atomic_uint jobs_planned, jobs_done; /* for progress */
};

struct offcut_launch {
    /* Set by the caller. `progress` may be NULL; it gets the launch, from the calling thread. */
    const struct offcut_settings *settings;
    void (*progress)(void *launch);
    void *progress_state;

    /* The result. */
    enum offcut_verdict verdict;
    enum offcut_reason reason;
    struct offcut_error detail; /* of `reason` */
    bool ran; /* the command was carried out as it is, when it was asked for its plan; it printed `out` and
                 `log` */
    int status;
    struct offcut_buf out, log;
    struct offcut_buf source, output; /* of the command's first unit; empty if unknown */
    struct offcut_error uncacheable;  /* why the latest such step was; empty text if none */
    struct offcut_error whole;        /* why the latest module that was compiled in one piece was; likewise */
    json_t *bottleneck;               /* of the module with the slowest part; NULL if none was split */
    const char *compression;          /* NULL if no bundle was written */
    const char *verification;         /* the checker's verdict; NULL unless OFFCUT_VERIFY asked for one */
    struct offcut_strv published;     /* the files that offcut_launch_publish() wrote */
    struct offcut_strv warnings;      /* Offcut's own, for the caller to print; see outer_cache.h */
    struct offcut_tally tally;
    struct offcut_pool_summary summary;
    struct offcut_remote_summary remote;
    struct offcut_runner runner;
    double started;

    /* For adaptors. */
    struct offcut_store store;
    struct offcut_files files;
    struct offcut_snapshot snapshot;
    struct offcut_pool *pool;
    struct offcut_strv env;    /* a wrapper's changes to the variables, as in offcut_command */
    struct offcut_buf scratch; /* a private folder */
    pthread_mutex_t lock;      /* guards the result while tasks run */
};

/* `argv` is the compiler's command line. Fills in the result; see offcut_launch_free(). */
void offcut_launch_run(struct offcut_launch *launch, char *const argv[]);
void offcut_launch_free(struct offcut_launch *launch);

/* The file that the command is known by: its source, or a link's output. Empty if neither is known. */
static inline const struct offcut_buf *offcut_launch_subject(const struct offcut_launch *launch)
{
    return launch->source.size ? &launch->source : &launch->output;
}

/* For adaptors: stops all work and falls back. The first reason given stands. Returns false. */
bool offcut_launch_give_up(struct offcut_launch *launch, enum offcut_reason reason,
                           const struct offcut_error *detail);
/* The same, with the detail as a format. */
bool offcut_launch_refuse(struct offcut_launch *launch, enum offcut_reason reason, const char *fmt, ...)
    __attribute__((format(printf, 3, 4)));
/* As offcut_identity_of(), for a program that the launch's jobs run. */
bool offcut_launch_identity_of(struct offcut_launch *launch, const char *program,
                               const struct offcut_strv *env, struct offcut_digest *out,
                               struct offcut_error *err);
/* For a task that runs alone: the same, if there is a cache. A program that cannot be
 * identified turns the cache off for the rest of the command. */
bool offcut_launch_identify(struct offcut_launch *launch, const char *program, const struct offcut_strv *env,
                            struct offcut_digest *out, struct offcut_error *err);
/* For adaptors, outside tasks: writes one of the command's own outputs. */
bool offcut_launch_publish(struct offcut_launch *launch, const char *path, struct offcut_span bytes,
                           struct offcut_error *err);
/* For tasks: gives up unless a code object or cubin that was just made is consistent. */
bool offcut_launch_check(struct offcut_launch *launch, struct offcut_span code);
/* For adaptors: notes why a module is compiled in one piece. That is no fallback. */
void offcut_launch_note_whole(struct offcut_launch *launch, const struct offcut_error *why);
/* For adaptors: offers a module's slowest part for the report. For `accounts`, see split/bottleneck.h. */
void offcut_launch_note_bottleneck(struct offcut_launch *launch, const char *architecture,
                                   const json_t *accounts);
/* Adds a warning, unless the launch has it already. */
void offcut_launch_warn(struct offcut_launch *launch, const char *fmt, ...)
    __attribute__((format(printf, 2, 3)));
/* For tasks, before a front end whose result is to be stored: see snapshot.h. */
void offcut_launch_take_snapshot(struct offcut_launch *launch, const struct offcut_inputs *inputs,
                                 const char *source);
/* For adaptors: counts a step that is kept out of the cache. */
void offcut_launch_note_uncacheable(struct offcut_launch *launch, const struct offcut_error *why);
/* For adaptors: adds Offcut's version, the working folder and the source file's contents to a key. The file
 * is in the entry's manifest too; having it in the key makes undoing an edit a hit. */
bool offcut_launch_key_source(struct offcut_launch *launch, const char *path, struct offcut_hash *key,
                              struct offcut_error *err);
/* For adaptors: adds an argument to a key as text, and a file that it names as its contents. */
void offcut_launch_key_argument(struct offcut_launch *launch, const char *argument, struct offcut_hash *key);
/* For tasks: runs a job that has no say in the exit status. If it fails, gives up for `reason`. */
bool offcut_launch_job(struct offcut_launch *launch, const char *label, const struct offcut_command *command,
                       enum offcut_reason reason);
/* For one task at a time: runs a job as the plan has it, with the launch's output for its own. `env` may be
 * NULL. */
bool offcut_launch_planned_job(struct offcut_launch *launch, const struct offcut_strv *job,
                               const struct offcut_strv *env);

#endif
