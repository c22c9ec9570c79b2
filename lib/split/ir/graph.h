/* Indexed IR together with the partitioner's graph of it, which build.h makes. */
#ifndef OFFCUT_SPLIT_IR_GRAPH_H
#define OFFCUT_SPLIT_IR_GRAPH_H

#include "split/graph.h"
#include "split/ir/module.h"

/* What is known about how the parts will be compiled. */
struct offcut_ir_pipeline {
    bool internalizes;        /* functions that no kernel reaches are dropped, and the others become local */
    bool linker_internalizes; /* that happens only to hidden functions, after a first round of passes */
    bool inlines_all;         /* everything but noinline functions is inlined; affects only the estimate */
    bool unoptimized; /* equal literals are not merged, nor unused variables dropped; matters for PTX */
    bool compresses_debug_info; /* so that placeholders (patch.h) in it could not be found again */
    bool linked;                /* the module is what the linker made of several units */
    bool assumes_direct_calls;  /* the caller checks the compiled parts; see pointers.h */
};

/* What a node is assumed to do once it is optimised. */
enum {
    OFFCUT_IR_CALLS_DIRECTLY = 1 << 0,
    OFFCUT_IR_DROPS_ADDRESS = 1 << 1,
    OFFCUT_IR_VANISHES = 1 << 2, /* it is the function of such an address */
};

struct offcut_ir_graph {
    const struct offcut_ir *ir;
    struct offcut_ir_pipeline pipeline;
    struct offcut_graph graph;
    uint32_t *node_of;   /* per entity; OFFCUT_NONE unless it is a global */
    uint32_t *entity_of; /* per node */
    uint32_t *users;     /* per entity: mentions by globals. For a comdat, that is its member count */
    bool *stays_a_call;  /* per node: a helper that the estimate takes not to be inlined */
    uint8_t *assumed;    /* per node */
    bool for_gpu;
    bool for_ptx;            /* see nvptx.h */
    bool knows_printf_users; /* they all have the tie. Otherwise every part needs the table of formats */
};

void offcut_ir_graph_free(struct offcut_ir_graph *self);

/* llvm.used, llvm.compiler.used, and clang's like lists of -fgpu-rdc. They refer to nothing in the graph:
 * each part lists its own members. */
bool offcut_ir_is_used_list(const struct offcut_ir *ir, const struct offcut_ir_entity *entity);
/* Whether a function's attribute groups hold the keyword. */
bool offcut_ir_has_attribute(const struct offcut_ir *ir, const struct offcut_ir_entity *function,
                             const char *keyword);

#endif
