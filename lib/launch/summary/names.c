#include "launch/summary/names.h"

#include "base/map.h"
#include "check/names.h"
#include "check/render/page.h"
#include "check/render/short_names.h"
#include "launch/summary/lines.h"

#define SEVERAL_FILES (OFFCUT_NONE - 1)

enum { MOST_FOLDERS = 8 };

static void set_text(struct offcut_arena *arena, json_t *row, const char *key, const char *text)
{
    arena->failed |= json_object_set_new(row, key, offcut_json_text(text)) != 0;
}

void offcut_summary_name_kernels(struct offcut_arena *arena, json_t *rows, offcut_demangler *demangle)
{
    size_t count = json_array_size(rows);
    const char **names = offcut_arena_new(arena, count, sizeof *names);
    if (!names)
        return;
    for (size_t i = 0; i < count; i++) {
        struct offcut_buf stable = { .arena = arena };
        offcut_name_stable(offcut_line_text(json_array_get(rows, i), "symbol"), &stable);
        names[i] = offcut_buf_text(&stable);
    }
    struct offcut_buf storage = { .arena = arena };
    struct offcut_strv short_names = { .arena = arena };
    demangle(names, count, &storage);
    offcut_names_shorten(names, count, OFFCUT_PAGE_NAME_WIDTH, &short_names);
    arena->failed |= short_names.failed;
    for (size_t i = 0; i < short_names.count; i++) {
        set_text(arena, json_array_get(rows, i), "name", names[i]);
        set_text(arena, json_array_get(rows, i), "short_name", short_names.items[i]);
    }
}

/* The end of the path that has one more folder than `end`. */
static const char *longer_end(const char *path, const char *end)
{
    for (end -= end > path; end > path && end[-1] != '/';)
        end--;
    return end;
}

static void set_short_files(struct offcut_arena *arena, const struct offcut_map *owners, json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *path = offcut_line_text(json_array_get(rows, i), "file");
        const char *end = longer_end(path, path + strlen(path));
        for (size_t folders = 0; end > path && offcut_map_get(owners, offcut_span_of(end)) == SEVERAL_FILES;)
            end = ++folders < MOST_FOLDERS ? longer_end(path, end) : path;
        set_text(arena, json_array_get(rows, i), "short_file", end);
    }
}

void offcut_summary_name_files(struct offcut_arena *arena, json_t *commands, json_t *kernels)
{
    struct offcut_map seen = { .arena = arena }, owners = seen;
    for (uint32_t i = 0; i < json_array_size(commands); i++) {
        const char *path = offcut_line_text(json_array_get(commands, i), "file"), *end = path + strlen(path);
        if (offcut_map_get(&seen, offcut_span_of(path)) != OFFCUT_NONE)
            continue;
        (void)offcut_map_put(&seen, offcut_span_of(path), i);
        for (size_t folders = 0; end > path && folders < MOST_FOLDERS; folders++) {
            struct offcut_span key = offcut_span_of(end = longer_end(path, end));
            (void)offcut_map_put(&owners, key,
                                 offcut_map_get(&owners, key) == OFFCUT_NONE ? i : SEVERAL_FILES);
        }
    }
    set_short_files(arena, &owners, commands);
    set_short_files(arena, &owners, kernels);
}
