/* The iterations are cut into slices, several for each thread, so that a thread that is late or slow holds up
 * little. A slice is a stretch of the serial order, so errno comes from the last slice that sets it. The
 * slices depend on the call and the number of threads alone, and their partial results are folded in order,
 * so that a run can be repeated. */
#include "runtime/on_host.h"

#include "runtime/memory/buffers.h"
#include "runtime/reduce.h"
#include "runtime/schedule.h"
#include "runtime/trace.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define SLICES_PER_THREAD 32
#define SLICE_WORK 16384.0

struct host_launch {
    const struct offcut_call *call;
    unsigned dimension; /* the innermost that is cut */
    long steps;         /* its iterations in the whole nest */
    long slices;
    union offcut_scalar *partials; /* for each slice, one for each operand; NULL without reductions */
    atomic_ullong last_error;      /* a slice's index in the upper half, and its errno in the lower */
    atomic_int exceptions;
};

/* One call of the kernel cannot pass the end of the dimension. */
static void run_steps(const struct host_launch *job, void *const *args, long first, long count)
{
    const long *counts = job->call->counts;
    long begin[3] = { 0 }, end[3] = { counts[0], counts[1], counts[2] };
    while (count > 0) {
        long rest = first;
        for (unsigned d = job->dimension + 1; d-- > 0; rest /= counts[d])
            end[d] = (begin[d] = rest % counts[d]) + 1;
        long left = counts[job->dimension] - begin[job->dimension], now = count < left ? count : left;
        end[job->dimension] = begin[job->dimension] + now;
        job->call->kernel->host(args, begin, end);
        first += now;
        count -= now;
    }
}

static void note_status(struct host_launch *job, long index)
{
    struct offcut_status status = offcut_status_read();
    if (status.exceptions & ~job->exceptions)
        job->exceptions |= status.exceptions;
    unsigned long long own = (unsigned long long)index << 32 | (unsigned)status.error, last = job->last_error;
    while (status.error && last < own && !atomic_compare_exchange_weak(&job->last_error, &last, own))
        continue;
}

static void run_slice(void *context, long index)
{
    struct host_launch *job = context;
    const struct offcut_call *call = job->call;
    long size = job->steps / job->slices, longer = job->steps % job->slices;
    void *args[OFFCUT_RT_MAX_ARGS];
    union offcut_scalar own[OFFCUT_RT_MAX_ARGS]; /* here, so that threads share no cache line */
    for (unsigned i = 0; i < call->operand_count; i++) {
        const struct offcut_rt_arg *arg = call->operands[i].arg;
        args[i] = offcut_address((uintptr_t)arg->data);
        if (job->partials && offcut_is_reduction(arg)) {
            own[i] = offcut_reduction_start(arg);
            args[i] = &own[i];
        }
    }
    offcut_status_clear();
    run_steps(job, args, index * size + (index < longer ? index : longer), size + (index < longer));
    note_status(job, index);
    if (job->partials)
        memcpy(job->partials + index * call->operand_count, own, call->operand_count * sizeof *own);
}

static void cut(struct host_launch *job, unsigned threads)
{
    const struct offcut_call *call = job->call;
    /* As few dimensions as it takes to share evenly. */
    while (job->dimension + 1 < call->kernel->dimensions && job->steps < 8 * (long)threads &&
           call->counts[job->dimension + 1] <= LONG_MAX / job->steps)
        job->steps *= call->counts[++job->dimension];
    double each = call->work / SLICE_WORK / threads;
    job->slices = threads * (each < 1 ? 1 : each < SLICES_PER_THREAD ? (long)each : SLICES_PER_THREAD);
    if (job->slices > job->steps)
        job->slices = job->steps;
}

static bool make_partials(struct host_launch *job)
{
    for (unsigned i = 0; i < job->call->operand_count; i++) {
        if (offcut_is_reduction(job->call->operands[i].arg)) {
            job->partials = calloc((size_t)job->slices * job->call->operand_count, sizeof *job->partials);
            return job->partials != NULL;
        }
    }
    return true;
}

enum offcut_place offcut_run_on_host(const struct offcut_call *call, enum offcut_place place,
                                     struct offcut_status *status)
{
    offcut_buffers_touch_call(call);
    unsigned threads;
    const struct offcut_plugin *plugin = place == OFFCUT_THREADS ? offcut_host_plugin(&threads) : NULL;
    struct host_launch job = { .call = call, .steps = call->counts[0] };
    if (plugin)
        cut(&job, threads);
    bool typical = true;
    double start = offcut_seconds();
    if (plugin && make_partials(&job)) {
        typical = plugin->spread(run_slice, &job, job.slices);
    } else {
        place = OFFCUT_SERIAL;
        job.slices = 1;
        run_slice(&job, 0);
    }
    offcut_status_clear();
    for (unsigned i = 0; job.partials && i < call->operand_count; i++)
        if (offcut_is_reduction(call->operands[i].arg))
            offcut_reduction_finish(call->operands[i].arg, job.partials + i, (size_t)job.slices,
                                    call->operand_count * sizeof *job.partials);
    *status = (struct offcut_status){ (int)(unsigned)job.last_error,
                                      job.exceptions | offcut_status_read().exceptions };
    free(job.partials);
    if (typical)
        offcut_schedule_learn(call, place, offcut_seconds() - start);
    offcut_trace_launch(call, place, start);
    return place;
}
