/* The files of a folder, in the order of their names. An install tree links to each library several times, so
 * each file and folder counts once, and under its own name if it has one there: links are followed last.
 * A wheel counts as a folder, whose files have the paths WHEEL/MEMBER. */
#include "check/examine.h"

#include "base/file.h"
#include "check/gaps.h"
#include "format/archive.h"
#include "format/wheel/wheel.h"

#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct folder_walk {
    struct offcut_check *check;
    struct offcut_set seen; /* devices and inodes */
    struct offcut_strv links;
};

static bool is_excluded(const struct offcut_check *check, const char *path)
{
    const struct offcut_strv *excluded = &check->options->excluded;
    for (size_t i = 0; i < excluded->count; i++)
        if (strstr(path, excluded->items[i]))
            return true;
    return false;
}

static void report_unreadable(struct offcut_check *check, const char *path, const struct offcut_error *err)
{
    size_t named = offcut_starts(err->text, path) && err->text[strlen(path)] == ':' ? strlen(path) + 2 : 0;
    if (offcut_check_has(check, err->code != OFFCUT_ENOMEM))
        offcut_check_report(check, OFFCUT_RULE_UNREADABLE, offcut_check_location(check, path), "%s",
                            err->text + named);
}

static void examine_member(struct offcut_check *check, const char *path, struct offcut_span bytes)
{
    /* It would have this machine's files read, and not the wheel's. */
    if (offcut_archive_detect(bytes) && offcut_archive_open(bytes).thin)
        offcut_check_report(check, OFFCUT_RULE_NOT_EXAMINED, offcut_check_location(check, path),
                            "it is a thin archive, whose members are other files");
    else if (bytes.size)
        offcut_examine_bytes(check, path, bytes, true);
}

static void examine_wheel(struct offcut_check *check, const char *path, struct offcut_span bytes,
                          bool is_optional)
{
    const struct offcut_mark start = offcut_gaps_mark(check);
    struct offcut_zip zip;
    struct offcut_buf name = { 0 }, contents = { 0 };
    struct offcut_error err;
    bool is_open = offcut_wheel_open(bytes, check->options->limit, &zip, &err);
    if (!is_open)
        report_unreadable(check, path, &err);
    for (size_t i = 0; is_open && !check->failed && i < zip.count; i++) {
        if (!offcut_wheel_select(path, zip.members[i].name, &check->options->excluded, &name) ||
            !offcut_check_has(check, !name.failed))
            continue;
        if (offcut_zip_read(&zip, i, &contents, &err))
            examine_member(check, name.data, offcut_buf_span(&contents));
        else
            report_unreadable(check, name.data, &err);
    }
    if (!is_optional)
        offcut_gaps_expect_code(check, start, path);
    offcut_buf_free(&contents);
    offcut_buf_free(&name);
    offcut_zip_close(&zip);
}

static void examine_file(struct offcut_check *check, const char *path, bool is_optional)
{
    struct offcut_view view = { 0 };
    struct offcut_error err;
    if (!offcut_view_open(path, &view, &err))
        report_unreadable(check, path, &err);
    else if (offcut_wheel_detect(view.bytes, path))
        examine_wheel(check, path, view.bytes, is_optional);
    else
        offcut_examine_bytes(check, path, view.bytes, is_optional);
    offcut_view_close(&view);
}

static bool is_new(struct folder_walk *walk, const struct stat *info)
{
    struct offcut_buf id = { 0 };
    offcut_buf_printf(&id, "%ju %ju", (uintmax_t)info->st_dev, (uintmax_t)info->st_ino);
    bool is_added = offcut_set_add(&walk->seen, offcut_buf_span(&id));
    (void)offcut_check_has(walk->check, !id.failed && !walk->seen.list.failed);
    offcut_buf_free(&id);
    return is_added;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void report_errno(struct offcut_check *check, const char *path, int number)
{
    offcut_check_report(check, OFFCUT_RULE_UNREADABLE, offcut_check_location(check, path), "cannot read: %s",
                        strerror(number));
}

/* Examines a file or a tree, and notes the links in it. */
static void walk_from(struct folder_walk *walk, const char *path)
{
    struct offcut_check *check = walk->check;
    struct offcut_strv roots = { 0 };
    offcut_strv_add(&roots, path);
    FTS *tree = offcut_check_has(check, !roots.failed)
                    ? fts_open(roots.items, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name)
                    : NULL;
    if (!tree)
        report_errno(check, path, errno);
    for (FTSENT *entry; tree && !check->failed && (errno = 0, entry = fts_read(tree));) {
        if (is_excluded(check, entry->fts_path) ||
            (entry->fts_info == FTS_D && !is_new(walk, entry->fts_statp)))
            (void)fts_set(tree, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_F && entry->fts_statp->st_size && is_new(walk, entry->fts_statp))
            examine_file(check, entry->fts_path, true);
        else if (entry->fts_info == FTS_SL)
            offcut_strv_add(&walk->links, entry->fts_path);
        else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
            report_errno(check, entry->fts_path, entry->fts_errno);
    }
    if (tree && errno)
        report_errno(check, path, errno);
    if (tree)
        (void)fts_close(tree);
    offcut_strv_free(&roots);
}

/* In a staged tree, an absolute link means the tree's own file and not this machine's. */
static bool is_staged(const char *root, const char *link)
{
    char target[PATH_MAX];
    ssize_t size = readlink(link, target, sizeof target);
    struct offcut_buf path = { 0 };
    struct stat info;
    if (size > 0 && target[0] == '/')
        offcut_buf_printf(&path, "%s%.*s", root, (int)size, target);
    bool exists = path.size && lstat(path.data, &info) == 0;
    offcut_buf_free(&path);
    return exists;
}

/* A link to a folder above the root would bring in all that lies beside it. `root` has no links in it. */
static bool is_followed(const char *root, const char *link)
{
    char *target = realpath(link, NULL);
    bool is_above = target && offcut_starts(root, target) && (!target[1] || root[strlen(target)] == '/');
    bool leads_on = target && !is_above && !is_staged(root, link);
    free(target);
    return leads_on;
}

static void examine_folder(struct offcut_check *check, const char *path)
{
    struct folder_walk walk = { .check = check };
    char *root = realpath(path, NULL);
    if (root)
        walk_from(&walk, path);
    else
        report_errno(check, path, errno);
    for (size_t i = 0; root && offcut_check_has(check, !walk.links.failed) && i < walk.links.count; i++)
        if (is_followed(root, walk.links.items[i]))
            walk_from(&walk, walk.links.items[i]);
    free(root);
    offcut_strv_free(&walk.links);
    offcut_set_free(&walk.seen);
}

static bool is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

void offcut_examine_path(struct offcut_check *check, const char *path)
{
    if (!is_folder(path)) {
        examine_file(check, path, false);
        return;
    }
    const struct offcut_mark start = offcut_gaps_mark(check);
    examine_folder(check, path);
    offcut_gaps_expect_code(check, start, path);
}

void offcut_examine_together(struct offcut_check *check, char *const paths[])
{
    const struct offcut_mark start = offcut_gaps_mark(check);
    for (char *const *path = paths; *path; path++) {
        if (is_folder(*path))
            examine_folder(check, *path);
        else
            examine_file(check, *path, true);
    }
    offcut_gaps_expect_code(check, start, *paths);
}
