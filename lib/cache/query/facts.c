/* An inode number matters to a program only in whether two paths have the same. Answers say just that, so
 * they still hold in a build folder that was removed and made again. */
#include "cache/query/facts.h"

#include "cache/inputs/files.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { SUM_SIZE = 16 };

struct offcut_facts offcut_facts_in(struct offcut_arena *arena)
{
    return (struct offcut_facts){ .questions.list.arena = arena,
                                  .answers.arena = arena,
                                  .files.arena = arena,
                                  .started = offcut_stamp_clock() };
}

static bool add_outcome(struct offcut_facts *self, bool ok)
{
    offcut_record_add_number(&self->answers, ok ? 0 : (uint64_t)errno);
    return ok;
}

static void add_link(struct offcut_facts *self, const char *path)
{
    char text[PATH_MAX];
    ssize_t size = readlink(path, text, sizeof text);
    if (add_outcome(self, size >= 0))
        offcut_record_add(&self->answers, (struct offcut_span){ text, (size_t)size });
}

static uint32_t number_of_file(struct offcut_facts *self, const struct stat *info)
{
    uint64_t *inode = offcut_arena_new(self->files.arena, 2, sizeof *inode);
    if (!inode)
        return OFFCUT_NONE;
    inode[0] = info->st_dev;
    inode[1] = info->st_ino;
    struct offcut_span key = { (const char *)inode, 2 * sizeof *inode };
    if (offcut_map_get(&self->files, key) == OFFCUT_NONE)
        self->answers.failed |= !offcut_map_put(&self->files, key, (uint32_t)self->files.count);
    return offcut_map_get(&self->files, key);
}

/* Not every file system changes a folder's stamp with its names. */
static void add_names(struct offcut_facts *self, const char *path)
{
    DIR *dir = opendir(path);
    if (!add_outcome(self, dir != NULL) || !dir)
        return;
    for (const struct dirent *entry; (entry = readdir(dir));) {
        offcut_record_add(&self->answers, offcut_span_of(entry->d_name));
        offcut_record_add_number(&self->answers, entry->d_type);
    }
    offcut_record_add_number(&self->answers, 0);
    closedir(dir);
}

static void add_status(struct offcut_facts *self, int question, const char *path)
{
    struct stat info;
    if (!add_outcome(self, lstat(path, &info) == 0))
        return;
    offcut_record_add_number(&self->answers, info.st_mode);
    if (S_ISLNK(info.st_mode)) {
        add_link(self, path);
        if (!add_outcome(self, stat(path, &info) == 0))
            return;
    }
    const uint64_t kind[] = { info.st_mode, info.st_uid, info.st_gid, number_of_file(self, &info) };
    offcut_buf_add(&self->answers, kind, sizeof kind);
    if (question == OFFCUT_ASK_CONTENTS && S_ISDIR(info.st_mode))
        add_names(self, path);
    if (question == OFFCUT_ASK_KIND || S_ISDIR(info.st_mode))
        return;
    struct offcut_stamp stamp = offcut_stamp_of(&info);
    offcut_buf_add(&self->answers, &stamp, sizeof stamp);
    self->unsettled |= offcut_stamp_since(&stamp, self->started);
}

static void ask(struct offcut_facts *self, const char *question)
{
    const char *path = question + 1;
    char real[PATH_MAX];
    switch (*question) {
    case OFFCUT_ASK_KIND:
    case OFFCUT_ASK_STAT:
    case OFFCUT_ASK_CONTENTS:
        add_status(self, *question, path);
        break;
    case OFFCUT_ASK_LINK:
        add_link(self, path);
        break;
    case OFFCUT_ASK_REAL_PATH:
        if (add_outcome(self, realpath(path, real) != NULL))
            offcut_record_add(&self->answers, offcut_span_of(real));
        break;
    default:
        (void)add_outcome(self, access(path, *question - OFFCUT_ASK_ACCESS) == 0);
    }
}

bool offcut_facts_add(struct offcut_facts *self, int question, const char *path)
{
    const char *text = offcut_arena_printf(self->answers.arena, "%c%s", question, path);
    bool is_new = *text && offcut_set_add(&self->questions, offcut_span_of(text));
    if (is_new)
        ask(self, text);
    return is_new;
}

bool offcut_facts_add_real_paths(struct offcut_facts *self, const char *path)
{
    struct offcut_stamp wanted = offcut_stamp_at(path);
    bool found = false;
    for (size_t i = 0; wanted.inode && i < self->questions.list.count; i++) {
        const char *question = self->questions.list.items[i];
        if (*question != OFFCUT_ASK_CONTENTS)
            continue;
        struct offcut_stamp stamp = offcut_stamp_at(question + 1);
        if (offcut_stamp_equal(&stamp, &wanted)) {
            (void)offcut_facts_add(self, OFFCUT_ASK_REAL_PATH, question + 1);
            found = true;
        }
    }
    return found;
}

bool offcut_facts_write(const struct offcut_facts *self, struct offcut_buf *record)
{
    size_t start = record->size;
    unsigned char sum[SUM_SIZE];
    offcut_record_add_number(record, self->questions.list.count);
    for (size_t i = 0; i < self->questions.list.count; i++)
        offcut_record_add(record, offcut_span_of(self->questions.list.items[i]));
    offcut_checksum_128(offcut_buf_span(&self->answers), sum);
    offcut_record_add(record, (struct offcut_span){ (const char *)sum, sizeof sum });
    if (self->unsettled || self->answers.failed || self->questions.list.failed || record->failed)
        return false;
    struct offcut_record_reader written = { .rest = { record->data + start, record->size - start } };
    return offcut_facts_hold(self->answers.arena, &written);
}

bool offcut_facts_hold(struct offcut_arena *arena, struct offcut_record_reader *record)
{
    struct offcut_facts now = offcut_facts_in(arena);
    for (uint64_t left = offcut_record_number(record); left > 0; left--) {
        struct offcut_span question = offcut_record_bytes(record);
        if (!question.size)
            return false;
        ask(&now, question.data);
    }
    unsigned char sum[SUM_SIZE];
    offcut_checksum_128(offcut_buf_span(&now.answers), sum);
    struct offcut_span then = offcut_record_bytes(record);
    return !arena->failed && !now.answers.failed && then.size == sizeof sum &&
           memcmp(then.data, sum, sizeof sum) == 0;
}
