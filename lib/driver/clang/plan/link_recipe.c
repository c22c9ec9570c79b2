#include "driver/clang/plan/link_recipe.h"

#define OUTPUT_OPTION "-output="

bool offcut_link_find_bundler(const struct offcut_recipe *recipe, size_t *out, enum offcut_reason *reason,
                              struct offcut_error *err)
{
    const struct offcut_plan *plan = recipe->plan;
    size_t first = 0;
    while (first < plan->count &&
           !(recipe->places[first] == OFFCUT_PLACE_AFTER && offcut_lto_is(&plan->jobs[first])))
        first++;
    *out = plan->count;
    if (first == plan->count)
        return true;
    *out = offcut_recipe_consumer(plan, first, offcut_recipe_output_of(&plan->jobs[first]));
    *reason = OFFCUT_REASON_INTERMEDIATE_OUTPUT;
    return (*out < plan->count && offcut_plan_runs(&plan->jobs[*out], "clang-offload-bundler")) ||
           offcut_fail(err, OFFCUT_EUNSUPPORTED, "the code objects are not bundled");
}

static bool add_device(struct offcut_link_recipe *self, const struct offcut_strv *job,
                       enum offcut_reason *reason, struct offcut_error *err)
{
    struct offcut_cc1 *tool = &self->tools[self->unit.device_count];
    struct offcut_device_recipe *device = &self->unit.devices[self->unit.device_count++];
    *tool = (struct offcut_cc1){ .source = "",
                                 .output = "<parts>",
                                 .triple = "amdgcn-amd-amdhsa",
                                 .action = "",
                                 .optimizes = true,
                                 .back_end.arena = job->arena };
    device->compile = tool;
    if (!offcut_recipe_read_lto(job, device, reason, err))
        return false;
    *reason = OFFCUT_REASON_EXTRA_OUTPUT;
    if (device->lto.remarks)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "the device linker is given %s", device->lto.remarks);
    tool->processor = device->lto.processor;
    tool->inlines_all = device->lto.inlines_all;
    *reason = OFFCUT_REASON_UNKNOWN_PLAN;
    return offcut_strv_has(&self->unit.entry_files, device->code_object) ||
           offcut_fail(err, OFFCUT_EUNSUPPORTED, "a code object does not go into the fat binary");
}

bool offcut_link_recipe_read(const struct offcut_strv *jobs, size_t bundler, struct offcut_link_recipe *out,
                             enum offcut_reason *reason, struct offcut_error *err)
{
    *reason = OFFCUT_REASON_SYSTEM;
    *out = (struct offcut_link_recipe){ .unit.kind = OFFCUT_UNIT_LINKED };
    out->unit.devices = offcut_arena_new(jobs->arena, bundler, sizeof *out->unit.devices);
    out->tools = offcut_arena_new(jobs->arena, bundler, sizeof *out->tools);
    if (!out->unit.devices || !out->tools)
        return offcut_fail_memory(err);
    if (!offcut_recipe_read_bundler(&jobs[bundler], &out->unit, reason, err))
        return false;
    for (size_t i = 0; i < bundler; i++)
        if (offcut_lto_is(&jobs[i]) && !add_device(out, &jobs[i], reason, err))
            return false;
    *reason = OFFCUT_REASON_UNKNOWN_PLAN;
    return (out->unit.device_count && out->unit.entry_files.count == out->unit.device_count + 1) ||
           offcut_fail(err, OFFCUT_EUNSUPPORTED, "the fat binary has entries from elsewhere");
}

const char *offcut_link_bundler_output(const char *argument)
{
    return offcut_starts(argument, OUTPUT_OPTION) ? argument + strlen(OUTPUT_OPTION) : NULL;
}

void offcut_link_find_twins(const struct offcut_strv *jobs, size_t count, size_t *next)
{
    struct offcut_arena *arena = jobs->arena;
    struct offcut_map latest = { .arena = arena };
    for (uint32_t i = 0; i < count; i++) {
        if (!offcut_strv_has(&jobs[i], "-unbundle"))
            continue;
        struct offcut_buf work = { .arena = arena };
        for (char *const *word = jobs[i].items; *word; word++)
            offcut_buf_add(&work, *word,
                           offcut_link_bundler_output(*word) ? strlen(OUTPUT_OPTION) : strlen(*word) + 1);
        uint32_t twin = offcut_map_get(&latest, offcut_buf_span(&work));
        if (twin != OFFCUT_NONE)
            next[twin] = i;
        (void)offcut_map_put(&latest, offcut_buf_span(&work), i);
    }
}
