/* The changes that would help a build most. Each rule gathers the commands that it concerns. The rules are
 * ranked by the time at stake, which is no promise of a saving, and so the texts give only what was measured.
 */
#ifndef OFFCUT_LAUNCH_SUMMARY_ADVICE_H
#define OFFCUT_LAUNCH_SUMMARY_ADVICE_H

#include "launch/summary/causes.h"
#include "launch/summary/names.h"

/* Of the whole build. */
struct offcut_advice_totals {
    const char *path; /* of the report */
    size_t timed_commands, most_at_once;
    double cpu_seconds, wall_seconds;
    offcut_demangler *demangle;
};

/* It lives in the arena. NULL if there is no room. */
struct offcut_advice *offcut_advice_open(struct offcut_arena *arena);
void offcut_advice_note(struct offcut_advice *advice, json_t *line, struct offcut_miss_cause cause);
/* Once: a new array of objects with an `id`, a `text` and a `command`, the weightiest first. */
json_t *offcut_advice_list(struct offcut_advice *advice, const struct offcut_advice_totals *totals);

#endif
