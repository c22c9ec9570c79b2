/* Two roots belong together when they reach the same tied node. Searching from every root would be
 * quadratic, so instead: call a node "bound" if it reaches a tied node. Whoever reaches a bound node
 * reaches that tied node too, so the clusters are the connected pieces of the live, bound nodes, and one
 * pass of union-find over their edges gives them. Extra sets stand for the module and for each
 * module-wide tie. */
#include "split/cluster.h"

#include <stdlib.h>

struct cluster_finder {
    const struct offcut_graph *graph;
    struct offcut_graph reversed;
    struct offcut_search live, bound;
    uint32_t *parent;     /* union-find over the nodes, then the extra sets */
    uint32_t *cluster_of; /* per representative */
    bool *is_root;
};

static uint32_t find(const struct cluster_finder *finder, uint32_t set)
{
    while (finder->parent[set] != set)
        set = finder->parent[set] = finder->parent[finder->parent[set]];
    return set;
}

static void unite(const struct cluster_finder *finder, uint32_t a, uint32_t b)
{
    uint32_t representative = find(finder, b);
    finder->parent[find(finder, a)] = representative;
}

static uint32_t set_of_tie(const struct cluster_finder *finder, enum offcut_tie tie)
{
    return finder->graph->node_count + (uint32_t)tie;
}

/* Module-level assembly goes into the module's part, so one set serves for both. */
static uint32_t module_set(const struct cluster_finder *finder)
{
    return set_of_tie(finder, OFFCUT_TIE_ASSEMBLY);
}

static void find_roots(struct cluster_finder *finder)
{
    const struct offcut_graph *graph = finder->graph;
    for (uint32_t i = 0; i < graph->node_count; i++)
        if ((finder->is_root[i] = graph->nodes[i].role == OFFCUT_ROLE_ENTRY))
            offcut_search_from(&finder->live, i);
    for (uint32_t i = 0; i < graph->node_count; i++) {
        if (graph->nodes[i].required && !offcut_search_has(&finder->live, i)) {
            finder->is_root[i] = true;
            unite(finder, i, module_set(finder));
        }
    }
    for (uint32_t i = 0; i < graph->node_count; i++)
        if (finder->is_root[i])
            offcut_search_from(&finder->live, i);
}

static void unite_bound_nodes(struct cluster_finder *finder)
{
    const struct offcut_graph *graph = finder->graph;
    for (uint32_t i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].ties)
            offcut_search_from(&finder->bound, i);
    for (uint32_t i = 0; i < finder->live.count; i++) {
        uint32_t source = finder->live.found[i];
        const struct offcut_graph_node *node = &graph->nodes[source];
        for (uint32_t e = node->first_edge; e < node->first_edge + node->edge_count; e++)
            if (offcut_search_has(&finder->bound, graph->edges[e]))
                unite(finder, source, graph->edges[e]);
        for (enum offcut_tie tie = OFFCUT_TIE_FIRST_MODULE_WIDE; tie < OFFCUT_TIE_COUNT; tie++)
            if (offcut_node_tied(node, tie))
                unite(finder, source, set_of_tie(finder, tie));
    }
}

static struct offcut_cluster *cluster_of(const struct cluster_finder *finder, uint32_t set,
                                         struct offcut_clusters *out)
{
    uint32_t *number = &finder->cluster_of[find(finder, set)];
    if (*number == OFFCUT_NONE) {
        *number = out->count++;
        memset(out->items[*number].example, 0xff, sizeof out->items[*number].example);
    }
    return &out->items[*number];
}

static void collect(const struct cluster_finder *finder, struct offcut_clusters *out)
{
    const struct offcut_graph *graph = finder->graph;
    cluster_of(finder, module_set(finder), out);
    for (uint32_t i = 0; i < graph->node_count; i++)
        if (finder->is_root[i])
            cluster_of(finder, i, out)->root_count++;
    for (uint32_t i = 0, next = 0; i < out->count; i++) {
        out->items[i].first_root = next;
        next += out->items[i].root_count;
        out->items[i].root_count = 0;
    }
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const struct offcut_graph_node *node = &graph->nodes[i];
        if (!finder->is_root[i] && !(node->ties && offcut_search_has(&finder->live, i)))
            continue;
        struct offcut_cluster *cluster = cluster_of(finder, i, out);
        if (finder->is_root[i])
            out->roots[cluster->first_root + cluster->root_count++] = i;
        cluster->entry_count += node->role == OFFCUT_ROLE_ENTRY;
        for (enum offcut_tie tie = OFFCUT_TIE_NONE; tie < OFFCUT_TIE_COUNT; tie++)
            if (offcut_node_tied(node, tie) && cluster->example[tie] == OFFCUT_NONE)
                cluster->example[tie] = i;
    }
}

bool offcut_clusters_find(const struct offcut_graph *graph, struct offcut_clusters *out,
                          struct offcut_error *err)
{
    uint32_t sets = graph->node_count + OFFCUT_TIE_COUNT;
    size_t most_clusters = 1;
    for (uint32_t i = 0; i < graph->node_count; i++)
        most_clusters += graph->nodes[i].role == OFFCUT_ROLE_ENTRY;
    *out = (struct offcut_clusters){ .items = calloc(most_clusters, sizeof *out->items),
                                     .roots = calloc(sets, sizeof *out->roots) };
    struct cluster_finder finder = { .graph = graph,
                                     .parent = calloc(sets, sizeof *finder.parent),
                                     .cluster_of = calloc(sets, sizeof *finder.cluster_of),
                                     .is_root = calloc(sets, sizeof *finder.is_root) };
    bool ok = ((out->items && out->roots && finder.parent && finder.cluster_of && finder.is_root) ||
               offcut_fail_memory(err)) &&
              offcut_graph_reverse(graph, &finder.reversed, err) &&
              offcut_search_open(&finder.live, graph, err) &&
              offcut_search_open(&finder.bound, &finder.reversed, err);
    if (ok) {
        for (uint32_t i = 0; i < sets; i++) {
            finder.parent[i] = i;
            finder.cluster_of[i] = OFFCUT_NONE;
        }
        find_roots(&finder);
        unite_bound_nodes(&finder);
        collect(&finder, out);
    }
    offcut_search_close(&finder.live);
    offcut_search_close(&finder.bound);
    offcut_graph_free(&finder.reversed);
    free(finder.parent);
    free(finder.cluster_of);
    free(finder.is_root);
    return ok;
}

void offcut_clusters_free(struct offcut_clusters *clusters)
{
    free(clusters->items);
    free(clusters->roots);
    *clusters = (struct offcut_clusters){ 0 };
}
