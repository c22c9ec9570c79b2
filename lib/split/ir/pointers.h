/* Tells real uses of function pointers from those that the optimiser turns into direct calls. */
#ifndef OFFCUT_SPLIT_IR_POINTERS_H
#define OFFCUT_SPLIT_IR_POINTERS_H

#include "split/ir/graph.h"
#include "split/partition.h"

/* Takes OFFCUT_TIE_INDIRECT from the nodes that do not need it, and sets `assumed`. After the estimate. */
bool offcut_ir_untie_direct_calls(const struct offcut_ir_graph *module, struct offcut_error *err);

/* What must hold of the compiled parts, or else the module is split again without `assumes_direct_calls`. */
struct offcut_ir_assumptions {
    struct offcut_set kernels;   /* make no indirect call */
    struct offcut_set functions; /* are gone, and so are their addresses */
    uint32_t tied_part;          /* is exempt, for it has the real pointers; or OFFCUT_NONE */
};

/* Adds to the sets of *out. */
bool offcut_ir_list_assumptions(const struct offcut_ir_graph *module,
                                const struct offcut_partition *partition, struct offcut_ir_assumptions *out,
                                struct offcut_error *err);

#endif
