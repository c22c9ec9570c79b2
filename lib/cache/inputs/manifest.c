/* Making a manifest. See manifest_item.h for its format.
 *
 * A path is filed under the deepest root that it lies in. If the preprocessor got to it from another root, or
 * by an absolute name, that is right only while the two lie to each other as they do now, and a tie says so.
 */
#include "cache/inputs/manifest.h"

#include "base/file.h"
#include "cache/inputs/header_search.h"
#include "cache/inputs/manifest_item.h"

#include <stdlib.h>

struct maker {
    struct offcut_files *files;
    const struct offcut_portability *portability;
    const struct offcut_reported *reported;
    struct offcut_header_search search;
    struct offcut_recheck recheck;
    struct offcut_set read; /* paths already in the manifest */
    struct offcut_set ties, read_roots;
    struct offcut_file_groups groups;
    const char *real_source;
    struct offcut_buf *out;
};

static void note_change(struct maker *self, const char *path)
{
    if (!self->recheck.changed.text[0])
        offcut_error_set(&self->recheck.changed, OFFCUT_EIO, "%s changed during the compile", path);
}

/* A project may pass its own folders with -isystem. Those of toolchains are large and never edited, so they
 * are not worth the digests. A wrong guess costs only time. */
static bool may_be_of_project(const struct maker *self, const char *dir)
{
    if (*dir != '/')
        return true;
    struct offcut_span top = { dir, 1 + strcspn(dir + 1, "/") + 1 };
    return !offcut_span_is(top, "/usr/") && !offcut_span_is(top, "/opt/") &&
           strncmp(self->real_source, dir, top.size) == 0 &&
           offcut_set_has(&self->portability->roots.dirs, (struct offcut_span){ dir, strlen(dir) - 1 });
}

static bool is_own(const struct maker *self, const char *path)
{
    const struct offcut_strv *dirs = &self->search.inputs->system_dirs.list;
    const char *source = self->portability->roots.source;
    for (size_t i = 0; !(source && strcmp(path, source) == 0) && i < dirs->count; i++)
        if (offcut_starts(path, dirs->items[i]) && !may_be_of_project(self, dirs->items[i]))
            return false;
    return true;
}

static void allow_leeway(const struct maker *self, const char *path, const struct offcut_known_file *file,
                         struct offcut_manifest_item *item)
{
    bool keeps_layout = self->portability->warns_of_layout;
    if (self->portability->ignores_comments && offcut_files_tokens(self->files, path, keeps_layout) == file &&
        file->tokens[keeps_layout].known) {
        item->number = OFFCUT_LEEWAY_POSITIONS;
        item->tokens = file->tokens[keeps_layout];
    }
}

enum file_role {
    NAMED,
    FOUND,
    INCLUDED
}; /* by an option, which the key has as it is; by a search; and read */

/* Two changes within one tick of the clock can leave one stamp, so a file that new is not trusted either. */
static const struct offcut_known_file *add_read_file(struct maker *self, const char *path,
                                                     enum file_role role)
{
    const struct offcut_roots *roots = &self->portability->roots;
    bool own = role != NAMED && is_own(self, path);
    const struct offcut_known_file *file =
        (own ? offcut_files_get : offcut_files_sum)(self->files, path, role == INCLUDED);
    struct offcut_stamp stamp;
    if (offcut_recheck_path(&self->recheck, path, &stamp) != OFFCUT_PATH_FILE || !file ||
        !offcut_stamp_equal(&stamp, &file->stamp) || offcut_stamp_since(&stamp, self->reported->started)) {
        note_change(self, path);
        return NULL;
    }
    struct offcut_manifest_item item = { OFFCUT_ITEM_READ, { 0, path }, .stamp = stamp, .sum = file->sum };
    if (role != NAMED) {
        item.path = offcut_roots_split(roots, path);
        offcut_set_add(&self->read, offcut_span_of(path));
    }
    if (own) {
        item.kind = OFFCUT_ITEM_OWN;
        item.digest = file->digest;
        allow_leeway(self, path, file, &item);
    }
    if (item.path.root)
        offcut_set_add(&self->read_roots, offcut_span_between(path, item.path.rest));
    offcut_file_groups_add(&self->groups, &stamp, &file->sum);
    offcut_item_write(&item, self->out);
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
        (void)add_read_file(self, path, FOUND);
    else
        offcut_item_write(&(struct offcut_manifest_item){ kind,
                                                          offcut_roots_split(&self->portability->roots, path),
                                                          .number = 0 },
                          self->out);
    return kind != OFFCUT_PATH_ABSENT;
}

static void tie_if_crossing(void *owner, const char *path, size_t dir_size)
{
    struct maker *self = owner;
    const struct offcut_roots *roots = &self->portability->roots;
    struct offcut_rooted_path deepest = offcut_roots_split(roots, path);
    if (!deepest.root || (size_t)(deepest.rest - path) <= dir_size)
        return;
    struct offcut_arena *arena = self->files->arena;
    const char *dir = offcut_arena_printf(arena, "%.*s", (int)dir_size, path),
               *root = roots->dirs.list.items[deepest.root - 1];
    struct offcut_rooted_path from = offcut_roots_split(roots, dir);
    size_t from_size = (size_t)(from.rest - dir);
    if (offcut_set_add(&self->ties, offcut_span_of(offcut_arena_printf(arena, "%zu %s", from_size, root))))
        offcut_item_write(&(struct offcut_manifest_item){ OFFCUT_ITEM_TIE,
                                                          { from.root, root + from_size },
                                                          .number = deepest.root },
                          self->out);
}

/* "#include MACRO" may have had an absolute name. */
static void tie_computed_names(struct maker *self, const struct offcut_scan *scan)
{
    for (size_t i = 0; scan && i < scan->guesses.count; i++)
        tie_if_crossing(self, scan->guesses.items[i], 0);
    for (size_t i = 0; scan && i < scan->aliases.count; i++) {
        const char *value = strchr(scan->aliases.items[i], '=');
        tie_if_crossing(self, value ? value + 1 : "", 0);
    }
}

static void add_root_item(const struct offcut_roots *roots, size_t index, uint64_t kind,
                          struct offcut_buf *out)
{
    offcut_item_write(
        &(struct offcut_manifest_item){ kind, { 0, roots->dirs.list.items[index] }, .number = index + 1 },
        out);
}

/* With any prefix map, clang drops "./" and a second '/' from every __FILE__, and then no search finds the
 * root. */
static bool may_be_respelt(const struct offcut_roots *roots, const char *dir)
{
    return roots->maps.count &&
           (strstr(dir, "//") || strstr(dir, "/./") || strcmp(offcut_path_name(dir), ".") == 0);
}

/* Only the files that were read can have had their names in __FILE__. */
static void tie_roots(const struct maker *self)
{
    const struct offcut_roots *roots = &self->portability->roots;
    const struct offcut_reach *reach = self->reported->reach;
    for (size_t i = 0; i < roots->dirs.list.count; i++) {
        const char *dir = roots->dirs.list.items[i];
        if (!offcut_set_has(&self->read_roots, offcut_span_of(dir)))
            continue;
        bool is_renamed = offcut_roots_is_renamed(roots, dir, OFFCUT_PATHS_IN_MACROS);
        if ((reach && (reach->is_unknown || offcut_set_has(&reach->dirs, offcut_span_of(dir)))) ||
            (!is_renamed && may_be_respelt(roots, dir)))
            add_root_item(roots, i, OFFCUT_ITEM_TIE, self->out);
        else if (!reach && (!is_renamed || self->portability->maps_miss_lambdas))
            add_root_item(roots, i,
                          self->reported->strings_were_seen ? OFFCUT_ITEM_SLIGHT_DOUBT : OFFCUT_ITEM_DOUBT,
                          self->out);
    }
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

static void take_computed_names(struct maker *self)
{
    const struct offcut_strv *files = self->reported->files;
    struct offcut_scan macros = offcut_scan_in(self->files->arena);
    if (self->search.computed_dirs.list.count == 0)
        return;
    offcut_header_search_take_found(&self->search, files);
    offcut_scan_source(offcut_buf_span(&self->search.inputs->macros), NULL, &macros);
    tie_computed_names(self, &macros);
    for (size_t i = 0; i < files->count; i++)
        tie_computed_names(self, offcut_files_scan(self->files, files->items[i]));
}

/* A forced include moves with its option. A path beside an including file has been tried already with that
 * file's folder, unless macros made its name. */
static void take_loose_report(struct maker *self)
{
    struct offcut_header_search *search = &self->search;
    const struct offcut_strv *names = self->reported->names, *paths = self->reported->paths;
    for (size_t i = 0; i < names->count; i++)
        if (!offcut_strv_has(&search->inputs->forced_includes, names->items[i]))
            offcut_set_add(&search->names, offcut_span_of(names->items[i]));
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i], *name = offcut_path_name(path);
        for (size_t d = 0; d < search->computed_dirs.list.count; d++)
            if (offcut_starts(path, search->computed_dirs.list.items[d]))
                tie_if_crossing(self, path, strlen(search->computed_dirs.list.items[d]));
        offcut_header_search_try(search, offcut_span_between(path, name), name);
    }
}

static void make(struct maker *self)
{
    struct offcut_header_search *search = &self->search;
    const struct offcut_reported *reported = self->reported;
    for (size_t i = 0; i < search->inputs->named_files.count; i++)
        (void)add_read_file(self, search->inputs->named_files.items[i], NAMED);
    for (size_t i = 0; i < reported->files->count; i++) {
        const struct offcut_known_file *file = add_read_file(self, reported->files->items[i], INCLUDED);
        if (file)
            offcut_header_search_take_scan(search, reported->files->items[i], &file->scan);
    }
    offcut_header_search_take_command(search);
    scan_for_wrappers(self);
    if (search->inputs->reports_loosely)
        take_loose_report(self);
    else
        take_computed_names(self);
    offcut_header_search_run(search);
    tie_roots(self);
    offcut_item_write(&(struct offcut_manifest_item){ OFFCUT_ITEM_GROUPS,
                                                      { 0, "" },
                                                      .number = offcut_file_groups_sum(&self->groups) },
                      self->out);
}

bool offcut_manifest_make(struct offcut_snapshot *snapshot, const struct offcut_inputs *inputs,
                          const struct offcut_portability *portability,
                          const struct offcut_reported *reported, struct offcut_buf *out,
                          struct offcut_error *err)
{
    struct offcut_arena *arena = snapshot->files->arena;
    const struct offcut_set empty = { .list.arena = arena };
    struct maker self = { snapshot->files,
                          portability,
                          reported,
                          offcut_header_search_in(arena, inputs, visit, &self),
                          .read = empty,
                          .ties = empty,
                          .read_roots = empty,
                          .groups = offcut_file_groups_in(arena, inputs->reports_loosely),
                          .out = out };
    self.search.hear = portability->roots.dirs.list.count ? tie_if_crossing : NULL;
    offcut_recheck_open(&self.recheck, snapshot);
    char *real_source = portability->roots.source ? realpath(portability->roots.source, NULL) : NULL;
    self.real_source = real_source ? real_source : "";
    make(&self);
    free(real_source);
    bool ok = offcut_recheck_close(&self.recheck, err);
    if (self.search.obstacle.text[0])
        *err = self.search.obstacle;
    return ok && !self.search.obstacle.text[0] && offcut_buf_ok(out, err);
}

void offcut_manifest_add_time(const char *path, struct offcut_buf *manifest)
{
    struct offcut_stamp now = offcut_stamp_at(path);
    offcut_item_write(
        &(struct offcut_manifest_item){
            OFFCUT_ITEM_TIMED, { 0, path }, .stamp = { .size = now.size, .modified = now.modified } },
        manifest);
}

void offcut_manifest_tie(const struct offcut_roots *roots, size_t index, struct offcut_buf *manifest)
{
    add_root_item(roots, index, OFFCUT_ITEM_TIE, manifest);
}

/* A list of includers gives only their line numbers. */
static bool may_quote(struct offcut_span messages, const char *name)
{
    for (struct offcut_span line; offcut_span_line(&messages, &line);)
        if (offcut_span_find(line, name) && !offcut_span_starts(line, "In file included from ") &&
            !offcut_span_starts(line, "                 from "))
            return true;
    return false;
}

void offcut_manifest_tighten(struct offcut_span manifest, struct offcut_span messages, bool records_positions,
                             struct offcut_buf *out)
{
    struct offcut_record_reader in = { .rest = manifest };
    for (struct offcut_manifest_item item; offcut_item_read(&in, &item); offcut_item_write(&item, out)) {
        if (item.kind != OFFCUT_ITEM_OWN || item.number == OFFCUT_LEEWAY_NONE)
            continue;
        const char *name = offcut_path_name(item.path.rest);
        if (may_quote(messages, name))
            item.number = OFFCUT_LEEWAY_NONE;
        else if (records_positions || offcut_span_find(messages, name))
            item.number = OFFCUT_LEEWAY_COMMENTS;
    }
    out->failed |= in.failed;
}

void offcut_manifest_for_others(struct offcut_span manifest, struct offcut_buf *out)
{
    struct offcut_record_reader in = { .rest = manifest };
    for (struct offcut_manifest_item item; offcut_item_read(&in, &item); offcut_item_write(&item, out))
        if (offcut_item_is_read(&item))
            item.stamp = (struct offcut_stamp){ .size = item.stamp.size };
    out->failed |= in.failed;
}

/* The ties come first, so that a version for another place is known as such. */
void offcut_manifest_summarise(struct offcut_span manifest, struct offcut_buf *out)
{
    for (int round = 0; round < 2; round++) {
        struct offcut_record_reader in = { .rest = manifest };
        for (struct offcut_manifest_item item; offcut_item_read(&in, &item);)
            if (item.kind >= OFFCUT_ITEM_OWN && item.kind != OFFCUT_ITEM_GROUPS &&
                (item.kind != OFFCUT_ITEM_TIE) == round)
                offcut_item_write(&item, out);
        out->failed |= in.failed;
    }
}

/* The roots of system headers seldom move. If another is tied, the result stays here in any case. */
bool offcut_manifest_has_doubts(struct offcut_span manifest)
{
    uint64_t own = 0, doubted = 0, tied = 0;
    struct offcut_record_reader in = { .rest = manifest };
    for (struct offcut_manifest_item item; offcut_item_read(&in, &item);) {
        uint64_t root = item.kind == OFFCUT_ITEM_OWN ? item.path.root : item.number;
        uint64_t bit = root ? UINT64_C(1) << root % 64 : 0;
        own |= item.kind == OFFCUT_ITEM_OWN ? bit : 0;
        doubted |= item.kind == OFFCUT_ITEM_DOUBT || item.kind == OFFCUT_ITEM_SLIGHT_DOUBT ? bit : 0;
        tied |= item.kind == OFFCUT_ITEM_TIE && !item.path.root ? bit : 0;
    }
    return (own & doubted) && !(own & tied);
}
