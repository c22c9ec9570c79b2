/* Stock ptxas on a whole module: cached by the PTX, and on as many threads as there are spare job tokens. */
#ifndef OFFCUT_DRIVER_PTXAS_H
#define OFFCUT_DRIVER_PTXAS_H

#include "driver/toolkit.h"

struct offcut_ptxas {
    /* Set by the owner, with the rest zero. */
    struct offcut_toolkit *toolkit;
    const struct offcut_strv *argv, *env; /* `env` may be NULL */
    struct offcut_span ptx;
    const char *input;     /* where to write that; NULL if it is there already */
    const char *output;    /* NULL if the command only checks */
    struct offcut_span id; /* the module's, which only passes through in names; empty if `input` is set */

    struct offcut_action action; /* its first file is the cubin, which need not be at `output` */
    struct offcut_buf times;     /* manifest items for the source files whose times the cubin records */
    struct offcut_strv all_env;
    unsigned sharers;
};

/* An argument with which ptxas reads or writes further files, so that it cannot be cached; else NULL. */
const char *offcut_ptxas_refused(const struct offcut_strv *argv);
/* As offcut_action_add(). `folder` holds its files, and ends in '/'. */
struct offcut_job *offcut_ptxas_add(struct offcut_ptxas *ptxas, struct offcut_build *build,
                                    const char *folder);

#endif
