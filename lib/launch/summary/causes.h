/* Sorts the texts of a report's `miss` into causes that many commands can share. The texts come from
 * exec/miss.c and cache/inputs/manifest_check.c. */
#ifndef OFFCUT_LAUNCH_SUMMARY_CAUSES_H
#define OFFCUT_LAUNCH_SUMMARY_CAUSES_H

#include "base/buf.h"
#include "base/json.h"

enum offcut_miss_kind {
    OFFCUT_MISS_NONE, /* a hit, or a command that does not use the cache */
    OFFCUT_MISS_FIRST,
    OFFCUT_MISS_CACHE_OFF,
    OFFCUT_MISS_EVICTED,
    OFFCUT_MISS_UNCACHEABLE,
    OFFCUT_MISS_HEADER,
    OFFCUT_MISS_OPTION,
    OFFCUT_MISS_PATH,
    OFFCUT_MISS_OTHER,
};

struct offcut_miss_cause {
    enum offcut_miss_kind kind;
    struct offcut_span subject; /* the header, the option without its value, or else the text; in the line */
};

/* Replaces *text with the cause in words that do not name the command's own source. */
struct offcut_miss_cause offcut_miss_cause_of(const json_t *line, struct offcut_buf *text);

#endif
