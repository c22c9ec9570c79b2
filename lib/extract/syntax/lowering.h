/* The state of one lowering (lower.h), which types, expressions and statements share. */
#ifndef OFFCUT_EXTRACT_SYNTAX_LOWERING_H
#define OFFCUT_EXTRACT_SYNTAX_LOWERING_H

#include "extract/syntax/source.h"

/* A variable that is declared outside the nest. */
struct offcut_outer_variable {
    CXCursor cursor;
};

struct offcut_lowering {
    struct offcut_nest *nest;
    struct offcut_extract_pool *pool;
    const struct offcut_source *source;
    struct offcut_function *function; /* being lowered; NULL for the nest itself */
    struct offcut_binding *variables, *functions, *structs;
    struct offcut_variable *last_variable;
    unsigned line; /* in the nest itself, of what is being lowered */
    unsigned node_count, number, depth, call_depth;
    /* The two expressions that hold statements. A function is lowered at its first call, and a struct literal
     * becomes a call of a new function that builds the struct. */
    struct offcut_function *(*lower_function)(struct offcut_lowering *l,
                                              const struct offcut_definition *definition);
    struct offcut_node *(*lower_literal)(struct offcut_lowering *l, const struct offcut_type *type,
                                         const struct offcut_syntax *list);
};

/* What has been made of a declaration: a variable, function or struct. */
struct offcut_binding {
    CXCursor cursor;
    void *item;
    struct offcut_binding *next;
};

void offcut_bind(struct offcut_lowering *l, struct offcut_binding **list, CXCursor cursor, void *item);
/* NULL if the list does not have it. */
const struct offcut_binding *offcut_bound(const struct offcut_binding *list, CXCursor cursor);
/* Declines with "it WHAT", or "'HELPER' WHAT". */
_Noreturn void offcut_lower_refuse(struct offcut_lowering *l, const char *fmt, ...)
    __attribute__((format(printf, 2, 3)));

struct offcut_variable *offcut_lower_new_variable(struct offcut_lowering *l, const char *name,
                                                  const struct offcut_type *type,
                                                  enum offcut_variable_role role);

#endif
