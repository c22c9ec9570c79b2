/* A command's CPU time by kind of step, for the report and its summary. */
#ifndef OFFCUT_EXEC_STEP_TIMES_H
#define OFFCUT_EXEC_STEP_TIMES_H

#include "exec/trace.h"

enum offcut_step_kind {
    OFFCUT_KIND_PLAN,
    OFFCUT_KIND_PREPROCESS,
    OFFCUT_KIND_PREAMBLE,
    OFFCUT_KIND_HOST_FRONT_END,
    OFFCUT_KIND_HOST_BACK_END,
    OFFCUT_KIND_HOST_WHOLE,
    OFFCUT_KIND_DEVICE_FRONT_END,
    OFFCUT_KIND_DEVICE_BACK_END,
    OFFCUT_KIND_DEVICE_WHOLE,
    OFFCUT_KIND_CICC,
    OFFCUT_KIND_PTXAS,
    OFFCUT_KIND_LINK,
    OFFCUT_KIND_OFFCUT,
    OFFCUT_KIND_VERIFY,
    OFFCUT_KIND_OTHER,
    OFFCUT_KIND_COUNT,
};

/* Reports have the names, so none may change. */
extern const struct offcut_step_kind_text {
    const char *name, *title;
} offcut_step_kinds[OFFCUT_KIND_COUNT];

/* Adds the time of each program to that of its kind. */
void offcut_step_times_add(const struct offcut_trace_span *spans, double seconds[OFFCUT_KIND_COUNT]);

#endif
