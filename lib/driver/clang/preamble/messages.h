/* Makes one front end's messages of those from writing a preamble and those from using it. */
#ifndef OFFCUT_DRIVER_CLANG_PREAMBLE_MESSAGES_H
#define OFFCUT_DRIVER_CLANG_PREAMBLE_MESSAGES_H

#include "driver/clang/preamble/opening.h"

/* The file that holds a preamble's directives. It seems to lie beside the source. */
#define OFFCUT_PREAMBLE_NAME "offcut-preamble"

/* Fills *out, which is in an arena, with what clang prints for `source` without a preamble. False if that
 * cannot be told. */
bool offcut_messages_join(struct offcut_span of_writing, struct offcut_span of_using, const char *source,
                          const struct offcut_directive *end, struct offcut_buf *out);

#endif
