/* Says why a step's key has no results. A key cannot be taken apart, so the cache also holds a list of what
 * went into each step's latest key: a name and a checksum for each part. An option's value is not in its
 * name, for it may be a secret. */
#ifndef OFFCUT_EXEC_MISS_H
#define OFFCUT_EXEC_MISS_H

#include "exec/action.h"

/* A change in one may bring about changes in those after it, so the first is the one to report. */
enum offcut_key_part {
    OFFCUT_KEY_OPTION,
    OFFCUT_KEY_SETTING,
    OFFCUT_KEY_FILE,
    OFFCUT_KEY_PROGRAM,
    OFFCUT_KEY_PLACE,
    OFFCUT_KEY_INPUT,
};

void offcut_miss_note_part(struct offcut_buf *parts, enum offcut_key_part kind, const char *name,
                           struct offcut_span value);
/* These two are for an action that discovers its inputs, and has its key. The first tells the build. */
void offcut_miss_explain(const struct offcut_action *action);
void offcut_miss_remember(const struct offcut_action *action);

#endif
