/* The texts that cicc compiles in place of the source.
 *
 * In the survey every body is seen, but every kernel returns at once. It yields the diagnostics, the host
 * stub and the variables of the whole unit, and a list of its kernels: each names itself in a comment of its
 * PTX. A part gives real code for the kernels that it owns. Bodies that it has no use for are blank, so that
 * editing them does not change its text. */
#ifndef OFFCUT_SPLIT_CUDA_WRITE_H
#define OFFCUT_SPLIT_CUDA_WRITE_H

#include "split/cuda/source.h"

/* In the PTX of each kernel that stands in for the real one. */
#define OFFCUT_CUDA_ABSENT "// offcut-absent"
/* Starts every name that is added to the source, such as the variable of the survey's guard. */
#define OFFCUT_CUDA_PREFIX "__offcut_"
#define OFFCUT_CUDA_LEAVES OFFCUT_CUDA_PREFIX "leaves"

/* A kernel as the source can tell it from others: a definition, and a hash of __PRETTY_FUNCTION__. */
struct offcut_cuda_instance {
    struct offcut_span name; /* mangled */
    uint32_t entity;
    uint64_t id;
    uint32_t part;
    uint64_t cost; /* estimated microseconds */
};

void offcut_cuda_write_survey(const struct offcut_cuda_source *source, struct offcut_buf *out);
/* Reads `entity` and `id` from the body of one of the survey's PTX entries. False if it is no placeholder. */
bool offcut_cuda_read_instance(const struct offcut_cuda_source *source, struct offcut_span body,
                               struct offcut_cuda_instance *out);
/* Appends the survey's messages as they would read for the source itself. */
void offcut_cuda_restore_messages(struct offcut_span log, struct offcut_buf *out);

struct offcut_cuda_style {
    const char *toolkit;   /* the folder of its headers; may be NULL */
    bool keeps_lines;      /* the code gets line numbers */
    bool has_if_constexpr; /* C++17 */
};

/* `instances` are all of the unit's, sorted by entity. */
void offcut_cuda_write_part(const struct offcut_cuda_source *source,
                            const struct offcut_cuda_instance *instances, size_t count, uint32_t part,
                            struct offcut_cuda_style style, struct offcut_buf *out);

#endif
