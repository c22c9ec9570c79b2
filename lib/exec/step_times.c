/* A program's kind follows from its label in the trace. */
#include "exec/step_times.h"

#include <fnmatch.h>

const struct offcut_step_kind_text offcut_step_kinds[OFFCUT_KIND_COUNT] = {
    [OFFCUT_KIND_PLAN] = { "plan", "asking for the plan" },
    [OFFCUT_KIND_PREPROCESS] = { "preprocess", "preprocessing" },
    [OFFCUT_KIND_PREAMBLE] = { "preamble", "precompiling headers" },
    [OFFCUT_KIND_HOST_FRONT_END] = { "host_front_end", "host front end" },
    [OFFCUT_KIND_HOST_BACK_END] = { "host_back_end", "host back end" },
    [OFFCUT_KIND_HOST_WHOLE] = { "host_whole", "host compile" },
    [OFFCUT_KIND_DEVICE_FRONT_END] = { "device_front_end", "device front end" },
    [OFFCUT_KIND_DEVICE_BACK_END] = { "device_back_end", "device back end" },
    [OFFCUT_KIND_DEVICE_WHOLE] = { "device_whole", "device code in one piece" },
    [OFFCUT_KIND_CICC] = { "cicc", "cicc (CUDA to PTX)" },
    [OFFCUT_KIND_PTXAS] = { "ptxas", "ptxas (PTX to GPU code)" },
    [OFFCUT_KIND_LINK] = { "link", "linking and packing" },
    [OFFCUT_KIND_OFFCUT] = { "offcut", "Offcut itself" },
    [OFFCUT_KIND_VERIFY] = { "verify", "verification" },
    [OFFCUT_KIND_OTHER] = { "other", "other programs" },
};

/* The first that fits counts. A program that runs as the plan has it is labelled with its own name. */
static const struct {
    const char *labels;
    enum offcut_step_kind kind;
} patterns[] = {
    { "@(* part [0-9]*|* assemble|* disassemble)", OFFCUT_KIND_DEVICE_BACK_END },
    { "@(plan|plan *|ask wrapper|host compiler|host assembler|toolkit release)", OFFCUT_KIND_PLAN },
    { "@(preprocess|list own headers|list precompiled headers)", OFFCUT_KIND_PREPROCESS },
    { "@(* preamble|list deprecations)", OFFCUT_KIND_PREAMBLE },
    { "@(host front end|cudafe++)", OFFCUT_KIND_HOST_FRONT_END },
    { "host back end", OFFCUT_KIND_HOST_BACK_END },
    { "@(host|host compile)", OFFCUT_KIND_HOST_WHOLE },
    { "* front end", OFFCUT_KIND_DEVICE_FRONT_END },
    { "* whole module", OFFCUT_KIND_DEVICE_WHOLE },
    { "cicc*", OFFCUT_KIND_CICC },
    { "ptxas", OFFCUT_KIND_PTXAS },
    { "@(*link*|ld|ld.*|*lld|* resolve symbols|*bundle*|*pack*|fatbinary*|empty module)", OFFCUT_KIND_LINK },
};

static enum offcut_step_kind kind_of(const char *label)
{
    for (size_t i = 0; i < OFFCUT_COUNT(patterns); i++)
        if (fnmatch(patterns[i].labels, label, FNM_EXTMATCH) == 0)
            return patterns[i].kind;
    return OFFCUT_KIND_OTHER;
}

void offcut_step_times_add(const struct offcut_trace_span *spans, double seconds[OFFCUT_KIND_COUNT])
{
    for (; spans; spans = spans->next)
        if (spans->is_program)
            seconds[kind_of(spans->label)] += spans->cpu_seconds;
}
