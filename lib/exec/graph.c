#include "exec/graph.h"

#include "base/buf.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

struct offcut_job_arrival {
    const void *point;
    struct offcut_job_mark mark;
};

static double thread_seconds(void)
{
    struct timespec time = { 0 };
    (void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static json_t *record_of(const struct offcut_job_graph *graph, const struct offcut_job_node *node)
{
    return node->node ? json_array_get(graph->nodes, node->node - 1) : NULL;
}

static void add_wait(json_t *record, struct offcut_job_mark mark)
{
    if (mark.node)
        (void)json_array_append_new(json_object_get(record, "after"),
                                    json_pack("[I, f]", (json_int_t)mark.node - 1, mark.cpu_seconds));
}

void offcut_job_graph_begin(struct offcut_job_graph *graph, struct offcut_job_node *node, uint64_t priority,
                            bool light, struct offcut_job_mark after)
{
    *node =
        (struct offcut_job_node){ .priority = priority, .light = light, .thread_start = thread_seconds() };
    if (!graph->nodes)
        graph->nodes = json_array();
    /* JSON's integers are signed; this keeps the order of the priorities in use. */
    json_int_t rank = (json_int_t)(priority & INT64_MAX);
    json_t *record = json_pack("{s:n, s:I, s:I, s:b, s:[]}", "job", "phase", (json_int_t)graph->phase,
                               "priority", rank, "needs_token", !light, "after");
    add_wait(record, after);
    if (json_array_append_new(graph->nodes, record) == 0)
        node->node = (uint32_t)json_array_size(graph->nodes);
}

void offcut_job_graph_note(struct offcut_job_graph *graph, struct offcut_job_node *node, const char *label,
                           double cpu_seconds)
{
    json_t *record = record_of(graph, node);
    node->program_seconds += cpu_seconds;
    if (cpu_seconds > node->longest || json_is_null(json_object_get(record, "job"))) {
        node->longest = cpu_seconds;
        (void)json_object_set_new(record, "job", offcut_json_text(label));
    }
}

struct offcut_job_mark offcut_job_graph_mark(const struct offcut_job_node *node)
{
    return (struct offcut_job_mark){ node->node,
                                     thread_seconds() - node->thread_start + node->program_seconds };
}

void offcut_job_graph_end(struct offcut_job_graph *graph, const struct offcut_job_node *node)
{
    (void)json_object_set_new(record_of(graph, node), "cpu_seconds",
                              json_real(offcut_job_graph_mark(node).cpu_seconds));
}

void offcut_job_graph_arrive(struct offcut_job_graph *graph, struct offcut_job_node *node, const void *point,
                             bool last)
{
    struct offcut_job_mark mark = offcut_job_graph_mark(node);
    if (!last) {
        struct offcut_job_arrival *arrivals = offcut_grow(graph->arrivals, &graph->arrival_capacity,
                                                          graph->arrival_count + 1, sizeof *arrivals);
        if (arrivals) {
            graph->arrivals = arrivals;
            arrivals[graph->arrival_count++] = (struct offcut_job_arrival){ point, mark };
        }
        return;
    }
    offcut_job_graph_end(graph, node);
    offcut_job_graph_begin(graph, node, node->priority, node->light, mark);
    json_t *record = record_of(graph, node);
    (void)json_object_set_new(record, "keeps_token", json_true());
    size_t kept = 0;
    for (size_t i = 0; i < graph->arrival_count; i++) {
        if (graph->arrivals[i].point == point)
            add_wait(record, graph->arrivals[i].mark);
        else
            graph->arrivals[kept++] = graph->arrivals[i];
    }
    graph->arrival_count = kept;
}

json_t *offcut_job_graph_close(struct offcut_job_graph *graph)
{
    json_t *event = json_pack("{s:s, s:s, s:i, s:{s:o, s:f}}", "name", "job_graph", "ph", "M", "pid",
                              (int)getpid(), "args", "nodes", graph->nodes ? graph->nodes : json_array(),
                              "serial_cpu_seconds", thread_seconds());
    free(graph->arrivals);
    *graph = (struct offcut_job_graph){ 0 };
    return event;
}
