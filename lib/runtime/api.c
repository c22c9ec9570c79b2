/* The exported functions, but for those of guard.c. Generated code calls them in the middle of users'
 * functions, so they keep errno and the floating-point flags, and are no cancellation points. */
#include "runtime/arithmetic.h"
#include "runtime/kernel.h"
#include "runtime/memory/buffers.h"
#include "runtime/on_device.h"
#include "runtime/on_host.h"
#include "runtime/schedule.h"
#include "runtime/trace.h"

#include <errno.h>
#include <offcut/offload.h>
#include <pthread.h>

#define EVERYTHING ((struct offcut_extent){ 0, UINTPTR_MAX })
#define READ_WRITE (OFFCUT_RT_READ | OFFCUT_RT_WRITE)

/* What a function puts back when it returns. */
struct caller {
    struct offcut_held_status held;
    struct offcut_status added; /* by its loop */
    int cancel_state;
};

static struct caller enter(void)
{
    struct caller caller = { .added = { 0, 0 } };
    offcut_status_hold(&caller.held);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &caller.cancel_state);
    return caller;
}

static int leave(struct caller caller, int result)
{
    pthread_setcancelstate(caller.cancel_state, NULL);
    offcut_status_release(&caller.held, caller.added);
    return result;
}

int offcut_rt_wanted(double work)
{
    enum offcut_place forced = offcut_rt_settings()->forced;
    if (forced != OFFCUT_ANYWHERE)
        return forced != OFFCUT_SERIAL;
    return work >= OFFCUT_SMALL_WORK || offcut_buffers_resident();
}

static void report_fallback(const struct offcut_rt_kernel *kernel, const char *reason, const char *subject,
                            struct offcut_error *err)
{
    offcut_error_set(err, err->code, "%s:%u: %s: %s", kernel->module->file, kernel->line, subject, err->text);
    offcut_note_error(err->text);
    offcut_trace_fallback(kernel->name, reason, err->text);
}

static enum offcut_place run(const struct offcut_call *call, struct offcut_status *status)
{
    const struct offcut_rt_kernel *kernel = call->kernel;
    enum offcut_place forced = offcut_rt_settings()->forced, place = forced;
    if (forced == OFFCUT_ANYWHERE)
        place = offcut_schedule(call, false);
    if (place < OFFCUT_DEVICES) {
        struct offcut_error err;
        const char *reason = offcut_caller_obstacle(kernel);
        if (!offcut_kernel_image(kernel, place))
            offcut_trace_fallback(kernel->name, "target", offcut_place_name(place));
        else if (reason)
            offcut_trace_fallback(kernel->name, reason, "");
        else if (offcut_run_on_device(call, place, &err))
            return place;
        else
            report_fallback(kernel, "device", offcut_place_name(place), &err);
        place = forced == OFFCUT_ANYWHERE ? offcut_schedule(call, true) : OFFCUT_THREADS;
    }
    return offcut_run_on_host(call, place, status);
}

int offcut_rt_launch(struct offcut_rt_kernel *kernel, const long *counts, double work,
                     const struct offcut_rt_arg *args, unsigned arg_count)
{
    bool traps = offcut_status_traps();
    struct caller caller = enter();
    struct offcut_error err;
    offcut_this_thread()->last_place = OFFCUT_SERIAL;
    /* Of a later version, only the way to its number is known. */
    if (kernel->module->version < 1 || kernel->module->version > OFFCUT_RT_VERSION) {
        offcut_error_set(&err, OFFCUT_EUNSUPPORTED,
                         "the program was generated for version %u of the runtime's "
                         "interface, and this library has version %d",
                         kernel->module->version, OFFCUT_RT_VERSION);
        offcut_note_error(err.text);
        offcut_trace_fallback("", "version", err.text);
        offcut_buffers_touch(EVERYTHING, READ_WRITE);
        return leave(caller, 0);
    }
    struct offcut_call call;
    bool done = false;
    if (!offcut_call_init(&call, kernel, counts, work, args, arg_count, &err)) {
        offcut_trace_fallback(kernel->name, "arguments", err.text);
        offcut_buffers_touch(EVERYTHING, READ_WRITE);
    } else if (offcut_call_iterations(&call) == 0) {
        offcut_buffers_touch_call(&call);
    } else if (offcut_call_overlaps(&call)) {
        offcut_trace_fallback(kernel->name, "overlap", "");
        offcut_buffers_touch_call(&call);
    } else if (traps && !(kernel->targets & OFFCUT_RT_RAISES_NOTHING)) {
        /* The signal must reach this thread, with all earlier iterations done and no later one. */
        offcut_trace_fallback(kernel->name, "traps", "");
        offcut_buffers_touch_call(&call);
    } else {
        offcut_this_thread()->last_place = run(&call, &caller.added);
        done = true;
    }
    offcut_call_free(&call);
    return leave(caller, done);
}

void offcut_rt_decline(struct offcut_rt_kernel *kernel, const char *reason)
{
    struct caller caller = enter();
    offcut_this_thread()->last_place = OFFCUT_SERIAL;
    offcut_trace_fallback(kernel->module->version == OFFCUT_RT_VERSION ? kernel->name : "", reason, "");
    offcut_buffers_touch(EVERYTHING, READ_WRITE);
    leave(caller, 0);
}

void offcut_rt_touch(const void *address, unsigned access)
{
    if (!offcut_buffers_resident())
        return;
    struct caller caller = enter();
    uintptr_t at = (uintptr_t)address;
    offcut_buffers_touch(at ? (struct offcut_extent){ at - 1, at + 1 } : EVERYTHING, access);
    leave(caller, 0);
}

int offcut_register(const void *data, size_t size)
{
    struct offcut_extent extent = { (uintptr_t)data, (uintptr_t)data + size };
    if (!data || extent.end <= extent.begin)
        return EINVAL;
    struct caller caller = enter();
    offcut_turn_begin();
    int result = offcut_buffers_add(extent);
    offcut_turn_end();
    return leave(caller, result);
}

int offcut_acquire(const void *address, unsigned access)
{
    if (!access || (access & ~READ_WRITE))
        return EINVAL;
    struct offcut_extent byte = { (uintptr_t)address, (uintptr_t)address + 1 };
    struct caller caller = enter();
    offcut_turn_begin();
    int result = offcut_buffers_find(byte) ? 0 : ENOENT;
    offcut_buffers_to_host(byte, access);
    offcut_turn_end();
    return leave(caller, result);
}

int offcut_unregister(const void *address)
{
    struct caller caller = enter();
    offcut_turn_begin();
    int result = offcut_buffers_remove((uintptr_t)address);
    offcut_turn_end();
    return leave(caller, result);
}

const char *offcut_last_device(void)
{
    return offcut_place_name(offcut_this_thread()->last_place);
}

const char *offcut_last_error(void)
{
    struct offcut_error *copy = &offcut_this_thread()->error_copy;
    (void)offcut_rt_settings(); /* which notes a wrong one */
    return offcut_latest_error(copy) ? copy->text : NULL;
}
