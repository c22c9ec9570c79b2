#include "format/amd/ccob.h"

#include <inttypes.h>
#include <md5.h>
#include <zlib.h>
#include <zstd.h>

enum { MAGIC_SIZE = 4, COMMON_SIZE = 8, HASH_SIZE = 8, MAX_FRAME_HEADER_SIZE = 18 };
/* `fast` is LLVM's own setting: level 3 with long-distance matching. On real code objects no other level or
 * matcher setting was both smaller and quicker for every input. Past level 19, nothing gains more than 2%.
 *
 * Sizes with libzstd alone, on bundles of rocSPARSE and rocRAND from 0.3 to 93 MB:
 *
 *   against level 3     level 2 is 3% larger; level 4 is 2.5% smaller, but slower; without long-distance
 *                       matching, level 3 is 20% larger
 *   against level 19    up to 25 MB, level 16 is 8.5% larger in half the time, and level 22 is 0.2% smaller
 *                       in 1.7 times the time
 *   a shorter window    8 MiB makes the 48 and 93 MB bundles 27% larger; 128 MiB makes three entries of about
 *                       that size 44% larger
 *   another layout      no other order of the entries was smaller in total, and one that parts similar
 *                       targets was 1.3% larger; dropping clang's padding gains under 0.1% */
enum { FAST_LEVEL = 3, MAX_LEVEL = 19, MIN_WINDOW_LOG = 27 };
/* Attempts halve the block size every other time, so the last has blocks too short to hold the magic. */
enum { MAX_ATTEMPTS = 33 };
/* The best ratios that the two formats can reach. */
enum { ZLIB_MAX_RATIO = 1032, ZSTD_MAX_RATIO = 32768 };

static void hash_of(struct offcut_span plain, char out[HASH_SIZE])
{
    MD5_CTX state;
    uint8_t digest[MD5_DIGEST_LENGTH];
    MD5Init(&state);
    MD5Update(&state, (const uint8_t *)plain.data, plain.size);
    MD5Final(digest, &state);
    memcpy(out, digest, HASH_SIZE);
}

static bool compressed_ok(size_t result, struct offcut_error *err)
{
    return !ZSTD_isError(result) ||
           offcut_fail(err, OFFCUT_ENOMEM, "cannot compress the bundle: %s", ZSTD_getErrorName(result));
}

/* Most of the gain is between architectures, so the window spans the whole bundle. zstd cuts it down to the
 * input, and runtimes decode in one call, where a large window costs nothing. */
static bool configure(ZSTD_CCtx *zstd, struct offcut_compression how, size_t size, struct offcut_error *err)
{
    int level = how.mode == OFFCUT_COMPRESS_FAST  ? FAST_LEVEL
                : how.mode == OFFCUT_COMPRESS_MAX ? MAX_LEVEL
                                                  : how.level;
    int window_log = MIN_WINDOW_LOG;
    while (window_log < ZSTD_cParam_getBounds(ZSTD_c_windowLog).upperBound && size > (size_t)1 << window_log)
        window_log++;
    return compressed_ok(ZSTD_CCtx_reset(zstd, ZSTD_reset_session_and_parameters), err) &&
           compressed_ok(ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, level), err) &&
           compressed_ok(ZSTD_CCtx_setParameter(zstd, ZSTD_c_windowLog, window_log), err) &&
           compressed_ok(ZSTD_CCtx_setParameter(zstd, ZSTD_c_enableLongDistanceMatching, 1), err) &&
           compressed_ok(ZSTD_CCtx_setPledgedSrcSize(zstd, size), err);
}

/* Compresses `piece` and ends the block after it. */
static bool add_piece(ZSTD_CCtx *zstd, struct offcut_span piece, bool last, struct offcut_buf *out,
                      struct offcut_error *err)
{
    ZSTD_inBuffer input = { piece.data, piece.size, 0 };
    size_t room = ZSTD_compressBound(piece.size), left;
    do {
        ZSTD_outBuffer output = { offcut_buf_reserve(out, room), room, 0 };
        if (!output.dst)
            return offcut_fail_memory(err);
        left = ZSTD_compressStream2(zstd, &output, &input, last ? ZSTD_e_end : ZSTD_e_flush);
        if (!compressed_ok(left, err))
            return false;
        offcut_buf_resize(out, out->size + output.pos);
    } while (left);
    return true;
}

/* How much of `rest` goes into the next piece. The first attempt leaves the blocks to zstd. Later ones move
 * their ends, which changes all entropy-coded bytes, and end one inside each magic that the input holds,
 * since literals may be stored as they are. */
static size_t piece_size(struct offcut_span rest, unsigned attempt)
{
    if (attempt == 0)
        return rest.size;
    size_t block = ((size_t)ZSTD_BLOCKSIZE_MAX >> attempt / 2) - attempt % 2;
    if (rest.size > block)
        rest.size = block;
    const char *magic = offcut_span_find(rest, OFFCUT_CCOB_MAGIC);
    return magic ? (size_t)(magic - rest.data) + MAGIC_SIZE / 2 : rest.size;
}

static size_t size_width(unsigned version)
{
    return version == 3 ? 8 : 4;
}

static size_t header_size_of(unsigned version)
{
    return COMMON_SIZE + (version == 1 ? 1 : 2) * size_width(version) + HASH_SIZE;
}

static bool check_fits(unsigned version, size_t size, struct offcut_error *err)
{
    return version == 3 || size <= UINT32_MAX ||
           offcut_fail(err, OFFCUT_EUNSUPPORTED,
                       "the bundle takes %zu bytes, and a compressed one of version 2 must stay under 4 GiB; "
                       "turn compression off, put fewer architectures in one bundle, or write version 3 "
                       "with offcut-bundle create --bundle-version 3",
                       size);
}

static bool encode(ZSTD_CCtx *zstd, unsigned version, struct offcut_span plain, unsigned attempt,
                   struct offcut_buf *out, struct offcut_error *err)
{
    if (!check_fits(version, plain.size, err))
        return false;
    size_t start = out->size, width = size_width(version);
    char hash[HASH_SIZE];
    hash_of(plain, hash);
    offcut_buf_add_text(out, OFFCUT_CCOB_MAGIC);
    offcut_buf_add_le(out, 2, version);
    offcut_buf_add_le(out, 2, OFFCUT_CCOB_ZSTD);
    offcut_buf_add_le(out, width, 0);
    offcut_buf_add_le(out, width, plain.size);
    offcut_buf_add(out, hash, sizeof hash);
    do {
        struct offcut_span piece = { plain.data, piece_size(plain, attempt) };
        plain = (struct offcut_span){ plain.data + piece.size, plain.size - piece.size };
        if (!add_piece(zstd, piece, plain.size == 0, out, err))
            return false;
    } while (plain.size);
    offcut_store_le(out->data + start + COMMON_SIZE, width, out->size - start);
    return check_fits(version, out->size - start, err);
}

static bool encode_without_magic(ZSTD_CCtx *zstd, unsigned version, struct offcut_buf *plain,
                                 struct offcut_compression how, struct offcut_buf *out,
                                 struct offcut_error *err)
{
    size_t start = out->size;
    for (unsigned attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        offcut_buf_resize(out, start);
        if (!offcut_buf_ok(plain, err) || !configure(zstd, how, plain->size, err) ||
            !encode(zstd, version, offcut_buf_span(plain), attempt, out, err))
            return false;
        const char *begin = out->data + start;
        const char *magic =
            offcut_span_find(offcut_span_between(begin + 1, out->data + out->size), OFFCUT_CCOB_MAGIC);
        if (!magic)
            return true;
        if ((size_t)(magic - begin) < header_size_of(version) + MAX_FRAME_HEADER_SIZE)
            offcut_buf_add_char(plain, '\0'); /* Only other contents change the plain size and the hash. */
    }
    return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                       "cannot keep the bytes CCOB out of the compressed bundle; turn compression off");
}

bool offcut_ccob_write(unsigned version, struct offcut_buf *plain, struct offcut_compression how,
                       struct offcut_buf *out, struct offcut_error *err)
{
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    if (!zstd)
        return offcut_fail_memory(err);
    size_t start = out->size;
    bool ok = encode_without_magic(zstd, version, plain, how, out, err);
    if (!ok)
        offcut_buf_resize(out, start);
    ZSTD_freeCCtx(zstd);
    return ok;
}

static bool fail_damaged(const char *why, struct offcut_error *err)
{
    return offcut_fail(err, OFFCUT_EFORMAT, "the compressed bundle is truncated or damaged: %s", why);
}

/* Both decoders fill at most `room` reserved bytes of *plain, and cut *stream down to what they used. */
static bool decode_zlib(struct offcut_span *stream, size_t room, struct offcut_buf *plain,
                        struct offcut_error *err)
{
    uLongf produced = room;
    uLong used = stream->size;
    int result = uncompress2((Bytef *)plain->data, &produced, (const Bytef *)stream->data, &used);
    if (result != Z_OK)
        return result == Z_MEM_ERROR ? offcut_fail_memory(err) : fail_damaged(zError(result), err);
    offcut_buf_resize(plain, produced);
    stream->size = used;
    return true;
}

static bool decode_zstd(struct offcut_span *stream, bool size_is_known, size_t room, struct offcut_buf *plain,
                        struct offcut_error *err)
{
    size_t used = size_is_known ? stream->size : ZSTD_findFrameCompressedSize(stream->data, stream->size);
    size_t produced = ZSTD_isError(used) ? used : ZSTD_decompress(plain->data, room, stream->data, used);
    if (ZSTD_isError(produced))
        return fail_damaged(ZSTD_getErrorName(produced), err);
    offcut_buf_resize(plain, produced);
    stream->size = used;
    return true;
}

struct header {
    uint64_t plain_size;
    const char *hash;
    struct offcut_span stream; /* in version 1, all that follows the header */
};

static bool read_header(struct offcut_span bytes, struct offcut_ccob *ccob, struct header *out,
                        struct offcut_error *err)
{
    if (bytes.size < COMMON_SIZE)
        return fail_damaged("it ends inside its header", err);
    ccob->version = (unsigned)offcut_load_le(bytes.data + MAGIC_SIZE, 2);
    if (ccob->version < 1 || ccob->version > 3)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                           "compressed bundle version %u is unknown; this release reads versions 1 to 3",
                           ccob->version);
    size_t width = size_width(ccob->version), header_size = header_size_of(ccob->version);
    size_t plain_size_at = header_size - HASH_SIZE - width;
    if (bytes.size < header_size)
        return fail_damaged("it ends inside its header", err);
    if (ccob->version > 1) {
        uint64_t total = offcut_load_le(bytes.data + COMMON_SIZE, width);
        if (total < header_size || total > bytes.size)
            return offcut_fail(err, OFFCUT_EFORMAT,
                               "the compressed bundle is truncated or damaged: it declares %" PRIu64
                               " bytes, and %zu are there",
                               total, bytes.size);
        bytes.size = ccob->size = total;
    }
    unsigned method = (unsigned)offcut_load_le(bytes.data + MAGIC_SIZE + 2, 2);
    if (method != OFFCUT_CCOB_ZLIB && method != OFFCUT_CCOB_ZSTD)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                           "compression method %u is unknown; this release reads zlib and zstd", method);
    ccob->method = (enum offcut_ccob_method)method;
    *out = (struct header){ .plain_size = offcut_load_le(bytes.data + plain_size_at, width),
                            .hash = bytes.data + plain_size_at + width,
                            .stream = { bytes.data + header_size, bytes.size - header_size } };
    return true;
}

size_t offcut_ccob_measure(struct offcut_span bytes)
{
    struct offcut_ccob ccob = { 0 };
    struct header header;
    struct offcut_error ignored;
    if (!offcut_span_starts(bytes, OFFCUT_CCOB_MAGIC) || !read_header(bytes, &ccob, &header, &ignored) ||
        !offcut_span_starts(header.stream, ccob.method == OFFCUT_CCOB_ZSTD ? "\x28\xb5\x2f\xfd" : "\x78"))
        return 0;
    return ccob.size ? ccob.size : header_size_of(ccob.version);
}

bool offcut_ccob_read(struct offcut_span bytes, uint64_t limit, struct offcut_ccob *out,
                      struct offcut_buf *plain, struct offcut_error *err)
{
    *out = (struct offcut_ccob){ 0 };
    struct header header;
    if (!read_header(bytes, out, &header, err))
        return false;
    bool is_zstd = out->method == OFFCUT_CCOB_ZSTD;
    if (header.plain_size > limit)
        return offcut_fail(err, OFFCUT_EFORMAT,
                           "the compressed bundle unpacks to %" PRIu64 " bytes, over the limit of %" PRIu64
                           " (see --max-size)",
                           header.plain_size, limit);
    if (header.plain_size / (is_zstd ? ZSTD_MAX_RATIO : ZLIB_MAX_RATIO) > header.stream.size)
        return fail_damaged("it is too short for the size it declares", err);
    if (!offcut_buf_reserve(plain, header.plain_size))
        return offcut_fail_memory(err);
    if (!(is_zstd ? decode_zstd(&header.stream, out->version > 1, header.plain_size, plain, err)
                  : decode_zlib(&header.stream, header.plain_size, plain, err)))
        return false;
    if (out->version == 1)
        out->size = (size_t)(header.stream.data - bytes.data) + header.stream.size;
    char hash[HASH_SIZE];
    hash_of(offcut_buf_span(plain), hash);
    out->hash_matches = memcmp(hash, header.hash, HASH_SIZE) == 0;
    return true;
}
