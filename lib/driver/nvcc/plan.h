/* What nvcc would run, from its answer to --dryrun. */
#ifndef OFFCUT_DRIVER_NVCC_PLAN_H
#define OFFCUT_DRIVER_NVCC_PLAN_H

#include "base/buf.h"
#include "base/strv.h"

enum offcut_nvcc_kind {
    OFFCUT_NVCC_OTHER,
    OFFCUT_NVCC_PREPROCESS,
    OFFCUT_NVCC_CUDAFE,
    OFFCUT_NVCC_CICC,
    OFFCUT_NVCC_PTXAS,
    OFFCUT_NVCC_FATBINARY,
    OFFCUT_NVCC_DEPFILE, /* nvcc writes that itself; `argv` is the path alone */
};

struct offcut_nvcc_job {
    enum offcut_nvcc_kind kind;
    struct offcut_strv argv;    /* the program has its path, if it was found */
    size_t unit;                /* 1 plus the number of the source file's recipe that holds it, or 0 */
    struct offcut_buf out, log; /* what it printed; jobs end in any order, but print in the plan's */
    struct offcut_span line;    /* as nvcc gives it to the shell */
};

/* It lives in an arena. */
struct offcut_nvcc_plan {
    struct offcut_arena *arena;
    struct offcut_nvcc_job *jobs;
    size_t count, capacity;
    struct offcut_strv env;     /* NAME=VALUE, for every job */
    struct offcut_buf messages; /* nvcc's own warnings, which a real run would print too */
    unsigned release;           /* see toolkit.h; 0 if no job names it */
};

/* Whether the answer has a device compile at all. */
bool offcut_nvcc_plan_compiles(struct offcut_span answer);
/* Borrows `answer`. `env` has the changes to our variables with which nvcc runs, as in offcut_command. */
bool offcut_nvcc_plan_parse(struct offcut_arena *arena, struct offcut_span answer,
                            const struct offcut_strv *env, struct offcut_nvcc_plan *out,
                            struct offcut_error *err);
/* The value that the plan gives the variable; NULL if it gives none. */
const char *offcut_nvcc_plan_variable(const struct offcut_nvcc_plan *plan, struct offcut_span name);
/* Looks for a program as the plan's jobs would, and appends its path to *out. */
bool offcut_nvcc_plan_find(const struct offcut_nvcc_plan *plan, const char *program, struct offcut_buf *out);

/* The value of "OPTION VALUE" or "OPTION=VALUE"; NULL if the job lacks the option. */
const char *offcut_nvcc_value(const struct offcut_nvcc_job *job, const char *option);
/* Of a cicc job: whether its outputs are all text, in which an ID can be replaced; and whether it makes the
 * ID. */
bool offcut_nvcc_writes_text(const struct offcut_nvcc_job *job);
bool offcut_nvcc_makes_id(const struct offcut_nvcc_job *job);

#endif
