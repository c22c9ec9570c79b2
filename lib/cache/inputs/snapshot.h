/* What was at each path before a front end ran. A result is stored only if all that it depends on is the same
 * afterwards, by inode and by the file system's own times, so that no clock has to agree with another.
 * Safe to use from threads. */
#ifndef OFFCUT_CACHE_INPUTS_SNAPSHOT_H
#define OFFCUT_CACHE_INPUTS_SNAPSHOT_H

#include "cache/inputs/files.h"
#include "cache/inputs/inputs.h"
#include "cache/inputs/real_names.h"
#include "cache/store.h"

struct offcut_snapshot {
    struct offcut_files *files;
    struct offcut_store *store;
    pthread_mutex_t lock;
    struct offcut_real_names names;
    struct offcut_set paths;          /* by those names */
    struct offcut_path_state *states; /* one for each path */
    size_t capacity;
    struct offcut_set taken; /* the commands whose inputs are in it */
};

/* Borrows both, and lives in the arena of `files`. */
void offcut_snapshot_open(struct offcut_snapshot *snapshot, struct offcut_files *files,
                          struct offcut_store *store);

/* Before a front end runs: adds every place that it can be foreseen to look at. */
void offcut_snapshot_take(struct offcut_snapshot *snapshot, const struct offcut_inputs *inputs,
                          const char *source);

/* One round of comparisons afterwards. */
struct offcut_recheck {
    struct offcut_snapshot *snapshot;
    struct offcut_real_names names;
    struct offcut_buf name;
    struct offcut_set unforeseen;
    struct offcut_error changed; /* the first change; empty text if there was none */
};

/* *recheck must not move. */
void offcut_recheck_open(struct offcut_recheck *recheck, struct offcut_snapshot *snapshot);
/* Compares a path and the folders on the way to it, and says what is there now. */
enum offcut_path_kind offcut_recheck_path(struct offcut_recheck *recheck, const char *path,
                                          struct offcut_stamp *stamp);
/* Fails if a path has changed or was not in the snapshot. Later snapshots will have those.
 */
bool offcut_recheck_close(struct offcut_recheck *recheck, struct offcut_error *err);

#endif
