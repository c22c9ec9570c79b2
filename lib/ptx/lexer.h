/* The tokens of PTX, as ptxas finds them, for every reader. A dot or a percent sign starts a word, so
 * ".visible.entry" and ".b32%r" are two each. Comments are C's. */
#ifndef OFFCUT_PTX_LEXER_H
#define OFFCUT_PTX_LEXER_H

#include "base/bytes.h"

struct offcut_ptx_tokens {
    const char *at, *end;
};

static inline struct offcut_ptx_tokens offcut_ptx_tokens_of(struct offcut_span text)
{
    return (struct offcut_ptx_tokens){ text.data, text.size ? text.data + text.size : text.data };
}

/* For a whole module, which ends at its first NUL. */
static inline struct offcut_ptx_tokens offcut_ptx_tokens_open(struct offcut_span text)
{
    text = offcut_span_skip_bom(text);
    text.size = text.size ? strnlen(text.data, text.size) : 0;
    return offcut_ptx_tokens_of(text);
}

static inline bool offcut_ptx_is_blank(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r') || c == '\x1a'; /* DOS ends a text with the last. */
}

static inline bool offcut_ptx_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool offcut_ptx_continues_word(char c)
{
    return offcut_ptx_is_digit(c) || ((c | ' ') >= 'a' && (c | ' ') <= 'z') || c == '_' || c == '$';
}

/* Of a variable, a function, a label, a register or an instruction. */
static inline bool offcut_ptx_is_name(struct offcut_span token)
{
    return token.size &&
           (*token.data == '%' ? token.size > 1
                               : offcut_ptx_continues_word(*token.data) && !offcut_ptx_is_digit(*token.data));
}

/* What a preprocessor leaves behind: # 12 "file", or the same with #line. */
static inline bool offcut_ptx_starts_line_marker(const char *p, const char *end)
{
    if (*p++ != '#')
        return false;
    while (p < end && (*p == ' ' || *p == '\t'))
        p++;
    return p < end && (offcut_ptx_is_digit(*p) || offcut_span_starts(offcut_span_between(p, end), "line"));
}

/* Skips a comment or a line marker, but not the newline after it. Returns p if no whole one starts there. */
static inline const char *offcut_ptx_skip_comment(const char *p, const char *end)
{
    if (end - p < 2)
        return p;
    if ((p[0] == '/' && p[1] == '/') || offcut_ptx_starts_line_marker(p, end)) {
        const char *newline = memchr(p, '\n', (size_t)(end - p));
        return newline ? newline : end;
    }
    const char *close =
        p[0] == '/' && p[1] == '*' ? offcut_span_find(offcut_span_between(p + 2, end), "*/") : NULL;
    return close ? close + 2 : p;
}

/* From the opening quote; NULL if the string is not closed. To ptxas it ends at the next quote, on whatever
 * line. LLVM writes a quote in a file's name as \", which is taken only where the string then ends its
 * operand. */
static inline const char *offcut_ptx_skip_string(const char *p, const char *end)
{
    const char *close = memchr(p + 1, '"', (size_t)(end - p - 1));
    if (!close || close[-1] != '\\')
        return close ? close + 1 : NULL;
    for (p++; p < end && *p != '"' && *p != '\n'; p++)
        p += *p == '\\' && p + 1 < end;
    bool ends_operand = p < end && *p == '"' && (p + 1 == end || p[1] == '\n' || p[1] == '\r' || p[1] == ',');
    return (ends_operand ? p : close) + 1;
}

/* Moves past white space and comments, and returns them. */
static inline struct offcut_span offcut_ptx_tokens_gap(struct offcut_ptx_tokens *in)
{
    const char *start = in->at;
    for (const char *before = NULL; in->at != before; in->at = offcut_ptx_skip_comment(in->at, in->end)) {
        while (in->at < in->end && offcut_ptx_is_blank(*in->at))
            in->at++;
        before = in->at;
    }
    return offcut_span_between(start, in->at);
}

/* The word, string or mark that starts here; empty at the end. A string or a comment that is not closed
 * takes all the rest, so that nobody searches for its end again. */
static inline struct offcut_span offcut_ptx_tokens_take(struct offcut_ptx_tokens *in)
{
    const char *start = in->at;
    if (start == in->end)
        return offcut_span_between(start, start);
    in->at++;
    if (offcut_ptx_continues_word(*start) || *start == '.' || *start == '%') {
        while (in->at < in->end && offcut_ptx_continues_word(*in->at))
            in->at++;
    } else if (*start == '"') {
        const char *after = offcut_ptx_skip_string(start, in->end);
        in->at = after ? after : in->end;
    } else if (*start == '/' && in->at < in->end && *in->at == '*') {
        in->at = in->end;
    }
    return offcut_span_between(start, in->at);
}

/* The value of a decimal, hexadecimal, octal or binary literal; UINT32_MAX for anything else or larger. */
static inline uint32_t offcut_ptx_integer(struct offcut_span token)
{
    token.size -= token.size > 1 && token.data[token.size - 1] == 'U';
    unsigned base = token.size > 1 && token.data[0] == '0' ? 8 : 10;
    if (base == 8 && token.size > 2 && !offcut_ptx_is_digit(token.data[1]))
        base = (token.data[1] | ' ') == 'x' ? 16 : (token.data[1] | ' ') == 'b' ? 2 : 8;
    uint64_t value = 0;
    for (size_t i = base == 16 || base == 2 ? 2 : 0; i < token.size; i++) {
        unsigned digit = offcut_ptx_is_digit(token.data[i]) ? (unsigned)(token.data[i] - '0')
                         : (token.data[i] | ' ') >= 'a'     ? (unsigned)((token.data[i] | ' ') - 'a') + 10
                                                            : base;
        if (digit >= base || (value = value * base + digit) >= UINT32_MAX)
            return UINT32_MAX;
    }
    return token.size ? (uint32_t)value : UINT32_MAX;
}

static inline struct offcut_span offcut_ptx_tokens_next(struct offcut_ptx_tokens *in)
{
    (void)offcut_ptx_tokens_gap(in);
    return offcut_ptx_tokens_take(in);
}

static inline struct offcut_span offcut_ptx_tokens_peek(struct offcut_ptx_tokens in)
{
    return offcut_ptx_tokens_next(&in);
}

/* Takes the next token if it is that text. */
static inline bool offcut_ptx_tokens_accept(struct offcut_ptx_tokens *in, const char *text)
{
    struct offcut_ptx_tokens ahead = *in;
    if (!offcut_span_is(offcut_ptx_tokens_next(&ahead), text))
        return false;
    *in = ahead;
    return true;
}

#endif
