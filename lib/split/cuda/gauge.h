/* cicc's optimiser has one budget for unswitching loops, for all kernels of a run. It takes from that for
 * each loop and gives it back afterwards, but after some nested loops it keeps a part for good. Later kernels
 * then get other code than in a run without the kernel that has those loops.
 *
 * The gauge shows whether that has happened. It is a last kernel, with a loop that is unswitched only if the
 * budget is whole. While it is, each kernel's code depends on that kernel alone. */
#ifndef OFFCUT_SPLIT_CUDA_GAUGE_H
#define OFFCUT_SPLIT_CUDA_GAUGE_H

#include "split/cuda/guard.h"

/* Its namespace, and the file that it claims to be from. */
#define OFFCUT_CUDA_GAUGE OFFCUT_CUDA_PREFIX "gauge"

enum offcut_cuda_budget {
    OFFCUT_CUDA_BUDGET_WHOLE,
    OFFCUT_CUDA_BUDGET_SPENT,  /* or the optimiser is another than the gauge was made for */
    OFFCUT_CUDA_BUDGET_UNREAD, /* the outputs are not in the known form, and are of no use */
};

/* Appends the gauge to a whole text for cicc. */
void offcut_cuda_add_gauge(struct offcut_buf *text);
/* Reads the gauge, and takes it out of the run's outputs. */
enum offcut_cuda_budget offcut_cuda_take_gauge(struct offcut_buf *ptx, struct offcut_buf *stub);

#endif
