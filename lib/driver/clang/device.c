/* clang can link only bitcode into a compile, so the parts that miss the cache first pass through an
 * assembler, several to a process. Then each is compiled on its own, and whoever finishes the last one links.
 */
#include "driver/clang/device.h"

#include "base/file.h"
#include "cache/record.h"
#include "driver/clang/heap.h"
#include "driver/clang/vendor.h"
#include "driver/clang/warnings.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* About three times the cost of starting the assembler, and soon done, so that compiles can begin. */
enum { BATCH_BYTES = 1 << 21, BATCH_PARTS = 256, LABEL_SIZE = 128 };

struct offcut_device_batch {
    struct offcut_task task;
    struct offcut_device_part *first;
    size_t bytes, count;
    struct offcut_device_batch *next;
};

const char *offcut_device_add_path(const struct offcut_device_part *part, const char *extension,
                                   struct offcut_strv *list)
{
    offcut_strv_printf(list, "%s-part%td.%s", part->device->step.prefix.data, part - part->device->parts,
                       extension);
    return list->failed ? "" : list->items[list->count - 1];
}

bool offcut_device_fail(const struct offcut_device *device, const struct offcut_error *err)
{
    return offcut_launch_give_up(device->step.launch, OFFCUT_REASON_SYSTEM, err);
}

bool offcut_device_run(struct offcut_device *device, const char *what, const struct offcut_strv *argv,
                       struct offcut_buf *log)
{
    char label[LABEL_SIZE];
    (void)snprintf(label, sizeof label, "%s %s", device->step.cc1->processor, what);
    struct offcut_strv env = { 0 };
    if (offcut_cc1_is(argv) || offcut_lto_is(argv))
        offcut_heap_add_settings(&env);
    struct offcut_command command = { .argv = argv, .env = &env, .out = log, .log = log };
    bool ok = offcut_launch_job(device->step.launch, label, &command, OFFCUT_REASON_PART_FAILED);
    offcut_strv_free(&env);
    return ok;
}

bool offcut_device_run_part(struct offcut_device_part *part, const char *what, const struct offcut_strv *argv)
{
    if (!part->trip)
        return offcut_device_run(part->device, what, argv, &part->log);
    for (size_t i = 1; i < argv->count; i++) {
        const char *path = offcut_named_file(argv->items[i]);
        if (path)
            offcut_trip_add_file(part->trip, path);
    }
    offcut_trip_add_command(part->trip, argv, NULL);
    return true;
}

void offcut_device_finish(struct offcut_device *device)
{
    offcut_step_store(&device->step);
    device->linked(device->owner);
}

static void finish_one(struct offcut_device *device)
{
    if (!offcut_pool_arrive(device->step.launch->pool, &device->unfinished))
        return;
    struct offcut_step *step = &device->step;
    struct offcut_warnings warnings = { 0 };
    offcut_warnings_note(&warnings, offcut_buf_span(&step->log));
    size_t from_front_end = step->log.size;
    for (uint32_t i = 0; i < device->part_count; i++)
        offcut_warnings_add_new(&warnings, offcut_buf_span(&device->parts[i].log), &step->log);
    offcut_warnings_free(&warnings);
    const char *source = offcut_warnings_find_promotion(
        offcut_span_of(offcut_buf_text(&step->log) + from_front_end), &step->files.list);
    if (source) {
        (void)offcut_launch_refuse(step->launch, OFFCUT_REASON_PART_FAILED,
                                   "%s may make an error of a part's warning", source);
        return;
    }
    offcut_launch_note_bottleneck(step->launch, step->cc1->processor, device->accounts);
    device->toolchain->vendor->link(device);
}

static void store_part(const struct offcut_device_part *part, struct offcut_span object)
{
    struct offcut_buf entry = { 0 };
    offcut_record_add(&entry, offcut_buf_span(&part->log));
    offcut_record_add(&entry, object);
    if (!entry.failed)
        offcut_store_put_shared(&part->device->step.launch->store, &part->key, offcut_buf_span(&entry));
    offcut_buf_free(&entry);
}

bool offcut_device_compile(struct offcut_device_part *part, const char *what, const char *bitcode,
                           const char *output)
{
    struct offcut_strv argv = { .failed = !*output };
    offcut_cc1_part_compiler(part->device->step.cc1, bitcode, output, &argv);
    bool ok = offcut_device_run_part(part, what, &argv);
    offcut_strv_free(&argv);
    return ok;
}

static bool run_jobs(struct offcut_device_part *part, const char *what, const char *bitcode,
                     const char *output)
{
    const struct offcut_vendor *vendor = part->device->toolchain->vendor;
    return (vendor->compile_part ? vendor->compile_part : offcut_device_compile)(part, what, bitcode, output);
}

/* Through the runner, if there is one. */
static void submit_part(struct offcut_device_part *part)
{
    struct offcut_launch *launch = part->device->step.launch;
    struct offcut_strv paths = { 0 };
    const char *bitcode = offcut_device_add_path(part, "bc", &paths),
               *output = offcut_device_add_path(part, "o", &paths);
    if (part->stands_alone && !paths.failed && (part->trip = offcut_trip_begin(launch, output))) {
        (void)run_jobs(part, "", bitcode, output);
        offcut_trip_submit(part->trip, &part->task);
    } else {
        offcut_pool_submit(launch->pool, &part->task);
    }
    offcut_strv_free(&paths);
}

/* False if the part has yet to be compiled. */
static bool end_trip(struct offcut_device_part *part, struct offcut_buf *object, double *cpu_seconds)
{
    struct offcut_trip *trip = part->trip;
    bool succeeded = trip && trip->succeeded;
    if (succeeded) {
        offcut_buf_add_span(&part->log, offcut_buf_span(&trip->out));
        offcut_buf_add_span(&part->log, offcut_buf_span(&trip->log));
        *object = trip->output;
        trip->output = (struct offcut_buf){ 0 };
        *cpu_seconds = trip->cpu_seconds;
    }
    offcut_trip_free(trip);
    part->trip = NULL;
    return succeeded;
}

static void compile_part(void *owner)
{
    struct offcut_device_part *part = owner;
    struct offcut_device *device = part->device;
    struct offcut_strv paths = { 0 };
    struct offcut_buf object = { 0 };
    struct offcut_error err;
    char what[LABEL_SIZE / 2];
    (void)snprintf(what, sizeof what, "part %td (estimate %.2f s)", part - device->parts,
                   (double)part->task.priority / 1e6);
    const char *bitcode = offcut_device_add_path(part, "bc", &paths),
               *output = offcut_device_add_path(part, "o", &paths);
    const struct offcut_vendor *vendor = device->toolchain->vendor;
    double seconds_away = 0;
    bool ok = end_trip(part, &object, &seconds_away) ||
              ((offcut_strv_ok(&paths, &err) || offcut_device_fail(device, &err)) &&
               run_jobs(part, what, bitcode, output) &&
               (offcut_file_read(output, &object, &err) || offcut_device_fail(device, &err)));
    if (ok && part->cacheable)
        store_part(part, offcut_buf_span(&object));
    ok = ok && (vendor->take_part(part, object.data, object.size, &err) || offcut_device_fail(device, &err));
    (void)unlink(bitcode);
    offcut_strv_free(&paths);
    offcut_buf_free(&object);
    if (ok) {
        offcut_bottleneck_measure(device->accounts, (uint32_t)(part - device->parts),
                                  offcut_pool_task_seconds(device->step.launch->pool) + seconds_away);
        device->step.launch->tally.parts_compiled++;
        device->step.launch->tally.jobs_done++;
        finish_one(device);
    }
}

static void assemble_batch(void *owner)
{
    const struct offcut_device_batch *batch = owner;
    struct offcut_device *device = batch->first->device;
    struct offcut_strv argv = { 0 };
    struct offcut_buf log = { 0 };
    offcut_cc1_assembler(device->step.cc1, &argv);
    size_t first_input = argv.count;
    for (const struct offcut_device_part *part = batch->first; part; part = part->next_in_batch)
        offcut_device_add_path(part, "ll", &argv);
    bool ok = offcut_device_run(device, "assemble", &argv, &log);
    /* Invalid debug information is only a warning, and is then dropped. */
    if (ok && log.size) {
        struct offcut_error err;
        offcut_error_set(&err, OFFCUT_ETOOL, "a part is not valid IR: %s", log.data);
        ok = offcut_launch_give_up(device->step.launch, OFFCUT_REASON_PART_FAILED, &err);
    }
    for (size_t i = first_input; i < argv.count; i++)
        (void)unlink(argv.items[i]);
    for (struct offcut_device_part *part = batch->first; ok && part; part = part->next_in_batch)
        submit_part(part);
    offcut_strv_free(&argv);
    offcut_buf_free(&log);
}

static void submit_batch(struct offcut_device *device)
{
    offcut_pool_submit(device->step.launch->pool, &device->batches->task);
}

static bool is_full(const struct offcut_device_batch *batch)
{
    return batch->bytes >= BATCH_BYTES || batch->count >= BATCH_PARTS;
}

static bool write_part(struct offcut_device_part *part, struct offcut_span text, struct offcut_error *err)
{
    struct offcut_strv path = { 0 };
    bool ok = offcut_file_write(offcut_device_add_path(part, "ll", &path), text, err);
    offcut_strv_free(&path);
    part->text_size = text.size;
    return ok;
}

static bool queue_part(struct offcut_device_part *part, struct offcut_error *err)
{
    struct offcut_device *device = part->device;
    struct offcut_device_batch *batch = device->batches;
    if (!batch || is_full(batch)) {
        if (!(batch = calloc(1, sizeof *batch)))
            return offcut_fail_memory(err);
        batch->task = (struct offcut_task){ .run = assemble_batch,
                                            .owner = batch,
                                            .priority = OFFCUT_PRIORITY_ASSEMBLER };
        batch->next = device->batches;
        device->batches = batch;
    }
    part->next_in_batch = batch->first;
    batch->first = part;
    batch->bytes += part->text_size;
    batch->count++;
    device->unfinished++;
    device->step.launch->tally.jobs_planned++;
    if (is_full(batch))
        submit_batch(device);
    return true;
}

static bool is_part_entry(const struct offcut_buf *entry)
{
    struct offcut_record_reader in = { .rest = offcut_buf_span(entry) };
    (void)offcut_record_bytes(&in);
    (void)offcut_record_bytes(&in);
    return !in.failed;
}

static bool take_entry(struct offcut_device_part *part, struct offcut_buf *entry, struct offcut_error *err)
{
    struct offcut_record_reader in = { .rest = offcut_buf_span(entry) };
    struct offcut_span log = offcut_record_bytes(&in), object = offcut_record_bytes(&in);
    part->device->step.launch->tally.parts_cached++;
    offcut_buf_add_span(&part->log, log);
    return offcut_buf_ok(&part->log, err) &&
           part->device->toolchain->vendor->take_part(part, entry->data + (object.data - entry->data),
                                                      object.size, err);
}

/* Takes the part from the cache, asks the shared cache for it, or else queues it for compiling. */
static bool obtain_part(struct offcut_device_part *part, struct offcut_hash key, struct offcut_span text,
                        struct offcut_error *err)
{
    struct offcut_store *store = &part->device->step.launch->store;
    part->stands_alone = !offcut_scan_mentions_file_directive(text);
    part->cacheable = store->dir && part->stands_alone;
    if (!part->cacheable)
        return write_part(part, text, err) && queue_part(part, err);
    offcut_hash_field(&key, "text", text);
    part->key = offcut_hash_end(&key);
    struct offcut_buf entry = { 0 };
    bool ok;
    if (offcut_store_get(store, &part->key, &entry) && is_part_entry(&entry)) {
        ok = take_entry(part, &entry, err);
    } else {
        part->request = store->remote ? offcut_remote_ask(store->remote, &part->key) : NULL;
        ok = write_part(part, text, err) && (part->request || queue_part(part, err));
    }
    offcut_buf_free(&entry);
    return ok;
}

static bool collect_part(struct offcut_device_part *part, struct offcut_error *err)
{
    struct offcut_buf entry = { 0 };
    bool found = offcut_store_collect(&part->device->step.launch->store, &part->key, part->request, &entry);
    bool ok = found && is_part_entry(&entry) ? take_entry(part, &entry, err) : queue_part(part, err);
    part->request = NULL;
    offcut_buf_free(&entry);
    return ok;
}

static bool obtain_parts(struct offcut_device *device, const struct offcut_split *split,
                         struct offcut_error *err)
{
    const struct offcut_cc1 *cc1 = device->step.cc1;
    struct offcut_hash key;
    offcut_hash_begin(&key, "part 1");
    offcut_hash_digest(&key, "compiler", &device->toolchain->compiler);
    for (size_t i = 1; i < cc1->back_end.count; i++)
        offcut_launch_key_argument(device->step.launch, cc1->back_end.items[i], &key);
    if (!(device->parts = calloc(split->partition.part_count, sizeof *device->parts)))
        return offcut_fail_memory(err);
    device->step.parts = device->part_count = split->partition.part_count;
    device->step.launch->tally.parts += device->step.parts;
    device->accounts = offcut_split_accounts(split);
    struct offcut_buf text = { 0 };
    bool ok = true;
    for (uint32_t i = 0; ok && i < device->part_count; i++) {
        struct offcut_device_part *part = &device->parts[i];
        part->device = device;
        part->task = (struct offcut_task){ .run = compile_part,
                                           .owner = part,
                                           .priority = split->partition.parts[i].cost };
        offcut_buf_resize(&text, 0);
        struct offcut_hash own_key = key;
        ok = offcut_ir_writer_part(split->writer, i, &text, cc1->is_cuda ? NULL : &part->patches, err);
        if (ok && device->toolchain->vendor->key_part)
            device->toolchain->vendor->key_part(part, split, &own_key);
        ok = ok && obtain_part(part, own_key, offcut_buf_span(&text), err);
    }
    for (uint32_t i = 0; ok && i < device->part_count; i++)
        ok = !device->parts[i].request || collect_part(&device->parts[i], err);
    if (ok && device->batches && !is_full(device->batches))
        submit_batch(device);
    offcut_buf_free(&text);
    return ok;
}

/* The scan of the sources misses a directive that is put together from pieces, and a link has no sources. */
static void note_included_files(struct offcut_device *device)
{
    struct offcut_error why;
    offcut_error_set(&why, OFFCUT_EUNSUPPORTED, "assembly in device code includes a file");
    for (uint32_t i = 0; i < device->part_count; i++)
        if (!device->parts[i].stands_alone)
            offcut_step_forgo_cache(&device->step, &why);
}

static void split_module(void *owner)
{
    struct offcut_device *device = owner;
    struct offcut_launch *launch = device->step.launch;
    const struct offcut_cc1 *cc1 = device->step.cc1;
    const struct offcut_split_options options = {
        .parts = launch->settings->parts,
        .pipeline = { .internalizes = cc1->internalizes && cc1->optimizes,
                      .inlines_all = cc1->inlines_all,
                      .unoptimized = !cc1->optimizes,
                      .compresses_debug_info = cc1->compresses_debug_info,
                      .linked = device->toolchain->vendor->front_end != NULL },
    };
    const char *path = offcut_buf_text(&device->module);
    double start = offcut_now();
    struct offcut_view view;
    struct offcut_split split = { 0 };
    struct offcut_error err;
    device->unfinished = 1; /* Ours, so that no part links before all are queued and the inputs recorded. */
    bool ok =
        offcut_view_open(path, &view, &err) && offcut_split_open(path, view.bytes, &options, &split, &err);
    bool whole =
        ok && device->toolchain->vendor->accepts && !device->toolchain->vendor->accepts(device, &split, &err);
    ok = ok && (whole || obtain_parts(device, &split, &err));
    offcut_split_close(&split);
    offcut_view_close(&view);
    (void)unlink(path);
    offcut_pool_note(launch->pool, "split", start);
    if (!ok) {
        (void)offcut_launch_give_up(
            launch, err.code == OFFCUT_EFORMAT ? OFFCUT_REASON_UNREADABLE_IR : OFFCUT_REASON_SYSTEM, &err);
    } else if (whole) {
        offcut_device_compile_whole(device, &err);
    } else {
        offcut_step_record_inputs(&device->step);
        note_included_files(device);
        finish_one(device);
    }
}

/* A task of its own, so that a waiting front end gets this job slot first. */
void offcut_device_split(struct offcut_device *device)
{
    device->task =
        (struct offcut_task){ .run = split_module, .owner = device, .priority = OFFCUT_PRIORITY_SPLIT };
    offcut_pool_submit(device->step.launch->pool, &device->task);
}

/* Runs the plan's job with that action, and `option` unless it is NULL. The output goes to device->module. */
static bool run_step(struct offcut_device *device, const char *what, const char *action, const char *option)
{
    char label[LABEL_SIZE];
    (void)snprintf(label, sizeof label, "%s %s", device->step.cc1->processor, what);
    struct offcut_strv arguments = { 0 };
    offcut_buf_resize(&device->module, 0);
    offcut_buf_printf(&device->module, "%s.ll", offcut_buf_text(&device->step.prefix));
    offcut_strv_add_each(&arguments, "-o", offcut_buf_text(&device->module), action, option, NULL);
    arguments.failed |= device->module.failed;
    device->step.launch->tally.jobs_planned += device->step.started != 0; /* A second run was not foreseen. */
    enum offcut_step_end end = offcut_step_run(&device->step, label, &arguments);
    offcut_strv_free(&arguments);
    device->step.launch->tally.jobs_done++;
    if (end != OFFCUT_STEP_ABANDONED)
        device->parsed(device->owner, device, end == OFFCUT_STEP_REJECTED);
    return end == OFFCUT_STEP_PASSED;
}

void offcut_device_compile_whole(struct offcut_device *device, const struct offcut_error *why)
{
    struct offcut_step *step = &device->step;
    struct offcut_buf code = { 0 };
    struct offcut_error err;
    offcut_launch_note_whole(step->launch, why);
    offcut_step_restart(step);
    step->parts = 1;
    step->launch->tally.parts++;
    if (run_step(device, "whole module", step->cc1->action, NULL) &&
        (offcut_file_read(device->module.data, &code, &err) || offcut_device_fail(device, &err))) {
        step->launch->tally.parts_compiled++;
        offcut_step_record_inputs(step);
        device->toolchain->vendor->link_whole(device, offcut_buf_span(&code));
    }
    offcut_buf_free(&code);
}

static bool look_up_step(struct offcut_device *device)
{
    struct offcut_hash key;
    offcut_hash_begin(&key, "device step 1");
    offcut_hash_digest(&key, "compiler", &device->toolchain->compiler);
    offcut_hash_digest(&key, "linker", &device->toolchain->linker);
    offcut_hash_number(&key, "parts", device->step.launch->settings->parts);
    device->toolchain->vendor->key_step(device, &key);
    return offcut_step_look_up(&device->step, key);
}

static void run_front_end(void *owner)
{
    struct offcut_device *device = owner;
    struct offcut_tally *tally = &device->step.launch->tally;
    if (look_up_step(device)) {
        tally->parts += device->step.parts;
        tally->parts_cached += device->step.parts;
        tally->jobs_done++;
        device->toolchain->links_to_start--;
        device->parsed(device->owner, device, false);
        device->linked(device->owner);
    } else if (device->toolchain->vendor->whole) {
        struct offcut_error why;
        offcut_error_set(&why, OFFCUT_EUNSUPPORTED, "%s", device->toolchain->vendor->whole);
        offcut_device_compile_whole(device, &why);
    } else if (device->step.cc1->is_cuda && device->step.cc1->writes_dwarf) {
        /* In PTX, DWARF is data with offsets in it, which no linker adjusts. */
        struct offcut_error why;
        offcut_error_set(&why, OFFCUT_EUNSUPPORTED, "device code has full debug information");
        offcut_device_compile_whole(device, &why);
    } else if (run_step(device, "front end", "-emit-llvm", "-disable-llvm-passes")) {
        offcut_device_split(device);
    }
}

void offcut_device_start(struct offcut_device *device)
{
    const struct offcut_vendor *vendor = device->toolchain->vendor;
    device->task = (struct offcut_task){ .run = vendor->front_end ? vendor->front_end : run_front_end,
                                         .owner = device,
                                         .priority = OFFCUT_PRIORITY_FRONT_END,
                                         .may_share = device->rebuilds };
    device->step.launch->tally.jobs_planned++;
    offcut_pool_submit(device->step.launch->pool, &device->task);
}

void offcut_device_close(struct offcut_device *device)
{
    for (uint32_t i = 0; i < device->part_count; i++) {
        offcut_buf_free(&device->parts[i].ptx);
        offcut_buf_free(&device->parts[i].patches);
        offcut_buf_free(&device->parts[i].log);
        offcut_strv_free(&device->parts[i].kept);
        offcut_trip_free(device->parts[i].trip);
    }
    free(device->parts);
    json_decref(device->accounts);
    for (struct offcut_device_batch *batch; (batch = device->batches); free(batch))
        device->batches = batch->next;
    offcut_part_links_free(&device->links);
    offcut_strv_free(&device->order);
    offcut_buf_free(&device->module);
    offcut_step_close(&device->step);
}
