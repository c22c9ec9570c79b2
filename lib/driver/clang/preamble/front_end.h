/* A front end that may use a preamble, and the runs of clang that are derived from it. */
#ifndef OFFCUT_DRIVER_CLANG_PREAMBLE_FRONT_END_H
#define OFFCUT_DRIVER_CLANG_PREAMBLE_FRONT_END_H

#include "driver/clang/preamble/inclusions.h"
#include "exec/build.h"

struct offcut_front_end {
    /* Set by the owner. */
    struct offcut_build *build;
    const struct offcut_cc1 *cc1;
    const struct offcut_strv *words;     /* the command, which ends with the source */
    const struct offcut_strv *arguments; /* to add: its action and its output */
    const struct offcut_strv *env;
    const char *label, *prefix;
    unsigned clang_release;

    struct offcut_opening opening;
    struct offcut_hash flags;       /* all that a preamble depends on, but for its directives */
    uint64_t covered;               /* the weight of the preamble that was there, if any */
    struct offcut_preamble *failed; /* that, if the real front end must follow */
    struct offcut_strv suspects;    /* see suspects.h */
    bool is_eligible;
};

/* What came of a run. */
struct offcut_front_end_run {
    bool passed;
    struct offcut_buf log;
    struct offcut_set files;             /* that it read, as its dependency file has them */
    struct offcut_inclusions inclusions; /* if the arguments ask for them */
};

/* Runs the command on its source or, unless `text` is NULL, on a file of that text that seems to lie at
 * `path`. */
struct offcut_front_end_run offcut_front_end_run(const struct offcut_front_end *front_end, const char *label,
                                                 const char *path, const struct offcut_buf *text,
                                                 const struct offcut_strv *arguments);

/* A path in the scratch folder. */
const char *offcut_front_end_file(const struct offcut_front_end *front_end, const char *name);

#endif
