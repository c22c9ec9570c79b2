/* An archive is told by its magic. A compressed file counts as what it holds, so that an installed tree may
 * have compressed manuals: the start of it is unpacked, and looked at as any file is. Where Offcut has no
 * decoder for the format, only a man page's place tells that it is harmless. */
#include "format/packed.h"

#include "base/file.h"
#include "format/kind.h"

#include <ctype.h>
#include <elf.h>
#include <lz4frame.h>
#include <stdlib.h>
#include <zstd.h>
#define ZLIB_CONST
#include <zlib.h>

enum { HEAD_SIZE = 64 << 10, MOST_INPUT = 16 << 20, GZIP_WINDOW = 16 + MAX_WBITS };
enum { ZIP_END_SIZE = 22, ZIP_COMMENT_SIZE_AT = 20, ZIP_LONGEST_COMMENT = 0xffff };

/* Fills `head`, of HEAD_SIZE bytes, or sets *size to less if the data ends first. False if it is damaged. */
typedef bool decoder(struct offcut_span bytes, void *head, size_t *size);

static bool decode_gzip(struct offcut_span bytes, void *head, size_t *size)
{
    z_stream stream = { .next_in = (const Bytef *)bytes.data,
                        .avail_in = (uInt)bytes.size,
                        .next_out = head,
                        .avail_out = HEAD_SIZE };
    int result = inflateInit2(&stream, GZIP_WINDOW);
    while (result == Z_OK && stream.avail_out) {
        result = inflate(&stream, Z_NO_FLUSH);
        if (result == Z_STREAM_END && stream.avail_in) /* Another member follows. */
            result = inflateReset(&stream);
    }
    *size = HEAD_SIZE - stream.avail_out;
    (void)inflateEnd(&stream);
    return result == Z_OK || result == Z_STREAM_END;
}

static bool decode_zstd(struct offcut_span bytes, void *head, size_t *size)
{
    ZSTD_DStream *stream = ZSTD_createDStream();
    ZSTD_inBuffer in = { bytes.data, bytes.size, 0 };
    ZSTD_outBuffer out = { head, HEAD_SIZE, 0 };
    size_t left = 1;
    while (stream && !ZSTD_isError(left) && in.pos < in.size && out.pos < out.size)
        left = ZSTD_decompressStream(stream, &out, &in);
    *size = out.pos;
    (void)ZSTD_freeDStream(stream);
    return left == 0 || out.pos == out.size;
}

static bool decode_lz4(struct offcut_span bytes, void *head, size_t *size)
{
    LZ4F_dctx *context = NULL;
    size_t left = LZ4F_createDecompressionContext(&context, LZ4F_VERSION);
    *size = 0;
    for (size_t at = 0; !LZ4F_isError(left) && at < bytes.size && *size < HEAD_SIZE;) {
        size_t made = HEAD_SIZE - *size, used = bytes.size - at;
        left = LZ4F_decompress(context, (char *)head + *size, &made, bytes.data + at, &used, NULL);
        *size += made;
        at += used;
    }
    (void)LZ4F_freeDecompressionContext(context);
    return !LZ4F_isError(left) && (left == 0 || *size == HEAD_SIZE);
}

#define MAGIC(text)            \
    {                          \
        text, sizeof(text) - 1 \
    }

static const struct format {
    const char *name;
    size_t offset;
    struct offcut_span magic;
    bool is_stream; /* it holds one file */
    decoder *decode;
} formats[] = {
    { "a zip archive", 0, MAGIC("PK\3\4"), false, NULL },
    { "a Debian package", 0, MAGIC("!<arch>\ndebian-binary"), false, NULL },
    { "an RPM package", 0, MAGIC("\xed\xab\xee\xdb"), false, NULL },
    { "a tar archive", 257, MAGIC("ustar\0"), false, NULL },
    { "a tar archive", 257, MAGIC("ustar  \0"), false, NULL },
    { "a cpio archive", 0, MAGIC("070701"), false, NULL },
    { "a cpio archive", 0, MAGIC("070702"), false, NULL },
    { "a cpio archive", 0, MAGIC("070707"), false, NULL },
    { "a cpio archive", 0, MAGIC("\xc7\x71"), false, NULL },
    { "a 7z archive", 0, MAGIC("7z\xbc\xaf\x27\x1c"), false, NULL },
    { "a RAR archive", 0, MAGIC("Rar!\x1a\x07"), false, NULL },
    { "a cabinet", 0, MAGIC("MSCF\0\0\0\0"), false, NULL },
    { "a SquashFS image", 0, MAGIC("hsqs"), false, NULL },
    { "an ISO image", 0x8001, MAGIC("CD001\1"), false, NULL },
    { "a Singularity image", 32, MAGIC("SIF_MAGIC"), false, NULL },
    { "an AppImage", 7, MAGIC("\0AI\2"), false, NULL },
    { "a self-extracting archive", 0, MAGIC("#!/bin/sh\n# This script was generated using Makeself"), false,
      NULL },
    { "a kpack archive", 0, MAGIC("KPAK"), false, NULL },
    { "a gzip file", 0, MAGIC("\x1f\x8b"), true, decode_gzip },
    { "a zstd file", 0, MAGIC("\x28\xb5\x2f\xfd"), true, decode_zstd },
    { "a zstd file", 0, MAGIC("\x50\x2a\x4d\x18"), true,
      decode_zstd }, /* pzstd starts with a skippable frame */
    { "an LZ4 file", 0, MAGIC("\x04\x22\x4d\x18"), true, decode_lz4 },
    { "an LZ4 file", 0, MAGIC("\x02\x21\x4c\x18"), true, NULL },
    { "an xz file", 0, MAGIC("\xfd\x37zXZ\0"), true, NULL },
    { "an lzma file", 0, MAGIC("\x5d\0\0"), true, NULL },
    { "an lzip file", 0, MAGIC("LZIP\1"), true, NULL },
    { "an lzop file", 0, MAGIC("\x89LZO\0"), true, NULL },
    { "a bzip2 file", 4, MAGIC("1AY&SY"), true, NULL },
    { "a compress file", 0, MAGIC("\x1f\x9d"), true, NULL },
};

static const struct format *find_format(struct offcut_span bytes)
{
    for (const struct format *format = formats; format < formats + OFFCUT_COUNT(formats); format++)
        if (bytes.size >= format->offset + format->magic.size &&
            memcmp(bytes.data + format->offset, format->magic.data, format->magic.size) == 0)
            return format;
    return NULL;
}

/* A zip archive is read from its end, so anything may come before it, such as a script that runs it. */
static bool ends_as_zip(struct offcut_span bytes)
{
    for (size_t comment = 0; comment <= ZIP_LONGEST_COMMENT && comment + ZIP_END_SIZE <= bytes.size;
         comment++) {
        const char *record = bytes.data + bytes.size - comment - ZIP_END_SIZE;
        if (memcmp(record, "PK\5\6", 4) == 0 && offcut_load_le(record + ZIP_COMMENT_SIZE_AT, 2) == comment)
            return true;
    }
    return false;
}

static bool holds_nothing(const struct format *format, struct offcut_span bytes)
{
    char *data = malloc(HEAD_SIZE);
    struct offcut_span head = { data, 0 };
    bytes.size = bytes.size < MOST_INPUT ? bytes.size : MOST_INPUT;
    bool is_harmless = data && format->decode(bytes, data, &head.size) && !find_format(head) &&
                       offcut_file_kind_of(head) == OFFCUT_FILE_UNKNOWN &&
                       !offcut_span_starts(head, OFFCUT_BITCODE_MAGIC);
    free(data);
    return is_harmless;
}

/* As in man1/ls.1.xz. */
static bool is_man_page(const char *path)
{
    const char *name = offcut_path_name(path);
    const size_t length = strlen("man1/");
    if ((size_t)(name - path) < length)
        return false;
    const char *folder = name - length;
    return offcut_starts(folder, "man") && isdigit((unsigned char)folder[3]) &&
           (folder == path || folder[-1] == '/');
}

const char *offcut_packed_format(struct offcut_span bytes, const char *path)
{
    const struct format *format = find_format(bytes);
    bool is_known = offcut_file_kind_of(bytes) != OFFCUT_FILE_UNKNOWN;
    if (!format)
        return !is_known && ends_as_zip(bytes) ? formats->name : NULL;
    /* Far into a file that Offcut reads, a magic is just data. */
    if (is_known && format->offset >= EI_NIDENT)
        return NULL;
    if (format->decode ? holds_nothing(format, bytes) : format->is_stream && path && is_man_page(path))
        return NULL;
    return format->name;
}
