/* Each format is opened into the same list of entries. Choosing, stripping and fingerprinting work on that
 * list, and the format then writes what is left. A container whose entries and form stay the same keeps its
 * bytes, which is why repacking twice changes nothing. */
#include "repack/container/container.h"

#include "base/hash.h"
#include "format/amd/code_object.h"
#include "format/nvidia/cubin.h"
#include "format/nvidia/ptx_image.h"
#include "repack/container/debug.h"
#include "repack/container/packer.h"

#include <stdlib.h>

enum { NVIDIA_PADDING = 8, MAX_EMPTY_CUBIN = 1 << 16 };

static bool detect_elf_code(struct offcut_span bytes)
{
    return offcut_code_object_detect(bytes) || offcut_cubin_detect(bytes);
}

static bool read_bare(struct offcut_span bytes, struct offcut_choice *choice, size_t *size,
                      struct offcut_error *err)
{
    struct offcut_code_object object = { 0 };
    struct offcut_cubin cubin = { 0 };
    struct offcut_ptx_image ptx = { 0 };
    bool amd = offcut_code_object_detect(bytes), elf = detect_elf_code(bytes);
    bool ok = amd   ? offcut_code_object_read(bytes, &object, err)
              : elf ? offcut_cubin_read(bytes, &cubin, NULL, err)
                    : offcut_ptx_image_read(bytes, &ptx, NULL, err);
    *size = amd ? object.size : elf ? cubin.size : bytes.size;
    *choice = (struct offcut_choice){ .form = OFFCUT_FORM_CODE,
                                      .target = { amd ? OFFCUT_VENDOR_AMD : OFFCUT_VENDOR_NVIDIA, object.arch,
                                                  elf ? cubin.arch : ptx.arch } };
    return ok;
}

static bool measure_bare(struct offcut_span bytes, uint64_t limit, size_t *size, uint64_t *weight,
                         struct offcut_error *err)
{
    struct offcut_choice choice;
    bool ok = read_bare(bytes, &choice, size, err);
    (void)limit;
    *weight = *size;
    return ok;
}

static bool open_bare(struct offcut_contents *c, struct offcut_error *err)
{
    size_t size;
    if (!offcut_contents_make(c, 1, err))
        return false;
    c->entries->code = c->bytes;
    return read_bare(c->bytes, c->choices, &size, err);
}

static bool write_bare(struct offcut_contents *c, const struct offcut_repack_options *options,
                       struct offcut_repacked *out, struct offcut_error *err)
{
    out->traits |= c->choices->target.vendor == OFFCUT_VENDOR_AMD ? OFFCUT_HAS_AMD : OFFCUT_HAS_NVIDIA;
    out->traits |= offcut_wants_compression(options) ? OFFCUT_HAS_UNCOMPRESSED : 0;
    out->changed = c->altered;
    if (out->changed)
        offcut_buf_add_span(&out->bytes, c->entries->code);
    return offcut_buf_ok(&out->bytes, err);
}

static const struct offcut_packer bare_packer = { detect_elf_code, measure_bare, open_bare, NULL,
                                                  write_bare };

/* Bytes of no known format are read as PTX. */
static const struct offcut_packer *packer_of(struct offcut_span bytes)
{
    static const struct offcut_packer *const packers[] = { &offcut_bundle_packer, &offcut_nvidia_packer,
                                                           &offcut_offload_packer, NULL };
    for (size_t i = 0; packers[i]; i++)
        if (packers[i]->detect(bytes))
            return packers[i];
    return &bare_packer;
}

bool offcut_container_detect(struct offcut_span bytes)
{
    return packer_of(bytes)->detect(bytes);
}

bool offcut_container_measure(struct offcut_span bytes, uint64_t limit, size_t *size, uint64_t *weight,
                              struct offcut_error *err)
{
    return packer_of(bytes)->measure(bytes, limit, size, weight, err);
}

static bool open_container(struct offcut_span bytes, uint64_t limit, struct offcut_contents *out,
                           struct offcut_error *err)
{
    *out = (struct offcut_contents){ .packer = packer_of(bytes), .bytes = bytes, .limit = limit };
    return out->packer->open(out, err);
}

static void close_container(struct offcut_contents *c)
{
    for (size_t i = 0; i < c->count; i++) {
        offcut_buf_free(&c->entries[i].unpacked);
        offcut_buf_free(&c->entries[i].stripped);
    }
    free(c->entries);
    free(c->choices);
    offcut_bundle_free(&c->bundle);
    offcut_nvfatbin_free(&c->fatbin);
}

static bool unpack(struct offcut_contents *c, size_t index, struct offcut_error *err)
{
    return !c->packer->unpack || c->packer->unpack(c, index, err);
}

/* Each link by nvcc adds such a module, for the link's architectures or else nvcc's default. No GPU needs it.
 */
static bool is_empty_module(const struct offcut_contents *c)
{
    bool is_empty = c->fatbin.count != 0;
    for (size_t i = 0; is_empty && i < c->fatbin.count; i++) {
        const struct offcut_nventry *entry = &c->fatbin.entries[i];
        struct offcut_buf storage = { 0 };
        struct offcut_span code;
        struct offcut_cubin cubin;
        struct offcut_error ignored;
        is_empty = !entry->opaque && entry->plain_size <= MAX_EMPTY_CUBIN &&
                   offcut_nventry_unpack(entry, c->limit, &storage, &code, &ignored) &&
                   offcut_cubin_read(code, &cubin, NULL, &ignored) && cubin.is_empty;
        offcut_buf_free(&storage);
    }
    return is_empty;
}

/* An empty module that lacks a requested architecture stays whole. */
static bool select_entries(struct offcut_contents *c, const struct offcut_repack_options *options,
                           unsigned *traits, struct offcut_error *err)
{
    unsigned found = 0;
    bool ok = offcut_select(c->choices, c->count, options, &found, err);
    if (!(found & OFFCUT_HAS_GAP) || !is_empty_module(c)) {
        *traits |= found;
        return ok;
    }
    for (size_t i = 0; i < c->count; i++)
        c->choices[i].keep = true;
    return true;
}

static void add_to_fingerprint(struct offcut_fingerprint *print, struct offcut_span field)
{
    unsigned char both[2 * sizeof print->bytes];
    memcpy(both, print->bytes, sizeof print->bytes);
    offcut_checksum_128(field, both + sizeof print->bytes);
    offcut_checksum_128((struct offcut_span){ (const char *)both, sizeof both }, print->bytes);
}

/* An NVIDIA entry that is stored plain cannot tell its padding from its code. */
static void fingerprint_entry(const struct offcut_contents *c, size_t index, struct offcut_fingerprint *print)
{
    const struct offcut_item *entry = &c->entries[index];
    struct offcut_span code = entry->code;
    struct offcut_arch_name name = offcut_target_name(&c->choices[index].target);
    if (c->fatbin.count) {
        size_t least = code.size ? (code.size - 1) / NVIDIA_PADDING * NVIDIA_PADDING : 0;
        while (code.size > (c->fatbin.entries[index].arch.ptx ? 0 : least) && !code.data[code.size - 1])
            code.size--;
    }
    add_to_fingerprint(print, offcut_span_of(entry->id ? entry->id : name.text));
    add_to_fingerprint(print, code);
}

static bool prepare_entry(struct offcut_contents *c, size_t index,
                          const struct offcut_repack_options *options, struct offcut_repacked *out,
                          struct offcut_error *err)
{
    struct offcut_item *entry = &c->entries[index];
    struct offcut_choice *choice = &c->choices[index];
    choice->keep |= c->packer == &bare_packer; /* Nothing would be left of the file. */
    if (!choice->keep) {
        c->altered = true;
        return true;
    }
    if (!unpack(c, index, err))
        return false;
    struct offcut_arch_name name = offcut_target_name(&choice->target);
    if (c->fatbin.count && c->fatbin.entries[index].opaque)
        out->traits |= options->strip_debug ? OFFCUT_HAS_UNSTRIPPED : 0;
    else if (!offcut_debug_strip(&entry->code, name.text, options, &entry->stripped, &out->traits, err))
        return false;
    c->altered |= entry->stripped.size != 0;
    fingerprint_entry(c, index, &out->fingerprint);
    return true;
}

/* A compressor asks for room for the worst case, and all results are kept until the file is written. */
static void trim(struct offcut_buf *buf)
{
    char *data = buf->data ? realloc(buf->data, buf->size + 1) : NULL;
    if (!data)
        return;
    buf->data = data;
    buf->capacity = buf->size + 1;
}

bool offcut_container_repack(struct offcut_span bytes, const struct offcut_repack_options *options,
                             struct offcut_repacked *out, struct offcut_error *err)
{
    struct offcut_contents c;
    *out = (struct offcut_repacked){ 0 };
    bool ok =
        open_container(bytes, options->limit, &c, err) && select_entries(&c, options, &out->traits, err);
    for (size_t i = 0; ok && i < c.count; i++)
        ok = prepare_entry(&c, i, options, out, err);
    ok = ok && c.packer->write(&c, options, out, err);
    close_container(&c);
    if (!out->changed)
        offcut_buf_free(&out->bytes);
    trim(&out->bytes);
    return ok;
}

bool offcut_container_fingerprint(struct offcut_span bytes, uint64_t limit, struct offcut_fingerprint *out,
                                  struct offcut_error *err)
{
    struct offcut_contents c = { 0 };
    struct offcut_buf plain = { 0 };
    *out = (struct offcut_fingerprint){ { 0 } };
    bool is_ours = offcut_ccob_trusted_detect(bytes);
    bool ok = (!is_ours || offcut_ccob_trusted_read(bytes, limit, &plain, err)) &&
              open_container(is_ours ? offcut_buf_span(&plain) : bytes, limit, &c, err);
    for (size_t i = 0; ok && i < c.count; i++) {
        ok = unpack(&c, i, err);
        fingerprint_entry(&c, i, out);
        offcut_buf_free(&c.entries[i].unpacked);
    }
    close_container(&c);
    offcut_buf_free(&plain);
    return ok;
}

bool offcut_container_devices(struct offcut_span bytes, uint64_t limit, struct offcut_set *devices,
                              struct offcut_error *err)
{
    struct offcut_contents c;
    bool ok = open_container(bytes, limit, &c, err);
    if (ok && !is_empty_module(&c))
        offcut_select_devices(c.choices, c.count, devices);
    close_container(&c);
    return ok;
}
