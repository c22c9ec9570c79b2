/* Relocatable device code. A compile ends with bitcode, which the plan's own job makes and the cache keeps.
 * The link then has lld resolve symbols, and splits the module that its passes would get. That module stands
 * for all inputs in the cache key, whichever objects, archives and members they were. */
#include "driver/clang/vendor.h"

#include "base/file.h"
#include "cache/record.h"

#include <unistd.h>

static void key_compile(struct offcut_device *device, struct offcut_hash *key)
{
    offcut_hash_text(key, "relocatable", device->step.cc1->action);
}

static void take_bitcode(struct offcut_device *device, struct offcut_span bitcode)
{
    struct offcut_error err;
    offcut_buf_add_span(&device->step.result, bitcode);
    if (offcut_buf_ok(&device->step.result, &err) || offcut_device_fail(device, &err))
        offcut_device_finish(device);
}

/* Puts the bitcode where the plan's later jobs look for it. */
static bool pack_bitcode(const struct offcut_unit *unit, struct offcut_buf *out)
{
    const struct offcut_unit_recipe *recipe = unit->recipe;
    struct offcut_error err;
    bool ok = true;
    for (size_t i = 0; ok && i < recipe->device_count; i++) {
        const struct offcut_step *step = &unit->devices[i].step;
        if (step->cc1->output == recipe->output)
            offcut_buf_add_span(out, offcut_buf_span(&step->result));
        else
            ok = offcut_file_write(step->cc1->output, offcut_buf_span(&step->result), &err);
    }
    if (ok && recipe->bundler) {
        struct offcut_buf log = { 0 };
        struct offcut_command command = { .argv = recipe->bundler, .out = &log, .log = &log };
        bool packed = offcut_launch_job(unit->launch, "package", &command, OFFCUT_REASON_JOB_FAILED);
        offcut_buf_free(&log);
        if (!packed)
            return false;
        ok = offcut_file_read(recipe->host->gpu_binary, out, &err);
    }
    return (ok && offcut_buf_ok(out, &err)) ||
           offcut_launch_give_up(unit->launch, OFFCUT_REASON_SYSTEM, &err);
}

const struct offcut_vendor offcut_vendor_relocatable = {
    .section = ".llvm.offloading",
    .key_step = key_compile,
    .pack = pack_bitcode,
    .whole = "relocatable device code is split when it is linked",
    .link_whole = take_bitcode,
};

static bool resolve(struct offcut_device *device, const char *bitcode)
{
    struct offcut_error err;
    if (!offcut_lto_check_files(&device->recipe->lto, &err))
        return offcut_launch_give_up(
            device->step.launch,
            err.code == OFFCUT_EUNSUPPORTED ? OFFCUT_REASON_UNKNOWN_PLAN : OFFCUT_REASON_JOB_FAILED, &err);
    struct offcut_strv argv = { 0 };
    offcut_lto_resolver(&device->recipe->lto, bitcode, &argv);
    bool ok = offcut_device_run(device, "resolve symbols", &argv, &device->step.log);
    offcut_strv_free(&argv);
    return ok;
}

/* No input has code for this architecture, or none that is used. */
static void link_nothing(struct offcut_device *device, const char *output)
{
    const struct offcut_lto *lto = &device->recipe->lto;
    struct offcut_strv argv = { 0 };
    struct offcut_error err;
    offcut_strv_extend(&argv, &lto->options);
    offcut_strv_extend(&argv, &lto->inputs);
    offcut_strv_add_each(&argv, "-o", output, NULL);
    offcut_buf_free(&device->step.log);
    if (offcut_device_run(device, "link", &argv, &device->step.log) &&
        (offcut_file_read(output, &device->step.result, &err) || offcut_device_fail(device, &err)))
        offcut_device_finish(device);
    offcut_strv_free(&argv);
}

/* An entry is a record (cache/record.h) of the messages, the code object and the number of parts. */
static bool look_up(struct offcut_device *device, struct offcut_span module)
{
    struct offcut_step *step = &device->step;
    if (!step->launch->store.dir)
        return false;
    struct offcut_hash key;
    offcut_hash_begin(&key, "link step 2");
    offcut_hash_text(&key, "offcut", OFFCUT_VERSION);
    offcut_hash_digest(&key, "compiler", &device->toolchain->compiler);
    offcut_hash_digest(&key, "linker", &device->toolchain->linker);
    offcut_hash_number(&key, "parts", step->launch->settings->parts);
    offcut_amd_key_step(device, &key);
    offcut_hash_field(&key, "messages", offcut_buf_span(&step->log));
    offcut_hash_field(&key, "module", module);
    step->key = offcut_hash_end(&key);

    struct offcut_buf entry = { 0 };
    bool hit = step->cacheable && offcut_store_get_shared(&step->launch->store, &step->key, &entry);
    struct offcut_record_reader in = { .rest = offcut_buf_span(&entry) };
    struct offcut_span log = offcut_record_bytes(&in), code = offcut_record_bytes(&in);
    uint32_t parts = (uint32_t)offcut_record_number(&in);
    if ((hit &= !in.failed)) {
        offcut_buf_resize(&step->log, 0);
        offcut_buf_add_span(&step->log, log);
        offcut_buf_add_span(&step->result, code);
        step->launch->tally.steps_cached++;
        step->launch->tally.parts += parts;
        step->launch->tally.parts_cached += parts;
    }
    offcut_buf_free(&entry);
    return hit;
}

static void store(const struct offcut_device *device)
{
    const struct offcut_step *step = &device->step;
    if (!step->cacheable)
        return;
    struct offcut_buf entry = { 0 };
    offcut_record_add(&entry, offcut_buf_span(&step->log));
    offcut_record_add(&entry, offcut_buf_span(&step->result));
    offcut_record_add_number(&entry, step->parts);
    if (!entry.failed)
        offcut_store_put_shared(&step->launch->store, &step->key, offcut_buf_span(&entry));
    offcut_buf_free(&entry);
}

/* What a compile's options would have told, had it been this command's. */
static bool check_module(const struct offcut_device *device)
{
    struct offcut_view view;
    struct offcut_error err;
    if (!offcut_view_open(device->module.data, &view, &err))
        return offcut_device_fail(device, &err);
    bool ok = true;
    /* Under ThinLTO each input stays a module of its own, and the last overwrites the linker's. */
    if (!offcut_span_find(view.bytes, "\nsource_filename = \"ld-temp.o\"\n"))
        ok = offcut_launch_refuse(device->step.launch, OFFCUT_REASON_OPTION,
                                  "device code is compiled for ThinLTO");
    else if (offcut_span_find(view.bytes, " sanitize_address ") ||
             offcut_span_find(view.bytes, "\n@__profc_"))
        ok = offcut_launch_refuse(device->step.launch, OFFCUT_REASON_INSTRUMENTATION,
                                  "device code is instrumented");
    offcut_view_close(&view);
    return ok;
}

static bool disassemble(struct offcut_device *device, const char *bitcode)
{
    const struct offcut_cc1 *tool = device->step.cc1;
    struct offcut_strv argv = { 0 };
    struct offcut_buf log = { 0 };
    offcut_buf_printf(&device->module, "%s.ll", offcut_buf_text(&device->step.prefix));
    offcut_strv_add_each(&argv, tool->back_end.items[0], "-cc1", "-triple", tool->triple, "-emit-llvm",
                         "-disable-llvm-passes", "-disable-llvm-verifier", "-o",
                         offcut_buf_text(&device->module), "-x", "ir", bitcode, NULL);
    argv.failed |= device->module.failed;
    bool ok =
        offcut_device_run(device, "disassemble", &argv, &log) &&
        (!log.size || offcut_launch_refuse(device->step.launch, OFFCUT_REASON_UNREADABLE_IR, "%s", log.data));
    (void)unlink(bitcode);
    offcut_strv_free(&argv);
    offcut_buf_free(&log);
    return ok && check_module(device);
}

static void take_module(struct offcut_device *device, const char *bitcode)
{
    struct offcut_view view = { 0 };
    struct offcut_error err;
    bool ok = !offcut_file_is_regular(bitcode) || offcut_view_open(bitcode, &view, &err) ||
              offcut_device_fail(device, &err);
    bool empty = view.bytes.size == 0, hit = ok && !empty && look_up(device, view.bytes);
    offcut_view_close(&view);
    if (ok && empty)
        link_nothing(device, bitcode);
    else if (hit && (offcut_buf_ok(&device->step.result, &err) || offcut_device_fail(device, &err)))
        offcut_device_finish(device);
    else if (ok && !hit && disassemble(device, bitcode))
        offcut_device_split(device);
}

static void obtain_module(void *owner)
{
    struct offcut_device *device = owner;
    struct offcut_strv path = { 0 };
    struct offcut_error err;
    offcut_strv_printf(&path, "%s.bc", offcut_buf_text(&device->step.prefix));
    device->step.launch->tally.steps++;
    bool ok =
        (offcut_strv_ok(&path, &err) || offcut_device_fail(device, &err)) && resolve(device, path.items[0]);
    device->step.launch->tally.jobs_done++;
    if (ok)
        take_module(device, path.items[0]);
    offcut_strv_free(&path);
}

static void link_parts(struct offcut_device *device)
{
    if (!offcut_amd_link(device))
        return;
    store(device);
    offcut_device_finish(device);
}

const struct offcut_vendor offcut_vendor_linked = {
    .take_part = offcut_amd_take_part,
    .link = link_parts,
    .pack = offcut_amd_pack,
    .key_part = offcut_amd_key_lto,
    .compile_part = offcut_amd_run_lto,
    .front_end = obtain_module,
};
