/* clang's offload bundle, the fat binary of HIP: the magic, a u64 count, and per entry a u64 offset, a u64
 * size, a u64 ID length and the ID. Payloads follow. There is no total size. */
#ifndef OFFCUT_FORMAT_AMD_BUNDLE_H
#define OFFCUT_FORMAT_AMD_BUNDLE_H

#include "base/buf.h"
#include "base/strv.h"
#include "format/amd/ccob.h"
#include "format/compression.h"

#define OFFCUT_BUNDLE_MAGIC "__CLANG_OFFLOAD_BUNDLE__"

enum { OFFCUT_BUNDLE_ALIGNMENT = 4096 }; /* clang's, of payloads and of bundles in a section */

struct offcut_bundle_entry {
    const char *id; /* such as "hipv4-amdgcn-amd-amdhsa--gfx90a"; kept byte for byte */
    struct offcut_span payload;
};

/* Appends a bundle of exactly these entries, so the caller passes the empty host entry too. Uncompressed,
 * it equals what clang-offload-bundler -type=o -bundle-align=4096 writes. */
bool offcut_bundle_write(const struct offcut_bundle_entry *entries, size_t count,
                         struct offcut_compression how, struct offcut_buf *out, struct offcut_error *err);

struct offcut_bundle_layout {
    struct offcut_compression how;
    unsigned ccob_version; /* 2 or 3, if compressed */
    size_t alignment;      /* of payloads; at least 1 */
    bool share;            /* entries with equal payloads point to one copy */
};

bool offcut_bundle_write_as(const struct offcut_bundle_entry *entries, size_t count,
                            const struct offcut_bundle_layout *layout, struct offcut_buf *out,
                            struct offcut_error *err);
/* The runtime looks at no more of a plain bundle than this when it chooses an entry. */
enum { OFFCUT_BUNDLE_VISIBLE_TABLE = 4096 };
/* The bytes that come before the first payload and its padding. */
size_t offcut_bundle_table_size(const struct offcut_bundle_entry *entries, size_t count);

/* A bundle that was read. Payloads point into the input, or into `unpacked`. */
struct offcut_bundle {
    struct offcut_bundle_entry *entries;
    size_t count;
    size_t size, plain_size; /* as stored, and unpacked */
    bool compressed;
    struct offcut_ccob ccob;
    struct offcut_buf unpacked;
    struct offcut_strv ids;
};

/* Whether the bytes start with the magic of a plain or a compressed bundle. */
bool offcut_bundle_detect(struct offcut_span bytes);
/* Reads the bundle at the start of `bytes`; others may follow it. `limit` bounds the unpacked size. Free
 * *out after a failure too; its size is then 0 unless the bundle's end is known. */
bool offcut_bundle_read(struct offcut_span bytes, uint64_t limit, struct offcut_bundle *out,
                        struct offcut_error *err);
void offcut_bundle_free(struct offcut_bundle *bundle);

#endif
