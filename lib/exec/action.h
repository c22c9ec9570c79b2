/* One run of a program whose inputs are all known, remembered under a key that the caller makes of them. */
#ifndef OFFCUT_EXEC_ACTION_H
#define OFFCUT_EXEC_ACTION_H

#include "launch/launch.h"

enum { OFFCUT_MEMO_FILES = 5 };

/* Zero-initialise to start. */
struct offcut_memo {
    struct offcut_digest key;
    struct offcut_buf out, log;
    struct offcut_buf files[OFFCUT_MEMO_FILES]; /* what the program wrote */
};

struct offcut_memo_run {
    const char *label;
    const struct offcut_strv *argv, *env;
    const char *files[OFFCUT_MEMO_FILES]; /* NULL, or a path; a file that is not written counts as empty */
    const char *folder; /* a scratch folder, ending in '/', to take out of the messages; may be NULL */
    bool log_like_ours;
    bool ignores_write_errors; /* see written.h */
};

/* Adds the arguments, but not the program, to a key. `folder` is taken out of them, as above. */
void offcut_memo_key_arguments(struct offcut_hash *key, const struct offcut_strv *argv, const char *folder);

/* Ends the key and fills *memo from the cache. */
bool offcut_memo_look_up(struct offcut_launch *launch, struct offcut_hash *key, struct offcut_memo *memo);
/* The same, counted as one of the launch's steps. */
bool offcut_memo_look_up_step(struct offcut_launch *launch, struct offcut_hash *key,
                              struct offcut_memo *memo);
/* For tasks: fills *memo by running the program. If that fails, *err quotes it, with OFFCUT_ETOOL. */
bool offcut_memo_run(struct offcut_launch *launch, const struct offcut_memo_run *run,
                     struct offcut_memo *memo, struct offcut_error *err);
void offcut_memo_store(struct offcut_launch *launch, const struct offcut_memo *memo);
/* Leaves an empty memo that can be used again. */
void offcut_memo_free(struct offcut_memo *memo);

/* Gives up because of `err`: for a failed job if a program is to blame, else for a system error. */
bool offcut_memo_give_up(struct offcut_launch *launch, const struct offcut_error *err);
/* For failures that would be worked around: gives up if the machine is to blame (see offcut_starved()).
 * Returns false. */
bool offcut_memo_give_up_if_starved(struct offcut_launch *launch, const struct offcut_error *err);

#endif
