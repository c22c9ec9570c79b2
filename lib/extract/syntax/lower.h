/* From clang's syntax to the tree of tree.h. Whatever the tree cannot say is declined. */
#ifndef OFFCUT_EXTRACT_SYNTAX_LOWER_H
#define OFFCUT_EXTRACT_SYNTAX_LOWER_H

#include "extract/syntax/lowering.h"

/* Fills the nest, whose pool and options are set, from a `for` statement. */
void offcut_lower(struct offcut_nest *nest, const struct offcut_source *source,
                  const struct offcut_syntax *loop);

#endif
