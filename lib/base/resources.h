/* The memory and the processors that this process and its children may use: the machine's, or less under the
 * limits of a cgroup, of version 1 or 2, at any level above us. `root` precedes /proc and /sys, and is ""
 * outside tests. */
#ifndef OFFCUT_BASE_RESOURCES_H
#define OFFCUT_BASE_RESOURCES_H

#include "base/strv.h"

#include <sched.h>
#include <sys/types.h>

struct offcut_memory_limits {
    const char *root;
    struct offcut_strv groups; /* the folders of the cgroups that have a limit */
    bool is_v1;
};

/* Borrows `root`. */
void offcut_memory_limits_open(struct offcut_memory_limits *self, const char *root);
/* The bytes that can still be taken; UINT64_MAX if the system does not tell. Cached files count as available,
 * and swap does not. */
uint64_t offcut_memory_available(const struct offcut_memory_limits *self);
void offcut_memory_limits_close(struct offcut_memory_limits *self);

/* Fills *cpus with the processors that we may run on, and returns how many can be kept busy: at least 1, and
 * fewer than those under a quota of CPU time. */
uint32_t offcut_processors_available(const char *root, cpu_set_t *cpus);

/* The bytes that a process holds in memory, mapped files apart; 0 if it is gone. */
uint64_t offcut_resident_bytes(pid_t pid);

#endif
