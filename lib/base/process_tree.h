/* The programs that our children have started. Jobs stay in our process group, so that a terminal's
 * suspend key and a SIGKILL for the group reach them; their descendants are therefore found through /proc. */
#ifndef OFFCUT_BASE_PROCESS_TREE_H
#define OFFCUT_BASE_PROCESS_TREE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/types.h>

struct offcut_process_status {
    pid_t pid, parent;
    unsigned long long start; /* tells it from a later process with its number */
    bool stopped;
};

/* Of any process. False, with the rest of *out zero, if it has ended. */
bool offcut_process_status(pid_t pid, struct offcut_process_status *out);
/* `roots` are children that have not been reaped. All get SIGTERM, and those that outlast a moment SIGKILL.
 */
void offcut_process_end_trees(const pid_t *roots, size_t count);
/* Whether any process reads a pipe other than our standard input, and has `output` as its standard output or
 * error. A shell gives a job in the background no such input. */
bool offcut_process_filters_into(const struct stat *output);

#endif
