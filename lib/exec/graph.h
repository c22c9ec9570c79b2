/* Records which work had to wait for which, and what CPU time it took, so that a build can be replayed for
 * any number of processors. A node is a task, or the rest of a task from the point where it waited for
 * others. For use by one thread at a time. */
#ifndef OFFCUT_EXEC_GRAPH_H
#define OFFCUT_EXEC_GRAPH_H

#include "base/json.h"

/* A moment in a node's run. */
struct offcut_job_mark {
    uint32_t node; /* 1 plus its number; 0 for no node */
    double cpu_seconds;
};

struct offcut_job_graph {
    json_t *nodes;
    uint32_t phase; /* a node also waits for all those of earlier phases */
    struct offcut_job_arrival *arrivals;
    size_t arrival_count, arrival_capacity;
};

/* A node that is running. Only its own thread may pass it. */
struct offcut_job_node {
    uint32_t node;
    uint64_t priority;
    bool light;
    double thread_start, program_seconds, longest;
};

void offcut_job_graph_begin(struct offcut_job_graph *graph, struct offcut_job_node *node, uint64_t priority,
                            bool light, struct offcut_job_mark after);
/* The node ran a program, or with 0 seconds did something itself. It is named after its longest. */
void offcut_job_graph_note(struct offcut_job_graph *graph, struct offcut_job_node *node, const char *label,
                           double cpu_seconds);
struct offcut_job_mark offcut_job_graph_mark(const struct offcut_job_node *node);
/* The node reaches a meeting point. The last to do so goes on as a new node, which waits for them all. */
void offcut_job_graph_arrive(struct offcut_job_graph *graph, struct offcut_job_node *node, const void *point,
                             bool last);
void offcut_job_graph_end(struct offcut_job_graph *graph, const struct offcut_job_node *node);
/* Frees the graph, and returns it as a trace event; NULL when memory ran out. */
json_t *offcut_job_graph_close(struct offcut_job_graph *graph);

#endif
