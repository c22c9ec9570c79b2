/* Writes the budget that a check's kernels just meet. */
#include "check/budget/budget.h"

#include "check/names.h"
#include "format/listing.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_COMMENT = 160 };

struct budget_row {
    const char *name; /* the stable one */
    struct offcut_arch_name target;
    const struct offcut_checked_kernel *kernel;
};

/* Shorter targets come first, since the line for gfx90a matches gfx90a:xnack- too, and must give way to its
 * own. */
static int by_name(const void *a, const void *b)
{
    const struct budget_row *x = a, *y = b;
    int order = strcmp(x->name, y->name);
    size_t first = strlen(x->target.text), second = strlen(y->target.text);
    order = order ? order : (first > second) - (first < second);
    return order ? order : strcmp(x->target.text, y->target.text);
}

/* A byte that a pattern cannot hold becomes a wildcard. */
static void add_pattern(const char *name, struct offcut_buf *out)
{
    bool is_quoted = !*name || strpbrk(name, " #'");
    offcut_buf_add_text(out, is_quoted ? "\"" : "");
    for (; *name; name++)
        offcut_buf_add(out, (unsigned char)*name < ' ' || *name == '"' ? "?" : name, 1);
    offcut_buf_add_text(out, is_quoted ? "\"" : "");
}

static void add_heading(const struct offcut_check *check, const struct budget_row *row,
                        struct offcut_buf *out)
{
    const char *readable = offcut_check_readable(check, row->kernel->name);
    offcut_buf_add_char(out, '\n');
    if (strcmp(readable, offcut_check_name(check, row->kernel->name)) == 0)
        return;
    offcut_buf_add_text(out, "# ");
    offcut_listing_cut_name(readable, MAX_COMMENT, out);
    offcut_buf_add_char(out, '\n');
}

/* The rows are copies of one kernel for one target; the line has the worst of each figure. */
static void add_line(const struct budget_row *rows, size_t count, struct offcut_buf *out)
{
    offcut_buf_printf(out, "%s  ", rows->target.text);
    add_pattern(rows->name, out);
    offcut_buf_add_char(out, ' ');
    for (enum offcut_figure f = 0; f < OFFCUT_FIGURE_COUNT; f++) {
        uint32_t worst = rows->kernel->figures[f];
        for (size_t i = 1; i < count; i++) {
            uint32_t value = rows[i].kernel->figures[f];
            if (value == OFFCUT_NONE || offcut_figure_is_worse(f, value, worst))
                worst = value;
        }
        if (worst != OFFCUT_NONE && offcut_figures[f].sense != OFFCUT_SENSE_NONE)
            offcut_buf_printf(out, " %s%s%" PRIu32, offcut_figures[f].name,
                              offcut_figures[f].sense == OFFCUT_MORE_IS_WORSE ? "<=" : ">=", worst);
    }
    offcut_buf_add_char(out, '\n');
}

void offcut_budget_write(const struct offcut_check *check, struct offcut_buf *out)
{
    struct budget_row *rows = calloc(check->kernel_count + 1, sizeof *rows);
    struct offcut_strv names = { 0 };
    size_t count = 0;
    offcut_names_stable(&check->names.list, &names);
    out->failed |= !rows || names.failed;
    for (size_t i = 0; rows && !out->failed && i < check->kernel_count; i++) {
        const struct offcut_checked_kernel *kernel = &check->kernels[i];
        const struct offcut_image *image = &check->images[kernel->image];
        if (image->has_target && image->role != OFFCUT_ROLE_LINK_INPUT &&
            kernel->figures[OFFCUT_FIGURE_REGISTERS] != OFFCUT_NONE)
            rows[count++] =
                (struct budget_row){ names.items[kernel->name], offcut_target_name(&image->target), kernel };
    }
    if (rows)
        qsort(rows, count, sizeof *rows, by_name);
    offcut_buf_add_text(
        out, "# Limits for offcut-check --budget. Each line has architectures, a kernel and its limits.\n"
             "# The first two take * and ?. For each figure, the last line that matches counts.\n");
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && by_name(&rows[start], &rows[end]) == 0)
            end++;
        if (start == 0 || strcmp(rows[start].name, rows[start - 1].name) != 0)
            add_heading(check, &rows[start], out);
        add_line(&rows[start], end - start, out);
    }
    offcut_strv_free(&names);
    free(rows);
}
