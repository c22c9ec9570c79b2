/* Finds the marks inside one statement of a PTX module. */
#ifndef OFFCUT_PTX_SCAN_H
#define OFFCUT_PTX_SCAN_H

#include "ptx/reader.h"

struct offcut_ptx_scanner {
    struct offcut_ptx *ptx;
    struct offcut_error *err;
    struct offcut_ptx_tokens *in;
    size_t mark_capacity;
    uint32_t lengths[128]; /* per first letter, a bit for each length (modulo 32) that a symbol has */
};

/* Reports "PATH:LINE: problem" as OFFCUT_EFORMAT, and returns false. */
bool offcut_ptx_scan_fail(const struct offcut_ptx_scanner *scanner, const char *where, const char *problem);
/* Makes later uses of the name references to the item. */
bool offcut_ptx_scan_declare(struct offcut_ptx_scanner *scanner, struct offcut_span name, uint32_t item);
/* Adds the marks of the item's tail. */
bool offcut_ptx_scan_tail(struct offcut_ptx_scanner *scanner, struct offcut_ptx_item *item);
/* Adds those from the opening brace at scanner->in to the one that closes it, and moves past that. */
bool offcut_ptx_scan_block(struct offcut_ptx_scanner *scanner, struct offcut_ptx_item *item);

#endif
