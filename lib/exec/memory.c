/* A job is expected to need a quarter more than the largest of its kind so far. A part's priority is its
 * estimated cost, and scales that down, so that one huge part does not hold back thousands of small ones.
 *
 * The ledger is an empty file in /tmp. Each launcher locks a range of it that starts at its process ID times
 * 2^32, one byte for each MiB that its jobs are still expected to take. The kernel drops the lock however the
 * launcher ends. */
#include "exec/memory.h"

#include "base/scratch.h"

#include <fcntl.h>
#include <unistd.h>

enum { MIB_BITS = 20, RANGE_BITS = 32, PART_MIB = 256, FRONT_END_MIB = 512, MOST_MIB = 1 << 24 };

static bool ranks_above_parts(uint64_t priority)
{
    return priority > INT64_MAX;
}

void offcut_memory_open(struct offcut_memory *self, uint64_t per_job)
{
    *self = (struct offcut_memory){ .per_job = per_job, .ledger_fd = -1 };
    if (per_job == OFFCUT_MEMORY_UNCHECKED)
        return;
    offcut_memory_limits_open(&self->limits, "");
    self->ledger_fd = offcut_scratch_open_shared("memory");
}

void offcut_memory_observe(struct offcut_memory *self, uint64_t priority, uint64_t resident)
{
    struct offcut_memory_peak *peak = &self->peaks[ranks_above_parts(priority)];
    if (resident > peak->bytes)
        *peak = (struct offcut_memory_peak){ resident, priority };
}

uint64_t offcut_memory_to_come(const struct offcut_memory *self, uint64_t priority, uint64_t resident)
{
    if (self->per_job == OFFCUT_MEMORY_UNCHECKED)
        return 0;
    const struct offcut_memory_peak *peak = &self->peaks[ranks_above_parts(priority)];
    uint64_t need = peak->bytes;
    if (priority < peak->priority)
        need = (uint64_t)((double)need * ((double)priority / (double)peak->priority));
    if (need < resident)
        need = resident;
    need += need / 4;
    uint64_t usual = (uint64_t)(ranks_above_parts(priority) ? FRONT_END_MIB : PART_MIB) << MIB_BITS;
    uint64_t least = self->per_job ? self->per_job : usual, most = (uint64_t)MOST_MIB << MIB_BITS;
    need = (need > least ? need : least) - resident;
    return need < most ? need : most; /* so that sums cannot overflow */
}

static void set_lock(int fd, short type, off_t start, off_t length)
{
    struct flock lock = { .l_type = type, .l_start = start, .l_len = length };
    (void)fcntl(fd, F_OFD_SETLK, &lock);
}

void offcut_memory_publish(struct offcut_memory *self, uint64_t to_come)
{
    uint64_t mib = to_come >> MIB_BITS;
    off_t start = (off_t)getpid() << RANGE_BITS, length = (off_t)(mib < INT32_MAX ? mib : INT32_MAX);
    if (self->ledger_fd >= 0 && mib != self->published >> MIB_BITS) {
        if (length)
            set_lock(self->ledger_fd, F_RDLCK, start, length);
        set_lock(self->ledger_fd, F_UNLCK, start + length, 0);
    }
    self->published = to_come;
}

/* The lengths of others' locks in [begin, end). The kernel names any one of them, not the first. */
static uint64_t sum_of_locks(int fd, off_t begin, off_t end)
{
    uint64_t sum = 0;
    while (begin < end) {
        struct flock lock = { .l_type = F_WRLCK, .l_start = begin, .l_len = end - begin };
        if (fcntl(fd, F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK || lock.l_len <= 0)
            break;
        sum += (uint64_t)lock.l_len + sum_of_locks(fd, begin, lock.l_start);
        begin = lock.l_start + lock.l_len;
    }
    return sum;
}

bool offcut_memory_suffices(const struct offcut_memory *self)
{
    if (self->per_job == OFFCUT_MEMORY_UNCHECKED)
        return true;
    uint64_t others = self->ledger_fd < 0 ? 0 : sum_of_locks(self->ledger_fd, 0, INT64_MAX);
    return others + (self->published >> MIB_BITS) <= offcut_memory_available(&self->limits) >> MIB_BITS;
}

void offcut_memory_close(struct offcut_memory *self)
{
    offcut_memory_limits_close(&self->limits);
    if (self->ledger_fd >= 0)
        close(self->ledger_fd);
    self->ledger_fd = -1;
}
