/* Settings for glibc's malloc() that make a compiler's tools faster. They change no result. */
#ifndef OFFCUT_DRIVER_HEAP_H
#define OFFCUT_DRIVER_HEAP_H

#include "base/strv.h"

enum offcut_heap {
    /* Built a page at a time, as clang's is. With huge pages that takes a fraction of the faults, and up to a
       tenth less time. glibc asks for them from 2.35 on, where /sys is mounted. They are not for a short run
       with a large heap, such as cudafe++'s: a virtual machine may have given its free huge pages back to the
       host, and fetching them then nearly doubles the time. */
    OFFCUT_HEAP_GROWING,
    /* Mostly freed after each kernel, as that of ptxas is. If glibc keeps it, that saves up to an eighth. */
    OFFCUT_HEAP_REUSED,
};

/* The variable to add to the tool's environment; an empty list if the user has set it. */
const struct offcut_strv *offcut_heap_env(enum offcut_heap heap);

#endif
