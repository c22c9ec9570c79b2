/* Decides whether there is memory for one more job. A job takes its memory long after it starts, so what the
 * running jobs of all this user's launchers are still expected to take counts as gone. For use by one thread
 * at a time. */
#ifndef OFFCUT_EXEC_MEMORY_H
#define OFFCUT_EXEC_MEMORY_H

#include "base/resources.h"
#include "config/settings.h"

struct offcut_memory {
    uint64_t per_job;
    struct offcut_memory_peak {
        uint64_t bytes, priority;
    } peaks[2]; /* of the parts, and of the jobs that rank above all parts */
    struct offcut_memory_limits limits;
    int ledger_fd;
    uint64_t published;
};

/* `per_job` is the least that a job is expected to need, 0 for the default, or OFFCUT_MEMORY_UNCHECKED. */
void offcut_memory_open(struct offcut_memory *self, uint64_t per_job);
/* Learns from a running job of that priority. */
void offcut_memory_observe(struct offcut_memory *self, uint64_t priority, uint64_t resident);
/* What such a job is expected to take beyond `resident`. */
uint64_t offcut_memory_to_come(const struct offcut_memory *self, uint64_t priority, uint64_t resident);
/* Tells the other launchers the sum of that over our jobs. */
void offcut_memory_publish(struct offcut_memory *self, uint64_t to_come);
/* Whether there is room for what we and they have published. */
bool offcut_memory_suffices(const struct offcut_memory *self);
void offcut_memory_close(struct offcut_memory *self);

#endif
