/* Estimates from unoptimised IR how long the optimiser and the back end will take. */
#ifndef OFFCUT_SPLIT_IR_COST_H
#define OFFCUT_SPLIT_IR_COST_H

#include "split/ir/graph.h"

/* Sets the cost of every node. */
bool offcut_ir_estimate(const struct offcut_ir_graph *module, struct offcut_error *err);

#endif
