/* An index of preprocessed CUDA source: its declarations at namespace scope. Only a kernel's body has to be
 * located exactly. The rest is found by rules of thumb, and decides no more than how kernels are grouped. */
#ifndef OFFCUT_SPLIT_CUDA_SOURCE_H
#define OFFCUT_SPLIT_CUDA_SOURCE_H

#include "split/cuda/lex.h"

struct offcut_cuda_position {
    const char *at;
    size_t column; /* from 0 */
    struct offcut_marker marker;
};

struct offcut_cuda_entity {
    struct offcut_span name, text;
    struct offcut_span parameters; /* of a template; empty for anything else */
    bool is_library;               /* from a system header or the toolkit */
    bool is_function;
    bool is_host_function; /* so no kernel reaches it */
    bool is_instantiation; /* an explicit one */
    bool is_exported;      /* a device function that relocatable code keeps */
    bool binds;            /* its code or layout depends on which kernels use it */
    bool has_shared;       /* it declares static shared memory, and is no kernel */
    bool is_kernel;        /* a definition; then the body lies between these two */
    struct offcut_cuda_position open, close;
};

struct offcut_cuda_source {
    struct offcut_span text;
    struct offcut_cuda_entity *entities;
    size_t count, capacity;
    bool needs_layout;     /* its meaning depends on line numbers or blank lines */
    bool has_outer_shared; /* a static shared variable is declared outside the kernels */
};

/* Borrows `text`. Files under the folder `toolkit` count as library. Fails with OFFCUT_EUNSUPPORTED if the
 * user's kernels cannot be located with certainty. Close *out after a failure too. */
bool offcut_cuda_source_open(struct offcut_span text, const char *toolkit, struct offcut_cuda_source *out,
                             struct offcut_error *err);
void offcut_cuda_source_close(struct offcut_cuda_source *source);

#endif
