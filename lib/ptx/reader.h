/* The one reader of PTX's top level. It allocates nothing, and does not parse instructions.
 *
 * It never gives up: it notes the first departure from the grammar, and goes on with the next statement that
 * it knows. The splitter, which must understand all that it moves, stops there. The formats and the checker
 * also meet PTX that is newer than this release, and only ask that its braces match. */
#ifndef OFFCUT_PTX_READER_H
#define OFFCUT_PTX_READER_H

#include "ptx/items.h"
#include "ptx/lexer.h"

/* Set `in`, and zero the rest. */
struct offcut_ptx_reader {
    struct offcut_ptx_tokens in;
    const char *problem; /* the first, or NULL */
    struct offcut_span problem_token;
    bool is_truncated; /* the text ends in a kernel, or in braces */
    bool has_extra_brace;
    bool in_list; /* the item is a variable, and its statement declares another */
};

/* Sets the banner and the operands of the opening directives; those that are absent have no data. A caller
 * that tolerates problems need not ask for it. */
void offcut_ptx_read_header(struct offcut_ptx_reader *self, struct offcut_ptx *out);
/* Reads the next item; false at the end. Pass the same item each time: a list's variables share their head.
 */
bool offcut_ptx_read(struct offcut_ptx_reader *self, struct offcut_ptx_item *item);

/* The same in two steps. If the item has braces, the first stops at them, with an empty body that has data.
 * The caller may then move `in` past them itself, and so spare a pass over most of the text. */
bool offcut_ptx_read_start(struct offcut_ptx_reader *self, struct offcut_ptx_item *item);
void offcut_ptx_read_end(struct offcut_ptx_reader *self, struct offcut_ptx_item *item);

/* What the directives of a declaration say. */
struct offcut_ptx_type {
    uint32_t element_size, lanes; /* the size is 0 if none is stated, as for a texture */
    uint32_t alignment;           /* 0 without .align */
    bool is_float, is_managed;
};
struct offcut_ptx_type offcut_ptx_type_of(struct offcut_span directives);

/* After .loc: FILE LINE COLUMN [, function_name LABEL [+ N], inlined_at FILE LINE COLUMN] */
struct offcut_ptx_location {
    struct offcut_span file, label, caller_file; /* those that are absent have no data */
};
struct offcut_ptx_location offcut_ptx_read_location(struct offcut_ptx_tokens *in);

/* ".visible" and so on; NULL for OFFCUT_PTX_INTERNAL. */
const char *offcut_ptx_linkage_name(enum offcut_ptx_linkage linkage);
/* The value of up to nine decimal digits; OFFCUT_NONE for anything else. */
uint32_t offcut_ptx_number(struct offcut_span token);

#endif
