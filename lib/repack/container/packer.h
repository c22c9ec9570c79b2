/* What container.c needs of a format. */
#ifndef OFFCUT_REPACK_CONTAINER_PACKER_H
#define OFFCUT_REPACK_CONTAINER_PACKER_H

#include "format/amd/bundle.h"
#include "format/amd/ccob_trusted.h"
#include "repack/container/repacked.h"
#include "repack/container/select.h"

enum { OFFCUT_MAX_ENTRIES = 4096 };
enum { OFFCUT_CCOB_V3_PLAIN_SIZE_AT = 16 };

struct offcut_item {
    const char *id; /* NULL unless the format names its entries */
    struct offcut_span code;
    struct offcut_buf unpacked, stripped; /* `code` may point into either */
};

/* An open container. */
struct offcut_contents {
    const struct offcut_packer *packer;
    struct offcut_span bytes;
    uint64_t limit;
    struct offcut_item *entries;
    struct offcut_choice *choices; /* one for each entry */
    size_t count;
    bool altered; /* an entry goes, or was stripped */
    struct offcut_bundle bundle;
    struct offcut_nvfatbin fatbin;
};

struct offcut_packer {
    bool (*detect)(struct offcut_span bytes);
    bool (*measure)(struct offcut_span bytes, uint64_t limit, size_t *size, uint64_t *weight,
                    struct offcut_error *err);
    bool (*open)(struct offcut_contents *c, struct offcut_error *err);
    /* Sets the entry's code. NULL if opening did so. */
    bool (*unpack)(struct offcut_contents *c, size_t index, struct offcut_error *err);
    /* Writes the entries that are kept, and sets out->changed. */
    bool (*write)(struct offcut_contents *c, const struct offcut_repack_options *options,
                  struct offcut_repacked *out, struct offcut_error *err);
};

extern const struct offcut_packer offcut_bundle_packer, offcut_nvidia_packer, offcut_offload_packer;

/* Allocates that many zeroed entries and choices. */
bool offcut_contents_make(struct offcut_contents *c, size_t count, struct offcut_error *err);
/* Adds an entry's size to *total, which may not pass the limit. */
bool offcut_contents_count(uint64_t *total, uint64_t size, uint64_t limit, struct offcut_error *err);

static inline struct offcut_compression offcut_compression_for(const struct offcut_repack_options *options,
                                                               bool was_compressed)
{
    struct offcut_compression same = { .mode = was_compressed ? OFFCUT_COMPRESS_FAST : OFFCUT_COMPRESS_OFF };
    return options->compression ? *options->compression : same;
}

#endif
