/* Merges what the compilers of an architecture's parts print. A helper that is copied into ten parts would
 * warn ten times, and so would an option that the front end has already complained about. */
#ifndef OFFCUT_DRIVER_CLANG_WARNINGS_H
#define OFFCUT_DRIVER_CLANG_WARNINGS_H

#include "base/buf.h"
#include "base/map.h"

struct offcut_warnings {
    struct offcut_set seen; /* in an arena: messages, without colours or line wrapping */
};

/* Takes note of messages that are printed anyway. */
void offcut_warnings_note(struct offcut_warnings *warnings, struct offcut_span log);
/* Appends the messages of `log` that are new, without clang's closing count. */
void offcut_warnings_add_new(struct offcut_warnings *warnings, struct offcut_span log,
                             struct offcut_buf *out);

/* A part knows no pragmas. Returns a source that seems to make an error of a warning in `log`, or NULL. */
const char *offcut_warnings_find_promotion(struct offcut_span log, const struct offcut_strv *sources);

#endif
