/* The places where a preprocessor may look for headers. The compiler does not report failed look-ups, so they
 * are worked out: every header name in any file is tried in every search folder, and a quoted one also beside
 * the file that names it. */
#ifndef OFFCUT_CACHE_INPUTS_HEADER_SEARCH_H
#define OFFCUT_CACHE_INPUTS_HEADER_SEARCH_H

#include "cache/inputs/inputs.h"
#include "cache/inputs/scan.h"

struct offcut_header_search {
    const struct offcut_inputs *inputs;
    bool (*visit)(void *owner, const char *path);
    void *owner;
    /* The owner may set this. It hears of each path that is tried, whose first `dir_size` bytes are the
     * folder. */
    void (*hear)(void *owner, const char *path, size_t dir_size);

    /* The first construct whose inputs cannot be known; empty text if there was none. */
    struct offcut_error obstacle;
    struct offcut_set computed_dirs; /* of files with a computed include */
    struct offcut_set wrappers;      /* see scan.h */

    struct offcut_set names; /* to try in every search folder */
    size_t names_tried;
    struct offcut_set present, absent;
    struct offcut_buf path;
};

/* `visit` is called once for each place, and says whether anything is there. */
struct offcut_header_search offcut_header_search_in(struct offcut_arena *arena,
                                                    const struct offcut_inputs *inputs,
                                                    bool (*visit)(void *owner, const char *path),
                                                    void *owner);
/* Tries one name in one folder, which is "" or ends in '/'. */
void offcut_header_search_try(struct offcut_header_search *search, struct offcut_span dir, const char *name);
/* Takes the names that the file at `path` mentions. */
void offcut_header_search_take_scan(struct offcut_header_search *search, const char *path,
                                    const struct offcut_scan *scan);
/* The same from its text, with the wrappers of __has_include that are known by now. */
void offcut_header_search_take_text(struct offcut_header_search *search, const char *path,
                                    struct offcut_span text);
/* Takes the forced includes and the macros. */
void offcut_header_search_take_command(struct offcut_header_search *search);
/* Takes a name that "#include MACRO" may have had. */
void offcut_header_search_take_computed(struct offcut_header_search *search, const char *name);
/* Takes each name by which "#include MACRO" can have reached one of these files. */
void offcut_header_search_take_found(struct offcut_header_search *search, const struct offcut_strv *files);
/* Tries the names that were taken since the last call. */
void offcut_header_search_run(struct offcut_header_search *search);

#endif
