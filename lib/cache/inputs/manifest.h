/* The proof that a front end would do the same again: every file that it read, with its digest, and every
 * place where it may have looked for a header, with what was there. The second list is what catches a new
 * header that shadows an old one, and a __has_include that flips. */
#ifndef OFFCUT_CACHE_INPUTS_MANIFEST_H
#define OFFCUT_CACHE_INPUTS_MANIFEST_H

#include "cache/inputs/snapshot.h"

/* What a front end has said about its run. */
struct offcut_reported {
    const struct offcut_strv *files; /* that it read */
    /* If it reports loosely: the names that it sought in the search folders, and the paths that it tried
     * beside the including files. */
    const struct offcut_strv *names, *paths;
    uint64_t started; /* see offcut_stamp_clock() */
};

/* Needs a snapshot from before the run. Fails, saying why, if the step must not be cached. */
bool offcut_manifest_make(struct offcut_snapshot *snapshot, const struct offcut_inputs *inputs,
                          const struct offcut_reported *reported, struct offcut_buf *out,
                          struct offcut_error *err);
/* Adds the modification time and the size of a file, or its absence, for an output that records them. */
void offcut_manifest_add_time(const char *path, struct offcut_buf *manifest);
/* Whether the file system still agrees with it. */
bool offcut_manifest_holds(struct offcut_files *files, struct offcut_span manifest);

#endif
