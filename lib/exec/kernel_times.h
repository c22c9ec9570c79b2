/* The kernels that took a command longest to compile. Only programs can be timed, so the kernels of one run
 * share its time, and such a share is marked as not measured. All of this is skipped without a report. */
#ifndef OFFCUT_EXEC_KERNEL_TIMES_H
#define OFFCUT_EXEC_KERNEL_TIMES_H

#include "exec/build.h"
#include "split/partition.h"

/* Offers a kernel that this command has compiled. Of its architectures, the slowest counts. */
void offcut_kernel_times_note(struct offcut_build *build, const char *architecture, struct offcut_span name,
                              double seconds, bool is_measured);

/* Works out each kernel's share of its part, by the estimated costs. The result lives in the build's arena,
 * and may be NULL. */
const struct offcut_part_shares *offcut_kernel_times_divide(struct offcut_build *build,
                                                            const struct offcut_graph *graph,
                                                            const struct offcut_partition *partition);
/* Offers the kernels of a part that took so long. */
void offcut_kernel_times_note_part(struct offcut_build *build, const char *architecture,
                                   const struct offcut_part_shares *shares, uint32_t part, double seconds);

#endif
