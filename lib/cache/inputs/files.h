/* What is known about the files that compilers read. The host and every architecture read nearly the same
 * headers, so each is hashed and scanned once per command. Safe to use from threads. */
#ifndef OFFCUT_CACHE_INPUTS_FILES_H
#define OFFCUT_CACHE_INPUTS_FILES_H

#include "base/buf.h"
#include "base/hash.h"
#include "cache/inputs/scan.h"
#include "cache/inputs/source_tokens.h"
#include "cache/store.h"

#include <pthread.h>
#include <sys/stat.h>

#define OFFCUT_SECOND UINT64_C(1000000000) /* in the unit of a stamp's times */

/* Changes whenever the file does. The inode change time is in it, which no program can set back. */
struct offcut_stamp {
    uint64_t device, inode, size, modified, changed;
};

struct offcut_stamp offcut_stamp_of(const struct stat *info);
/* All zero if nothing is there. */
struct offcut_stamp offcut_stamp_at(const char *path);
/* Whether its times are whole seconds and under a day old, so that a further edit might not change it. */
bool offcut_stamp_is_vague(const struct offcut_stamp *stamp);
/* For a source file: a vague stamp is made to depend on the contents too. */
struct offcut_stamp offcut_stamp_with_contents(const char *path, const struct stat *info);
bool offcut_stamp_equal(const struct offcut_stamp *a, const struct offcut_stamp *b);
/* A time such that files changed from now on are offcut_stamp_since() it. */
uint64_t offcut_stamp_clock(void);
bool offcut_stamp_since(const struct offcut_stamp *stamp, uint64_t time);

enum offcut_path_kind { OFFCUT_PATH_ABSENT, OFFCUT_PATH_FOLDER, OFFCUT_PATH_FILE };

/* What is at a path. Sets *stamp unless it is absent. */
enum offcut_path_kind offcut_path_look(const char *path, struct offcut_stamp *stamp);

/* XXH3, which is twenty times as fast as a digest. Only accidents cannot fool it, and that is enough for
 * files that come with the toolchain. */
struct offcut_file_sum {
    unsigned char bytes[16];
};

struct offcut_known_file {
    struct offcut_stamp stamp;
    struct offcut_file_sum sum;
    struct offcut_digest digest;
    struct offcut_scan scan;               /* with no wrappers known */
    struct offcut_source_tokens tokens[2]; /* without the layout, and with it */
    unsigned known;                        /* which of these are filled in */
};

struct offcut_files {
    struct offcut_arena *arena;
    pthread_mutex_t lock;
    struct offcut_map index; /* by device and inode */
    struct offcut_known_file **items;
    size_t count, capacity;
    struct offcut_set pinned;
    struct offcut_buf pinned_stamps;
    /* Held for a whole check of a manifest. Two at once would only take turns at each path. */
    pthread_mutex_t check_lock;
    struct offcut_set looked_at;
    struct offcut_buf looks;
    struct offcut_store *store; /* the owner may set it; it then keeps the digests of large files */
    /* The owner may set this too, with the lock. It fills in what is known of a file with that stamp. */
    void (*recall)(void *owner, struct offcut_known_file *file);
    void *recall_owner;
};

/* It lives in the arena, and needs no closing. */
void offcut_files_open(struct offcut_files *files, struct offcut_arena *arena);
/* The file as it is now, with its sum. NULL if it is no readable regular file, or changed while it was read.
 */
const struct offcut_known_file *offcut_files_sum(struct offcut_files *files, const char *path, bool scanned);
/* The same with its digest too. */
const struct offcut_known_file *offcut_files_get(struct offcut_files *files, const char *path, bool scanned);
/* And with `tokens[keeps_layout]`. */
const struct offcut_known_file *offcut_files_tokens(struct offcut_files *files, const char *path,
                                                    bool keeps_layout);
/* Its scan alone, which costs less. */
const struct offcut_scan *offcut_files_scan(struct offcut_files *files, const char *path);
/* What was at a path when this command first asked. The steps of a command check nearly the same paths. */
enum offcut_path_kind offcut_files_look(struct offcut_files *files, const char *path,
                                        struct offcut_stamp *stamp);
/* Notes a file that a key was made from, such as a compiler, before it is read for that. */
void offcut_files_pin(struct offcut_files *files, const char *path);
/* Whether they are all as they were. */
bool offcut_files_pins_hold(struct offcut_files *files);

#endif
