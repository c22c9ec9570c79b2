#include "split/graph.h"

#include <stdlib.h>

static const struct {
    const char *name, *text;
} ties[OFFCUT_TIE_COUNT] = {
    [OFFCUT_TIE_NONE] = { "none", "nothing ties them" },
    [OFFCUT_TIE_ENTRY] = { "kernel-reference", "one kernel refers to another" },
    [OFFCUT_TIE_ALIAS] = { "alias", "they use an alias or its target" },
    [OFFCUT_TIE_VARIABLE] = { "static-variable",
                              "they use a static variable or function that is optimised for its users" },
    [OFFCUT_TIE_RECURSION] = { "recursion", "they reach the same functions that call each other" },
    [OFFCUT_TIE_INDIRECT] = { "function-pointer", "they call through pointers or take function addresses" },
    [OFFCUT_TIE_PRINTF] = { "printf",
                            "they use the module's table of printf formats, or of calls to the runtime" },
    [OFFCUT_TIE_LDS] = { "shared-memory", "they use shared memory in a function that is not inlined" },
    [OFFCUT_TIE_ASSEMBLY] = { "assembly", "they may use what module-level assembly defines" },
};

const char *offcut_tie_name(enum offcut_tie tie)
{
    return ties[tie].name;
}

const char *offcut_tie_text(enum offcut_tie tie, enum offcut_dialect dialect)
{
    if (tie == OFFCUT_TIE_PRINTF && dialect != OFFCUT_DIALECT_IR)
        return "they call printf, assert, malloc or free";
    if (tie == OFFCUT_TIE_VARIABLE && dialect == OFFCUT_DIALECT_CUDA_SOURCE)
        return "they use a function or variable whose code or layout depends on its users";
    if (tie == OFFCUT_TIE_VARIABLE && dialect == OFFCUT_DIALECT_PTX)
        return "they use the same variable, which one part must hold";
    return ties[tie].text;
}

bool offcut_search_open(struct offcut_search *search, const struct offcut_graph *graph,
                        struct offcut_error *err)
{
    *search = (struct offcut_search){ .graph = graph, .stamp = 1 };
    search->found = calloc((size_t)graph->node_count + 1, sizeof *search->found);
    search->stamps = calloc((size_t)graph->node_count + 1, sizeof *search->stamps);
    return (search->found && search->stamps) || offcut_fail_memory(err);
}

void offcut_search_restart(struct offcut_search *search)
{
    search->count = 0;
    search->stamp++;
}

bool offcut_search_has(const struct offcut_search *search, uint32_t node)
{
    return search->stamps[node] == search->stamp;
}

static void visit(struct offcut_search *search, uint32_t node)
{
    if (offcut_search_has(search, node))
        return;
    search->stamps[node] = search->stamp;
    search->found[search->count++] = node;
}

void offcut_search_from(struct offcut_search *search, uint32_t start)
{
    uint32_t next = search->count;
    for (visit(search, start); next < search->count; next++) {
        const struct offcut_graph_node *node = &search->graph->nodes[search->found[next]];
        for (uint32_t i = 0; i < node->edge_count; i++)
            visit(search, search->graph->edges[node->first_edge + i]);
    }
}

void offcut_search_close(struct offcut_search *search)
{
    free(search->found);
    free(search->stamps);
    *search = (struct offcut_search){ 0 };
}

uint32_t *offcut_graph_bottom_up(const struct offcut_graph *graph)
{
    size_t size = (size_t)graph->node_count + 1;
    uint32_t *order = calloc(size, sizeof *order);
    uint32_t *stack = calloc(size, sizeof *stack);
    uint32_t *progress = calloc(size, sizeof *progress); /* 0: unseen; else 1 + edges followed */
    uint32_t done = 0;
    for (uint32_t root = 0; order && stack && progress && root < graph->node_count; root++) {
        if (progress[root])
            continue;
        progress[stack[0] = root] = 1;
        for (uint32_t depth = 1; depth > 0;) {
            uint32_t top = stack[depth - 1];
            if (progress[top] > graph->nodes[top].edge_count) {
                order[done++] = stack[--depth];
                continue;
            }
            uint32_t target = graph->edges[graph->nodes[top].first_edge + progress[top]++ - 1];
            if (!progress[target])
                progress[stack[depth++] = target] = 1;
        }
    }
    free(stack);
    free(progress);
    if (done == graph->node_count)
        return order;
    free(order);
    return NULL;
}

bool offcut_graph_reverse(const struct offcut_graph *graph, struct offcut_graph *out,
                          struct offcut_error *err)
{
    *out = *graph;
    out->nodes = calloc((size_t)graph->node_count + 1, sizeof *out->nodes);
    out->edges = calloc((size_t)graph->edge_count + 1, sizeof *out->edges);
    if (!out->nodes || !out->edges)
        return offcut_fail_memory(err);
    for (uint32_t i = 0; i < graph->edge_count; i++)
        out->nodes[graph->edges[i] + 1].first_edge++;
    for (uint32_t i = 1; i < graph->node_count; i++)
        out->nodes[i].first_edge += out->nodes[i - 1].first_edge;
    for (uint32_t source = 0; source < graph->node_count; source++) {
        for (uint32_t i = 0; i < graph->nodes[source].edge_count; i++) {
            struct offcut_graph_node *target = &out->nodes[graph->edges[graph->nodes[source].first_edge + i]];
            out->edges[target->first_edge + target->edge_count++] = source;
        }
    }
    return true;
}

void offcut_graph_free(struct offcut_graph *graph)
{
    free(graph->nodes);
    free(graph->edges);
    *graph = (struct offcut_graph){ 0 };
}
