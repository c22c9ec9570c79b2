#include "exec/outputs.h"

#include "base/file.h"
#include "cache/record.h"

#include <unistd.h>

#define MOST_MICROSECONDS (UINT64_C(1) << 48) /* years */

void offcut_action_clear(struct offcut_action *self)
{
    offcut_buf_free(&self->out);
    offcut_buf_free(&self->log);
    for (size_t i = 0; i < OFFCUT_ACTION_OUTPUTS; i++)
        offcut_buf_free(&self->files[i]);
    offcut_set_free(&self->dependencies);
    offcut_buf_free(&self->manifest);
    self->has_manifest = false;
    self->parts = self->kernels = 0;
}

/* clang's name for a lambda or an unnamed type has its path, its line and its column. */
void offcut_action_search_for_paths(struct offcut_action *self, struct offcut_span bytes)
{
    static const char *const unnamed[] = { "lambda at ", "struct at ", "union at ",
                                           "class at ",  "enum at ",   "(unnamed at " };
    struct offcut_portability *portability = &self->portability;
    const struct offcut_strv *dirs = &portability->roots.dirs.list;
    for (size_t i = 0; self->cacheable && i < dirs->count; i++)
        if (offcut_span_find(bytes, dirs->items[i]))
            offcut_manifest_tie(&portability->roots, i, &self->ties);
    for (size_t i = 0; self->cacheable && portability->names_lambdas_by_position && i < OFFCUT_COUNT(unnamed);
         i++)
        portability->records_positions |= offcut_span_find(bytes, unnamed[i]) != NULL;
}

/* A line above a caret is quoted from a source. A path in it is the user's text, and must not move. */
static void add_message(struct offcut_action *self, const struct offcut_buf *text, struct offcut_buf *out)
{
    struct offcut_span rest = offcut_buf_span(text), above = { "", 0 };
    for (struct offcut_span line; offcut_span_line(&rest, &line); above = line)
        if (offcut_span_find(line, "^"))
            offcut_action_search_for_paths(self, above);
    struct offcut_buf hidden = { .arena = out->arena };
    offcut_roots_hide(&self->portability.roots, offcut_buf_span(text), &hidden);
    offcut_record_add(out, offcut_buf_span(&hidden));
    offcut_buf_free(&hidden);
}

/* An old file stays, for the compile may fail. Only one so new that a write might leave its stamp is removed.
 */
void offcut_outputs_watch_side_files(struct offcut_action *self)
{
    self->side_stamps.arena = &self->build->arena;
    for (size_t i = 0; i < self->side_files.count; i++) {
        const char *path = self->side_files.items[i];
        struct offcut_stamp stamp = offcut_stamp_at(path);
        if (offcut_stamp_since(&stamp, offcut_stamp_clock()) && offcut_file_is_regular(path) &&
            unlink(path) == 0)
            stamp = (struct offcut_stamp){ 0 };
        offcut_buf_add(&self->side_stamps, &stamp, sizeof stamp);
    }
}

bool offcut_action_wrote(const struct offcut_action *self, const char *path)
{
    struct offcut_stamp now = offcut_stamp_at(path);
    for (size_t i = 0; i < self->side_stamps.size / sizeof now; i++)
        if (strcmp(self->side_files.items[i], path) == 0)
            return offcut_file_is_regular(path) &&
                   memcmp(&now, self->side_stamps.data + i * sizeof now, sizeof now) != 0;
    return false;
}

/* Each is a number, which says whether it was written, and its contents. */
static bool add_side_files(struct offcut_action *self, struct offcut_buf *out)
{
    struct offcut_buf bytes = { .arena = out->arena };
    struct offcut_error ignored;
    for (size_t i = 0; i < self->side_files.count; i++) {
        const char *path = self->side_files.items[i];
        bool was_written = offcut_action_wrote(self, path);
        offcut_buf_resize(&bytes, 0);
        if (was_written && !offcut_file_read(path, &bytes, &ignored))
            return false;
        offcut_action_search_for_paths(self, offcut_buf_span(&bytes));
        offcut_record_add_number(out, was_written);
        offcut_record_add(out, offcut_buf_span(&bytes));
    }
    offcut_buf_free(&bytes);
    return true;
}

bool offcut_outputs_record(struct offcut_action *self, struct offcut_buf *out)
{
    add_message(self, &self->out, out);
    add_message(self, &self->log, out);
    for (size_t i = 0; i < OFFCUT_ACTION_OUTPUTS; i++) {
        offcut_action_search_for_paths(self, offcut_buf_span(&self->files[i]));
        offcut_record_add(out, offcut_buf_span(&self->files[i]));
    }
    offcut_record_add_number(out, (uint64_t)self->kernels << 32 | self->parts);
    if (!add_side_files(self, out))
        return false;
    for (size_t i = 0; i < self->dependencies.list.count; i++) {
        struct offcut_rooted_path path =
            offcut_roots_split(&self->portability.roots, self->dependencies.list.items[i]);
        offcut_record_add_number(out, path.root);
        offcut_record_add(out, offcut_span_of(path.rest));
    }
    double worth = offcut_job_worth(self->job);
    offcut_record_add_number(out, (uint64_t)(1e6 * (worth > self->cpu_seconds ? worth : self->cpu_seconds)));
    return true;
}

struct offcut_span offcut_outputs_first_file(struct offcut_span record)
{
    struct offcut_record_reader in = { .rest = record };
    (void)offcut_record_bytes(&in);
    (void)offcut_record_bytes(&in);
    return offcut_record_bytes(&in);
}

static void read_side_files(const struct offcut_action *self, struct offcut_record_reader *in, bool publishes)
{
    for (size_t i = 0; i < self->side_files.count; i++) {
        bool was_written = offcut_record_number(in);
        struct offcut_span bytes = offcut_record_bytes(in);
        if (was_written && publishes)
            (void)offcut_build_publish(self->build, self->side_files.items[i], bytes);
    }
}

static void read_dependencies(struct offcut_action *self, struct offcut_record_reader *in)
{
    struct offcut_buf path = { .arena = &self->build->arena };
    while (in->rest.size > sizeof(uint64_t) && !in->failed) {
        struct offcut_rooted_path rooted = { .root = offcut_record_number(in) };
        rooted.rest = offcut_record_bytes(in).data;
        if (!(in->failed |= !offcut_roots_join(&self->portability.roots, rooted, &path)))
            offcut_set_add(&self->dependencies, offcut_buf_span(&path));
    }
    offcut_buf_free(&path);
}

bool offcut_outputs_restore(struct offcut_action *self, struct offcut_span record)
{
    const struct offcut_roots *roots = &self->portability.roots;
    struct offcut_record_reader in = { .rest = record };
    bool shown = offcut_roots_show(roots, offcut_record_bytes(&in), &self->out) &&
                 offcut_roots_show(roots, offcut_record_bytes(&in), &self->log);
    for (size_t i = 0; i < OFFCUT_ACTION_OUTPUTS; i++)
        offcut_buf_add_span(&self->files[i], offcut_record_bytes(&in));
    uint64_t counts = offcut_record_number(&in);
    self->parts = (uint32_t)counts;
    self->kernels = (uint32_t)(counts >> 32);
    struct offcut_record_reader side_files = in;
    read_side_files(self, &in, false);
    read_dependencies(self, &in);
    uint64_t microseconds = in.rest.size ? offcut_record_number(&in) : 0;
    in.failed |= microseconds > MOST_MICROSECONDS;
    if (!(self->cached = shown && !in.failed && (!self->accept || self->accept(self->owner)))) {
        offcut_action_clear(self);
        return false;
    }
    read_side_files(self, &side_files, true);
    offcut_build_note_saving(self->build, (double)microseconds / 1e6);
    struct offcut_tally *tally = &self->build->tally;
    tally->steps_cached += (self->flags & OFFCUT_ACTION_IS_STEP) != 0;
    tally->parts += self->parts;
    tally->kernels_cached += self->kernels;
    tally->parts_cached += self->parts + ((self->flags & OFFCUT_ACTION_IS_PART) != 0);
    return true;
}
