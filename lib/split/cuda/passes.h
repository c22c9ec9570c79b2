/* Compares the texts that the preprocessor makes of one source for two architectures. */
#ifndef OFFCUT_SPLIT_CUDA_PASSES_H
#define OFFCUT_SPLIT_CUDA_PASSES_H

#include "split/cuda/source.h"

/* A checksum of the plain host bodies (host_code.h) that may mean something else in `other`: it lacks them,
 * or they mention a name that the two texts declare differently, directly or through other names. If memory
 * runs out, the source's arena fails. */
uint64_t offcut_cuda_sum_own_bodies(const struct offcut_cuda_source *source,
                                    const struct offcut_cuda_source *other);

#endif
