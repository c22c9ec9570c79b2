/* The headers that -MMD lists. A front end writes one list, and the cache needs the one with system headers,
 * so the other is worked out from the search folders. */
#ifndef OFFCUT_CACHE_INPUTS_OWN_HEADERS_H
#define OFFCUT_CACHE_INPUTS_OWN_HEADERS_H

#include "cache/inputs/files.h"
#include "cache/inputs/inputs.h"

/* Adds those of `all` that are no system headers. False if only the preprocessor can tell. */
bool offcut_own_headers(struct offcut_files *files, const struct offcut_inputs *inputs,
                        const struct offcut_strv *all, struct offcut_set *out);

#endif
