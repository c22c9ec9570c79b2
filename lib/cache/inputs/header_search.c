#include "cache/inputs/header_search.h"

#include "base/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

enum { FOLDER_ID_SIZE = 40 };

struct offcut_header_search offcut_header_search_in(struct offcut_arena *arena,
                                                    const struct offcut_inputs *inputs,
                                                    bool (*visit)(void *owner, const char *path), void *owner)
{
    const struct offcut_set empty = { .list.arena = arena };
    return (struct offcut_header_search){ inputs,
                                          visit,
                                          owner,
                                          .computed_dirs = empty,
                                          .wrappers = empty,
                                          .names = empty,
                                          .present = empty,
                                          .absent = empty,
                                          .path.arena = arena };
}

static bool visit_path(struct offcut_header_search *self)
{
    struct offcut_span path = offcut_buf_span(&self->path);
    if (offcut_set_has(&self->present, path))
        return true;
    if (offcut_set_has(&self->absent, path))
        return false;
    bool exists = self->visit(self->owner, path.data);
    offcut_set_add(exists ? &self->present : &self->absent, path);
    return exists;
}

/* Goes down one folder at a time: one missing "bits/" stands for hundreds of headers. */
void offcut_header_search_try(struct offcut_header_search *self, struct offcut_span dir, const char *name)
{
    offcut_buf_resize(&self->path, 0);
    if (*name != '/')
        offcut_buf_add_span(&self->path, dir);
    if (self->hear) {
        size_t dir_size = self->path.size;
        offcut_buf_add_text(&self->path, name);
        self->hear(self->owner, offcut_buf_text(&self->path), dir_size);
        offcut_buf_resize(&self->path, dir_size);
    }
    for (bool exists = !self->path.size || visit_path(self); exists && *name; exists = visit_path(self)) {
        size_t size = strcspn(name, "/");
        size += name[size] == '/';
        offcut_buf_add(&self->path, name, size);
        name += size;
    }
}

static struct offcut_span folder_of(const char *path)
{
    return offcut_span_between(path, offcut_path_name(path));
}

void offcut_header_search_take_scan(struct offcut_header_search *self, const char *path,
                                    const struct offcut_scan *scan)
{
    const char *obstacle =
        scan->uses_clock && !self->inputs->fixed_clock ? "__DATE__ or __TIME__" : scan->untrackable;
    if (obstacle && !self->obstacle.text[0])
        offcut_error_set(&self->obstacle, OFFCUT_EUNSUPPORTED, "%s uses %s", path, obstacle);
    offcut_set_extend(&self->wrappers, &scan->wrappers);
    if (scan->computed_include)
        offcut_set_add(&self->computed_dirs, folder_of(path));
    for (size_t i = 0; i < scan->headers.count; i++) {
        const char *header = scan->headers.items[i];
        offcut_set_add(&self->names, offcut_span_of(header + 1));
        if (*header == '"')
            offcut_header_search_try(self, folder_of(path), header + 1);
    }
}

void offcut_header_search_take_text(struct offcut_header_search *self, const char *path,
                                    struct offcut_span text)
{
    struct offcut_scan scan = offcut_scan_in(self->path.arena);
    offcut_scan_source(text, &self->wrappers, &scan);
    offcut_header_search_take_scan(self, path, &scan);
}

void offcut_header_search_take_command(struct offcut_header_search *self)
{
    const struct offcut_strv *forced = &self->inputs->forced_includes;
    for (size_t i = 0; i < forced->count; i++) {
        const char *name = *forced->items[i] == '/' ? offcut_path_name(forced->items[i]) : forced->items[i];
        if (name == forced->items[i])
            offcut_set_add(&self->names, offcut_span_of(name));
        offcut_header_search_try(self, offcut_span_between(forced->items[i], name), name);
    }
    offcut_header_search_take_text(self, "the command line", offcut_buf_span(&self->inputs->macros));
}

void offcut_header_search_take_computed(struct offcut_header_search *self, const char *name)
{
    offcut_set_add(&self->names, offcut_span_of(name));
    for (size_t i = 0; i < self->computed_dirs.list.count; i++)
        offcut_header_search_try(self, offcut_span_of(self->computed_dirs.list.items[i]), name);
}

/* The same for every spelling of a folder; empty if there is none. */
static struct offcut_span identify_folder(const char *dir, char out[FOLDER_ID_SIZE])
{
    struct stat info;
    *out = '\0';
    if (stat(*dir ? dir : ".", &info) == 0)
        (void)snprintf(out, FOLDER_ID_SIZE, "%jx %jx", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino);
    return offcut_span_of(out);
}

/* A file's path is a search folder and the name, but the folder need not be spelt as on the command line. */
void offcut_header_search_take_found(struct offcut_header_search *self, const struct offcut_strv *files)
{
    if (self->computed_dirs.list.count == 0)
        return;
    const struct offcut_strv *dirs = &self->inputs->search_dirs.list;
    struct offcut_set wanted = { .list.arena = self->path.arena }, seen = wanted, starts = wanted;
    char id[FOLDER_ID_SIZE];
    for (size_t i = 0; i < dirs->count; i++)
        offcut_set_add(&wanted, identify_folder(dirs->items[i], id));
    for (size_t i = 0; i < files->count; i++) {
        const char *path = files->items[i];
        for (const char *name = path + strspn(path, "/"); name;) {
            struct offcut_span dir = offcut_span_between(path, name);
            if (offcut_set_add(&seen, dir) &&
                offcut_set_has(&wanted, identify_folder(seen.list.items[seen.list.count - 1], id)))
                offcut_set_add(&starts, dir);
            if (offcut_set_has(&starts, dir))
                offcut_header_search_take_computed(self, name);
            if ((name = strchr(name, '/')))
                name += strspn(name, "/");
        }
    }
}

void offcut_header_search_run(struct offcut_header_search *self)
{
    const struct offcut_strv *dirs = &self->inputs->search_dirs.list;
    for (size_t d = 0; d < dirs->count; d++)
        for (size_t i = self->names_tried; i < self->names.list.count; i++)
            offcut_header_search_try(self, offcut_span_of(dirs->items[d]), self->names.list.items[i]);
    self->names_tried = self->names.list.count;
}
