/* What a cubin, NVIDIA's ELF file of machine code, says about itself. */
#ifndef OFFCUT_FORMAT_NVIDIA_CUBIN_H
#define OFFCUT_FORMAT_NVIDIA_CUBIN_H

#include "format/elf/elf.h"
#include "format/kernels.h"
#include "target/nvarch.h"

struct offcut_cubin {
    unsigned abi_version;
    unsigned toolkit; /* the major version of the CUDA release that wrote it; 0 if unknown */
    struct offcut_nvarch arch;
    struct offcut_span compat; /* the .nv.compat section, which may be empty */
    size_t kernel_count;
    bool is_empty; /* it has neither code nor variables, as in the module that nvcc adds to each link */
    size_t size;   /* up to the last byte that a header accounts for */
};

/* Whether the bytes start like an ELF file for an NVIDIA GPU. */
bool offcut_cubin_detect(struct offcut_span bytes);
bool offcut_cubin_is_kernel(const GElf_Sym *symbol);
/* Appends the kernels to *kernels, which may be NULL. */
bool offcut_cubin_read(struct offcut_span bytes, struct offcut_cubin *out, struct offcut_kernels *kernels,
                       struct offcut_error *err);

#endif
