/* Decides whether CUDA source is worth splitting, and which kernels share a part. */
#ifndef OFFCUT_SPLIT_CUDA_GRAPH_H
#define OFFCUT_SPLIT_CUDA_GRAPH_H

#include "split/bottleneck.h"
#include "split/cuda/cost.h"
#include "split/cuda/write.h"

struct offcut_cuda_graph {
    const struct offcut_cuda_source *source;
    struct offcut_graph graph; /* a node for each entity, and after grouping one for each instance */
    size_t edge_capacity;
    struct offcut_map helpers; /* by name: the first entity that a kernel could mean by it */
    struct offcut_cuda_weight *weights;
    uint64_t run_cost; /* what every run of cicc pays */
    json_t *accounts;  /* after grouping; see bottleneck.h */
};

/* Borrows `source`. Fails with OFFCUT_EUNSUPPORTED if one kernel's body can change the meaning of another's,
 * by friend injection. Close *out after a failure too. */
bool offcut_cuda_graph_open(const struct offcut_cuda_source *source, bool relocatable,
                            struct offcut_cuda_graph *out, struct offcut_error *err);
/* Before any compile, from the kernels' uses in the source. On false, *why says why not. */
bool offcut_cuda_graph_promises(const struct offcut_cuda_graph *graph, struct offcut_error *why);
/* Once only. Sorts the survey's instances by entity, and gives each its cost and its part, of *part_count.
 * With `parts` 0 the cost model chooses how many. */
bool offcut_cuda_graph_group(struct offcut_cuda_graph *graph, struct offcut_cuda_instance *instances,
                             size_t count, uint32_t parts, uint32_t *part_count, struct offcut_error *err);
void offcut_cuda_graph_close(struct offcut_cuda_graph *graph);

#endif
