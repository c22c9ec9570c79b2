/* The directives that a source opens with, followed into the project's headers. A preamble can end after any
 * #include or #if block among them, even in the middle of a header, as long as nothing but such directives
 * came before. */
#ifndef OFFCUT_DRIVER_CLANG_PREAMBLE_OPENING_H
#define OFFCUT_DRIVER_CLANG_PREAMBLE_OPENING_H

#include "cache/inputs/files.h"
#include "driver/clang/plan/cc1.h"

enum { OFFCUT_MOST_DIRECTIVES = 256 };

/* The source, or a header whose directives are followed. */
struct offcut_open_file {
    const char *path; /* as clang spells it */
    struct offcut_stamp stamp;
    const char *guard;                          /* the macro of its include guard, or NULL */
    const struct offcut_directive *included_by; /* NULL for the source */
};

/* It stands for a preamble too: that of itself and its predecessors. NULL is the preamble that has only the
 * forced includes. */
struct offcut_directive {
    const struct offcut_directive *previous; /* not those inside a header that has ended */
    size_t count;                            /* with its predecessors */
    const struct offcut_open_file *file;
    unsigned line;
    bool is_conditional; /* inside an #if block, or its #endif */
    const char *text;    /* does the same in a file beside the source */
    const char *name;    /* of a header; NULL unless it is an #include */
    const char *path;    /* where that is, if it is the project's; else NULL */
    const char *real_path;
};

struct offcut_opening {
    const struct offcut_open_file *source;
    const char *folder;   /* of the source, as clang spells it, with its slash */
    bool keeps_spellings; /* or else clang calls a folder by the first name that it saw */
    /* In the order in which they end. The first is NULL. */
    const struct offcut_directive *ends[OFFCUT_MOST_DIRECTIVES + 1];
    size_t count;
};

/* False if the source cannot be read. All lives in the arena. */
bool offcut_opening_read(struct offcut_arena *arena, const struct offcut_cc1 *cc1, unsigned clang_release,
                         struct offcut_opening *out);

/* The directive with that `count`, from 1 to the `count` of `end`. */
const struct offcut_directive *offcut_directive_at(const struct offcut_directive *end, size_t count);
/* Appends the directives up to `end`, a line each. The first is on line 2. */
void offcut_directives_write(const struct offcut_directive *end, struct offcut_buf *out);
/* Whether the #include could have found the file at `path`. */
bool offcut_directive_names(const struct offcut_directive *directive, const char *path);

#endif
