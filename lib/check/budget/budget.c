/* Holds kernels to a budget. */
#include "check/budget/budget.h"

#include "check/budget/patterns.h"
#include "check/names.h"

#include <inttypes.h>
#include <stdlib.h>

enum { FORMS = 5 };

/* What the lines with one pattern say about one target: for each figure, the last line that limits it. */
struct matches {
    const char *target;
    uint32_t next; /* for the same pattern and another target */
    uint32_t lines[OFFCUT_FIGURE_COUNT];
};

/* A kernel costs one search of the patterns, and one step for each that matches, however many lines it has.
 */
struct budget_index {
    const struct offcut_budget *budget;
    struct offcut_patterns patterns;
    struct chain {
        uint32_t last_line, matches;
    } * chains;        /* by pattern */
    uint32_t *earlier; /* by line: the one before it with the same pattern */
    bool *is_used;
    struct matches *matches;
    size_t matchs_count, matchs_capacity;
    bool failed;
};

static bool make_index(struct budget_index *index)
{
    const struct offcut_budget *budget = index->budget;
    index->chains = calloc(budget->count + 1, sizeof *index->chains);
    index->earlier = calloc(budget->count + 1, sizeof *index->earlier);
    index->is_used = calloc(budget->count + 1, sizeof *index->is_used);
    if (!index->chains || !index->earlier || !index->is_used)
        return false;
    for (uint32_t i = 0; i < budget->count; i++) {
        uint32_t known = index->patterns.count,
                 number = offcut_patterns_add(&index->patterns, budget->lines[i].pattern);
        if (number == OFFCUT_NONE)
            return false;
        index->earlier[i] = number < known ? index->chains[number].last_line : OFFCUT_NONE;
        index->chains[number] = (struct chain){ i, OFFCUT_NONE };
    }
    return true;
}

/* Unlike in --arch, a name means the code for that very architecture; it may leave out features or a suffix.
 */
static bool names_target(struct offcut_span name, const struct offcut_image *image)
{
    char pattern[sizeof(struct offcut_arch_name)] = { 0 };
    struct offcut_target named;
    struct offcut_error ignored;
    const struct offcut_target *code = &image->target;
    memcpy(pattern, name.data, name.size < sizeof pattern ? name.size : sizeof pattern - 1);
    if (strpbrk(pattern, "*?"))
        return offcut_name_matches(pattern,
                                   offcut_span_of(image->has_target ? offcut_target_name(code).text : ""));
    if (!image->has_target || !offcut_target_parse(name, &named, &ignored) || named.vendor != code->vendor)
        return false;
    if (named.vendor == OFFCUT_VENDOR_NVIDIA)
        return named.nvidia.number == code->nvidia.number &&
               (code->nvidia.ptx ? named.nvidia.ptx : named.nvidia.real) &&
               (!named.nvidia.variant || named.nvidia.variant == code->nvidia.variant);
    return strcmp(named.amd.processor, code->amd.processor) == 0 &&
           offcut_arch_runs_on(&named.amd, &code->amd);
}

static bool is_for(const struct offcut_budget_line *line, const struct offcut_image *image)
{
    for (const char *at = line->architectures, *comma; (comma = strchr(at, ',')); at = comma + 1)
        if (names_target(offcut_span_between(at, comma), image))
            return true;
    return false;
}

/* For one kernel. */
struct budget_search {
    struct budget_index *index;
    const struct offcut_image *image;
    const char *target; /* equal names are the same pointer */
    uint32_t *lines;    /* as in matches, over all patterns so far */
};

static void clear(uint32_t lines[])
{
    for (size_t f = 0; f < OFFCUT_FIGURE_COUNT; f++)
        lines[f] = OFFCUT_NONE;
}

/* Works them out on first use. NULL when memory runs out. */
static const struct matches *matchs_of(const struct budget_search *search, struct chain *chain)
{
    struct budget_index *index = search->index;
    for (uint32_t at = chain->matches; at != OFFCUT_NONE; at = index->matches[at].next)
        if (index->matches[at].target == search->target)
            return &index->matches[at];
    struct matches *all =
        offcut_grow(index->matches, &index->matchs_capacity, index->matchs_count + 1, sizeof *all);
    if (!all)
        return NULL;
    index->matches = all;
    struct matches *matches = &all[index->matchs_count];
    *matches = (struct matches){ .target = search->target, .next = chain->matches };
    chain->matches = (uint32_t)index->matchs_count++;
    clear(matches->lines);
    for (uint32_t at = chain->last_line; at != OFFCUT_NONE; at = index->earlier[at]) {
        const struct offcut_budget_line *line = &index->budget->lines[at];
        if (!is_for(line, search->image))
            continue;
        index->is_used[at] = true;
        for (size_t f = 0; f < OFFCUT_FIGURE_COUNT; f++)
            if (line->limits[f] != OFFCUT_NONE && matches->lines[f] == OFFCUT_NONE)
                matches->lines[f] = at;
    }
    return matches;
}

static void consider(void *context, uint32_t pattern)
{
    const struct budget_search *search = context;
    const struct matches *matches = matchs_of(search, &search->index->chains[pattern]);
    search->index->failed |= !matches;
    for (size_t f = 0; matches && f < OFFCUT_FIGURE_COUNT; f++)
        if (search->lines[f] == OFFCUT_NONE ||
            (matches->lines[f] != OFFCUT_NONE && search->lines[f] < matches->lines[f]))
            search->lines[f] = matches->lines[f];
}

static void find_matchs(struct budget_index *index, struct offcut_check *check,
                        const struct offcut_span forms[FORMS], const struct offcut_image *image,
                        uint32_t matches[])
{
    const char *target =
        offcut_check_keep_text(check, image->has_target ? offcut_target_name(&image->target).text : NULL);
    struct budget_search search = { index, image, target, matches };
    clear(matches);
    for (size_t i = 0; i < FORMS; i++)
        if (i == 0 || !offcut_span_equal(forms[i], forms[i - 1]))
            offcut_patterns_match(&index->patterns, forms[i], consider, &search);
}

/* AMD's compilers state a size for such a stack too, which a budget may hold them to once it allows the
 * stack. */
static bool is_unbounded(const struct offcut_budget *budget, const struct offcut_checked_kernel *kernel,
                         const uint32_t matches[])
{
    uint32_t match = matches[OFFCUT_FIGURE_DYNAMIC_STACK];
    bool is_allowed = match != OFFCUT_NONE && budget->lines[match].limits[OFFCUT_FIGURE_DYNAMIC_STACK] > 0;
    return kernel->figures[OFFCUT_FIGURE_DYNAMIC_STACK] == 1 &&
           (!is_allowed || kernel->figures[OFFCUT_FIGURE_SCRATCH] == OFFCUT_NONE);
}

static bool is_vendors(enum offcut_figure figure, const struct offcut_image *image)
{
    return image->kind == OFFCUT_ENTRY_CODE_OBJECT ||
           (figure != OFFCUT_FIGURE_AGPRS && figure != OFFCUT_FIGURE_SGPRS &&
            figure != OFFCUT_FIGURE_SGPR_SPILLS);
}

/* Returns a figure that has a limit but is not known, or OFFCUT_FIGURE_COUNT. */
static enum offcut_figure judge(const struct offcut_budget *budget, struct offcut_check *check,
                                const struct offcut_checked_kernel *kernel, const uint32_t matches[])
{
    enum offcut_figure unknown = OFFCUT_FIGURE_COUNT;
    for (enum offcut_figure f = 0; f < OFFCUT_FIGURE_COUNT; f++) {
        if (matches[f] == OFFCUT_NONE || !is_vendors(f, &check->images[kernel->image]))
            continue;
        const struct offcut_budget_line *line = &budget->lines[matches[f]];
        uint32_t value = kernel->figures[f], limit = line->limits[f];
        bool is_floor = offcut_figures[f].sense == OFFCUT_LESS_IS_WORSE;
        if (value != OFFCUT_NONE && (is_floor ? value < limit : value > limit))
            offcut_check_report(check, OFFCUT_RULE_OVER_BUDGET, offcut_check_kernel_location(check, kernel),
                                "%s is %" PRIu32 "; %.600s:%zu %s %" PRIu32, offcut_figures[f].name, value,
                                budget->path, line->number, is_floor ? "wants at least" : "allows at most",
                                limit);
        else if (f == OFFCUT_FIGURE_SCRATCH && is_unbounded(budget, kernel, matches))
            offcut_check_report(check, OFFCUT_RULE_OVER_BUDGET, offcut_check_kernel_location(check, kernel),
                                "its stack has no bound; %.600s:%zu allows at most %" PRIu32, budget->path,
                                line->number, limit);
        else if (value == OFFCUT_NONE && unknown == OFFCUT_FIGURE_COUNT)
            unknown = f;
    }
    return unknown;
}

static bool has_cubin_beside(const struct offcut_check *check, const struct offcut_image *image)
{
    const struct offcut_image *other = image;
    while (other > check->images && other[-1].file == image->file &&
           other[-1].location.bundle == image->location.bundle)
        other--;
    for (; other < check->images + check->image_count && other->file == image->file &&
           other->location.bundle == image->location.bundle;
         other++)
        if (other->kind == OFFCUT_ENTRY_CUBIN)
            return true;
    return false;
}

/* PTX has no figures. Beside a cubin that is no gap; where it is all there is, a limit on them goes
 * unchecked. */
static void report_unknown(struct offcut_check *check, const struct offcut_checked_kernel *kernel,
                           enum offcut_figure figure)
{
    const struct offcut_image *image = &check->images[kernel->image];
    struct offcut_location location = offcut_check_kernel_location(check, kernel);
    if (image->kind != OFFCUT_ENTRY_PTX)
        offcut_check_report(check, OFFCUT_RULE_NOT_EXAMINED, location,
                            "the budget limits its %s, which is not known before a link, or for this GPU",
                            offcut_figures[figure].name);
    else if (!has_cubin_beside(check, image))
        offcut_check_report(check, OFFCUT_RULE_NOT_EXAMINED, location,
                            "the budget has limits for it, but there is only PTX, which has no figures");
}

void offcut_budget_apply(const struct offcut_budget *budget, struct offcut_check *check)
{
    struct budget_index index = { .budget = budget };
    struct offcut_buf stable = { 0 };
    bool ok = make_index(&index);
    for (size_t i = 0; ok && !check->failed && i < check->kernel_count; i++) {
        const struct offcut_checked_kernel *kernel = &check->kernels[i];
        const char *name = offcut_check_name(check, kernel->name),
                   *readable = offcut_check_readable(check, kernel->name);
        uint32_t matches[OFFCUT_FIGURE_COUNT];
        offcut_buf_resize(&stable, 0);
        offcut_name_stable(name, &stable);
        const struct offcut_span forms[FORMS] = { offcut_span_of(name), offcut_buf_span(&stable),
                                                  offcut_span_of(readable), offcut_name_short(readable),
                                                  offcut_name_template(offcut_name_short(readable)) };
        find_matchs(&index, check, forms, &check->images[kernel->image], matches);
        if (check->images[kernel->image].role == OFFCUT_ROLE_LINK_INPUT) /* Its linked copy counts. */
            continue;
        enum offcut_figure unknown = judge(budget, check, kernel, matches);
        if (unknown != OFFCUT_FIGURE_COUNT)
            report_unknown(check, kernel, unknown);
    }
    if (budget->count == 0)
        offcut_check_report(check, OFFCUT_RULE_UNUSED_BUDGET, offcut_check_location(check, budget->path),
                            "the file has no limits");
    for (size_t i = 0; ok && i < budget->count; i++)
        if (!index.is_used[i])
            offcut_check_report(check, OFFCUT_RULE_UNUSED_BUDGET, offcut_check_location(check, budget->path),
                                "line %zu, for %.400s", budget->lines[i].number, budget->lines[i].pattern);
    (void)offcut_check_has(check, ok && !stable.failed && !index.failed);
    offcut_buf_free(&stable);
    offcut_patterns_free(&index.patterns);
    free(index.chains);
    free(index.matches);
    free(index.earlier);
    free(index.is_used);
}
