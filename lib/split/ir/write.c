/* A part starts from its anchors, in name order: its kernels, and the definitions that it is home to. Writing
 * a global mentions those that it refers to, which are written in turn, each in the form that keeps the
 * linked result equal to the whole module's. */
#include "split/ir/write.h"

#include "base/hash.h"
#include "split/ir/emit.h"
#include "split/ir/nvptx.h"
#include "split/ir/order.h"
#include "split/ir/text.h"
#include "target/arch.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* One element of llvm.used or llvm.compiler.used. */
struct offcut_ir_listing {
    uint32_t member, list; /* entities */
    uint32_t begin, end;
};

static uint32_t offset_of(const struct offcut_ir *ir, const char *p)
{
    return (uint32_t)(p - ir->text.data);
}

/* The words between the linkage and `rest`, such as "dso_local hidden ". */
static struct offcut_span visibility_of(const struct offcut_ir *ir, const struct offcut_ir_entity *entity)
{
    const char *text = ir->text.data, *rest = text + entity->rest;
    const char *head = entity->kind == OFFCUT_IR_FUNCTION
                           ? offcut_ir_skip_word(text + entity->begin, rest)
                           : offcut_ir_skip_token(offcut_ir_skip_blanks(text + entity->name_end, rest), rest);
    struct offcut_span word = offcut_ir_word(head, rest);
    if (entity->linkage != OFFCUT_IR_EXTERNAL || offcut_span_is(word, "external"))
        word = offcut_ir_word(word.data + word.size, rest);
    return offcut_span_between(word.data, rest);
}

static uint32_t type_end_of(const struct offcut_ir *ir, const struct offcut_ir_entity *variable)
{
    return offset_of(ir, offcut_ir_skip_type(ir->text.data + variable->body, ir->text.data + variable->end));
}

/* After `rest`: a variable up to its initialiser, and its alignment. */
static void declare_variable(struct offcut_ir_writer *writer, uint32_t index, struct offcut_buf *out)
{
    static const char *const align[] = { "align", NULL };
    const struct offcut_ir_entity *entity = &writer->ir->entities[index];
    const char *text = writer->ir->text.data, *end = text + entity->end;
    uint32_t type_end = type_end_of(writer->ir, entity);
    offcut_ir_emit(writer, index, entity->rest, type_end, out);
    const char *word = offcut_ir_find_word(text + type_end, end, align);
    if (word < end) {
        offcut_buf_add_text(out, ", align ");
        offcut_buf_add_span(out, offcut_ir_word(word + strlen(align[0]), end));
    }
}

/* After `rest`: a function's header, up to what only a definition may have. */
static void declare_function(struct offcut_ir_writer *writer, uint32_t index, struct offcut_buf *out)
{
    static const char *const of_definitions[] = { "section", "partition", "comdat",      "align", "gc",
                                                  "prefix",  "prologue",  "personality", NULL };
    const struct offcut_ir_entity *entity = &writer->ir->entities[index];
    const char *text = writer->ir->text.data, *p = text + entity->name_end;
    const char *end = offcut_ir_find_word(p, text + entity->body, of_definitions);
    while (p < end && *p != '!')
        p = offcut_ir_skip_token(p, end);
    offcut_ir_emit(writer, index, entity->rest, offset_of(writer->ir, p), out);
}

static void write_comdat_for(struct offcut_ir_writer *writer, uint32_t index)
{
    struct offcut_buf *comdats = &writer->queues[OFFCUT_IR_COMDATS].text;
    size_t sigil = comdats->size;
    offcut_ir_emit_name(writer, index, comdats);
    offcut_buf_add_text(comdats, " = comdat any\n");
    if (!comdats->failed)
        comdats->data[sigil] = '$';
}

static void write_global(struct offcut_ir_writer *writer, uint32_t index, struct offcut_buf *out)
{
    static const char *const linkages[] = {
        [OFFCUT_IR_LOCAL_COPY] = "internal ",
        [OFFCUT_IR_MERGED_COPY] = "linkonce_odr ",
        [OFFCUT_IR_FOLDABLE_COPY] = "available_externally ",
        [OFFCUT_IR_PROMOTED] = "",
        [OFFCUT_IR_DECLARED] = "external ",
    };
    const struct offcut_ir_entity *entity = &writer->ir->entities[index];
    enum offcut_ir_form form = offcut_ir_form_of(writer, index);
    if (form == OFFCUT_IR_AS_IS || form == OFFCUT_IR_HIDDEN_COPY) {
        offcut_ir_emit(writer, index, entity->begin, entity->end, out);
        return;
    }
    if (entity->kind != OFFCUT_IR_FUNCTION) {
        offcut_ir_emit_name(writer, index, out);
        offcut_buf_printf(out, " = %s", linkages[form]);
    } else {
        offcut_buf_add_text(out, form == OFFCUT_IR_DECLARED ? "declare " : "define internal ");
    }
    if (offcut_ir_is_local(entity))
        offcut_buf_add_text(out, "hidden ");
    else if (form != OFFCUT_IR_LOCAL_COPY)
        offcut_buf_add_span(out, visibility_of(writer->ir, entity));
    if (form != OFFCUT_IR_DECLARED)
        offcut_ir_emit(writer, index, entity->rest, entity->end, out);
    else if (entity->kind == OFFCUT_IR_FUNCTION)
        declare_function(writer, index, out);
    else
        declare_variable(writer, index, out);
    if (form == OFFCUT_IR_MERGED_COPY) {
        offcut_buf_add_text(out, ", comdat");
        write_comdat_for(writer, index);
    }
}

/* The AMDGPU pipeline drops a variable that has no use in its module, and a part cannot see the uses that
 * other parts, or dropped functions, make. */
static bool needs_keeping_alive(const struct offcut_ir_writer *writer, uint32_t index)
{
    const struct offcut_ir_graph *module = writer->module;
    const struct offcut_graph_node *node = &module->graph.nodes[module->node_of[index]];
    if (module->for_ptx)
        return offcut_ir_nvptx_keeps_unused(module, index);
    return node->role == OFFCUT_ROLE_SINGLE && writer->ir->entities[index].linkage != OFFCUT_IR_APPENDING &&
           (writer->partition->placements[module->node_of[index]].shared ||
            (node->required && module->users[index] > 0 && module->pipeline.internalizes));
}

static void write_pointer_to(struct offcut_ir_writer *writer, uint32_t index, struct offcut_buf *out)
{
    const struct offcut_ir_entity *entity = &writer->ir->entities[index];
    bool typed = writer->ir->typed_pointers;
    const char *generic = typed ? "i8*" : "ptr";
    offcut_buf_printf(out, "%s %s (", generic, entity->address_space ? "addrspacecast" : "bitcast");
    if (typed)
        offcut_ir_emit(writer, index, entity->body, type_end_of(writer->ir, entity), out);
    offcut_buf_printf(out, "%s addrspace(%u)%s ", typed ? "" : "ptr", entity->address_space,
                      typed ? "*" : "");
    offcut_ir_emit_name(writer, index, out);
    offcut_buf_printf(out, " to %s)", generic);
}

static const struct offcut_ir_listing *find_listing(const struct offcut_ir_writer *writer, uint32_t member,
                                                    const char *list)
{
    size_t low = 0, high = writer->listing_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (writer->listings[middle].member < member)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < writer->listing_count && writer->listings[low].member == member; low++)
        if (offcut_span_is(offcut_ir_name(writer->ir, &writer->ir->entities[writer->listings[low].list]),
                           "@llvm.used") == (strcmp(list, "@llvm.used") == 0))
            return &writer->listings[low];
    return NULL;
}

/* Writes this part's share of llvm.used or llvm.compiler.used: those of its first `candidates` globals
 * that belong there. */
static void write_used_list(struct offcut_ir_writer *writer, const char *name, size_t candidates,
                            bool keep_alive)
{
    struct offcut_buf elements = { 0 };
    struct offcut_ir_queue *globals = &writer->queues[OFFCUT_IR_GLOBALS];
    size_t count = 0;
    for (size_t i = 0; i < candidates; i++) {
        uint32_t index = globals->entities[i];
        const struct offcut_ir_listing *listing = find_listing(writer, index, name);
        if (!listing && !(keep_alive && needs_keeping_alive(writer, index)))
            continue;
        offcut_buf_add_text(&elements, count++ ? ", " : "");
        if (listing)
            offcut_ir_emit(writer, listing->list, listing->begin, listing->end, &elements);
        else
            write_pointer_to(writer, index, &elements);
    }
    if (count)
        offcut_buf_printf(&globals->text,
                          "%s = appending %sglobal [%zu x %s] [%s], section \"llvm.metadata\"\n", name,
                          offcut_triple_is_amd(writer->ir->triple) ? "addrspace(1) " : "", count,
                          writer->ir->typed_pointers ? "i8*" : "ptr", offcut_buf_text(&elements));
    writer->failed |= elements.failed;
    offcut_buf_free(&elements);
}

static void write_used_lists(struct offcut_ir_writer *writer, size_t candidates)
{
    write_used_list(writer, "@llvm.used", candidates, false);
    write_used_list(writer, "@llvm.compiler.used", candidates, true);
}

static void write_globals(struct offcut_ir_writer *writer)
{
    struct offcut_ir_queue *globals = &writer->queues[OFFCUT_IR_GLOBALS];
    for (uint32_t node = writer->first_anchor[writer->part]; node != OFFCUT_NONE;
         node = writer->next_anchor[node])
        offcut_ir_mention(writer, writer->module->entity_of[node]);
    if (!writer->module->for_ptx)
        write_used_lists(writer, globals->count);
    /* Functions come last: a table of label addresses must stand before the function that has the labels. */
    struct offcut_buf functions = { 0 };
    for (size_t i = 0; i < globals->count; i++) {
        uint32_t index = globals->entities[i];
        struct offcut_buf *out =
            writer->ir->entities[index].kind == OFFCUT_IR_FUNCTION ? &functions : &globals->text;
        write_global(writer, index, out);
        offcut_buf_add_char(out, '\n');
        writer->text_offsets[i + 1] = functions.size;
    }
    if (writer->module->for_ptx)
        write_used_lists(writer, globals->count); /* Every copy must look the same to the optimiser. */
    writer->failed |= functions.failed;
    offcut_ir_order_functions(writer);
    for (size_t i = 0; i < writer->function_count; i++) {
        const size_t *range = &writer->text_offsets[writer->mentions[writer->functions[i]].number];
        offcut_buf_add(&globals->text, functions.data + range[0], range[1] - range[0]);
    }
    offcut_buf_free(&functions);
}

bool offcut_ir_writer_part(struct offcut_ir_writer *writer, uint32_t part, struct offcut_buf *text,
                           struct offcut_buf *patches, struct offcut_error *err)
{
    writer->part = part;
    writer->patches = patches;
    writer->stamp++;
    for (size_t i = 0; i < OFFCUT_IR_SECTION_COUNT; i++) {
        writer->queues[i].count = 0;
        offcut_buf_resize(&writer->queues[i].text, 0);
    }
    write_globals(writer);
    offcut_ir_emit_tables(writer);
    writer->patches = NULL;

    /* Without this line, the part's path would become the module's name. */
    offcut_buf_add_text(text, "source_filename = \"part\"\n");
    for (uint32_t i = 0; i < writer->module_wide_count; i++) {
        const struct offcut_ir_entity *entity = &writer->ir->entities[writer->module_wide[i]];
        if (entity->kind == OFFCUT_IR_TARGET ||
            (entity->kind == OFFCUT_IR_ASSEMBLY && part == writer->partition->module_part)) {
            offcut_buf_add_span(text, offcut_ir_slice(writer->ir, entity->begin, entity->end));
            offcut_buf_add_char(text, '\n');
        }
    }
    for (size_t i = 0; i < OFFCUT_IR_SECTION_COUNT; i++) {
        if (i == OFFCUT_IR_GLOBALS)
            offcut_ir_order_pin(writer, text);
        offcut_buf_add_span(text, offcut_buf_span(&writer->queues[i].text));
        writer->failed |= writer->queues[i].text.failed;
    }
    return !(writer->failed || text->failed || (patches && patches->failed)) || offcut_fail_memory(err);
}

void offcut_ir_writer_shared_copies(const struct offcut_ir_writer *writer, struct offcut_strv *names)
{
    const struct offcut_ir_queue *globals = &writer->queues[OFFCUT_IR_GLOBALS];
    struct offcut_buf name = { 0 };
    for (size_t i = 0; i < globals->count; i++) {
        uint32_t index = globals->entities[i];
        const struct offcut_ir_entity *entity = &writer->ir->entities[index];
        if (entity->kind != OFFCUT_IR_VARIABLE || !(entity->flags & OFFCUT_IR_CONSTANT) ||
            !writer->partition->placements[writer->module->node_of[index]].shared ||
            (entity->linkage != OFFCUT_IR_LINKONCE_ODR && entity->linkage != OFFCUT_IR_WEAK_ODR &&
             offcut_ir_form_of(writer, index) != OFFCUT_IR_MERGED_COPY))
            continue;
        offcut_buf_resize(&name, 0);
        offcut_ir_emit_global_name(writer, index, &name);
        names->failed |= name.failed;
        if (!name.failed)
            offcut_strv_add(names, name.data + 1);
    }
    offcut_buf_free(&name);
}

/* Finds the elements of "[N x ptr] [ptr @a, ptr addrspacecast (... @b to ptr)]". */
static bool read_used_list(struct offcut_ir_writer *writer, uint32_t index)
{
    const struct offcut_ir *ir = writer->ir;
    const struct offcut_ir_entity *list = &ir->entities[index];
    const char *text = ir->text.data, *end = text + list->end;
    const char *p = offcut_ir_skip_blanks(text + type_end_of(ir, list), end);
    OFFCUT_IR_EACH_REF (ref, ir, list) {
        const struct offcut_ir_entity *member = offcut_ir_target(ir, ref);
        if (!member || !offcut_ir_is_global(member) || text + ref->offset <= p)
            continue;
        const char *begin = p = offcut_ir_skip_blanks(p + 1, end);
        while (p < end && *p != ',' && *p != ']')
            p = offcut_ir_skip_token(p, end);
        struct offcut_ir_listing *listings = offcut_grow(writer->listings, &writer->listing_capacity,
                                                         writer->listing_count + 1, sizeof *listings);
        if (!listings)
            return false;
        writer->listings = listings;
        listings[writer->listing_count++] =
            (struct offcut_ir_listing){ ref->target, index, offset_of(ir, begin), offset_of(ir, p) };
    }
    return true;
}

static int compare_listings(const void *left, const void *right)
{
    const struct offcut_ir_listing *a = left, *b = right;
    if (a->member != b->member)
        return a->member < b->member ? -1 : 1;
    return (a->begin > b->begin) - (a->begin < b->begin);
}

static bool survey(struct offcut_ir_writer *writer)
{
    const struct offcut_ir *ir = writer->ir;
    size_t capacity = 0;
    for (uint32_t i = 0; i < ir->entity_count; i++) {
        if (offcut_ir_is_used_list(ir, &ir->entities[i]) && !read_used_list(writer, i))
            return false;
        if (ir->entities[i].kind < OFFCUT_IR_NAMED_METADATA)
            continue;
        uint32_t *list =
            offcut_grow(writer->module_wide, &capacity, (size_t)writer->module_wide_count + 1, sizeof *list);
        if (!list)
            return false;
        writer->module_wide = list;
        list[writer->module_wide_count++] = i;
    }
    if (writer->listing_count)
        qsort(writer->listings, writer->listing_count, sizeof *writer->listings, compare_listings);
    return true;
}

static int compare_anchors(const void *left, const void *right, void *graph)
{
    const struct offcut_graph_node *nodes = ((const struct offcut_graph *)graph)->nodes;
    return offcut_span_compare(nodes[*(const uint32_t *)left].name, nodes[*(const uint32_t *)right].name);
}

/* For PTX, whatever a root reaches is defined wherever it is used, and needs no home. */
static uint32_t find_anchors(const struct offcut_ir_writer *writer, uint32_t *anchors)
{
    const struct offcut_graph *graph = &writer->module->graph;
    const struct offcut_clusters *clusters = &writer->partition->clusters;
    uint32_t count = 0;
    if (writer->module->for_ptx) {
        for (uint32_t i = 0; i < clusters->count; i++)
            count += clusters->items[i].root_count;
        memcpy(anchors, clusters->roots, count * sizeof *anchors);
        return count;
    }
    for (uint32_t i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].role == OFFCUT_ROLE_ENTRY || graph->nodes[i].required ||
            (graph->nodes[i].role == OFFCUT_ROLE_SINGLE && writer->partition->placements[i].shared))
            anchors[count++] = i;
    return count;
}

static bool chain_anchors(struct offcut_ir_writer *writer)
{
    struct offcut_graph graph = writer->module->graph;
    const struct offcut_placement *placements = writer->partition->placements;
    uint32_t *anchors = calloc((size_t)graph.node_count + 1, sizeof *anchors);
    if (!anchors)
        return false;
    uint32_t count = find_anchors(writer, anchors);
    qsort_r(anchors, count, sizeof *anchors, compare_anchors, &graph);
    memset(writer->first_anchor, 0xff, writer->partition->part_count * sizeof *writer->first_anchor);
    while (count > 0) {
        uint32_t node = anchors[--count], *first = &writer->first_anchor[placements[node].home];
        writer->next_anchor[node] = *first;
        *first = node;
    }
    free(anchors);
    return true;
}

static bool is_named_by_value(const struct offcut_ir_writer *writer, uint32_t node)
{
    const struct offcut_ir_entity *entity = &writer->ir->entities[writer->module->entity_of[node]];
    if (writer->module->for_ptx)
        return offcut_ir_is_nameless(writer->ir, entity);
    return entity->linkage == OFFCUT_IR_PRIVATE && entity->kind == OFFCUT_IR_VARIABLE &&
           writer->partition->placements[node].shared;
}

static struct offcut_span without_counter(struct offcut_span name)
{
    while (name.size && (offcut_ir_is_digit(name.data[name.size - 1]) || name.data[name.size - 1] == '.'))
        name.size--;
    return name;
}

/* Leaves out the names of types and of other globals, which may depend on positions too. */
static uint64_t checksum_of_value(const struct offcut_ir *ir, const struct offcut_ir_entity *entity)
{
    uint32_t done = entity->rest, end = done + (uint32_t)offcut_ir_value_of(ir, entity).size;
    uint64_t sum = 0;
    OFFCUT_IR_EACH_REF (ref, ir, entity) {
        if (ref->offset < done || ref->offset + ref->size > end)
            continue;
        sum = 3 * (sum + offcut_checksum(offcut_ir_slice(ir, done, ref->offset)));
        done = ref->offset + ref->size;
    }
    return sum + offcut_checksum(offcut_ir_slice(ir, done, end));
}

/* A private constant's name, like .str.17, depends on its position. One that parts share is called after its
 * value instead, and after the rest of its name, which tells the tables of a template's instances apart.
 * Those that are still alike are counted. In PTX all parts share one name space, so there it is done for all.
 */
static bool name_by_value(struct offcut_ir_writer *writer)
{
    const struct offcut_ir_graph *module = writer->module;
    struct offcut_map taken = { 0 };
    uint32_t *duplicates = calloc((size_t)module->graph.node_count + 1, sizeof *duplicates);
    bool ok = duplicates != NULL;
    for (uint32_t node = 0; ok && node < module->graph.node_count; node++) {
        if (!is_named_by_value(writer, node))
            continue;
        uint64_t *name = &writer->value_names[node];
        struct offcut_span key = { (const char *)name, sizeof *name };
        *name = checksum_of_value(writer->ir, &writer->ir->entities[module->entity_of[node]]) +
                3 * offcut_checksum(without_counter(module->graph.nodes[node].name));
        for (uint32_t owner; (owner = offcut_map_get(&taken, key)) != OFFCUT_NONE;)
            *name += ++duplicates[owner];
        ok = offcut_map_put(&taken, key, node);
    }
    free(duplicates);
    offcut_map_free(&taken);
    return ok;
}

/* Host parts are linked with other modules, whose statics may have the same names. */
static void choose_suffix(struct offcut_ir_writer *writer)
{
    const struct offcut_graph *graph = &writer->module->graph;
    struct offcut_span first = { "", 0 };
    for (uint32_t i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].role == OFFCUT_ROLE_ENTRY &&
            writer->ir->entities[writer->module->entity_of[i]].linkage == OFFCUT_IR_EXTERNAL &&
            (first.size == 0 || offcut_span_compare(graph->nodes[i].name, first) < 0))
            first = graph->nodes[i].name;
    (void)snprintf(writer->suffix, sizeof writer->suffix, ".%016" PRIx64,
                   offcut_checksum(first) + 3 * offcut_checksum(writer->ir->source_name));
}

bool offcut_ir_writer_open(const struct offcut_ir_graph *module, const struct offcut_partition *partition,
                           struct offcut_ir_writer **out, struct offcut_error *err)
{
    struct offcut_ir_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return offcut_fail_memory(err);
    writer->ir = module->ir;
    writer->module = module;
    writer->partition = partition;
    writer->mentions = calloc(module->ir->entity_count, sizeof *writer->mentions);
    writer->first_anchor = calloc(partition->part_count, sizeof *writer->first_anchor);
    writer->next_anchor = calloc((size_t)module->graph.node_count + 1, sizeof *writer->next_anchor);
    writer->value_names = calloc((size_t)module->graph.node_count + 1, sizeof *writer->value_names);
    writer->functions = calloc((size_t)module->graph.node_count + 1, sizeof *writer->functions);
    writer->text_offsets = calloc((size_t)module->graph.node_count + 1, sizeof *writer->text_offsets);
    if (!writer->functions || !writer->text_offsets || !writer->value_names || !writer->mentions ||
        !writer->first_anchor || !writer->next_anchor || !survey(writer) || !chain_anchors(writer) ||
        !name_by_value(writer)) {
        offcut_ir_writer_close(writer);
        return offcut_fail_memory(err);
    }
    if (!module->for_gpu)
        choose_suffix(writer);
    *out = writer;
    return true;
}

void offcut_ir_writer_close(struct offcut_ir_writer *writer)
{
    if (!writer)
        return;
    for (size_t i = 0; i < OFFCUT_IR_SECTION_COUNT; i++) {
        free(writer->queues[i].entities);
        offcut_buf_free(&writer->queues[i].text);
    }
    free(writer->mentions);
    free(writer->first_anchor);
    free(writer->next_anchor);
    free(writer->module_wide);
    free(writer->listings);
    free(writer->value_names);
    free(writer->functions);
    free(writer->text_offsets);
    free(writer);
}
