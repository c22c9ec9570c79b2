/* Makes one module of kernels that several runs of cicc have compiled, from this source or from earlier
 * versions of it. The result depends on the kernels' code alone, and not on which of them shared a run. */
#ifndef OFFCUT_PTX_MERGE_H
#define OFFCUT_PTX_MERGE_H

#include "ptx/ranks.h"

struct offcut_ptx_pick {
    struct offcut_span name; /* of a kernel */
    uint32_t module;         /* that defines it */

    /* The merge sets these. */
    uint32_t group;  /* the first kernel that must come from the same run; they share code that was fitted to
                        its users */
    bool needs_base; /* so does what the base module has beside its kernels */
    bool is_conflicted; /* that does not hold: the group must be compiled again, in a new base module */
    size_t size;        /* of its PTX */
};

struct offcut_ptx_merge {
    const struct offcut_ptx *const *modules;
    uint32_t module_count;
    uint32_t base; /* a run of this source, which gives the variables and the visible functions */
    struct offcut_ptx_pick *picks;
    uint32_t pick_count;
    const char *absent; /* a kernel whose body has this text is a stand-in */
    const struct offcut_ptx_ranks *ranks;
};

/* Appends the module to *out, which lives in an arena. Fails with OFFCUT_EUNSUPPORTED if there is a conflict,
 * or if the modules cannot be merged at all. */
bool offcut_ptx_merge(const struct offcut_ptx_merge *merge, struct offcut_buf *out, struct offcut_error *err);

#endif
