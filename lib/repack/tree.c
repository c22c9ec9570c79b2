/* The whole tree is read before any of it is rewritten, since a new file has a new inode, and hard links are
 * known by the old one. */
#include "repack/tree.h"

#include "base/file.h"
#include "format/wheel/wheel.h"
#include "repack/wheel.h"

#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_excluded(const char *path, const struct offcut_strv *excluded)
{
    for (size_t i = 0; excluded && i < excluded->count; i++)
        if (strstr(path, excluded->items[i]))
            return true;
    return false;
}

/* One that cannot be read is refused if it was named, and otherwise gets a warning, as other archives do. */
static bool find_in_wheel(struct offcut_tree *tree, struct offcut_span bytes, const char *path, bool is_named,
                          const struct offcut_repack_options *options, bool *found, struct offcut_error *err)
{
    if (offcut_wheel_has_code(bytes, path, options, found, &tree->warnings, err))
        return true;
    *found = is_named;
    if (!is_named)
        offcut_strv_printf(&tree->warnings, "%s; it is left as it is", err->text);
    return err->code != OFFCUT_ENOMEM;
}

static bool find_code(struct offcut_tree *tree, const char *path, bool is_named,
                      const struct offcut_repack_options *options, bool *found, struct offcut_error *err)
{
    struct offcut_view view;
    struct offcut_strv warnings = { 0 };
    enum offcut_holding holding = OFFCUT_HOLDS_NOTHING;
    bool ok = offcut_view_open(path, &view, err);
    if (ok && offcut_wheel_detect(view.bytes, path)) {
        ok = find_in_wheel(tree, view.bytes, path, is_named, options, found, err);
    } else {
        ok = ok && offcut_detect_code(view.bytes, path, options->limit, &holding, &warnings, err);
        *found = holding == OFFCUT_HOLDS_CODE || (is_named && holding == OFFCUT_HOLDS_PACKED);
    }
    if (!*found)
        offcut_strv_extend(&tree->warnings, &warnings);
    offcut_strv_free(&warnings);
    offcut_view_close(&view);
    return ok && offcut_strv_ok(&tree->warnings, err);
}

static struct offcut_tree_file *known_file(struct offcut_tree *tree, const struct stat *info)
{
    for (size_t i = 0; info->st_nlink > 1 && i < tree->count; i++)
        if (tree->files[i].device == info->st_dev && tree->files[i].inode == info->st_ino)
            return &tree->files[i];
    return NULL;
}

static bool add_file(struct offcut_tree *tree, const char *path, const FTSENT *entry,
                     const struct offcut_repack_options *options, struct offcut_error *err)
{
    const struct stat *info = entry->fts_statp;
    struct offcut_tree_file *file = known_file(tree, info);
    if (!file) {
        bool found;
        if (!find_code(tree, path, entry->fts_level == FTS_ROOTLEVEL, options, &found, err))
            return false;
        if (!found)
            return true;
        struct offcut_tree_file *files =
            offcut_grow(tree->files, &tree->capacity, tree->count + 1, sizeof *files);
        if (!files)
            return offcut_fail_memory(err);
        tree->files = files;
        file = &files[tree->count++];
        *file = (struct offcut_tree_file){ .device = info->st_dev, .inode = info->st_ino };
    }
    offcut_strv_add(&file->names, path);
    return offcut_strv_ok(&file->names, err);
}

static bool add_entry(struct offcut_tree *tree, const FTSENT *entry,
                      const struct offcut_repack_options *options, struct offcut_error *err)
{
    bool is_root = entry->fts_level == FTS_ROOTLEVEL;
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS ||
        entry->fts_info == FTS_SLNONE) {
        errno = entry->fts_errno ? entry->fts_errno : ENOENT;
        return offcut_fail_errno(err, entry->fts_path, "read");
    }
    if (entry->fts_info != FTS_F)
        return true;
    /* A link that was named stays a link. */
    struct stat info;
    bool is_link = is_root && lstat(entry->fts_path, &info) == 0 && S_ISLNK(info.st_mode);
    char *resolved = is_link ? realpath(entry->fts_path, NULL) : NULL;
    bool ok = is_link && !resolved
                  ? offcut_fail_errno(err, entry->fts_path, "read")
                  : add_file(tree, resolved ? resolved : entry->fts_path, entry, options, err);
    free(resolved);
    return ok;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

bool offcut_tree_add(struct offcut_tree *tree, const char *path, const struct offcut_repack_options *options,
                     struct offcut_error *err)
{
    struct offcut_strv roots = { 0 };
    offcut_strv_add(&roots, path);
    bool ok = offcut_strv_ok(&roots, err);
    FTS *walk = ok ? fts_open(roots.items, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name) : NULL;
    ok = ok && (walk || offcut_fail_errno(err, path, "read"));
    while (ok) {
        errno = 0;
        const FTSENT *entry = fts_read(walk);
        if (!entry) {
            ok = errno == 0 || offcut_fail_errno(err, path, "read");
            break;
        }
        ok = is_excluded(entry->fts_path, options->excluded) || add_entry(tree, entry, options, err);
    }
    if (walk)
        (void)fts_close(walk);
    offcut_strv_free(&roots);
    return ok;
}

static bool relink(const char *target, const char *name, struct offcut_error *err)
{
    struct offcut_buf temporary = { 0 };
    offcut_buf_add_span(&temporary, offcut_path_dir(name));
    offcut_buf_printf(&temporary, "/.offcut-link-%ld.tmp", (long)getpid());
    bool linked = offcut_buf_ok(&temporary, err) &&
                  (link(target, temporary.data) == 0 || offcut_fail_errno(err, name, "link"));
    bool ok = linked && (rename(temporary.data, name) == 0 || offcut_fail_errno(err, name, "link"));
    if (linked)
        (void)unlink(temporary.data); /* rename() leaves both names if they are one file already */
    offcut_buf_free(&temporary);
    return ok;
}

bool offcut_tree_relink(const struct offcut_tree_file *file, struct offcut_error *err)
{
    for (size_t i = 1; i < file->names.count; i++) {
        if (!relink(file->names.items[0], file->names.items[i], err)) {
            err->code = OFFCUT_EWRITE;
            return false;
        }
    }
    return true;
}

void offcut_tree_free(struct offcut_tree *tree)
{
    for (size_t i = 0; i < tree->count; i++)
        offcut_strv_free(&tree->files[i].names);
    free(tree->files);
    offcut_strv_free(&tree->warnings);
    *tree = (struct offcut_tree){ 0 };
}
