#include "repack/input.h"

#include "format/archive.h"
#include "repack/audit.h"
#include "repack/locate.h"
#include "repack/members.h"
#include "repack/output.h"
#include "repack/rebuild.h"
#include "repack/warn.h"
#include "repack/workers.h"

#include <stdlib.h>

enum { MAX_MEMBER_NAME = 200, COMPARE_STEP = 16 << 20 };
/* What a container may gain in being rewritten: a page for each of 4096 entries, and their names. */
enum { MAX_PADDING = 32 << 20 };

struct tasks {
    struct offcut_repack_task *items;
    size_t count, capacity;
};

/* Puts the member's name, if there is one, before the error. */
static bool fail_in(const struct offcut_input_file *file, struct offcut_error *err)
{
    int size = file->member.size < MAX_MEMBER_NAME ? (int)file->member.size : MAX_MEMBER_NAME;
    return size && offcut_fail(err, err->code, "%.*s: %s", size, file->member.data, err->text);
}

static bool fail_at(const struct offcut_input_file *file, const struct offcut_slot *slot,
                    struct offcut_error *err)
{
    if (slot->bytes.data != file->bytes.data)
        offcut_error_set(err, err->code, "the container at byte %zu: %s",
                         (size_t)(slot->bytes.data - file->bytes.data), err->text);
    return fail_in(file, err);
}

static bool add_file(struct offcut_input *input, struct offcut_member member, uint64_t limit,
                     struct offcut_error *err)
{
    struct offcut_input_file *files =
        offcut_grow(input->files, &input->capacity, input->count + 1, sizeof *files);
    if (!files)
        return offcut_fail_memory(err);
    input->files = files;
    struct offcut_input_file *file = &files[input->count++];
    *file = (struct offcut_input_file){ .bytes = member.bytes };
    bool ok = !offcut_input_file_detect(member.bytes) ||
              offcut_input_file_read(member.bytes, limit, &input->allowance, file, err);
    file->member = member.name;
    offcut_view_release(input->view, member.bytes);
    return ok || fail_in(file, err);
}

bool offcut_input_read(const struct offcut_view *view, uint64_t limit, struct offcut_input *out,
                       struct offcut_error *err)
{
    *out = (struct offcut_input){ .view = view, .is_archive = offcut_archive_detect(view->bytes) };
    out->allowance = limit + OFFCUT_MAX_RATIO * view->bytes.size;
    if (!view->bytes.size)
        return offcut_fail(err, OFFCUT_EFORMAT, "the file is empty");
    if (!out->is_archive && !offcut_input_file_detect(view->bytes))
        return offcut_fail(err, OFFCUT_EFORMAT, "not a fat binary, device code, an ELF file or an archive");
    if (!out->is_archive)
        return add_file(out, (struct offcut_member){ .bytes = view->bytes }, limit, err);
    struct offcut_archive archive = offcut_archive_open(view->bytes);
    if (archive.thin)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "a thin archive only names its members; repack those");
    for (struct offcut_member member;;) {
        if (!offcut_archive_next(&archive, &member, err))
            return false;
        if (!member.name.data)
            return true;
        if (!add_file(out, member, limit, err))
            return false;
    }
}

/* A task for each slot that may be rewritten, or that was made from one. */
static bool list_tasks(const struct offcut_input *input, bool read_back, struct tasks *tasks,
                       struct offcut_error *err)
{
    for (size_t i = 0; i < input->count; i++) {
        const struct offcut_input_file *file = &input->files[i];
        for (size_t site = 0; site < file->site_count; site++) {
            for (size_t k = 0; k < file->sites[site].count; k++) {
                struct offcut_slot *slot = &file->sites[site].slots[k];
                if (read_back ? !slot->origin : slot->hold != OFFCUT_HOLD_NONE)
                    continue;
                struct offcut_repack_task *items =
                    offcut_grow(tasks->items, &tasks->capacity, tasks->count + 1, sizeof *items);
                if (!items)
                    return offcut_fail_memory(err);
                tasks->items = items;
                items[tasks->count++] = (struct offcut_repack_task){ slot, file, slot->weight, 0 };
            }
        }
    }
    return true;
}

struct stage {
    const struct offcut_repack_options *options;
    const struct offcut_view *input, *output;
};

static bool repack_slot(const struct offcut_repack_task *task, const void *context, struct offcut_error *err)
{
    const struct stage *stage = context;
    struct offcut_slot *slot = task->subject;
    bool ok = offcut_container_repack(slot->bytes, stage->options, &slot->repacked, err);
    offcut_view_release(stage->input, slot->bytes);
    return ok || fail_at(task->owner, slot, err);
}

static bool repack_slots(const struct offcut_input *input, const struct offcut_repack_options *options,
                         struct offcut_repack_result *result, struct offcut_error *err)
{
    struct tasks tasks = { 0 };
    struct stage stage = { options, input->view, NULL };
    bool ok = list_tasks(input, false, &tasks, err) &&
              offcut_workers_run(tasks.items, tasks.count, repack_slot, &stage, "repacking", options, err);
    for (size_t i = 0; ok && i < tasks.count; i++) {
        const struct offcut_slot *slot = tasks.items[i].subject;
        result->containers++;
        result->changed += slot->repacked.changed;
        result->traits |= slot->repacked.traits;
    }
    free(tasks.items);
    return ok;
}

/* A container that stays as it is asks as much of the runtime as any. */
static unsigned traits_of_held(const struct offcut_input_file *file, uint64_t limit)
{
    unsigned traits = 0;
    for (const struct offcut_site *site = file->sites; site < file->sites + file->site_count; site++) {
        for (size_t i = 0; i < site->count; i++) {
            struct offcut_repacked same = { 0 };
            struct offcut_error ignored;
            if (site->slots[i].hold && site->slots[i].hold != OFFCUT_HOLD_UNKNOWN &&
                offcut_container_repack(site->slots[i].bytes,
                                        &(struct offcut_repack_options){ .limit = limit }, &same, &ignored))
                traits |= same.traits;
            offcut_buf_free(&same.bytes);
        }
    }
    return traits;
}

/* The bitcode in these sections is kept or dropped, and never rewritten. */
static bool select_bundled(const struct offcut_input_file *file, const struct offcut_repack_options *options,
                           struct offcut_repack_result *result, struct offcut_error *err)
{
    if (!file->bundled_count)
        return true;
    if (!offcut_select(file->bundled_choices, file->bundled_count, options, &result->traits, err))
        return fail_in(file, err);
    bool changed = false;
    for (size_t i = 0; i < file->bundled_count; i++)
        changed |= !file->bundled_choices[i].keep;
    result->containers++;
    result->changed += changed;
    result->traits |= options->strip_debug ? OFFCUT_HAS_UNSTRIPPED : 0;
    result->traits |= offcut_wants_compression(options) ? OFFCUT_HAS_UNCOMPRESSED : 0;
    return true;
}

static bool rebuild_archive(const struct offcut_input *input, struct offcut_pieces *out,
                            struct offcut_fit_losses *losses, struct offcut_error *err)
{
    struct offcut_new_member *members = calloc(input->count + 1, sizeof *members);
    if (!members)
        return offcut_fail_memory(err);
    size_t count = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < input->count; i++) {
        struct offcut_input_file *file = &input->files[i];
        members[count].old = file->bytes;
        ok = offcut_rebuild(file, &members[count].contents, losses, err) || fail_in(file, err);
        if (file->changed)
            count++;
        else
            offcut_pieces_free(&members[count].contents);
    }
    ok = ok && offcut_members_replace(input->view->bytes, members, count, out, err);
    for (size_t i = 0; i < count; i++)
        offcut_pieces_free(&members[i].contents);
    free(members);
    return ok;
}

bool offcut_fail_unexamined(const struct offcut_strv *warnings, struct offcut_error *err)
{
    struct offcut_buf text = { 0 };
    for (size_t i = 0; i < warnings->count && text.size < sizeof err->text; i++)
        offcut_buf_printf(&text, "; %s", warnings->items[i]);
    offcut_error_set(err, OFFCUT_EUNSUPPORTED, "none of its device code can be repacked%s",
                     offcut_buf_text(&text));
    offcut_buf_free(&text);
    return false;
}

bool offcut_input_repack(struct offcut_input *input, const struct offcut_repack_options *options,
                         struct offcut_pieces *out, struct offcut_repack_result *result,
                         struct offcut_error *err)
{
    *result = (struct offcut_repack_result){ .size_before = input->view->bytes.size };
    for (size_t i = 0; i < input->count; i++) {
        if (!select_bundled(&input->files[i], options, result, err))
            return false;
        offcut_warn_unexamined(&input->files[i], input->view, &result->warnings);
    }
    if (!repack_slots(input, options, result, err))
        return false;
    if (!result->containers && result->warnings.count)
        return offcut_fail_unexamined(&result->warnings, err);
    for (size_t i = 0; i < input->count; i++)
        result->traits |= traits_of_held(&input->files[i], options->limit);
    struct offcut_fit_losses losses = { 0 };
    if (!(input->is_archive ? rebuild_archive(input, out, &losses, err)
                            : offcut_rebuild(input->files, out, &losses, err)))
        return false;
    offcut_warn_shortfalls(result->traits, &losses, &result->warnings);
    result->size_after = out->size;
    return offcut_pieces_ok(out, err) && offcut_strv_ok(&result->warnings, err);
}

static bool same_bytes(const struct stage *stage, struct offcut_span was, struct offcut_span is)
{
    bool same = was.size == is.size;
    for (size_t at = 0; same && at < was.size; at += COMPARE_STEP) {
        size_t size = was.size - at < COMPARE_STEP ? was.size - at : COMPARE_STEP;
        same = memcmp(was.data + at, is.data + at, size) == 0;
        offcut_view_release(stage->input, (struct offcut_span){ was.data + at, size });
        offcut_view_release(stage->output, (struct offcut_span){ is.data + at, size });
    }
    return same;
}

static bool verify_slot(const struct offcut_repack_task *task, const void *context, struct offcut_error *err)
{
    const struct stage *stage = context;
    const struct offcut_slot *slot = task->subject, *origin = slot->origin;
    struct offcut_fingerprint found;
    bool same;
    if (!origin->repacked.changed) {
        same = same_bytes(stage, origin->bytes, slot->bytes);
    } else {
        if (!offcut_container_fingerprint(slot->bytes, stage->options->limit + MAX_PADDING, &found, err))
            return fail_at(task->owner, slot, err);
        same = memcmp(&found, &origin->repacked.fingerprint, sizeof found) == 0;
        offcut_view_release(stage->output, slot->bytes);
    }
    if (same)
        return true;
    offcut_error_set(err, OFFCUT_EUNSUPPORTED, "its device code differs");
    return fail_at(task->owner, slot, err);
}

static bool audit_files(const struct offcut_input *before, const struct offcut_input *after,
                        const struct stage *stage, struct offcut_error *err)
{
    if (before->is_archive != after->is_archive || before->count != after->count)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "its members have changed");
    if (before->is_archive && !offcut_members_match(before->view->bytes, after->view->bytes, err))
        return false;
    for (size_t i = 0; i < before->count; i++) {
        const struct offcut_input_file *was = &before->files[i];
        struct offcut_input_file *is = &after->files[i];
        bool ok = was->changed ? offcut_audit(was, is, err)
                               : same_bytes(stage, was->bytes, is->bytes) ||
                                     offcut_fail(err, OFFCUT_EUNSUPPORTED, "its bytes differ");
        offcut_view_release(stage->input, was->bytes);
        offcut_view_release(stage->output, is->bytes);
        if (!ok)
            return fail_in(was, err);
    }
    return true;
}

bool offcut_input_verify(const struct offcut_input *input, const struct offcut_view *written,
                         const struct offcut_repack_options *options, struct offcut_error *err)
{
    struct stage stage = { options, input->view, written };
    bool changed = false;
    for (size_t i = 0; i < input->count; i++)
        changed |= input->files[i].changed;
    if (!changed)
        return same_bytes(&stage, input->view->bytes, written->bytes) ||
               offcut_fail(err, OFFCUT_EUNSUPPORTED, "its bytes differ");
    struct offcut_input after;
    struct tasks tasks = { 0 };
    bool ok = offcut_input_read(written, INT64_MAX, &after, err) && audit_files(input, &after, &stage, err) &&
              list_tasks(&after, true, &tasks, err) &&
              offcut_workers_run(tasks.items, tasks.count, verify_slot, &stage, "checking", options, err);
    free(tasks.items);
    offcut_input_free(&after);
    return ok;
}

bool offcut_input_devices(const struct offcut_input *input, uint64_t limit, struct offcut_set *devices,
                          struct offcut_error *err)
{
    struct tasks tasks = { 0 };
    bool ok = list_tasks(input, false, &tasks, err);
    for (size_t i = 0; ok && i < tasks.count; i++) {
        const struct offcut_slot *slot = tasks.items[i].subject;
        ok = offcut_container_devices(slot->bytes, limit, devices, err) ||
             fail_at(tasks.items[i].owner, slot, err);
        offcut_view_release(input->view, slot->bytes);
    }
    for (size_t i = 0; i < input->count; i++)
        offcut_select_devices(input->files[i].bundled_choices, input->files[i].bundled_count, devices);
    free(tasks.items);
    return ok && offcut_strv_ok(&devices->list, err);
}

void offcut_input_free(struct offcut_input *input)
{
    for (size_t i = 0; i < input->count; i++)
        offcut_input_file_free(&input->files[i]);
    free(input->files);
    *input = (struct offcut_input){ 0 };
}
