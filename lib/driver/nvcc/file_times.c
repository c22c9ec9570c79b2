/* A file's entry in DWARF's line table is its name, a NUL, and three LEB128 numbers: its folder, its time in
 * seconds and its size. */
#include "driver/nvcc/file_times.h"

#include "base/file.h"
#include "cache/inputs/manifest_item.h"

enum { MORE = 0x80, LEB_BITS = 7 };

static void add_leb(struct offcut_buf *out, uint64_t value)
{
    for (; value >= MORE; value >>= LEB_BITS)
        offcut_buf_add_le(out, 1, value | MORE);
    offcut_buf_add_le(out, 1, value);
}

static void add_fields(struct offcut_buf *out, const struct offcut_stamp *stamp)
{
    add_leb(out, stamp->modified / OFFCUT_SECOND);
    add_leb(out, stamp->size);
}

static bool is_same(const struct offcut_stamp *a, const struct offcut_stamp *b)
{
    return a->modified / OFFCUT_SECOND == b->modified / OFFCUT_SECOND && a->size == b->size;
}

bool offcut_file_times_hold(struct offcut_span times)
{
    struct offcut_record_reader in = { .rest = times };
    for (struct offcut_manifest_item item; offcut_item_read(&in, &item);) {
        struct offcut_stamp now = offcut_stamp_at(item.path.rest);
        if (!is_same(&now, &item.stamp))
            return false;
    }
    return !in.failed;
}

/* Writes into *out what is found in `old`. */
static bool renew_entries(const char *path, const struct offcut_stamp *then, const struct offcut_stamp *now,
                          struct offcut_span old, struct offcut_buf *out)
{
    struct offcut_buf from = { .arena = out->arena }, to = from;
    const char *name = offcut_path_name(path), *end = old.data + old.size;
    size_t name_size = strlen(name) + 1, count = 0;
    add_fields(&from, then);
    add_fields(&to, now);
    if (from.failed || to.failed || from.size != to.size)
        return false;
    for (const char *at = old.data; (at = memmem(at, (size_t)(end - at), name, name_size)); at += name_size) {
        const char *folder = at + name_size; /* its last byte */
        while (folder < end && *folder & MORE)
            folder++;
        if ((size_t)(end - folder) > from.size && memcmp(folder + 1, from.data, from.size) == 0) {
            memcpy(out->data + (folder + 1 - old.data), to.data, to.size);
            count++;
        }
    }
    return count > 0;
}

/* Two files of one name, time and size cannot be told apart. */
bool offcut_file_times_renew(struct offcut_span times, struct offcut_buf *bytes)
{
    struct offcut_buf old = { .arena = bytes->arena };
    struct offcut_set paths = { .list.arena = bytes->arena }, entries = paths;
    struct offcut_record_reader in = { .rest = times };
    offcut_buf_add_span(&old, offcut_buf_span(bytes));
    bool ok = old.size > 0;
    for (struct offcut_manifest_item item; ok && offcut_item_read(&in, &item);) {
        const char *path = item.path.rest;
        struct offcut_stamp now = offcut_stamp_at(path);
        struct offcut_buf entry = { .arena = bytes->arena };
        offcut_buf_printf(&entry, "%s/", offcut_path_name(path));
        add_fields(&entry, &item.stamp);
        if (offcut_set_add(&paths, offcut_span_of(path)))
            ok = offcut_set_add(&entries, offcut_span_of(offcut_buf_text(&entry))) &&
                 (is_same(&now, &item.stamp) ||
                  renew_entries(path, &item.stamp, &now, offcut_buf_span(&old), bytes));
    }
    offcut_buf_free(&old);
    return ok && !in.failed;
}
