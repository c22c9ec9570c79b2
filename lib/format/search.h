/* Finds containers that lie among other data, as in libraries that load their code by themselves. */
#ifndef OFFCUT_FORMAT_SEARCH_H
#define OFFCUT_FORMAT_SEARCH_H

#include "base/bytes.h"

/* Zero-initialise to start, and keep it for a whole file. */
struct offcut_container_search {
    unsigned misses;
};

/* The first container in `bytes`, or an empty span. A magic counts only if the headers behind it are sound,
 * for programs that read such files hold the magics too. Nothing is unpacked. */
struct offcut_span offcut_container_search_next(struct offcut_container_search *search,
                                                struct offcut_span bytes);

#endif
