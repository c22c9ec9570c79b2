#include "base/strv.h"

#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static char *copy(const struct offcut_strv *list, struct offcut_span text)
{
    char *own = offcut_arena_resize(list->arena, NULL, text.size + 1, 1);
    if (own)
        *(char *)mempcpy(own, text.size ? text.data : "", text.size) = '\0';
    return own;
}

static void drop(const struct offcut_strv *list, char *text)
{
    if (!list->arena)
        free(text);
}

/* Takes over `text`, which is NULL if making it failed. */
static void adopt(struct offcut_strv *list, char *text)
{
    char **items = NULL;
    if (text && !list->failed)
        items = offcut_grow_in(list->arena, list->items, &list->capacity, list->count + 2, sizeof *items);
    if (!items) {
        list->failed = true;
        if (list->arena)
            list->arena->failed = true;
        drop(list, text);
        return;
    }
    list->items = items;
    items[list->count++] = text;
    items[list->count] = NULL;
}

void offcut_strv_add(struct offcut_strv *list, const char *text)
{
    adopt(list, copy(list, offcut_span_of(text)));
}

void offcut_strv_add_span(struct offcut_strv *list, struct offcut_span text)
{
    adopt(list, copy(list, text));
}

void offcut_strv_printf(struct offcut_strv *list, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    char *text = NULL;
    bool made = vasprintf(&text, fmt, args) >= 0;
    va_end(args);
    adopt(list, made ? copy(list, offcut_span_of(text)) : NULL);
    if (made)
        free(text);
}

void offcut_strv_add_each(struct offcut_strv *list, ...)
{
    va_list args;
    va_start(args, list);
    for (const char *text; (text = va_arg(args, const char *));)
        offcut_strv_add(list, text);
    va_end(args);
}

void offcut_strv_add_argv(struct offcut_strv *list, char *const argv[])
{
    for (; *argv; argv++)
        offcut_strv_add(list, *argv);
}

void offcut_strv_extend(struct offcut_strv *list, const struct offcut_strv *more)
{
    for (size_t i = 0; i < more->count; i++)
        adopt(list, list->arena && list->arena == more->arena ? more->items[i]
                                                              : copy(list, offcut_span_of(more->items[i])));
    if (more->failed)
        adopt(list, NULL);
}

void offcut_strv_remove(struct offcut_strv *list, const char *text)
{
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        char *item = list->items[i];
        list->items[i] = NULL;
        if (strcmp(item, text) == 0)
            drop(list, item);
        else
            list->items[kept++] = item;
    }
    list->count = kept;
}

void offcut_strv_set(struct offcut_strv *list, size_t index, const char *text)
{
    char *own = copy(list, offcut_span_of(text));
    list->failed |= !own;
    if (own) {
        drop(list, list->items[index]);
        list->items[index] = own;
    }
}

void offcut_strv_replace(struct offcut_strv *list, const char *from, const char *to)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], from) == 0)
            offcut_strv_set(list, i, to);
}

bool offcut_strv_has(const struct offcut_strv *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

bool offcut_strv_ok(const struct offcut_strv *list, struct offcut_error *err)
{
    return !list->failed || offcut_fail_memory(err);
}

void offcut_strv_free(struct offcut_strv *list)
{
    for (size_t i = 0; i < list->count; i++)
        drop(list, list->items[i]);
    offcut_arena_release(list->arena, list->items);
    *list = (struct offcut_strv){ .arena = list->arena };
}
