#include "check/check.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Entries of a bundle may share their bytes, so a small file can stand for any number of kernels. */
enum { MAX_ITEMS = 1 << 22, MAX_TEXT = 1024 };

bool offcut_check_has(struct offcut_check *check, bool has_memory)
{
    if (!has_memory && !check->failed)
        check->failed = !offcut_fail_memory(&check->failure);
    return has_memory && !check->failed;
}

void *offcut_check_grow(struct offcut_check *check, void *items, size_t *capacity, size_t count,
                        size_t item_size)
{
    if (count >= MAX_ITEMS && !check->failed)
        check->failed = !offcut_fail(
            &check->failure, OFFCUT_EFORMAT, "%s: one run takes at most %d kernels, and as many findings",
            check->file_count ? check->files[check->file_count - 1].path : "", MAX_ITEMS);
    void *grown = check->failed ? NULL : offcut_grow(items, capacity, count + 1, item_size);
    (void)offcut_check_has(check, grown != NULL);
    return grown;
}

uint32_t offcut_check_intern(struct offcut_check *check, struct offcut_set *set, struct offcut_span text)
{
    text = text.size ? (struct offcut_span){ text.data, strnlen(text.data, text.size) } : offcut_span_of("");
    uint32_t index = offcut_map_get(&set->index, text);
    if (index == OFFCUT_NONE && !check->failed && offcut_set_add(set, text))
        index = (uint32_t)set->list.count - 1;
    return offcut_check_has(check, !set->list.failed) ? index : OFFCUT_NONE;
}

const char *offcut_check_keep(struct offcut_check *check, struct offcut_span text)
{
    uint32_t index = offcut_check_intern(check, &check->texts, text);
    return index == OFFCUT_NONE ? "" : check->texts.list.items[index];
}

const char *offcut_check_keep_text(struct offcut_check *check, const char *text)
{
    return text ? offcut_check_keep(check, offcut_span_of(text)) : NULL;
}

struct offcut_finding *offcut_check_report(struct offcut_check *check, enum offcut_rule rule,
                                           struct offcut_location location, const char *fmt, ...)
{
    check->tally[rule]++;
    if (check->options->treatments[rule] == OFFCUT_IGNORE)
        return NULL;
    struct offcut_finding *items = offcut_check_grow(check, check->findings, &check->finding_capacity,
                                                     check->finding_count, sizeof *items);
    if (!items)
        return NULL;
    char text[MAX_TEXT];
    va_list args;
    va_start(args, fmt);
    (void)vsnprintf(text, sizeof text, fmt, args);
    va_end(args);
    check->findings = items;
    items[check->finding_count] =
        (struct offcut_finding){ rule, location, offcut_check_keep_text(check, text), OFFCUT_NONE };
    return &items[check->finding_count++];
}

void offcut_check_no_code(struct offcut_check *check, struct offcut_location location, const char *text)
{
    offcut_check_report(
        check, check->options->gpus.count ? OFFCUT_RULE_MISSING_ARCHITECTURE : OFFCUT_RULE_NO_DEVICE_CODE,
        location, "%s", text);
}

struct offcut_location offcut_check_location(struct offcut_check *check, const char *path)
{
    return (struct offcut_location){ .path = offcut_check_keep_text(check, path),
                                     .bundle = OFFCUT_NONE,
                                     .name = OFFCUT_NONE };
}

struct offcut_location offcut_check_container_location(struct offcut_check *check,
                                                       const struct offcut_inventory *inventory,
                                                       const struct offcut_container *container)
{
    return (struct offcut_location){ .path = check->files[check->file_count - 1].path,
                                     .member = offcut_check_keep_text(check, container->member),
                                     .bundle = (uint32_t)(container - inventory->containers) + 1,
                                     .offset = container->offset,
                                     .name = OFFCUT_NONE };
}

struct offcut_location offcut_check_kernel_location(const struct offcut_check *check,
                                                    const struct offcut_checked_kernel *kernel)
{
    struct offcut_location location = check->images[kernel->image].location;
    location.name = kernel->name;
    return location;
}

struct offcut_checked_kernel *offcut_check_add_kernel(struct offcut_check *check, struct offcut_span name)
{
    uint32_t index = offcut_check_intern(check, &check->names, name);
    struct offcut_checked_kernel *items =
        offcut_check_grow(check, check->kernels, &check->kernel_capacity, check->kernel_count, sizeof *items);
    if (!items)
        return NULL;
    check->kernels = items;
    struct offcut_checked_kernel *kernel = &items[check->kernel_count++];
    *kernel = (struct offcut_checked_kernel){ .name = index, .image = (uint32_t)check->image_count - 1 };
    for (size_t i = 0; i < OFFCUT_FIGURE_COUNT; i++)
        kernel->figures[i] = OFFCUT_NONE;
    check->images[kernel->image].kernel_count++;
    return kernel;
}

const char *offcut_check_name(const struct offcut_check *check, uint32_t name)
{
    return name == OFFCUT_NONE ? NULL : check->names.list.items[name];
}

const char *offcut_check_readable(const struct offcut_check *check, uint32_t name)
{
    return name != OFFCUT_NONE && check->readable ? check->readable[name] : offcut_check_name(check, name);
}

enum offcut_severity offcut_check_severity(const struct offcut_check *check, enum offcut_rule rule)
{
    return check->options->treatments[rule] == OFFCUT_FAIL_ON ? OFFCUT_ERROR : offcut_rules[rule].severity;
}

struct offcut_summary offcut_check_summary(const struct offcut_check *check)
{
    const enum offcut_treatment *treatments = check->options->treatments;
    struct offcut_summary summary = { 0 };
    for (enum offcut_rule rule = 0; rule < OFFCUT_RULE_COUNT; rule++)
        *(treatments[rule] == OFFCUT_IGNORE ? &summary.ignored
                                            : &summary.counts[offcut_check_severity(check, rule)]) +=
            check->tally[rule];
    bool has_gaps = check->tally[OFFCUT_RULE_NOT_EXAMINED] != 0;
    summary.outcome = summary.counts[OFFCUT_ERROR] ? OFFCUT_FAILED
                      : has_gaps                   ? OFFCUT_INCOMPLETE
                                                   : OFFCUT_PASSED;
    summary.is_success =
        !summary.counts[OFFCUT_ERROR] && (!has_gaps || treatments[OFFCUT_RULE_NOT_EXAMINED] == OFFCUT_IGNORE);
    return summary;
}

bool offcut_check_ok(const struct offcut_check *check, struct offcut_error *err)
{
    if (check->failed)
        *err = check->failure;
    return !check->failed;
}

void offcut_check_free(struct offcut_check *check)
{
    free(check->files);
    free(check->images);
    free(check->kernels);
    free(check->findings);
    free(check->modules);
    free(check->facts);
    offcut_set_free(&check->texts);
    offcut_set_free(&check->names);
    offcut_set_free(&check->groups);
    *check = (struct offcut_check){ .options = check->options };
}

bool offcut_check_wants_image(const struct offcut_check *check, const struct offcut_image *image)
{
    const struct offcut_targets *gpus = &check->options->gpus;
    for (size_t i = 0; i < gpus->count; i++) {
        struct offcut_target gpu = gpus->items[i];
        gpu.nvidia.real = gpu.nvidia.ptx = true;
        if (image->has_target && offcut_target_selects(&gpu, &image->target))
            return true;
    }
    return gpus->count == 0;
}

struct offcut_location offcut_check_copy_location(struct offcut_check *check, const struct offcut_check *from,
                                                  struct offcut_location location)
{
    const char **texts[] = { &location.path, &location.member, &location.target };
    for (size_t i = 0; i < OFFCUT_COUNT(texts); i++)
        *texts[i] = offcut_check_keep_text(check, *texts[i]);
    if (location.name != OFFCUT_NONE)
        location.name =
            offcut_check_intern(check, &check->names, offcut_span_of(offcut_check_name(from, location.name)));
    return location;
}
