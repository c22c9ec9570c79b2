/* What the host file from offcut-extract says to liboffcut-rt. A loop becomes:
 *
 *     int done = 0;
 *     if (offcut_rt_wanted(work)) {
 *         ... describe the arguments ...
 *         done = offcut_rt_launch(&kernel, counts, work, args, arg_count);
 *     }
 *     if (!done)
 *         ... the original loop ...
 *
 * A module states the version of this file that it was generated for. A later runtime reads every earlier
 * version, and returns 0 for one that it does not know. The header includes no other, so that it can stand
 * before a source's feature macros, and uses `long`, which has 64 bits on the hosts and in all three device
 * languages.
 *
 * Iterations
 * ----------
 * A kernel has one to three dimensions, the outermost first, each counted from 0 in steps of 1. Its
 * iterations must be independent, provided that the arguments do not overlap.
 *
 * Device kernels
 * --------------
 * The parameters are a `long` count for each dimension, then for each argument in order:
 *     OFFCUT_RT_VALUE     its bytes, by value
 *     OFFCUT_RT_POINTER   `char *base, long offset`. The pointer is base + offset, and may lie outside the
 *                         allocation. It is aligned as the host's is, up to 64 bytes
 *     OFFCUT_RT_GUARD     nothing
 *     a reduction         `T start, T *partials`. EVERY work-item folds its iterations, if any, into `start`,
 *                         and stores the result in partials[(z * size_y + y) * size_x + x]
 * The innermost dimension is the grid's x, the next y, and the next z. The runtime chooses the grid, which
 * may be smaller or larger than the counts, so each dimension is `for (i = global id; i < count; i += global
 * size)`. */
#ifndef OFFCUT_GENERATED_H
#define OFFCUT_GENERATED_H

#define OFFCUT_RT_VERSION 1

/* Bits of a range's access. WRITE alone promises that every byte is written, and none read before. */
#define OFFCUT_RT_READ 1u
#define OFFCUT_RT_WRITE 2u
/* The range is only an upper bound, as for an access under a condition. Its bytes need not exist, and only
 * those that change are written back. */
#define OFFCUT_RT_MAYBE 4u

/* The `size` bytes at pointer + offset + i * steps[0].stride + j * steps[1].stride + ..., for i below
 * steps[0].count, and so on. Offset and strides are in bytes, with any sign; steps may come in any order, and
 * repeat bytes. A count below 1 makes the range empty. The gaps are never written. */
#define OFFCUT_RT_MAX_STEPS 6
struct offcut_rt_range {
    unsigned access;
    unsigned step_count;
    long offset, size;
    struct offcut_rt_step {
        long count, stride;
    } steps[OFFCUT_RT_MAX_STEPS];
};

enum offcut_rt_kind {
    OFFCUT_RT_VALUE = 1,   /* `size` bytes at `data`, copied when the loop starts */
    OFFCUT_RT_POINTER = 2, /* `data` is the pointer itself; the loop reaches `ranges` through it */
    OFFCUT_RT_GUARD = 3,   /* the same, for the overlap test only: a variable that is passed by value or
                              reduced, and that a pointer might reach */
    OFFCUT_RT_SUM = 4,     /* `data` is the variable, of `size` bytes and `type`; integers wrap */
    OFFCUT_RT_MIN = 5,
    OFFCUT_RT_MAX = 6
};

enum offcut_rt_type { OFFCUT_RT_SIGNED = 1, OFFCUT_RT_UNSIGNED = 2, OFFCUT_RT_FLOAT = 3 };

#define OFFCUT_RT_MAX_ARGS 64
struct offcut_rt_arg {
    unsigned kind, type;
    const void *data;
    unsigned long size;
    const struct offcut_rt_range *ranges;
    unsigned long range_count;
};

/* A target's code. `source` is OpenCL C, in pieces that end with a null pointer. `find` is the function that
 * offcut_add_fatbin(EMBED) makes. */
struct offcut_rt_image {
    const char *target; /* "opencl", "cuda" or "hip" */
    const char *const *source;
    const void *(*find)(const char *device_name, unsigned long *size);
};

/* One for a source file, static and writable. */
struct offcut_rt_module {
    unsigned version; /* OFFCUT_RT_VERSION */
    const char *file;
    const struct offcut_rt_image *images; /* ends with a null target; may be null */
    void *state;                          /* the runtime's; starts null */
};

/* Bits of a kernel's targets. */
#define OFFCUT_RT_OPENCL 1u
#define OFFCUT_RT_CUDA 2u
#define OFFCUT_RT_HIP 4u
/* Further bits there. Each lets the kernel run on a device that departs from IEEE 754 in that way: the kernel
 * has no such arithmetic, or the user allows it. */
#define OFFCUT_RT_INEXACT_FLOAT 0x100u    /* no subnormals, no infinities, or no rounding to nearest */
#define OFFCUT_RT_INEXACT_DOUBLE 0x200u   /* the same for doubles, or none at all */
#define OFFCUT_RT_INEXACT_DIVISION 0x400u /* quotients and roots of floats are not correctly rounded */
#define OFFCUT_RT_INEXACT_ALL 0x700u
/* The kernel raises no floating-point exception, so it can be launched by a thread that traps them. */
#define OFFCUT_RT_RAISES_NOTHING 0x800u

/* One for a loop, static and writable. */
struct offcut_rt_kernel {
    struct offcut_rt_module *module;
    const char *name; /* of the entry point in each image */
    unsigned line, dimensions;
    unsigned targets; /* the images that have it, and what it tolerates; host threads need none */
    /* Runs the iterations from begin[d] up to end[d], on any thread. args[i] is the `data` of argument i, or
     * a copy of it, through which alone the function may reach memory. For a reduction it is a variable of
     * this call's own, to fold into. */
    void (*host)(void *const *args, const long *begin, const long *end);
    void *state; /* the runtime's; starts null */
};

/* False if the original loop should simply run. It takes a few nanoseconds. `work` estimates the operations
 * of the whole nest: one for each load, store or arithmetic operation, and about 20 for a function of
 * <math.h>. */
int offcut_rt_wanted(double work);

/* True if the loop has run. Otherwise it has not begun, its ranges are current on the host, and the caller
 * must run the original. That includes the case of overlap: a byte that one argument writes and another
 * reaches. On the host, the loop leaves errno and the floating-point exception flags as the original would.
 * On a device it does not change them, so a kernel whose caller may need them must name no image. */
int offcut_rt_launch(struct offcut_rt_kernel *kernel, const long *counts, double work,
                     const struct offcut_rt_arg *args, unsigned arg_count);

/* Takes the place of a launch when a test of the caller's own has failed. It makes all registered buffers
 * current on the host, for the original loop, and traces the reason. */
void offcut_rt_decline(struct offcut_rt_kernel *kernel, const char *reason);

/* Must come before any other code of a marked function that reaches memory, so that it sees registered
 * buffers as they are. It makes the buffer that holds or ends at `address` current on the host, or all of
 * them if that is null, until the next launch. It takes a few nanoseconds when no buffer is on a device. */
void offcut_rt_touch(const void *address, unsigned access);

#endif
