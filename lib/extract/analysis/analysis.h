/* Finds a nest's counted loops and the memory that it reaches. */
#ifndef OFFCUT_EXTRACT_ANALYSIS_ANALYSIS_H
#define OFFCUT_EXTRACT_ANALYSIS_ANALYSIS_H

#include "extract/analysis/affine.h"

enum { OFFCUT_MAX_LOOPS = 256, OFFCUT_MAX_ACCESSES = 1024 };

/* A loop whose number of iterations is known when it starts. */
struct offcut_counted {
    const struct offcut_node *node;
    struct offcut_variable *counter;
    const struct offcut_node *start, *stride; /* the counter is start + stride * t, or minus if `down` */
    bool down, ends_early;
    int parent, depth;
    const struct offcut_term *span, *step;   /* t runs up to span / step */
    const struct offcut_term *counter_limit; /* the counter's next value, with the limits of its types */
    double cost;                             /* of one iteration, without the counted loops inside */
};

/* `size` bytes at `offset` from a pointer, in each iteration of a counted loop. */
struct offcut_access {
    const struct offcut_variable *array;
    const struct offcut_term *offset;
    int loop;
    unsigned access, line;
    long size;
};

struct offcut_analysis {
    struct offcut_nest *nest;
    struct offcut_terms terms;
    struct offcut_counted loops[OFFCUT_MAX_LOOPS];
    struct offcut_access accesses[OFFCUT_MAX_ACCESSES];
    struct offcut_variable
        *loads[OFFCUT_RT_MAX_ARGS]; /* those with a base pointer, in an order that is safe */
    unsigned loop_count, access_count, load_count;

    /* From offcut_tabulate(): */
    struct offcut_guard guard;
    const struct offcut_variable *args[OFFCUT_RT_MAX_ARGS];
    unsigned dimensions;
};

/* The nest's roles must have been assigned. */
struct offcut_analysis *offcut_analyse(struct offcut_nest *nest);

#endif
