/* What the syntax tree does not show: pragmas, macros, and code that depends on which compiler reads it. */
#ifndef OFFCUT_EXTRACT_SYNTAX_TOKENS_H
#define OFFCUT_EXTRACT_SYNTAX_TOKENS_H

#include "extract/syntax/source.h"

/* Sets source->tokens, and gives an obstacle to each definition that has one in its text. */
bool offcut_tokens_read(struct offcut_source *source, struct offcut_error *err);

/* Whether the main file itself, and not a macro, has this token where the syntax starts. */
bool offcut_tokens_spell(const struct offcut_source *source, const struct offcut_syntax *syntax,
                         const char *word);
/* Whether a pragma, or a macro that might be one, applies to this statement of the main file. */
bool offcut_tokens_pragma_before(const struct offcut_source *source, const struct offcut_syntax *statement);
/* Whether another statement can be written right in front of this one. */
bool offcut_tokens_room_before(const struct offcut_source *source, const struct offcut_syntax *statement);

#endif
