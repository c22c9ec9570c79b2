/* A compiled part: a relocatable AMD GPU object. */
#ifndef OFFCUT_FORMAT_AMD_PART_H
#define OFFCUT_FORMAT_AMD_PART_H

#include "base/map.h"

/* What the parts of one code object define for each other and need of each other. The sets live in an arena.
 */
struct offcut_part_links {
    struct offcut_set functions, undefined;
};

/* Readies a part for linking with others, in place, and adds its symbols to *links. A part is compiled inside
 * an empty HIP file, for which clang 19 and later define a unit ID with no digits, "__hip_cuid_"; that symbol
 * is taken out. */
bool offcut_part_prepare(char *object, size_t size, struct offcut_part_links *links,
                         struct offcut_error *err);

/* Fails if a part uses a function of another. The linker would accept that, and the kernel would declare too
 * few registers. The splitter sees every call in the IR, but not one from inline assembly or a later pass. */
bool offcut_part_links_check(const struct offcut_part_links *links, struct offcut_error *err);

/* Whether none of `kernels` makes an indirect call, and none of `functions` is left. False if in doubt. */
bool offcut_part_is_direct(struct offcut_span object, const struct offcut_set *kernels,
                           const struct offcut_set *functions);

#endif
