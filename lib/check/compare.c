/* Kernels are paired by target and name, whichever file or bundle they are in. A library may hold a name
 * several times: equal copies are paired first, and the rest in their order. */
#include "check/compare.h"

#include "check/gaps.h"
#include "check/names.h"
#include "check/unit_id.h"

#include <inttypes.h>
#include <stdlib.h>

struct compared_kernel {
    uint32_t key, contents; /* equal for those that may be paired, and for those that are alike */
    const struct offcut_checked_kernel *kernel;
    uint64_t data_layout;
    bool is_paired;
};

struct kernel_list {
    const struct offcut_check *check;
    struct compared_kernel *items;
    size_t count;
};

static int order_of(uint32_t a, uint32_t b)
{
    return (a > b) - (a < b);
}

static int by_key(const void *a, const void *b)
{
    const struct compared_kernel *x = a, *y = b;
    return x->key != y->key ? order_of(x->key, y->key) : (x->kernel > y->kernel) - (x->kernel < y->kernel);
}

static int by_contents(const void *a, const void *b)
{
    const struct compared_kernel *x = a, *y = b;
    return x->contents != y->contents ? order_of(x->contents, y->contents) : by_key(a, b);
}

static const char *text_or_empty(const char *text)
{
    return text ? text : "";
}

static void list_kernels(struct offcut_check *check, struct offcut_set *keys, struct kernel_list *side)
{
    struct offcut_buf text = { 0 };
    side->items = calloc(side->check->kernel_count + 1, sizeof *side->items);
    for (size_t i = 0; side->items && !check->failed && i < side->check->kernel_count; i++) {
        const struct offcut_checked_kernel *kernel = &side->check->kernels[i];
        const struct offcut_image *image = &side->check->images[kernel->image];
        if (!offcut_check_wants_image(check, image))
            continue;
        offcut_buf_resize(&text, 0);
        offcut_buf_printf(&text, "%s ", image->has_target ? offcut_target_name(&image->target).text : "");
        offcut_name_stable(offcut_check_name(side->check, kernel->name), &text);
        uint32_t key = offcut_check_intern(check, keys, offcut_buf_span(&text));
        offcut_buf_resize(&text, 0);
        offcut_buf_printf(&text, "\n%" PRIu32 " %" PRIx64 " (%s)", key, kernel->fingerprint,
                          text_or_empty(kernel->arguments));
        for (size_t f = 0; f < OFFCUT_FIGURE_COUNT; f++)
            offcut_buf_printf(&text, " %" PRIx32, kernel->figures[f]);
        side->items[side->count++] =
            (struct compared_kernel){ key, offcut_check_intern(check, keys, offcut_buf_span(&text)), kernel,
                                      image->data_layout, false };
    }
    (void)offcut_check_has(check, side->items && !text.failed);
    offcut_buf_free(&text);
}

static void add_figure(struct offcut_buf *out, const char *lead, uint32_t value)
{
    offcut_buf_add_text(out, lead);
    if (value == OFFCUT_NONE)
        offcut_buf_add_text(out, "unknown");
    else
        offcut_buf_add_decimal(out, value);
}

static bool compare_resources(struct offcut_check *check, const struct offcut_checked_kernel *old,
                              const struct offcut_checked_kernel *now)
{
    struct offcut_buf changes = { 0 };
    bool is_worse = false;
    for (enum offcut_figure f = 0; f < OFFCUT_FIGURE_COUNT; f++) {
        if (f == OFFCUT_FIGURE_CODE_SIZE || old->figures[f] == now->figures[f])
            continue;
        is_worse |= offcut_figure_is_worse(f, now->figures[f], old->figures[f]);
        offcut_buf_printf(&changes, "%s%s", changes.size ? ", " : "", offcut_figures[f].name);
        add_figure(&changes, " ", old->figures[f]);
        add_figure(&changes, " -> ", now->figures[f]);
    }
    if (strcmp(text_or_empty(old->hidden), text_or_empty(now->hidden)) != 0)
        offcut_buf_printf(&changes, "%sother hidden arguments", changes.size ? ", " : "");
    /* A kernel that never prints may rightly lose the buffer's argument, but the table must stay. */
    if (old->has_formats && !now->has_formats) {
        is_worse = true;
        offcut_buf_printf(&changes, "%sthe table of printf formats is gone", changes.size ? ", " : "");
    }
    bool is_same = changes.size == 0;
    if (!is_same)
        offcut_check_report(check, is_worse ? OFFCUT_RULE_RESOURCES_WORSE : OFFCUT_RULE_RESOURCES_CHANGED,
                            offcut_check_kernel_location(check, now), "%s", offcut_buf_text(&changes));
    (void)offcut_check_has(check, !changes.failed);
    offcut_buf_free(&changes);
    return is_same;
}

/* Such instructions may be the same. A cubin has its variables' places in them, at bits that are not known.
 */
static bool may_differ_in_addresses(const struct compared_kernel *before, const struct compared_kernel *after)
{
    return before->data_layout != after->data_layout && before->kernel->figures[OFFCUT_FIGURE_CODE_SIZE] ==
                                                            after->kernel->figures[OFFCUT_FIGURE_CODE_SIZE];
}

static void compare_pair(struct offcut_check *check, struct compared_kernel *before,
                         struct compared_kernel *after)
{
    const struct offcut_checked_kernel *old = before->kernel, *now = after->kernel;
    struct offcut_location location = offcut_check_kernel_location(check, now);
    before->is_paired = after->is_paired = true;
    check->comparison.paired++;
    if (old->arguments && now->arguments && strcmp(old->arguments, now->arguments) != 0)
        offcut_check_report(check, OFFCUT_RULE_ARGUMENTS_CHANGED, location, "(%.400s) -> (%.400s)",
                            old->arguments, now->arguments);
    check->comparison.same_resources += compare_resources(check, old, now);
    if (!old->fingerprint || !now->fingerprint)
        offcut_check_report(
            check, OFFCUT_RULE_NOT_EXAMINED, location,
            "its instructions cannot be compared: the code is not linked, or its processor is unknown");
    else if (old->fingerprint == now->fingerprint)
        check->comparison.same_instructions++;
    else if (may_differ_in_addresses(before, after))
        offcut_check_report(check, OFFCUT_RULE_INSTRUCTIONS_DIFFER, location,
                            "its bytes differ, perhaps only in addresses: the size is the same, and the "
                            "cubin's variables are laid out otherwise");
    else
        offcut_check_report(check, OFFCUT_RULE_INSTRUCTIONS_DIFFER, location,
                            "it, or a function that it calls, differs; %" PRIu32 " -> %" PRIu32 " bytes",
                            old->figures[OFFCUT_FIGURE_CODE_SIZE], now->figures[OFFCUT_FIGURE_CODE_SIZE]);
}

static void pair_equals(struct offcut_check *check, struct kernel_list *old, struct kernel_list *now)
{
    qsort(old->items, old->count, sizeof *old->items, by_contents);
    qsort(now->items, now->count, sizeof *now->items, by_contents);
    for (size_t a = 0, b = 0; a < old->count && b < now->count;) {
        int order = order_of(old->items[a].contents, now->items[b].contents);
        if (order == 0)
            compare_pair(check, &old->items[a], &now->items[b]);
        a += order <= 0;
        b += order >= 0;
    }
}

/* All items of both runs have one key. A copy with no partner of its own is compared with the other side's
 * first. */
static void pair_run(struct offcut_check *check, struct kernel_list old, struct kernel_list now)
{
    /* What one side lacks may lie in its archives. */
    const struct kernel_list *fuller = old.count ? &old : &now, *other = old.count ? &now : &old;
    if (other->count == 0 &&
        offcut_gaps_has_moved_code(other->check,
                                   fuller->check->images[fuller->items->kernel->image].target.vendor))
        return;
    if (old.count == 0) {
        check->comparison.added += now.count;
        for (size_t b = 0; b < now.count; b++)
            offcut_check_report(check, OFFCUT_RULE_KERNEL_ADDED,
                                offcut_check_kernel_location(check, now.items[b].kernel), "it is new");
        return;
    }
    size_t b = 0;
    for (size_t a = 0; a < old.count; a++) {
        while (b < now.count && now.items[b].is_paired)
            b++;
        if (now.count == 0) {
            check->comparison.lost++;
            offcut_check_report(
                check, OFFCUT_RULE_KERNEL_LOST,
                offcut_check_copy_location(check, old.check,
                                           offcut_check_kernel_location(old.check, old.items[a].kernel)),
                "it is in this reference, and not in the new build");
        } else if (!old.items[a].is_paired) {
            compare_pair(check, &old.items[a], &now.items[b < now.count ? b : 0]);
        }
    }
    for (; b < now.count; b++)
        if (!now.items[b].is_paired)
            compare_pair(check, &old.items[0], &now.items[b]);
}

static struct kernel_list take_run(struct kernel_list *rest, uint32_t key)
{
    struct kernel_list run = { rest->check, rest->items, 0 };
    while (run.count < rest->count && run.items[run.count].key == key)
        run.count++;
    rest->items += run.count;
    rest->count -= run.count;
    return run;
}

static void pair_rest(struct offcut_check *check, struct kernel_list old, struct kernel_list now)
{
    qsort(old.items, old.count, sizeof *old.items, by_key);
    qsort(now.items, now.count, sizeof *now.items, by_key);
    while (old.count + now.count > 0) {
        uint32_t key = now.count == 0 || (old.count && old.items->key < now.items->key) ? old.items->key
                                                                                        : now.items->key;
        struct kernel_list before = take_run(&old, key);
        pair_run(check, before, take_run(&now, key));
    }
}

static void report_gaps(struct offcut_check *check, const struct offcut_check *reference)
{
    for (size_t i = 0; i < reference->finding_count; i++) {
        const struct offcut_finding *finding = &reference->findings[i];
        enum offcut_rule rule =
            finding->rule == OFFCUT_RULE_UNREADABLE ? finding->rule : OFFCUT_RULE_NOT_EXAMINED;
        if (finding->rule == rule || finding->rule == OFFCUT_RULE_DAMAGED ||
            finding->rule == OFFCUT_RULE_NO_DEVICE_CODE)
            offcut_check_report(check, rule, offcut_check_copy_location(check, reference, finding->location),
                                "in the reference: %s", finding->text);
    }
}

void offcut_check_compare_as(struct offcut_check *check, const struct offcut_check *reference,
                             enum offcut_strictness strictness)
{
    struct kernel_list old = { .check = reference }, now = { .check = check };
    struct offcut_set keys = { 0 };
    check->comparison.was_made = true;
    if (reference->failed && !check->failed) {
        check->failed = true;
        check->failure = reference->failure;
    }
    report_gaps(check, reference);
    list_kernels(check, &keys, &old);
    list_kernels(check, &keys, &now);
    if (old.items && now.items && !check->failed) {
        pair_equals(check, &old, &now);
        pair_rest(check, old, now);
        offcut_compare_facts(check, reference, strictness);
        offcut_unit_ids_compare(check, reference);
    }
    offcut_set_free(&keys);
    free(old.items);
    free(now.items);
}

void offcut_check_compare(struct offcut_check *check, const struct offcut_check *reference)
{
    offcut_check_compare_as(check, reference, OFFCUT_ANY_SOURCES);
}
