/* Writes items of indexed modules as one new module. Comments are dropped, and all that the compiler counts
 * through a module is counted anew, so the text depends only on the items and their order. */
#ifndef OFFCUT_PTX_WRITE_H
#define OFFCUT_PTX_WRITE_H

#include "ptx/module.h"

/* ptxas numbers address slots as it meets variables and functions, so a module's parts record their order:
 * one part has a line for each before .version, which is this prefix and the name. */
#define OFFCUT_PTX_ORDER_LINE "// offcut-order "

/* Set `out`, and zero the rest. */
struct offcut_ptx_writer {
    struct offcut_buf *out;
    struct offcut_set files, strings;
    uint64_t functions, serials;
};

/* A module to take items from. Item i is written as names[ids[i]]; with `ids` NULL it keeps its name. */
struct offcut_ptx_source {
    const struct offcut_ptx *ptx;
    const uint32_t *ids;
    const struct offcut_span *names;
};

/* The module's opening comments, without order lines. */
void offcut_ptx_write_banner(struct offcut_ptx_writer *writer, const struct offcut_ptx *ptx);
/* .version, .target, .address_size and the module's pragmas. */
void offcut_ptx_write_header(struct offcut_ptx_writer *writer, const struct offcut_ptx *ptx);
/* A function's prototype, from its declaration or its definition. */
void offcut_ptx_write_prototype(struct offcut_ptx_writer *writer, const struct offcut_ptx_source *source,
                                const struct offcut_ptx_item *item, enum offcut_ptx_linkage linkage);
/* A variable, an alias, or a function with its body. */
void offcut_ptx_write_item(struct offcut_ptx_writer *writer, const struct offcut_ptx_source *source,
                           const struct offcut_ptx_item *item, enum offcut_ptx_linkage linkage);
/* Adds the files and strings that the items used, and the empty sections of `ptx`. */
bool offcut_ptx_write_end(struct offcut_ptx_writer *writer, const struct offcut_ptx *ptx,
                          struct offcut_error *err);
/* Fails if memory ran out in any call so far. */
bool offcut_ptx_writer_ok(const struct offcut_ptx_writer *writer, struct offcut_error *err);
/* Leaves writer->out alone. */
void offcut_ptx_writer_free(struct offcut_ptx_writer *writer);

#endif
