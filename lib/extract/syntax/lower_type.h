/* From clang's types to the tree's. */
#ifndef OFFCUT_EXTRACT_SYNTAX_LOWER_TYPE_H
#define OFFCUT_EXTRACT_SYNTAX_LOWER_TYPE_H

#include "extract/syntax/lowering.h"

/* `text` is an expression of this type at the loop, if there is one; only then may the type
 * have a variable length. The result is NULL if it cannot be used. */
const struct offcut_type *offcut_lower_type(struct offcut_lowering *l, CXType type, const char *text);
/* The same for a declaration: a parameter that is written as an array is a pointer. Declines. */
const struct offcut_type *offcut_lower_declared_type(struct offcut_lowering *l, CXCursor declaration,
                                                     const char *text);
const struct offcut_type *offcut_lower_pointer_to(struct offcut_lowering *l, const struct offcut_type *type);
_Noreturn void offcut_lower_refuse_type(struct offcut_lowering *l, CXType type);

#endif
