/* Stock ptxas on a whole module: cached by the PTX, and on as many threads as there are spare job tokens. */
#ifndef OFFCUT_DRIVER_PTXAS_H
#define OFFCUT_DRIVER_PTXAS_H

#include "exec/action.h"

struct offcut_ptxas {
    const struct offcut_strv *job, *env; /* the plan's; `env` may be NULL */
    const char *input, *output;          /* two of its arguments: the PTX, and the cubin or NULL */
    struct offcut_span ptx;              /* what `input` already holds */
    struct offcut_digest identity;       /* of the program; see identity.h */
    unsigned release;                    /* see toolkit.h */
    struct offcut_buf *times; /* gets manifest items for the source files whose times the cubin records */
    unsigned sharers;         /* how many runs of this launch, this one included, have yet to start */
};

/* An argument with which the job reads or writes further files, so that it cannot be cached; else NULL. */
const char *offcut_ptxas_refused(const struct offcut_strv *job);

/* For tasks: the cubin becomes result->files[0]; the file `output` need not exist afterwards. Gives up on
 * failure. Free *result in either case. */
bool offcut_ptxas_run(struct offcut_launch *launch, const struct offcut_ptxas *ptxas,
                      struct offcut_memo *result);

#endif
