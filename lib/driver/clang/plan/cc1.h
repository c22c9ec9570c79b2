/* One "clang -cc1" job of the driver's plan, and the commands that Offcut derives from it. Options that are
 * not in the table of cc1.c are passed on and keyed, whatever they are. */
#ifndef OFFCUT_DRIVER_CLANG_PLAN_CC1_H
#define OFFCUT_DRIVER_CLANG_PLAN_CC1_H

#include "cache/inputs/inputs.h"
#include "exec/reason.h"

enum { OFFCUT_SIDE_FILES = 10 };

enum offcut_side_kind {
    OFFCUT_SIDE_OF_ANY_JOB,
    OFFCUT_SIDE_OF_BACK_END,
    OFFCUT_SIDE_COVERAGE_NOTES,
    OFFCUT_SIDE_TRACE,
};

enum offcut_side_fate {
    OFFCUT_SIDE_UNWRITTEN,
    OFFCUT_SIDE_KEPT,
    OFFCUT_SIDE_OVERWRITTEN, /* by a later job */
    OFFCUT_SIDE_TEMPORARY,
};

/* A file that a job is told to write beside its result. */
struct offcut_side_file {
    const char *option, *path;
    bool is_joined; /* the two are, by '=' */
    size_t place;   /* of the path in `front_end`, until the recipe is read */
    enum offcut_side_kind kind;
    /* See side_files.h. */
    enum offcut_side_fate fate;
    bool overwrites;
};

/* Its strings point into the job. */
struct offcut_cc1 {
    const char *source, *output;
    const char *triple, *processor;
    const char *gpu_binary;       /* the fat binary that a host job embeds, or NULL */
    const char *embedding_option; /* which names that */
    const char *action;           /* such as "-emit-obj"; "" if it is none that we know */
    bool is_device, is_cuda;
    bool embeds_package;     /* `gpu_binary` is for the linker wrapper instead */
    unsigned embedded_count; /* files of either kind */

    const char *depfile; /* NULL if none is wanted */
    struct offcut_strv depfile_targets;
    bool depfile_phony, depfile_system;

    struct offcut_strv front_end; /* the job without action, outputs, fat binary and depfile options */
    struct offcut_strv back_end;  /* that, without the source and all that concerns paths or preprocessing */
    struct offcut_inputs inputs;
    const char *precompiled_header; /* or NULL */
    struct offcut_side_file side_files[OFFCUT_SIDE_FILES];
    size_t side_file_count;

    bool optimizes, internalizes, inlines_all, compresses_debug_info;
    bool writes_dwarf;       /* and not just line directives */
    bool needs_fat_binary;   /* of a host job: a placeholder could not be swapped for it */
    const char *whole;       /* an option that needs the module compiled in one piece, or NULL */
    const char *uncacheable; /* an option that makes the front end's inputs unknowable, or NULL */
    enum offcut_reason refusal;
    const char *refused; /* the option that is the cause of `refusal` */
};

bool offcut_cc1_is(const struct offcut_strv *job);
/* Borrows `job`, and lives in its arena. */
void offcut_cc1_parse(const struct offcut_strv *job, struct offcut_cc1 *out);
/* Whether the job stops before code generation. */
bool offcut_cc1_emits_ir(const struct offcut_cc1 *cc1);

/* Adds the options that make a host job embed `path` in place of its own file; none if it has none. */
void offcut_cc1_embed(const struct offcut_cc1 *cc1, const char *path, struct offcut_strv *out);
/* Starts a command that verifies each X.ll added to it and writes X.bc. */
void offcut_cc1_assembler(const struct offcut_cc1 *cc1, struct offcut_strv *out);
/* The command that compiles one part. */
void offcut_cc1_part_compiler(const struct offcut_cc1 *cc1, const char *bitcode, const char *object,
                              struct offcut_strv *out);

#endif
