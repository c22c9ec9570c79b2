/* The host registers one list of kernels for a bundle, and passes one layout of arguments, whichever image is
 * loaded. */

#include "check/consistency.h"

#include "check/groups.h"

#include <stdlib.h>

struct copy {
    const struct offcut_checked_kernel *kernel;
    const char *target;
};

static int by_name(const void *a, const void *b)
{
    const struct offcut_checked_kernel *x = ((const struct copy *)a)->kernel,
                                       *y = ((const struct copy *)b)->kernel;
    return x->name != y->name ? (x->name > y->name) - (x->name < y->name) : (x > y) - (x < y);
}

static bool has_target(const struct copy *copies, size_t count, const char *target)
{
    for (size_t i = 0; i < count; i++)
        if (copies[i].target == target)
            return true;
    return false;
}

static void check_presence(struct offcut_check *check, struct offcut_group group, const struct copy *copies,
                           size_t count)
{
    for (size_t i = 0; i < group.count; i++) {
        struct offcut_location location = group.images[i]->location;
        if (!group.images[i]->examined || has_target(copies, count, location.target))
            continue;
        location.name = copies->kernel->name;
        offcut_check_report(check, OFFCUT_RULE_MISSING_KERNEL, location, "%s has it%s", copies->target,
                            count > 1 ? ", among others" : "");
    }
}

static void check_layouts(struct offcut_check *check, const struct copy *copies, size_t count)
{
    const struct copy *first = NULL;
    for (const struct copy *copy = copies; copy < copies + count; copy++) {
        const char *layout = copy->kernel->arguments;
        first = first || !layout ? first : copy;
        if (!layout || layout == first->kernel->arguments)
            continue;
        offcut_check_report(check, OFFCUT_RULE_ARGUMENT_LAYOUT,
                            offcut_check_kernel_location(check, copy->kernel),
                            "its arguments are (%.300s), and (%.300s) on %s", layout,
                            first->kernel->arguments, first->target);
    }
}

/* Files for one architecture each may be made to differ, as tuned libraries are. */
static bool are_from_one_file(const struct offcut_image *a, const struct offcut_image *b)
{
    return a->file == b->file &&
           (a->role != OFFCUT_ROLE_EMBEDDED || a->location.bundle == b->location.bundle);
}

static void compare_images(struct offcut_check *check, struct offcut_group group, void *unused)
{
    (void)unused;
    size_t total = 0, examined = 0, count = 0;
    for (size_t i = 0; i < group.count; i++) {
        if (!are_from_one_file(group.images[i], group.images[0]))
            return;
        total += group.images[i]->kernel_count;
        examined += group.images[i]->examined;
    }
    struct copy *copies = calloc(total + 1, sizeof *copies);
    if (!copies) {
        (void)offcut_check_has(check, false);
        return;
    }
    for (size_t i = 0; i < group.count; i++)
        for (size_t k = 0; group.images[i]->examined && k < group.images[i]->kernel_count; k++)
            copies[count++] = (struct copy){ &check->kernels[group.images[i]->first_kernel + k],
                                             group.images[i]->location.target };
    qsort(copies, count, sizeof *copies, by_name);
    for (size_t start = 0, end = 0; start < count && !check->failed; start = end) {
        size_t images = 0;
        for (; end < count && copies[end].kernel->name == copies[start].kernel->name; end++)
            images += end == start || copies[end].kernel->image != copies[end - 1].kernel->image;
        if (images < examined)
            check_presence(check, group, &copies[start], end - start);
        check_layouts(check, &copies[start], end - start);
    }
    free(copies);
}

void offcut_check_consistency(struct offcut_check *check)
{
    offcut_groups_each(check, compare_images, NULL);
}
