/* Says why a part takes as long as it does: its costliest cluster, what keeps that in one piece, and what the
 * author could change. The slowest part is the critical path of a module's back end. */
#ifndef OFFCUT_SPLIT_BOTTLENECK_H
#define OFFCUT_SPLIT_BOTTLENECK_H

#include "base/json.h"
#include "split/partition.h"

/* A new array with an account of each part. It borrows nothing. NULL when memory runs out. `counted` says
 * that a number of parts was set, so that a part may hold kernels for no other reason. */
json_t *offcut_bottleneck_accounts(const struct offcut_graph *graph, const struct offcut_partition *partition,
                                   enum offcut_dialect dialect, bool counted);
/* Replaces the part's estimate. Different parts may be given theirs from different threads. */
void offcut_bottleneck_measure(json_t *accounts, uint32_t part, double seconds);
/* Why several of nvcc's kernels are in one part. */
enum offcut_company {
    OFFCUT_COMPANY_TIED,    /* by a variable; or if none is named, by code that cicc has fitted to them */
    OFFCUT_COMPANY_COUNTED, /* the number of parts is set */
    OFFCUT_COMPANY_BUDGET,  /* see split/cuda/gauge.h */
};

/* A new account of one of nvcc's parts, with an estimate. */
json_t *offcut_bottleneck_of_kernels(const struct offcut_span *names, size_t count,
                                     enum offcut_company company, struct offcut_span tie, double seconds);
/* A new object: the slowest part's account, with its share of the time. JSON null if there are no parts. */
json_t *offcut_bottleneck_pick(const json_t *accounts);

#endif
