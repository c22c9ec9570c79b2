/* From release 17 on, LLVM inlines always_inline functions in the order in which the module lists them. A
 * caller that is inlined before its callee gets other alias scopes and use lists than one that is inlined
 * after it, and in the end other instructions.
 *
 * clang lists a function where the file first uses it, so a part with the module's whole order would change
 * with the kernels of other parts. A part therefore keeps only whether such a caller stands before or after
 * its callee, and otherwise lists functions as it mentions them. Each moves forward as far as the first one
 * that must follow it. */
#include "split/ir/order.h"

#include "target/arch.h"

#include <stdlib.h>

#define PIN "@offcut.order"

/* One for each global of the part, at the number of its mention. */
struct rank {
    uint32_t place; /* the first mention of itself or of a function that must follow it */
    uint32_t depth; /* the longest chain of functions that must precede it */
    bool inlined;
};

struct ranking {
    const struct offcut_ir_writer *writer;
    struct rank *ranks;
};

static struct rank *rank_of(const struct ranking *self, uint32_t entity)
{
    return &self->ranks[self->writer->mentions[entity].number];
}

static bool has_parameters(const struct offcut_ir *ir, const struct offcut_ir_entity *function)
{
    return !offcut_span_starts(offcut_ir_slice(ir, function->name_end, function->body), "()");
}

/* Applies `rule` to an always_inline function and each such callee that the module lists before it, or else
 * after it. A callee without parameters uses none of its caller's values. It is left out because edits add
 * and remove those most often: threadIdx.y and __syncthreads() are such calls. */
static void each_pair(const struct ranking *self, uint32_t caller, bool callee_first,
                      void (*rule)(struct rank *earlier, struct rank *later))
{
    const struct offcut_ir_writer *writer = self->writer;
    const struct offcut_ir_entity *entity = &writer->ir->entities[caller];
    if (!rank_of(self, caller)->inlined)
        return;
    OFFCUT_IR_EACH_REF (ref, writer->ir, entity) {
        const struct offcut_ir_entity *callee = offcut_ir_target(writer->ir, ref);
        if (!callee || callee == entity || callee->kind != OFFCUT_IR_FUNCTION ||
            (callee->begin < entity->begin) != callee_first || !rank_of(self, ref->target)->inlined ||
            !has_parameters(writer->ir, callee))
            continue;
        rule(rank_of(self, callee_first ? ref->target : caller),
             rank_of(self, callee_first ? caller : ref->target));
    }
}

static void move_forward(struct rank *earlier, struct rank *later)
{
    if (earlier->place > later->place)
        earlier->place = later->place;
}

static void deepen(struct rank *earlier, struct rank *later)
{
    if (later->depth <= earlier->depth)
        later->depth = earlier->depth + 1;
}

static int compare_positions(const void *left, const void *right, void *entities)
{
    const struct offcut_ir_entity *all = entities;
    uint32_t a = all[*(const uint32_t *)left].begin, b = all[*(const uint32_t *)right].begin;
    return (a > b) - (a < b);
}

static int compare_ranks(const void *left, const void *right, void *ranking)
{
    const struct rank *a = rank_of(ranking, *(const uint32_t *)left),
                      *b = rank_of(ranking, *(const uint32_t *)right);
    if (a->place != b->place)
        return a->place < b->place ? -1 : 1;
    if (a->depth != b->depth)
        return a->depth < b->depth ? -1 : 1;
    return (a > b) - (a < b);
}

static bool is_defined(const struct offcut_ir_writer *writer, uint32_t function)
{
    return writer->ir->entities[function].linkage != OFFCUT_IR_DECLARATION &&
           offcut_ir_form_of(writer, function) != OFFCUT_IR_DECLARED;
}

/* In a linked module the compiler has inlined those functions already. */
static bool order_matters(const struct offcut_ir_graph *module)
{
    return module->for_gpu && !module->pipeline.linked;
}

/* From the module's order, in which each function's rank is final before another takes from it. */
static void sort_by_rank(struct offcut_ir_writer *writer)
{
    const uint32_t *functions = writer->functions;
    struct ranking self = { writer, calloc(writer->queues[OFFCUT_IR_GLOBALS].count + 1, sizeof *self.ranks) };
    if (!self.ranks) {
        writer->failed = true;
        return;
    }
    for (size_t i = 0; i < writer->function_count; i++)
        *rank_of(&self, functions[i]) = (struct rank){
            .place = writer->mentions[functions[i]].number,
            .inlined =
                order_matters(writer->module) && is_defined(writer, functions[i]) &&
                offcut_ir_has_attribute(writer->ir, &writer->ir->entities[functions[i]], " alwaysinline "),
        };
    for (size_t i = writer->function_count; i-- > 0;) {
        each_pair(&self, functions[i], false, move_forward);
        each_pair(&self, functions[i], true, move_forward);
    }
    for (size_t i = 0; i < writer->function_count; i++) {
        each_pair(&self, functions[i], true, deepen);
        each_pair(&self, functions[i], false, deepen);
    }
    qsort_r(writer->functions, writer->function_count, sizeof *functions, compare_ranks, &self);
    free(self.ranks);
}

void offcut_ir_order_functions(struct offcut_ir_writer *writer)
{
    const struct offcut_ir_graph *module = writer->module;
    const struct offcut_ir_queue *globals = &writer->queues[OFFCUT_IR_GLOBALS];
    bool recurs = false;
    writer->function_count = 0;
    if (writer->failed)
        return; /* a callee may not have been mentioned */
    for (size_t i = 0; i < globals->count; i++) {
        uint32_t index = globals->entities[i];
        recurs |= offcut_node_tied(&module->graph.nodes[module->node_of[index]], OFFCUT_TIE_RECURSION);
        if (writer->ir->entities[index].kind == OFFCUT_IR_FUNCTION)
            writer->functions[writer->function_count++] = index;
    }
    qsort_r(writer->functions, writer->function_count, sizeof *writer->functions, compare_positions,
            writer->ir->entities);
    /* See tie_recursion() for the parts that keep the module's whole order. */
    if (!recurs)
        sort_by_rank(writer);
}

/* A part that is split again has the name already. */
static bool has_pin(const struct offcut_ir_writer *writer)
{
    const struct offcut_ir_queue *globals = &writer->queues[OFFCUT_IR_GLOBALS];
    for (size_t i = 0; i < globals->count; i++)
        if (offcut_span_is(offcut_ir_name(writer->ir, &writer->ir->entities[globals->entities[i]]), PIN))
            return true;
    return false;
}

/* clang links a part into an empty module (see offcut_cc1_part_compiler()), and LLVM's linker lists functions
 * as it first meets them. It starts with the first variable, so that one names them all. It does so in
 * metadata, which is no use of a function, and its section keeps it out of the object. */
void offcut_ir_order_pin(struct offcut_ir_writer *writer, struct offcut_buf *out)
{
    struct offcut_ir_queue *nodes = &writer->queues[OFFCUT_IR_NODES];
    if (!order_matters(writer->module) || writer->ir->typed_pointers || has_pin(writer) ||
        !(writer->module->for_ptx || offcut_triple_is_amd(writer->ir->triple)))
        return;
    offcut_buf_printf(out, PIN " = weak addrspace(1) global i8 0, section \"llvm.metadata\", !order !%zu\n",
                      nodes->count);
    offcut_buf_printf(&nodes->text, "!%zu = distinct !{", nodes->count);
    const char *before = "ptr ";
    for (size_t i = 0; i < writer->function_count; i++) {
        if (!is_defined(writer, writer->functions[i]))
            continue;
        offcut_buf_add_text(&nodes->text, before);
        offcut_ir_emit_global_name(writer, writer->functions[i], &nodes->text);
        before = ", ptr ";
    }
    offcut_buf_add_text(&nodes->text, "}\n");
}
