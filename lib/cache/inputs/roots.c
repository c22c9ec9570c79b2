#include "cache/inputs/roots.h"

#include "base/file.h"
#include "base/option.h"
#include "cache/record.h"

#include <inttypes.h>

enum rooted_kind { NAMES_NOTHING, NAMES_FOLDER, NAMES_FILE, NAMES_MAP };

/* The part of a word that is a path. */
struct rooted_argument {
    enum rooted_kind kind;
    struct offcut_span path;
};

static const char *const folder_options[] = {
    "-I", "-iquote", "-isystem", "-idirafter", "-fdebug-compilation-dir=", NULL
};
static const char *const file_options[] = { "-include", "-imacros", "--orig_src_file_name",
                                            "--orig_src_path_name", NULL };
static const char *const map_options[] = { "-ffile-prefix-map=",    "-fmacro-prefix-map=",
                                           "-fdebug-prefix-map=",   "-fcoverage-prefix-map=",
                                           "-fprofile-prefix-map=", NULL };

static bool is_among(const char *word, const char *const *names)
{
    while (*names && strcmp(word, *names) != 0)
        names++;
    return *names;
}

static struct offcut_span old_name_in(const char *map)
{
    const char *old = strchr(map, '=') + 1;
    return (struct offcut_span){ old, strcspn(old, "=") };
}

static struct rooted_argument argument_at(const struct offcut_roots *self, const struct offcut_strv *argv,
                                          size_t index)
{
    const char *word = argv->items[index], *before = argv->items[index - 1];
    if (is_among(before, folder_options))
        return (struct rooted_argument){ NAMES_FOLDER, offcut_span_of(word) };
    if (is_among(before, file_options) || (self->source && strcmp(word, self->source) == 0))
        return (struct rooted_argument){ NAMES_FILE, offcut_span_of(word) };
    if (offcut_option_is(word, map_options))
        return (struct rooted_argument){ NAMES_MAP, old_name_in(word) };
    for (const char *const *name = folder_options; *name; name++)
        if (offcut_starts(word, *name))
            return (struct rooted_argument){ NAMES_FOLDER, offcut_span_of(word + strlen(*name)) };
    return (struct rooted_argument){ NAMES_NOTHING, offcut_span_of("") };
}

struct offcut_roots offcut_roots_in(struct offcut_arena *arena, const char *source)
{
    return (struct offcut_roots){ .dirs.list.arena = arena, .maps.arena = arena, .source = source };
}

void offcut_roots_add(struct offcut_roots *self, struct offcut_span dir)
{
    while (dir.size && dir.data[dir.size - 1] == '/')
        dir.size--;
    for (size_t i = 0; i < dir.size; i++)
        if ((unsigned char)dir.data[i] < ' ' || dir.data[i] == '"' || dir.data[i] == '\\')
            return;
    if (offcut_span_starts(dir, "/"))
        offcut_set_add(&self->dirs, dir);
}

void offcut_roots_take_command(struct offcut_roots *self, const struct offcut_strv *argv)
{
    for (size_t i = 1; i < argv->count; i++) {
        struct rooted_argument found = argument_at(self, argv, i);
        if (found.kind == NAMES_MAP && !offcut_strv_has(&self->maps, argv->items[i]))
            offcut_strv_add(&self->maps, argv->items[i]);
        offcut_roots_add(self, found.kind == NAMES_FILE ? offcut_path_dir(found.path.data) : found.path);
    }
}

/* In a text, a path may also end before a quote, a space or the like. */
static bool ends_name(char c, bool in_text)
{
    return c == '/' || (in_text && strchr("\"' \n:=", c));
}

/* The deepest root that the text starts with. */
static uint64_t root_at(const struct offcut_roots *self, struct offcut_span text, bool in_text, size_t *size)
{
    uint64_t root = 0;
    *size = 0;
    for (size_t i = 0; i < self->dirs.list.count; i++) {
        const char *dir = self->dirs.list.items[i];
        size_t length = strlen(dir);
        if (length > *size && offcut_span_starts(text, dir) &&
            (length == text.size || ends_name(text.data[length], in_text))) {
            root = i + 1;
            *size = length;
        }
    }
    return root;
}

struct offcut_rooted_path offcut_roots_split(const struct offcut_roots *self, const char *path)
{
    size_t size;
    uint64_t root = root_at(self, offcut_span_of(path), false, &size);
    return (struct offcut_rooted_path){ root, path + size };
}

const char *offcut_roots_join(const struct offcut_roots *self, struct offcut_rooted_path path,
                              struct offcut_buf *out)
{
    if (path.root > self->dirs.list.count)
        return NULL;
    offcut_buf_resize(out, 0);
    offcut_buf_add_text(out, path.root ? self->dirs.list.items[path.root - 1] : "");
    offcut_buf_add_text(out, path.rest);
    return out->failed ? NULL : offcut_buf_text(out);
}

const char *offcut_roots_hide_argument(const struct offcut_roots *self, const struct offcut_strv *argv,
                                       size_t index)
{
    const char *word = argv->items[index];
    struct offcut_span path = argument_at(self, argv, index).path;
    size_t size;
    uint64_t root = root_at(self, path, false, &size);
    return root ? offcut_arena_printf(self->dirs.list.arena, "%.*s<folder %" PRIu64 ">%s",
                                      (int)(path.data - word), word, root, path.data + size)
                : word;
}

/* Not within another path, as "/src" is in "/usr/src", but after a joined option such as -I, or a colour. */
static bool may_start_path(struct offcut_span text, const char *at)
{
    const char *word = at;
    while (word > text.data && !strchr("\"' \n=(<[,\033", word[-1]))
        word--;
    return word == at || ((*word == '-' || (word > text.data && word[-1] == '[')) &&
                          !memchr(word, '/', (size_t)(at - word)));
}

void offcut_roots_hide(const struct offcut_roots *self, struct offcut_span text, struct offcut_buf *out)
{
    const char *done = text.data, *end = text.data + text.size;
    for (const char *at = done;
         self->dirs.list.count && at < end && (at = memchr(at, '/', (size_t)(end - at)));) {
        size_t size;
        uint64_t root = root_at(self, offcut_span_between(at, end), true, &size);
        if (root && may_start_path(text, at)) {
            offcut_record_add(out, offcut_span_between(done, at));
            offcut_record_add_number(out, root);
            done = at += size;
        } else {
            at++;
        }
    }
    offcut_record_add(out, offcut_span_between(done, end));
}

bool offcut_roots_show(const struct offcut_roots *self, struct offcut_span record, struct offcut_buf *out)
{
    struct offcut_record_reader in = { .rest = record };
    offcut_buf_add_span(out, offcut_record_bytes(&in));
    while (in.rest.size && !in.failed) {
        uint64_t root = offcut_record_number(&in);
        if (root == 0 || root > self->dirs.list.count)
            return false;
        offcut_buf_add_text(out, self->dirs.list.items[root - 1]);
        offcut_buf_add_span(out, offcut_record_bytes(&in));
    }
    return !in.failed;
}

static bool serves(const char *map, enum offcut_path_use use)
{
    return offcut_starts(map, "-ffile-") ||
           offcut_starts(map, use == OFFCUT_PATHS_IN_MACROS ? "-fmacro-" : "-fdebug-");
}

/* The compilers compare text, so a map may end in the middle of a name. */
static bool renames(struct offcut_span old, const char *dir)
{
    size_t size = strlen(dir);
    return old.size <= size ? memcmp(old.data, dir, old.size) == 0
                            : old.size == size + 1 && offcut_span_starts(old, dir) && old.data[size] == '/';
}

bool offcut_roots_is_renamed(const struct offcut_roots *self, const char *dir, enum offcut_path_use use)
{
    for (size_t i = 0; i < self->maps.count; i++)
        if (serves(self->maps.items[i], use) && renames(old_name_in(self->maps.items[i]), dir))
            return true;
    return false;
}

void offcut_roots_describe_renaming(const struct offcut_roots *self, const char *dir,
                                    enum offcut_path_use use, struct offcut_buf *out)
{
    size_t size = strlen(dir);
    for (size_t i = 0; i < self->maps.count; i++) {
        struct offcut_span old = old_name_in(self->maps.items[i]);
        if (!serves(self->maps.items[i], use))
            continue;
        if (old.size <= size && renames(old, dir))
            offcut_buf_printf(out, "%zu above %s\n", i, dir + old.size);
        else if (offcut_span_starts(old, dir) && old.data[size] == '/')
            offcut_buf_printf(out, "%zu below %.*s\n", i, (int)(old.size - size), old.data + size);
    }
}
