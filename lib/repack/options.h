/* What a user asks of repack. */
#ifndef OFFCUT_REPACK_OPTIONS_H
#define OFFCUT_REPACK_OPTIONS_H

#include "base/strv.h"
#include "format/nvidia/fatbin.h"
#include "target/target.h"

struct offcut_repack_options {
    const struct offcut_compression *compression; /* NULL: each container keeps its form */
    bool plain_bundles;                  /* whatever that says, AMD bundles are written with no compression */
    const enum offcut_nvcodec *codec;    /* NULL: what the oldest driver for each entry reads */
    const struct offcut_target *targets; /* with none, all are kept */
    size_t target_count;
    bool allow_missing; /* a container may be left with no code for one of the targets */
    bool strip_debug;
    const char *debug_dir; /* if not NULL, whatever is stripped is first saved there */
    /* May be NULL. In a folder or a wheel, paths that contain one of these are passed over. */
    const struct offcut_strv *excluded;
    uint64_t limit; /* the most that one container, or a wheel, may unpack to */
    unsigned jobs;  /* threads; 0 for one per core */
    /* May be NULL. Called from any thread, but from one at a time. `stage` is a word for the user. */
    void (*progress)(void *context, const char *stage, uint64_t done, uint64_t total);
    void *context;
};

static inline bool offcut_wants_compression(const struct offcut_repack_options *options)
{
    return options->compression && options->compression->mode != OFFCUT_COMPRESS_OFF;
}

/* What a container turned out to hold. */
enum offcut_trait {
    OFFCUT_HAS_AMD = 1 << 0,
    OFFCUT_HAS_PLAIN_BUNDLE = 1 << 1,
    OFFCUT_HAS_CCOB = 1 << 2,
    OFFCUT_HAS_CCOB_V1 = 1 << 3,
    OFFCUT_HAS_NVIDIA = 1 << 4,
    OFFCUT_HAS_UNSTRIPPED = 1 << 5,   /* code whose debug information was to go, and cannot */
    OFFCUT_HAS_UNCOMPRESSED = 1 << 6, /* code that was to be compressed, and has no compressed form */
    OFFCUT_HAS_GAP = 1 << 7,          /* no code for one of the targets */
};

#endif
