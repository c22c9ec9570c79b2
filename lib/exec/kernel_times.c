#include "exec/kernel_times.h"

#include <stdlib.h>

struct kernel_share {
    struct offcut_span name;
    double weight;
};

struct offcut_part_shares {
    struct kernel_share *kernels;
    uint32_t count;
    double weight;      /* of all its roots, which need not be kernels */
    bool is_one_kernel; /* beside trifles such as variables, so that its time is that kernel's */
};

void offcut_kernel_times_note(struct offcut_build *build, const char *architecture, struct offcut_span name,
                              double seconds, bool is_measured)
{
    if (!build->settings->report)
        return;
    struct offcut_kernel_time *slowest = build->slowest_kernels;
    pthread_mutex_lock(&build->lock);
    size_t place = 0;
    while (place + 1 < OFFCUT_SLOWEST_KERNELS &&
           !(slowest[place].name && offcut_span_is(name, slowest[place].name)))
        place++;
    if (seconds > slowest[place].seconds) {
        for (; place > 0 && slowest[place - 1].seconds < seconds; place--)
            slowest[place] = slowest[place - 1];
        slowest[place] =
            (struct offcut_kernel_time){ offcut_build_text(build, "%.*s", (int)name.size, name.data),
                                         architecture, seconds, is_measured };
    }
    pthread_mutex_unlock(&build->lock);
}

/* A node weighs its own cost and its share of what it refers to, which all users divide equally. A search
 * from every kernel would be more exact, and quadratic. */
static double *weigh_nodes(struct offcut_arena *arena, const struct offcut_graph *graph)
{
    double *weights = offcut_arena_new(arena, graph->node_count, sizeof *weights);
    uint32_t *users = offcut_arena_new(arena, graph->node_count, sizeof *users);
    uint32_t *order = weights && users ? offcut_graph_bottom_up(graph) : NULL;
    if (!order)
        return NULL;
    for (uint32_t i = 0; i < graph->edge_count; i++)
        users[graph->edges[i]]++;
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const struct offcut_graph_node *node = &graph->nodes[order[i]];
        double weight = (double)node->cost + 1;
        for (uint32_t edge = node->first_edge; edge < node->first_edge + node->edge_count; edge++)
            weight += weights[graph->edges[edge]] / users[graph->edges[edge]];
        weights[order[i]] = weight;
    }
    free(order);
    offcut_arena_release(arena, users);
    return weights;
}

static void divide_part(struct offcut_build *build, const struct offcut_graph *graph, const double *weights,
                        const struct offcut_partition *partition, const struct offcut_part *part,
                        struct offcut_part_shares *out)
{
    size_t capacity = 0;
    uint32_t working_roots = 0;
    for (uint32_t at = part->first_cluster; at < part->first_cluster + part->cluster_count; at++) {
        const struct offcut_cluster *cluster = &partition->clusters.items[partition->order[at]];
        for (uint32_t i = 0; i < cluster->root_count; i++) {
            uint32_t root = partition->clusters.roots[cluster->first_root + i];
            const struct offcut_graph_node *node = &graph->nodes[root];
            out->weight += weights[root];
            working_roots += node->role == OFFCUT_ROLE_ENTRY || weights[root] > (double)OFFCUT_PROCESS_COST;
            struct kernel_share *grown =
                node->role == OFFCUT_ROLE_ENTRY
                    ? offcut_grow_in(&build->arena, out->kernels, &capacity, out->count + 1, sizeof *grown)
                    : NULL;
            if (!grown)
                continue;
            const char *name = offcut_build_text(build, "%.*s", (int)node->name.size, node->name.data);
            (out->kernels = grown)[out->count++] =
                (struct kernel_share){ offcut_span_of(name), weights[root] };
        }
    }
    out->is_one_kernel = working_roots == 1;
}

const struct offcut_part_shares *offcut_kernel_times_divide(struct offcut_build *build,
                                                            const struct offcut_graph *graph,
                                                            const struct offcut_partition *partition)
{
    double *weights = build->settings->report ? weigh_nodes(&build->arena, graph) : NULL;
    struct offcut_part_shares *shares =
        weights ? offcut_arena_new(&build->arena, partition->part_count, sizeof *shares) : NULL;
    for (uint32_t i = 0; shares && i < partition->part_count; i++)
        divide_part(build, graph, weights, partition, &partition->parts[i], &shares[i]);
    offcut_arena_release(&build->arena, weights);
    return shares;
}

void offcut_kernel_times_note_part(struct offcut_build *build, const char *architecture,
                                   const struct offcut_part_shares *shares, uint32_t part, double seconds)
{
    for (uint32_t i = 0; shares && i < shares[part].count; i++) {
        const struct offcut_part_shares *all = &shares[part];
        const struct kernel_share *kernel = &all->kernels[i];
        offcut_kernel_times_note(build, architecture, kernel->name,
                                 all->is_one_kernel ? seconds : seconds * kernel->weight / all->weight,
                                 all->is_one_kernel);
    }
}
