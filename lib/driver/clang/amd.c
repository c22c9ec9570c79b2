/* Parts are objects, which lld links into a code object. Offcut writes the bundle of those itself. */
#include "driver/clang/vendor.h"

#include "base/file.h"
#include "driver/clang/hip_runtime.h"
#include "driver/clang/warnings.h"
#include "format/amd/bundle.h"
#include "format/amd/note.h"
#include "split/patch.h"

#include <stdlib.h>
#include <unistd.h>

enum { TRIPLE_DASHES = 5 };

/* Linker options that read files by search, or write files of their own. */
static bool has_untracked_effect(const char *argument)
{
    static const char *const names[] = { "l",           "L",         "T",           "Map",
                                         "script",      "reproduce", "save-temps",  "dependency-file",
                                         "why-extract", "print-",    "opt-remarks", "time-trace" };
    size_t dashes = strspn(argument, "-");
    for (size_t i = 0; dashes && i < OFFCUT_COUNT(names); i++)
        if (offcut_starts(argument + dashes, names[i]) && !offcut_starts(argument + dashes, "lto"))
            return true;
    return *argument == '@';
}

void offcut_amd_key_step(struct offcut_device *device, struct offcut_hash *key)
{
    const struct offcut_strv *link = device->recipe->link;
    if (device->recipe->lto.partitions) /* That option is not among the link's, but sways the parts. */
        offcut_hash_number(key, "partitions", true);
    for (size_t i = 1; device->step.cacheable && i < link->count; i++) {
        struct offcut_error why;
        if (has_untracked_effect(link->items[i])) {
            offcut_error_set(&why, OFFCUT_EUNSUPPORTED, "the device linker is given %s", link->items[i]);
            offcut_step_forgo_cache(&device->step, &why);
        } else if (link->items[i] != device->recipe->code_object &&
                   strcmp(link->items[i], device->step.cc1->output) != 0) {
            offcut_launch_key_argument(device->step.launch, link->items[i], key);
        }
    }
}

/* `object` holds the stand-ins, as the cache does; the file that is linked gets the real values. */
bool offcut_amd_take_part(struct offcut_device_part *part, char *object, size_t size,
                          struct offcut_error *err)
{
    struct offcut_strv path = { 0 };
    pthread_mutex_lock(&part->device->step.launch->lock);
    bool ok = offcut_part_prepare(object, size, &part->device->links, err);
    pthread_mutex_unlock(&part->device->step.launch->lock);
    offcut_patches_apply(&part->patches, object, size);
    ok = ok && offcut_file_write(offcut_device_add_path(part, "o", &path),
                                 (struct offcut_span){ object, size }, err);
    offcut_strv_free(&path);
    return ok;
}

static bool run_linker(struct offcut_device *device, const char *output, struct offcut_buf *log)
{
    const struct offcut_strv *job = device->recipe->link;
    struct offcut_strv argv = { 0 };
    struct offcut_buf objects = { 0 }, list = { 0 };
    struct offcut_error err;
    /* Thousands of parts could pass the limit on a command line. */
    offcut_buf_printf(&list, "@%s.objects", device->step.prefix.data);
    for (uint32_t i = 0; i < device->step.parts; i++) {
        for (const char *c = offcut_device_add_path(&device->parts[i], "o", &argv); *c; c++)
            offcut_buf_printf(&objects, "\\%c", *c);
        offcut_buf_add_char(&objects, '\n');
    }
    bool ok = offcut_strv_ok(&argv, &err) && offcut_buf_ok(&objects, &err) && offcut_buf_ok(&list, &err) &&
              offcut_file_write(list.data + 1, offcut_buf_span(&objects), &err);
    offcut_strv_free(&argv);
    for (size_t i = 0; ok && i < job->count; i++)
        offcut_strv_add(&argv, job->items[i] == device->recipe->code_object           ? output
                               : strcmp(job->items[i], device->step.cc1->output) == 0 ? list.data
                                                                                      : job->items[i]);
    ok = ok ? offcut_device_run(device, "link", &argv, log) : offcut_device_fail(device, &err);
    offcut_strv_free(&argv);
    offcut_buf_free(&objects);
    offcut_buf_free(&list);
    return ok;
}

/* Where the linker has also compiled the parts, it has warned about its options already. */
static bool link_objects(struct offcut_device *device, const char *output)
{
    struct offcut_buf log = { 0 };
    struct offcut_warnings warnings = { 0 };
    bool ok = run_linker(device, output, &log);
    offcut_warnings_note(&warnings, offcut_buf_span(&device->step.log));
    if (device->toolchain->vendor->key_part)
        offcut_warnings_add_new(&warnings, offcut_buf_span(&log), &device->step.log);
    else
        offcut_buf_add_span(&device->step.log, offcut_buf_span(&log));
    offcut_warnings_free(&warnings);
    offcut_buf_free(&log);
    return ok;
}

bool offcut_amd_link(struct offcut_device *device)
{
    struct offcut_step *step = &device->step;
    struct offcut_buf output = { 0 };
    struct offcut_error err;
    offcut_buf_printf(&output, "%s.hsaco", step->prefix.data);
    bool ok = (offcut_buf_ok(&output, &err) || offcut_device_fail(device, &err)) &&
              (offcut_part_links_check(&device->links, &err) ||
               offcut_launch_give_up(step->launch, OFFCUT_REASON_PART_FAILED, &err)) &&
              link_objects(device, output.data) &&
              (offcut_file_read(output.data, &step->result, &err) || offcut_device_fail(device, &err)) &&
              (offcut_note_merge(step->result.data, step->result.size, &err) ||
               offcut_launch_give_up(step->launch, OFFCUT_REASON_PART_FAILED, &err)) &&
              offcut_launch_check(step->launch, offcut_buf_span(&step->result));
    offcut_buf_free(&output);
    return ok;
}

static void link_parts(struct offcut_device *device)
{
    if (offcut_amd_link(device))
        offcut_device_finish(device);
}

static struct offcut_span code_object_at(const struct offcut_unit *unit, const char *path)
{
    for (size_t i = 0; i < unit->recipe->device_count; i++)
        if (strcmp(unit->recipe->devices[i].code_object, path) == 0)
            return offcut_buf_span(&unit->devices[i].step.result);
    return offcut_span_of("");
}

static void add_entry_id(const struct offcut_unit *unit, const char *id, struct offcut_strv *ids)
{
    int dashes = 0;
    for (const char *c = id; *c; c++)
        dashes += *c == '-';
    offcut_strv_printf(ids, "%s%.*s", id,
                       unit->toolchain->pads_entry_ids && dashes < TRIPLE_DASHES ? TRIPLE_DASHES - dashes : 0,
                       "-----");
}

/* High zstd levels take longer than a cached build's other work, so their result is cached too. */
static bool write_bundle(const struct offcut_unit *unit, const struct offcut_bundle_entry *entries,
                         size_t count, struct offcut_buf *out, struct offcut_error *err)
{
    struct offcut_store *store = &unit->launch->store;
    struct offcut_compression compression =
        offcut_hip_runtime_compression(unit->launch, unit->recipe, unit->declines_compression);
    pthread_mutex_lock(&unit->launch->lock);
    unit->launch->compression = offcut_compression_name(compression);
    pthread_mutex_unlock(&unit->launch->lock);
    if (!store->dir || compression.mode == OFFCUT_COMPRESS_OFF || compression.mode == OFFCUT_COMPRESS_FAST)
        return offcut_bundle_write(entries, count, compression, out, err);
    struct offcut_hash hash;
    offcut_hash_begin(&hash, "bundle 1");
    offcut_hash_text(&hash, "offcut", OFFCUT_VERSION);
    offcut_hash_number(&hash, "mode", compression.mode);
    offcut_hash_number(&hash, "level", (uint64_t)compression.level);
    for (size_t i = 0; i < count; i++)
        offcut_hash_field(&hash, entries[i].id, entries[i].payload);
    struct offcut_digest key = offcut_hash_end(&hash);
    if (offcut_store_get_shared(store, &key, out))
        return true;
    if (!offcut_bundle_write(entries, count, compression, out, err))
        return false;
    offcut_store_put_shared(store, &key, offcut_buf_span(out));
    return true;
}

static bool make_fat_binary(const struct offcut_unit *unit, struct offcut_buf *out, struct offcut_error *err)
{
    const struct offcut_unit_recipe *recipe = unit->recipe;
    if (recipe->entry_ids.count == 0) {
        offcut_buf_add_span(out, offcut_buf_span(&unit->devices[0].step.result));
        return offcut_buf_ok(out, err);
    }
    double start = offcut_now();
    struct offcut_strv ids = { 0 };
    for (size_t i = 0; i < recipe->entry_ids.count; i++)
        add_entry_id(unit, recipe->entry_ids.items[i], &ids);
    struct offcut_bundle_entry *entries = calloc(recipe->entry_ids.count, sizeof *entries);
    bool ok = offcut_strv_ok(&ids, err) && (entries || offcut_fail_memory(err));
    for (size_t i = 0; ok && i < ids.count; i++)
        entries[i] =
            (struct offcut_bundle_entry){ ids.items[i], code_object_at(unit, recipe->entry_files.items[i]) };
    ok = ok && write_bundle(unit, entries, ids.count, out, err);
    free(entries);
    offcut_strv_free(&ids);
    offcut_pool_note(unit->launch->pool, "bundle", start);
    return ok;
}

bool offcut_amd_pack(const struct offcut_unit *unit, struct offcut_buf *out)
{
    struct offcut_error err;
    return make_fat_binary(unit, out, &err) ||
           offcut_launch_give_up(unit->launch, OFFCUT_REASON_SYSTEM, &err);
}

void offcut_amd_key_lto(struct offcut_device_part *part, const struct offcut_split *split,
                        struct offcut_hash *key)
{
    const struct offcut_device *device = part->device;
    const struct offcut_strv *options = &device->recipe->lto.options;
    offcut_hash_digest(key, "linker", &device->toolchain->linker);
    for (size_t i = 1; i < options->count; i++)
        offcut_launch_key_argument(device->step.launch, options->items[i], key);
    /* The linker would make each copy local, and a constant would have several addresses. */
    offcut_ir_writer_shared_copies(split->writer, &part->kept);
    for (size_t i = 0; i < part->kept.count; i++)
        offcut_hash_text(key, "kept", part->kept.items[i]);
}

bool offcut_amd_run_lto(struct offcut_device_part *part, const char *what, const char *bitcode,
                        const char *object)
{
    struct offcut_strv argv = { .failed = part->kept.failed };
    offcut_lto_part_compiler(&part->device->recipe->lto, &part->kept, bitcode, object, &argv);
    bool ok = offcut_device_run_part(part, what, &argv);
    offcut_strv_free(&argv);
    return ok;
}

static bool compile_twice(struct offcut_device_part *part, const char *what, const char *bitcode,
                          const char *object)
{
    struct offcut_strv path = { 0 };
    const char *optimized = offcut_device_add_path(part, "opt.bc", &path);
    bool ok = offcut_device_compile(part, what, bitcode, optimized) &&
              offcut_amd_run_lto(part, what, optimized, object);
    (void)unlink(optimized);
    offcut_strv_free(&path);
    return ok;
}

void offcut_vendor_wrapped_fat_binary(const struct offcut_unit_recipe *unit, struct offcut_buf *path)
{
    offcut_buf_printf(path, "%s.hipfb", unit->host->gpu_binary);
}

/* The host gets the package of empty modules, from which the wrapper will know the architectures. */
static bool pack_for_wrapper(const struct offcut_unit *unit, struct offcut_buf *out)
{
    struct offcut_buf path = { 0 }, fat_binary = { 0 };
    struct offcut_error err;
    offcut_vendor_wrapped_fat_binary(unit->recipe, &path);
    bool ok = offcut_buf_ok(&path, &err) && make_fat_binary(unit, &fat_binary, &err) &&
              offcut_file_write(path.data, offcut_buf_span(&fat_binary), &err) &&
              offcut_file_read(unit->recipe->host->gpu_binary, out, &err);
    offcut_buf_free(&path);
    offcut_buf_free(&fat_binary);
    return ok || offcut_launch_give_up(unit->launch, OFFCUT_REASON_SYSTEM, &err);
}

const struct offcut_vendor offcut_vendor_amd = {
    .section = ".hip_fatbin",
    .key_step = offcut_amd_key_step,
    .take_part = offcut_amd_take_part,
    .link = link_parts,
    .pack = offcut_amd_pack,
};

const struct offcut_vendor offcut_vendor_bitcode = {
    .section = ".hip_fatbin",
    .key_step = offcut_amd_key_step,
    .take_part = offcut_amd_take_part,
    .link = link_parts,
    .pack = offcut_amd_pack,
    .key_part = offcut_amd_key_lto,
    .compile_part = compile_twice,
};

const struct offcut_vendor offcut_vendor_wrapped = {
    .section = ".llvm.offloading",
    .key_step = offcut_amd_key_step,
    .take_part = offcut_amd_take_part,
    .link = link_parts,
    .pack = pack_for_wrapper,
    .key_part = offcut_amd_key_lto,
    .compile_part = compile_twice,
};
