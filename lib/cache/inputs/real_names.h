/* One name for each folder entry, however a path spells the way to it: the real path of its folder, and its
 * own name, which may be a link. Folders are resolved once. */
#ifndef OFFCUT_CACHE_INPUTS_REAL_NAMES_H
#define OFFCUT_CACHE_INPUTS_REAL_NAMES_H

#include "base/buf.h"
#include "base/map.h"

struct offcut_real_names {
    void (*pass)(void *owner, const char *name);
    void *owner;

    struct offcut_set spellings;
    struct offcut_strv folders; /* one for each spelling */
};

/* `pass` is told of each entry on the way to a folder, the first time that it is passed. */
struct offcut_real_names offcut_real_names_in(struct offcut_arena *arena,
                                              void (*pass)(void *owner, const char *name), void *owner);
/* Replaces *out by the name of what `path` leads to, and returns that. */
const char *offcut_real_name(struct offcut_real_names *names, const char *path, struct offcut_buf *out);

#endif
