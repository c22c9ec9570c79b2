/* The event "job_graph" lets a build be replayed for any number of processors; tests/bench/simulate does
 * that. It has a node for each job that started:
 *
 *   job, cpu_seconds        its longest program, or else its label; its time with all its programs
 *   after                   pairs of a node's index and the CPU seconds that this other node must have run
 *   priority, needs_token   the higher starts first; it counts as a job
 *   phase                   0 */
#include "exec/trace.h"

#include <unistd.h>

static void add_wait(json_t *after, const struct offcut_job *job, double seconds)
{
    if (job && job->place)
        (void)json_array_append_new(after, json_pack("[I, f]", (json_int_t)job->place - 1, seconds));
}

/* To need a job is to need those that it added. */
static void add_waits(json_t *after, const struct offcut_job *job)
{
    if (job->kind == OFFCUT_JOB_EVENT)
        add_wait(after, job->cause, job->cause_seconds);
    add_wait(after, job, job->cpu_seconds);
    for (const struct offcut_job *child = job->children; child; child = child->sibling)
        add_waits(after, child);
}

static json_t *describe_job(const struct offcut_job *job)
{
    json_t *after = json_array();
    add_wait(after, job->cause, job->cause_seconds);
    for (const struct offcut_job_edge *edge = job->needs; edge; edge = edge->next)
        add_waits(after, edge->job);
    /* JSON's integers are signed; this keeps the order of the priorities in use. */
    return json_pack("{s:o, s:i, s:I, s:b, s:o, s:f}", "job",
                     offcut_json_text(job->longest_program ? job->longest_program : job->label), "phase", 0,
                     "priority", (json_int_t)(job->priority & INT64_MAX), "needs_token",
                     job->kind >= OFFCUT_JOB_LOCAL, "after", after, "cpu_seconds", job->cpu_seconds);
}

static json_t *describe_span(const struct offcut_trace_span *span)
{
    json_int_t begin = (json_int_t)(span->start * 1e6), end = (json_int_t)(span->end * 1e6);
    return json_pack("{s:o, s:s, s:I, s:I, s:i, s:i, s:o}", "name", offcut_json_text(span->label), "ph", "X",
                     "ts", begin, "dur", end - begin, "pid", (int)getpid(), "tid", (int)span->lane + 1,
                     "args",
                     span->is_program ? json_pack("{s:f}", "cpu_seconds", span->cpu_seconds) : json_object());
}

json_t *offcut_trace_events(const struct offcut_job_graph *graph, const struct offcut_trace_span *spans,
                            double serial_seconds)
{
    json_t *events = json_array(), *nodes = json_array();
    for (; spans; spans = spans->next)
        (void)json_array_append_new(events, describe_span(spans));
    for (const struct offcut_job *job = graph->started; job; job = job->next_started)
        (void)json_array_append_new(nodes, describe_job(job));
    (void)json_array_append_new(events, json_pack("{s:s, s:s, s:i, s:{s:o, s:f}}", "name", "job_graph", "ph",
                                                  "M", "pid", (int)getpid(), "args", "nodes", nodes,
                                                  "serial_cpu_seconds", serial_seconds));
    return events;
}
