#include "base/hash.h"

#include <xxhash.h>

static void add_counted(struct offcut_hash *hash, struct offcut_span bytes)
{
    uint8_t size[8];
    offcut_store_le(size, sizeof size, bytes.size);
    SHA256Update(&hash->state, size, sizeof size);
    if (bytes.size)
        SHA256Update(&hash->state, (const uint8_t *)bytes.data, bytes.size);
}

void offcut_hash_begin(struct offcut_hash *hash, const char *purpose)
{
    SHA256Init(&hash->state);
    add_counted(hash, offcut_span_of(purpose));
}

void offcut_hash_field(struct offcut_hash *hash, const char *label, struct offcut_span value)
{
    add_counted(hash, offcut_span_of(label));
    add_counted(hash, value);
}

void offcut_hash_text(struct offcut_hash *hash, const char *label, const char *value)
{
    offcut_hash_field(hash, label, offcut_span_of(value));
}

void offcut_hash_number(struct offcut_hash *hash, const char *label, uint64_t value)
{
    char field[8];
    offcut_store_le(field, sizeof field, value);
    offcut_hash_field(hash, label, (struct offcut_span){ field, sizeof field });
}

void offcut_hash_digest(struct offcut_hash *hash, const char *label, const struct offcut_digest *value)
{
    offcut_hash_field(hash, label, (struct offcut_span){ (const char *)value->bytes, sizeof value->bytes });
}

struct offcut_digest offcut_hash_end(struct offcut_hash *hash)
{
    struct offcut_digest digest;
    SHA256Final(digest.bytes, &hash->state);
    return digest;
}

struct offcut_digest offcut_digest_of(struct offcut_span bytes)
{
    struct offcut_hash hash;
    SHA256Init(&hash.state);
    if (bytes.size)
        SHA256Update(&hash.state, (const uint8_t *)bytes.data, bytes.size);
    return offcut_hash_end(&hash);
}

void offcut_hex(const void *bytes, size_t size, char *out)
{
    static const char digits[] = "0123456789abcdef";
    const unsigned char *byte = bytes;
    for (size_t i = 0; i < size; i++) {
        *out++ = digits[byte[i] >> 4];
        *out++ = digits[byte[i] & 15];
    }
    *out = '\0';
}

uint64_t offcut_checksum(struct offcut_span bytes)
{
    return XXH3_64bits(bytes.data, bytes.size);
}

void offcut_checksum_128(struct offcut_span bytes, unsigned char out[16])
{
    XXH128_hash_t sum = XXH3_128bits(bytes.data, bytes.size);
    offcut_store_le(out, 8, sum.low64);
    offcut_store_le(out + 8, 8, sum.high64);
}
