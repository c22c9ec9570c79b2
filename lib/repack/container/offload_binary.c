/* OffloadBinary files lie back to back. Those of one source file count as one container: a file with several
 * images, or one file for each target. Where a target comes again, or the images' mark changes, `ld -r` has
 * joined another's. The format has no compressed form. */
#include "repack/container/packer.h"

#include "format/offload_binary.h"
#include "format/units.h"
#include "repack/pieces.h"

#include <stdlib.h>

enum { ALIGNMENT = 8 };

static bool read_at(struct offcut_span bytes, size_t *at, struct offcut_offload_binary *out,
                    struct offcut_error *err)
{
    if (!offcut_offload_binary_read((struct offcut_span){ bytes.data + *at, bytes.size - *at }, out, err))
        return false;
    *at += out->bytes.size;
    return true;
}

static size_t skip_padding(struct offcut_span bytes, size_t at)
{
    while (at < bytes.size && !bytes.data[at])
        at++;
    return at;
}

static bool measure_run(struct offcut_span bytes, size_t *size, size_t *count, struct offcut_error *err)
{
    struct offcut_set seen = { 0 };
    struct offcut_buf key = { 0 };
    struct offcut_span mark = { 0 };
    bool ok = true;
    *size = *count = 0;
    for (size_t at = 0;
         offcut_offload_binary_detect((struct offcut_span){ bytes.data + at, bytes.size - at });
         at = skip_padding(bytes, at)) {
        struct offcut_offload_binary binary;
        ok = read_at(bytes, &at, &binary, err);
        if (!ok || (*count && binary.count > 1))
            break;
        struct offcut_offload_image image = offcut_offload_binary_image(&binary, 0);
        struct offcut_span own = offcut_unit_mark(image.code);
        offcut_buf_resize(&key, 0);
        offcut_buf_printf(&key, "%s %s %s", image.model, image.triple, image.arch);
        if (!offcut_set_add(&seen, offcut_buf_span(&key)) || (*count && !offcut_span_equal(own, mark)))
            break;
        mark = own;
        *size = at;
        *count += binary.count;
        if (binary.count > 1)
            break;
    }
    ok = ok && offcut_buf_ok(&key, err) && offcut_strv_ok(&seen.list, err);
    offcut_buf_free(&key);
    offcut_set_free(&seen);
    return ok;
}

static bool measure_offload(struct offcut_span bytes, uint64_t limit, size_t *size, uint64_t *weight,
                            struct offcut_error *err)
{
    size_t count;
    bool ok = measure_run(bytes, size, &count, err);
    (void)limit;
    *weight = *size;
    return ok;
}

static bool open_offload(struct offcut_contents *c, struct offcut_error *err)
{
    size_t size, count;
    if (!measure_run(c->bytes, &size, &count, err) || !offcut_contents_make(c, count, err))
        return false;
    for (size_t i = 0, at = 0; i < count; at = skip_padding(c->bytes, at)) {
        struct offcut_offload_binary binary;
        if (!read_at(c->bytes, &at, &binary, err))
            return false;
        for (size_t own = 0; own < binary.count; own++, i++) {
            struct offcut_offload_image image = offcut_offload_binary_image(&binary, own);
            c->entries[i] = (struct offcut_item){ .id = image.arch, .code = image.code };
            c->choices[i] = offcut_choice_named(image.arch);
        }
    }
    return true;
}

/* Adds what is left of the file whose images are the entries from `first` on. */
static bool add_kept(const struct offcut_contents *c, size_t first,
                     const struct offcut_offload_binary *binary, struct offcut_buf *out,
                     struct offcut_error *err)
{
    struct offcut_span *codes = calloc(binary->count, sizeof *codes);
    if (!codes)
        return offcut_fail_memory(err);
    bool has_any = false, is_same = true;
    for (size_t i = 0; i < binary->count; i++) {
        bool stays = c->choices[first + i].keep;
        if (stays)
            codes[i] = c->entries[first + i].code;
        has_any |= stays;
        is_same &= stays && !c->entries[first + i].stripped.size;
    }
    if (has_any)
        offcut_buf_add_zeros(out, offcut_round_up(out->size, ALIGNMENT) - out->size);
    if (is_same)
        offcut_buf_add_span(out, binary->bytes);
    bool ok = is_same || !has_any || offcut_offload_binary_rewrite(binary, codes, out, err);
    free(codes);
    return ok;
}

static bool write_offload(struct offcut_contents *c, const struct offcut_repack_options *options,
                          struct offcut_repacked *out, struct offcut_error *err)
{
    out->traits |= offcut_wants_compression(options) ? OFFCUT_HAS_UNCOMPRESSED : 0;
    out->changed = c->altered;
    for (size_t i = 0, at = 0; out->changed && i < c->count; at = skip_padding(c->bytes, at)) {
        struct offcut_offload_binary binary;
        if (!read_at(c->bytes, &at, &binary, err) || !add_kept(c, i, &binary, &out->bytes, err))
            return false;
        i += binary.count;
    }
    if (out->changed && !out->bytes.size && !out->bytes.failed)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "none of its offload binaries would be left");
    return offcut_buf_ok(&out->bytes, err);
}

const struct offcut_packer offcut_offload_packer = { offcut_offload_binary_detect, measure_offload,
                                                     open_offload, NULL, write_offload };
