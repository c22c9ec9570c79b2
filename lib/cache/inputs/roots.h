/* The folders that a command names by absolute paths: the source's, those searched for headers, and those
 * that prefix maps rename. Keys and manifests call them by number, so that a result can hit where they are
 * others. Offcut therefore needs no notion of a checkout: any folder may stand in for any other whose files
 * agree. */
#ifndef OFFCUT_CACHE_INPUTS_ROOTS_H
#define OFFCUT_CACHE_INPUTS_ROOTS_H

#include "base/buf.h"
#include "base/map.h"

/* Zero-initialised, it has none. */
struct offcut_roots {
    struct offcut_set dirs;  /* without a '/' at the end */
    struct offcut_strv maps; /* the command's prefix maps, as options */
    const char *source;
};

/* A path, as the deepest root that it lies in and the rest. Roots count from 1; 0 is none. */
struct offcut_rooted_path {
    uint64_t root;
    const char *rest;
};

/* What spells paths out, unless a prefix map renames them. */
enum offcut_path_use { OFFCUT_PATHS_IN_MACROS, OFFCUT_PATHS_IN_DEBUG_INFO };

/* Empty, and in the arena. */
struct offcut_roots offcut_roots_in(struct offcut_arena *arena, const char *source);
/* Passes over a relative path, and one that a string literal would escape. */
void offcut_roots_add(struct offcut_roots *roots, struct offcut_span dir);
/* Adds those of a command of GCC, clang or nvcc's tools. */
void offcut_roots_take_command(struct offcut_roots *roots, const struct offcut_strv *argv);

struct offcut_rooted_path offcut_roots_split(const struct offcut_roots *roots, const char *path);
/* Replaces *out by the path, and returns it. NULL if there is no such root. */
const char *offcut_roots_join(const struct offcut_roots *roots, struct offcut_rooted_path path,
                              struct offcut_buf *out);
/* The word at `index`, with a number for its root if offcut_roots_take_command() finds one there. */
const char *offcut_roots_hide_argument(const struct offcut_roots *roots, const struct offcut_strv *argv,
                                       size_t index);

/* Appends a record of the text, with a number wherever a path starts with a root. */
void offcut_roots_hide(const struct offcut_roots *roots, struct offcut_span text, struct offcut_buf *out);
/* Appends the text of such a record, with these roots in it. False if it is no such record. */
bool offcut_roots_show(const struct offcut_roots *roots, struct offcut_span record, struct offcut_buf *out);

bool offcut_roots_is_renamed(const struct offcut_roots *roots, const char *dir, enum offcut_path_use use);
/* Appends how the folder lies to each map for that use. With the maps' new names, that settles what becomes
 * of each path in it. */
void offcut_roots_describe_renaming(const struct offcut_roots *roots, const char *dir,
                                    enum offcut_path_use use, struct offcut_buf *out);

#endif
