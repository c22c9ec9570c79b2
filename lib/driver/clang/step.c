#include "driver/clang/step.h"

#include "base/file.h"
#include "cache/inputs/depfile.h"
#include "cache/inputs/manifest.h"
#include "cache/inputs/own_headers.h"
#include "cache/record.h"
#include "driver/clang/heap.h"

void offcut_step_open(struct offcut_step *step, struct offcut_launch *launch, const struct offcut_cc1 *cc1,
                      size_t number)
{
    *step = (struct offcut_step){ .launch = launch, .cc1 = cc1, .cacheable = launch->store.dir != NULL };
    offcut_buf_printf(&step->prefix, "%s/step%zu", launch->scratch.data, number);
}

void offcut_step_forgo_cache(struct offcut_step *step, const struct offcut_error *why)
{
    if (!step->cacheable)
        return;
    step->cacheable = false;
    offcut_launch_note_uncacheable(step->launch, why);
}

static bool make_key(struct offcut_step *step, struct offcut_hash *key, struct offcut_error *err)
{
    const struct offcut_cc1 *cc1 = step->cc1;
    if (cc1->uncacheable)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "the effect of %s on header search is not tracked",
                           cc1->uncacheable);
    if (!offcut_launch_key_source(step->launch, cc1->source, key, err))
        return false;
    for (size_t i = 1; i < cc1->front_end.count; i++)
        offcut_hash_text(key, "front end", cc1->front_end.items[i]);
    offcut_hash_number(key, "omits system headers", step->omits_system_headers);
    step->key = offcut_hash_end(key);
    return true;
}

static bool restore(struct offcut_step *step, struct offcut_span entry)
{
    struct offcut_record_reader in = { .rest = entry };
    struct offcut_span manifest = offcut_record_bytes(&in), out = offcut_record_bytes(&in);
    struct offcut_span log = offcut_record_bytes(&in), result = offcut_record_bytes(&in);
    uint64_t parts = offcut_record_number(&in);
    if (in.failed || !offcut_manifest_holds(&step->launch->files, manifest))
        return false;
    step->parts = (uint32_t)parts;
    offcut_buf_add_span(&step->out, out);
    offcut_buf_add_span(&step->log, log);
    offcut_buf_add_span(&step->result, result);
    while (in.rest.size && !in.failed)
        offcut_set_add(&step->dependencies, offcut_record_bytes(&in));
    if (!in.failed && !step->out.failed && !step->log.failed && !step->result.failed &&
        !step->dependencies.list.failed)
        return true;
    offcut_step_restart(step);
    return false;
}

bool offcut_step_look_up(struct offcut_step *step, struct offcut_hash key)
{
    struct offcut_error why;
    step->launch->tally.steps++;
    if (step->cacheable && !make_key(step, &key, &why))
        offcut_step_forgo_cache(step, &why);
    if (!step->cacheable)
        return false;
    double start = offcut_now();
    struct offcut_buf entry = { 0 };
    bool hit =
        offcut_store_get(&step->launch->store, &step->key, &entry) && restore(step, offcut_buf_span(&entry));
    offcut_buf_free(&entry);
    step->launch->tally.steps_cached += hit;
    offcut_pool_note(step->launch->pool, "look up step", start);
    return hit;
}

static bool read_depfile(const char *depfile, struct offcut_set *out, struct offcut_error *err)
{
    struct offcut_buf text = { 0 };
    bool ok = offcut_file_read(depfile, &text, err);
    offcut_depfile_parse(offcut_buf_span(&text), out);
    offcut_buf_free(&text);
    return ok && offcut_strv_ok(&out->list, err);
}

static bool ask_for_own_headers(struct offcut_step *step, const char *depfile, struct offcut_error *err)
{
    struct offcut_strv argv = { 0 };
    struct offcut_buf log = { 0 };
    offcut_strv_extend(&argv, &step->cc1->front_end);
    offcut_strv_add_each(&argv, "-Eonly", "-w", "-dependency-file", depfile, "-MT", "step", NULL);
    struct offcut_command command = { .argv = &argv, .out = &log, .log = &log };
    offcut_set_free(&step->dependencies);
    bool ok = (offcut_launch_job(step->launch, "list own headers", &command, OFFCUT_REASON_JOB_FAILED) ||
               offcut_fail(err, OFFCUT_ETOOL, "the preprocessor failed")) &&
              read_depfile(depfile, &step->dependencies, err);
    offcut_strv_free(&argv);
    offcut_buf_free(&log);
    return ok;
}

static bool read_dependencies(struct offcut_step *step, const char *depfile, struct offcut_error *err)
{
    if (!read_depfile(depfile, &step->files, err))
        return false;
    if (!step->omits_system_headers)
        return read_depfile(depfile, &step->dependencies, err);
    if (!offcut_own_headers(&step->launch->files, &step->cc1->inputs, &step->files.list, &step->dependencies))
        return ask_for_own_headers(step, depfile, err);
    return offcut_strv_ok(&step->dependencies.list, err);
}

void offcut_step_record_inputs(struct offcut_step *step)
{
    if (!step->cacheable)
        return;
    double start = offcut_now();
    struct offcut_error why;
    struct offcut_reported reported = { .files = &step->files.list, .started = step->started };
    if (!offcut_manifest_make(&step->launch->snapshot, &step->cc1->inputs, &reported, &step->manifest, &why))
        offcut_step_forgo_cache(step, &why);
    offcut_pool_note(step->launch->pool, "record inputs", start);
}

enum offcut_step_end offcut_step_run(struct offcut_step *step, const char *label,
                                     const struct offcut_strv *arguments)
{
    struct offcut_strv argv = { 0 }, env = { 0 };
    struct offcut_buf depfile = { 0 };
    offcut_buf_printf(&depfile, "%s.d", offcut_buf_text(&step->prefix));
    offcut_strv_extend(&argv, &step->cc1->front_end);
    offcut_strv_extend(&argv, arguments);
    /* clang 19 and later ask only the host job for dependencies, and so miss headers of device code. */
    offcut_strv_add_each(&argv, "-dependency-file", offcut_buf_text(&depfile), "-MT", "step",
                         "-sys-header-deps", NULL);
    offcut_heap_add_settings(&env);
    argv.failed |= depfile.failed || step->prefix.failed;

    struct offcut_command command = { .argv = &argv, .env = &env, .out = &step->out, .log = &step->log };
    struct offcut_exit result;
    struct offcut_error err;
    if (step->cacheable)
        offcut_launch_take_snapshot(step->launch, &step->cc1->inputs, step->cc1->source);
    step->started = offcut_stamp_clock();
    enum offcut_step_end end = OFFCUT_STEP_ABANDONED;
    enum offcut_reason reason = OFFCUT_REASON_SYSTEM;
    if (offcut_pool_run(step->launch->pool, label, &command, &result, &err) &&
        offcut_buf_ok(&step->out, &err) && offcut_buf_ok(&step->log, &err)) {
        /* Only an error count shows that the source is at fault, not a crash or a full scratch folder. */
        if (result.status == 1 &&
            offcut_span_find(offcut_buf_span(&step->log), " generated when compiling for ") &&
            !offcut_span_find(offcut_buf_span(&step->log), step->launch->scratch.data)) {
            end = OFFCUT_STEP_REJECTED;
        } else if (result.status != 0) {
            reason = OFFCUT_REASON_JOB_FAILED;
            offcut_error_set(&err, OFFCUT_ETOOL, "%s failed with status %d: %s", label, result.status,
                             offcut_buf_text(&step->log));
        } else if (read_dependencies(step, depfile.data, &err)) {
            end = OFFCUT_STEP_PASSED;
        }
    }
    if (end == OFFCUT_STEP_ABANDONED)
        (void)offcut_launch_give_up(step->launch, reason, &err);
    offcut_strv_free(&argv);
    offcut_strv_free(&env);
    offcut_buf_free(&depfile);
    return end;
}

void offcut_step_store(const struct offcut_step *step)
{
    if (!step->cacheable || step->manifest.size == 0)
        return;
    struct offcut_buf entry = { 0 };
    offcut_record_add(&entry, offcut_buf_span(&step->manifest));
    offcut_record_add(&entry, offcut_buf_span(&step->out));
    offcut_record_add(&entry, offcut_buf_span(&step->log));
    offcut_record_add(&entry, offcut_buf_span(&step->result));
    offcut_record_add_number(&entry, step->parts);
    for (size_t i = 0; i < step->dependencies.list.count; i++)
        offcut_record_add(&entry, offcut_span_of(step->dependencies.list.items[i]));
    if (!entry.failed)
        offcut_store_put(&step->launch->store, &step->key, offcut_buf_span(&entry));
    offcut_buf_free(&entry);
}

void offcut_step_close(struct offcut_step *step)
{
    offcut_buf_free(&step->prefix);
    offcut_step_restart(step);
}

void offcut_step_restart(struct offcut_step *step)
{
    offcut_buf_free(&step->manifest);
    offcut_buf_free(&step->out);
    offcut_buf_free(&step->log);
    offcut_buf_free(&step->result);
    offcut_set_free(&step->files);
    offcut_set_free(&step->dependencies);
}
