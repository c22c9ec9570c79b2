/* NVIDIA's fat binary: u32 magic, u16 version 1, u16 header size, u64 size of all entries. Each entry is a
 * header and a payload that is padded to 8 bytes:
 *
 *    0  u16 kind           16  u32 compressed size, or 0       32  u32, u32 offset and size of a source name
 *    2  u16 0x0101         20  u32 where extra data is named   40  u64 flags
 *    4  u32 header size    24  u16, u16 minor, major version   48  u64 unknown, set for LTO IR
 *    8  u64 payload size   28  u32 architecture                56  u64 unpacked size, or 0
 *
 * Offsets in a header count from its start and stay inside it, so an entry can be moved as it is. */
#ifndef OFFCUT_FORMAT_NVIDIA_FATBIN_H
#define OFFCUT_FORMAT_NVIDIA_FATBIN_H

#include "base/buf.h"
#include "format/compression.h"
#include "target/nvarch.h"

#define OFFCUT_NVFATBIN_MAGIC "\x50\xed\x55\xba"

/* Every driver reads LZ4. zstd needs that of CUDA 12.4, which only toolkits from 13.0 on can count on. */
enum offcut_nvcodec { OFFCUT_NVCODEC_LZ4, OFFCUT_NVCODEC_ZSTD };

/* The best codec that the oldest driver for a toolkit, such as 12 for CUDA 12.4, reads. */
enum offcut_nvcodec offcut_nvcodec_for_toolkit(unsigned major);

/* Appends `container` with every cubin and PTX entry compressed as asked (or plain, for off); all other
 * header fields, and LTO IR and Tile IR entries, stay. With `fast`, an entry that has the codec already is
 * kept. */
bool offcut_nvfatbin_recompress(struct offcut_span container, struct offcut_compression how,
                                enum offcut_nvcodec codec, struct offcut_buf *out, struct offcut_error *err);

enum {
    OFFCUT_NVENTRY_PTX = 1,
    OFFCUT_NVENTRY_CUBIN = 2,
    OFFCUT_NVENTRY_LTO_IR = 8,
    OFFCUT_NVENTRY_TILE_IR = 128
};

/* Older GPUs run no tile kernels. Which of the others the driver compiles a given Tile IR for is not known.
 */
enum { OFFCUT_FIRST_TILE_ARCH = 80 };

struct offcut_nventry {
    unsigned kind;
    struct offcut_nvarch arch; /* real for a cubin, ptx for PTX, and neither for other kinds */
    unsigned major, minor;     /* the PTX version; for a cubin, 1 and its ABI version */
    bool is_readable;          /* a cubin, PTX or Tile IR, in a known encoding */
    bool opaque;               /* not readable, or Tile IR: it is only ever copied */
    bool compressed;
    enum offcut_nvcodec codec;
    uint64_t plain_size;       /* as declared */
    struct offcut_span header; /* with what it points to */
    struct offcut_span stored; /* the payload, with its padding */
};

struct offcut_nvfatbin {
    struct offcut_nventry *entries;
    size_t count, capacity;
    size_t size; /* header included */
};

bool offcut_nvfatbin_detect(struct offcut_span bytes);
/* Reads the headers of the container at the start of `bytes`, which it borrows; others may follow it. Free
 * *out after a failure too; its size is then 0 unless the container's end is known. */
bool offcut_nvfatbin_read(struct offcut_span bytes, struct offcut_nvfatbin *out, struct offcut_error *err);
void offcut_nvfatbin_free(struct offcut_nvfatbin *fatbin);

/* Such as "sm_90a", "compute_90", "lto_90" or "tile_90". */
struct offcut_arch_name offcut_nventry_target(const struct offcut_nventry *entry);
/* The "90a" of "lto_90a" or "tile_90a"; NULL for any other target. */
const char *offcut_nventry_ir_arch(const char *target);
/* Sets *plain to the cubin or the Tile IR, or to the PTX with its final NUL. It points into the container, or
 * into *storage, whose contents are replaced. An entry that declares more than `limit` unpacked bytes is
 * refused. */
bool offcut_nventry_unpack(const struct offcut_nventry *entry, uint64_t limit, struct offcut_buf *storage,
                           struct offcut_span *plain, struct offcut_error *err);

/* To write a container: begin, append any number of entries, and end with what begin returned. */
size_t offcut_nvfatbin_begin(struct offcut_buf *out);
bool offcut_nvfatbin_end(struct offcut_buf *out, size_t start, struct offcut_error *err);

/* Appends an entry as it was read. */
void offcut_nventry_copy(const struct offcut_nventry *entry, struct offcut_buf *out);
/* Appends an entry with the header of `entry` and the payload `plain`, as one LZ4 block or one zstd frame
 * that states its size. A payload that would not shrink is stored plain. */
bool offcut_nventry_write(const struct offcut_nventry *entry, struct offcut_span plain,
                          struct offcut_compression how, enum offcut_nvcodec codec, struct offcut_buf *out,
                          struct offcut_error *err);
/* Appends the header that fatbinary gives a new entry of this kind, architecture and version. `extra` is a
 * cubin's .nv.compat section. Set entry->header to the result, and pass the entry to the function above. */
void offcut_nventry_make_header(const struct offcut_nventry *entry, struct offcut_span extra,
                                struct offcut_buf *out);

#endif
