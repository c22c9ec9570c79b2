/* Characters that pass for a space, a quote or a line end, or do not show at all. They come with text that is
 * pasted from a web page or saved by a word processor, and would silently become part of a setting. Each
 * function gives the name of the first that it finds, as in "a no-break space (U+00A0)", or NULL. */
#ifndef OFFCUT_CONFIG_LOOKALIKES_H
#define OFFCUT_CONFIG_LOOKALIKES_H

#include "base/bytes.h"

#define OFFCUT_LOOKALIKE_ADVICE "remove it, or type the plain character in its place"

const char *offcut_lookalike_in(struct offcut_span text);
/* Only those that end a line for an editor, though not for Offcut. */
const char *offcut_lookalike_line_end(struct offcut_span text);
/* For text that may hold paths, where any of them can be part of a name: only those at either end of a word.
 */
const char *offcut_lookalike_around_words(struct offcut_span text);

#endif
