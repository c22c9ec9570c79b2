/* A manifest is a record (cache/record.h) of items, each a kind and a path; a file that was read is followed
 * by its stamp and digest. An equal stamp saves reading the file again. */
#include "cache/inputs/manifest.h"

#include "base/file.h"
#include "cache/inputs/header_search.h"
#include "cache/record.h"

#include <inttypes.h>
#include <stdio.h>

/* After the values of offcut_path_kind, which stand for a place that was only looked at. */
enum { ITEM_READ = OFFCUT_PATH_FILE + 1, ITEM_TIMED };

struct maker {
    struct offcut_files *files;
    const struct offcut_reported *reported;
    struct offcut_header_search search;
    struct offcut_recheck recheck;
    struct offcut_set read; /* paths already in the manifest */
    struct offcut_buf *out;
};

static void note_change(struct maker *self, const char *path)
{
    if (!self->recheck.changed.text[0])
        offcut_error_set(&self->recheck.changed, OFFCUT_EIO, "%s changed during the compile", path);
}

static struct offcut_span digest_bytes(const struct offcut_known_file *file)
{
    return (struct offcut_span){ (const char *)file->digest.bytes, sizeof file->digest.bytes };
}

static void add_item(struct offcut_buf *out, uint64_t kind, const char *path)
{
    offcut_record_add_number(out, kind);
    offcut_record_add(out, offcut_span_of(path));
}

/* Two changes within one tick of the clock can leave one stamp, so a file that new is not trusted either. */
static const struct offcut_known_file *add_read_file(struct maker *self, const char *path, bool scanned)
{
    const struct offcut_known_file *file = offcut_files_get(self->files, path, scanned);
    struct offcut_stamp stamp;
    if (offcut_recheck_path(&self->recheck, path, &stamp) != OFFCUT_PATH_FILE || !file ||
        !offcut_stamp_equal(&stamp, &file->stamp) || offcut_stamp_since(&stamp, self->reported->started)) {
        note_change(self, path);
        return NULL;
    }
    const uint64_t fields[] = { stamp.device, stamp.inode, stamp.size, stamp.modified, stamp.changed };
    offcut_set_add(&self->read, offcut_span_of(path));
    add_item(self->out, ITEM_READ, path);
    for (size_t i = 0; i < OFFCUT_COUNT(fields); i++)
        offcut_record_add_number(self->out, fields[i]);
    offcut_record_add(self->out, digest_bytes(file));
    return file;
}

static bool visit(void *owner, const char *path)
{
    struct maker *self = owner;
    if (offcut_set_has(&self->read, offcut_span_of(path)))
        return true;
    struct offcut_stamp stamp;
    enum offcut_path_kind kind = offcut_recheck_path(&self->recheck, path, &stamp);
    if (kind == OFFCUT_PATH_FILE && self->search.inputs->reports_loosely)
        (void)add_read_file(self, path, false);
    else
        add_item(self->out, kind, path);
    return kind != OFFCUT_PATH_ABSENT;
}

/* A macro such as FMT_HAS_INCLUDE(x) is one more operator to look for, in every file. */
static void scan_for_wrappers(struct maker *self)
{
    const struct offcut_strv *files = self->reported->files, *wrappers = &self->search.wrappers.list;
    struct offcut_buf text = { 0 };
    for (size_t known = 0; known < wrappers->count;) {
        known = wrappers->count;
        offcut_header_search_take_command(&self->search);
        for (size_t i = 0; i < files->count; i++) {
            const struct offcut_scan *scan = offcut_files_scan(self->files, files->items[i]);
            struct offcut_error ignored;
            struct offcut_stamp stamp;
            if (scan && !offcut_scan_may_use(scan, wrappers))
                continue;
            offcut_buf_resize(&text, 0);
            if (!offcut_file_read(files->items[i], &text, &ignored))
                note_change(self, files->items[i]);
            offcut_header_search_take_text(&self->search, files->items[i], offcut_buf_span(&text));
            (void)offcut_recheck_path(&self->recheck, files->items[i], &stamp);
        }
    }
    offcut_buf_free(&text);
}

static void make(struct maker *self)
{
    struct offcut_header_search *search = &self->search;
    const struct offcut_reported *reported = self->reported;
    for (size_t i = 0; i < search->inputs->named_files.count; i++)
        (void)add_read_file(self, search->inputs->named_files.items[i], false);
    for (size_t i = 0; i < reported->files->count; i++) {
        const struct offcut_known_file *file = add_read_file(self, reported->files->items[i], true);
        if (file)
            offcut_header_search_take_scan(search, reported->files->items[i], &file->scan);
    }
    offcut_header_search_take_command(search);
    scan_for_wrappers(self);
    if (!search->inputs->reports_loosely) {
        offcut_header_search_take_found(search, reported->files);
    } else {
        offcut_set_extend(&search->names, reported->names);
        for (size_t i = 0; i < reported->paths->count; i++)
            offcut_header_search_try(search, offcut_span_of(""), reported->paths->items[i]);
    }
    offcut_header_search_run(search);
}

bool offcut_manifest_make(struct offcut_snapshot *snapshot, const struct offcut_inputs *inputs,
                          const struct offcut_reported *reported, struct offcut_buf *out,
                          struct offcut_error *err)
{
    struct offcut_arena *arena = snapshot->files->arena;
    struct maker self = { snapshot->files, reported, offcut_header_search_in(arena, inputs, visit, &self),
                          .read.list.arena = arena, .out = out };
    offcut_recheck_open(&self.recheck, snapshot);
    make(&self);
    bool ok = offcut_recheck_close(&self.recheck, err);
    if (self.search.obstacle.text[0])
        *err = self.search.obstacle;
    return ok && !self.search.obstacle.text[0] && offcut_buf_ok(out, err);
}

void offcut_manifest_add_time(const char *path, struct offcut_buf *manifest)
{
    struct offcut_stamp stamp = offcut_stamp_at(path);
    add_item(manifest, ITEM_TIMED, path);
    offcut_record_add_number(manifest, stamp.modified);
    offcut_record_add_number(manifest, stamp.size);
}

static bool has_same_time(const char *path, struct offcut_record_reader *in)
{
    struct offcut_stamp now = offcut_stamp_at(path);
    return offcut_record_number(in) == now.modified && offcut_record_number(in) == now.size;
}

/* Equal contents are not all. "#pragma once" takes two paths for one file if they have one inode or, with
 * GCC, the same contents and time; and GCC reports real paths. So the paths must fall into the same groups.
 */
struct grouping {
    struct offcut_set then, now, pairs;
};

static void add_to_groups(struct grouping *self, uint64_t then_a, uint64_t then_b, uint64_t now_a,
                          uint64_t now_b)
{
    enum { HALF = 32 };
    char pair[2 * HALF + 1];
    (void)snprintf(pair, sizeof pair, "%016" PRIx64 "%016" PRIx64 "%016" PRIx64 "%016" PRIx64, then_a, then_b,
                   now_a, now_b);
    offcut_set_add(&self->then, (struct offcut_span){ pair, HALF });
    offcut_set_add(&self->now, offcut_span_of(pair + HALF));
    offcut_set_add(&self->pairs, offcut_span_of(pair));
}

static bool groups_match(const struct grouping *self)
{
    return self->then.list.count == self->pairs.list.count && self->now.list.count == self->pairs.list.count;
}

struct checker {
    struct offcut_files *files;
    bool has_new_stamps, groups;
    struct grouping by_inode, by_time;
};

static bool is_unchanged(struct checker *self, const char *path, struct offcut_record_reader *in)
{
    struct offcut_stamp then, now;
    uint64_t *fields[] = { &then.device, &then.inode, &then.size, &then.modified, &then.changed };
    for (size_t i = 0; i < OFFCUT_COUNT(fields); i++)
        *fields[i] = offcut_record_number(in);
    struct offcut_span digest = offcut_record_bytes(in);
    if (offcut_path_look(path, &now) != OFFCUT_PATH_FILE)
        return false;
    if (self->groups) {
        uint64_t contents = offcut_checksum(digest);
        add_to_groups(&self->by_inode, then.device, then.inode, now.device, now.inode);
        add_to_groups(&self->by_time, contents, then.modified / OFFCUT_SECOND, contents,
                      now.modified / OFFCUT_SECOND);
    }
    if (offcut_stamp_equal(&then, &now))
        return true;
    self->has_new_stamps = true;
    const struct offcut_known_file *file =
        then.size == now.size ? offcut_files_get(self->files, path, false) : NULL;
    return file && offcut_span_equal(digest, digest_bytes(file));
}

static bool check(struct checker *self, struct offcut_span manifest)
{
    struct offcut_record_reader in = { .rest = manifest };
    bool holds = true;
    while (holds && in.rest.size && !in.failed) {
        uint64_t kind = offcut_record_number(&in);
        const char *path = offcut_record_bytes(&in).data;
        struct offcut_stamp stamp;
        holds = kind == ITEM_READ    ? is_unchanged(self, path, &in)
                : kind == ITEM_TIMED ? has_same_time(path, &in)
                                     : offcut_path_look(path, &stamp) == kind;
    }
    return holds && !in.failed;
}

bool offcut_manifest_holds(struct offcut_files *files, struct offcut_span manifest)
{
    const struct offcut_set empty = { .list.arena = files->arena };
    struct checker self = { files, .by_inode = { empty, empty, empty }, .by_time = { empty, empty, empty } };
    bool holds = check(&self, manifest);
    if (!holds || !self.has_new_stamps)
        return holds;
    self.groups = true;
    return check(&self, manifest) && groups_match(&self.by_inode) && groups_match(&self.by_time) &&
           !files->arena->failed;
}
