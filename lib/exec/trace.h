/* What a command's jobs did and when, as Chrome trace events. */
#ifndef OFFCUT_EXEC_TRACE_H
#define OFFCUT_EXEC_TRACE_H

#include "base/json.h"
#include "exec/job_graph.h"

/* A program, or a job that ran none. */
struct offcut_trace_span {
    const char *label;
    double start, end; /* see offcut_now() */
    uint32_t lane;
    bool is_program;
    double cpu_seconds; /* of a program */
    struct offcut_trace_span *next;
};

/* A new array: the spans, and then the graph. `serial_seconds` is the CPU time outside all jobs. */
json_t *offcut_trace_events(const struct offcut_job_graph *graph, const struct offcut_trace_span *spans,
                            double serial_seconds);

#endif
