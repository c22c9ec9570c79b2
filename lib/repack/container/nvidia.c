/* NVIDIA fat binaries, whose entries are compressed one by one. */
#include "repack/container/packer.h"

#include "format/nvidia/cubin.h"
#include "format/nvidia/ptx_image.h"

static bool measure_fatbin(struct offcut_span bytes, uint64_t limit, size_t *size, uint64_t *weight,
                           struct offcut_error *err)
{
    struct offcut_nvfatbin fatbin;
    bool ok = offcut_nvfatbin_read(bytes, &fatbin, err);
    *size = fatbin.size;
    *weight = 0;
    for (size_t i = 0; ok && i < fatbin.count && *weight < limit; i++)
        *weight += fatbin.entries[i].plain_size < limit ? fatbin.entries[i].plain_size : limit;
    offcut_nvfatbin_free(&fatbin);
    return ok;
}

static bool open_fatbin(struct offcut_contents *c, struct offcut_error *err)
{
    if (!offcut_nvfatbin_read(c->bytes, &c->fatbin, err) || !offcut_contents_make(c, c->fatbin.count, err))
        return false;
    uint64_t total = 0;
    for (size_t i = 0; i < c->count; i++) {
        const struct offcut_nventry *entry = &c->fatbin.entries[i];
        struct offcut_choice *choice = &c->choices[i];
        choice->target = (struct offcut_target){ .vendor = OFFCUT_VENDOR_NVIDIA, .nvidia = entry->arch };
        if (entry->kind == OFFCUT_NVENTRY_LTO_IR) {
            choice->form = OFFCUT_FORM_LTO_IR;
            choice->target.nvidia.ptx = true;
        } else if (entry->kind == OFFCUT_NVENTRY_TILE_IR) {
            choice->form = OFFCUT_FORM_TILE_IR;
        } else if (entry->arch.real || entry->arch.ptx) {
            choice->form = OFFCUT_FORM_CODE;
        }
        if (!entry->opaque && !offcut_contents_count(&total, entry->plain_size, c->limit, err))
            return false;
    }
    return true;
}

static bool unpack_fatbin(struct offcut_contents *c, size_t index, struct offcut_error *err)
{
    const struct offcut_nventry *stored = &c->fatbin.entries[index];
    struct offcut_item *entry = &c->entries[index];
    entry->code = stored->stored;
    return stored->opaque || offcut_nventry_unpack(stored, c->limit, &entry->unpacked, &entry->code, err);
}

/* Unless the user names one, the codec asks for no newer driver than the entry does already. */
static enum offcut_nvcodec codec_for(const struct offcut_nventry *entry, struct offcut_span code,
                                     const struct offcut_repack_options *options)
{
    if (options->codec)
        return *options->codec;
    if (entry->compressed && (entry->codec == OFFCUT_NVCODEC_ZSTD || !options->compression))
        return entry->codec;
    struct offcut_cubin cubin;
    struct offcut_ptx_image ptx;
    struct offcut_error ignored;
    if (entry->arch.real)
        return offcut_nvcodec_for_toolkit(offcut_cubin_read(code, &cubin, NULL, &ignored) ? cubin.toolkit
                                                                                          : 0);
    return offcut_nvcodec_for_toolkit(offcut_ptx_image_read(code, &ptx, NULL, &ignored) ? ptx.toolkit : 0);
}

static bool write_fatbin_entry(const struct offcut_nventry *old, const struct offcut_item *entry,
                               const struct offcut_repack_options *options, struct offcut_buf *out,
                               struct offcut_error *err)
{
    struct offcut_compression how = offcut_compression_for(options, old->compressed);
    bool plain = how.mode == OFFCUT_COMPRESS_OFF;
    enum offcut_nvcodec codec = plain || old->opaque ? old->codec : codec_for(old, entry->code, options);
    bool would_do = !entry->stripped.size && old->compressed == !plain && old->codec == codec;
    size_t start = out->size;
    if (!old->opaque && !(would_do && (plain || how.mode == OFFCUT_COMPRESS_FAST))) {
        if (!offcut_nventry_write(old, entry->code, how, codec, out, err))
            return false;
        if (!would_do || out->size - start < old->header.size + old->stored.size)
            return true;
        offcut_buf_resize(out, start);
    }
    offcut_nventry_copy(old, out);
    return true;
}

static bool write_fatbin(struct offcut_contents *c, const struct offcut_repack_options *options,
                         struct offcut_repacked *out, struct offcut_error *err)
{
    size_t start = offcut_nvfatbin_begin(&out->bytes);
    for (size_t i = 0; i < c->count; i++)
        if (c->choices[i].keep &&
            !write_fatbin_entry(&c->fatbin.entries[i], &c->entries[i], options, &out->bytes, err))
            return false;
    bool ok = offcut_nvfatbin_end(&out->bytes, start, err);
    out->changed = !offcut_span_equal(offcut_buf_span(&out->bytes), c->bytes);
    out->traits |= OFFCUT_HAS_NVIDIA;
    return ok;
}

const struct offcut_packer offcut_nvidia_packer = { offcut_nvfatbin_detect, measure_fatbin, open_fatbin,
                                                    unpack_fatbin, write_fatbin };
