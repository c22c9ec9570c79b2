#include "format/nvidia/fatbin.h"

#include <inttypes.h>
#include <lz4.h>
#include <lz4hc.h>
#include <stdio.h>
#include <stdlib.h>
#include <zstd.h>

enum { VERSION = 1, HEADER_SIZE = 16, VERSION_AT = 4, HEADER_SIZE_AT = 6, TOTAL_AT = 8, ALIGNMENT = 8 };

enum {
    ENTRY_VERSION = 0x0101,
    ENTRY_VERSION_AT = 2,
    ENTRY_HEADER_SIZE_AT = 4,
    PAYLOAD_SIZE_AT = 8,
    PACKED_SIZE_AT = 16,
    EXTRA_AT = 20,
    MINOR_AT = 24,
    MAJOR_AT = 26,
    ARCH_AT = 28,
    FLAGS_AT = 40,
    PLAIN_SIZE_AT = 56,
    ENTRY_HEADER_SIZE = 64,
};

enum {
    FLAG_64_BIT = 0x1,
    FLAG_DEBUG = 0x2,
    FLAG_LINUX = 0x10,
    FLAG_LZ4 = 0x2000,
    FLAG_ZSTD = 0x8000,
    FLAG_ENCODED = 0x10000,
    FLAG_SPECIFIC = 0x100000,
    FLAG_FAMILY = 0x200000,
    FLAG_COMPAT = 0x1000000,
};

enum { FIRST_ZSTD_TOOLKIT = 13, FIRST_COMPAT_ARCH = 100 };
enum { MAX_LEVEL = 19, SMALL_ENTRY = 16 << 10 };
/* The best ratios that the two formats can reach. */
enum { LZ4_MAX_RATIO = 255, ZSTD_MAX_RATIO = 32768 };

enum offcut_nvcodec offcut_nvcodec_for_toolkit(unsigned major)
{
    return major >= FIRST_ZSTD_TOOLKIT ? OFFCUT_NVCODEC_ZSTD : OFFCUT_NVCODEC_LZ4;
}

bool offcut_nvfatbin_detect(struct offcut_span bytes)
{
    return offcut_span_starts(bytes, OFFCUT_NVFATBIN_MAGIC);
}

static bool fail_damaged(const char *why, struct offcut_error *err)
{
    return offcut_fail(err, OFFCUT_EFORMAT, "the NVIDIA fat binary is truncated or damaged: %s", why);
}

static void decode_entry(struct offcut_nventry *entry)
{
    const char *header = entry->header.data;
    uint64_t flags = offcut_load_le(header + FLAGS_AT, 8), codecs = flags & (FLAG_LZ4 | FLAG_ZSTD);
    entry->kind = (unsigned)offcut_load_le(header, 2);
    entry->arch = (struct offcut_nvarch){ .number = (unsigned)offcut_load_le(header + ARCH_AT, 4),
                                          .variant = flags & FLAG_SPECIFIC ? OFFCUT_NVARCH_SPECIFIC
                                                     : flags & FLAG_FAMILY ? OFFCUT_NVARCH_FAMILY
                                                                           : OFFCUT_NVARCH_BASE,
                                          .real = entry->kind == OFFCUT_NVENTRY_CUBIN,
                                          .ptx = entry->kind == OFFCUT_NVENTRY_PTX };
    entry->major = (unsigned)offcut_load_le(header + MAJOR_AT, 2);
    entry->minor = (unsigned)offcut_load_le(header + MINOR_AT, 2);
    entry->compressed = codecs != 0;
    entry->codec = codecs == FLAG_ZSTD ? OFFCUT_NVCODEC_ZSTD : OFFCUT_NVCODEC_LZ4;
    entry->plain_size = codecs ? offcut_load_le(header + PLAIN_SIZE_AT, 8) : entry->stored.size;
    bool unknown_codec =
        codecs ? codecs == (FLAG_LZ4 | FLAG_ZSTD) : offcut_load_le(header + PACKED_SIZE_AT, 4) != 0;
    bool is_tile = entry->kind == OFFCUT_NVENTRY_TILE_IR;
    entry->is_readable =
        (entry->arch.real || entry->arch.ptx || is_tile) && !(flags & FLAG_ENCODED) && !unknown_codec;
    entry->opaque = !entry->is_readable || is_tile;
}

/* Takes an entry off the front of *rest. */
static bool read_entry(struct offcut_span *rest, struct offcut_nventry *out, struct offcut_error *err)
{
    if (rest->size < ENTRY_HEADER_SIZE)
        return fail_damaged("it ends inside an entry's header", err);
    uint64_t header_size = offcut_load_le(rest->data + ENTRY_HEADER_SIZE_AT, 4);
    uint64_t payload_size = offcut_load_le(rest->data + PAYLOAD_SIZE_AT, 8);
    if (header_size < ENTRY_HEADER_SIZE || header_size > rest->size)
        return fail_damaged("an entry's header has an impossible size", err);
    if (payload_size > rest->size - header_size)
        return fail_damaged("an entry reaches past its end", err);
    if (offcut_load_le(rest->data + PACKED_SIZE_AT, 4) > payload_size)
        return fail_damaged("an entry's compressed size exceeds its payload", err);
    *out = (struct offcut_nventry){ .header = { rest->data, header_size },
                                    .stored = { rest->data + header_size, payload_size } };
    decode_entry(out);
    *rest = offcut_span_between(out->stored.data + payload_size, rest->data + rest->size);
    return true;
}

bool offcut_nvfatbin_read(struct offcut_span bytes, struct offcut_nvfatbin *out, struct offcut_error *err)
{
    *out = (struct offcut_nvfatbin){ 0 };
    if (!offcut_nvfatbin_detect(bytes))
        return offcut_fail(err, OFFCUT_EFORMAT, "the data is not an NVIDIA fat binary");
    if (bytes.size < HEADER_SIZE)
        return fail_damaged("it ends inside its header", err);
    unsigned version = (unsigned)offcut_load_le(bytes.data + VERSION_AT, 2);
    if (version != VERSION)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                           "NVIDIA fat binary version %u is unknown; this release reads version 1", version);
    if (offcut_load_le(bytes.data + HEADER_SIZE_AT, 2) != HEADER_SIZE)
        return fail_damaged("its header has the wrong size", err);
    struct offcut_span rest = { bytes.data + HEADER_SIZE, offcut_load_le(bytes.data + TOTAL_AT, 8) };
    if (rest.size > bytes.size - HEADER_SIZE)
        return offcut_fail(err, OFFCUT_EFORMAT,
                           "the NVIDIA fat binary is truncated or damaged: it declares %zu bytes of entries, "
                           "and %zu are there",
                           rest.size, bytes.size - HEADER_SIZE);
    out->size = HEADER_SIZE + rest.size;
    while (rest.size) {
        struct offcut_nventry *entries =
            offcut_grow(out->entries, &out->capacity, out->count + 1, sizeof *entries);
        if (!entries)
            return offcut_fail_memory(err);
        out->entries = entries;
        if (!read_entry(&rest, &entries[out->count], err))
            return false;
        out->count++;
    }
    return true;
}

void offcut_nvfatbin_free(struct offcut_nvfatbin *fatbin)
{
    free(fatbin->entries);
    *fatbin = (struct offcut_nvfatbin){ 0 };
}

struct offcut_arch_name offcut_nventry_target(const struct offcut_nventry *entry)
{
    struct offcut_arch_name name = offcut_nvarch_name(&entry->arch);
    if (entry->kind == OFFCUT_NVENTRY_LTO_IR || entry->kind == OFFCUT_NVENTRY_TILE_IR)
        (void)snprintf(name.text, sizeof name.text, "%s_%u%s",
                       entry->kind == OFFCUT_NVENTRY_LTO_IR ? "lto" : "tile", entry->arch.number,
                       offcut_nvarch_suffix(&entry->arch));
    return name;
}

const char *offcut_nventry_ir_arch(const char *target)
{
    return offcut_starts(target, "lto_") || offcut_starts(target, "tile_") ? strchr(target, '_') + 1 : NULL;
}

static struct offcut_span stream_of(const struct offcut_nventry *entry)
{
    return (struct offcut_span){ entry->stored.data, offcut_load_le(entry->header.data + PACKED_SIZE_AT, 4) };
}

static bool decompress(const struct offcut_nventry *entry, uint64_t limit, struct offcut_buf *out,
                       struct offcut_error *err)
{
    struct offcut_span stream = stream_of(entry);
    bool is_zstd = entry->codec == OFFCUT_NVCODEC_ZSTD;
    if (entry->plain_size > limit)
        return offcut_fail(err, OFFCUT_EFORMAT,
                           "the entry unpacks to %" PRIu64 " bytes, over the limit of %" PRIu64
                           " (see --max-size)",
                           entry->plain_size, limit);
    if (entry->plain_size / (is_zstd ? ZSTD_MAX_RATIO : LZ4_MAX_RATIO) > stream.size)
        return fail_damaged("an entry is too short for the size it declares", err);
    if (!is_zstd && (entry->plain_size > LZ4_MAX_INPUT_SIZE || stream.size > INT32_MAX))
        return fail_damaged("an entry is larger than an LZ4 block can be", err);
    offcut_buf_resize(out, 0);
    char *room = offcut_buf_reserve(out, entry->plain_size);
    if (!room)
        return offcut_fail_memory(err);
    size_t produced;
    if (is_zstd) {
        produced = ZSTD_decompress(room, entry->plain_size, stream.data, stream.size);
        if (ZSTD_isError(produced))
            return fail_damaged(ZSTD_getErrorName(produced), err);
    } else {
        int result = LZ4_decompress_safe(stream.data, room, (int)stream.size, (int)entry->plain_size);
        if (result < 0)
            return fail_damaged("an entry's LZ4 data is invalid", err);
        produced = (size_t)result;
    }
    if (produced != entry->plain_size)
        return fail_damaged("an entry unpacks to less than it declares", err);
    offcut_buf_resize(out, produced);
    return true;
}

bool offcut_nventry_unpack(const struct offcut_nventry *entry, uint64_t limit, struct offcut_buf *storage,
                           struct offcut_span *plain, struct offcut_error *err)
{
    if (!entry->is_readable)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "the entry is in an encoding that is not public");
    if (entry->compressed && !decompress(entry, limit, storage, err))
        return false;
    *plain = entry->compressed ? offcut_buf_span(storage) : entry->stored;
    while (entry->arch.ptx && plain->size > 1 && !plain->data[plain->size - 1] &&
           !plain->data[plain->size - 2])
        plain->size--;
    return true;
}

size_t offcut_nvfatbin_begin(struct offcut_buf *out)
{
    size_t start = out->size;
    offcut_buf_add_text(out, OFFCUT_NVFATBIN_MAGIC);
    offcut_buf_add_le(out, 2, VERSION);
    offcut_buf_add_le(out, 2, HEADER_SIZE);
    offcut_buf_add_le(out, 8, 0);
    return start;
}

bool offcut_nvfatbin_end(struct offcut_buf *out, size_t start, struct offcut_error *err)
{
    if (!offcut_buf_ok(out, err))
        return false;
    offcut_store_le(out->data + start + TOTAL_AT, 8, out->size - start - HEADER_SIZE);
    return true;
}

void offcut_nventry_copy(const struct offcut_nventry *entry, struct offcut_buf *out)
{
    offcut_buf_add_span(out, entry->header);
    offcut_buf_add_span(out, entry->stored);
}

static size_t padding_of(size_t size)
{
    return (ALIGNMENT - size % ALIGNMENT) % ALIGNMENT;
}

struct effort {
    int level;
    int min_match; /* zstd's; 0 leaves it to the level */
};

/* The vendor's default compresses only PTX and debug code, with zstd level 5 or LZ4's slow matcher at its
 * quickest. For those `fast` does the same, except that longer matches make all but small entries 1 to 7%
 * smaller at no cost. Other cubins, which the vendor copies, get a level that is three times as quick. */
static struct effort effort_of(const struct offcut_nventry *entry, size_t size, struct offcut_compression how,
                               bool is_zstd)
{
    if (how.mode != OFFCUT_COMPRESS_FAST)
        return (struct effort){ how.mode == OFFCUT_COMPRESS_MAX ? MAX_LEVEL : how.level, 0 };
    if (entry->kind == OFFCUT_NVENTRY_CUBIN &&
        !(offcut_load_le(entry->header.data + FLAGS_AT, 8) & FLAG_DEBUG))
        return (struct effort){ 2, 0 };
    return (struct effort){ is_zstd ? 5 : 3, size > SMALL_ENTRY ? 6 : 0 };
}

/* As in the lz4 command, levels from 3 on choose the slow matcher, and those past 12 count as 12. */
static bool add_lz4(struct offcut_span plain, struct effort effort, struct offcut_buf *out,
                    struct offcut_error *err)
{
    if (plain.size > LZ4_MAX_INPUT_SIZE)
        return offcut_fail(
            err, OFFCUT_EUNSUPPORTED,
            "an entry takes %zu bytes, and LZ4 takes at most %d; use zstd, or turn compression off",
            plain.size, LZ4_MAX_INPUT_SIZE);
    int size = (int)plain.size, bound = LZ4_compressBound(size);
    char *room = offcut_buf_reserve(out, (size_t)bound);
    if (!room)
        return offcut_fail_memory(err);
    int packed = effort.level >= 3 ? LZ4_compress_HC(plain.data, room, size, bound, effort.level)
                                   : LZ4_compress_default(plain.data, room, size, bound);
    if (packed <= 0)
        return offcut_fail_memory(err);
    offcut_buf_resize(out, out->size + (size_t)packed);
    return true;
}

static bool add_zstd(struct offcut_span plain, struct effort effort, struct offcut_buf *out,
                     struct offcut_error *err)
{
    size_t bound = ZSTD_compressBound(plain.size);
    char *room = offcut_buf_reserve(out, bound);
    ZSTD_CCtx *zstd = room ? ZSTD_createCCtx() : NULL;
    if (!zstd)
        return offcut_fail_memory(err);
    (void)ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, effort.level); /* Both are in range. */
    (void)ZSTD_CCtx_setParameter(zstd, ZSTD_c_minMatch, effort.min_match);
    size_t packed = ZSTD_compress2(zstd, room, bound, plain.data, plain.size);
    ZSTD_freeCCtx(zstd);
    if (ZSTD_isError(packed))
        return offcut_fail(err, OFFCUT_ENOMEM, "cannot compress an entry: %s", ZSTD_getErrorName(packed));
    offcut_buf_resize(out, out->size + packed);
    return true;
}

bool offcut_nventry_write(const struct offcut_nventry *entry, struct offcut_span plain,
                          struct offcut_compression how, enum offcut_nvcodec codec, struct offcut_buf *out,
                          struct offcut_error *err)
{
    bool is_zstd = codec == OFFCUT_NVCODEC_ZSTD;
    size_t start = out->size, payload = start + entry->header.size, packed = 0;
    offcut_buf_add_span(out, entry->header);
    if (how.mode != OFFCUT_COMPRESS_OFF && plain.size) {
        if (!(is_zstd ? add_zstd : add_lz4)(plain, effort_of(entry, plain.size, how, is_zstd), out, err))
            return false;
        packed = out->size - payload;
        if (packed >= plain.size || packed > UINT32_MAX) {
            offcut_buf_resize(out, payload);
            packed = 0;
        }
    }
    if (!packed)
        offcut_buf_add_span(out, plain);
    offcut_buf_add_zeros(out, padding_of(out->size - payload));
    if (!offcut_buf_ok(out, err))
        return false;

    char *header = out->data + start;
    uint64_t flags = offcut_load_le(header + FLAGS_AT, 8) & ~(uint64_t)(FLAG_LZ4 | FLAG_ZSTD);
    offcut_store_le(header + FLAGS_AT, 8, flags | (!packed ? 0 : is_zstd ? FLAG_ZSTD : FLAG_LZ4));
    offcut_store_le(header + PAYLOAD_SIZE_AT, 8, out->size - payload);
    offcut_store_le(header + PACKED_SIZE_AT, 4, packed);
    offcut_store_le(header + PLAIN_SIZE_AT, 8, packed ? plain.size : 0);
    return true;
}

void offcut_nventry_make_header(const struct offcut_nventry *entry, struct offcut_span extra,
                                struct offcut_buf *out)
{
    static const uint64_t variant_flags[] = { 0, FLAG_SPECIFIC, FLAG_FAMILY };
    bool has_compat =
        entry->kind == OFFCUT_NVENTRY_CUBIN && entry->arch.number >= FIRST_COMPAT_ARCH && extra.size;
    /* For PTX the extra data is the options for ptxas: an empty string. */
    bool has_extra = has_compat || entry->kind == OFFCUT_NVENTRY_PTX;
    size_t start = out->size;
    offcut_buf_add_zeros(out, ENTRY_HEADER_SIZE);
    if (has_extra) {
        offcut_buf_add_le(out, 4, ENTRY_HEADER_SIZE + 8);
        offcut_buf_add_le(out, 4, has_compat ? extra.size : 0);
        offcut_buf_add_char(out, '\0'); /* fatbinary writes this before a cubin's data too, uncounted. */
        if (has_compat)
            offcut_buf_add_span(out, extra);
        offcut_buf_add_zeros(out, padding_of(out->size - start));
    }
    if (out->failed)
        return;
    char *header = out->data + start;
    offcut_store_le(header, 2, entry->kind);
    offcut_store_le(header + ENTRY_VERSION_AT, 2, ENTRY_VERSION);
    offcut_store_le(header + ENTRY_HEADER_SIZE_AT, 4, out->size - start);
    offcut_store_le(header + EXTRA_AT, 4, has_extra ? ENTRY_HEADER_SIZE : 0);
    offcut_store_le(header + MINOR_AT, 2, entry->minor);
    offcut_store_le(header + MAJOR_AT, 2, entry->major);
    offcut_store_le(header + ARCH_AT, 4, entry->arch.number);
    offcut_store_le(header + FLAGS_AT, 8,
                    FLAG_64_BIT | FLAG_LINUX | variant_flags[entry->arch.variant] |
                        (has_compat ? FLAG_COMPAT : 0));
}

static bool recompress_entry(const struct offcut_nventry *entry, struct offcut_compression how,
                             enum offcut_nvcodec codec, struct offcut_buf *storage, struct offcut_buf *out,
                             struct offcut_error *err)
{
    struct offcut_span plain;
    if (!entry->opaque) {
        if (!offcut_nventry_unpack(entry, OFFCUT_DEFAULT_MAX_SIZE, storage, &plain, err))
            return false;
        if (how.mode != OFFCUT_COMPRESS_FAST || !entry->compressed || entry->codec != codec)
            return offcut_nventry_write(entry, plain, how, codec, out, err);
    }
    offcut_nventry_copy(entry, out);
    return true;
}

bool offcut_nvfatbin_recompress(struct offcut_span container, struct offcut_compression how,
                                enum offcut_nvcodec codec, struct offcut_buf *out, struct offcut_error *err)
{
    struct offcut_nvfatbin fatbin;
    struct offcut_buf storage = { 0 };
    bool ok = offcut_nvfatbin_read(container, &fatbin, err);
    for (size_t at = fatbin.size; ok && at < container.size; at++)
        if (container.data[at])
            ok = fail_damaged("other data follows it", err);
    size_t start = offcut_nvfatbin_begin(out);
    for (size_t i = 0; ok && i < fatbin.count; i++)
        ok = recompress_entry(&fatbin.entries[i], how, codec, &storage, out, err);
    ok = ok && offcut_nvfatbin_end(out, start, err);
    if (!ok)
        offcut_buf_resize(out, start);
    offcut_buf_free(&storage);
    offcut_nvfatbin_free(&fatbin);
    return ok;
}
