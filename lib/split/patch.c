#include "split/patch.h"

void offcut_patches_apply(const struct offcut_buf *patches, char *object, size_t size)
{
    const size_t mark_size = strlen(OFFCUT_PATCH_MARK);
    const struct offcut_patch *list = (const struct offcut_patch *)(const void *)patches->data;
    size_t count = patches->size / sizeof *list;
    for (size_t at = 0; count && at + OFFCUT_PATCH_SIZE <= size; at++) {
        char *found = memmem(object + at, size - at - OFFCUT_PATCH_TAG_SIZE, OFFCUT_PATCH_MARK, mark_size);
        if (!found)
            return;
        at = (size_t)(found - object);
        for (size_t i = 0; i < count; i++) {
            if (memcmp(found + mark_size, list[i].tag, sizeof list[i].tag) == 0) {
                memcpy(found, list[i].value, sizeof list[i].value);
                break;
            }
        }
    }
}
