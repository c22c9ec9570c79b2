/* Turns a nest's tables into a launch, if its iterations are independent for these arguments. */
#include "runtime/proof.h"
#include "runtime/state.h"

#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

int offcut_guard_hold(void)
{
    offcut_rt_touch(NULL, OFFCUT_RT_READ | OFFCUT_RT_WRITE);
    return offcut_this_thread()->holds++;
}

/* Going back to the earlier count also ends the holds that a longjmp() has left. */
void offcut_guard_release(const int *held)
{
    offcut_this_thread()->holds = *held;
}

/* Kernels compare, which keeps a NaN; the original may call fmin() or fmax(), which drop it. */
static bool starts_with_nan(const struct offcut_guard *guard, const void *const *data)
{
    for (unsigned i = 0; i < guard->arg_count; i++) {
        const struct offcut_guard_arg *arg = &guard->args[i];
        if ((arg->kind == OFFCUT_RT_MIN || arg->kind == OFFCUT_RT_MAX) && arg->type == OFFCUT_RT_FLOAT &&
            (arg->size == sizeof(float) ? isnan(*(const float *)data[i]) : isnan(*(const double *)data[i])))
            return true;
    }
    return false;
}

/* `ranges` has one for each access, then room for one for each argument. */
static void describe(const struct offcut_guard *guard, const void *const *data,
                     struct offcut_rt_range *ranges, struct offcut_rt_arg *args)
{
    unsigned access = 0;
    for (unsigned i = 0; i < guard->arg_count; i++) {
        const struct offcut_guard_arg *given = &guard->args[i];
        args[i] =
            (struct offcut_rt_arg){ given->kind, given->type, data[i], given->size, ranges + access, 0 };
        for (; access < guard->access_count && guard->accesses[access].arg == (int)i; access++)
            args[i].range_count++;
        if (given->kind == OFFCUT_RT_GUARD) {
            struct offcut_rt_range *own = &ranges[guard->access_count + i];
            *own = (struct offcut_rt_range){ .access = given->access, .size = (long)given->size };
            args[i].ranges = own;
            args[i].range_count = 1;
        }
    }
}

long offcut_guard_launch(struct offcut_rt_kernel *kernel, const struct offcut_guard *guard, double work,
                         const void *const *data)
{
    static const char *const reasons[] = { [OFFCUT_PROOF_EMPTY] = "empty",
                                           [OFFCUT_PROOF_WRAPS] = "wrap-around",
                                           [OFFCUT_PROOF_DEPENDENCE] = "dependence",
                                           [OFFCUT_PROOF_NO_MEMORY] = "memory" };
    if (kernel->module->version != OFFCUT_RT_VERSION) {
        offcut_rt_decline(kernel, "version");
        return 0;
    }
    int error = errno; /* for malloc() and free() */
    struct offcut_rt_range *ranges = malloc((guard->access_count + guard->arg_count) * sizeof *ranges);
    struct offcut_proof proof;
    enum offcut_proof_verdict verdict =
        ranges ? offcut_prove(guard, kernel->dimensions, data, &proof, ranges) : OFFCUT_PROOF_NO_MEMORY;
    errno = error;
    long count = 0;
    if (verdict != OFFCUT_PROVEN) {
        offcut_rt_decline(kernel, reasons[verdict]);
    } else if (starts_with_nan(guard, data)) {
        offcut_rt_decline(kernel, "nan");
    } else {
        struct offcut_rt_arg args[OFFCUT_RT_MAX_ARGS];
        describe(guard, data, ranges, args);
        if (offcut_rt_launch(kernel, proof.counts, work, args, guard->arg_count))
            count = proof.counts[0];
    }
    error = errno;
    free(ranges);
    errno = error;
    if (offcut_this_thread()->holds)
        offcut_rt_touch(NULL, OFFCUT_RT_READ | OFFCUT_RT_WRITE);
    return count;
}
