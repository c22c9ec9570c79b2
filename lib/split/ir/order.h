/* The order of a part's functions, on which the optimiser's choice of instructions depends. */
#ifndef OFFCUT_SPLIT_IR_ORDER_H
#define OFFCUT_SPLIT_IR_ORDER_H

#include "split/ir/emit.h"

/* Once all globals are mentioned: sorts the part's functions into the writer's `functions`. */
void offcut_ir_order_functions(struct offcut_ir_writer *writer);
/* Once the tables are written: makes that order outlast a link into another module. Adds a node to the
 * part's metadata, and writes to `out` a variable that must be the part's first. */
void offcut_ir_order_pin(struct offcut_ir_writer *writer, struct offcut_buf *out);

#endif
