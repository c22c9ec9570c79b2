/* From clang's syntax to the tree of tree.h. Whatever the tree cannot say is declined. */
#ifndef OFFCUT_EXTRACT_SYNTAX_LOWERING_H
#define OFFCUT_EXTRACT_SYNTAX_LOWERING_H

#include "extract/syntax/source.h"

/* A variable that is declared outside the nest. */
struct offcut_symbol {
    CXCursor cursor;
};

/* Fills the nest, whose pool and options are set, from a `for` statement. */
void offcut_lower(struct offcut_nest *nest, const struct offcut_source *source,
                  const struct offcut_syntax *loop);

/* The rest is shared by the files that do it. */
struct offcut_lowering {
    struct offcut_nest *nest;
    struct offcut_pool *pool;
    const struct offcut_source *source;
    struct offcut_function *function; /* being lowered; NULL for the nest itself */
    struct offcut_binding *variables, *functions, *structs;
    struct offcut_variable *last_variable;
    unsigned line; /* in the nest itself, of what is being lowered */
    unsigned node_count, number, depth, call_depth;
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

/* lower_type.c. `text` is an expression of this type at the loop, if there is one; only then may the type
 * have a variable length. The result is NULL if it cannot be used. */
const struct offcut_type *offcut_lower_type(struct offcut_lowering *l, CXType type, const char *text);
/* The same for a declaration: a parameter that is written as an array is a pointer. Declines. */
const struct offcut_type *offcut_lower_declared_type(struct offcut_lowering *l, CXCursor declaration,
                                                     const char *text);
const struct offcut_type *offcut_lower_pointer_to(struct offcut_lowering *l, const struct offcut_type *type);
_Noreturn void offcut_lower_refuse_type(struct offcut_lowering *l, CXType type);

/* lower_expression.c */
struct offcut_node *offcut_lower_node(struct offcut_lowering *l, enum offcut_node_kind kind,
                                      const struct offcut_type *type, struct offcut_node *a,
                                      struct offcut_node *b);
struct offcut_node *offcut_lower_integer(struct offcut_lowering *l, const struct offcut_type *type,
                                         long value);
/* A mention of the variable. */
struct offcut_node *offcut_lower_use(struct offcut_lowering *l, struct offcut_variable *variable);
struct offcut_node *offcut_lower_convert(struct offcut_lowering *l, struct offcut_node *value,
                                         const struct offcut_type *type);
/* `a op b` with C's conversions. */
struct offcut_node *offcut_lower_arithmetic(struct offcut_lowering *l, enum offcut_operator op,
                                            struct offcut_node *a, struct offcut_node *b);
/* An element of a local array, or a field. */
struct offcut_node *offcut_lower_part(struct offcut_lowering *l, struct offcut_node *whole, long index);
/* What an expression yields; the second declines unless that is a number. */
struct offcut_node *offcut_lower_value(struct offcut_lowering *l, const struct offcut_syntax *syntax);
struct offcut_node *offcut_lower_number(struct offcut_lowering *l, const struct offcut_syntax *syntax);
/* What an assignment may change. */
struct offcut_node *offcut_lower_place(struct offcut_lowering *l, const struct offcut_syntax *syntax);

/* lower.c */
struct offcut_variable *offcut_lower_new_variable(struct offcut_lowering *l, const char *name,
                                                  const struct offcut_type *type, enum offcut_role role);
/* Lowers it at its first call. */
struct offcut_function *offcut_lower_function(struct offcut_lowering *l,
                                              const struct offcut_definition *definition);
/* A call of a new function that builds the struct. */
struct offcut_node *offcut_lower_literal(struct offcut_lowering *l, const struct offcut_type *type,
                                         const struct offcut_syntax *list);

#endif
