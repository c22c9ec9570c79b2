/* A launch is a transaction. Inputs go in, the kernel runs, and results come back into shadows; any of that
 * may fail. Only then are the results stored, which cannot.
 *
 * A pointer whose ranges lie in one registered buffer uses that buffer's device memory, and its results stay
 * there, with an entry in the journal. Any other gets memory for this launch alone. */
#include "runtime/on_device.h"

#include "runtime/kernel.h"
#include "runtime/memory/buffers.h"
#include "runtime/reduce.h"
#include "runtime/schedule.h"
#include "runtime/trace.h"

#include <stdlib.h>

#define GPU_GROUP 256
#define CPU_GROUP 64
#define DEEPEST_GROUP 64
#define MOST_GROUPS 65535 /* along an axis */
/* Each work-item of a reduction sends a partial result back. */
#define GPU_REDUCING_GROUPS 256
#define CPU_REDUCING_GROUPS 64

struct binding {
    struct offcut_buffer *home;
    struct offcut_mirror own;
    struct offcut_extents in, out;
    struct offcut_shadow after;
    long offset;               /* of a pointer, in its memory */
    union offcut_scalar start; /* of a reduction */
};

struct launch {
    const struct offcut_call *call;
    enum offcut_place device;
    struct offcut_grid grid;
    size_t items;
    bool logged; /* it writes to a registered buffer */
    struct binding bindings[OFFCUT_RT_MAX_ARGS];
    struct offcut_shadow before[OFFCUT_RT_MAX_ARGS];
    struct offcut_parameter parameters[OFFCUT_MAX_PARAMETERS];
    unsigned parameter_count;
};

/* A device on the CPU compiles the kernel again for each shape of group, so it gets only one. */
static void choose_grid(struct launch *launch, size_t largest_group)
{
    const struct offcut_call *call = launch->call;
    bool cpu = offcut_device_is_cpu(launch->device), reduces = false;
    for (unsigned i = 0; i < call->operand_count; i++)
        reduces |= offcut_is_reduction(call->operands[i].arg);
    size_t group_room = cpu ? CPU_GROUP : GPU_GROUP;
    while (group_room > 1 && group_room > largest_group)
        group_room /= 2;
    size_t grid_room = !reduces ? (size_t)1 << 23 : cpu ? CPU_REDUCING_GROUPS : GPU_REDUCING_GROUPS;
    launch->items = 1;
    for (unsigned axis = 0, dimensions = call->kernel->dimensions; axis < 3; axis++) {
        size_t count = axis < dimensions ? (size_t)call->counts[dimensions - 1 - axis] : 1, size = 1;
        while (size < group_room && (cpu || size < count) && (axis < 2 || size < DEEPEST_GROUP))
            size *= 2;
        size_t groups = (count - 1) / size + 1, most = grid_room < MOST_GROUPS ? grid_room : MOST_GROUPS;
        launch->grid.group_size[axis] = size;
        launch->grid.groups[axis] = groups = groups < most ? groups : most;
        launch->items *= size * groups;
        group_room /= size;
        grid_room /= groups;
    }
}

/* A buffer that an operand reaches without being at home there is used through the host, by all operands. */
static void find_homes(struct launch *launch)
{
    const struct offcut_call *call = launch->call;
    for (unsigned i = 0; i < call->operand_count; i++)
        launch->bindings[i].home = offcut_buffers_home(&call->operands[i]);
    for (unsigned i = 0; i < call->operand_count; i++) {
        if (offcut_buffers_home(&call->operands[i]))
            continue;
        for (struct binding *other = launch->bindings; other < launch->bindings + call->operand_count;
             other++)
            if (other->home && offcut_extent_meets(other->home->extent, call->operands[i].hull))
                other->home = NULL;
    }
    for (unsigned i = 0; i < call->operand_count; i++) {
        if (launch->bindings[i].home)
            launch->logged |= (call->operands[i].access & OFFCUT_RT_WRITE) != 0;
        else
            offcut_buffers_operand_to_host(&call->operands[i]);
    }
}

static void add_parameter(struct launch *launch, const void *value, size_t size)
{
    launch->parameters[launch->parameter_count++] = (struct offcut_parameter){ value, size };
}

static void list_transfers(const struct offcut_operand *operand, struct binding *binding)
{
    for (size_t i = 0; i < operand->region_count; i++) {
        const struct offcut_region *region = &operand->regions[i];
        bool exact = !(region->access & OFFCUT_RT_WRITE) || offcut_region_cover(region, &binding->out);
        /* In a buffer, gaps that become dirty with their neighbours must hold the right bytes. */
        if (region->access != OFFCUT_RT_WRITE || (binding->home && !exact))
            offcut_region_cover(region, &binding->in);
    }
    offcut_extents_tidy(&binding->in);
    offcut_extents_tidy(&binding->out);
}

static bool bind_pointer(struct launch *launch, unsigned index, struct offcut_error *err)
{
    const struct offcut_operand *operand = &launch->call->operands[index];
    struct binding *binding = &launch->bindings[index];
    struct offcut_mirror *mirror =
        binding->home ? &binding->home->copies[launch->device].mirror : &binding->own;
    /* First, since it refuses an absurd range at once. */
    if (!binding->home && !offcut_device_allocate(launch->device, operand->hull, mirror, err))
        return false;
    list_transfers(operand, binding);
    if (binding->in.failed || binding->out.failed)
        return offcut_fail_memory(err);
    if (binding->home) {
        if (!offcut_buffer_supply(binding->home, launch->device, &binding->in, err))
            return false;
    } else {
        bool unsure = operand->access & OFFCUT_RT_MAYBE;
        struct offcut_shadow *before = unsure || launch->logged ? &launch->before[index] : NULL;
        if (before && !(offcut_shadow_init(before, operand->hull, err) &&
                        offcut_shadow_fill(before, &binding->in, unsure, err)))
            return false;
        if (!offcut_device_upload(launch->device, mirror, before, &binding->in, err))
            return false;
    }
    binding->offset = (long)((uintptr_t)operand->arg->data - mirror->origin);
    add_parameter(launch, &mirror->memory, sizeof mirror->memory);
    add_parameter(launch, &binding->offset, sizeof binding->offset);
    return true;
}

static struct offcut_extent partials_of(const struct launch *launch, const struct offcut_rt_arg *arg)
{
    return (struct offcut_extent){ 0, launch->items * arg->size };
}

static bool bind(struct launch *launch, unsigned index, struct offcut_error *err)
{
    const struct offcut_rt_arg *arg = launch->call->operands[index].arg;
    struct binding *binding = &launch->bindings[index];
    if (arg->kind == OFFCUT_RT_POINTER)
        return bind_pointer(launch, index, err);
    if (arg->kind == OFFCUT_RT_VALUE)
        add_parameter(launch, arg->data, arg->size);
    if (!offcut_is_reduction(arg))
        return true;
    binding->start = offcut_reduction_start(arg);
    offcut_extents_push(&binding->out, 0, partials_of(launch, arg).end);
    add_parameter(launch, &binding->start, arg->size);
    add_parameter(launch, &binding->own.memory, sizeof binding->own.memory);
    return (!binding->out.failed || offcut_fail_memory(err)) &&
           offcut_device_allocate(launch->device, partials_of(launch, arg), &binding->own, err);
}

/* Before the kernel runs, for a later failure would leave its writes in the registered buffers. */
static bool make_room(struct launch *launch, unsigned index, struct offcut_error *err)
{
    const struct offcut_operand *operand = &launch->call->operands[index];
    struct binding *binding = &launch->bindings[index];
    return binding->home || !binding->out.count ||
           offcut_shadow_init(
               &binding->after,
               offcut_is_reduction(operand->arg) ? partials_of(launch, operand->arg) : operand->hull, err);
}

static bool fetch(struct launch *launch, unsigned index, struct offcut_error *err)
{
    const struct binding *binding = &launch->bindings[index];
    const char *what = offcut_is_reduction(launch->call->operands[index].arg) ? "partials" : "out";
    return !binding->after.data ||
           offcut_device_download(launch->device, &binding->own, &binding->after, &binding->out, what, err);
}

/* `before` is what the operand's memory held, if it has a conditional range. */
static void store(const struct launch *launch, unsigned index, const struct offcut_shadow *before)
{
    const struct offcut_operand *operand = &launch->call->operands[index];
    const struct binding *binding = &launch->bindings[index];
    if (binding->home) {
        if (launch->logged)
            offcut_buffer_used(binding->home, launch->device, &binding->out);
    } else if (offcut_is_reduction(operand->arg)) {
        offcut_reduction_finish(operand->arg, binding->after.data, launch->items, operand->arg->size);
    } else if (operand->arg->kind == OFFCUT_RT_POINTER) {
        for (const struct offcut_region *region = operand->regions;
             region < operand->regions + operand->region_count; region++)
            if (region->access & OFFCUT_RT_WRITE)
                offcut_shadow_commit(&binding->after, region->access & OFFCUT_RT_MAYBE ? before : NULL,
                                     region);
    }
}

static bool transact(struct launch *launch, const struct offcut_kernel_code *code, struct offcut_error *err)
{
    const struct offcut_call *call = launch->call;
    choose_grid(launch, code->largest_group);
    for (unsigned d = 0; d < call->kernel->dimensions; d++)
        add_parameter(launch, &call->counts[d], sizeof call->counts[d]);
    struct offcut_shadow before[OFFCUT_RT_MAX_ARGS]; /* borrowed, from the launch and then from the entry */
    unsigned count = call->operand_count;
    for (unsigned i = 0; i < count; i++) {
        if (!bind(launch, i, err) || !make_room(launch, i, err))
            return false;
        before[i] = launch->before[i];
    }
    struct offcut_entry *entry = NULL;
    if (launch->logged && !(entry = offcut_entry_make(call, launch->before)))
        return offcut_fail_memory(err);

    double start = offcut_seconds();
    bool ok = offcut_device_run(launch->device, code->entry, &launch->grid, launch->parameters,
                                launch->parameter_count, err);
    if (ok)
        offcut_trace_launch(call, launch->device, start);
    for (unsigned i = 0; ok && i < count; i++)
        ok = fetch(launch, i, err);
    if (!ok) {
        offcut_entry_free(entry);
        return false;
    }
    if (entry)
        offcut_buffers_log(launch->device, entry);
    for (unsigned i = 0; i < count; i++)
        store(launch, i, &before[i]);
    return true;
}

static void free_launch(struct launch *launch)
{
    for (unsigned i = 0; i < launch->call->operand_count; i++) {
        struct binding *binding = &launch->bindings[i];
        offcut_device_release(launch->device, &binding->own);
        offcut_extents_free(&binding->in);
        offcut_extents_free(&binding->out);
        offcut_shadow_free(&binding->after);
        offcut_shadow_free(&launch->before[i]);
    }
    free(launch);
}

bool offcut_run_on_device(const struct offcut_call *call, enum offcut_place device, struct offcut_error *err)
{
    struct launch *launch = calloc(1, sizeof *launch);
    if (!launch)
        return offcut_fail_memory(err);
    launch->call = call;
    launch->device = device;
    offcut_turn_begin();
    const struct offcut_kernel_code *code = offcut_kernel_load(call->kernel, device, err);
    if (code) {
        offcut_buffers_prepare(device);
        find_homes(launch);
    }
    double start = offcut_seconds() - offcut_device_copy_seconds();
    /* Fetching dirty bytes may just have closed the device. */
    bool ok = code && offcut_device_open(device, err) && transact(launch, code, err);
    free_launch(launch);
    double seconds = offcut_seconds() - offcut_device_copy_seconds() - start;
    if (code && !ok)
        offcut_buffers_evict(device);
    offcut_turn_end();
    if (ok)
        offcut_schedule_learn(call, device, seconds);
    return ok;
}
