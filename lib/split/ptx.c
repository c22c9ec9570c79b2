/* ptxas gives each kernel its own copy of what it calls, so a part is its kernels and all that they reach. A
 * part can be loaded by itself, and so:
 *
 * - A variable in global or constant memory is defined once, in the part of all the kernels that use it.
 * - Any dynamic shared variable changes every kernel's shared size, by its alignment. Every part declares the
 *   one with the largest.
 * - Calls to the runtime take address slots, and an indirect call must see every function whose address is
 *   taken. All such kernels share one part. */
#include "split/ptx.h"

#include "ptx/reader.h"
#include "ptx/symbols.h"

#include <stdlib.h>

/* ptxas takes about this many microseconds for a byte of optimised PTX. */
enum { COST_PER_BYTE = 2 };

/* libdevice's tables are never written, and nobody sees their address. */
static bool has_one_home(const struct offcut_ptx_item *item)
{
    return item->kind == OFFCUT_PTX_VARIABLE && item->defined && !offcut_span_is(item->space, ".shared") &&
           !offcut_span_starts(item->name, "__cudart_");
}

static void add_edge(struct offcut_graph *graph, struct offcut_graph_node *source, uint32_t target)
{
    graph->edges[graph->edge_count++] = target;
    source->edge_count++;
}

static void describe(struct offcut_ptx_split *split, uint32_t number, const struct offcut_ptx_item *item)
{
    const struct offcut_ptx *ptx = &split->ptx;
    struct offcut_graph_node *node = &split->graph.nodes[number];
    node->name = item->name;
    node->first_edge = split->graph.edge_count;
    node->role = item->kind == OFFCUT_PTX_ENTRY && item->defined ? OFFCUT_ROLE_ENTRY : OFFCUT_ROLE_COPY;
    node->required = true; /* Even an unused variable takes a slot. */
    if (item->kind != OFFCUT_PTX_VARIABLE)
        node->cost = COST_PER_BYTE * (uint64_t)item->body.size;
    if (has_one_home(item))
        offcut_node_tie(node, OFFCUT_TIE_VARIABLE);
    if (item->calls_indirectly)
        offcut_node_tie(node, OFFCUT_TIE_INDIRECT);
    if (offcut_ptx_is_runtime_call(item))
        offcut_node_tie(node, OFFCUT_TIE_PRINTF);
    for (const struct offcut_ptx_mark *mark = offcut_ptx_marks(ptx, item);
         mark < offcut_ptx_marks_end(ptx, item); mark++) {
        if (!offcut_ptx_is_reference(mark))
            continue;
        enum offcut_ptx_kind kind = ptx->items[mark->value].kind;
        add_edge(&split->graph, node, mark->value);
        if (kind == OFFCUT_PTX_ENTRY)
            offcut_node_tie(&split->graph.nodes[mark->value], OFFCUT_TIE_ENTRY);
        if (offcut_ptx_takes_address(ptx, item, mark))
            offcut_node_tie(node, OFFCUT_TIE_INDIRECT);
    }
}

/* The item that says most about the name that item `number` introduces; NULL if it introduces none. */
static const struct offcut_ptx_item *subject_of(const struct offcut_ptx *ptx, uint32_t number)
{
    const struct offcut_ptx_item *item = &ptx->items[number];
    if (!offcut_ptx_is_symbol(item) || item->first != number)
        return NULL;
    return item->definition == OFFCUT_NONE ? item : &ptx->items[item->definition];
}

/* The join takes equal literals of different parts for one object, so they stay together. `last` has the
 * latest one of each value. */
static bool tie_to_duplicate(struct offcut_ptx_split *split, uint32_t number, struct offcut_map *last)
{
    const struct offcut_ptx_item *item = subject_of(&split->ptx, number);
    if (!item || !offcut_ptx_literal_of(item))
        return true;
    struct offcut_span value = item->body.size ? item->body : item->space;
    uint32_t duplicate = offcut_map_get(last, value);
    if (duplicate != OFFCUT_NONE)
        add_edge(&split->graph, &split->graph.nodes[number], duplicate);
    return offcut_map_put(last, value, number);
}

static bool build_graph(struct offcut_ptx_split *split)
{
    const struct offcut_ptx *ptx = &split->ptx;
    uint32_t runtime_call = OFFCUT_NONE;
    for (uint32_t i = 0; i < ptx->item_count && runtime_call == OFFCUT_NONE; i++)
        if (subject_of(ptx, i) && offcut_ptx_is_runtime_call(subject_of(ptx, i)))
            runtime_call = i;
    struct offcut_map literals = { 0 };
    bool ok = true;
    for (uint32_t i = 0; ok && i < ptx->item_count; i++) {
        struct offcut_graph_node *node = &split->graph.nodes[i];
        if (subject_of(ptx, i))
            describe(split, i, subject_of(ptx, i));
        ok = tie_to_duplicate(split, i, &literals);
        /* One edge makes one cluster of the two ties. */
        if (offcut_node_tied(node, OFFCUT_TIE_INDIRECT) && runtime_call != OFFCUT_NONE) {
            add_edge(&split->graph, node, runtime_call);
            runtime_call = OFFCUT_NONE;
        }
    }
    offcut_map_free(&literals);
    return ok;
}

/* Without .align, a variable is aligned as its type, or its vector of them. */
static uint64_t alignment_of(const struct offcut_ptx_item *variable)
{
    struct offcut_ptx_type type = offcut_ptx_type_of(variable->head);
    return type.alignment ? type.alignment : type.element_size * type.lanes;
}

static uint32_t find_dynamic_shared(const struct offcut_ptx *ptx)
{
    uint32_t found = OFFCUT_NONE;
    uint64_t largest = 0;
    for (uint32_t i = 0; i < ptx->item_count; i++) {
        const struct offcut_ptx_item *item = subject_of(ptx, i);
        if (!item || item->defined || !offcut_span_is(item->space, ".shared") ||
            (found != OFFCUT_NONE && alignment_of(item) <= largest))
            continue;
        found = i;
        largest = alignment_of(item);
    }
    return found;
}

bool offcut_ptx_split_open(const char *path, struct offcut_span text, uint32_t parts,
                           struct offcut_ptx_split *split, struct offcut_error *err)
{
    *split = (struct offcut_ptx_split){ 0 };
    if (!offcut_ptx_index(path, text, &split->ptx, err) || !offcut_ptx_check_divisible(&split->ptx, err))
        return false;
    size_t room = (size_t)split->ptx.item_count + 1;
    split->graph.node_count = split->ptx.item_count;
    split->graph.nodes = calloc(room, sizeof *split->graph.nodes);
    split->graph.edges = calloc(split->ptx.mark_count + room, sizeof *split->graph.edges);
    split->chosen = calloc(room, sizeof *split->chosen);
    if (!split->graph.nodes || !split->graph.edges || !split->chosen || !build_graph(split))
        return offcut_fail_memory(err);
    split->dynamic_shared = find_dynamic_shared(&split->ptx);
    return offcut_search_open(&split->search, &split->graph, err) &&
           offcut_partition_make(&split->graph, parts, &split->partition, err);
}

static int compare_items(const void *left, const void *right)
{
    const uint32_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

/* Fills split->chosen, in the module's order, and returns how many there are. */
static uint32_t choose_items(struct offcut_ptx_split *split, const struct offcut_part *part)
{
    const struct offcut_partition *partition = &split->partition;
    struct offcut_search *search = &split->search;
    offcut_search_restart(search);
    for (uint32_t i = 0; i < part->cluster_count; i++) {
        const struct offcut_cluster *cluster =
            &partition->clusters.items[partition->order[part->first_cluster + i]];
        for (uint32_t r = 0; r < cluster->root_count; r++)
            offcut_search_from(search, partition->clusters.roots[cluster->first_root + r]);
    }
    if (split->dynamic_shared != OFFCUT_NONE)
        offcut_search_from(search, split->dynamic_shared);
    uint32_t count = 0;
    for (uint32_t i = 0; i < search->count; i++) {
        uint32_t first = search->found[i], definition = split->ptx.items[first].definition;
        split->chosen[count++] = first;
        if (definition != OFFCUT_NONE && definition != first)
            split->chosen[count++] = definition;
    }
    qsort(split->chosen, count, sizeof *split->chosen, compare_items);
    return count;
}

static void write_order(const struct offcut_ptx *ptx, struct offcut_buf *out)
{
    for (uint32_t i = 0; i < ptx->item_count; i++) {
        const struct offcut_ptx_item *item = &ptx->items[i];
        if (subject_of(ptx, item->first) == item)
            offcut_buf_printf(out, OFFCUT_PTX_ORDER_LINE "%.*s\n", (int)item->name.size, item->name.data);
    }
}

bool offcut_ptx_split_part(struct offcut_ptx_split *split, uint32_t part, struct offcut_buf *out,
                           struct offcut_error *err)
{
    const struct offcut_ptx *ptx = &split->ptx;
    const struct offcut_ptx_source source = { .ptx = ptx };
    struct offcut_ptx_writer writer = { .out = out };
    offcut_ptx_write_banner(&writer, ptx);
    if (part == split->partition.module_part)
        write_order(ptx, out);
    offcut_ptx_write_header(&writer, ptx);
    uint32_t count = choose_items(split, &split->partition.parts[part]);
    for (uint32_t i = 0; i < count; i++) {
        const struct offcut_ptx_item *item = &ptx->items[split->chosen[i]];
        if (item->defined || item->kind == OFFCUT_PTX_VARIABLE)
            offcut_ptx_write_item(&writer, &source, item, item->linkage);
        else
            offcut_ptx_write_prototype(&writer, &source, item, item->linkage);
    }
    bool ok = offcut_ptx_write_end(&writer, ptx, err);
    offcut_ptx_writer_free(&writer);
    return ok;
}

void offcut_ptx_split_close(struct offcut_ptx_split *split)
{
    offcut_search_close(&split->search);
    offcut_partition_free(&split->partition);
    offcut_graph_free(&split->graph);
    offcut_ptx_free(&split->ptx);
    free(split->chosen);
    *split = (struct offcut_ptx_split){ 0 };
}
