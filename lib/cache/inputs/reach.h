/* Whether a unit's paths, its line numbers and the time can reach its code, going by its preprocessed text.
 */
#ifndef OFFCUT_CACHE_INPUTS_REACH_H
#define OFFCUT_CACHE_INPUTS_REACH_H

#include "cache/inputs/roots.h"

/* What __LINE__ is to be defined as. It is two words, so that an #if on it fails. */
#define OFFCUT_LINE_MARK "__offcut_line__"
#define OFFCUT_LINE_DEFINITION "-D__LINE__=" OFFCUT_LINE_MARK " " OFFCUT_LINE_MARK

/* And __DATE__ and __TIME__. */
#define OFFCUT_CLOCK_MARK "__offcut_clock__"
#define OFFCUT_CLOCK_DEFINITIONS \
    "-D__DATE__=\"" OFFCUT_CLOCK_MARK "\"", "-D__TIME__=\"" OFFCUT_CLOCK_MARK "\""

struct offcut_reach {
    /* Set by the owner. */
    const struct offcut_roots *roots;
    bool names_lambdas_by_position; /* __PRETTY_FUNCTION__ does, as in clang */

    bool uses_clock;
    bool uses_typeid, enables_warnings; /* outside system headers; the second by a pragma */
    bool is_unknown;                    /* any path or position may reach the code */
    struct offcut_set dirs;             /* the roots that are in a string */
    struct offcut_set folded;           /* those of them that a constant expression may get at */
    struct offcut_set line_files;       /* the files whose line numbers are used */
};

/* Adds what one text shows. Its sets live in the arena of `roots`. */
void offcut_reach_read(struct offcut_reach *reach, struct offcut_span text);

#endif
