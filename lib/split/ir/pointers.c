/* Unoptimised IR stores a function's address for a constexpr local, and calls through a pointer in a helper
 * that is given one. Neither is left once the code is optimised.
 *
 * Union-find puts values into one class if a pointer can pass between them, as in Steensgaard's analysis, but
 * with a place and its contents taken as one. A "site" is a line that takes an address or calls through one.
 * It keeps its tie if its class meets anything that is known only at run time. Otherwise:
 *
 * - If the class has only plain locals and parameters, its addresses provably reach nothing but its calls,
 *   which are in the same part. Those calls are assumed to become direct, and without any there is nothing
 *   to assume.
 * - If it has structures or tables, an address could leave it as an integer. So its functions are also
 * assumed to be inlined everywhere, which shows in the compiled part. */
#include "split/ir/pointers.h"

#include "base/buf.h"
#include "split/ir/body.h"
#include "split/ir/text.h"

#include <stdlib.h>

enum {
    DYNAMIC = 1 << 0,   /* it depends on what happens at run time, or on code that is not followed */
    AGGREGATE = 1 << 1, /* not all accesses are to one whole pointer */
    CALLED = 1 << 2,
    HAS_FUNCTION = 1 << 3,
    OUT_OF_LINE = 1 << 4, /* one of its functions is likely to remain, or has no symbol to look for */
};

/* A node has the first elements: a variable's contents, or a function's result. Values follow. */
struct element {
    uint32_t parent;
    uint32_t stored; /* 1 + the node of a function whose address is stored to this very value */
    uint8_t flags;   /* of the class, in its representative */
};

struct site {
    uint32_t node, element;
    uint32_t function; /* whose address it takes; OFFCUT_NONE for a call */
};

struct parameters {
    uint32_t first, count; /* elements; none before the function has been read */
};

struct tracer {
    const struct offcut_ir_graph *module;
    struct offcut_ir_body body;
    struct offcut_ir_line line;
    uint32_t node; /* being read */
    struct element *elements;
    struct site *sites;
    struct parameters *parameters; /* per node */
    size_t element_count, element_capacity, site_count, site_capacity;
};

static const struct offcut_ir_entity *entity_of(const struct offcut_ir_graph *module, uint32_t node)
{
    return &module->ir->entities[module->entity_of[node]];
}

static uint32_t node_of(const struct offcut_ir_graph *module, const struct offcut_ir_entity *entity)
{
    return module->node_of[entity - module->ir->entities];
}

/* Makes all elements up to that one. Without memory the first one stands in, and the result is dropped. */
static uint32_t element_at(struct tracer *self, uint32_t number)
{
    if (number < self->element_count)
        return number;
    struct element *elements =
        offcut_grow(self->elements, &self->element_capacity, (size_t)number + 1, sizeof *elements);
    self->body.failed |= !elements;
    if (!elements)
        return 0;
    for (self->elements = elements; self->element_count <= number; self->element_count++)
        elements[self->element_count] = (struct element){ .parent = (uint32_t)self->element_count };
    return number;
}

static struct element *class_of(const struct tracer *self, uint32_t element)
{
    struct element *all = self->elements;
    while (all[element].parent != element)
        element = all[element].parent = all[all[element].parent].parent;
    return &all[element];
}

static void mark(const struct tracer *self, uint32_t element, uint8_t flags)
{
    if (element != OFFCUT_NONE)
        class_of(self, element)->flags |= flags;
}

static void unite(const struct tracer *self, uint32_t a, uint32_t b)
{
    if (a == OFFCUT_NONE || b == OFFCUT_NONE)
        return;
    struct element *from = class_of(self, a), *to = class_of(self, b);
    to->flags |= from->flags;
    from->parent = to->parent;
}

static void add_site(struct tracer *self, uint32_t element, uint32_t function)
{
    struct site *sites = offcut_grow(self->sites, &self->site_capacity, self->site_count + 1, sizeof *sites);
    self->body.failed |= !sites;
    if (!sites)
        return;
    self->sites = sites;
    sites[self->site_count++] = (struct site){ self->node, element, function };
}

/* Each mention of a function is an element of its own, so that one real use does not spoil the others. */
static uint32_t mention(struct tracer *self, const struct offcut_ir_entity *global)
{
    uint32_t node = node_of(self->module, global);
    if (global->kind == OFFCUT_IR_VARIABLE)
        return node;
    uint32_t element = element_at(self, self->body.value_count++);
    add_site(self, element, node);
    mark(self, element, HAS_FUNCTION);
    if (global->kind != OFFCUT_IR_FUNCTION || global->linkage == OFFCUT_IR_DECLARATION ||
        self->module->graph.nodes[node].role == OFFCUT_ROLE_ENTRY)
        mark(self, element, DYNAMIC);
    struct offcut_span name = offcut_ir_name(self->module->ir, global);
    if (self->module->stays_a_call[node] || self->module->graph.nodes[node].required ||
        global->linkage == OFFCUT_IR_PRIVATE || name.data[1] == '"' || offcut_ir_is_digit(name.data[1]))
        mark(self, element, OUT_OF_LINE);
    return element;
}

static uint32_t value_named(struct tracer *self, struct offcut_span name)
{
    return offcut_ir_is_value(name) ? element_at(self, offcut_ir_body_value(&self->body, name)) : OFFCUT_NONE;
}

/* One element for all the globals that a piece of text mentions without calling them; or OFFCUT_NONE. */
static uint32_t mention_all(struct tracer *self, struct offcut_span piece)
{
    const struct offcut_ir *ir = self->module->ir;
    uint32_t all = OFFCUT_NONE;
    for (const struct offcut_ir_ref *ref = self->line.refs; ref < self->line.refs_end; ref++) {
        const char *p = ir->text.data + ref->offset;
        if (ref->kind != OFFCUT_IR_USE || p < piece.data || p >= piece.data + piece.size || *p != '@')
            continue;
        uint32_t element = mention(self, offcut_ir_target(ir, ref));
        unite(self, all, element);
        all = element;
    }
    return all;
}

static bool is_number_type(struct offcut_span type)
{
    static const char *const others[] = { "float", "double", "half", "bfloat", NULL };
    return (type.size > 1 && type.data[0] == 'i' && offcut_ir_is_digit(type.data[1])) ||
           offcut_ir_word_in(type, others);
}

/* OFFCUT_NONE for numbers, and for constants that hold no address. */
static uint32_t element_of(struct tracer *self, struct offcut_ir_operand operand)
{
    if (offcut_ir_is_value(operand.value))
        return is_number_type(operand.type) ? OFFCUT_NONE : value_named(self, operand.value);
    uint32_t element = mention_all(self, operand.text);
    if (is_number_type(operand.type))
        mark(self, element, DYNAMIC);
    return element;
}

/* All that the piece names may be anything, and may go anywhere. */
static void give_up_on(struct tracer *self, struct offcut_span piece)
{
    const char *end = piece.data + piece.size;
    mark(self, value_named(self, self->line.result), DYNAMIC);
    mark(self, mention_all(self, piece), DYNAMIC);
    for (const char *p = piece.data; (p = memchr(p, '%', (size_t)(end - p))); p++)
        mark(self, value_named(self, offcut_span_between(p, offcut_ir_skip_token(p, end))), DYNAMIC);
}

static void trace_access(struct tracer *self, bool is_store)
{
    struct offcut_span list = self->line.operands;
    struct offcut_ir_operand data = offcut_ir_take_operand(&list), address = offcut_ir_take_operand(&list);
    if (offcut_span_is(data.type, "volatile") || offcut_span_is(data.type, "atomic")) {
        give_up_on(self, self->line.operands);
        return;
    }
    if (!is_store)
        data.value = self->line.result;
    uint32_t value = element_of(self, data), place = element_of(self, address);
    if (place == OFFCUT_NONE)
        mark(self, value, DYNAMIC);
    unite(self, value, place);
    if (!offcut_span_is(data.type, "ptr"))
        mark(self, place, AGGREGATE);
    const struct offcut_ir_entity *global = offcut_ir_global_in(self->module->ir, &self->line, data.text);
    if (!global || global->kind == OFFCUT_IR_VARIABLE || place == OFFCUT_NONE)
        return;
    /* A variable that is given two functions is a choice between them. */
    uint32_t stored = node_of(self->module, global) + 1, *before = &self->elements[place].stored;
    if (*before && *before != stored)
        mark(self, place, DYNAMIC);
    *before = stored;
}

static void trace_element_address(struct tracer *self)
{
    struct offcut_span list = self->line.operands;
    (void)offcut_ir_take_operand(&list);
    uint32_t base = element_of(self, offcut_ir_take_operand(&list));
    uint32_t result = value_named(self, self->line.result);
    unite(self, result, base);
    mark(self, mention_all(self, list), DYNAMIC);
    mark(self, result, base == OFFCUT_NONE || memchr(list.data, '%', list.size) ? DYNAMIC : AGGREGATE);
}

/* The result, if any, and the operands become one class. */
static void trace_copy(struct tracer *self, struct offcut_span list, uint32_t all, uint8_t flags)
{
    while (list.size) {
        uint32_t element = element_of(self, offcut_ir_take_operand(&list));
        unite(self, element, all);
        all = element == OFFCUT_NONE ? all : element;
    }
    mark(self, all, flags);
}

static void trace_call(struct tracer *self)
{
    const struct offcut_ir_graph *module = self->module;
    struct offcut_span arguments, name = offcut_ir_callee(&self->line, &arguments);
    const struct offcut_ir_entity *callee = offcut_ir_global_in(module->ir, &self->line, name);
    if (offcut_span_starts(name, "@llvm.lifetime.") || offcut_span_starts(name, "@llvm.dbg.") ||
        offcut_span_starts(name, "@llvm.invariant."))
        return;
    if (offcut_span_starts(name, "@llvm.mem")) {
        trace_copy(self, arguments, OFFCUT_NONE, AGGREGATE);
        return;
    }
    if (offcut_ir_is_value(name)) {
        uint32_t pointer = value_named(self, name);
        add_site(self, pointer, OFFCUT_NONE);
        mark(self, pointer, CALLED);
        give_up_on(self,
                   offcut_span_between(arguments.data, self->line.operands.data + self->line.operands.size));
        return;
    }
    if (name.size && name.data[0] == '(') {
        add_site(self, element_at(self, self->body.value_count++), OFFCUT_NONE);
        mark(self, self->body.failed ? OFFCUT_NONE : self->body.value_count - 1, DYNAMIC);
    }
    uint32_t node = callee && name.data[0] == '@' ? node_of(module, callee) : OFFCUT_NONE;
    if (node == OFFCUT_NONE || !self->parameters[node].first) {
        give_up_on(self, self->line.operands);
        return;
    }
    struct parameters parameters = self->parameters[node];
    for (uint32_t i = 0; arguments.size; i++) {
        uint32_t argument = element_of(self, offcut_ir_take_operand(&arguments));
        if (i < parameters.count)
            unite(self, argument, parameters.first + i);
        else
            mark(self, argument, DYNAMIC);
    }
    unite(self, value_named(self, self->line.result), node);
    const char *after = arguments.data, *end = self->line.operands.data + self->line.operands.size;
    if (after > name.data && after < end && memchr(after, '[', (size_t)(end - after)))
        give_up_on(self, offcut_span_between(after, end)); /* an operand bundle */
}

/* Each part has its own copy of a function, at another address. A test for null does not mind. */
static bool compares_addresses(struct offcut_span operands)
{
    return offcut_span_find(operands, "ptr") && !offcut_span_find(operands, " null");
}

static void trace_line(struct tracer *self)
{
    struct offcut_span opcode = self->line.opcode, operands = self->line.operands;
    const char *end = operands.data + operands.size;
    if (!opcode.size || opcode.data[0] == '#' || opcode.data[0] == ';' || offcut_span_is(opcode, "alloca"))
        return;
    if (offcut_span_is(opcode, "load") || offcut_span_is(opcode, "store")) {
        trace_access(self, opcode.data[0] == 's');
    } else if (offcut_span_is(opcode, "addrspacecast")) {
        const char *to = offcut_ir_find_word(operands.data, end, (const char *const[]){ "to", NULL });
        trace_copy(self, offcut_span_between(operands.data, to), value_named(self, self->line.result), 0);
    } else if (offcut_span_is(opcode, "getelementptr")) {
        trace_element_address(self);
    } else if (offcut_span_is(opcode, "call")) {
        trace_call(self);
    } else if (offcut_span_is(opcode, "ret")) {
        trace_copy(self, operands, self->node, 0);
    } else if (offcut_span_is(opcode, "extractvalue") || offcut_span_is(opcode, "insertvalue")) {
        trace_copy(self, operands, value_named(self, self->line.result), AGGREGATE);
    } else if (offcut_span_is(opcode, "br") ||
               (offcut_span_is(opcode, "icmp") && !compares_addresses(operands))) {
        mark(self, mention_all(self, operands), DYNAMIC);
    } else {
        give_up_on(self, operands);
    }
}

static void trace_function(struct tracer *self, const struct offcut_ir_entity *function)
{
    const struct offcut_ir *ir = self->module->ir;
    self->line.refs = ir->refs + function->first_ref;
    self->line.refs_end = self->line.refs + function->ref_count;
    mark(self, mention_all(self, offcut_ir_slice(ir, function->begin, function->body)), DYNAMIC);
    offcut_ir_body_start(&self->body, ir, function);
    struct parameters parameters = { self->body.first_value, self->body.parameter_count };
    (void)element_at(self, self->body.value_count);
    size_t first_site = self->site_count;
    while (offcut_ir_body_line(&self->body, &self->line))
        trace_line(self);
    bool calls = false;
    for (size_t i = first_site; i < self->site_count; i++)
        calls |= self->sites[i].function == OFFCUT_NONE;
    /* Such as an "invoke", or text that LLVM did not lay out. */
    if ((function->flags & OFFCUT_IR_CALLS_INDIRECTLY) && !calls) {
        add_site(self, self->node, OFFCUT_NONE);
        mark(self, self->node, DYNAMIC);
    }
    if (!self->body.failed)
        self->parameters[self->node] = parameters;
}

/* A function's parameters and result are followed only if all that calls it is, and will take it in. */
static void open_up(const struct tracer *self, uint32_t node)
{
    mark(self, node, DYNAMIC);
    for (uint32_t i = 0; i < self->parameters[node].count; i++)
        mark(self, self->parameters[node].first + i, DYNAMIC);
}

static void trace_node(struct tracer *self)
{
    const struct offcut_ir_graph *module = self->module;
    const struct offcut_ir_entity *entity = entity_of(module, self->node);
    const struct offcut_graph_node *node = &module->graph.nodes[self->node];
    bool is_open = node->required || node->role != OFFCUT_ROLE_COPY || entity->linkage == OFFCUT_IR_WEAK ||
                   entity->linkage == OFFCUT_IR_DECLARATION || module->stays_a_call[self->node];
    if (entity->kind == OFFCUT_IR_FUNCTION && entity->linkage != OFFCUT_IR_DECLARATION) {
        trace_function(self, entity);
    } else if (entity->kind != OFFCUT_IR_FUNCTION && !offcut_ir_is_used_list(module->ir, entity)) {
        self->line.refs = module->ir->refs + entity->first_ref;
        self->line.refs_end = self->line.refs + entity->ref_count;
        unite(self, mention_all(self, offcut_ir_slice(module->ir, entity->begin, entity->end)), self->node);
        mark(self, self->node, AGGREGATE);
        is_open |= !(entity->flags & OFFCUT_IR_CONSTANT);
    }
    if (is_open)
        open_up(self, self->node);
}

static bool keeps_tie(const struct tracer *self, const struct site *site, bool has_real_call)
{
    uint8_t flags = class_of(self, site->element)->flags;
    if ((flags & DYNAMIC) || !(flags & HAS_FUNCTION))
        return true;
    /* The back end gives a real indirect call the registers of the module's largest function. */
    if ((flags & OUT_OF_LINE) && (has_real_call || (flags & AGGREGATE)))
        return true;
    return (flags & (CALLED | AGGREGATE)) && !self->module->pipeline.assumes_direct_calls;
}

static void decide(const struct tracer *self, bool *stays_tied)
{
    const struct offcut_ir_graph *module = self->module;
    const struct site *end = self->sites + self->site_count;
    for (const struct site *site = self->sites; site < end; site++)
        if (site->function != OFFCUT_NONE)
            open_up(self, site->function);
    bool has_real_call = false;
    for (const struct site *site = self->sites; site < end; site++)
        has_real_call |= site->function == OFFCUT_NONE && keeps_tie(self, site, false);
    for (const struct site *site = self->sites; site < end; site++)
        stays_tied[site->node] |= keeps_tie(self, site, has_real_call);
    for (const struct site *site = self->sites; site < end; site++) {
        if (stays_tied[site->node])
            continue;
        module->graph.nodes[site->node].ties &= ~(1u << OFFCUT_TIE_INDIRECT);
        if (site->function == OFFCUT_NONE) {
            module->assumed[site->node] |= OFFCUT_IR_CALLS_DIRECTLY;
        } else if (class_of(self, site->element)->flags & AGGREGATE) {
            module->assumed[site->node] |= OFFCUT_IR_DROPS_ADDRESS;
            module->assumed[site->function] |= OFFCUT_IR_VANISHES;
        }
    }
}

bool offcut_ir_untie_direct_calls(const struct offcut_ir_graph *module, struct offcut_error *err)
{
    uint32_t count = module->graph.node_count;
    bool has_ties = false;
    for (uint32_t i = 0; i < count; i++)
        has_ties |= offcut_node_tied(&module->graph.nodes[i], OFFCUT_TIE_INDIRECT);
    if (!has_ties || !module->for_gpu || module->pipeline.unoptimized || module->ir->typed_pointers)
        return true;
    struct tracer self = { .module = module,
                           .body.value_count = count,
                           .parameters = calloc(count, sizeof *self.parameters) };
    uint32_t *order = offcut_graph_bottom_up(&module->graph);
    bool *stays_tied = calloc(count, sizeof *stays_tied);
    (void)element_at(&self, count);
    self.body.failed |= !(self.parameters && order && stays_tied);
    for (uint32_t i = 0; i < count && !self.body.failed; i++) {
        self.node = order[i];
        trace_node(&self);
    }
    if (!self.body.failed && self.site_count)
        decide(&self, stays_tied);
    offcut_ir_body_free(&self.body);
    free(self.elements);
    free(self.sites);
    free(self.parameters);
    free(order);
    free(stays_tied);
    return !self.body.failed || offcut_fail_memory(err);
}

static void search_assumed(const struct offcut_ir_graph *module, struct offcut_search *users, uint8_t kind)
{
    for (uint32_t i = 0; i < module->graph.node_count; i++)
        if (module->assumed[i] & kind)
            offcut_search_from(users, i);
}

/* Whether the ties would have changed anything. */
static bool spans_parts(const struct offcut_search *users, const struct offcut_partition *partition,
                        uint32_t part)
{
    for (uint32_t i = 0; i < users->count; i++) {
        struct offcut_placement place = partition->placements[users->found[i]];
        if (part == OFFCUT_NONE)
            part = place.home;
        if (place.shared || (place.home != OFFCUT_NONE && place.home != part))
            return true;
    }
    return false;
}

static void list_names(const struct offcut_ir_graph *module, const struct offcut_partition *partition,
                       struct offcut_search *users, struct offcut_ir_assumptions *out)
{
    const struct offcut_graph_node *nodes = module->graph.nodes;
    search_assumed(module, users, OFFCUT_IR_CALLS_DIRECTLY);
    uint32_t callers = users->count;
    search_assumed(module, users, OFFCUT_IR_DROPS_ADDRESS);
    if (!spans_parts(users, partition, out->tied_part))
        return;
    for (uint32_t i = 0; i < callers; i++)
        if (nodes[users->found[i]].role == OFFCUT_ROLE_ENTRY)
            offcut_set_add(&out->kernels, nodes[users->found[i]].name);
    for (uint32_t i = 0; i < module->graph.node_count; i++)
        if (module->assumed[i] & OFFCUT_IR_VANISHES)
            offcut_set_add(&out->functions, nodes[i].name);
}

bool offcut_ir_list_assumptions(const struct offcut_ir_graph *module,
                                const struct offcut_partition *partition, struct offcut_ir_assumptions *out,
                                struct offcut_error *err)
{
    out->tied_part = OFFCUT_NONE;
    for (uint32_t i = 0; i < module->graph.node_count && out->tied_part == OFFCUT_NONE; i++)
        if (offcut_node_tied(&module->graph.nodes[i], OFFCUT_TIE_INDIRECT))
            out->tied_part = partition->placements[i].home;
    struct offcut_graph reversed = { 0 };
    struct offcut_search users = { 0 };
    bool ok =
        offcut_graph_reverse(&module->graph, &reversed, err) && offcut_search_open(&users, &reversed, err);
    if (ok)
        list_names(module, partition, &users, out);
    offcut_search_close(&users);
    offcut_graph_free(&reversed);
    return ok && offcut_strv_ok(&out->kernels.list, err) && offcut_strv_ok(&out->functions.list, err);
}
