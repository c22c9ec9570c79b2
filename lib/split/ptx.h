/* Cuts a PTX module into parts that ptxas takes one by one, and that offcut_ptx_join() puts together again.
 */
#ifndef OFFCUT_SPLIT_PTX_H
#define OFFCUT_SPLIT_PTX_H

#include "ptx/module.h"
#include "split/partition.h"

struct offcut_ptx_split {
    struct offcut_ptx ptx;
    struct offcut_graph graph; /* a node per item; a name's first item stands for it */
    struct offcut_partition partition;
    struct offcut_search search;
    uint32_t dynamic_shared; /* the node that every part declares, or OFFCUT_NONE */
    uint32_t *chosen;        /* room for a part's items */
};

/* Borrows `path`, which is for messages, and `text`. With `parts` 0 the cost model chooses. *split must not
 * move, and is closed after a failure too. */
bool offcut_ptx_split_open(const char *path, struct offcut_span text, uint32_t parts,
                           struct offcut_ptx_split *split, struct offcut_error *err);
/* Appends the part's text to *out. */
bool offcut_ptx_split_part(struct offcut_ptx_split *split, uint32_t part, struct offcut_buf *out,
                           struct offcut_error *err);
void offcut_ptx_split_close(struct offcut_ptx_split *split);

#endif
