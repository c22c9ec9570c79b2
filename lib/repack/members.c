/* Only two things in an archive depend on a member's size: the decimal field in its header, and the index,
 * which is the first member. That is a big-endian count, then for each symbol the offset of a member's
 * header, then the names. "/" has numbers of 4 bytes, and "/SYM64/" of 8. */
#include "repack/members.h"

#include "format/archive.h"

#include <ar.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { HEADER_SIZE = sizeof(struct ar_hdr), FIRST_DATA = SARMAG + HEADER_SIZE };

struct archive_index {
    size_t width, count; /* the count is 0 if there is no index */
    size_t at;           /* of the first offset */
};

static bool refuse(const char *why, struct offcut_error *err)
{
    return offcut_fail(err, OFFCUT_EUNSUPPORTED, "cannot rewrite the archive: %s", why);
}

static uint64_t load_be(const char *field, size_t width)
{
    uint64_t value = 0;
    for (size_t i = 0; i < width; i++)
        value = value << 8 | (unsigned char)field[i];
    return value;
}

static uint64_t size_in(const struct ar_hdr *header)
{
    char digits[sizeof header->ar_size + 1] = { 0 };
    memcpy(digits, header->ar_size, sizeof header->ar_size);
    return strtoull(digits, NULL, 10);
}

static bool is_named(const struct ar_hdr *header, const char *prefix)
{
    return offcut_span_starts((struct offcut_span){ header->ar_name, sizeof header->ar_name }, prefix);
}

/* Takes an archive that has a member, and whose headers were all read. */
static bool read_index(struct offcut_span archive, struct archive_index *out, struct offcut_error *err)
{
    const struct ar_hdr *first = (const struct ar_hdr *)(archive.data + SARMAG);
    *out = (struct archive_index){ .width = is_named(first, "/ ") ? 4 : is_named(first, "/SYM64/ ") ? 8 : 0 };
    if (is_named(first, "#1/") || is_named(first, "__.SYMDEF"))
        return refuse("it is in the BSD format; make it again with `llvm-ar --format=gnu`", err);
    if (!out->width)
        return true;
    uint64_t size = size_in(first);
    if (size < out->width ||
        (out->count = load_be(archive.data + FIRST_DATA, out->width)) >= size / out->width)
        return refuse("its index is damaged", err);
    out->at = FIRST_DATA + out->width;
    return true;
}

static uint64_t padded(uint64_t size)
{
    return size + size % 2;
}

/* How far the member whose header is at `offset` moves. shifts[i] is for those after the first i new ones. */
static uint64_t shift_at(uint64_t offset, struct offcut_span archive, const struct offcut_new_member *members,
                         const uint64_t *shifts, size_t count)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((uint64_t)(members[middle].old.data - archive.data) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return shifts[low];
}

static bool add_index(struct offcut_span archive, const struct archive_index *index,
                      const struct offcut_new_member *members, size_t count, struct offcut_pieces *out,
                      struct offcut_error *err)
{
    uint64_t *shifts = calloc(count + 1, sizeof *shifts);
    if (!shifts)
        return offcut_fail_memory(err);
    for (size_t i = 0; i < count; i++)
        shifts[i + 1] = shifts[i] + padded(members[i].contents.size) - padded(members[i].old.size);
    struct offcut_buf offsets = { 0 };
    bool ok = true;
    for (size_t i = 0; ok && i < index->count; i++) {
        uint64_t offset = load_be(archive.data + index->at + i * index->width, index->width);
        offset += shift_at(offset, archive, members, shifts, count);
        if (index->width == 4 && offset > UINT32_MAX)
            ok = refuse("it would outgrow the 4 GiB that its index can address; split it first", err);
        for (size_t byte = index->width; byte > 0; byte--)
            offcut_buf_add_char(&offsets, (char)(offset >> 8 * (byte - 1)));
    }
    offcut_pieces_add(out, (struct offcut_span){ archive.data, index->at });
    offcut_pieces_take(out, &offsets);
    free(shifts);
    return ok;
}

static bool add_member(struct offcut_new_member *member, struct offcut_pieces *out, struct offcut_error *err)
{
    struct ar_hdr header;
    memcpy(&header, member->old.data - HEADER_SIZE, HEADER_SIZE);
    if (memcmp(header.ar_fmag, ARFMAG, sizeof header.ar_fmag) != 0 || size_in(&header) != member->old.size)
        return refuse("a member has a BSD name; make it again with `llvm-ar --format=gnu`", err);
    char digits[32];
    uint64_t size = member->contents.size;
    if (snprintf(digits, sizeof digits, "%-10" PRIu64, size) != sizeof header.ar_size)
        return refuse("a member would be larger than its header can say", err);
    memcpy(header.ar_size, digits, sizeof header.ar_size);
    struct offcut_buf copy = { 0 };
    offcut_buf_add(&copy, &header, HEADER_SIZE);
    offcut_pieces_take(out, &copy);
    offcut_pieces_join(out, &member->contents);
    offcut_pieces_add(out, (struct offcut_span){ "\n", size % 2 });
    return true;
}

bool offcut_members_replace(struct offcut_span archive, struct offcut_new_member *members, size_t count,
                            struct offcut_pieces *out, struct offcut_error *err)
{
    struct archive_index index = { 0 };
    if (count && (!read_index(archive, &index, err) || !add_index(archive, &index, members, count, out, err)))
        return false;
    size_t copied = out->size;
    for (size_t i = 0; i < count; i++) {
        size_t data = (size_t)(members[i].old.data - archive.data);
        offcut_pieces_add(out, (struct offcut_span){ archive.data + copied, data - HEADER_SIZE - copied });
        copied = data + padded(members[i].old.size);
        if (!add_member(&members[i], out, err))
            return false;
    }
    if (copied < archive.size)
        offcut_pieces_add(out, (struct offcut_span){ archive.data + copied, archive.size - copied });
    return true;
}

/* Where the members' headers are, in both archives. */
struct pairs {
    struct pair {
        uint64_t before, after;
    } * items;
    size_t count, capacity;
};

static bool pair_members(struct offcut_span before, struct offcut_span after, struct pairs *pairs,
                         struct offcut_error *err)
{
    struct offcut_archive old = offcut_archive_open(before), new = offcut_archive_open(after);
    for (;;) {
        struct offcut_member was, is;
        if (!offcut_archive_next(&old, &was, err) || !offcut_archive_next(&new, &is, err))
            return false;
        if (!was.name.data && !is.name.data)
            return true;
        if (!was.name.data || !is.name.data || !offcut_span_equal(was.name, is.name))
            return refuse("its members have changed", err);
        struct pair *items = offcut_grow(pairs->items, &pairs->capacity, pairs->count + 1, sizeof *items);
        if (!items)
            return offcut_fail_memory(err);
        pairs->items = items;
        items[pairs->count++] = (struct pair){ (uint64_t)(was.bytes.data - before.data) - HEADER_SIZE,
                                               (uint64_t)(is.bytes.data - after.data) - HEADER_SIZE };
    }
}

static int compare_pairs(const void *left, const void *right)
{
    const struct pair *a = left, *b = right;
    return (a->before > b->before) - (a->before < b->before);
}

bool offcut_members_match(struct offcut_span before, struct offcut_span after, struct offcut_error *err)
{
    struct pairs pairs = { 0 };
    struct archive_index old = { 0 }, new = { 0 };
    bool ok = pair_members(before, after, &pairs, err) &&
              (!pairs.count || (read_index(before, &old, err) && read_index(after, &new, err)));
    if (ok && (old.count != new.count || old.width != new.width))
        ok = refuse("its index has changed", err);
    for (size_t i = 0; ok && pairs.items && i < old.count; i++) {
        struct pair key = { load_be(before.data + old.at + i * old.width, old.width), 0 };
        const struct pair *pair = bsearch(&key, pairs.items, pairs.count, sizeof key, compare_pairs);
        if (!pair || pair->after != load_be(after.data + new.at + i *new.width, new.width))
            ok = refuse("a symbol in its index leads to no member, or to another", err);
    }
    free(pairs.items);
    return ok;
}
