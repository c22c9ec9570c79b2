/* LLVM's OffloadBinary, in which clang's new driver carries device images to the linker. Version 1 holds one
 * image. Version 2, from clang 23 on, holds all those of a source file. Offsets count from the magic.
 *
 *   header   magic, u32 version, u64 total size, u64 offset of the entries, u64 their count (in version 1,
 * size) entry    u16 image kind, u16 offload kind, u32 flags, u64 map offset, u64 pair count, u64 image
 * offset, u64 image size map      pairs of u64 offsets, of a key and a value that end in NUL; in version 2,
 * each with a u64 value size */
#ifndef OFFCUT_FORMAT_OFFLOAD_BINARY_H
#define OFFCUT_FORMAT_OFFLOAD_BINARY_H

#include "base/buf.h"

#define OFFCUT_OFFLOAD_BINARY_MAGIC "\x10\xff\x10\xad"

/* Both borrow the bytes that they were read from. */
struct offcut_offload_binary {
    struct offcut_span bytes;
    unsigned version;
    size_t count; /* of images; at least 1 */
};

struct offcut_offload_image {
    const char *model;         /* "openmp", "cuda", "hip", "sycl" or "unknown" */
    const char *triple, *arch; /* printable, and empty if not given */
    struct offcut_span code;
};

bool offcut_offload_binary_detect(struct offcut_span bytes);
/* Reads the one at the start of `bytes`. On failure out->bytes is empty unless its end is known. */
bool offcut_offload_binary_read(struct offcut_span bytes, struct offcut_offload_binary *out,
                                struct offcut_error *err);
/* An image of one that was read without failure. */
struct offcut_offload_image offcut_offload_binary_image(const struct offcut_offload_binary *binary,
                                                        size_t index);
/* Appends a copy in which each image is codes[index], or is left out if that has no data. One must stay. */
bool offcut_offload_binary_rewrite(const struct offcut_offload_binary *binary,
                                   const struct offcut_span *codes, struct offcut_buf *out,
                                   struct offcut_error *err);

#endif
