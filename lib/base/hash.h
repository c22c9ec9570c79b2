/* SHA-256 for cache keys, and XXH3 where only accidents need to be caught. */
#ifndef OFFCUT_BASE_HASH_H
#define OFFCUT_BASE_HASH_H

#include "base/bytes.h"

#include <sha2.h>

struct offcut_digest {
    unsigned char bytes[32];
};

/* A key in the making. Every field goes in with its label and length, so that two different lists of
 * fields never hash the same bytes. A copy carries on independently. */
struct offcut_hash {
    SHA2_CTX state;
};

/* `purpose` names the kind of key and the version of its recipe. */
void offcut_hash_begin(struct offcut_hash *hash, const char *purpose);
void offcut_hash_field(struct offcut_hash *hash, const char *label, struct offcut_span value);
void offcut_hash_text(struct offcut_hash *hash, const char *label, const char *value);
void offcut_hash_number(struct offcut_hash *hash, const char *label, uint64_t value);
void offcut_hash_digest(struct offcut_hash *hash, const char *label, const struct offcut_digest *value);
struct offcut_digest offcut_hash_end(struct offcut_hash *hash);

/* Plain SHA-256 of the bytes. */
struct offcut_digest offcut_digest_of(struct offcut_span bytes);
/* Writes 2 * size lower-case digits and a NUL. */
void offcut_hex(const void *bytes, size_t size, char *out);

/* XXH3 is the same on every host and in every release, so it may be stored and may order output. */
uint64_t offcut_checksum(struct offcut_span bytes);
void offcut_checksum_128(struct offcut_span bytes, unsigned char out[16]);

#endif
