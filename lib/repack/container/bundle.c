/* Offload bundles. IDs and their order stay as they are. */
#include "repack/container/packer.h"

#include <stdlib.h>

static const struct offcut_compression none = { .mode = OFFCUT_COMPRESS_OFF },
                                       hardest = { .mode = OFFCUT_COMPRESS_MAX };

static bool measure_bundle(struct offcut_span bytes, uint64_t limit, size_t *size, uint64_t *weight,
                           struct offcut_error *err)
{
    /* With a limit of 0, nothing is unpacked. Only a version 1 header does not give the size then. */
    struct offcut_bundle bundle;
    bool ok = offcut_bundle_read(bytes, 0, &bundle, err) || bundle.size;
    if (!ok && bundle.ccob.version == 1) {
        offcut_bundle_free(&bundle);
        ok = offcut_bundle_read(bytes, limit, &bundle, err);
    }
    *size = bundle.size;
    *weight = bundle.plain_size;
    if (ok && bundle.ccob.version > 1)
        *weight = bundle.ccob.version == 2 ? offcut_load_le(bytes.data + OFFCUT_CCOB_V2_PLAIN_SIZE_AT, 4)
                                           : offcut_load_le(bytes.data + OFFCUT_CCOB_V3_PLAIN_SIZE_AT, 8);
    *weight = *weight < limit ? *weight : limit;
    offcut_bundle_free(&bundle);
    return ok;
}

static bool open_bundle(struct offcut_contents *c, struct offcut_error *err)
{
    if (!offcut_bundle_read(c->bytes, c->limit, &c->bundle, err) ||
        !offcut_contents_make(c, c->bundle.count, err))
        return false;
    uint64_t total = 0;
    for (size_t i = 0; i < c->count; i++) {
        const struct offcut_bundle_entry *entry = &c->bundle.entries[i];
        c->entries[i] = (struct offcut_item){ .id = entry->id, .code = entry->payload };
        c->choices[i] = offcut_choice_named(offcut_arch_of_entry(entry->id));
        if (!offcut_contents_count(&total, entry->payload.size, c->limit, err))
            return false;
    }
    return true;
}

static bool is_kept_hip_code(const struct offcut_contents *c, size_t i)
{
    return c->choices[i].keep && c->choices[i].form == OFFCUT_FORM_CODE &&
           c->choices[i].target.vendor == OFFCUT_VENDOR_AMD && offcut_starts(c->entries[i].id, "hip");
}

/* Of two entries that match, runtimes take one from a plain bundle and the other from a compressed one. */
static bool check_unambiguous(const struct offcut_contents *c, struct offcut_error *err)
{
    for (size_t i = 0; i < c->count; i++)
        for (size_t k = 0; k < i && is_kept_hip_code(c, i); k++)
            if (is_kept_hip_code(c, k) &&
                !offcut_arch_can_coexist(&c->choices[k].target.amd, &c->choices[i].target.amd))
                return offcut_fail(
                    err, OFFCUT_EUNSUPPORTED,
                    "%.200s and %.200s are ambiguous, and a change of compression could change "
                    "which one the runtime takes",
                    c->entries[k].id, c->entries[i].id);
    return true;
}

static bool pack_bundle(const struct offcut_contents *c, struct offcut_compression how,
                        struct offcut_buf *out, struct offcut_error *err)
{
    struct offcut_bundle_entry *kept = calloc(c->count + 1, sizeof *kept);
    if (!kept)
        return offcut_fail_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < c->count; i++)
        if (c->choices[i].keep)
            kept[count++] = (struct offcut_bundle_entry){ c->entries[i].id, c->entries[i].code };
    bool ok = true;
    if (how.mode == OFFCUT_COMPRESS_OFF && c->bundle.compressed &&
        offcut_bundle_table_size(kept, count) > OFFCUT_BUNDLE_VISIBLE_TABLE)
        ok = offcut_fail(err, OFFCUT_EUNSUPPORTED,
                         "its %zu entries do not fit the %d bytes that the runtime reads of an uncompressed "
                         "bundle's table; keep fewer with --arch",
                         count, OFFCUT_BUNDLE_VISIBLE_TABLE);
    offcut_buf_resize(out, 0);
    struct offcut_bundle_layout layout = { how, 2, OFFCUT_BUNDLE_ALIGNMENT, .share = true };
    ok = ok && offcut_bundle_write_as(kept, count, &layout, out, err);
    free(kept);
    return ok;
}

/* Whether the stored bytes are of the kind that would be written. */
static bool is_portable_ccob(const struct offcut_contents *c)
{
    const struct offcut_ccob *ccob = &c->bundle.ccob;
    struct offcut_span rest = { c->bytes.data + 1, c->bytes.size - 1 };
    return c->bundle.compressed && ccob->version == 2 && ccob->method == OFFCUT_CCOB_ZSTD &&
           ccob->hash_matches && !offcut_span_find(rest, OFFCUT_CCOB_MAGIC);
}

static bool write_bundle(struct offcut_contents *c, const struct offcut_repack_options *options,
                         struct offcut_repacked *out, struct offcut_error *err)
{
    bool was = c->bundle.compressed;
    struct offcut_compression how = options->plain_bundles ? none : offcut_compression_for(options, was);
    bool compressed = how.mode != OFFCUT_COMPRESS_OFF;
    out->changed = c->altered || compressed != was || (compressed && options->compression);
    if (compressed != was && !check_unambiguous(c, err))
        return false;
    if (out->changed && !pack_bundle(c, how, &out->bytes, err))
        return false;
    if (out->changed && was && compressed && out->bytes.size >= c->bytes.size) {
        /* It was packed harder before, and must not grow unless the user named the mode. */
        if (!c->altered && is_portable_ccob(c))
            out->changed = false;
        else if (!options->compression && !pack_bundle(c, hardest, &out->bytes, err))
            return false;
    }
    unsigned version = !compressed ? 0 : out->changed ? 2 : c->bundle.ccob.version;
    out->traits |= OFFCUT_HAS_AMD | (version ? OFFCUT_HAS_CCOB : OFFCUT_HAS_PLAIN_BUNDLE) |
                   (version == 1 ? OFFCUT_HAS_CCOB_V1 : 0);
    return true;
}

const struct offcut_packer offcut_bundle_packer = { offcut_bundle_detect, measure_bundle, open_bundle, NULL,
                                                    write_bundle };
