#include "split/ir/nvptx.h"

#include "ptx/module.h"
#include "split/ir/text.h"

#include <stdlib.h>

/* The optimiser cuts a static structure or array into at most this many variables. */
enum { MOST_PIECES = 16 };

/* Most kernels with a sine reach these, from libdevice, and they come out the same for any. The tables are
 * never written, though not marked constant; the slow path is dead wherever its argument is known. */
static bool is_indifferent_to_users(struct offcut_span name)
{
    return offcut_span_starts(name, "__cudart_") ||
           offcut_span_starts(name, "__internal_trig_reduction_slowpath");
}

static bool is_static_state(const struct offcut_ir_entity *entity)
{
    return entity->kind == OFFCUT_IR_VARIABLE && offcut_ir_is_local(entity) &&
           !(entity->flags & OFFCUT_IR_READ_ONLY);
}

/* The optimiser sees every use of a static, and draws on that. It folds a variable, or knows that no pointer
 * leads to it; the back end moves shared memory into its only user; a function is specialised for its
 * callers, or inlined into its only one. */
static bool depends_on_users(const struct offcut_ir_graph *module, uint32_t node)
{
    const struct offcut_ir_entity *entity = &module->ir->entities[module->entity_of[node]];
    return (is_static_state(entity) || (offcut_ir_is_local(entity) && module->stays_a_call[node])) &&
           !is_indifferent_to_users(module->graph.nodes[node].name);
}

bool offcut_ir_nvptx_keeps_unused(const struct offcut_ir_graph *module, uint32_t entity)
{
    const struct offcut_ir_entity *variable = &module->ir->entities[entity];
    return module->pipeline.unoptimized && variable->kind == OFFCUT_IR_VARIABLE &&
           variable->linkage != OFFCUT_IR_APPENDING && module->users[entity] == 0;
}

void offcut_ir_nvptx_apply_rules(struct offcut_ir_graph *module)
{
    for (uint32_t i = 0; i < module->graph.node_count; i++) {
        struct offcut_graph_node *node = &module->graph.nodes[i];
        node->required |= offcut_ir_nvptx_keeps_unused(module, module->entity_of[i]);
        if (depends_on_users(module, i))
            offcut_node_tie(node, OFFCUT_TIE_VARIABLE);
        if (offcut_ptx_is_runtime_name(node->name))
            offcut_node_tie(node, OFFCUT_TIE_PRINTF);
    }
}

bool offcut_ir_nvptx_check(const struct offcut_ir *ir, struct offcut_error *err)
{
    /* Constructors become variables that are named after the module's source file. */
    static const char *const lists[] = { "@llvm.global_ctors", "@llvm.global_dtors", NULL };
    for (uint32_t i = 0; i < ir->entity_count; i++) {
        if (ir->entities[i].kind == OFFCUT_IR_ASSEMBLY)
            return offcut_fail(err, OFFCUT_EUNSUPPORTED, "there is assembly outside a function");
        if (offcut_ir_word_in(offcut_ir_name(ir, &ir->entities[i]), lists))
            return offcut_fail(err, OFFCUT_EUNSUPPORTED, "there is a device constructor or destructor");
    }
    return true;
}

/* The back end spells what PTX does not allow in a local name as "_$_". Pieces are called NAME.0 and so on,
 * and stand where the whole did. */
static void add_ptx_names(const struct offcut_ir_writer *writer, uint32_t entity, struct offcut_strv *out)
{
    struct offcut_buf in_ir = { 0 }, in_ptx = { 0 };
    offcut_ir_emit_global_name(writer, entity, &in_ir);
    for (size_t i = 1; i < in_ir.size; i++) {
        char c = in_ir.data[i];
        if (c == '.' || c == '@' || c == '<' || c == '>')
            offcut_buf_add_text(&in_ptx, "_$_");
        else if (c != '"')
            offcut_buf_add_char(&in_ptx, c);
    }
    offcut_strv_add_span(out, offcut_buf_span(&in_ptx));
    for (unsigned i = 0; is_static_state(&writer->ir->entities[entity]) && i < MOST_PIECES; i++)
        offcut_strv_printf(out, "%s_$_%u", offcut_buf_text(&in_ptx), i);
    out->failed |= in_ir.failed || in_ptx.failed;
    offcut_buf_free(&in_ir);
    offcut_buf_free(&in_ptx);
}

struct global_position {
    uint32_t entity, offset;
};

static int compare_places(const void *left, const void *right)
{
    const struct global_position *a = left, *b = right;
    return a->offset != b->offset ? (a->offset > b->offset) - (a->offset < b->offset)
                                  : (a->entity > b->entity) - (a->entity < b->entity);
}

/* Of equal literals, the optimiser keeps the last. */
static bool move_to_last_duplicates(const struct offcut_ir_writer *writer, struct global_position *places,
                                    uint32_t count)
{
    struct offcut_map last = { 0 };
    bool ok = true;
    for (uint32_t i = count; ok && i-- > 0;) {
        const struct offcut_ir_entity *entity = &writer->ir->entities[places[i].entity];
        if (!offcut_ir_is_merged_literal(writer, entity))
            continue;
        struct offcut_span value = offcut_ir_value_of(writer->ir, entity);
        uint32_t offset = offcut_map_get(&last, value);
        if (offset == OFFCUT_NONE)
            ok = offcut_map_put(&last, value, places[i].offset);
        else
            places[i].offset = offset;
    }
    offcut_map_free(&last);
    return ok;
}

bool offcut_ir_nvptx_order(const struct offcut_ir_writer *writer, struct offcut_strv *out,
                           struct offcut_error *err)
{
    const struct offcut_ir_graph *module = writer->module;
    uint32_t count = module->graph.node_count;
    struct global_position *places = calloc((size_t)count + 1, sizeof *places);
    if (!places)
        return offcut_fail_memory(err);
    for (uint32_t i = 0; i < count; i++)
        places[i] = (struct global_position){ module->entity_of[i],
                                              writer->ir->entities[module->entity_of[i]].begin };
    qsort(places, count, sizeof *places, compare_places);
    bool ok = move_to_last_duplicates(writer, places, count) || offcut_fail_memory(err);
    qsort(places, count, sizeof *places, compare_places);
    for (uint32_t i = 0; ok && i < count; i++)
        add_ptx_names(writer, places[i].entity, out);
    free(places);
    return ok && offcut_strv_ok(out, err);
}
