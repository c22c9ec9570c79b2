#include "cache/inputs/real_names.h"

#include <stdlib.h>

static bool is_plain(struct offcut_span name)
{
    return name.size && !offcut_span_is(name, ".") && !offcut_span_is(name, "..");
}

static void add_name(const char *folder, struct offcut_span name, struct offcut_buf *out)
{
    offcut_buf_add_text(out, folder);
    if (name.size && strcmp(folder, "/") != 0)
        offcut_buf_add_char(out, '/');
    offcut_buf_add_span(out, name);
}

static const char *known_folder(const struct offcut_real_names *self, struct offcut_span spelling)
{
    uint32_t index = offcut_map_get(&self->spellings.index, spelling);
    return index < self->folders.count ? self->folders.items[index] : NULL;
}

/* A folder that does not exist keeps its name. NULL if memory runs out. */
static const char *enter(struct offcut_real_names *self, struct offcut_span spelling, const char *parent,
                         struct offcut_span name)
{
    const char *known = known_folder(self, spelling);
    if (known)
        return known;
    struct offcut_buf entry = { .arena = self->folders.arena };
    add_name(parent, name, &entry);
    char *real = realpath(offcut_buf_text(&entry), NULL);
    if (!entry.failed && offcut_set_add(&self->spellings, spelling))
        offcut_strv_add(&self->folders, real ? real : entry.data);
    if (!entry.failed && is_plain(name))
        self->pass(self->owner, entry.data);
    free(real);
    return known_folder(self, spelling);
}

/* `spelling` is empty or ends in '/'. */
static const char *resolve(struct offcut_real_names *self, struct offcut_span spelling)
{
    const char *folder = known_folder(self, spelling);
    if (folder)
        return folder;
    const char *at = spelling.data + offcut_span_starts(spelling, "/"), *end = spelling.data + spelling.size;
    folder = enter(self, offcut_span_between(spelling.data, at), at > spelling.data ? "/" : ".",
                   offcut_span_of(""));
    for (const char *slash; folder && (slash = memchr(at, '/', (size_t)(end - at))); at = slash + 1)
        folder = enter(self, offcut_span_between(spelling.data, slash + 1), folder,
                       offcut_span_between(at, slash));
    return folder;
}

const char *offcut_real_name(struct offcut_real_names *self, const char *path, struct offcut_buf *out)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *folder = resolve(self, offcut_span_between(path, name));
    offcut_buf_resize(out, 0);
    add_name(folder ? folder : "", offcut_span_of(name), out);
    return offcut_buf_text(out);
}

struct offcut_real_names offcut_real_names_in(struct offcut_arena *arena,
                                              void (*pass)(void *owner, const char *name), void *owner)
{
    return (struct offcut_real_names){ pass, owner, .spellings.list.arena = arena, .folders.arena = arena };
}
