/* The compressed form of an offload bundle: "CCOB", u16 version, u16 method, then
 *
 *   version   total size   plain size   hash   stream at
 *   1         -            u32          8      20
 *   2         u32          u32          8      24
 *   3         u64          u64          8      32
 *
 * The hash is the start of the plain bundle's MD5. Only version 2 is read by every runtime that reads any. */
#ifndef OFFCUT_FORMAT_AMD_CCOB_H
#define OFFCUT_FORMAT_AMD_CCOB_H

#include "base/buf.h"
#include "format/compression.h"

#define OFFCUT_CCOB_MAGIC "CCOB"

enum offcut_ccob_method { OFFCUT_CCOB_ZLIB = 0, OFFCUT_CCOB_ZSTD = 1 };

struct offcut_ccob {
    unsigned version;
    enum offcut_ccob_method method;
    size_t size; /* header included */
    bool hash_matches;
};

/* Appends *plain to *out with zstd, as version 2 or 3; only 3 has room for a bundle past 4 GiB. The magic
 * occurs only at the start of the result, because some readers search for it; where a header field would
 * spell it, *plain gains a trailing NUL. */
bool offcut_ccob_write(unsigned version, struct offcut_buf *plain, struct offcut_compression how,
                       struct offcut_buf *out, struct offcut_error *err);

/* The size of the compressed bundle at the start of `bytes`, from its headers alone; 0 if there is none. For
 * version 1, which states no size, it is that of the header. */
size_t offcut_ccob_measure(struct offcut_span bytes);
/* Unpacks the compressed bundle at the start of `bytes` into the empty *plain, unless it declares more than
 * `limit` bytes. On failure out->size is still set if the header gave a believable one, and else 0. */
bool offcut_ccob_read(struct offcut_span bytes, uint64_t limit, struct offcut_ccob *out,
                      struct offcut_buf *plain, struct offcut_error *err);

#endif
