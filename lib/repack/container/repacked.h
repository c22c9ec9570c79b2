/* What repacking makes of one container. */
#ifndef OFFCUT_REPACK_CONTAINER_REPACKED_H
#define OFFCUT_REPACK_CONTAINER_REPACKED_H

#include "base/buf.h"

/* Stands for the name and the unpacked bytes of every entry, in order. */
struct offcut_fingerprint {
    unsigned char bytes[16];
};

struct offcut_repacked {
    bool changed; /* if not, only `traits` is set */
    struct offcut_buf bytes;
    struct offcut_fingerprint fingerprint; /* taken before the entries were packed */
    unsigned traits;
};

#endif
