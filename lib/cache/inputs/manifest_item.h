/* The format of a manifest: a record (cache/record.h) of items, each a kind, a path (roots.h) and more
 * numbers and bytes. For manifest.c and manifest_check.c. */
#ifndef OFFCUT_CACHE_INPUTS_MANIFEST_ITEM_H
#define OFFCUT_CACHE_INPUTS_MANIFEST_ITEM_H

#include "cache/inputs/files.h"
#include "cache/inputs/roots.h"
#include "cache/record.h"

/* After the values of offcut_path_kind, which stand for a place that was only looked at. */
enum offcut_item_kind {
    OFFCUT_ITEM_READ = OFFCUT_PATH_FILE + 1,
    OFFCUT_ITEM_OWN,          /* read, and no system header */
    OFFCUT_ITEM_TIMED,        /* the output has the time and the size in its stamp */
    OFFCUT_ITEM_TIE,          /* the root `number` is at this path */
    OFFCUT_ITEM_DOUBT,        /* it must be so if __FILE__ puts it into a string, which was not looked into */
    OFFCUT_ITEM_SLIGHT_DOUBT, /* only if a constant expression gets at that: the code has no such string */
    OFFCUT_ITEM_GROUPS,       /* `number` sums up which of the files before are one to "#pragma once" */
};

/* Of a file that was read: what may change. */
enum offcut_leeway { OFFCUT_LEEWAY_NONE, OFFCUT_LEEWAY_COMMENTS, OFFCUT_LEEWAY_POSITIONS };

struct offcut_manifest_item {
    uint64_t kind;
    struct offcut_rooted_path path;
    uint64_t number;           /* see above; of a file that was read, its leeway */
    struct offcut_stamp stamp; /* while it is the same, the file need not be read again */
    struct offcut_file_sum sum;
    struct offcut_digest digest;        /* of an own file */
    struct offcut_source_tokens tokens; /* if there is leeway */
};

static inline bool offcut_item_is_read(const struct offcut_manifest_item *item)
{
    return item->kind == OFFCUT_ITEM_READ || item->kind == OFFCUT_ITEM_OWN;
}

void offcut_item_write(const struct offcut_manifest_item *item, struct offcut_buf *out);
/* False at the end, and after a failure. The path points into the record. */
bool offcut_item_read(struct offcut_record_reader *in, struct offcut_manifest_item *out);

/* Equal contents are not all. "#pragma once" takes two paths for one file if they have one inode or, with
 * GCC, the same contents and time; and GCC reports real paths. So the paths must fall into the same groups.
 */
struct offcut_file_groups {
    bool by_contents;
    struct offcut_set inodes, contents;
    struct offcut_buf numbers;
};

struct offcut_file_groups offcut_file_groups_in(struct offcut_arena *arena, bool by_contents);
void offcut_file_groups_add(struct offcut_file_groups *groups, const struct offcut_stamp *stamp,
                            const struct offcut_file_sum *sum);
uint64_t offcut_file_groups_sum(const struct offcut_file_groups *groups);

#endif
