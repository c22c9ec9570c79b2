/* A module as the partitioner sees it, whatever its language: functions and variables, who refers to
 * whom, what each costs to compile, and what ties kernels together. */
#ifndef OFFCUT_SPLIT_GRAPH_H
#define OFFCUT_SPLIT_GRAPH_H

#include "base/map.h"

enum offcut_graph_role {
    OFFCUT_ROLE_COPY,   /* every part that reaches it gets its own */
    OFFCUT_ROLE_ENTRY,  /* a kernel: a root of exactly one part */
    OFFCUT_ROLE_SINGLE, /* defined in one part, declared in the others that reach it */
};

/* All entries that reach a node with a tie go into one part. From OFFCUT_TIE_FIRST_MODULE_WIDE on, that
 * holds across all nodes with the same tie. */
enum offcut_tie {
    OFFCUT_TIE_NONE,
    OFFCUT_TIE_ENTRY,     /* an entry that another entry uses */
    OFFCUT_TIE_ALIAS,     /* an alias, which must be defined beside its target */
    OFFCUT_TIE_VARIABLE,  /* a static variable that the optimiser may fold once it sees every use */
    OFFCUT_TIE_RECURSION, /* closes a cycle of several functions */
    OFFCUT_TIE_INDIRECT,  /* calls through a pointer, or takes or stores a function's address */
    OFFCUT_TIE_PRINTF,    /* uses the module's table of format strings */
    OFFCUT_TIE_LDS,       /* shared memory below a call: the back end lays that out per module */
    OFFCUT_TIE_ASSEMBLY,  /* may use what module-level assembly defines */
    OFFCUT_TIE_COUNT,
    OFFCUT_TIE_FIRST_MODULE_WIDE = OFFCUT_TIE_INDIRECT,
};

struct offcut_graph_node {
    struct offcut_span name;
    uint32_t first_edge, edge_count;
    uint64_t cost; /* estimated microseconds that it adds to each part that holds it */
    enum offcut_graph_role role;
    unsigned ties; /* one bit per enum offcut_tie */
    bool required; /* belongs in the output even if no entry reaches it */
};

struct offcut_graph {
    struct offcut_graph_node *nodes;
    uint32_t *edges; /* targets, grouped by source */
    uint32_t node_count, edge_count;
    bool limits_duplication; /* even where it would shorten a long wait */
    uint64_t least_to_cut; /* kernels that cost less together stay together, unless a number of parts is asked
                              for */
};

static inline void offcut_node_tie(struct offcut_graph_node *node, enum offcut_tie tie)
{
    node->ties |= 1u << tie;
}

static inline bool offcut_node_tied(const struct offcut_graph_node *node, enum offcut_tie tie)
{
    return node->ties >> tie & 1;
}

/* What the graph was made from; the same tie has other causes in each. */
enum offcut_dialect {
    OFFCUT_DIALECT_IR,
    OFFCUT_DIALECT_NVPTX_IR,
    OFFCUT_DIALECT_PTX,
    OFFCUT_DIALECT_CUDA_SOURCE
};

/* A stable word for JSON, and a phrase for people. */
const char *offcut_tie_name(enum offcut_tie tie);
const char *offcut_tie_text(enum offcut_tie tie, enum offcut_dialect dialect);

/* Finds what is reachable, without recursion. One search may have several starts. */
struct offcut_search {
    const struct offcut_graph *graph;
    uint32_t *found; /* the nodes of the present search */
    uint32_t count;
    uint32_t *stamps, stamp;
};

/* Close *search after a failure too. */
bool offcut_search_open(struct offcut_search *search, const struct offcut_graph *graph,
                        struct offcut_error *err);
/* Forgets what was found, in constant time. */
void offcut_search_restart(struct offcut_search *search);
/* Appends to `found` the node and all that it reaches, but for those that are there. */
void offcut_search_from(struct offcut_search *search, uint32_t start);
bool offcut_search_has(const struct offcut_search *search, uint32_t node);
void offcut_search_close(struct offcut_search *search);

/* Every node, each after those that it refers to, cycles apart. The caller frees it; NULL means no memory. */
uint32_t *offcut_graph_bottom_up(const struct offcut_graph *graph);
/* The same nodes, with edges reversed and nothing else filled in. */
bool offcut_graph_reverse(const struct offcut_graph *graph, struct offcut_graph *out,
                          struct offcut_error *err);
void offcut_graph_free(struct offcut_graph *graph);

#endif
