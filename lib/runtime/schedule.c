/* Each place is given a time: its latency, the work at the kernel's rate there, and the bytes to move at the
 * device's rate. A rate that has not been measured is guessed from one that has. The lowest time wins.
 *
 * Two rules keep a bad guess cheap. A device is not opened, nor a module built, until the kernel has used or
 * is about to use more host time than that costs. And the second best place is tried now and then; see
 * timing.c. */
#include "runtime/schedule.h"

#include "runtime/arithmetic.h"
#include "runtime/kernel.h"
#include "runtime/memory/buffers.h"

#include <math.h>

#define GUESSED_WORK_SECONDS 2.5e-10
#define GUESSED_DEVICE_SPEEDUP 50 /* over one core */
#define THREADS_LATENCY 4e-6
#define DEVICE_LATENCY 3e-5
#define OPEN_SECONDS 1.0
#define LOAD_SECONDS 0.1
/* A registered buffer is expected to serve this many launches for each upload. */
#define REUSE 16

static double latency(enum offcut_place place)
{
    return place == OFFCUT_SERIAL ? 0 : place == OFFCUT_THREADS ? THREADS_LATENCY : DEVICE_LATENCY;
}

static double compute_seconds(const struct offcut_call *call, const struct offcut_kernel_state *state,
                              enum offcut_place place, unsigned threads)
{
    const struct offcut_timing *timings = state->timings.in;
    double serial = timings[OFFCUT_SERIAL].seconds > 0    ? timings[OFFCUT_SERIAL].seconds
                    : timings[OFFCUT_THREADS].seconds > 0 ? timings[OFFCUT_THREADS].seconds * threads
                                                          : GUESSED_WORK_SECONDS;
    double speedup = place == OFFCUT_SERIAL ? 1 : place == OFFCUT_THREADS ? threads : GUESSED_DEVICE_SPEEDUP;
    double guess = serial / fmin(speedup, offcut_call_iterations(call));
    return latency(place) + call->work * (timings[place].seconds > 0 ? timings[place].seconds : guess);
}

static double bytes_to_move(const struct offcut_call *call, enum offcut_place device)
{
    double bytes = 0;
    for (unsigned i = 0; i < call->operand_count; i++) {
        const struct offcut_operand *operand = &call->operands[i];
        const struct offcut_buffer *home = offcut_buffers_home(operand);
        double size = (double)(operand->hull.end - operand->hull.begin);
        if (home)
            bytes += fmax(size - (double)offcut_extents_bytes(&home->copies[device].valid), 0) / REUSE;
        else if (operand->arg->kind == OFFCUT_RT_POINTER)
            bytes += size * (!!(operand->access & (OFFCUT_RT_READ | OFFCUT_RT_MAYBE)) +
                             !!(operand->access & OFFCUT_RT_WRITE));
    }
    return bytes;
}

/* The first that is not known to be useless. One that runs on the host's cores would only add copies. */
static enum offcut_place first_device(const struct offcut_call *call, const struct offcut_kernel_state *state)
{
    for (enum offcut_place device = 0; device < OFFCUT_DEVICES; device++)
        if (!offcut_device_is_closed(device) && !offcut_device_is_cpu(device) &&
            !state->code[device].missing && offcut_kernel_image(call->kernel, device))
            return device;
    return OFFCUT_ANYWHERE;
}

static enum offcut_place choose(const struct offcut_call *call, struct offcut_kernel_state *state,
                                unsigned threads, bool host_only)
{
    struct offcut_candidate options[3];
    unsigned count = 0;
    double fetch = offcut_buffers_fetch_seconds(call);
    options[count++] =
        (struct offcut_candidate){ OFFCUT_SERIAL,
                                   fetch + compute_seconds(call, state, OFFCUT_SERIAL, threads) };
    if (threads > 1 && call->work >= OFFCUT_SMALL_WORK)
        options[count++] =
            (struct offcut_candidate){ OFFCUT_THREADS,
                                       fetch + compute_seconds(call, state, OFFCUT_THREADS, threads) };

    enum offcut_place device = host_only ? OFFCUT_ANYWHERE : first_device(call, state);
    if (device != OFFCUT_ANYWHERE && !offcut_caller_obstacle(call->kernel)) {
        double setup = state->code[device].entry       ? 0
                       : offcut_device_is_open(device) ? LOAD_SECONDS
                                                       : OPEN_SECONDS;
        double bytes = bytes_to_move(call, device);
        if (state->host_seconds + options[count - 1].seconds >= setup)
            options[count++] =
                (struct offcut_candidate){ device, compute_seconds(call, state, device, threads) +
                                                       bytes * offcut_device_byte_seconds(device) };
    }
    return offcut_timings_choose(&state->timings, options, count);
}

enum offcut_place offcut_schedule(const struct offcut_call *call, bool host_only)
{
    unsigned threads = 1;
    if (call->work >= OFFCUT_SMALL_WORK)
        (void)offcut_host_plugin(&threads);
    /* Each round that does not return rules a device out. */
    for (int round = 0; round <= OFFCUT_DEVICES; round++) {
        offcut_lock();
        struct offcut_kernel_state *state = offcut_kernel_state(call->kernel);
        enum offcut_place place = state ? choose(call, state, threads, host_only) : OFFCUT_SERIAL;
        bool ready = place >= OFFCUT_DEVICES || state->code[place].entry;
        offcut_unlock();
        if (ready)
            return place;
        struct offcut_error err;
        offcut_turn_begin();
        if (offcut_device_open(place, &err) && !offcut_device_is_cpu(place)) {
            ready = offcut_kernel_load(call->kernel, place, &err) != NULL;
            if (!ready) {
                offcut_error_set(&err, err.code, "%s: %s: %s", call->kernel->module->file,
                                 offcut_place_name(place), err.text);
                offcut_note_error(err.text);
            }
        }
        offcut_turn_end();
        if (ready)
            return place;
    }
    return OFFCUT_SERIAL;
}

void offcut_schedule_learn(const struct offcut_call *call, enum offcut_place place, double seconds)
{
    offcut_lock();
    struct offcut_kernel_state *state = offcut_kernel_state(call->kernel);
    if (state) {
        state->host_seconds += place < OFFCUT_DEVICES ? 0 : seconds;
        /* A device's first launch includes compiling, and one that is nearly all latency says little. */
        if (place >= OFFCUT_DEVICES || state->code[place].has_run)
            offcut_timings_learn(&state->timings, place, call->work,
                                 fmax(seconds - latency(place), seconds / 8));
        if (place < OFFCUT_DEVICES)
            state->code[place].has_run = true;
    }
    offcut_unlock();
}
