/* Recovers the order that the whole module would have had. ptxas lays out its constant banks and address
 * slots by that order, so it shows in the machine code, though not in what the code does. */
#ifndef OFFCUT_PTX_ORDER_H
#define OFFCUT_PTX_ORDER_H

#include "ptx/symbols.h"

/* A module has these lists, one after another. */
enum offcut_ptx_list {
    OFFCUT_PTX_PROTOTYPES,
    OFFCUT_PTX_VARIABLES,
    OFFCUT_PTX_DEFINITIONS, /* of functions, kernels and aliases */
    OFFCUT_PTX_LIST_COUNT,
};

struct offcut_ptx_order {
    uint32_t *symbols[OFFCUT_PTX_LIST_COUNT];
    uint32_t counts[OFFCUT_PTX_LIST_COUNT];
};

/* Sorts the live symbols so that each is declared before its uses. Free *out after a failure too. */
bool offcut_ptx_order_find(const struct offcut_ptx_symbols *symbols, struct offcut_ptx_order *out,
                           struct offcut_error *err);
void offcut_ptx_order_free(struct offcut_ptx_order *order);

#endif
