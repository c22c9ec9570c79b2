/* The splitter: LLVM IR in, self-contained parts out. It also explains the parts of PTX. */
#ifndef OFFCUT_SPLIT_SPLIT_H
#define OFFCUT_SPLIT_SPLIT_H

#include "split/bottleneck.h"
#include "split/ir/write.h"
#include "split/ptx.h"

#define OFFCUT_MAX_PARTS 100000

struct offcut_split_options {
    uint32_t parts;        /* 0 lets the cost model choose */
    uint64_t least_to_cut; /* see graph.h */
    struct offcut_ir_pipeline pipeline;
};

struct offcut_split {
    struct offcut_ir ir;
    struct offcut_ir_graph module;
    struct offcut_partition partition;
    struct offcut_ir_writer *writer;
    bool counted; /* a number of parts was asked for */
};

/* Borrows `path`, which is for messages, and `text`. *split must not move, and is closed after a failure
 * too. Parts are then written with offcut_ir_writer_part(). */
bool offcut_split_open(const char *path, struct offcut_span text, const struct offcut_split_options *options,
                       struct offcut_split *split, struct offcut_error *err);
void offcut_split_close(struct offcut_split *split);

/* A new object with the part's "kernels", "cost" and "together". NULL when memory runs out. */
json_t *offcut_split_explain(const struct offcut_split *split, uint32_t part);
json_t *offcut_split_explain_ptx(const struct offcut_ptx_split *split, uint32_t part);
/* See offcut_bottleneck_accounts(). */
json_t *offcut_split_accounts(const struct offcut_split *split);

#endif
