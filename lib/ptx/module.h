/* An index of a PTX module: its top-level statements, and the places in them that depend on the rest of
 * the module. Instructions are not parsed. Building it takes one pass over the text. */
#ifndef OFFCUT_PTX_MODULE_H
#define OFFCUT_PTX_MODULE_H

#include "ptx/items.h"

/* True if the first thing after any comments is a PTX directive. */
bool offcut_ptx_detect(struct offcut_span text);
/* Borrows `path`, which is for messages, and `text`. Free *out after a failure too. */
bool offcut_ptx_index(const char *path, struct offcut_span text, struct offcut_ptx *out,
                      struct offcut_error *err);
void offcut_ptx_free(struct offcut_ptx *ptx);

/* The name's definition, or else its declaration, or else NULL. */
const struct offcut_ptx_item *offcut_ptx_find(const struct offcut_ptx *ptx, struct offcut_span name);
/* Fails with OFFCUT_EUNSUPPORTED if the module has full debug data, which describes it as a whole. */
bool offcut_ptx_check_divisible(const struct offcut_ptx *ptx, struct offcut_error *err);

static inline bool offcut_ptx_is_symbol(const struct offcut_ptx_item *item)
{
    return item->kind <= OFFCUT_PTX_ALIAS;
}

static inline bool offcut_ptx_is_reference(const struct offcut_ptx_mark *mark)
{
    return mark->kind <= OFFCUT_PTX_MARK_CALL;
}

/* Whether this mark of the item is a device function's address. */
static inline bool offcut_ptx_takes_address(const struct offcut_ptx *ptx, const struct offcut_ptx_item *item,
                                            const struct offcut_ptx_mark *mark)
{
    return mark->kind == OFFCUT_PTX_MARK_SYMBOL && ptx->items[mark->value].kind == OFFCUT_PTX_FUNCTION &&
           item->kind != OFFCUT_PTX_ALIAS;
}

/* The functions that the driver provides. ptxas gives each a slot in the module. */
static inline bool offcut_ptx_is_runtime_name(struct offcut_span name)
{
    return offcut_span_is(name, "vprintf") || offcut_span_is(name, "__assertfail") ||
           offcut_span_is(name, "malloc") || offcut_span_is(name, "free");
}

static inline bool offcut_ptx_is_runtime_call(const struct offcut_ptx_item *item)
{
    return item->kind == OFFCUT_PTX_FUNCTION && !item->defined && offcut_ptx_is_runtime_name(item->name);
}

static inline struct offcut_span offcut_ptx_mark_text(const struct offcut_ptx *ptx,
                                                      const struct offcut_ptx_mark *mark)
{
    return (struct offcut_span){ ptx->text.data + mark->offset, mark->size };
}

/* The item's marks are [offcut_ptx_marks(), offcut_ptx_marks_end()). */
static inline const struct offcut_ptx_mark *offcut_ptx_marks(const struct offcut_ptx *ptx,
                                                             const struct offcut_ptx_item *item)
{
    return ptx->marks + item->first_mark;
}

static inline const struct offcut_ptx_mark *offcut_ptx_marks_end(const struct offcut_ptx *ptx,
                                                                 const struct offcut_ptx_item *item)
{
    return ptx->marks + item->first_mark + item->mark_count;
}

#endif
