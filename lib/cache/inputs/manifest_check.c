/* Checking a manifest against this machine's files. See manifest.h. */
#include "cache/inputs/manifest.h"
#include "cache/inputs/manifest_item.h"

struct checker {
    struct offcut_manifest_check *check;
    struct offcut_file_groups groups;
    struct offcut_buf path;
    bool is_in_doubt;
};

static bool fails(const struct checker *self, const char *path, const char *what)
{
    return offcut_fail(&self->check->why, OFFCUT_EIO, "%s %s", path, what);
}

static bool doubts(struct checker *self, const char *path, const char *what)
{
    if (!self->is_in_doubt)
        (void)fails(self, path, what);
    return self->is_in_doubt = true;
}

/* The preprocessor may spell a path otherwise. A name that is no file's is from #line, and so not of this
 * file. */
static bool lines_reach_code(const struct offcut_reach *reach, const struct offcut_stamp *file)
{
    for (size_t i = 0; i < reach->line_files.list.count; i++) {
        struct offcut_stamp stamp = offcut_stamp_at(reach->line_files.list.items[i]);
        if (stamp.device == file->device && stamp.inode == file->inode)
            return true;
    }
    return reach->is_unknown;
}

static bool has_same_tokens(struct checker *self, const char *path, struct offcut_manifest_item *item,
                            const struct offcut_known_file *file)
{
    const struct offcut_manifest_check *check = self->check;
    bool keeps_layout = check->portability->warns_of_layout;
    const struct offcut_source_tokens *now = &file->tokens[keeps_layout];
    if (item->number == OFFCUT_LEEWAY_NONE || offcut_files_tokens(check->files, path, keeps_layout) != file ||
        !now->known || memcmp(&now->digest, &item->tokens.digest, sizeof now->digest) != 0)
        return fails(self, path, "has changed");
    if (now->positions == item->tokens.positions)
        return true;
    item->tokens = *now;
    if (item->number != OFFCUT_LEEWAY_POSITIONS ||
        (check->reach && lines_reach_code(check->reach, &file->stamp)))
        return fails(self, path, "has code that has moved, and the output may record its position");
    if (check->reach && check->reach->enables_warnings && !keeps_layout)
        return fails(self, path, "has code that has moved, and a pragma turns warnings on");
    return check->reach || doubts(self, path, "has code that has moved");
}

/* Brings *item up to date. The preprocessor must have seen the files that an earlier check saw. */
static bool is_unchanged(struct checker *self, const char *path, struct offcut_manifest_item *item)
{
    const struct offcut_manifest_check *check = self->check;
    struct offcut_stamp now, latest;
    uint64_t clock = offcut_stamp_clock();
    if (offcut_files_look(check->files, path, &now) != OFFCUT_PATH_FILE)
        return fails(self, path, "is gone");
    if (check->reach &&
        (offcut_path_look(path, &latest) != OFFCUT_PATH_FILE || !offcut_stamp_equal(&now, &latest)))
        return fails(self, path, "has changed");
    if (!offcut_stamp_equal(&item->stamp, &now)) {
        bool is_own = item->kind == OFFCUT_ITEM_OWN;
        const struct offcut_known_file *file =
            item->stamp.size == now.size || (is_own && item->number != OFFCUT_LEEWAY_NONE)
                ? (is_own ? offcut_files_get : offcut_files_sum)(check->files, path, false)
                : NULL;
        if (!file || !offcut_stamp_equal(&file->stamp, &now) ||
            (!is_own && memcmp(&file->sum, &item->sum, sizeof item->sum) != 0))
            return fails(self, path, "has changed");
        if (is_own && memcmp(&file->digest, &item->digest, sizeof item->digest) != 0 &&
            !has_same_tokens(self, path, item, file))
            return false;
        item->sum = file->sum;
        if (is_own)
            item->digest = file->digest;
        item->stamp = offcut_stamp_since(&now, clock) ? (struct offcut_stamp){ .size = now.size } : now;
    }
    offcut_file_groups_add(&self->groups, &now, &item->sum);
    return true;
}

static bool has_same_time(const struct offcut_manifest_item *item)
{
    struct offcut_stamp now = offcut_stamp_at(item->path.rest);
    return item->stamp.modified == now.modified && item->stamp.size == now.size;
}

/* Once the preprocessor has settled a doubt, it is a tie or nothing. */
static bool root_holds(struct checker *self, const char *path, struct offcut_manifest_item *item, bool *keep)
{
    const struct offcut_manifest_check *check = self->check;
    const struct offcut_strv *dirs = &check->portability->roots.dirs.list;
    if (item->number == 0 || item->number > dirs->count)
        return fails(self, "the manifest", "is damaged");
    const char *dir = dirs->items[item->number - 1];
    const struct offcut_reach *reach = check->reach;
    if (item->kind != OFFCUT_ITEM_TIE && reach) {
        *keep = reach->is_unknown ||
                offcut_set_has(item->kind == OFFCUT_ITEM_DOUBT ? &reach->dirs : &reach->folded,
                               offcut_span_of(dir));
        item->kind = OFFCUT_ITEM_TIE;
    }
    if (!*keep || strcmp(dir, path) == 0)
        return true;
    if (item->kind != OFFCUT_ITEM_TIE)
        return doubts(self, dir, "is another folder than before");
    self->check->is_for_elsewhere = true;
    return offcut_fail(&self->check->why, OFFCUT_EIO,
                       item->path.root ? "%s takes the place of %s, which an #include names"
                                       : "%s takes the place of %s, a path that the output may depend on",
                       dir, path);
}

static bool item_holds(struct checker *self, struct offcut_manifest_item *item, bool *keep)
{
    const struct offcut_manifest_check *check = self->check;
    const char *path = offcut_roots_join(&check->portability->roots, item->path, &self->path);
    struct offcut_stamp stamp;
    if (!path)
        return fails(self, "the manifest", "is damaged");
    switch (item->kind) {
    case OFFCUT_ITEM_READ:
    case OFFCUT_ITEM_OWN:
        return is_unchanged(self, path, item);
    case OFFCUT_ITEM_TIMED:
        return has_same_time(item) ||
               fails(self, path, "has another time or size, which line information records");
    case OFFCUT_ITEM_TIE:
    case OFFCUT_ITEM_DOUBT:
    case OFFCUT_ITEM_SLIGHT_DOUBT:
        return root_holds(self, path, item, keep);
    case OFFCUT_ITEM_GROUPS:
        return item->number == offcut_file_groups_sum(&self->groups) ||
               fails(self, "#pragma once", "would take other headers for one than before");
    default:
        return offcut_files_look(check->files, path, &stamp) == item->kind ||
               fails(self, path, item->kind == OFFCUT_PATH_ABSENT ? "is new" : "is gone");
    }
}

static enum offcut_manifest_verdict check_items(struct offcut_manifest_check *check,
                                                struct offcut_span manifest)
{
    struct offcut_arena *arena = check->files->arena;
    struct checker self = { check, offcut_file_groups_in(arena, check->inputs->reports_loosely),
                            .path.arena = arena };
    struct offcut_record_reader in = { .rest = manifest };
    check->is_for_elsewhere = false;
    check->renewed = (struct offcut_buf){ .arena = arena };
    for (struct offcut_manifest_item item; offcut_item_read(&in, &item);) {
        bool keep = true;
        if (!item_holds(&self, &item, &keep))
            return OFFCUT_MANIFEST_FAILS;
        if (check->reach && keep)
            offcut_item_write(&item, &check->renewed);
    }
    if (in.failed || !manifest.size || arena->failed) {
        (void)fails(&self, "the manifest", "is damaged");
        return OFFCUT_MANIFEST_FAILS;
    }
    return self.is_in_doubt ? OFFCUT_MANIFEST_IN_DOUBT : OFFCUT_MANIFEST_HOLDS;
}

enum offcut_manifest_verdict offcut_manifest_check(struct offcut_manifest_check *check,
                                                   struct offcut_span manifest)
{
    pthread_mutex_lock(&check->files->check_lock);
    enum offcut_manifest_verdict verdict = check_items(check, manifest);
    pthread_mutex_unlock(&check->files->check_lock);
    return verdict;
}

bool offcut_manifest_holds(struct offcut_files *files, struct offcut_span manifest)
{
    static const struct offcut_inputs inputs;
    static const struct offcut_portability portability;
    struct offcut_manifest_check check = { files, &inputs, &portability, .reach = NULL };
    return !manifest.size || offcut_manifest_check(&check, manifest) == OFFCUT_MANIFEST_HOLDS;
}
