/* Clusters: the smallest sets of roots that may not be parted. */
#ifndef OFFCUT_SPLIT_CLUSTER_H
#define OFFCUT_SPLIT_CLUSTER_H

#include "split/graph.h"

/* Cluster 0 is the module's own. Its roots are the required nodes that no entry reaches (constructors,
 * variables that only the host uses), and the entries that are tied to those. It may be empty. */
enum { OFFCUT_MODULE_CLUSTER = 0 };

struct offcut_cluster {
    uint32_t first_root, root_count, entry_count;
    uint32_t example[OFFCUT_TIE_COUNT]; /* per tie, a node of this cluster that has it, or OFFCUT_NONE */
};

struct offcut_clusters {
    struct offcut_cluster *items;
    uint32_t *roots; /* nodes, grouped by cluster */
    uint32_t count;
};

bool offcut_clusters_find(const struct offcut_graph *graph, struct offcut_clusters *out,
                          struct offcut_error *err);
void offcut_clusters_free(struct offcut_clusters *clusters);

#endif
