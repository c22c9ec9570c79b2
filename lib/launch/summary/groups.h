/* Commands that have something in common, such as the cause of a miss, with their number and their time. */
#ifndef OFFCUT_LAUNCH_SUMMARY_GROUPS_H
#define OFFCUT_LAUNCH_SUMMARY_GROUPS_H

#include "base/map.h"

struct offcut_command_group {
    const char *key;
    const char *detail; /* the first command's */
    uint32_t count;
    double seconds;
};

/* Set `arena`, with the rest zero. */
struct offcut_command_groups {
    struct offcut_arena *arena;
    struct offcut_command_group *items;
    size_t count, capacity;
    struct offcut_map index;
};

/* Copies the texts. */
void offcut_groups_add(struct offcut_command_groups *groups, struct offcut_span key, const char *detail,
                       double seconds);
/* The largest first, by number or by time. Nothing may be added afterwards. */
void offcut_groups_sort(struct offcut_command_groups *groups, bool by_time);

#endif
