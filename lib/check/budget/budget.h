/* Limits on kernels' resources, in a file that people edit. A line is
 *
 *   ARCHITECTURES  KERNELS  LIMIT...        gfx90a,sm_*  "gemm<*>"  registers<=128 occupancy>=4  # a comment
 *
 * For each figure of a kernel, the last line that matches it and names that figure counts. */
#ifndef OFFCUT_CHECK_BUDGET_BUDGET_H
#define OFFCUT_CHECK_BUDGET_BUDGET_H

#include "check/check.h"

struct offcut_budget_line {
    size_t number;
    /* In lower case. Each is a target's own name or a pattern, and ends in a comma. */
    const char *architectures;
    const char *pattern;
    uint32_t limits[OFFCUT_FIGURE_COUNT]; /* or OFFCUT_NONE */
};

/* Zero-initialise to start. */
struct offcut_budget {
    const char *path;
    struct offcut_budget_line *lines;
    size_t count, capacity;
    struct offcut_strv texts;
};

/* Borrows `path`, which errors name with the line. Free *out after a failure too. */
bool offcut_budget_parse(const char *path, struct offcut_span text, struct offcut_budget *out,
                         struct offcut_error *err);
void offcut_budget_free(struct offcut_budget *budget);

/* Both want check->readable to be set. */
void offcut_budget_apply(const struct offcut_budget *budget, struct offcut_check *check);
/* Appends a budget that all the check's kernels just meet. */
void offcut_budget_write(const struct offcut_check *check, struct offcut_buf *out);

#endif
