/* Turns indexed IR into the partitioner's graph. The rules for what must stay together live here. */
#ifndef OFFCUT_SPLIT_IR_BUILD_H
#define OFFCUT_SPLIT_IR_BUILD_H

#include "split/ir/graph.h"

/* Borrows `ir`. Free *out after a failure too. */
bool offcut_ir_graph_build(const struct offcut_ir *ir, struct offcut_ir_pipeline pipeline,
                           struct offcut_ir_graph *out, struct offcut_error *err);

#endif
