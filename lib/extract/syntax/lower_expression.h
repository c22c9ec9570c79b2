/* From clang's expressions to the tree's. */
#ifndef OFFCUT_EXTRACT_SYNTAX_LOWER_EXPRESSION_H
#define OFFCUT_EXTRACT_SYNTAX_LOWER_EXPRESSION_H

#include "extract/syntax/lowering.h"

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

#endif
