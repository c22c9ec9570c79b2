/* Compile time follows the size of code after inlining and unrolling (size.h), which the text's length says
 * little about: a 400-line kernel can unroll to 20,000 instructions. Functions are sized callees first.
 *
 * A function then costs its parsing, its simplification, and, if it is a kernel or is not inlined, its code
 * generation. A part pays that for each function that it holds, which is how shared code is seen. */
#include "split/ir/cost.h"

#include "split/ir/size.h"

#include <stdlib.h>

/* Nanoseconds, fitted to the back-end times of 300 single kernels of 13 files, with clang 21. Only their
 * ratios to a process matter. The last two are per unit of size. */
enum {
    COST_PER_FUNCTION = 100000,
    COST_PER_LINE = 6000,
    COST_PER_SYMBOL = 2000000,
    COST_TO_SIMPLIFY = 300,
    COST_TO_GENERATE = 7400
};

enum {
    INLINE_LIMIT = 1500 * OFFCUT_IR_INSTRUCTION_SIZE
}; /* up to which a helper with several calls is inlined */

static bool estimate_function(struct offcut_ir_sizer *sizer, uint32_t number, uint32_t *call_sizes)
{
    const struct offcut_ir_graph *module = sizer->module;
    const struct offcut_ir_entity *function = &module->ir->entities[module->entity_of[number]];
    struct offcut_graph_node *node = &module->graph.nodes[number];
    struct offcut_ir_size size;
    if (!offcut_ir_size_of(sizer, number, &size))
        return false;
    uint64_t grown = size.grown;
    bool inlined = node->role != OFFCUT_ROLE_ENTRY &&
                   !offcut_ir_has_attribute(module->ir, function, " noinline ") &&
                   (grown <= INLINE_LIMIT || module->pipeline.inlines_all ||
                    (!module->for_ptx && module->users[module->entity_of[number]] == 1) ||
                    offcut_ir_has_attribute(module->ir, function, " alwaysinline "));
    module->stays_a_call[number] = !inlined && node->role != OFFCUT_ROLE_ENTRY;
    call_sizes[number] = inlined ? (uint32_t)grown : OFFCUT_IR_CALL_SIZE;
    uint64_t nanoseconds =
        COST_PER_FUNCTION + (uint64_t)size.lines * COST_PER_LINE + grown * COST_TO_SIMPLIFY;
    if (!inlined)
        nanoseconds += COST_PER_SYMBOL + grown * COST_TO_GENERATE;
    node->cost = nanoseconds / 1000;
    return true;
}

bool offcut_ir_estimate(const struct offcut_ir_graph *module, struct offcut_error *err)
{
    uint32_t *order = offcut_graph_bottom_up(&module->graph);
    uint32_t *call_sizes = calloc((size_t)module->graph.node_count + 1, sizeof *call_sizes);
    struct offcut_ir_sizer sizer = { .module = module, .call_sizes = call_sizes };
    bool ok = order && call_sizes;
    for (uint32_t i = 0; ok && i < module->graph.node_count; i++) {
        const struct offcut_ir_entity *entity = &module->ir->entities[module->entity_of[order[i]]];
        if (entity->kind == OFFCUT_IR_FUNCTION && entity->linkage != OFFCUT_IR_DECLARATION)
            ok = estimate_function(&sizer, order[i], call_sizes);
        else if (entity->kind == OFFCUT_IR_VARIABLE && module->graph.nodes[order[i]].role == OFFCUT_ROLE_COPY)
            module->graph.nodes[order[i]].cost = (entity->end - entity->begin) / 8; /* a table in each part */
    }
    free(order);
    free(call_sizes);
    offcut_ir_sizer_free(&sizer);
    return ok || offcut_fail_memory(err);
}
