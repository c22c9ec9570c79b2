/* Finds which of many patterns match a text, in a time that does not grow with the number of those that do
 * not. In a pattern, * and ? stand for any text and any byte. */
#ifndef OFFCUT_CHECK_BUDGET_PATTERNS_H
#define OFFCUT_CHECK_BUDGET_PATTERNS_H

#include "base/map.h"

/* Zero-initialise to start. */
struct offcut_patterns {
    struct offcut_map exact;
    struct offcut_pattern_node *nodes;
    size_t node_count, node_capacity;
    uint32_t *states; /* room for a search */
    size_t state_capacity;
    uint64_t step;
    uint32_t count; /* of different patterns */
};

/* Borrows the pattern, and returns its number. Those count from 0, and equal patterns get the same one.
 * OFFCUT_NONE when memory runs out. */
uint32_t offcut_patterns_add(struct offcut_patterns *patterns, const char *pattern);
/* Calls `visit` once with the number of each pattern that matches the whole text. */
void offcut_patterns_match(struct offcut_patterns *patterns, struct offcut_span text,
                           void (*visit)(void *context, uint32_t number), void *context);
void offcut_patterns_free(struct offcut_patterns *patterns);

#endif
