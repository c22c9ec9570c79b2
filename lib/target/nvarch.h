/* NVIDIA GPU architectures: a compute capability, its suffix, and whether machine code or PTX is meant. */
#ifndef OFFCUT_TARGET_NVARCH_H
#define OFFCUT_TARGET_NVARCH_H

#include "target/arch.h"

enum offcut_nvarch_variant {
    OFFCUT_NVARCH_BASE,
    OFFCUT_NVARCH_SPECIFIC, /* "a": for this capability alone */
    OFFCUT_NVARCH_FAMILY,   /* "f": for this and later members of its family */
};

struct offcut_nvarch {
    unsigned number; /* 90 for compute capability 9.0 */
    enum offcut_nvarch_variant variant;
    bool real, ptx; /* code has one form; a name such as CMake's "90" asks for both */
};

enum offcut_support { OFFCUT_RUNS_NOT, OFFCUT_RUNS_AFTER_JIT, OFFCUT_RUNS };

/* Takes the spellings of nvcc (sm_90a, compute_90), CMake (90a, 90a-real, 90-virtual) and PyTorch (9.0a,
 * 9.0+PTX), in any letter case. A capability newer than this release is accepted. */
bool offcut_nvarch_parse(struct offcut_span text, struct offcut_nvarch *out, struct offcut_error *err);
/* "sm_90a" for machine code, "compute_90a" for PTX, and "90a" for both. */
struct offcut_arch_name offcut_nvarch_name(const struct offcut_nvarch *arch);
/* "", "a" or "f". */
const char *offcut_nvarch_suffix(const struct offcut_nvarch *arch);

/* The best way in which `code` runs on a device whose compute capability has that number. */
enum offcut_support offcut_nvarch_runs_on(const struct offcut_nvarch *code, unsigned device);
/* Whether `code` is a cubin for an earlier desktop GPU of a Tegra device's major version. nvlink refuses such
 * a pair, and reports on the driver disagree, so the cubin is neither counted on nor thrown away. */
bool offcut_nvarch_is_disputed(const struct offcut_nvarch *code, unsigned device);

#endif
