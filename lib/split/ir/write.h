/* Writes one part as a self-contained, canonical LLVM module. */
#ifndef OFFCUT_SPLIT_IR_WRITE_H
#define OFFCUT_SPLIT_IR_WRITE_H

#include "base/buf.h"
#include "split/ir/graph.h"
#include "split/partition.h"

struct offcut_ir_writer;

/* Borrows both. The caller owns *out. */
bool offcut_ir_writer_open(const struct offcut_ir_graph *module, const struct offcut_partition *partition,
                           struct offcut_ir_writer **out, struct offcut_error *err);
/* Appends the part to *text. With `patches`, late-bound values (patch.h) become placeholders. */
bool offcut_ir_writer_part(struct offcut_ir_writer *writer, uint32_t part, struct offcut_buf *text,
                           struct offcut_buf *patches, struct offcut_error *err);
/* Adds the constants of the part last written of which other parts have copies, for the linker to merge. The
 * names are spelled as in IR, without the '@'. */
void offcut_ir_writer_shared_copies(const struct offcut_ir_writer *writer, struct offcut_strv *names);
void offcut_ir_writer_close(struct offcut_ir_writer *writer);

#endif
