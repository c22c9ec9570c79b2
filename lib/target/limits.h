/* What one GPU has room for, and so how many waves or warps of a kernel it can keep resident. */
#ifndef OFFCUT_TARGET_LIMITS_H
#define OFFCUT_TARGET_LIMITS_H

#include "target/target.h"

enum { OFFCUT_MAX_THREADS = 1024, OFFCUT_MAX_SGPRS = 108, OFFCUT_MAX_NV_REGISTERS = 255 };

struct offcut_amd_limits {
    unsigned generation; /* 9 for gfx90a, 11 for gfx1100 */
    bool unified;        /* accumulation registers come out of the vector registers */
    /* For the processor's usual wave size: 64 up to generation 9, then 32. */
    unsigned vgprs_per_simd, granule, encoding_granule;
    unsigned most_waves, most_vgprs;
    uint32_t lds;   /* of one compute unit */
    bool joins_lds; /* in workgroup processor mode, one workgroup may take that of both compute units */
};

/* NULL for a processor that is newer than this release. */
const struct offcut_amd_limits *offcut_amd_limits(const struct offcut_arch *arch);

struct offcut_usage {
    uint32_t registers; /* as allocated */
    uint32_t shared;
    uint32_t threads; /* the most in a workgroup */
    bool exact;       /* no launch may have fewer */
    uint32_t sgprs, wave_size;
    bool pairs_cus; /* AMD's workgroup processor mode */
};

/* The vector registers that one block of a descriptor's count stands for. */
unsigned offcut_amd_encoding_granule(const struct offcut_amd_limits *limits, uint32_t wave_size);
/* The most scratch bytes that one thread can have. */
uint32_t offcut_amd_most_scratch(const struct offcut_amd_limits *limits, uint32_t wave_size);
/* Waves per SIMD, at the best workgroup size that the kernel allows. */
uint32_t offcut_amd_occupancy(const struct offcut_amd_limits *limits, const struct offcut_usage *usage);

struct offcut_nv_limits {
    unsigned number;
    unsigned most_warps, most_blocks, shared_kib; /* of one multiprocessor */
};

/* NULL for a capability that is newer than this release, or older than 5.0. */
const struct offcut_nv_limits *offcut_nv_limits(const struct offcut_nvarch *arch);
/* Warps per multiprocessor, at the best block size that the kernel allows. `shared` is as a cubin has it. */
uint32_t offcut_nv_occupancy(const struct offcut_nv_limits *limits, const struct offcut_usage *usage);

#endif
