#include "driver/heap.h"

#include <stdlib.h>

#define VARIABLE "GLIBC_TUNABLES"

const struct offcut_strv *offcut_heap_env(enum offcut_heap heap)
{
    static char growing[] = VARIABLE "=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=33554432";
    static char reused[] = VARIABLE "=glibc.malloc.top_pad=67108864:glibc.malloc.trim_threshold=1073741824"
                                    ":glibc.malloc.mmap_threshold=33554432";
    static char *items[][2] = { [OFFCUT_HEAP_GROWING] = { growing }, [OFFCUT_HEAP_REUSED] = { reused } };
    static const struct offcut_strv settings[] = { { .items = items[0], .count = 1 },
                                                   { .items = items[1], .count = 1 } },
                                    none;
    return getenv(VARIABLE) ? &none : &settings[heap];
}
