/* The proof that a front end would do the same again: every file that it read, with its digest, and every
 * place where it may have looked for a header, with what was there. The second list is what catches a new
 * header that shadows an old one, and a __has_include that flips. Paths start at the command's roots, so a
 * manifest can hold in another checkout or on another machine. */
#ifndef OFFCUT_CACHE_INPUTS_MANIFEST_H
#define OFFCUT_CACHE_INPUTS_MANIFEST_H

#include "cache/inputs/portability.h"
#include "cache/inputs/reach.h"
#include "cache/inputs/snapshot.h"

/* What a front end has said about its run. */
struct offcut_reported {
    const struct offcut_strv *files; /* that it read */
    /* If it reports loosely: the names that it sought in the search folders, and the paths that it tried
     * beside the including files. */
    const struct offcut_strv *names, *paths;
    uint64_t started;                 /* see offcut_stamp_clock() */
    const struct offcut_reach *reach; /* of the roots; NULL if its preprocessed text was not seen */
    bool strings_were_seen;           /* its unoptimised code was searched for the roots */
};

/* Needs a snapshot from before the run. Fails, saying why, if the step must not be cached. */
bool offcut_manifest_make(struct offcut_snapshot *snapshot, const struct offcut_inputs *inputs,
                          const struct offcut_portability *portability,
                          const struct offcut_reported *reported, struct offcut_buf *out,
                          struct offcut_error *err);
/* Adds the modification time and the size of a file, or its absence, for an output that records them. */
void offcut_manifest_add_time(const char *path, struct offcut_buf *manifest);
/* Adds that a root must stay where it is, for an output that names it. */
void offcut_manifest_tie(const struct offcut_roots *roots, size_t index, struct offcut_buf *manifest);

/* These three append a changed copy. In the first no token may move if `records_positions` is set, and a file
 * that the messages mention may not change at all, for they quote it. */
void offcut_manifest_tighten(struct offcut_span manifest, struct offcut_span messages, bool records_positions,
                             struct offcut_buf *out);
/* Without what is true only on this machine. */
void offcut_manifest_for_others(struct offcut_span manifest, struct offcut_buf *out);
/* The few items that tell versions of a unit apart: its own files, and the ties of its roots. */
void offcut_manifest_summarise(struct offcut_span manifest, struct offcut_buf *out);

/* Whether, in another checkout, only the preprocessor could tell if it holds. */
bool offcut_manifest_has_doubts(struct offcut_span manifest);

enum offcut_manifest_verdict {
    OFFCUT_MANIFEST_FAILS,
    OFFCUT_MANIFEST_HOLDS,
    OFFCUT_MANIFEST_IN_DOUBT, /* tokens or roots have moved: check again with `reach` */
};

struct offcut_manifest_check {
    /* Set by the owner. */
    struct offcut_files *files;
    const struct offcut_inputs *inputs;
    const struct offcut_portability *portability;
    const struct offcut_reach *reach; /* NULL, or from a run of the preprocessor after an earlier check */

    struct offcut_buf renewed; /* with `reach`: the manifest of the files as they are now */
    struct offcut_error why;   /* unless it holds */
    bool is_for_elsewhere;     /* it fails because a root has moved */
};

enum offcut_manifest_verdict offcut_manifest_check(struct offcut_manifest_check *check,
                                                   struct offcut_span manifest);
/* For one that has nothing but times. */
bool offcut_manifest_holds(struct offcut_files *files, struct offcut_span manifest);

#endif
