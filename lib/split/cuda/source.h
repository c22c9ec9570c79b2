/* An index of preprocessed CUDA source: its declarations at namespace scope, and the functions that they
 * define. It is made without looking names up. A declaration that cannot be read for certain has no
 * functions, and counts as declaring every name in it. */
#ifndef OFFCUT_SPLIT_CUDA_SOURCE_H
#define OFFCUT_SPLIT_CUDA_SOURCE_H

#include "split/cuda/tokens.h"

enum offcut_cuda_space {
    OFFCUT_CUDA_HOST,   /* device code cannot call it, and no constant or type depends on its body */
    OFFCUT_CUDA_DEVICE, /* it may run on the device */
    OFFCUT_CUDA_KERNEL,
    OFFCUT_CUDA_ANYWHERE, /* it is constexpr, or its body gives its type: that is part of its declaration */
};

/* A definition, at namespace scope or in a class. The numbers are those of tokens. */
struct offcut_cuda_function {
    uint32_t first, parameters, open, close;
    uint32_t name; /* a word */
    enum offcut_cuda_space space;
    bool is_templated;
};

struct offcut_cuda_entity {
    uint32_t first, end;                     /* tokens */
    uint32_t first_name, name_count;         /* the names that it may declare, in `names` */
    uint32_t first_function, function_count; /* in `functions` */
    uint32_t parameters;                     /* if it is a function: their opening token. Else 0 */
    bool is_library;                         /* from a system header or the toolkit */
    bool is_unclear;
    bool has_device_object; /* a kernel or a variable */
};

/* It lives in an arena. */
struct offcut_cuda_source {
    struct offcut_cuda_tokens tokens;
    struct offcut_cuda_entity *entities;
    struct offcut_cuda_function *functions;
    uint32_t *names; /* tokens */
    uint32_t entity_count, function_count, name_count;
    bool reads_positions; /* it mentions __builtin_LINE or its like */
};

/* Borrows `text`. Fails as offcut_cuda_tokens_read() does. */
bool offcut_cuda_source_read(struct offcut_arena *arena, struct offcut_span text,
                             struct offcut_cuda_source *out, struct offcut_error *err);

/* The parts of an entity without the bodies that are no part of its declaration. Start with *part zero. */
struct offcut_cuda_stretch {
    uint32_t first, end, next_function;
};
bool offcut_cuda_next_stretch(const struct offcut_cuda_source *source,
                              const struct offcut_cuda_entity *entity, struct offcut_cuda_stretch *part);

static inline struct offcut_arena *offcut_cuda_arena(const struct offcut_cuda_source *source)
{
    return source->tokens.plain.arena;
}

#endif
