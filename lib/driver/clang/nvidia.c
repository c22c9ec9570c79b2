/* Parts are PTX, which is joined into one module. Cubins and their container come from NVIDIA's tools alone:
 * ptxas and fatbinary run as the plan has them. */
#include "driver/clang/pipeline.h"

#include "driver/ptxas.h"
#include "ptx/join.h"
#include "split/ir/nvptx.h"

enum { CUBIN, PTX }; /* a step's files; the second only if the fat binary holds it too */

static void describe(struct offcut_device *device)
{
    offcut_action_setting(&device->step.action, "keeps PTX", device->recipe->keeps_ptx);
}

/* In PTX, DWARF is data with offsets in it, which no linker adjusts. */
static void expect(struct offcut_device *device)
{
    device->unit->command->toolkit.assemblies_to_start++;
    if (device->step.cc1->writes_dwarf)
        device->whole = "device code has full debug information";
}

static void inspect(struct offcut_device *device, const struct offcut_split *split)
{
    struct offcut_error why;
    device->order = (struct offcut_strv){ .arena = &device->step.build->arena };
    if (!offcut_ir_nvptx_check(&split->ir, &why) ||
        !offcut_ir_nvptx_order(split->writer, &device->order, &why))
        device->whole = offcut_build_text(device->step.build, "%s", why.text);
}

/* An indirect call needs a prototype, and a function that is left has its name in the text. */
static bool confirms(const struct offcut_device *device, struct offcut_span part)
{
    const struct offcut_strv *functions = &device->assumptions.functions.list;
    for (size_t i = 0; i < functions->count; i++)
        if (offcut_span_find(part, functions->items[i]))
            return false;
    return !offcut_span_find(part, ".callprototype");
}

struct assembly {
    struct offcut_action *step;
    struct offcut_strv argv;
    struct offcut_ptxas ptxas;
};

static bool take_cubin(void *owner)
{
    const struct assembly *self = owner;
    const struct offcut_action *run = &self->ptxas.action;
    offcut_buf_add_span(&self->step->out, offcut_buf_span(&run->out));
    offcut_buf_add_span(&self->step->log, offcut_buf_span(&run->log));
    offcut_buf_add_span(&self->step->manifest, offcut_buf_span(&self->ptxas.times));
    self->step->files[CUBIN] = run->files[0];
    return true;
}

/* With -g the cubin records the names of the two files, so they are the same for every step. */
static bool assemble(struct offcut_device *device, struct offcut_span ptx)
{
    struct offcut_build *build = device->step.build;
    struct assembly *self = offcut_arena_new(&build->arena, 1, sizeof *self);
    if (!self)
        return false;
    const char *folder = offcut_build_text(build, "%s/", device->step.prefix);
    self->step = &device->step.action;
    self->ptxas = (struct offcut_ptxas){ &device->unit->command->toolkit, &self->argv, .ptx = ptx,
                                         .input = offcut_build_text(build, "%smodule.ptx", folder),
                                         .output = offcut_build_text(build, "%smodule.cubin", folder) };
    self->argv =
        offcut_device_link_command(device, device->recipe->link, self->ptxas.input, self->ptxas.output);
    if (device->recipe->keeps_ptx)
        offcut_buf_add_span(&self->step->files[PTX], ptx);
    (void)offcut_job_then(&build->graph, offcut_ptxas_add(&self->ptxas, build, folder), "take cubin",
                          take_cubin, self);
    return true;
}

/* Inline assembly can hold anything, so PTX that the join cannot read is no more an error than parts that
 * disagree are. */
static bool link_parts(struct offcut_device *device)
{
    struct offcut_build *build = device->step.build;
    struct offcut_ptx_input *parts = offcut_arena_new(&build->arena, device->part_count, sizeof *parts);
    if (!parts)
        return false;
    for (uint32_t i = 0; i < device->part_count; i++)
        parts[i] =
            (struct offcut_ptx_input){ offcut_build_text(build, "%s part %u", device->step.cc1->processor, i),
                                       offcut_buf_span(&device->parts[i].action.files[0]) };
    const struct offcut_ptx_join join = { .parts = parts,
                                          .count = device->part_count,
                                          .order = &device->order };
    struct offcut_buf ptx = { .arena = &build->arena };
    struct offcut_error why;
    if (offcut_ptx_join(&join, &ptx, &why))
        return assemble(device, offcut_buf_span(&ptx));
    device->whole = offcut_build_text(build, "%s", why.text);
    return true;
}

/* The cubin or the PTX that the plan has at `path`. */
static struct offcut_span image_at(const struct offcut_unit *unit, const char *path)
{
    for (const struct offcut_device *device = unit->devices;
         device < unit->devices + unit->recipe->device_count; device++) {
        if (strcmp(device->recipe->code_object, path) == 0)
            return offcut_buf_span(&device->step.action.files[CUBIN]);
        if (strcmp(device->recipe->compile->output, path) == 0)
            return offcut_buf_span(&device->step.action.files[PTX]);
    }
    return offcut_span_of("");
}

static bool pack(void *owner)
{
    struct offcut_unit *unit = owner;
    struct offcut_build *build = unit->build;
    struct offcut_action *last = &unit->devices[unit->recipe->device_count - 1].step.action;
    const struct offcut_strv *planned = unit->recipe->bundler;
    unit->fat_binary = &last->files[CUBIN];
    if (!planned)
        return true;
    struct offcut_fatbinary *run = offcut_arena_new(&build->arena, 1, sizeof *run);
    if (!run)
        return false;
    const char *prefix = unit->devices[0].step.prefix;
    run->argv.arena = &build->arena;
    run->output = offcut_build_text(build, "%s.fatbin", prefix);
    run->release = unit->command->toolkit.release;
    for (size_t i = 0; i < planned->count; i++) {
        const char *argument = planned->items[i], *image = offcut_recipe_image_file(argument);
        const char *path = offcut_build_text(build, "%s-image%zu", prefix, i);
        if (image && !offcut_build_write(build, path, image_at(unit, image)))
            return false;
        if (image)
            offcut_strv_printf(&run->argv, "%.*s%s", (int)(image - argument), argument, path);
        else
            offcut_strv_add(&run->argv,
                            i > 0 && strcmp(planned->items[i - 1], "--create") == 0 ? run->output : argument);
    }
    if (unit->command->declines_compression && !unit->recipe->wants_compression)
        offcut_strv_add(&run->argv, "-compress=false");
    (void)offcut_fatbinary_add(run, build);
    offcut_buf_add_span(&last->log, offcut_buf_span(&run->run.log));
    unit->fat_binary = run->container;
    return true;
}

const struct offcut_gpu_vendor offcut_vendor_nvidia = {
    .section = ".nv_fatbin",
    .describe = describe,
    .expect = expect,
    .inspect = inspect,
    .confirms = confirms,
    .link = link_parts,
    .link_whole = assemble,
    .pack = pack,
};
