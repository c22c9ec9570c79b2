/* Late-bound values. A few values change with every edit or output name, yet only pass through the
 * compiler into the object: the compilation unit's ID, and the checksums of source files in debug
 * information. A part holds a placeholder for each, so that it stays a cache hit, and the real values are put
 * into the compiled object. */
#ifndef OFFCUT_SPLIT_PATCH_H
#define OFFCUT_SPLIT_PATCH_H

#include "base/buf.h"

enum { OFFCUT_PATCH_SIZE = 16, OFFCUT_PATCH_TAG_SIZE = 8 };

/* Every placeholder is this mark and a tag, so one search finds them all. */
#define OFFCUT_PATCH_MARK "Q0FFCUT_"

struct offcut_patch {
    char tag[OFFCUT_PATCH_TAG_SIZE];
    char value[OFFCUT_PATCH_SIZE];
};

/* A list of patches is a buffer of these structs. */
void offcut_patches_apply(const struct offcut_buf *patches, char *object, size_t size);

#endif
