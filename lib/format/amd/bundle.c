#include "format/amd/bundle.h"

#include "base/map.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAGIC_SIZE = sizeof OFFCUT_BUNDLE_MAGIC - 1, HEADER_SIZE = MAGIC_SIZE + 8, ROW_SIZE = 24 };
/* Entries may share a payload, but not so many that reading each would multiply the work without bound. */
enum { MAX_SHARING = 128 };

size_t offcut_bundle_table_size(const struct offcut_bundle_entry *entries, size_t count)
{
    size_t size = HEADER_SIZE;
    for (size_t i = 0; i < count; i++)
        size += ROW_SIZE + strlen(entries[i].id);
    return size;
}

struct payload_place {
    size_t owner; /* the entry that stores the payload */
    size_t offset;
};

/* A shared payload lies where its last entry does, since one runtime takes the end of the last entry for that
 * of the bundle. */
static bool find_owners(const struct offcut_bundle_entry *entries, size_t count, bool share,
                        struct payload_place *places)
{
    struct offcut_map owners = { 0 };
    bool ok = true;
    for (size_t i = count; ok && i-- > 0;) {
        places[i].owner = i;
        if (!share || entries[i].payload.size == 0)
            continue;
        uint32_t owner = offcut_map_get(&owners, entries[i].payload);
        if (owner != OFFCUT_NONE)
            places[i].owner = owner;
        else
            ok = offcut_map_put(&owners, entries[i].payload, (uint32_t)i);
    }
    offcut_map_free(&owners);
    return ok;
}

static bool write_plain(const struct offcut_bundle_entry *entries, size_t count,
                        const struct offcut_bundle_layout *layout, struct offcut_buf *out,
                        struct offcut_error *err)
{
    struct payload_place *places = calloc(count + 1, sizeof *places);
    if (!places || !find_owners(entries, count, layout->share, places)) {
        free(places);
        return offcut_fail_memory(err);
    }
    size_t start = out->size, end = offcut_bundle_table_size(entries, count);
    for (size_t i = 0; i < count; i++) {
        if (places[i].owner != i)
            continue;
        places[i].offset = (end + layout->alignment - 1) / layout->alignment * layout->alignment;
        end = places[i].offset + entries[i].payload.size;
    }
    (void)offcut_buf_reserve(out, end);
    offcut_buf_add_text(out, OFFCUT_BUNDLE_MAGIC);
    offcut_buf_add_le(out, 8, count);
    for (size_t i = 0; i < count; i++) {
        offcut_buf_add_le(out, 8, places[places[i].owner].offset);
        offcut_buf_add_le(out, 8, entries[i].payload.size);
        offcut_buf_add_le(out, 8, strlen(entries[i].id));
        offcut_buf_add_text(out, entries[i].id);
    }
    for (size_t i = 0; i < count && !out->failed; i++) {
        if (places[i].owner != i)
            continue;
        offcut_buf_add_zeros(out, start + places[i].offset - out->size);
        offcut_buf_add_span(out, entries[i].payload);
    }
    free(places);
    return offcut_buf_ok(out, err);
}

bool offcut_bundle_write_as(const struct offcut_bundle_entry *entries, size_t count,
                            const struct offcut_bundle_layout *layout, struct offcut_buf *out,
                            struct offcut_error *err)
{
    if (layout->how.mode == OFFCUT_COMPRESS_OFF)
        return write_plain(entries, count, layout, out, err);
    struct offcut_buf plain = { 0 };
    bool ok = write_plain(entries, count, layout, &plain, err) &&
              offcut_ccob_write(layout->ccob_version, &plain, layout->how, out, err);
    offcut_buf_free(&plain);
    return ok;
}

bool offcut_bundle_write(const struct offcut_bundle_entry *entries, size_t count,
                         struct offcut_compression how, struct offcut_buf *out, struct offcut_error *err)
{
    struct offcut_bundle_layout layout = { .how = how,
                                           .ccob_version = 2,
                                           .alignment = OFFCUT_BUNDLE_ALIGNMENT };
    return offcut_bundle_write_as(entries, count, &layout, out, err);
}

bool offcut_bundle_detect(struct offcut_span bytes)
{
    return offcut_span_starts(bytes, OFFCUT_BUNDLE_MAGIC) || offcut_span_starts(bytes, OFFCUT_CCOB_MAGIC);
}

static bool fail_table(struct offcut_error *err)
{
    return offcut_fail(err, OFFCUT_EFORMAT,
                       "the bundle is truncated or damaged: it ends inside its entry table");
}

static bool is_printable(struct offcut_span id)
{
    for (size_t i = 0; i < id.size; i++)
        if (id.data[i] < ' ' || id.data[i] > '~')
            return false;
    return true;
}

/* Reads the table row at *at, and moves *at past it. */
static bool read_entry(struct offcut_span bytes, size_t *at, struct offcut_bundle *bundle,
                       struct offcut_error *err)
{
    if (bytes.size - *at < ROW_SIZE)
        return fail_table(err);
    const char *row = bytes.data + *at;
    uint64_t offset = offcut_load_le(row, 8), size = offcut_load_le(row + 8, 8);
    struct offcut_span id = { row + ROW_SIZE, offcut_load_le(row + 16, 8) };
    if (id.size > bytes.size - *at - ROW_SIZE)
        return fail_table(err);
    if (!is_printable(id))
        return offcut_fail(err, OFFCUT_EFORMAT, "the bundle is damaged: the ID of entry %zu is not text",
                           bundle->count + 1);
    *at += ROW_SIZE + id.size;
    offcut_strv_add_span(&bundle->ids, id);
    if (!offcut_strv_ok(&bundle->ids, err))
        return false;

    struct offcut_bundle_entry *entry = &bundle->entries[bundle->count];
    *entry = (struct offcut_bundle_entry){ bundle->ids.items[bundle->count++], { bytes.data, 0 } };
    if (size == 0) /* clang 15 does not pad the file up to an empty last entry. */
        return true;
    if (offset > bytes.size || size > bytes.size - offset)
        return offcut_fail(err, OFFCUT_EFORMAT,
                           "the bundle is truncated or damaged: %.200s takes %" PRIu64
                           " bytes from byte %" PRIu64 ", and the data ends at %zu",
                           entry->id, size, offset, bytes.size);
    entry->payload = (struct offcut_span){ bytes.data + offset, size };
    if (bundle->plain_size < offset + size)
        bundle->plain_size = offset + size;
    return true;
}

static bool read_plain(struct offcut_span bytes, struct offcut_bundle *bundle, struct offcut_error *err)
{
    if (!offcut_span_starts(bytes, OFFCUT_BUNDLE_MAGIC))
        return offcut_fail(err, OFFCUT_EFORMAT, "the %sdata is not an offload bundle",
                           bundle->compressed ? "unpacked " : "");
    if (bytes.size < HEADER_SIZE)
        return fail_table(err);
    uint64_t count = offcut_load_le(bytes.data + MAGIC_SIZE, 8);
    if (count > (bytes.size - HEADER_SIZE) / ROW_SIZE)
        return fail_table(err);
    bundle->entries = calloc(count + 1, sizeof *bundle->entries);
    if (!bundle->entries)
        return offcut_fail_memory(err);
    size_t at = HEADER_SIZE;
    while (bundle->count < count)
        if (!read_entry(bytes, &at, bundle, err))
            return false;
    if (bundle->plain_size < at)
        bundle->plain_size = at;
    size_t total = 0;
    for (size_t i = 0; i < bundle->count; i++) {
        total += bundle->entries[i].payload.size;
        if (total / MAX_SHARING > bundle->plain_size)
            return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                               "the bundle's entries overlap, and add up to over %d times its size",
                               MAX_SHARING);
    }
    return true;
}

bool offcut_bundle_read(struct offcut_span bytes, uint64_t limit, struct offcut_bundle *out,
                        struct offcut_error *err)
{
    *out = (struct offcut_bundle){ .compressed = offcut_span_starts(bytes, OFFCUT_CCOB_MAGIC) };
    if (!out->compressed) {
        bool ok = read_plain(bytes, out, err);
        out->size = ok ? out->plain_size : 0;
        return ok;
    }
    bool ok = offcut_ccob_read(bytes, limit, &out->ccob, &out->unpacked, err) &&
              read_plain(offcut_buf_span(&out->unpacked), out, err);
    out->size = out->ccob.size;
    out->plain_size = out->unpacked.size;
    return ok;
}

void offcut_bundle_free(struct offcut_bundle *bundle)
{
    free(bundle->entries);
    offcut_buf_free(&bundle->unpacked);
    offcut_strv_free(&bundle->ids);
    *bundle = (struct offcut_bundle){ 0 };
}
