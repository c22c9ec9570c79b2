/* How far the result of a front end is known not to depend on where its files are, and on how they are laid
 * out. Zero-initialised, it may depend on all of that. */
#ifndef OFFCUT_CACHE_INPUTS_PORTABILITY_H
#define OFFCUT_CACHE_INPUTS_PORTABILITY_H

#include "cache/inputs/roots.h"

struct offcut_portability {
    struct offcut_roots roots; /* their paths can reach the result only through the source, or as below */
    bool has_debug_info;       /* it names the roots, unless a prefix map renames them */
    size_t unrecorded_roots;   /* so many of the last are not in it */
    bool ignores_folder;       /* the working folder's, unless that is a root */

    bool ignores_comments;  /* and spacing, but for what follows */
    bool warns_of_layout;   /* see source_tokens.h */
    bool records_positions; /* of tokens */

    bool names_lambdas_by_position; /* see reach.h */
    bool maps_miss_lambdas;         /* no prefix map renames the path in such a name */

    const char *obstacle; /* for the report: an option that ties the result to its paths, or NULL */
};

#endif
