/* What the local cache holds about preambles. A preamble is known by its front end's flags and its
 * directives. Entries are read, changed and written with no lock: a lost change costs only time. */
#ifndef OFFCUT_DRIVER_CLANG_PREAMBLE_CATALOG_H
#define OFFCUT_DRIVER_CLANG_PREAMBLE_CATALOG_H

#include "driver/clang/preamble/front_end.h"

/* Compiles that could have used a preamble, while the project's headers in it stayed the same. They count
 * also if they reach those headers by other paths, and so need a preamble of their own. */
struct offcut_demand {
    uint64_t count;
    uint64_t source;     /* a checksum of its name, if they all had one source; else 0 */
    uint64_t weight;     /* the bytes in its headers */
    uint64_t refused_at; /* the count when it could not be written; else 0 */
    struct offcut_strv headers;
};

struct offcut_preamble {
    const struct offcut_directive *end;
    const char *path; /* of the precompiled header */
    struct offcut_digest file_key;
    uint64_t weight;
    struct offcut_span manifest, messages;
    struct offcut_span deprecations; /* see deprecations.h */
    struct offcut_strv files;        /* as the real front end lists them */
    struct offcut_strv starts;       /* for each directive, the first of those that it adds; "" for none */
    struct offcut_strv listed;       /* as one that uses the preamble does, where that differs */
    struct offcut_strv respelt; /* how paths begin that clang spells otherwise when it uses the preamble */
    struct offcut_strv unregistered;                                   /* on the host: `shared_variables` */
    struct offcut_strv predefined, pushed, patterns, weak, completers; /* see survey.h and declarations.h */

    /* Its history. */
    uint64_t uses, wasted;     /* the second were followed by the real front end */
    struct offcut_set cleared; /* see suspects.h */
};

struct offcut_digest offcut_preamble_key(const struct offcut_front_end *front_end,
                                         const struct offcut_directive *end);

/* False if there is none, or a header has changed. */
bool offcut_demand_load(const struct offcut_front_end *front_end, const struct offcut_directive *end,
                        struct offcut_demand *out);
void offcut_demand_store(const struct offcut_front_end *front_end, const struct offcut_directive *end,
                         const struct offcut_demand *demand);

/* NULL if there is none that holds for the files as they are now. */
struct offcut_preamble *offcut_preamble_load(const struct offcut_front_end *front_end,
                                             const struct offcut_directive *end);
/* Copies the file at `path` into the cache too. */
bool offcut_preamble_store(const struct offcut_front_end *front_end, struct offcut_preamble *preamble);
void offcut_preamble_store_history(const struct offcut_front_end *front_end,
                                   const struct offcut_preamble *preamble);

#endif
