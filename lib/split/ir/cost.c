/* Compile time follows the size of code after inlining and unrolling, which the text's length says little
 * about: a 400-line kernel can unroll to 20,000 instructions. So each function gets a "grown" size, callees
 * first: the instructions that outlive mem2reg, plus those of the callees that will be inlined, with each
 * unrolled loop counted once per trip. clang lays a loop out from its header to its latch, and compares the
 * counter with a literal in the header, so one pass over the lines finds both extent and trip count.
 *
 * A function then costs its parsing, its simplification, and, if it is a kernel or is not inlined, its code
 * generation. A part pays that for each function that it holds, which is how shared code is seen. */
#include "split/ir/cost.h"

#include "base/buf.h"
#include "split/ir/text.h"

#include <stdlib.h>

/* Microseconds, fitted to the back-end times of single kernels; only their ratios to a process matter. */
enum { COST_PER_FUNCTION = 100, COST_PER_LINE = 4, COST_TO_SIMPLIFY = 2, COST_TO_GENERATE = 22 };

/* A linked module is optimised already: its loads and stores are real, and little of it will fold away. */
enum { LINKED_COST_FACTOR = 4 };

enum {
    INLINE_LIMIT = 800,          /* grown size up to which a helper is taken to be inlined */
    AUTO_UNROLL_LIMIT = 400,     /* grown size up to which a loop is unrolled without a pragma */
    PRAGMA_UNROLL_LIMIT = 50000, /* and with one */
    MAX_GROWN = 1 << 24,
    CALL_SIZE = 4,
};

struct basic_block {
    struct offcut_span label;
    uint64_t grown_before;
    uint32_t bound; /* the literal of its first comparison, or 0 */
};

struct estimator {
    const struct offcut_ir_graph *module;
    uint32_t *inlined_size;     /* per node: what a call adds to the caller; 0 until known */
    struct basic_block *blocks; /* of the present function */
    size_t block_count, block_capacity;
    uint64_t grown;
};

static bool asks_for_unrolling(const struct offcut_ir *ir, const struct offcut_ir_entity *loop)
{
    OFFCUT_IR_EACH_REF (ref, ir, loop) {
        const struct offcut_ir_entity *hint = offcut_ir_target(ir, ref);
        struct offcut_span text = hint ? offcut_ir_slice(ir, hint->begin, hint->end) : offcut_span_of("");
        if (offcut_span_find(text, "loop.unroll.enable") || offcut_span_find(text, "loop.unroll.full"))
            return true;
    }
    return false;
}

/* `latch` is a branch back to a loop's header, and `loop` its !llvm.loop node. */
static void close_loop(struct estimator *self, struct offcut_span latch, const struct offcut_ir_entity *loop)
{
    const char *label = offcut_span_find(latch, "label %");
    if (!label)
        return;
    struct offcut_span header = offcut_ir_word(label + strlen("label %"), latch.data + latch.size);
    /* The loop's blocks leave the list, so that each is searched once. */
    while (self->block_count > 0) {
        const struct basic_block *block = &self->blocks[--self->block_count];
        if (!offcut_span_equal(block->label, header))
            continue;
        uint64_t unrolled = (self->grown - block->grown_before) * block->bound;
        if (block->bound > 1 && unrolled <= PRAGMA_UNROLL_LIMIT &&
            (unrolled <= AUTO_UNROLL_LIMIT || asks_for_unrolling(self->module->ir, loop)))
            self->grown = block->grown_before + unrolled;
        return;
    }
}

static bool open_block(struct estimator *self, struct offcut_span label)
{
    struct basic_block *blocks =
        offcut_grow(self->blocks, &self->block_capacity, self->block_count + 1, sizeof *blocks);
    if (!blocks)
        return false;
    self->blocks = blocks;
    blocks[self->block_count++] = (struct basic_block){ .label = label, .grown_before = self->grown };
    return true;
}

static void note_comparison(struct estimator *self, struct offcut_span line)
{
    const char *comma = offcut_span_find(line, ",");
    if (comma && self->block_count > 0 && self->blocks[self->block_count - 1].bound == 0)
        self->blocks[self->block_count - 1].bound =
            offcut_ir_number(offcut_ir_word(comma + 1, line.data + line.size));
}

static uint32_t size_of_call(const struct estimator *self, const struct offcut_ir_ref *ref)
{
    const struct offcut_ir_entity *callee = offcut_ir_target(self->module->ir, ref);
    if (callee->linkage == OFFCUT_IR_DECLARATION) {
        struct offcut_span name = offcut_ir_name(self->module->ir, callee);
        return !offcut_span_starts(name, "@llvm.lifetime.") && !offcut_span_starts(name, "@llvm.dbg.");
    }
    uint32_t size = self->inlined_size[self->module->node_of[ref->target]];
    return size ? size : CALL_SIZE; /* Unknown means recursion. */
}

/* [ref, end) are the line's references. */
static void add_instruction(struct estimator *self, struct offcut_span line, const struct offcut_ir_ref *ref,
                            const struct offcut_ir_ref *end)
{
    const char *line_end = line.data + line.size, *p = offcut_ir_skip_blanks(line.data, line_end);
    if (p < line_end && *p == '%')
        p = offcut_ir_skip_token(offcut_ir_skip_blanks(offcut_ir_skip_token(p, line_end), line_end),
                                 line_end);
    struct offcut_span opcode = offcut_ir_word(p, line_end);
    if (opcode.size == 0 || offcut_span_is(opcode, "load") || offcut_span_is(opcode, "store") ||
        offcut_span_is(opcode, "alloca") || offcut_span_is(opcode, "addrspacecast") ||
        offcut_span_is(opcode, "ret"))
        return; /* Nearly all of these move local variables; a real access shows as its address. */
    if (offcut_span_is(opcode, "br")) {
        if (ref < end && end[-1].target != OFFCUT_NONE && offcut_span_find(line, "!llvm.loop"))
            close_loop(self, line, offcut_ir_target(self->module->ir, &end[-1]));
        return;
    }
    if (offcut_span_is(opcode, "icmp"))
        note_comparison(self, line);
    while (ref < end && ref->kind != OFFCUT_IR_CALL)
        ref++;
    self->grown += ref < end ? size_of_call(self, ref) : 1;
}

static bool estimate_function(struct estimator *self, uint32_t number)
{
    const struct offcut_ir *ir = self->module->ir;
    const struct offcut_ir_entity *function = &ir->entities[self->module->entity_of[number]];
    const struct offcut_ir_ref *ref = ir->refs + function->first_ref, *last = ref + function->ref_count;
    struct offcut_span rest = offcut_ir_slice(ir, function->body, function->end), line;
    uint64_t lines = 0;
    self->grown = 1;
    self->block_count = 0;
    for (; offcut_span_line(&rest, &line); lines++) {
        const struct offcut_ir_ref *first = ref;
        while (ref < last && ir->text.data + ref->offset < rest.data)
            ref++;
        if (line.size == 0 || !offcut_ir_is_name_char(line.data[0]))
            add_instruction(self, line, first, ref);
        else if (!open_block(self, offcut_ir_word(line.data, line.data + line.size)))
            return false;
        if (self->grown > MAX_GROWN)
            self->grown = MAX_GROWN;
    }
    struct offcut_graph_node *node = &self->module->graph.nodes[number];
    bool inlined = node->role != OFFCUT_ROLE_ENTRY && !offcut_ir_has_attribute(ir, function, " noinline ") &&
                   (self->grown <= INLINE_LIMIT || self->module->pipeline.inlines_all ||
                    offcut_ir_has_attribute(ir, function, " alwaysinline "));
    self->module->stays_a_call[number] = !inlined && node->role != OFFCUT_ROLE_ENTRY;
    self->inlined_size[number] = inlined ? (uint32_t)self->grown : CALL_SIZE;
    node->cost = COST_PER_FUNCTION + lines * COST_PER_LINE +
                 self->grown * (inlined ? COST_TO_SIMPLIFY : COST_TO_SIMPLIFY + COST_TO_GENERATE);
    if (self->module->pipeline.linked)
        node->cost *= LINKED_COST_FACTOR;
    return true;
}

bool offcut_ir_estimate(const struct offcut_ir_graph *module, struct offcut_error *err)
{
    uint32_t *order = offcut_graph_bottom_up(&module->graph);
    struct estimator self = { .module = module,
                              .inlined_size =
                                  calloc((size_t)module->graph.node_count + 1, sizeof(uint32_t)) };
    bool ok = order && self.inlined_size;
    for (uint32_t i = 0; ok && i < module->graph.node_count; i++) {
        const struct offcut_ir_entity *entity = &module->ir->entities[module->entity_of[order[i]]];
        if (entity->kind == OFFCUT_IR_FUNCTION && entity->linkage != OFFCUT_IR_DECLARATION)
            ok = estimate_function(&self, order[i]);
        else if (entity->kind == OFFCUT_IR_VARIABLE && module->graph.nodes[order[i]].role == OFFCUT_ROLE_COPY)
            module->graph.nodes[order[i]].cost = (entity->end - entity->begin) / 8; /* a table in each part */
    }
    free(order);
    free(self.inlined_size);
    free(self.blocks);
    return ok || offcut_fail_memory(err);
}
