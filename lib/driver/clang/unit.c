/* The host compile does not wait for device code: it embeds a placeholder, which is swapped for the fat
 * binary afterwards. Where the object does not allow that, as with host LTO, it is compiled last, as clang
 * does. So it is where a sanitizer puts a guard zone behind CUDA's fat binary, and records its size. */
#include "driver/clang/unit.h"

#include "base/file.h"
#include "cache/inputs/depfile.h"
#include "driver/clang/host.h"
#include "driver/clang/vendor.h"
#include "format/elf/object.h"

#include <stdlib.h>

#define PLACEHOLDER "Offcut puts the fat binary here."

/* The stock compiler stops at the first front end with errors, so later ones need not finish, and earlier
 * ones must: their warnings come first. */
static void note_front_end(struct offcut_unit *unit, size_t index, bool rejected)
{
    pthread_mutex_lock(&unit->launch->lock);
    unit->states[index] = rejected ? OFFCUT_FRONT_END_REJECTED : OFFCUT_FRONT_END_PASSED;
    size_t first = 0;
    while (first < unit->recipe->device_count && unit->states[first] == OFFCUT_FRONT_END_PASSED)
        first++;
    if (unit->states[first] == OFFCUT_FRONT_END_REJECTED) {
        unit->rejected = true;
        offcut_pool_cancel(unit->launch->pool);
    }
    pthread_mutex_unlock(&unit->launch->lock);
}

/* The last job that is to write a dependency file, or NULL. */
static const struct offcut_cc1 *depfile_asker(const struct offcut_unit_recipe *recipe)
{
    if (recipe->host && recipe->host->depfile)
        return recipe->host;
    for (size_t i = recipe->device_count; i-- > 0;)
        if (recipe->devices[i].compile->depfile)
            return recipe->devices[i].compile;
    return NULL;
}

/* The host's step has the index after the devices'. */
static void open_step(const struct offcut_unit *unit, size_t index, struct offcut_step *step)
{
    const struct offcut_unit_recipe *recipe = unit->recipe;
    const struct offcut_cc1 *asker = depfile_asker(recipe);
    offcut_step_open(step, unit->launch,
                     index < recipe->device_count ? recipe->devices[index].compile : recipe->host,
                     unit->first_step + index);
    step->omits_system_headers = asker && !asker->depfile_system;
}

/* Leaves the object in unit->host.result. */
static bool compile_host(struct offcut_unit *unit, struct offcut_span fat_binary)
{
    struct offcut_step *step = &unit->host;
    struct offcut_hash key;
    offcut_hash_begin(&key, "host step 1");
    offcut_hash_digest(&key, "compiler", &unit->toolchain->compiler);
    offcut_hash_text(&key, "action", step->cc1->action);
    offcut_hash_field(&key, "fat binary", fat_binary);
    enum offcut_step_end end = OFFCUT_STEP_PASSED;
    if (!offcut_step_look_up(step, key)) {
        struct offcut_strv arguments = { 0 };
        struct offcut_error err;
        struct offcut_buf path = { 0 };
        offcut_buf_printf(&path, "%s.hipfb", offcut_buf_text(&step->prefix));
        offcut_cc1_embed(step->cc1, offcut_buf_text(&path), &arguments);
        bool ok = offcut_buf_ok(&path, &err) && offcut_strv_ok(&arguments, &err) &&
                  offcut_file_write(path.data, fat_binary, &err);
        offcut_buf_free(&path);
        if (ok)
            end = offcut_host_compile(step, &unit->toolchain->compiler, &arguments);
        offcut_strv_free(&arguments);
        if (!ok)
            return offcut_launch_give_up(unit->launch, OFFCUT_REASON_SYSTEM, &err);
    }
    if (end != OFFCUT_STEP_ABANDONED)
        note_front_end(unit, unit->recipe->device_count, end == OFFCUT_STEP_REJECTED);
    return end == OFFCUT_STEP_PASSED;
}

static bool embed(struct offcut_unit *unit, struct offcut_span fat_binary)
{
    struct offcut_error err;
    if (!unit->host_waits) {
        struct offcut_span object = offcut_buf_span(&unit->host.result);
        /* A file that has nothing to register embeds nothing. */
        if (!offcut_span_find(object, unit->toolchain->vendor->section) &&
            !offcut_span_find(object, PLACEHOLDER)) {
            offcut_buf_add_span(&unit->result, object);
            return offcut_buf_ok(&unit->result, &err) ||
                   offcut_launch_give_up(unit->launch, OFFCUT_REASON_SYSTEM, &err);
        }
        if (offcut_object_fill(object, unit->toolchain->vendor->section, offcut_span_of(PLACEHOLDER),
                               fat_binary, &unit->result, &err))
            return true;
        offcut_buf_free(&unit->result);
        offcut_step_close(&unit->host);
        open_step(unit, unit->recipe->device_count, &unit->host);
    }
    if (!compile_host(unit, fat_binary))
        return false;
    unit->result = unit->host.result;
    unit->host.result = (struct offcut_buf){ 0 };
    return true;
}

static void finish_one(void *owner)
{
    struct offcut_unit *unit = owner;
    if (!offcut_pool_arrive(unit->launch->pool, &unit->unfinished))
        return;
    struct offcut_buf fat_binary = { 0 };
    if (unit->toolchain->vendor->pack(unit, unit->recipe->host ? &fat_binary : &unit->result))
        unit->built = !unit->recipe->host || embed(unit, offcut_buf_span(&fat_binary));
    offcut_buf_free(&fat_binary);
}

static void run_host(void *owner)
{
    struct offcut_unit *unit = owner;
    bool ok = compile_host(unit, offcut_span_of(PLACEHOLDER));
    unit->launch->tally.jobs_done++;
    if (ok)
        finish_one(unit);
}

static void note_device(void *owner, struct offcut_device *device, bool rejected)
{
    struct offcut_unit *unit = owner;
    note_front_end(unit, (size_t)(device - unit->devices), rejected);
}

/* The cache then has most of the parts, so there is little to run beside the last front ends. */
static bool was_built_before(const struct offcut_unit *unit)
{
    const struct offcut_strv *job = &unit->recipe->devices[0].compile->front_end;
    struct offcut_hash hash;
    offcut_hash_begin(&hash, "built before 1");
    offcut_hash_digest(&hash, "compiler", &unit->toolchain->compiler);
    for (size_t i = 1; i < job->count; i++)
        offcut_hash_text(&hash, "argument", job->items[i]);
    struct offcut_digest key = offcut_hash_end(&hash);
    struct offcut_buf entry = { 0 };
    bool found = offcut_store_get(&unit->launch->store, &key, &entry);
    if (!found)
        offcut_store_put(&unit->launch->store, &key, offcut_span_of("built"));
    offcut_buf_free(&entry);
    return found;
}

bool offcut_unit_start(struct offcut_unit *unit, struct offcut_error *err)
{
    const struct offcut_unit_recipe *recipe = unit->recipe;
    unit->devices = calloc(recipe->device_count + 1, sizeof *unit->devices);
    unit->states = calloc(recipe->device_count + 1, sizeof *unit->states);
    if (!unit->devices || !unit->states)
        return offcut_fail_memory(err);
    bool rebuilds = recipe->kind != OFFCUT_UNIT_LINKED && recipe->device_count > 0 && was_built_before(unit);
    unit->unfinished = (unsigned)recipe->device_count;
    if (recipe->host) {
        open_step(unit, recipe->device_count, &unit->host);
        unit->host_waits = strcmp(recipe->host->action, "-emit-obj") != 0 ||
                           (recipe->host->is_cuda && recipe->host->guards_variables);
    }
    if (recipe->host && !unit->host_waits) {
        unit->unfinished++;
        unit->launch->tally.jobs_planned++;
        unit->host_task =
            (struct offcut_task){ .run = run_host, .owner = unit, .priority = OFFCUT_PRIORITY_HOST };
        offcut_pool_submit(unit->launch->pool, &unit->host_task);
    }
    for (size_t i = 0; i < recipe->device_count; i++) {
        struct offcut_device *device = &unit->devices[i];
        *device = (struct offcut_device){ .recipe = &recipe->devices[i],
                                          .toolchain = unit->toolchain,
                                          .rebuilds = rebuilds,
                                          .parsed = note_device,
                                          .linked = finish_one,
                                          .owner = unit };
        open_step(unit, i, &device->step);
        offcut_device_start(device);
    }
    return true;
}

/* The devices' steps, then the host's, which is empty if there is no host compile. */
static const struct offcut_step *step_at(const struct offcut_unit *unit, size_t index)
{
    return index < unit->recipe->device_count ? &unit->devices[index].step : &unit->host;
}

void offcut_unit_report(const struct offcut_unit *unit)
{
    for (size_t i = 0; i <= unit->recipe->device_count; i++) {
        offcut_buf_add_span(&unit->launch->out, offcut_buf_span(&step_at(unit, i)->out));
        offcut_buf_add_span(&unit->launch->log, offcut_buf_span(&step_at(unit, i)->log));
        if (unit->states[i] == OFFCUT_FRONT_END_REJECTED)
            return;
    }
}

static bool write_depfile(const struct offcut_unit *unit, struct offcut_error *err)
{
    size_t steps = unit->recipe->device_count + 1;
    const struct offcut_cc1 *asker = depfile_asker(unit->recipe);
    if (!asker)
        return true;
    struct offcut_set files = { 0 };
    for (size_t i = steps; i-- > 0;) {
        const struct offcut_step *step = step_at(unit, i);
        for (size_t f = 0; f < step->dependencies.list.count; f++)
            offcut_set_add(&files, offcut_span_of(step->dependencies.list.items[f]));
    }
    struct offcut_buf text = { 0 };
    offcut_depfile_write(&asker->depfile_targets, &files.list, asker->depfile_phony, asker->source, &text);
    char *target = realpath(asker->depfile, NULL); /* clang writes this file through a link */
    bool ok =
        offcut_strv_ok(&files.list, err) && offcut_buf_ok(&text, err) &&
        offcut_launch_publish(unit->launch, target ? target : asker->depfile, offcut_buf_span(&text), err);
    free(target);
    offcut_buf_free(&text);
    offcut_set_free(&files);
    return ok;
}

bool offcut_unit_publish(const struct offcut_unit *unit, struct offcut_error *err)
{
    return write_depfile(unit, err) &&
           offcut_launch_publish(unit->launch, unit->recipe->output, offcut_buf_span(&unit->result), err);
}

void offcut_unit_close(struct offcut_unit *unit)
{
    for (size_t i = 0; unit->devices && i < unit->recipe->device_count; i++)
        offcut_device_close(&unit->devices[i]);
    free(unit->devices);
    free(unit->states);
    offcut_step_close(&unit->host);
    offcut_buf_free(&unit->result);
}
