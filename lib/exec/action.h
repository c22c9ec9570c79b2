/* An action is a piece of work described by its commands, its inputs and its outputs, as in Bazel's remote
 * execution API. offcut_action_add() gets the outputs from the local cache, the shared cache, the runner or
 * this machine. The key is derived from the description, so no caller makes one.
 *
 * Open one, describe it, and add it; each from the same job. All that it holds lives in the build's arena. */
#ifndef OFFCUT_EXEC_ACTION_H
#define OFFCUT_EXEC_ACTION_H

#include "cache/inputs/manifest.h"
#include "exec/build.h"

enum { OFFCUT_ACTION_COMMANDS = 2, OFFCUT_ACTION_INPUTS = 2, OFFCUT_ACTION_OUTPUTS = 6 };

enum offcut_action_flag {
    OFFCUT_ACTION_UNCACHED = 1 << 0,
    OFFCUT_ACTION_IS_STEP = 1 << 1,  /* in the report */
    OFFCUT_ACTION_TRAVELS = 1 << 2,  /* the runner may run its commands */
    OFFCUT_ACTION_TERMINAL = 1 << 3, /* they see a terminal, if we have one */
    OFFCUT_ACTION_CARELESS = 1 << 4, /* they ignore write errors; see disk_full.h */
    OFFCUT_ACTION_IS_PART = 1 << 5,  /* in the report */
    OFFCUT_ACTION_NAMELESS =
        1 << 6, /* the names of its own files do not reach the outputs, and are not in the key */
};

enum offcut_command_flag {
    /* The action does not run it, but gives what it would. */
    OFFCUT_COMMAND_IMPLIED = 1 << 0,
    /* Its arguments count as text alone. Otherwise a file that one names is an input. */
    OFFCUT_COMMAND_LITERAL = 1 << 1,
};

struct offcut_action {
    /* The owner may set these before it adds the action. */
    const struct offcut_strv *env; /* of the commands; it counts only by the libraries that they load */
    const char *paths[OFFCUT_ACTION_OUTPUTS]; /* that they write; any but the first may be missing */
    struct offcut_strv temporaries;           /* further files and folders to remove afterwards */
    enum offcut_reason reason; /* to give up for if a command fails; with none, see `failure` */
    struct offcut_job *needs;  /* before a command runs */
    uint64_t priority;         /* at first, that of the job that opened it */
    /* With either of these Offcut shapes the result, and this build of it is in the key. The first takes the
     * place of running the commands, and may add jobs. The second revises what they wrote. */
    bool (*make)(void *owner);
    bool (*revise)(void *owner);
    /* May adapt outputs that come from a cache to what the key leaves out. False makes that a miss. */
    bool (*accept)(void *owner);
    void *owner;

    /* The outputs. */
    struct offcut_buf out, log, files[OFFCUT_ACTION_OUTPUTS];
    struct offcut_set dependencies; /* for a dependency file */
    uint32_t parts, kernels;        /* that a hit counts as cached */

    bool cached;            /* they came from a cache */
    bool cacheable;         /* clear it to keep them out */
    const char *failure;    /* why there are none, or NULL */
    double cpu_seconds;     /* of the commands, wherever they ran. A hit saves at least that */
    _Atomic double started; /* when the work began here, or 0 */
    struct offcut_buf manifest;

    struct offcut_build *build;
    const char *label, *prefix;
    unsigned flags;
    struct offcut_hash hash;
    struct offcut_digest key;
    struct offcut_strv commands[OFFCUT_ACTION_COMMANDS];
    size_t command_count, input_count;
    bool names_files;
    struct {
        const char *path;
        struct offcut_span bytes;
    } inputs[OFFCUT_ACTION_INPUTS];
    struct offcut_strv reads; /* the paths of all its declared inputs */
    struct offcut_strv side_files;
    struct offcut_buf side_stamps; /* theirs before the work */
    const struct offcut_inputs *search;
    const char *source, *step;
    struct offcut_portability portability;
    struct offcut_buf preprocessors;   /* an offcut_strv each */
    struct offcut_buf ties;            /* further items for the manifest */
    struct offcut_buf shared_versions; /* see versions.c */
    struct offcut_buf key_parts;       /* see miss.h */
    bool has_manifest, returned;
    struct offcut_remote_request *request;
    struct offcut_job *job;
};

/* `label` is for the trace and for messages. `prefix` starts the paths of the action's own files in the
 * scratch folder, and is no part of the key. No argument makes an input of such a file. If it ends in '/', it
 * is made, and taken out of the messages. */
void offcut_action_open(struct offcut_action *action, struct offcut_build *build, const char *label,
                        const char *prefix, unsigned flags);

/* Adds a command, after `env` is set. Its program counts by what it is, not by its path. */
void offcut_action_command(struct offcut_action *action, const struct offcut_strv *argv, unsigned flags);
/* Bytes that are written to `path` on a miss, unless it is NULL. Borrows them until the action is added. */
void offcut_action_input(struct offcut_action *action, const char *path, struct offcut_span bytes);
/* A file that a command reads although no argument counts as its name. */
void offcut_action_reads(struct offcut_action *action, const char *path);
/* A file outside the scratch folder that the work may write beside its result, such as a .dwo. If it does, so
 * does a hit. It counts among the build's outputs. */
void offcut_action_writes(struct offcut_action *action, const char *path);
/* A choice that `make` or `revise` follows. */
void offcut_action_setting(struct offcut_action *action, const char *name, uint64_t value);
/* The outputs record the working folder. */
void offcut_action_names_folder(struct offcut_action *action);
/* Comes first, for an action that discovers nothing: these roots count by their numbers in its arguments,
 * inputs and messages. Its owner must `accept` only outputs that are right for them. */
void offcut_action_moves(struct offcut_action *action, const struct offcut_roots *roots);
/* Comes first. The work reads a source file and headers, which are known only afterwards. Its result has a
 * manifest of them, and is a hit only while that holds; one key has several such results (versions.h). `step`
 * tells the source's actions apart. Borrows `search`. `portability` may be NULL. */
void offcut_action_discovers(struct offcut_action *action, const char *step,
                             const struct offcut_inputs *search, const char *source,
                             const struct offcut_portability *portability);
/* After that: one of the commands that preprocess the source as the work does, without an output. They are
 * run if only they can tell whether a result still holds. */
void offcut_action_preprocessor(struct offcut_action *action, const struct offcut_strv *argv);

/* Returns the job after which the outputs are complete; NULL if they are already. */
struct offcut_job *offcut_action_add(struct offcut_action *action);
/* For the job that an action `needs`: waits for the shared cache's answer. */
bool offcut_action_is_cached(struct offcut_action *action);

/* Runs the commands here and now. For `make`, and for an action that is neither cached nor added. False after
 * a failure. */
bool offcut_action_execute(struct offcut_action *action);
/* For `make` and `revise`: the work has failed. Returns false. */
bool offcut_action_fail(struct offcut_action *action, const struct offcut_error *err);
/* For `make`: says what was read, from a front end's report. Nothing is stored without that. */
void offcut_action_record_inputs(struct offcut_action *action, const struct offcut_reported *reported);
/* For `make`: what the front end's code or another product holds, if the outputs do not show it as it is.
 * They are then tied to each root that it names. */
void offcut_action_search_for_paths(struct offcut_action *action, struct offcut_span bytes);
/* For `make`: whether the work has written that side file by now. */
bool offcut_action_wrote(const struct offcut_action *action, const char *path);
/* Keeps the outputs out of the cache, and reports why. */
void offcut_action_forgo_cache(struct offcut_action *action, const char *why);
/* Empties the outputs. */
void offcut_action_clear(struct offcut_action *action);

/* For offcut_action_add(): sets `key`. */
void offcut_action_end_key(struct offcut_action *action);
/* Adds the arguments to a hash as the key has them, with `prefix` and the scratch folder taken out. */
void offcut_action_hash_arguments(const struct offcut_build *build, const struct offcut_strv *argv,
                                  const char *prefix, struct offcut_hash *hash);
/* Adds the working folder to a hash. */
void offcut_action_hash_folder(struct offcut_hash *hash);

#endif
