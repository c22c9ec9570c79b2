/* What differs for NVIDIA's target. Its parts are not linked: their PTX is joined into one module, where
 * equal definitions become one. So each part holds all that it reaches with the linkage unchanged, and the
 * optimiser treats it as it would in the whole module. */
#ifndef OFFCUT_SPLIT_IR_NVPTX_H
#define OFFCUT_SPLIT_IR_NVPTX_H

#include "split/ir/emit.h"

/* Ties the kernels that would get other code apart than together, and keeps what the whole module would.
 * Needs the estimate (cost.h). */
void offcut_ir_nvptx_apply_rules(struct offcut_ir_graph *module);
/* Without the optimiser even a variable that nothing uses, such as threadIdx, takes an address. */
bool offcut_ir_nvptx_keeps_unused(const struct offcut_ir_graph *module, uint32_t entity);

/* Fails if the module has something that the back end turns into more than functions and variables. */
bool offcut_ir_nvptx_check(const struct offcut_ir *ir, struct offcut_error *err);

/* Adds the PTX names of the functions and variables, in the order that the whole module's PTX would have
 * them. ptxas assigns addresses in that order. */
bool offcut_ir_nvptx_order(const struct offcut_ir_writer *writer, struct offcut_strv *out,
                           struct offcut_error *err);

#endif
