/* Estimates how large a function is once it has been inlined into, unrolled and simplified. */
#ifndef OFFCUT_SPLIT_IR_SIZE_H
#define OFFCUT_SPLIT_IR_SIZE_H

#include "split/ir/body.h"
#include "split/ir/graph.h"

/* Zero-initialise but for the first two fields, and use it for any number of functions. */
struct offcut_ir_sizer {
    const struct offcut_ir_graph *module;
    const uint32_t *call_sizes; /* per node: what a call adds to the caller; 0 if that is not known */

    struct offcut_ir_body body;
    struct offcut_ir_step *steps;
    struct offcut_ir_fact *facts; /* per value of the present function */
    size_t step_count, step_capacity, fact_count, fact_capacity;
    bool is_optimized; /* as the device libraries and linked modules are. Otherwise a function has locals */
};

/* Sizes are in units of which a plain instruction has this many. */
enum { OFFCUT_IR_INSTRUCTION_SIZE = 4, OFFCUT_IR_CALL_SIZE = 16 * OFFCUT_IR_INSTRUCTION_SIZE };

struct offcut_ir_size {
    uint32_t lines, grown;
};

/* False when memory runs out. */
bool offcut_ir_size_of(struct offcut_ir_sizer *sizer, uint32_t node, struct offcut_ir_size *out);
void offcut_ir_sizer_free(struct offcut_ir_sizer *sizer);

#endif
