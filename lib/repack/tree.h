/* The files of a staged tree that hold device code, to be repacked where they lie. */
#ifndef OFFCUT_REPACK_TREE_H
#define OFFCUT_REPACK_TREE_H

#include "repack/options.h"

#include <stdint.h>
#include <sys/types.h>

struct offcut_tree_file {
    struct offcut_strv names; /* more than one if the tree has hard links to it */
    dev_t device;
    ino_t inode;
};

/* Zero-initialise to start. */
struct offcut_tree {
    struct offcut_tree_file *files;
    size_t count, capacity;
    struct offcut_strv warnings; /* a line for each other file that may have device code, with its path */
};

/* Adds the files with device code at or below `path`, in the order of their names, but for those that the
 * options exclude. Wheels count by what is in them. If `path` itself is a packed file it is added too, to be
 * refused. Of symbolic links, only `path` itself is followed. */
bool offcut_tree_add(struct offcut_tree *tree, const char *path, const struct offcut_repack_options *options,
                     struct offcut_error *err);
/* After the file of the first name was replaced, makes the other names links to the new one. */
bool offcut_tree_relink(const struct offcut_tree_file *file, struct offcut_error *err);
void offcut_tree_free(struct offcut_tree *tree);

#endif
