/* Many builds run $CUDA_HOME/bin/nvcc, or take the toolkit to be two folders above the compiler on PATH. A
 * link in a folder of its own is passed over by the first kind, and misleads the second. A mirror serves
 * both: it is a folder of links to all that a toolkit has, in which the compilers are scripts that start
 * Offcut. Builds write its path into their files, so it lies outside the cache, and keeps its name. */
#ifndef OFFCUT_LAUNCH_MIRROR_H
#define OFFCUT_LAUNCH_MIRROR_H

#include "base/arena.h"

#define OFFCUT_MOST_TOOLKIT_VARIABLES 3

struct offcut_toolkit_kind {
    const char *name;
    const char *compiler;          /* by which it is found on PATH */
    const char *compilers, *tools; /* patterns for what a mirror has of its programs */
    const char *headers;           /* a path that shows that a folder is such a toolkit; may be NULL */
    const char *usual_root;        /* may be NULL */
    const char *variables[OFFCUT_MOST_TOOLKIT_VARIABLES + 1]; /* that may name its root; then NULL */
};

/* The last has no name. */
extern const struct offcut_toolkit_kind offcut_toolkit_kinds[];

/* Makes the mirror of the toolkit whose programs are in `programs`, or brings it up to date. Returns its
 * root, or NULL. */
const char *offcut_mirror_make(struct offcut_arena *arena, const struct offcut_toolkit_kind *kind,
                               const char *programs, struct offcut_error *err);
/* If `root` is a mirror, the folder of programs that it was made from. Otherwise NULL. */
const char *offcut_mirror_origin(struct offcut_arena *arena, const char *root);

#endif
