/* One "clang -cc1" job of the driver's plan, and the commands that Offcut derives from it. Options that are
 * not in the table of cc1.c are passed on and keyed, whatever they are. */
#ifndef OFFCUT_DRIVER_CLANG_PLAN_CC1_H
#define OFFCUT_DRIVER_CLANG_PLAN_CC1_H

#include "cache/inputs/inputs.h"
#include "exec/reason.h"

/* Its strings point into the job. */
struct offcut_cc1 {
    const char *source, *output;
    const char *triple, *processor;
    const char *gpu_binary; /* the fat binary that a host job embeds, or NULL */
    const char *action;     /* such as "-emit-obj"; "" if it is none that we know */
    bool is_device, is_cuda;
    bool embeds_package;     /* `gpu_binary` is for the linker wrapper instead */
    unsigned embedded_count; /* files of either kind */

    const char *depfile; /* NULL if none is wanted */
    struct offcut_strv depfile_targets;
    bool depfile_phony, depfile_system;

    struct offcut_strv front_end; /* the job without action, outputs, fat binary and depfile options */
    struct offcut_strv back_end;  /* that, without the source and all that concerns paths or preprocessing */
    struct offcut_inputs inputs;

    bool optimizes, internalizes, inlines_all, compresses_debug_info;
    bool writes_dwarf;       /* and not just line directives */
    bool guards_variables;   /* a sanitizer does */
    const char *uncacheable; /* an option that makes the front end's inputs unknowable, or NULL */
    enum offcut_reason refusal;
    const char *refused; /* the option that is the cause of `refusal` */
};

bool offcut_cc1_is(const struct offcut_strv *job);
/* Borrows `job`, and lives in its arena. */
void offcut_cc1_parse(const struct offcut_strv *job, struct offcut_cc1 *out);

/* Adds the options that make a host job embed `path` in place of its own file; none if it has none. */
void offcut_cc1_embed(const struct offcut_cc1 *cc1, const char *path, struct offcut_strv *out);
/* Starts a command that verifies each X.ll added to it and writes X.bc. */
void offcut_cc1_assembler(const struct offcut_cc1 *cc1, struct offcut_strv *out);
/* The command that compiles one part. */
void offcut_cc1_part_compiler(const struct offcut_cc1 *cc1, const char *bitcode, const char *object,
                              struct offcut_strv *out);

#endif
