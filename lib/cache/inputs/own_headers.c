#include "cache/inputs/own_headers.h"

static bool is_under(const char *path, const char *dir)
{
    return *dir ? offcut_starts(path, dir) : *path != '/';
}

/* A header that could also have been found through a user's folder is kept: one too many does no harm. */
static bool is_system_header(const struct offcut_inputs *inputs, const char *path)
{
    for (size_t i = 0; i < inputs->own_dirs.list.count; i++)
        if (is_under(path, inputs->own_dirs.list.items[i]))
            return false;
    bool in_system_dir = false;
    for (size_t i = 0; i < inputs->search_dirs.list.count; i++) {
        const char *dir = inputs->search_dirs.list.items[i];
        if (!is_under(path, dir))
            continue;
        if (!offcut_set_has(&inputs->system_dirs, offcut_span_of(dir)))
            return false;
        in_system_dir = true;
    }
    return in_system_dir;
}

/* To clang, a header that a user's file names by its absolute path is the user's, wherever it lies. */
static bool may_name_any_file(const struct offcut_scan *scan)
{
    return !scan || scan->has_absolute_path || scan->computed_include || scan->untrackable;
}

bool offcut_own_headers(struct offcut_files *files, const struct offcut_inputs *inputs,
                        const struct offcut_strv *all, struct offcut_set *out)
{
    for (size_t i = 0; i < all->count; i++) {
        if (is_system_header(inputs, all->items[i]))
            continue;
        if (may_name_any_file(offcut_files_scan(files, all->items[i])))
            return false;
        offcut_set_add(out, offcut_span_of(all->items[i]));
    }
    return true;
}
