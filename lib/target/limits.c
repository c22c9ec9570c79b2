#include "target/limits.h"

enum { KIB = 1024, SIMDS = 4, BARRIERS = 16 };
enum { WARP = 32, NV_REGISTERS = 65536, NV_REGISTER_GRANULE = 8, NV_RESERVED = 1024 };

/* clang-format off */
static const struct offcut_amd_limits
    gfx6        = { 6,  false, 256,  4,  4,  10, 256,  32 * KIB,  false },
    gfx7        = { 7,  false, 256,  4,  4,  10, 256,  64 * KIB,  false },
    gfx8        = { 8,  false, 256,  4,  4,  10, 256,  64 * KIB,  false },
    gfx9        = { 9,  false, 256,  4,  4,  10, 256,  64 * KIB,  false },
    gfx90a      = { 9,  true,  512,  8,  8,  8,  512,  64 * KIB,  false },
    gfx950      = { 9,  true,  512,  8,  8,  8,  512,  160 * KIB, false },
    gfx101      = { 10, false, 1024, 8,  8,  20, 256,  64 * KIB,  false },
    gfx103      = { 10, false, 1024, 16, 8,  16, 256,  64 * KIB,  false },
    gfx11       = { 11, false, 1024, 16, 8,  16, 256,  64 * KIB,  false },
    gfx11_large = { 11, false, 1536, 24, 8,  16, 256,  64 * KIB,  false },
    gfx12       = { 12, false, 1536, 24, 8,  16, 256,  64 * KIB,  false },
    gfx125      = { 12, false, 1024, 16, 16, 16, 1024, 320 * KIB, false },
    gfx13       = { 13, false, 1024, 16, 8,  16, 256,  96 * KIB,  true };
/* clang-format on */

static const struct {
    const char *name;
    const struct offcut_amd_limits *limits;
} processors[] = {
#define AMD_GPU(name, code, features, generic, limits) { name, &(limits) },
#include "target/gpus.in"
};

static const struct offcut_nv_limits capabilities[] = {
#define NVIDIA_GPU(number, family, warps, blocks, shared_kib) { number, warps, blocks, shared_kib },
#include "target/gpus.in"
};

static uint32_t least(uint64_t a, uint32_t b)
{
    return a < b ? (uint32_t)a : b;
}

static uint64_t units(uint64_t amount, uint32_t unit)
{
    return amount ? (amount + unit - 1) / unit : 1;
}

const struct offcut_amd_limits *offcut_amd_limits(const struct offcut_arch *arch)
{
    for (size_t i = 0; i < OFFCUT_COUNT(processors); i++)
        if (strcmp(arch->processor, processors[i].name) == 0)
            return processors[i].limits;
    return NULL;
}

/* A wave of 64 takes two of the registers of a processor that is made for 32. */
static unsigned width_of(const struct offcut_amd_limits *limits, uint32_t wave_size)
{
    return limits->generation >= 10 && wave_size == 64 ? 2 : 1;
}

unsigned offcut_amd_encoding_granule(const struct offcut_amd_limits *limits, uint32_t wave_size)
{
    return limits->encoding_granule / width_of(limits, wave_size);
}

/* A wave's size is set in a field of 13 bits that counts KiB, or of 15 or 18 that counts 256 bytes. */
uint32_t offcut_amd_most_scratch(const struct offcut_amd_limits *limits, uint32_t wave_size)
{
    uint32_t per_wave = limits->generation >= 12   ? 0x3ffff * 256
                        : limits->generation == 11 ? 0x7fff * 256
                                                   : 0x1fff * KIB;
    return per_wave / wave_size;
}

static uint32_t waves_by_sgprs(const struct offcut_amd_limits *limits, uint32_t sgprs)
{
    if (limits->generation >= 10)
        return limits->most_waves;
    if (limits->generation >= 8)
        return sgprs <= 80 ? 10 : sgprs <= 88 ? 9 : sgprs <= 100 ? 8 : 7;
    return sgprs <= 48 ? 10 : sgprs <= 80 ? 10 - (sgprs - 41) / 8 : 5;
}

static uint32_t waves_by_groups(const struct offcut_amd_limits *limits, const struct offcut_usage *usage)
{
    /* gfx1250 has no such mode, but four SIMDs that share their LDS. */
    bool is_half = limits->generation >= 10 && !usage->pairs_cus && limits->most_vgprs == 256;
    uint32_t simds = is_half ? SIMDS / 2 : SIMDS, scale = usage->pairs_cus ? 2 : 1, best = 0;
    uint32_t by_lds = limits->lds * scale / (usage->shared ? usage->shared : 1);
    uint32_t largest = (uint32_t)units(least(usage->threads, OFFCUT_MAX_THREADS), usage->wave_size);
    for (uint32_t waves = usage->exact ? largest : 1; waves <= largest; waves++) {
        uint32_t groups = least(limits->most_waves * simds / waves, by_lds);
        if (waves > 1)
            groups = least(groups, BARRIERS * scale);
        uint32_t resident = (groups * waves + simds - 1) / simds;
        best = resident > best ? resident : best;
    }
    return best;
}

uint32_t offcut_amd_occupancy(const struct offcut_amd_limits *limits, const struct offcut_usage *usage)
{
    unsigned width = width_of(limits, usage->wave_size);
    uint64_t by_vgprs =
        limits->vgprs_per_simd / limits->granule / units(usage->registers, limits->granule / width);
    return least(least(by_vgprs, limits->most_waves),
                 least(waves_by_sgprs(limits, usage->sgprs), waves_by_groups(limits, usage)));
}

const struct offcut_nv_limits *offcut_nv_limits(const struct offcut_nvarch *arch)
{
    for (size_t i = 0; i < OFFCUT_COUNT(capabilities); i++)
        if (capabilities[i].number == arch->number)
            return &capabilities[i];
    return NULL;
}

/* From 8.0 on the driver takes 1 KiB a block. From 9.0 on a cubin counts that, unless it states no size. */
static uint32_t blocks_by_shared(const struct offcut_nv_limits *limits, uint32_t shared)
{
    uint32_t granule = limits->number >= 80 ? 128 : 256;
    bool is_reserved = limits->number >= 90 ? shared == 0 : limits->number >= 80;
    uint64_t taken = units((uint64_t)shared + (is_reserved ? NV_RESERVED : 0), granule) * granule;
    return (uint32_t)((uint64_t)limits->shared_kib * KIB / taken);
}

uint32_t offcut_nv_occupancy(const struct offcut_nv_limits *limits, const struct offcut_usage *usage)
{
    uint32_t partitions = limits->number == 60 ? 2 : 4, best = 0;
    uint64_t per_warp = units(usage->registers, NV_REGISTER_GRANULE) * NV_REGISTER_GRANULE * WARP;
    uint32_t room = least(NV_REGISTERS / partitions / per_warp * partitions, limits->most_warps);
    uint32_t most_blocks = least(blocks_by_shared(limits, usage->shared), limits->most_blocks);
    uint32_t largest = (uint32_t)units(least(usage->threads, OFFCUT_MAX_THREADS), WARP);
    for (uint32_t warps = usage->exact ? largest : 1; warps <= largest; warps++) {
        uint32_t resident = least(room / warps, most_blocks) * warps;
        best = resident > best ? resident : best;
    }
    return best;
}
