/* A C file as libclang reads it, with each function's body copied into a tree that is easier to walk. */
#ifndef OFFCUT_EXTRACT_SYNTAX_SOURCE_H
#define OFFCUT_EXTRACT_SYNTAX_SOURCE_H

#include "base/map.h"
#include "extract/tree.h"

#include <clang-c/Index.h>

enum { OFFCUT_MAX_SYNTAX_DEPTH = 400 };

/* A statement, expression or local declaration. */
struct offcut_syntax {
    CXCursor cursor;
    CXCursor referent; /* the first declaration of what it names; a null cursor if it is no name */
    enum CXCursorKind kind;
    bool conversion;       /* one that clang inserted */
    char op[4];            /* an operator's spelling; empty if it is unknown, or a word */
    unsigned offset, line; /* where it starts, or the macro that holds its start */
    unsigned count;
    bool launches;  /* of a function's body: a call of it may launch a kernel */
    bool unguarded; /* likewise: a call of it may run marked code that cannot be given calls of the runtime */
    bool extracted; /* a loop that has become a kernel */
    struct offcut_syntax *parent, *first, *last, *next;
};

/* A function that is defined outside the system headers. */
struct offcut_definition {
    CXCursor cursor;
    const char *name;
    unsigned line;
    bool in_main_file, marked, reorder, inexact, ignores_math_errors;
    const char *targets;        /* as its mark names them, or NULL */
    const char *obstacle;       /* why nothing of it can be used, or NULL */
    struct offcut_syntax *body; /* NULL only with an obstacle */
};

struct offcut_source {
    const char *path;
    struct offcut_buf text;
    CXIndex index;
    CXTranslationUnit unit;
    CXFile file;
    struct offcut_extract_pool pool;
    const CXCursor *cursors; /* the children of the translation unit */
    size_t cursor_count;
    struct offcut_definition *definitions;
    size_t definition_count;
    struct offcut_map by_name;
    struct offcut_set macros, plain_macros; /* all that are ever defined; those without parameters */
    struct offcut_strv files;               /* every file that was read */
    struct offcut_file_tokens *tokens;      /* see tokens.h */
};

/* If the C has errors, fails with OFFCUT_EFORMAT and adds clang's words to `diagnostics`. Close the source,
 * which starts zeroed, in either case. */
bool offcut_source_open(struct offcut_source *source, const char *path, const struct offcut_strv *flags,
                        struct offcut_buf *diagnostics, struct offcut_error *err);
void offcut_source_close(struct offcut_source *source);

/* The definition that a reference to a function means, or NULL. */
const struct offcut_definition *offcut_source_definition(const struct offcut_source *source,
                                                         CXCursor function);

/* Copies the text into the pool, and disposes of it. */
const char *offcut_text_of(struct offcut_extract_pool *pool, CXString text);
/* The next in source order within `root`, or NULL. */
struct offcut_syntax *offcut_syntax_after(const struct offcut_syntax *at, const struct offcut_syntax *root);
/* Whether `inner` is `outer`, or a part of it. */
bool offcut_syntax_holds(const struct offcut_syntax *outer, const struct offcut_syntax *inner);
/* Without parentheses and implicit conversions. */
const struct offcut_syntax *offcut_syntax_bare(const struct offcut_syntax *syntax);
/* Whether it is an operator of this kind and spelling. */
bool offcut_syntax_is_op(const struct offcut_syntax *syntax, enum CXCursorKind kind, const char *op);

#endif
