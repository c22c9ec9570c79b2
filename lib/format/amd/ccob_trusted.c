#include "format/amd/ccob_trusted.h"

#include <zstd.h>

enum { HEADER_SIZE = 24 };

bool offcut_ccob_trusted_detect(struct offcut_span bytes)
{
    static const char start[] = { 'C', 'C', 'O', 'B', 2, 0, OFFCUT_CCOB_ZSTD, 0 };
    return bytes.size > HEADER_SIZE && memcmp(bytes.data, start, sizeof start) == 0;
}

bool offcut_ccob_trusted_read(struct offcut_span bytes, uint64_t limit, struct offcut_buf *plain,
                              struct offcut_error *err)
{
    uint64_t size = offcut_load_le(bytes.data + OFFCUT_CCOB_V2_PLAIN_SIZE_AT, 4);
    if (size > limit)
        return offcut_fail(err, OFFCUT_EFORMAT, "it declares too large a size");
    if (!offcut_buf_reserve(plain, size))
        return offcut_fail_memory(err);
    if (ZSTD_decompress(plain->data, size, bytes.data + HEADER_SIZE, bytes.size - HEADER_SIZE) != size)
        return offcut_fail(err, OFFCUT_EFORMAT, "it cannot be unpacked");
    offcut_buf_resize(plain, size);
    return true;
}
