/* On a GPU the entries are the kernels, and everything they call is copied beside them, because the back
 * end derives registers, stack and shared memory from the callees it can see. On other targets calls follow
 * an ABI, so each external function is an entry and other parts merely declare it.
 *
 * A kernel's registers and stack must cover any function that it might call, so all users of real
 * function pointers (pointers.h) share a part. So do all users of buffered printf, for a code object has one
 * table of formats. */
#include "split/ir/build.h"

#include "split/ir/cost.h"
#include "split/ir/nvptx.h"
#include "split/ir/pointers.h"
#include "split/ir/text.h"
#include "target/arch.h"

#include <stdlib.h>

enum { SHARED_MEMORY_SPACE = 3, MAX_ALIAS_CHAIN = 64, NEARBY_BYTES = 1024, MAX_INDEX_HOPS = 4 };

/* How functions use a static variable. */
enum { USE_LOAD = 1, USE_STORE_VALUE = 2, USE_STORE_CONSTANT = 4, USE_OTHER = 8 };

struct graph_builder {
    struct offcut_ir_graph *out;
    const struct offcut_ir *ir;
    bool has_assembly, has_printf_table;
    uint8_t *uses;       /* per node */
    uint32_t *last_user; /* per node: 1 + the last node given an edge to it */
};

static struct offcut_graph_node *node_for(const struct graph_builder *self,
                                          const struct offcut_ir_entity *entity)
{
    return &self->out->graph.nodes[self->out->node_of[entity - self->ir->entities]];
}

static const struct offcut_ir_entity *first_global_in(const struct offcut_ir *ir,
                                                      const struct offcut_ir_entity *entity)
{
    OFFCUT_IR_EACH_REF (ref, ir, entity) {
        const struct offcut_ir_entity *target = offcut_ir_target(ir, ref);
        if (target && ref->kind != OFFCUT_IR_SELF && offcut_ir_is_global(target))
            return target;
    }
    return NULL;
}

/* Follows aliases. NULL for a cycle, or an alias of no global. */
static const struct offcut_ir_entity *resolve_alias(const struct offcut_ir *ir,
                                                    const struct offcut_ir_entity *entity)
{
    for (int step = 0; entity && entity->kind == OFFCUT_IR_ALIAS; step++)
        entity = step < MAX_ALIAS_CHAIN ? first_global_in(ir, entity) : NULL;
    return entity;
}

static bool is_code(const struct offcut_ir *ir, const struct offcut_ir_entity *entity)
{
    entity = resolve_alias(ir, entity);
    return entity && entity->kind != OFFCUT_IR_VARIABLE;
}

static bool is_shared_memory(const struct graph_builder *self, const struct offcut_ir_entity *entity)
{
    return self->out->for_gpu && entity->kind == OFFCUT_IR_VARIABLE &&
           entity->address_space == SHARED_MEMORY_SPACE;
}

/* Whether the definition must be emitted even if nothing uses it. */
static bool is_exported(const struct offcut_ir_entity *entity)
{
    return entity->linkage == OFFCUT_IR_EXTERNAL || entity->linkage == OFFCUT_IR_WEAK ||
           entity->linkage == OFFCUT_IR_WEAK_ODR || entity->linkage == OFFCUT_IR_APPENDING;
}

/* Whether parts may each have a copy, for the linker to merge or for nobody to tell apart. */
static bool is_copyable(const struct offcut_ir_entity *variable, bool host_visible)
{
    if (variable->flags & OFFCUT_IR_CONSTANT)
        return variable->linkage != OFFCUT_IR_EXTERNAL && variable->linkage != OFFCUT_IR_WEAK;
    /* Tags like threadIdx.x in older HIP headers: a single definition would outlive its last use. */
    return variable->linkage == OFFCUT_IR_AVAILABLE_EXTERNALLY ||
           ((variable->flags & OFFCUT_IR_READ_ONLY) && variable->linkage == OFFCUT_IR_LINKONCE_ODR &&
            !host_visible);
}

static void classify_variable(const struct graph_builder *self, const struct offcut_ir_entity *entity,
                              struct offcut_graph_node *node)
{
    if (offcut_ir_is_used_list(self->ir, entity) || (is_shared_memory(self, entity) && !self->out->for_ptx))
        return;
    if (!self->out->for_ptx && !is_copyable(entity, node->required))
        node->role = OFFCUT_ROLE_SINGLE;
    node->required |= is_exported(entity);
}

/* clang lists what the host registers in llvm.compiler.used. */
static void require_listed(const struct graph_builder *self, const struct offcut_ir_entity *list)
{
    OFFCUT_IR_EACH_REF (ref, self->ir, list) {
        const struct offcut_ir_entity *member = offcut_ir_target(self->ir, ref);
        if (member && member != list && offcut_ir_is_global(member) &&
            !offcut_ir_is_used_list(self->ir, member))
            node_for(self, member)->required = true;
    }
}

static void classify(const struct graph_builder *self, const struct offcut_ir_entity *entity)
{
    struct offcut_graph_node *node = node_for(self, entity);
    struct offcut_span name = offcut_ir_name(self->ir, entity);
    size_t quote = name.data[1] == '"';
    node->name = (struct offcut_span){ name.data + 1 + quote, name.size - 1 - 2 * quote };
    if (entity->linkage == OFFCUT_IR_DECLARATION)
        return;
    if (entity->kind == OFFCUT_IR_VARIABLE) {
        classify_variable(self, entity, node);
    } else if (entity->kind != OFFCUT_IR_FUNCTION) {
        node->required |= is_exported(entity);
    } else if (self->out->for_gpu ? entity->flags & OFFCUT_IR_KERNEL : is_exported(entity)) {
        node->role = OFFCUT_ROLE_ENTRY;
    } else {
        node->required |= is_exported(entity) && !self->out->pipeline.internalizes;
    }
}

/* Older NVPTX modules mark kernels with nodes like !{ptr @f, !"kernel", i32 1}. */
static void mark_annotated_kernels(const struct graph_builder *self, const struct offcut_ir_entity *list)
{
    OFFCUT_IR_EACH_REF (ref, self->ir, list) {
        const struct offcut_ir_entity *note = offcut_ir_target(self->ir, ref);
        const struct offcut_ir_entity *function = note ? first_global_in(self->ir, note) : NULL;
        if (function && function->kind == OFFCUT_IR_FUNCTION && function->linkage != OFFCUT_IR_DECLARATION &&
            offcut_span_find(offcut_ir_slice(self->ir, note->begin, note->end), "!\"kernel\""))
            node_for(self, function)->role = OFFCUT_ROLE_ENTRY;
    }
}

/* Aliases of AMD device helpers are copied with them. Any other alias stays with its target, once. */
static void tie_alias(const struct graph_builder *self, const struct offcut_ir_entity *alias)
{
    const struct offcut_ir_entity *target = resolve_alias(self->ir, alias);
    if (self->out->for_gpu && !self->out->for_ptx && alias->kind == OFFCUT_IR_ALIAS && target &&
        target->kind == OFFCUT_IR_FUNCTION && node_for(self, target)->role != OFFCUT_ROLE_ENTRY)
        return;
    offcut_node_tie(node_for(self, alias), OFFCUT_TIE_ALIAS);
    if ((target = first_global_in(self->ir, alias)))
        offcut_node_tie(node_for(self, target), OFFCUT_TIE_ALIAS);
}

/* `use` is an operand in [begin, end), which is part of a function body. An element's address is followed to
 * the lines that use it; in unoptimised IR they come right after. */
static uint8_t kind_of_use(const char *begin, const char *use, const char *end, unsigned hops)
{
    size_t reach = use - begin < NEARBY_BYTES ? (size_t)(use - begin) : NEARBY_BYTES;
    const char *line = memrchr(use - reach, '\n', reach);
    if (!line)
        return USE_OTHER;
    struct offcut_span before = offcut_span_between(line, use);
    if (offcut_span_find(before, "= load "))
        return USE_LOAD;
    if (offcut_span_find(before, "= atomicrmw ") || offcut_span_find(before, "= cmpxchg "))
        return USE_LOAD | USE_STORE_VALUE;
    const char *first = offcut_ir_skip_blanks(line + 1, use), *comma = offcut_span_find(before, ",");
    struct offcut_span word = offcut_span_between(first, offcut_ir_skip_token(first, use));
    if (comma && offcut_span_is(word, "store"))
        return offcut_span_find(offcut_span_between(line, comma), " %") ? USE_STORE_VALUE
                                                                        : USE_STORE_CONSTANT;
    if (hops == 0 || !offcut_span_starts(word, "%") || !offcut_span_find(before, "= getelementptr "))
        return USE_OTHER;
    const char *limit = end - use < NEARBY_BYTES ? end : use + NEARBY_BYTES;
    uint8_t kinds = 0;
    for (unsigned found = 0;
         found < 2 && (use = memmem(use + 1, (size_t)(limit - use - 1), word.data, word.size));) {
        if (use + word.size < end && !offcut_ir_is_name_char(use[word.size])) {
            kinds |= kind_of_use(begin, use, end, hops - 1);
            found++; /* Two make "a[i] += x". */
        }
    }
    return kinds ? kinds : USE_OTHER;
}

static void add_edges(const struct graph_builder *self, uint32_t source)
{
    struct offcut_graph *graph = &self->out->graph;
    const struct offcut_ir_entity *entity = &self->ir->entities[self->out->entity_of[source]];
    struct offcut_graph_node *node = &graph->nodes[source];

    const char *text = self->ir->text.data;
    /* Aliases and constructor lists name functions without making pointers that a kernel could call. */
    bool makes_pointers = entity->kind != OFFCUT_IR_ALIAS && entity->linkage != OFFCUT_IR_APPENDING;
    node->first_edge = graph->edge_count;
    if (offcut_ir_is_used_list(self->ir, entity))
        return;
    OFFCUT_IR_EACH_REF (ref, self->ir, entity) {
        const struct offcut_ir_entity *target = offcut_ir_target(self->ir, ref);
        if (!target || ref->kind == OFFCUT_IR_SELF)
            continue;
        self->out->users[ref->target]++;
        if (!offcut_ir_is_global(target))
            continue;
        uint32_t number = self->out->node_of[ref->target];
        struct offcut_graph_node *used = &graph->nodes[number];

        if (used->role == OFFCUT_ROLE_ENTRY && !used->ties && !self->out->for_gpu)
            continue;
        if (used->role == OFFCUT_ROLE_ENTRY && number != source)
            offcut_node_tie(used, OFFCUT_TIE_ENTRY);
        bool defined_elsewhere = target->linkage == OFFCUT_IR_DECLARATION && !self->out->for_gpu;
        if (ref->kind == OFFCUT_IR_USE && makes_pointers && !defined_elsewhere && is_code(self->ir, target))
            offcut_node_tie(node, OFFCUT_TIE_INDIRECT);
        if (used->role == OFFCUT_ROLE_SINGLE && offcut_ir_is_local(target))
            self->uses[number] |=
                entity->kind == OFFCUT_IR_FUNCTION && ref->offset > entity->body
                    ? kind_of_use(text + entity->body, text + ref->offset, text + entity->end, MAX_INDEX_HOPS)
                    : USE_OTHER;
        /* The optimiser drops the stores to static shared memory if it sees no function that reads it. */
        if (self->last_user[number] && self->last_user[number] != source + 1 &&
            is_shared_memory(self, target) && offcut_ir_is_local(target))
            offcut_node_tie(used, OFFCUT_TIE_VARIABLE);
        if (self->last_user[number] != source + 1)
            graph->edges[graph->edge_count++] = number;
        self->last_user[number] = source + 1;
    }
    node->edge_count = graph->edge_count - node->first_edge;
}

/* Making a static variable visible to other parts is always correct, but it hides from the optimiser that
 * the variable is never written, or never read. So on a GPU that is done only for those that look like real
 * state; the users of any other stay together and get the stock code. */
static bool is_plainly_state(const struct graph_builder *self, const struct offcut_ir_entity *entity,
                             unsigned uses)
{
    static const char *const zeros[] = { "zeroinitializer", "0", "0.000000e+00", "null", "undef",
                                         "poison",          NULL };
    const char *text = self->ir->text.data, *end = text + entity->end;
    if (offcut_ir_is_digit(text[entity->name + 1]))
        return false; /* Unnamed: the device library's heap, which is dead code on current runtimes. */
    if ((uses & USE_STORE_VALUE) && (uses & (USE_LOAD | USE_OTHER)))
        return true;
    const char *value = offcut_ir_skip_blanks(offcut_ir_skip_type(text + entity->body, end), end);
    const char *comma = memchr(value, ',', (size_t)(end - value));
    return (uses & USE_OTHER) && offcut_ir_word_in(offcut_span_between(value, comma ? comma : end), zeros);
}

static void add_ties(const struct graph_builder *self, uint32_t number)
{
    const struct offcut_ir_entity *entity = &self->ir->entities[self->out->entity_of[number]];
    struct offcut_graph_node *node = &self->out->graph.nodes[number];
    bool declared = entity->linkage == OFFCUT_IR_DECLARATION;
    if (entity->flags & OFFCUT_IR_CALLS_INDIRECTLY)
        offcut_node_tie(node, OFFCUT_TIE_INDIRECT);
    if (self->out->for_gpu && node->role == OFFCUT_ROLE_SINGLE && offcut_ir_is_local(entity) &&
        !is_plainly_state(self, entity, self->uses[number]))
        offcut_node_tie(node, OFFCUT_TIE_VARIABLE);
    /* The back end itself turns calls of an undefined printf into the buffered kind. */
    if (self->out->for_gpu && ((self->has_printf_table && offcut_span_is(node->name, "__printf_alloc")) ||
                               (declared && offcut_span_is(node->name, "printf"))))
        offcut_node_tie(node, OFFCUT_TIE_PRINTF);
    if (self->has_assembly &&
        (declared ? !offcut_span_starts(node->name, "llvm.") && !is_shared_memory(self, entity) &&
                        self->out->users[self->out->entity_of[number]] > 0
                  : offcut_span_find(offcut_ir_slice(self->ir, entity->body, entity->end), " asm ") != NULL))
        offcut_node_tie(node, OFFCUT_TIE_ASSEMBLY);
}

/* Once the optimiser has inlined __printf_alloc, nothing marks the code that prints. A linked module may hold
 * both that and calls, from units that were not optimised. */
static bool knows_printf_users(const struct offcut_ir_graph *module)
{
    for (uint32_t i = 0; !module->pipeline.linked && i < module->graph.node_count; i++)
        if (offcut_node_tied(&module->graph.nodes[i], OFFCUT_TIE_PRINTF))
            return true;
    return false;
}

static bool tie_shared_memory(const struct graph_builder *self, struct offcut_error *err)
{
    const struct offcut_graph *graph = &self->out->graph;
    struct offcut_search below_calls;
    bool ok = offcut_search_open(&below_calls, graph, err);
    for (uint32_t i = 0; ok && i < graph->node_count; i++) {
        const struct offcut_ir_entity *entity = &self->ir->entities[self->out->entity_of[i]];
        if (entity->kind == OFFCUT_IR_FUNCTION && graph->nodes[i].role != OFFCUT_ROLE_ENTRY &&
            offcut_ir_has_attribute(self->ir, entity, " noinline "))
            offcut_search_from(&below_calls, i);
    }
    for (uint32_t i = 0; ok && i < below_calls.count; i++)
        if (is_shared_memory(self, &self->ir->entities[self->out->entity_of[below_calls.found[i]]]))
            offcut_node_tie(&graph->nodes[below_calls.found[i]], OFFCUT_TIE_LDS);
    offcut_search_close(&below_calls);
    return ok;
}

/* The back end sums stack frames over the call graph, and breaks a cycle where it happens to meet it. A
 * kernel's stack size thus depends on the cycle's other users and on their order, which such a part keeps. */
static bool tie_recursion(const struct graph_builder *self, struct offcut_error *err)
{
    const struct offcut_graph *graph = &self->out->graph;
    uint32_t *order = offcut_graph_bottom_up(graph);
    bool *is_done = calloc((size_t)graph->node_count + 1, sizeof *is_done), ok = order && is_done;
    for (uint32_t i = 0; ok && i < graph->node_count; i++) {
        struct offcut_graph_node *node = &graph->nodes[order[i]];
        is_done[order[i]] = true;
        for (uint32_t e = node->first_edge; e < node->first_edge + node->edge_count; e++)
            if (!is_done[graph->edges[e]] &&
                is_code(self->ir, &self->ir->entities[self->out->entity_of[graph->edges[e]]]))
                offcut_node_tie(node, OFFCUT_TIE_RECURSION);
    }
    free(order);
    free(is_done);
    return ok || offcut_fail_memory(err);
}

/* The back end emits every definition, used or not. Unless the optimiser is known to drop the unused ones,
 * they go with the module's part, where they meet the same fate as in the whole module. */
static bool require_unreached(const struct graph_builder *self, struct offcut_error *err)
{
    const struct offcut_graph *graph = &self->out->graph;
    struct offcut_search reached;
    bool ok = offcut_search_open(&reached, graph, err);
    for (uint32_t i = 0; ok && i < graph->node_count; i++)
        if (graph->nodes[i].role == OFFCUT_ROLE_ENTRY || graph->nodes[i].required)
            offcut_search_from(&reached, i);
    for (uint32_t i = 0; ok && i < graph->node_count; i++) {
        const struct offcut_ir_entity *entity = &self->ir->entities[self->out->entity_of[i]];
        graph->nodes[i].required |=
            !offcut_search_has(&reached, i) && entity->linkage != OFFCUT_IR_DECLARATION &&
            entity->linkage != OFFCUT_IR_AVAILABLE_EXTERNALLY && !offcut_ir_is_used_list(self->ir, entity);
    }
    offcut_search_close(&reached);
    return ok;
}

/* Numbers the nodes, and returns the most edges that they can have. */
static size_t survey(struct graph_builder *self)
{
    const struct offcut_ir *ir = self->ir;
    struct offcut_ir_graph *out = self->out;
    size_t edges = 0;
    out->for_ptx = offcut_span_starts(ir->triple, "nvptx");
    out->for_gpu = out->for_ptx || offcut_triple_is_amd(ir->triple);
    for (uint32_t i = 0; i < ir->entity_count; i++) {
        const struct offcut_ir_entity *entity = &ir->entities[i];
        out->node_of[i] = offcut_ir_is_global(entity) ? out->graph.node_count++ : OFFCUT_NONE;
        edges += offcut_ir_is_global(entity) ? entity->ref_count : 0;
        out->for_gpu |= (entity->flags & OFFCUT_IR_KERNEL) != 0;
        self->has_assembly |= entity->kind == OFFCUT_IR_ASSEMBLY;
        self->has_printf_table |= offcut_span_is(offcut_ir_name(ir, entity), "!llvm.printf.fmts");
    }
    return edges;
}

static bool connect(const struct graph_builder *self, struct offcut_error *err)
{
    const struct offcut_ir *ir = self->ir;
    for (uint32_t i = 0; i < ir->entity_count; i++)
        if (offcut_ir_is_used_list(ir, &ir->entities[i]))
            require_listed(self, &ir->entities[i]);
    for (uint32_t i = 0; i < ir->entity_count; i++) {
        if (offcut_ir_is_global(&ir->entities[i])) {
            self->out->entity_of[self->out->node_of[i]] = i;
            classify(self, &ir->entities[i]);
        }
    }
    for (uint32_t i = 0; i < ir->entity_count; i++)
        if (offcut_span_is(offcut_ir_name(ir, &ir->entities[i]), "!nvvm.annotations"))
            mark_annotated_kernels(self, &ir->entities[i]);
    for (uint32_t i = 0; i < ir->entity_count; i++)
        if (ir->entities[i].kind == OFFCUT_IR_ALIAS || ir->entities[i].kind == OFFCUT_IR_IFUNC)
            tie_alias(self, &ir->entities[i]);
    for (uint32_t i = 0; i < self->out->graph.node_count; i++)
        add_edges(self, i);
    for (uint32_t i = 0; i < self->out->graph.node_count; i++)
        add_ties(self, i);
    self->out->knows_printf_users = knows_printf_users(self->out);
    return (self->out->pipeline.internalizes || self->out->pipeline.linked || require_unreached(self, err)) &&
           (self->out->for_ptx || !self->out->for_gpu ||
            (tie_shared_memory(self, err) && tie_recursion(self, err)));
}

bool offcut_ir_graph_build(const struct offcut_ir *ir, struct offcut_ir_pipeline pipeline,
                           struct offcut_ir_graph *out, struct offcut_error *err)
{
    *out = (struct offcut_ir_graph){ .ir = ir,
                                     .pipeline = pipeline,
                                     .node_of = calloc(ir->entity_count, sizeof *out->node_of),
                                     .users = calloc(ir->entity_count, sizeof *out->users) };
    if (!out->node_of || !out->users)
        return offcut_fail_memory(err);
    struct graph_builder self = { .out = out, .ir = ir };
    size_t edges = survey(&self) + 1, nodes = (size_t)out->graph.node_count + 1;
    out->graph.nodes = calloc(nodes, sizeof *out->graph.nodes);
    out->graph.edges = calloc(edges, sizeof *out->graph.edges);
    out->entity_of = calloc(nodes, sizeof *out->entity_of);
    out->stays_a_call = calloc(nodes, sizeof *out->stays_a_call);
    out->assumed = calloc(nodes, sizeof *out->assumed);
    self.uses = calloc(nodes, sizeof *self.uses);
    self.last_user = calloc(nodes, sizeof *self.last_user);
    bool ok = ((out->graph.nodes && out->graph.edges && out->entity_of && out->stays_a_call && out->assumed &&
                self.uses && self.last_user) ||
               offcut_fail_memory(err)) &&
              connect(&self, err) && offcut_ir_estimate(out, err) && offcut_ir_untie_direct_calls(out, err);
    if (ok && out->for_ptx)
        offcut_ir_nvptx_apply_rules(out);
    free(self.uses);
    free(self.last_user);
    return ok;
}
