/* clang builds its heap a page at a time. With huge pages it takes a fraction of the faults, and about a
 * tenth less time. A C library or a kernel that has none ignores the request. */
#ifndef OFFCUT_DRIVER_CLANG_HEAP_H
#define OFFCUT_DRIVER_CLANG_HEAP_H

#include "base/strv.h"

#include <stdlib.h>

/* Adds the settings to a compiler's environment, unless the user has some. */
static inline void offcut_heap_add_settings(struct offcut_strv *env)
{
    if (!getenv("GLIBC_TUNABLES"))
        offcut_strv_add(env, "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=33554432");
}

#endif
