/* The few lexical rules of LLVM's assembly language that slicing needs. No function reads at or past
 * `end`, and each returns the position after what it skipped. */
#ifndef OFFCUT_SPLIT_IR_TEXT_H
#define OFFCUT_SPLIT_IR_TEXT_H

#include "base/bytes.h"

static inline bool offcut_ir_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool offcut_ir_is_name_char(char c)
{
    return (unsigned char)((c | 0x20) - 'a') < 26 || offcut_ir_is_digit(c) || c == '_' || c == '.' ||
           c == '$' || c == '-';
}

static inline bool offcut_ir_is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static inline const char *offcut_ir_skip_blanks(const char *p, const char *end)
{
    while (p < end && offcut_ir_is_blank(*p))
        p++;
    return p;
}

static inline const char *offcut_ir_skip_word(const char *p, const char *end)
{
    while (p < end && offcut_ir_is_name_char(*p))
        p++;
    return p;
}

/* The word after any blanks; empty if something else follows. */
static inline struct offcut_span offcut_ir_word(const char *p, const char *end)
{
    p = offcut_ir_skip_blanks(p, end);
    return offcut_span_between(p, offcut_ir_skip_word(p, end));
}

/* From an opening quote. Quotes inside are written \22, so the next one closes it. NULL if none does. */
static inline const char *offcut_ir_skip_string(const char *p, const char *end)
{
    const char *close = memchr(p + 1, '"', (size_t)(end - p - 1));
    return close ? close + 1 : NULL;
}

/* From a sigil (@, %, $, ! or #). NULL if a quoted name is not closed. */
static inline const char *offcut_ir_skip_name(const char *p, const char *end)
{
    return p + 1 < end && p[1] == '"' ? offcut_ir_skip_string(p + 1, end) : offcut_ir_skip_word(p + 1, end);
}

/* Skips a word, a name, a string, a whole bracketed group, or else one character. */
const char *offcut_ir_skip_token(const char *p, const char *end);
/* Skips any blanks, then a type with its stars, address spaces and parameter lists. */
const char *offcut_ir_skip_type(const char *p, const char *end);
/* The first of the NULL-terminated `words` that stands outside brackets and strings; `end` if none does. */
const char *offcut_ir_find_word(const char *p, const char *end, const char *const words[]);
bool offcut_ir_word_in(struct offcut_span word, const char *const words[]);
/* The number that the digits spell; UINT32_MAX if it is larger, or if they are not all digits. */
uint32_t offcut_ir_number(struct offcut_span digits);

/* A function body can hold both a value and a type called %3. Tells which the token [name, after) is;
 * nothing before `begin` is read, and `in_struct` says that the token stands between braces. */
bool offcut_ir_names_type(const char *begin, const char *name, const char *after, const char *end,
                          bool in_struct);

#endif
