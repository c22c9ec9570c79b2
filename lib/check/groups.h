/* A group is what the runtime chooses from for one source file: the images of a bundle, as a rule. */
#ifndef OFFCUT_CHECK_GROUPS_H
#define OFFCUT_CHECK_GROUPS_H

#include "check/check.h"

/* Sets the group of the latest file's images, which start at `first`, and settles their roles. */
void offcut_groups_assign(struct offcut_check *check, size_t first, const struct offcut_inventory *inventory);

struct offcut_group {
    struct offcut_image *const *images; /* in the order in which they were read */
    size_t count;
};

typedef void offcut_group_visitor(struct offcut_check *check, struct offcut_group group, void *context);
void offcut_groups_each(struct offcut_check *check, offcut_group_visitor *visit, void *context);
/* The location of the group's first container. */
struct offcut_location offcut_group_location(struct offcut_group group);

#endif
