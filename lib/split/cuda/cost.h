/* Guesses from the source what cicc's back end will spend on it. */
#ifndef OFFCUT_SPLIT_CUDA_COST_H
#define OFFCUT_SPLIT_CUDA_COST_H

#include "split/cuda/source.h"

enum { OFFCUT_CUDA_UNROLL_DEPTH = 4, OFFCUT_CUDA_USUAL_TRIPS = 8 };

/* Tokens after unrolling. Those in [n] are inside n further loops whose trip count is not a literal. */
struct offcut_cuda_weight {
    uint64_t tokens[OFFCUT_CUDA_UNROLL_DEPTH];
};

struct offcut_cuda_weight offcut_cuda_weigh(const struct offcut_cuda_entity *entity);
/* In microseconds, if each such loop runs `trips` times. */
uint64_t offcut_cuda_cost(const struct offcut_cuda_weight *weight, uint64_t trips);
/* The likely count for a kernel, from the numbers among the template arguments in its mangled name. */
uint64_t offcut_cuda_trips(struct offcut_span name);
/* What each run of cicc costs before it compiles any kernel. */
uint64_t offcut_cuda_front_end_cost(const struct offcut_cuda_source *source);

#endif
