/* clang can link only bitcode into a compile, so the parts that miss the cache first pass through an
 * assembler, several to a process. Then each is compiled on its own, and whoever finishes the last one links.
 */
#include "launch/device.h"

#include "base/file.h"
#include "cache/record.h"
#include "format/note.h"
#include "launch/warnings.h"
#include "split/patch.h"
#include "split/split.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* About three times the cost of starting the assembler, and soon done, so that compiles can begin. */
enum { BATCH_BYTES = 1 << 21, BATCH_PARTS = 256, LABEL_SIZE = 128 };

struct offcut_device_part {
    struct offcut_device *device;
    struct offcut_task task;
    struct offcut_digest key;
    bool cacheable;
    struct offcut_buf patches, log;
    struct offcut_device_part *next_in_batch;
};

struct offcut_device_batch {
    struct offcut_task task;
    struct offcut_device_part *first;
    size_t bytes, count;
    struct offcut_device_batch *next;
};

/* Adds the path of one of the part's files to the list, and returns it; "" when memory runs out. */
static const char *add_path(const struct offcut_device_part *part, const char *extension,
                            struct offcut_strv *list)
{
    offcut_strv_printf(list, "%s-part%td.%s", part->device->step.prefix.data, part - part->device->parts,
                       extension);
    return list->failed ? "" : list->items[list->count - 1];
}

static bool system_failure(const struct offcut_device *device, const struct offcut_error *err)
{
    return offcut_launch_give_up(device->step.launch, OFFCUT_REASON_SYSTEM, err);
}

static bool run_job(struct offcut_device *device, const char *what, const struct offcut_strv *argv,
                    struct offcut_buf *log)
{
    char label[LABEL_SIZE];
    (void)snprintf(label, sizeof label, "%s %s", device->step.cc1->processor, what);
    struct offcut_command command = { .argv = argv, .out = log, .log = log };
    return offcut_launch_job(device->step.launch, label, &command, OFFCUT_REASON_PART_FAILED);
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
        for (const char *c = add_path(&device->parts[i], "o", &argv); *c; c++)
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
    ok = ok ? run_job(device, "link", &argv, log) : system_failure(device, &err);
    offcut_strv_free(&argv);
    offcut_buf_free(&objects);
    offcut_buf_free(&list);
    return ok;
}

static void link_parts(struct offcut_device *device)
{
    struct offcut_step *step = &device->step;
    struct offcut_warnings warnings = { 0 };
    struct offcut_buf output = { 0 };
    struct offcut_error err;
    offcut_warnings_note(&warnings, offcut_buf_span(&step->log));
    for (uint32_t i = 0; i < step->parts; i++)
        offcut_warnings_add_new(&warnings, offcut_buf_span(&device->parts[i].log), &step->log);
    offcut_warnings_free(&warnings);
    offcut_buf_printf(&output, "%s.hsaco", step->prefix.data);
    bool ok = (offcut_buf_ok(&output, &err) || system_failure(device, &err)) &&
              (offcut_part_links_check(&device->links, &err) ||
               offcut_launch_give_up(step->launch, OFFCUT_REASON_PART_FAILED, &err)) &&
              run_linker(device, output.data, &step->log) &&
              (offcut_file_read(output.data, &step->result, &err) || system_failure(device, &err)) &&
              (offcut_note_merge(step->result.data, step->result.size, &err) ||
               offcut_launch_give_up(step->launch, OFFCUT_REASON_PART_FAILED, &err));
    offcut_buf_free(&output);
    if (ok) {
        offcut_step_store(step);
        device->linked(device->owner);
    }
}

static void finish_one(struct offcut_device *device)
{
    if (--device->unfinished == 0)
        link_parts(device);
}

/* `object` holds the stand-ins, as the cache does; the file that is linked gets the real values. */
static bool write_object(struct offcut_device_part *part, char *object, size_t size, struct offcut_error *err)
{
    struct offcut_strv path = { 0 };
    pthread_mutex_lock(&part->device->step.launch->lock);
    bool ok = offcut_part_prepare(object, size, &part->device->links, err);
    pthread_mutex_unlock(&part->device->step.launch->lock);
    offcut_patches_apply(&part->patches, object, size);
    ok = ok && offcut_file_write(add_path(part, "o", &path), (struct offcut_span){ object, size }, err);
    offcut_strv_free(&path);
    return ok;
}

static void store_part(const struct offcut_device_part *part, struct offcut_span object)
{
    struct offcut_buf entry = { 0 };
    offcut_record_add(&entry, offcut_buf_span(&part->log));
    offcut_record_add(&entry, object);
    if (!entry.failed)
        offcut_store_put(&part->device->step.launch->store, &part->key, offcut_buf_span(&entry));
    offcut_buf_free(&entry);
}

static void compile_part(void *owner)
{
    struct offcut_device_part *part = owner;
    struct offcut_device *device = part->device;
    struct offcut_strv paths = { 0 }, argv = { 0 };
    struct offcut_buf object = { 0 };
    struct offcut_error err;
    char what[LABEL_SIZE / 2];
    (void)snprintf(what, sizeof what, "part %td (estimate %.2f s)", part - device->parts,
                   (double)part->task.priority / 1e6);
    const char *bitcode = add_path(part, "bc", &paths), *output = add_path(part, "o", &paths);
    offcut_cc1_part_compiler(device->step.cc1, bitcode, output, &argv);
    argv.failed |= paths.failed;
    bool ok = run_job(device, what, &argv, &part->log) &&
              (offcut_file_read(output, &object, &err) || system_failure(device, &err));
    if (ok && part->cacheable)
        store_part(part, offcut_buf_span(&object));
    ok = ok && (write_object(part, object.data, object.size, &err) || system_failure(device, &err));
    (void)unlink(bitcode);
    offcut_strv_free(&paths);
    offcut_strv_free(&argv);
    offcut_buf_free(&object);
    if (ok) {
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
        add_path(part, "ll", &argv);
    bool ok = run_job(device, "assemble", &argv, &log);
    /* Invalid debug information is only a warning, and is then dropped. */
    if (ok && log.size) {
        struct offcut_error err;
        offcut_error_set(&err, OFFCUT_ETOOL, "a part is not valid IR: %s", log.data);
        ok = offcut_launch_give_up(device->step.launch, OFFCUT_REASON_PART_FAILED, &err);
    }
    for (size_t i = first_input; i < argv.count; i++)
        (void)unlink(argv.items[i]);
    for (struct offcut_device_part *part = batch->first; ok && part; part = part->next_in_batch)
        offcut_pool_submit(device->step.launch->pool, &part->task);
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

static bool queue_part(struct offcut_device_part *part, struct offcut_span text, struct offcut_error *err)
{
    struct offcut_device *device = part->device;
    struct offcut_strv path = { 0 };
    bool ok = offcut_file_write(add_path(part, "ll", &path), text, err);
    offcut_strv_free(&path);
    if (!ok)
        return false;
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
    batch->bytes += text.size;
    batch->count++;
    device->unfinished++;
    device->step.launch->tally.jobs_planned++;
    if (is_full(batch))
        submit_batch(device);
    return true;
}

/* Takes the part from the cache, or else queues it for compiling. */
static bool obtain_part(struct offcut_device_part *part, struct offcut_hash key, struct offcut_span text,
                        struct offcut_error *err)
{
    struct offcut_launch *launch = part->device->step.launch;
    part->cacheable = launch->store.dir && !offcut_scan_mentions_file_directive(text);
    if (!part->cacheable)
        return queue_part(part, text, err);
    offcut_hash_field(&key, "text", text);
    part->key = offcut_hash_end(&key);
    struct offcut_buf entry = { 0 };
    bool found = offcut_store_get(&launch->store, &part->key, &entry);
    struct offcut_record_reader in = { .rest = offcut_buf_span(&entry) };
    struct offcut_span log = offcut_record_bytes(&in), object = offcut_record_bytes(&in);
    bool ok;
    if (found && !in.failed) {
        launch->tally.parts_cached++;
        offcut_buf_add_span(&part->log, log);
        ok = offcut_buf_ok(&part->log, err) &&
             write_object(part, entry.data + (object.data - entry.data), object.size, err);
    } else {
        ok = queue_part(part, text, err);
    }
    offcut_buf_free(&entry);
    return ok;
}

/* Arguments go in as text, and a file that one names as its contents. A file in our scratch folder has a
 * random name, which is left out. */
static void hash_argument(const struct offcut_device *device, struct offcut_hash *key, const char *argument)
{
    struct offcut_launch *launch = device->step.launch;
    const char *path = offcut_named_file(argument);
    const struct offcut_known_file *file = path ? offcut_files_get(&launch->files, path, false) : NULL;
    if (!file || !offcut_starts(argument, launch->scratch.data))
        offcut_hash_text(key, "argument", argument);
    if (file)
        offcut_hash_digest(key, "contents", &file->digest);
}

static bool obtain_parts(struct offcut_device *device, const struct offcut_split *split,
                         struct offcut_error *err)
{
    const struct offcut_cc1 *cc1 = device->step.cc1;
    struct offcut_hash key;
    offcut_hash_begin(&key, "part 1");
    offcut_hash_digest(&key, "compiler", &device->compiler);
    for (size_t i = 1; i < cc1->back_end.count; i++)
        hash_argument(device, &key, cc1->back_end.items[i]);
    if (!(device->parts = calloc(split->partition.part_count, sizeof *device->parts)))
        return offcut_fail_memory(err);
    device->step.parts = split->partition.part_count;
    device->step.launch->tally.parts += device->step.parts;
    struct offcut_buf text = { 0 };
    bool ok = true;
    for (uint32_t i = 0; ok && i < device->step.parts; i++) {
        struct offcut_device_part *part = &device->parts[i];
        part->device = device;
        part->task = (struct offcut_task){ .run = compile_part,
                                           .owner = part,
                                           .priority = split->partition.parts[i].cost };
        offcut_buf_resize(&text, 0);
        ok = offcut_ir_writer_part(split->writer, i, &text, &part->patches, err) &&
             obtain_part(part, key, offcut_buf_span(&text), err);
    }
    if (ok && device->batches && !is_full(device->batches))
        submit_batch(device);
    offcut_buf_free(&text);
    return ok;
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
                      .compresses_debug_info = cc1->compresses_debug_info },
    };
    const char *path = offcut_buf_text(&device->module);
    double start = offcut_now();
    struct offcut_view view;
    struct offcut_split split = { 0 };
    struct offcut_error err;
    device->unfinished = 1; /* Ours, so that no part links before all are queued and the inputs recorded. */
    bool ok = offcut_view_open(path, &view, &err) &&
              offcut_split_open(path, view.bytes, &options, &split, &err) &&
              obtain_parts(device, &split, &err);
    offcut_split_close(&split);
    offcut_view_close(&view);
    (void)unlink(path);
    offcut_pool_note(launch->pool, "split", start);
    if (!ok) {
        (void)offcut_launch_give_up(
            launch, err.code == OFFCUT_EFORMAT ? OFFCUT_REASON_UNREADABLE_IR : OFFCUT_REASON_SYSTEM, &err);
        return;
    }
    offcut_step_record_inputs(&device->step);
    finish_one(device);
}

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

static bool look_up_step(struct offcut_device *device)
{
    const struct offcut_strv *link = device->recipe->link;
    struct offcut_hash key;
    offcut_hash_begin(&key, "device step 1");
    offcut_hash_digest(&key, "compiler", &device->compiler);
    offcut_hash_digest(&key, "linker", &device->linker);
    offcut_hash_number(&key, "parts", device->step.launch->settings->parts);
    for (size_t i = 1; device->step.cacheable && i < link->count; i++) {
        struct offcut_error why;
        if (has_untracked_effect(link->items[i])) {
            offcut_error_set(&why, OFFCUT_EUNSUPPORTED, "the device linker is given %s", link->items[i]);
            offcut_step_forgo_cache(&device->step, &why);
        } else if (link->items[i] != device->recipe->code_object &&
                   strcmp(link->items[i], device->step.cc1->output) != 0) {
            hash_argument(device, &key, link->items[i]);
        }
    }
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
        device->parsed(device->owner, device, false);
        device->linked(device->owner);
        return;
    }
    char label[LABEL_SIZE];
    (void)snprintf(label, sizeof label, "%s front end", device->step.cc1->processor);
    struct offcut_strv arguments = { 0 };
    offcut_buf_printf(&device->module, "%s.ll", offcut_buf_text(&device->step.prefix));
    offcut_strv_add_each(&arguments, "-emit-llvm", "-disable-llvm-passes", "-o",
                         offcut_buf_text(&device->module), NULL);
    arguments.failed |= device->module.failed;
    enum offcut_step_end end = offcut_step_run(&device->step, label, &arguments);
    tally->jobs_done++;
    if (end != OFFCUT_STEP_ABANDONED)
        device->parsed(device->owner, device, end == OFFCUT_STEP_REJECTED);
    /* A task of its own, so that a waiting front end gets this job slot first. */
    if (end == OFFCUT_STEP_PASSED) {
        device->task =
            (struct offcut_task){ .run = split_module, .owner = device, .priority = OFFCUT_PRIORITY_SPLIT };
        offcut_pool_submit(device->step.launch->pool, &device->task);
    }
    offcut_strv_free(&arguments);
}

void offcut_device_start(struct offcut_device *device)
{
    device->task =
        (struct offcut_task){ .run = run_front_end, .owner = device, .priority = OFFCUT_PRIORITY_FRONT_END };
    device->step.launch->tally.jobs_planned++;
    offcut_pool_submit(device->step.launch->pool, &device->task);
}

void offcut_device_close(struct offcut_device *device)
{
    for (uint32_t i = 0; device->parts && i < device->step.parts; i++) {
        offcut_buf_free(&device->parts[i].patches);
        offcut_buf_free(&device->parts[i].log);
    }
    free(device->parts);
    for (struct offcut_device_batch *batch; (batch = device->batches); free(batch))
        device->batches = batch->next;
    offcut_part_links_free(&device->links);
    offcut_buf_free(&device->module);
    offcut_step_close(&device->step);
}
