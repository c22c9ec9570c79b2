/* An index of a PTX module: its top-level statements, and the places in them that depend on the rest of
 * the module. Instructions are not parsed. Building it takes one pass over the text. */
#ifndef OFFCUT_PTX_MODULE_H
#define OFFCUT_PTX_MODULE_H

#include "base/buf.h"
#include "base/map.h"

enum offcut_ptx_kind {
    OFFCUT_PTX_VARIABLE,
    OFFCUT_PTX_FUNCTION, /* .func */
    OFFCUT_PTX_ENTRY,
    OFFCUT_PTX_ALIAS,   /* defines a name that an earlier .func declares */
    OFFCUT_PTX_SECTION, /* debug data; it is no symbol */
    OFFCUT_PTX_PRAGMA,  /* has no name */
};

enum offcut_ptx_linkage {
    OFFCUT_PTX_INTERNAL,
    OFFCUT_PTX_EXTERN,
    OFFCUT_PTX_COMMON,
    OFFCUT_PTX_WEAK,
    OFFCUT_PTX_VISIBLE,
};

enum offcut_ptx_mark_kind {
    OFFCUT_PTX_MARK_SYMBOL,  /* a module-level name; the value is the first item with that name */
    OFFCUT_PTX_MARK_CALL,    /* the same, as the target of a call */
    OFFCUT_PTX_MARK_ORDINAL, /* the function's number, as in $L__BB3_1 and __local_depot3 */
    OFFCUT_PTX_MARK_SERIAL,  /* the number of prototype_7 or $L__tmp7; the value counts from 0 in each item */
    OFFCUT_PTX_MARK_FILE,    /* a file's number in .loc; the value is a place in offcut_ptx.notes */
    OFFCUT_PTX_MARK_STRING,  /* a label of .debug_str in .loc; the value is a place in offcut_ptx.notes */
    OFFCUT_PTX_MARK_DEMOTED, /* the name of a shared variable that the compiler moved into this function */
    OFFCUT_PTX_MARK_BLANK,   /* a comment or a carriage return */
};

struct offcut_ptx_mark {
    uint32_t offset, size; /* in offcut_ptx.text */
    uint32_t value;
    enum offcut_ptx_mark_kind kind;
};

struct offcut_ptx_item {
    enum offcut_ptx_kind kind;
    enum offcut_ptx_linkage linkage;
    struct offcut_span name;
    struct offcut_span text;   /* the whole statement, which the variables of `.global .u32 a, b;` share */
    struct offcut_span head;   /* from after the linkage up to the name */
    struct offcut_span tail;   /* from after the name up to a function's body, or the closing , or ; */
    struct offcut_span params; /* a function's parameters with their parentheses; may be empty */
    struct offcut_span body;   /* with its braces, or a variable's initialiser; may be empty */
    struct offcut_span space;  /* of a variable: ".global", ".const", ".shared"... */
    uint32_t first_mark, mark_count; /* those of the tail and the body, in order */
    uint32_t serial_count;
    uint32_t first;      /* the first item with this name */
    uint32_t definition; /* in that first item: the one that defines the name, or OFFCUT_NONE */
    bool defined;        /* this item is a definition, or a section that is not empty */
    bool calls_indirectly;
};

struct offcut_ptx {
    const char *path;
    struct offcut_span text;
    struct offcut_span banner;                        /* the comments before .version */
    struct offcut_span version, target, address_size; /* operands; the last may be empty */
    struct offcut_ptx_item *items;
    struct offcut_ptx_mark *marks;
    uint32_t *module_wide; /* the items that are no symbols */
    uint32_t item_count, mark_count, module_wide_count;
    struct offcut_map names;  /* to the first item with the name */
    struct offcut_strv notes; /* what follows each .file's number, and each label of .debug_str */
};

/* True if the first thing after any comments is a PTX directive. */
bool offcut_ptx_detect(struct offcut_span text);
/* Borrows `path`, which is for messages, and `text`. Free *out after a failure too. */
bool offcut_ptx_index(const char *path, struct offcut_span text, struct offcut_ptx *out,
                      struct offcut_error *err);
void offcut_ptx_free(struct offcut_ptx *ptx);

/* ".visible" and so on; NULL for OFFCUT_PTX_INTERNAL. */
const char *offcut_ptx_linkage_name(enum offcut_ptx_linkage linkage);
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
