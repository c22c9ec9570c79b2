/* A quick way to unpack the kind of compressed bundle that Offcut writes: version 2, with zstd. Like the
 * runtimes it takes the hash on trust, which is most of the cost of reading one. */
#ifndef OFFCUT_FORMAT_AMD_CCOB_TRUSTED_H
#define OFFCUT_FORMAT_AMD_CCOB_TRUSTED_H

#include "format/amd/ccob.h"

enum { OFFCUT_CCOB_V2_PLAIN_SIZE_AT = 12 };

bool offcut_ccob_trusted_detect(struct offcut_span bytes);
/* Unpacks exactly one such bundle into the empty *plain, unless it declares more than `limit` bytes. */
bool offcut_ccob_trusted_read(struct offcut_span bytes, uint64_t limit, struct offcut_buf *plain,
                              struct offcut_error *err);

#endif
