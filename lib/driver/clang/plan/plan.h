/* What clang's driver would run, from its answer to -###. */
#ifndef OFFCUT_DRIVER_CLANG_PLAN_PLAN_H
#define OFFCUT_DRIVER_CLANG_PLAN_PLAN_H

#include "base/buf.h"
#include "base/option.h"

/* It lives in an arena. */
struct offcut_plan {
    struct offcut_arena *arena;
    struct offcut_strv *jobs; /* in the driver's order; each has at least a program */
    size_t count, capacity;
    struct offcut_buf version;  /* the banner's first line */
    struct offcut_buf messages; /* the driver's own warnings, which a real run would print too */
    bool has_errors;
    const char *scratch; /* the folder of its temporary files, if the owner has set it */
};

/* The question, for a command that starts with the compiler. */
void offcut_plan_query(const struct offcut_strv *command, struct offcut_strv *out);
bool offcut_plan_parse(struct offcut_arena *arena, struct offcut_span answer, struct offcut_plan *out,
                       struct offcut_error *err);
/* The two steps together, for tools that run no jobs in parallel. Temporary files go to `scratch`. Fails if
 * the driver reports errors. */
bool offcut_plan_ask(struct offcut_arena *arena, const struct offcut_strv *command, const char *scratch,
                     struct offcut_plan *out, struct offcut_error *err);
/* Whether the path is that of a temporary file. */
bool offcut_plan_is_temporary(const struct offcut_plan *plan, const char *path);
/* The major version in the banner; 0 if there is none. */
unsigned offcut_plan_clang_release(const struct offcut_plan *plan);
/* Whether this clang's bundler writes all four fields of an entry's triple. */
bool offcut_plan_pads_entry_ids(const struct offcut_plan *plan);

/* Whether the job's program has that in its name. */
bool offcut_plan_runs(const struct offcut_strv *job, const char *program);
bool offcut_plan_is_linker_wrapper(const struct offcut_strv *job);
/* Whether the job is the tool that packs device code for that. */
bool offcut_plan_is_packager(const struct offcut_strv *job);

#endif
