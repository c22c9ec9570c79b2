/* The order in which cicc writes a module's symbols, as its lowered code shows it. ptxas lays out its
 * constant banks and address slots by that order. */
#ifndef OFFCUT_PTX_RANKS_H
#define OFFCUT_PTX_RANKS_H

#include "ptx/module.h"

/* It lives in an arena. */
struct offcut_ptx_ranks {
    struct offcut_set names;   /* of variables and functions */
    struct offcut_set strings; /* hashes of those that functions use, and names of extern variables */
    struct offcut_map
        objects; /* a hash of a nameless object's text and a count of those before it, to its name's rank */
};

struct offcut_ptx_ranks offcut_ptx_ranks_in(struct offcut_arena *arena);
/* Each gives the next rank, unless there is one already. */
void offcut_ptx_rank_name(struct offcut_ptx_ranks *ranks, struct offcut_span name);
void offcut_ptx_rank_string(struct offcut_ptx_ranks *ranks, struct offcut_span text);
/* A variable that is only declared stands among the strings, where it is first used. */
void offcut_ptx_rank_extern(struct offcut_ptx_ranks *ranks, struct offcut_span name);
/* Of an array such as __func__, which PTX calls __unnamed_N. `name` has a rank. */
void offcut_ptx_rank_nameless(struct offcut_ptx_ranks *ranks, struct offcut_span text,
                              struct offcut_span name);
/* Whether exactly one nameless object has this text. */
bool offcut_ptx_rank_identifies(const struct offcut_ptx_ranks *ranks, struct offcut_span text);

/* These are OFFCUT_NONE for what has no rank. Strings rank after all names. */
uint32_t offcut_ptx_rank_of_name(const struct offcut_ptx_ranks *ranks, struct offcut_span name);
uint32_t offcut_ptx_rank_of_string(const struct offcut_ptx_ranks *ranks, struct offcut_span text);
uint32_t offcut_ptx_rank_of_nameless(const struct offcut_ptx_ranks *ranks, struct offcut_span text,
                                     uint32_t earlier);

/* Appends the initialiser of an array of bytes; nothing for any other variable. */
void offcut_ptx_add_bytes(const struct offcut_ptx_item *variable, struct offcut_buf *out);

#endif
