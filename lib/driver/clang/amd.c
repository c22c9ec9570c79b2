/* Parts are objects, which lld links into a code object. Offcut writes the bundle of those itself. */
#include "driver/clang/pipeline.h"

#include "driver/clang/warnings.h"
#include "format/amd/bundle.h"
#include "format/amd/note.h"
#include "format/amd/part.h"
#include "split/patch.h"

enum { TRIPLE_DASHES = 5 };

static void describe(struct offcut_device *device)
{
    const char *option = offcut_lto_untracked_option(device->recipe->link);
    if (option)
        offcut_action_forgo_cache(
            &device->step.action,
            offcut_build_text(device->step.build, "the device linker is given %s", option));
}

static bool confirms(const struct offcut_device *device, struct offcut_span part)
{
    return offcut_part_is_direct(part, &device->assumptions.kernels, &device->assumptions.functions);
}

/* An object holds placeholders, as in the cache; the file that is linked gets the real values. Thousands of
 * parts could pass the limit on a command line, so their paths go into the file `list`. */
static bool write_objects(struct offcut_device *device, const char *list)
{
    struct offcut_build *build = device->step.build;
    struct offcut_part_links links = { .functions.list.arena = &build->arena,
                                       .undefined.list.arena = &build->arena };
    struct offcut_buf paths = { .arena = &build->arena };
    struct offcut_error err;
    for (struct offcut_device_part *part = device->parts; part < device->parts + device->part_count; part++) {
        struct offcut_buf *object = &part->action.files[0];
        if (!offcut_part_prepare(object->data, object->size, &links, &err))
            return offcut_build_fail(build, &err);
        offcut_patches_apply(&part->patches, object->data, object->size);
        if (!offcut_build_write(build, part->action.paths[0], offcut_buf_span(object)))
            return false;
        offcut_buf_free(object);
        for (const char *c = part->action.paths[0]; *c; c++)
            offcut_buf_add(&paths, (const char[]){ '\\', *c }, 2);
        offcut_buf_add_char(&paths, '\n');
    }
    return offcut_part_links_check(&links, &err)
               ? offcut_build_write(build, list, offcut_buf_span(&paths))
               : offcut_device_forgo_parts(device, OFFCUT_REASON_PART_FAILED, err.text);
}

static bool link_parts(struct offcut_device *device)
{
    struct offcut_build *build = device->step.build;
    struct offcut_action *step = &device->step.action;
    const char *list = offcut_build_text(build, "%s.objects", step->prefix),
               *output = offcut_build_text(build, "%s.hsaco", step->prefix);
    struct offcut_strv argv = offcut_device_link_command(device, device->recipe->link,
                                                         offcut_build_text(build, "@%s", list), output);
    struct offcut_buf log = { .arena = &build->arena }, *code = &step->files[0];
    struct offcut_command command = { .argv = &argv, .log = &log };
    if (!write_objects(device, list))
        return false;
    if (device->whole)
        return true;
    if (!offcut_build_check_call(build, offcut_device_label(device, "link"), command,
                                 OFFCUT_REASON_PART_FAILED) ||
        !offcut_build_read(build, output, code))
        return false;
    /* Where the linker has also compiled the parts, it has warned about its options already. */
    struct offcut_warnings warnings = { .seen.list.arena = &build->arena };
    offcut_warnings_note(&warnings, offcut_buf_span(&step->log));
    if (device->unit->mode->linker_passes)
        offcut_warnings_add_new(&warnings, offcut_buf_span(&log), &step->log);
    else
        offcut_buf_add_span(&step->log, offcut_buf_span(&log));
    struct offcut_error err;
    return offcut_note_merge(code->data, code->size, &err)
               ? offcut_driver_check_code(build, offcut_buf_span(code))
               : offcut_build_give_up(build, OFFCUT_REASON_PART_FAILED, &err);
}

static bool link_whole(struct offcut_device *device, struct offcut_span code)
{
    struct offcut_build *build = device->step.build;
    struct offcut_action *step = &device->step.action;
    const char *input = offcut_build_text(build, "%s.o", step->prefix),
               *output = offcut_build_text(build, "%s.hsaco", step->prefix);
    struct offcut_strv argv = offcut_device_link_command(device, device->recipe->planned_link, input, output);
    struct offcut_command command = { .argv = &argv, .out = &step->out, .log = &step->log };
    return offcut_build_write(build, input, code) &&
           offcut_build_check_call(build, offcut_device_label(device, "link"), command,
                                   OFFCUT_REASON_JOB_FAILED) &&
           offcut_build_read(build, output, &step->files[0]);
}

struct bundling {
    struct offcut_action action;
    struct offcut_compression how;
    struct offcut_bundle_entry *entries;
    size_t count;
};

static struct offcut_bundle_entry entry_at(const struct offcut_unit *unit, size_t index)
{
    const char *id = unit->recipe->entry_ids.items[index];
    int missing = offcut_plan_pads_entry_ids(&unit->command->plan) ? TRIPLE_DASHES : 0;
    for (const char *c = id; *c; c++)
        missing -= *c == '-' && missing > 0;
    struct offcut_bundle_entry entry = { offcut_build_text(unit->build, "%s%.*s", id, missing, "-----"),
                                         offcut_span_of("") };
    for (size_t i = 0; i < unit->recipe->device_count; i++)
        if (strcmp(unit->recipe->devices[i].code_object, unit->recipe->entry_files.items[index]) == 0)
            entry.payload = offcut_buf_span(&unit->devices[i].step.action.files[0]);
    return entry;
}

static bool write_bundle(void *owner)
{
    struct bundling *self = owner;
    struct offcut_error err;
    return offcut_bundle_write(self->entries, self->count, self->how, &self->action.files[0], &err) ||
           offcut_build_fail(self->action.build, &err);
}

static bool pack(void *owner)
{
    struct offcut_unit *unit = owner;
    struct offcut_build *build = unit->build;
    size_t count = unit->recipe->entry_ids.count;
    unit->fat_binary = &unit->devices[0].step.action.files[0];
    if (count == 0)
        return true;
    struct bundling *self = offcut_arena_new(&build->arena, 1, sizeof *self);
    if (!self || !(self->entries = offcut_arena_new(&build->arena, count, sizeof *self->entries)))
        return false;
    self->how = offcut_hip_runtime_compression(build, unit->recipe, unit->runtime,
                                               unit->command->declines_compression);
    build->compression = offcut_compression_name(self->how);
    offcut_driver_open_compression(&self->action, build, "bundle", self->how, write_bundle, self);
    for (; self->count < count; self->count++) {
        struct offcut_bundle_entry entry = self->entries[self->count] = entry_at(unit, self->count);
        offcut_action_input(&self->action, NULL, offcut_span_of(entry.id));
        offcut_action_input(&self->action, NULL, entry.payload);
    }
    unit->fat_binary = &self->action.files[0];
    (void)offcut_action_add(&self->action);
    return true;
}

const struct offcut_gpu_vendor offcut_vendor_amd = {
    .section = ".hip_fatbin",
    .patches = true,
    .describe = describe,
    .confirms = confirms,
    .link = link_parts,
    .link_whole = link_whole,
    .pack = pack,
};
