/* A list of owned strings, usable as an argument vector. */
#ifndef OFFCUT_BASE_STRV_H
#define OFFCUT_BASE_STRV_H

#include "base/arena.h"

/* Zero-initialise to start. Once anything was added, items[count] is NULL. Like offcut_buf, it remembers
 * running out of memory in `failed`. */
struct offcut_strv {
    char **items;
    size_t count, capacity;
    bool failed;
    struct offcut_arena *arena; /* if set, owns the memory; its lists then share their strings */
};

void offcut_strv_add(struct offcut_strv *list, const char *text);
void offcut_strv_add_span(struct offcut_strv *list, struct offcut_span text);
void offcut_strv_printf(struct offcut_strv *list, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
/* Adds each argument, up to a NULL. */
void offcut_strv_add_each(struct offcut_strv *list, ...) __attribute__((sentinel));
void offcut_strv_add_argv(struct offcut_strv *list, char *const argv[]);
void offcut_strv_extend(struct offcut_strv *list, const struct offcut_strv *more);
/* Takes out every item that equals `text`. */
void offcut_strv_remove(struct offcut_strv *list, const char *text);
/* Puts `to` in place of every item that equals `from`. */
void offcut_strv_replace(struct offcut_strv *list, const char *from, const char *to);
/* The same for one item. */
void offcut_strv_set(struct offcut_strv *list, size_t index, const char *text);
bool offcut_strv_has(const struct offcut_strv *list, const char *text);
bool offcut_strv_ok(const struct offcut_strv *list, struct offcut_error *err);
/* Leaves an empty list that can be used again. */
void offcut_strv_free(struct offcut_strv *list);

#endif
