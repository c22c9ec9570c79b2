/* OffloadBinary files lie back to back, one for each target. Those of one source file count as one container;
 * where a target comes again, or the images' mark changes, `ld -r` has joined another's. The format has no
 * compressed form. */
#include "repack/container/packer.h"

#include "format/offload_binary.h"
#include "format/units.h"
#include "repack/pieces.h"

enum { ALIGNMENT = 8, TOTAL_AT = 8, ENTRY_AT = 16, IMAGE_SIZE_AT = 32 };

static bool read_at(struct offcut_span bytes, size_t *at, struct offcut_offload_binary *out,
                    struct offcut_error *err)
{
    if (!offcut_offload_binary_read((struct offcut_span){ bytes.data + *at, bytes.size - *at }, out, err))
        return false;
    *at += out->size;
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
        offcut_buf_resize(&key, 0);
        if (ok)
            offcut_buf_printf(&key, "%s %s %s", binary.model, binary.triple, binary.arch);
        if (!ok || !offcut_set_add(&seen, offcut_buf_span(&key)))
            break;
        struct offcut_span own = offcut_unit_mark(binary.image);
        if (*count && !offcut_span_equal(own, mark))
            break;
        mark = own;
        *size = at;
        ++*count;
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
    for (size_t i = 0, at = 0; i < count; i++, at = skip_padding(c->bytes, at)) {
        struct offcut_offload_binary binary;
        if (!read_at(c->bytes, &at, &binary, err))
            return false;
        c->entries[i] = (struct offcut_item){ .id = binary.arch, .code = binary.image };
        c->choices[i] = offcut_choice_named(binary.arch);
    }
    return true;
}

/* LLVM puts the image last, so only two sizes change with it. */
static bool add_stripped(struct offcut_span old, const struct offcut_offload_binary *binary,
                         struct offcut_span image, struct offcut_buf *out, struct offcut_error *err)
{
    size_t start = out->size, head = (size_t)(binary->image.data - old.data);
    size_t entry = offcut_load_le(old.data + ENTRY_AT, 8);
    if (entry + IMAGE_SIZE_AT + 8 > head || skip_padding(old, head + binary->image.size) != old.size)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "its image is not at its end, and cannot be replaced");
    offcut_buf_add(out, old.data, head);
    offcut_buf_add_span(out, image);
    offcut_buf_add_zeros(out, offcut_round_up(out->size, ALIGNMENT) - out->size);
    if (!offcut_buf_ok(out, err))
        return false;
    offcut_store_le(out->data + start + TOTAL_AT, 8, out->size - start);
    offcut_store_le(out->data + start + entry + IMAGE_SIZE_AT, 8, image.size);
    return true;
}

static bool write_offload(struct offcut_contents *c, const struct offcut_repack_options *options,
                          struct offcut_repacked *out, struct offcut_error *err)
{
    out->traits |= offcut_wants_compression(options) ? OFFCUT_HAS_UNCOMPRESSED : 0;
    out->changed = c->altered;
    for (size_t i = 0, at = 0; out->changed && i < c->count; i++, at = skip_padding(c->bytes, at)) {
        struct offcut_offload_binary binary;
        struct offcut_span old = { c->bytes.data + at, 0 };
        if (!read_at(c->bytes, &at, &binary, err))
            return false;
        if (!c->choices[i].keep)
            continue;
        old.size = binary.size;
        offcut_buf_add_zeros(&out->bytes, offcut_round_up(out->bytes.size, ALIGNMENT) - out->bytes.size);
        if (!c->entries[i].stripped.size)
            offcut_buf_add_span(&out->bytes, old);
        else if (!add_stripped(old, &binary, c->entries[i].code, &out->bytes, err))
            return false;
    }
    if (out->changed && !out->bytes.size && !out->bytes.failed)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "none of its offload binaries would be left");
    return offcut_buf_ok(&out->bytes, err);
}

const struct offcut_packer offcut_offload_packer = { offcut_offload_binary_detect, measure_offload,
                                                     open_offload, NULL, write_offload };
