/* A group is a unit of the inventory, as a rule. But code that is shipped as one file for each architecture
 * has that architecture in its path: files whose paths are otherwise equal belong together. */
#include "check/groups.h"

#include "check/gaps.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static size_t length_of_word(const char *text, const char *word)
{
    return strncasecmp(text, word, strlen(word)) == 0 ? strlen(word) : 0;
}

/* Of ":xnack-", "-xnack-" or "_xnack_off", and any more of them. */
static size_t length_of_features(const char *text)
{
    const char *at = text;
    for (size_t name; *at && strchr(":-_", *at) &&
                      (name = length_of_word(at + 1, "xnack") + length_of_word(at + 1, "sramecc")) != 0;) {
        at += 1 + name;
        size_t word = length_of_word(at, "_on") + length_of_word(at, "_off");
        at += word ? word : *at == '+' || *at == '-';
    }
    return (size_t)(at - text);
}

/* Of a name for the target at the start of the text; 0 if there is none. */
static size_t length_of_target(const char *text, const struct offcut_target *target)
{
    if (target->vendor == OFFCUT_VENDOR_AMD) {
        size_t length = length_of_word(text, target->amd.processor);
        return length && !isalnum((unsigned char)text[length]) ? length + length_of_features(text + length)
                                                               : 0;
    }
    static const char *const prefixes[] = { "sm_", "sm", "compute_" };
    for (size_t i = 0; i < OFFCUT_COUNT(prefixes); i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "%s%u", prefixes[i], target->nvidia.number);
        size_t length = length_of_word(text, name);
        length += length && (text[length] == 'a' || text[length] == 'f');
        if (length && !isalnum((unsigned char)text[length]))
            return length;
    }
    return 0;
}

static bool is_one_processor(const struct offcut_image *images, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (strcmp(images[i].target.amd.processor, images->target.amd.processor) != 0 ||
            images[i].target.nvidia.number != images->target.nvidia.number)
            return false;
    return images->has_target;
}

static void add_stem(const struct offcut_image *images, size_t count, struct offcut_buf *out)
{
    bool is_single = is_one_processor(images, count), is_blanked = false;
    for (const char *at = images->location.path; *at;) {
        size_t length = is_single ? length_of_target(at, &images->target) : 0;
        offcut_buf_add(out, length ? "*" : at, 1);
        is_blanked |= length != 0;
        at += length ? length : 1;
    }
    if (!is_blanked) /* so that a file that is named twice is not joined with itself */
        offcut_buf_printf(out, "\n%u", images->file);
}

/* Which input went into which link is not recorded. So the inputs give way to the links' outputs only if one
 * of those has code, and none was left for the driver to make. */
static void settle_inputs(struct offcut_image *images, size_t count, const struct offcut_inventory *inventory)
{
    bool are_linked = false;
    for (size_t i = 0; i < count; i++)
        are_linked |= images[i].role == OFFCUT_ROLE_DEVICE_LINK && !images[i].is_idle;
    for (size_t i = 0; i < inventory->count; i++)
        are_linked &=
            inventory->containers[i].role != OFFCUT_ROLE_DEVICE_LINK || inventory->containers[i].count;
    for (size_t i = 0; !are_linked && i < count; i++)
        if (images[i].role == OFFCUT_ROLE_LINK_INPUT)
            images[i].role = OFFCUT_ROLE_ALONE;
}

void offcut_groups_assign(struct offcut_check *check, size_t first, const struct offcut_inventory *inventory)
{
    if (first == check->image_count)
        return;
    struct offcut_image *images = &check->images[first];
    struct offcut_buf key = { 0 };
    settle_inputs(images, check->image_count - first, inventory);
    add_stem(images, check->image_count - first, &key);
    size_t stem = key.size;
    for (size_t i = 0, number = 0, unit = 0;
         i < check->image_count - first && offcut_check_has(check, !key.failed); i++) {
        const struct offcut_container *container = &inventory->containers[images[i].location.bundle - 1];
        number += i && container->unit != unit;
        unit = container->unit;
        images[i].is_partial = container->is_partial;
        if (offcut_container_is_unplaced(container) || container->error || !images[i].has_target)
            continue;
        offcut_buf_resize(&key, stem);
        offcut_buf_printf(&key, "\n%zu %d", number, (int)images[i].target.vendor);
        images[i].group = offcut_check_intern(check, &check->groups, offcut_buf_span(&key));
    }
    offcut_buf_free(&key);
}

static int by_group(const void *a, const void *b)
{
    const struct offcut_image *x = *(struct offcut_image *const *)a, *y = *(struct offcut_image *const *)b;
    return x->group != y->group ? (x->group > y->group) - (x->group < y->group) : (x > y) - (x < y);
}

void offcut_groups_each(struct offcut_check *check, offcut_group_visitor *visit, void *context)
{
    struct offcut_image **order = calloc(check->image_count + 1, sizeof(struct offcut_image *));
    size_t count = 0;
    if (!order) {
        (void)offcut_check_has(check, false);
        return;
    }
    for (size_t i = 0; i < check->image_count; i++)
        if (check->images[i].group != OFFCUT_NONE)
            order[count++] = &check->images[i];
    qsort(order, count, sizeof(struct offcut_image *), by_group);
    for (size_t start = 0, end = 0; start < count && !check->failed; start = end) {
        while (end < count && order[end]->group == order[start]->group)
            end++;
        visit(check, (struct offcut_group){ &order[start], end - start }, context);
    }
    free(order);
}

struct offcut_location offcut_group_location(struct offcut_group group)
{
    struct offcut_location location = group.images[0]->location;
    location.target = NULL;
    return location;
}
