/* Reads a source file for what a dependency list leaves out: the headers that it looks for, found or not, and
 * anything that makes its meaning depend on more than files. Conditionals are ignored, so the answer covers
 * every branch. */
#ifndef OFFCUT_CACHE_INPUTS_SCAN_H
#define OFFCUT_CACHE_INPUTS_SCAN_H

#include "base/map.h"

struct offcut_scan {
    struct offcut_strv headers;   /* each with its opening '<' or '"' */
    struct offcut_strv wrappers;  /* macros defined here that hand their argument to __has_include */
    struct offcut_strv guesses;   /* what looks like a header's name in a macro or a computed include */
    struct offcut_strv aliases;   /* "NAME=TEXT" for each macro that stands for one word or path */
    bool has_absolute_path;       /* in #include, #if or #define */
    uint64_t directive_words[32]; /* a Bloom filter of the words in #if and #define lines */
    bool computed_include;        /* #include MACRO */
    bool uses_clock;              /* __DATE__ or __TIME__ */
    const char *untrackable;      /* a construct whose inputs cannot be known, or NULL */
};

/* Empty, and in the arena. */
struct offcut_scan offcut_scan_in(struct offcut_arena *arena);
/* Adds to *out. `wrappers` are the macros already known to stand for __has_include; it may be NULL. */
void offcut_scan_source(struct offcut_span text, const struct offcut_set *wrappers, struct offcut_scan *out);
/* False if knowing these wrappers would not change the scan. */
bool offcut_scan_may_use(const struct offcut_scan *scan, const struct offcut_strv *wrappers);

/* Whether the text holds the assembler's .incbin or .include, which read files that no depfile lists. */
bool offcut_scan_mentions_file_directive(struct offcut_span text);

#endif
