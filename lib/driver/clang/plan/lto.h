/* An lld job that optimises and compiles bitcode for one AMD architecture, and the commands that Offcut
 * derives from it. They all keep the job's options, so that parts get the pipeline that the whole would. An
 * option that is not in the table of lto.c is refused: nothing tells whether it names an input. */
#ifndef OFFCUT_DRIVER_CLANG_PLAN_LTO_H
#define OFFCUT_DRIVER_CLANG_PLAN_LTO_H

#include "driver/clang/plan/plan.h"
#include "exec/reason.h"

struct offcut_lto {
    struct offcut_strv options;     /* the linker, and what every command gets */
    struct offcut_strv inputs;      /* files and libraries, among the options that say how to take them */
    struct offcut_strv files;       /* the files and libraries alone, as paths */
    const char *processor, *output; /* these point into the job */
    const char *remarks;            /* an option that asks for them, or NULL */
    bool inlines_all;
    bool partitions; /* the job would generate code in several */
};

/* Whether the job is lld, compiling for an AMD GPU. */
bool offcut_lto_is(const struct offcut_strv *job);
/* Borrows `job`, and lives in its arena. On false, *reason and *err say why it cannot be split. */
bool offcut_lto_parse(const struct offcut_strv *job, struct offcut_lto *out, enum offcut_reason *reason,
                      struct offcut_error *err);
/* For any job of lld's: an option that is not known to leave other files alone; NULL if there is none. */
const char *offcut_lto_untracked_option(const struct offcut_strv *job);
/* For any job of lld's: takes out the options for side files that it will not
 * write, or that would be temporary. Without a folder for them, debug information is not split. */
void offcut_lto_drop_side_files(const struct offcut_plan *plan, struct offcut_strv *job, bool is_bitcode);

/* Fails unless every file is bitcode, empty, or an archive of such. Anything else would be lost. */
bool offcut_lto_check_files(const struct offcut_lto *lto, struct offcut_error *err);

/* The command that resolves symbols and writes the module as it is before optimisation, as bitcode. It
 * writes nothing if no bitcode is linked. */
void offcut_lto_resolver(const struct offcut_lto *lto, const char *bitcode, struct offcut_strv *out);
/* The command that compiles one part. `kept` names symbols, as IR spells them, that must not become local. */
void offcut_lto_part_compiler(const struct offcut_lto *lto, const struct offcut_strv *kept,
                              const char *bitcode, const char *object, struct offcut_strv *out);
/* The job, with `object` as its only input. */
void offcut_lto_linker(const struct offcut_lto *lto, const char *object, struct offcut_strv *out);

#endif
