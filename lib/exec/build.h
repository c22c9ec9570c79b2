/* What the jobs of one command share, and what came of them. */
#ifndef OFFCUT_EXEC_BUILD_H
#define OFFCUT_EXEC_BUILD_H

#include "cache/inputs/file_notes.h"
#include "cache/inputs/identity.h"
#include "cache/inputs/snapshot.h"
#include "exec/reason.h"
#include "exec/runner.h"

enum offcut_ending {
    OFFCUT_FALLBACK,       /* a device compile that was not built, for `reason`: run the command */
    OFFCUT_NO_DEVICE_CODE, /* run the command */
    OFFCUT_BUILT,          /* print `out` and `log` */
    OFFCUT_SOURCE_ERRORS,  /* likewise, and fail */
};

/* A step is one front end with all that follows from it: the host's, or one architecture's. */
struct offcut_tally {
    atomic_uint parts, parts_compiled, parts_cached;
    atomic_uint kernels_compiled, kernels_cached; /* of nvcc's */
    atomic_uint steps, steps_cached, steps_uncacheable;
    atomic_uint host_objects_cached; /* of host steps that missed */
    atomic_uint preambles_used, preambles_written;
    _Atomic uint64_t microseconds_saved;
};

enum { OFFCUT_SLOWEST_KERNELS = 8 };

/* See kernel_times.h. */
struct offcut_kernel_time {
    const char *name, *architecture; /* NULL in a place that is not taken */
    double seconds;
    bool is_measured;
};

/* Its texts and lists live in its arena. */
struct offcut_build {
    /* Set by the caller, with the rest zero. For `progress`, see scheduler.h. */
    const struct offcut_settings *settings;
    void (*progress)(void *owner, uint32_t jobs_ended, uint32_t jobs_added);
    void *progress_owner;

    /* The result. If summary.signal is set, the command was interrupted, and is to end by that signal. */
    enum offcut_ending outcome;
    enum offcut_reason reason;
    struct offcut_error detail; /* of `reason` */
    bool ran; /* asking for its plan has carried the command out; it printed `out` and `log` */
    struct offcut_buf out, log;
    const char *_Atomic source, *_Atomic output; /* of the command's first unit; empty if unknown */
    const char *_Atomic uncacheable;             /* why the latest such step was, or NULL */
    const char *_Atomic miss;                    /* why the first step that missed did, or NULL */
    const char *_Atomic whole; /* why the latest module that was compiled in one piece was, or NULL */
    const char *_Atomic preamble_problem; /* why the latest preamble was not written or used, or NULL */
    const char *_Atomic compression;      /* NULL if no bundle was written */
    const char *verification;             /* the checker's verdict; NULL unless OFFCUT_VERIFY asked for one */
    json_t *bottleneck;                   /* of the module with the slowest part; NULL if none was split */
    struct offcut_strv published;         /* the command's own outputs */
    struct offcut_strv warnings;          /* Offcut's own, for the caller to print */
    struct offcut_strv architectures;     /* of the modules that were split */
    struct offcut_kernel_time slowest_kernels[OFFCUT_SLOWEST_KERNELS];
    struct offcut_tally tally;
    struct offcut_scheduler_summary summary;
    struct offcut_remote_summary remote;
    struct offcut_runner runner;
    double started;

    /* For jobs. */
    struct offcut_arena arena;
    struct offcut_job_graph graph;
    const char *scratch;    /* a private folder */
    struct offcut_strv env; /* a wrapper's changes to the variables, which every program gets */
    /* If set, is called once no job runs any more, whatever the outcome. */
    void (*finally)(void *owner);
    void *finally_owner;

    /* For actions. */
    struct offcut_scheduler *scheduler;
    struct offcut_store store;
    struct offcut_files files;
    struct offcut_file_notes file_notes;
    struct offcut_snapshot snapshot;
    struct offcut_identities identities;
    pthread_mutex_t lock; /* guards the bottleneck and the lists after it */
    atomic_bool ended;
};

/* *build must not move until it is closed. */
void offcut_build_open(struct offcut_build *build);
/* Runs the jobs that were added to the graph. If they all succeed, the command is built. */
void offcut_build_run(struct offcut_build *build);
void offcut_build_close(struct offcut_build *build);

/* The file that the command is known by: its source, or a link's output. Empty if neither is known. */
const char *offcut_build_subject(const struct offcut_build *build);

/* These five stop all work, and return false. The first outcome that is stated stands. */
bool offcut_build_end(struct offcut_build *build, enum offcut_ending outcome);
bool offcut_build_give_up(struct offcut_build *build, enum offcut_reason reason,
                          const struct offcut_error *detail);
bool offcut_build_refuse(struct offcut_build *build, enum offcut_reason reason, const char *fmt, ...)
    __attribute__((format(printf, 3, 4)));
/* For a fault of the system. */
bool offcut_build_fail(struct offcut_build *build, const struct offcut_error *err);
/* For a failed job if a program is to blame, and else for a fault of the system. */
bool offcut_build_blame(struct offcut_build *build, const struct offcut_error *err);

/* The functions from here on are for jobs. Those that return false have given up. */

/* A text in the arena. */
#define offcut_build_text(build, ...) offcut_arena_printf(&(build)->arena, __VA_ARGS__)
/* Of files in the scratch folder. */
bool offcut_build_write(struct offcut_build *build, const char *path, struct offcut_span bytes);
bool offcut_build_read(struct offcut_build *build, const char *path, struct offcut_buf *out);
/* Writes one of the command's own outputs. */
bool offcut_build_publish(struct offcut_build *build, const char *path, struct offcut_span bytes);

/* Counts a file that a program has written among those. */
void offcut_build_note_output(struct offcut_build *build, const char *path);

/* Runs a program, whatever comes of it. See action.h for one whose result may be cached. */
bool offcut_build_spawn(struct offcut_build *build, const char *label, struct offcut_command command,
                        struct offcut_exit *out);
/* The same, giving up for `reason` if it fails. Without a `log`, its messages are dropped. */
bool offcut_build_check_call(struct offcut_build *build, const char *label, struct offcut_command command,
                             enum offcut_reason reason);
/* For one job at a time: runs a command as the plan has it, with the build's output for its own. */
bool offcut_build_run_planned(struct offcut_build *build, const struct offcut_strv *argv,
                              const struct offcut_strv *env);
/* A command's variables, which may be NULL, and after them the wrapper's. */
struct offcut_strv offcut_build_env(struct offcut_build *build, const struct offcut_strv *env);

/* For a job that runs alone, before a program first runs: notes what it is, if there is a cache. One that
 * cannot be identified turns the cache off. `out` may be NULL. */
bool offcut_build_identify(struct offcut_build *build, const char *program, const struct offcut_strv *env,
                           struct offcut_digest *out);

/* Whether results go to a shared cache. */
static inline bool offcut_build_shares(const struct offcut_build *build)
{
    return build->store.remote && !build->settings->remote.read_only;
}

/* For the report. */
void offcut_build_count_part(struct offcut_build *build, bool cached);
void offcut_build_note_miss(struct offcut_build *build, const char *why);
void offcut_build_note_uncacheable(struct offcut_build *build, const char *why);
void offcut_build_note_preamble_problem(struct offcut_build *build, const char *why);
/* A result that took so much CPU time to make has come from a cache. */
void offcut_build_note_saving(struct offcut_build *build, double seconds);
/* Offers a module's slowest part. For `accounts`, see split/bottleneck.h. */
void offcut_build_note_bottleneck(struct offcut_build *build, const char *architecture,
                                  const json_t *accounts);
/* Adds a warning, unless the build has it already. */
void offcut_build_warn(struct offcut_build *build, const char *fmt, ...)
    __attribute__((format(printf, 2, 3)));

#endif
