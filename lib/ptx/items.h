/* The top-level statements of a PTX module, as reader.h finds them and module.h indexes them. */
#ifndef OFFCUT_PTX_ITEMS_H
#define OFFCUT_PTX_ITEMS_H

#include "base/buf.h"
#include "base/map.h"

enum offcut_ptx_kind {
    OFFCUT_PTX_VARIABLE,
    OFFCUT_PTX_FUNCTION, /* .func */
    OFFCUT_PTX_ENTRY,
    OFFCUT_PTX_ALIAS,   /* defines a name that an earlier .func declares */
    OFFCUT_PTX_SECTION, /* debug data; it is no symbol */
    OFFCUT_PTX_PRAGMA,  /* has no name */
    OFFCUT_PTX_FILE,    /* its name is its number; the index keeps it as a note, and not as an item */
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

    /* Set by the index. */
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

/* Whether it is a variable that outlasts a launch. */
static inline bool offcut_ptx_is_device_memory(const struct offcut_ptx_item *item)
{
    return offcut_span_is(item->space, ".global") || offcut_span_is(item->space, ".const");
}

#endif
