/* The lexical half of the PTX index: tokens, and the marks inside one statement. */
#ifndef OFFCUT_PTX_SCAN_H
#define OFFCUT_PTX_SCAN_H

#include "ptx/lexer.h"
#include "ptx/module.h"

struct offcut_ptx_scanner {
    struct offcut_ptx *ptx;
    struct offcut_error *err;
    const char *at, *end;
    size_t mark_capacity;
    uint32_t lengths[128]; /* per first letter, a bit for each length (modulo 32) that a symbol has */
};

/* Takes the next token off *at: a name, a number, a directive with its dot, a string, or one character.
 * It is empty at the end. */
struct offcut_span offcut_ptx_token(const char **at, const char *end);
/* The value of up to nine decimal digits; OFFCUT_NONE for anything else. */
uint32_t offcut_ptx_number(struct offcut_span token);

/* Reports "PATH:LINE: problem" as OFFCUT_EFORMAT, and returns false. */
bool offcut_ptx_scan_fail(const struct offcut_ptx_scanner *scanner, const char *where, const char *problem);
/* Makes later uses of the name references to the item. */
bool offcut_ptx_scan_declare(struct offcut_ptx_scanner *scanner, struct offcut_span name, uint32_t item);
/* Adds the marks from scanner->at up to `end` to the item, and moves there. */
bool offcut_ptx_scan_range(struct offcut_ptx_scanner *scanner, struct offcut_ptx_item *item, const char *end);
/* The same from an opening brace to just past the one that closes it. */
bool offcut_ptx_scan_block(struct offcut_ptx_scanner *scanner, struct offcut_ptx_item *item);

#endif
