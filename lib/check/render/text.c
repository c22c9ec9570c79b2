/* Findings are grouped by file and rule, the gravest last, so that they end up next to the verdict. */
#include "check/render/render.h"

#include "check/needs.h"
#include "format/listing.h"

#include <inttypes.h>
#include <stdlib.h>

enum { SHOWN_ALIKE = 5, SHOWN_NOTES = 3, SHOWN_AFFECTED = 3, LONGEST_NAME = 160, TARGET_WIDTH = 16 };

struct page {
    const struct offcut_check *check;
    struct offcut_text_style style;
    struct offcut_buf *out;
};

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void add_coloured(const struct page *page, const char *colour, const char *text)
{
    if (page->style.colour)
        offcut_buf_printf(page->out, "\033[%sm", colour);
    offcut_listing_name(text, page->out);
    if (page->style.colour)
        offcut_buf_add_text(page->out, "\033[0m");
}

static size_t longest_name(const struct page *page)
{
    return page->style.all ? SIZE_MAX : LONGEST_NAME;
}

const char *offcut_outcome_name(enum offcut_outcome outcome)
{
    static const char *const names[] = { "passed", "incomplete", "failed" };
    return names[outcome];
}

static void add_affected(const struct offcut_check *check, const struct offcut_image *image, size_t longest,
                         struct offcut_buf *out)
{
    size_t shown =
        longest == SIZE_MAX || image->kernel_count < SHOWN_AFFECTED ? image->kernel_count : SHOWN_AFFECTED;
    if (image->kernel_count)
        offcut_buf_printf(out, "; %" PRIu32 " kernel%s affected", image->kernel_count,
                          plural(image->kernel_count));
    for (size_t i = 0; i < shown; i++) {
        offcut_buf_add_text(out, i ? ", " : ": ");
        offcut_listing_cut_name(offcut_check_readable(check, check->kernels[image->first_kernel + i].name),
                                longest, out);
    }
    offcut_buf_add_text(out, shown < image->kernel_count ? ", ..." : "");
}

void offcut_render_finding(const struct offcut_check *check, const struct offcut_finding *finding,
                           size_t longest, struct offcut_buf *out)
{
    const struct offcut_location *location = &finding->location;
    size_t start = out->size;
    if (location->member)
        offcut_listing_name(location->member, out);
    if (location->bundle != OFFCUT_NONE)
        offcut_buf_printf(out, "%sbundle %" PRIu32, out->size > start ? ", " : "", location->bundle);
    const char *const names[] = { location->target, offcut_check_readable(check, location->name) };
    for (size_t i = 0; i < OFFCUT_COUNT(names); i++) {
        if (!names[i])
            continue;
        offcut_buf_add_text(out, out->size > start ? ", " : "");
        offcut_listing_cut_name(names[i], longest, out);
    }
    offcut_buf_add_text(out, out->size > start ? ": " : "");
    offcut_listing_name(finding->text, out);
    if (finding->affected != OFFCUT_NONE)
        add_affected(check, &check->images[finding->affected], longest, out);
}

struct entry {
    const struct offcut_finding *finding;
    enum offcut_severity severity;
};

static int by_kind(const struct entry *x, const struct entry *y)
{
    if (x->severity != y->severity)
        return (int)x->severity - (int)y->severity;
    if (x->finding->location.path != y->finding->location.path)
        return strcmp(x->finding->location.path, y->finding->location.path);
    return (int)x->finding->rule - (int)y->finding->rule;
}

static int by_kind_then_time(const void *a, const void *b)
{
    const struct entry *x = a, *y = b;
    int order = by_kind(x, y);
    return order ? order : (x->finding > y->finding) - (x->finding < y->finding);
}

static void add_alike(const struct page *page, const struct entry *entries, size_t count)
{
    static const char *const colours[OFFCUT_SEVERITY_COUNT] = { "1;36", "1;33", "1;31" };
    const struct offcut_rule_text *rule = &offcut_rules[entries->finding->rule];
    size_t most = entries->severity == OFFCUT_NOTE ? SHOWN_NOTES : SHOWN_ALIKE;
    size_t shown = page->style.all || count <= most + 1 ? count : most;
    add_coloured(page, "1", entries->finding->location.path);
    offcut_buf_add_text(page->out, ": ");
    add_coloured(page, colours[entries->severity], offcut_severity_name(entries->severity));
    offcut_buf_printf(page->out, ": %s [%s]\n", rule->title, rule->id);
    for (size_t i = 0; i < shown; i++) {
        offcut_buf_add_text(page->out, "  ");
        offcut_render_finding(page->check, entries[i].finding, longest_name(page), page->out);
        offcut_buf_add_char(page->out, '\n');
    }
    if (shown < count)
        offcut_buf_printf(page->out, "  ... and %zu more like these (--all shows them)\n", count - shown);
    offcut_buf_add_text(page->out, "  ");
    add_coloured(page, "32", "what to do:");
    offcut_buf_printf(page->out, " %s\n", rule->advice);
}

static void add_findings(const struct page *page)
{
    const struct offcut_check *check = page->check;
    struct entry *entries = calloc(check->finding_count + 1, sizeof *entries);
    page->out->failed |= !entries;
    if (!entries)
        return;
    for (size_t i = 0; i < check->finding_count; i++)
        entries[i] =
            (struct entry){ &check->findings[i], offcut_check_severity(check, check->findings[i].rule) };
    qsort(entries, check->finding_count, sizeof *entries, by_kind_then_time);
    for (size_t start = 0, end = 0; start < check->finding_count; start = end) {
        while (end < check->finding_count && by_kind(&entries[start], &entries[end]) == 0)
            end++;
        add_alike(page, &entries[start], end - start);
    }
    free(entries);
}

static int column_width(enum offcut_figure figure)
{
    return figure == OFFCUT_FIGURE_CODE_SIZE ? 8 : (int)strlen(offcut_figures[figure].column);
}

static void add_resources(const struct page *page, const struct offcut_image *image, bool *has_heading)
{
    if (image->kernel_count && !*has_heading) {
        offcut_buf_printf(page->out, "  %-*s", TARGET_WIDTH, "TARGET");
        for (enum offcut_figure f = 0; f < OFFCUT_FIGURE_COUNT; f++)
            offcut_buf_printf(page->out, " %*s", column_width(f), offcut_figures[f].column);
        offcut_buf_add_text(page->out, "  KERNEL\n");
        *has_heading = true;
    }
    for (size_t i = 0; i < image->kernel_count; i++) {
        const struct offcut_checked_kernel *kernel = &page->check->kernels[image->first_kernel + i];
        const char *target = image->location.target ? image->location.target : "-";
        offcut_buf_add_text(page->out, "  ");
        offcut_listing_name(target, page->out);
        offcut_buf_printf(page->out, "%*s",
                          strlen(target) < TARGET_WIDTH ? TARGET_WIDTH - (int)strlen(target) : 0, "");
        for (enum offcut_figure f = 0; f < OFFCUT_FIGURE_COUNT; f++) {
            if (kernel->figures[f] == OFFCUT_NONE)
                offcut_buf_printf(page->out, " %*s", column_width(f), "-");
            else
                offcut_buf_printf(page->out, " %*" PRIu32, column_width(f), kernel->figures[f]);
        }
        offcut_buf_add_text(page->out, "  ");
        offcut_listing_cut_name(offcut_check_readable(page->check, kernel->name), longest_name(page),
                                page->out);
        offcut_buf_add_char(page->out, '\n');
    }
}

static void add_file(const struct page *page, const struct offcut_checked_file *file,
                     const struct offcut_image *images, size_t count)
{
    struct offcut_set targets = { 0 };
    size_t bundles = 0, kernels = 0;
    for (size_t i = 0; i < count; i++) {
        bundles += i == 0 || images[i].location.bundle != images[i - 1].location.bundle;
        kernels += images[i].kernel_count;
        bool is_spent = images[i].role == OFFCUT_ROLE_LINK_INPUT && images[i].kind != OFFCUT_ENTRY_PTX;
        if (images[i].group != OFFCUT_NONE && images[i].location.target && !images[i].is_idle && !is_spent)
            (void)offcut_set_add(&targets, offcut_span_of(images[i].location.target));
    }
    add_coloured(page, "1", file->path);
    offcut_buf_printf(page->out, ": %zu kernel%s in %zu bundle%s", kernels, plural(kernels), bundles,
                      plural(bundles));
    for (size_t i = 0; i < targets.list.count; i++) {
        offcut_buf_add_text(page->out, i ? " " : ", over ");
        offcut_listing_name(targets.list.items[i], page->out);
    }
    for (enum offcut_vendor vendor = 0; vendor < OFFCUT_COUNT(file->needs); vendor++)
        if (file->needs[vendor].version)
            offcut_buf_printf(page->out, "; needs %s, for %s",
                              offcut_need_name(vendor, file->needs[vendor].version).text,
                              file->needs[vendor].cause);
    offcut_buf_add_char(page->out, '\n');
    bool has_heading = false;
    for (size_t i = 0; page->style.resources && i < count; i++)
        add_resources(page, &images[i], &has_heading);
    offcut_set_free(&targets);
}

static void add_verdict(const struct page *page)
{
    static const char *const colours[] = { "1;32", "1;33", "1;31" };
    const struct offcut_comparison *compared = &page->check->comparison;
    struct offcut_summary summary = offcut_check_summary(page->check);
    if (compared->was_made)
        offcut_buf_printf(page->out,
                          "compared %zu kernel%s: %zu with the same resources, %zu with the same "
                          "instructions; %zu lost, %zu added\n",
                          compared->paired, plural(compared->paired), compared->same_resources,
                          compared->same_instructions, compared->lost, compared->added);
    add_coloured(page, colours[summary.outcome], offcut_outcome_name(summary.outcome));
    for (int severity = OFFCUT_ERROR; severity >= OFFCUT_NOTE; severity--)
        offcut_buf_printf(page->out, "%s %zu %s%s", severity == OFFCUT_ERROR ? ":" : ",",
                          summary.counts[severity], offcut_severity_name((enum offcut_severity)severity),
                          plural(summary.counts[severity]));
    if (summary.ignored)
        offcut_buf_printf(page->out, ", %zu ignored", summary.ignored);
    offcut_buf_add_text(page->out, page->check->tally[OFFCUT_RULE_NOT_EXAMINED]
                                       ? "; some device code was not examined\n"
                                       : "\n");
}

void offcut_render_text(const struct offcut_check *check, struct offcut_text_style style,
                        struct offcut_buf *out)
{
    const struct page page = { check, style, out };
    for (size_t start = 0, end = 0; start < check->image_count; start = end) {
        while (end < check->image_count && check->images[end].file == check->images[start].file)
            end++;
        add_file(&page, &check->files[check->images[start].file], &check->images[start], end - start);
    }
    add_findings(&page);
    add_verdict(&page);
}
