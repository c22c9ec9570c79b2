/* Parts are PTX, which is joined into one module. Cubins and their container come from NVIDIA's tools alone:
 * ptxas and fatbinary run as the plan has them. A device's result is a record of its cubin and, if the fat
 * binary holds that too, its PTX. */
#include "driver/clang/vendor.h"

#include "base/file.h"
#include "cache/record.h"
#include "driver/ptxas.h"
#include "driver/toolkit.h"
#include "ptx/join.h"
#include "split/ir/nvptx.h"

#include <stdlib.h>

static void key_step(struct offcut_device *device, struct offcut_hash *key)
{
    const struct offcut_strv *ptxas = device->recipe->link;
    offcut_hash_number(key, "keeps PTX", device->recipe->keeps_ptx);
    for (size_t i = 1; i < ptxas->count; i++)
        if (ptxas->items[i] != device->recipe->code_object &&
            strcmp(ptxas->items[i], device->step.cc1->output) != 0)
            offcut_launch_key_argument(device->step.launch, ptxas->items[i], key);
}

static bool accepts(struct offcut_device *device, const struct offcut_split *split, struct offcut_error *err)
{
    return offcut_ir_nvptx_check(&split->ir, err) &&
           offcut_ir_nvptx_order(split->writer, &device->order, err);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the other vendor changes the bytes. */
static bool take_part(struct offcut_device_part *part, char *bytes, size_t size, struct offcut_error *err)
{
    offcut_buf_add(&part->ptx, bytes, size);
    return offcut_buf_ok(&part->ptx, err);
}

static void assemble(struct offcut_device *device, struct offcut_span ptx)
{
    struct offcut_step *step = &device->step;
    const struct offcut_strv *planned = device->recipe->link;
    struct offcut_strv files = { 0 }, job = { 0 };
    struct offcut_memo result = { 0 };
    struct offcut_error err;
    /* With -g the cubin records these names, so they are the same for every step. */
    offcut_strv_printf(&files, "%s/module.ptx", step->prefix.data);
    offcut_strv_printf(&files, "%s/module.cubin", step->prefix.data);
    for (size_t i = 0; !files.failed && i < planned->count; i++)
        offcut_strv_add(&job, planned->items[i] == device->recipe->code_object    ? files.items[1]
                              : strcmp(planned->items[i], step->cc1->output) == 0 ? files.items[0]
                                                                                  : planned->items[i]);
    bool ok = (offcut_strv_ok(&files, &err) && offcut_strv_ok(&job, &err) &&
               offcut_dir_make(step->prefix.data, &err) && offcut_file_write(files.items[0], ptx, &err)) ||
              offcut_device_fail(device, &err);
    if (ok) {
        const struct offcut_ptxas ptxas = { .job = &job,
                                            .input = files.items[0],
                                            .output = files.items[1],
                                            .ptx = ptx,
                                            .identity = device->toolchain->linker,
                                            .release = device->toolchain->cuda_release,
                                            .times = &step->manifest,
                                            .sharers = device->toolchain->links_to_start-- };
        ok = offcut_ptxas_run(step->launch, &ptxas, &result);
    }
    offcut_buf_add_span(&step->out, offcut_buf_span(&result.out));
    offcut_buf_add_span(&step->log, offcut_buf_span(&result.log));
    offcut_record_add(&step->result, offcut_buf_span(&result.files[0]));
    offcut_record_add(&step->result, device->recipe->keeps_ptx ? ptx : offcut_span_of(""));
    offcut_memo_free(&result);
    offcut_strv_free(&job);
    offcut_strv_free(&files);
    if (ok && (offcut_buf_ok(&step->result, &err) || offcut_device_fail(device, &err)))
        offcut_device_finish(device);
}

static bool join(const struct offcut_device *device, struct offcut_buf *out, struct offcut_error *err)
{
    struct offcut_strv names = { 0 };
    struct offcut_ptx_input *parts = calloc(device->part_count, sizeof *parts);
    for (uint32_t i = 0; i < device->part_count; i++)
        offcut_strv_printf(&names, "%s part %u", device->step.cc1->processor, i);
    bool ok = offcut_strv_ok(&names, err) && (parts || offcut_fail_memory(err));
    for (uint32_t i = 0; ok && i < device->part_count; i++)
        parts[i] = (struct offcut_ptx_input){ names.items[i], offcut_buf_span(&device->parts[i].ptx) };
    const struct offcut_ptx_join request = { .parts = parts,
                                             .count = device->part_count,
                                             .order = &device->order };
    ok = ok && offcut_ptx_join(&request, out, err);
    free(parts);
    offcut_strv_free(&names);
    return ok;
}

/* Inline assembly can hold anything, so PTX that the join cannot read is no more an error than parts that
 * disagree are. */
static void link_parts(struct offcut_device *device)
{
    double start = offcut_now();
    struct offcut_buf ptx = { 0 };
    struct offcut_error err;
    bool ok = join(device, &ptx, &err);
    offcut_pool_note(device->step.launch->pool, "join", start);
    if (ok)
        assemble(device, offcut_buf_span(&ptx));
    else
        offcut_device_compile_whole(device, &err);
    offcut_buf_free(&ptx);
}

/* The cubin or the PTX that the plan has at `path`. */
static struct offcut_span image_at(const struct offcut_unit *unit, const char *path)
{
    for (size_t i = 0; i < unit->recipe->device_count; i++) {
        const struct offcut_device_recipe *recipe = &unit->recipe->devices[i];
        struct offcut_record_reader in = { .rest = offcut_buf_span(&unit->devices[i].step.result) };
        struct offcut_span cubin = offcut_record_bytes(&in), ptx = offcut_record_bytes(&in);
        if (strcmp(recipe->code_object, path) == 0)
            return cubin;
        if (strcmp(recipe->compile->output, path) == 0)
            return ptx;
    }
    return offcut_span_of("");
}

/* Writes the images, and the plan's job with their paths. Returns the path of its output, or NULL. */
static const char *prepare_fatbinary(const struct offcut_unit *unit, struct offcut_strv *job,
                                     struct offcut_error *err)
{
    const struct offcut_strv *planned = unit->recipe->bundler;
    const char *prefix = unit->devices[0].step.prefix.data, *output = NULL;
    for (size_t i = 0; i < planned->count; i++) {
        const char *argument = planned->items[i], *image = offcut_recipe_image_file(argument);
        if (image) {
            int size = (int)(image - argument);
            offcut_strv_printf(job, "%.*s%s-image%zu", size, argument, prefix, i);
            if (!offcut_strv_ok(job, err) ||
                !offcut_file_write(job->items[i] + size, image_at(unit, image), err))
                return NULL;
        } else if (i > 0 && strcmp(planned->items[i - 1], "--create") == 0) {
            offcut_strv_printf(job, "%s.fatbin", prefix);
            output = job->failed ? NULL : job->items[i];
        } else {
            offcut_strv_add(job, argument);
        }
    }
    if (unit->declines_compression && !unit->recipe->wants_compression)
        offcut_strv_add(job, "-compress=false");
    return offcut_strv_ok(job, err) ? output : NULL;
}

static bool pack(const struct offcut_unit *unit, struct offcut_buf *out)
{
    struct offcut_device *last = &unit->devices[unit->recipe->device_count - 1];
    struct offcut_error err;
    if (!unit->recipe->bundler) {
        offcut_buf_add_span(out, image_at(unit, last->recipe->code_object));
        return offcut_buf_ok(out, &err) || offcut_device_fail(last, &err);
    }
    struct offcut_strv job = { 0 };
    const struct offcut_toolkit_fatbinary fatbinary = { .job = &job,
                                                        .output = prepare_fatbinary(unit, &job, &err),
                                                        .release = unit->toolchain->cuda_release };
    bool ok = (fatbinary.output || offcut_device_fail(last, &err)) &&
              offcut_toolkit_bundle(unit->launch, &fatbinary, out, &last->step.log);
    offcut_strv_free(&job);
    return ok;
}

const struct offcut_vendor offcut_vendor_nvidia = {
    .section = ".nv_fatbin",
    .key_step = key_step,
    .take_part = take_part,
    .link = link_parts,
    .pack = pack,
    .accepts = accepts,
    .link_whole = assemble,
};
