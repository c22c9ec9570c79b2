#include "split/cuda/host_code.h"

#include <ctype.h>

enum { MOST_DIGITS = 9 }; /* of a number that is always an int */

struct body_writer {
    const struct offcut_cuda_tokens *tokens;
    const struct offcut_cuda_lexeme *items;
    uint32_t done; /* the first token that is not written yet */
    struct offcut_buf *out;
};

static bool is_control(uint32_t word)
{
    return word == OFFCUT_WORD_IF || word == OFFCUT_WORD_FOR || word == OFFCUT_WORD_WHILE ||
           word == OFFCUT_WORD_CATCH;
}

static bool leads_statement(uint32_t word)
{
    return word == OFFCUT_WORD_ELSE || word == OFFCUT_WORD_DO || word == OFFCUT_WORD_TRY;
}

/* A block follows a control statement's head, or another statement. */
bool offcut_cuda_opens_block(const struct offcut_cuda_lexeme *items, uint32_t at)
{
    const struct offcut_cuda_lexeme *before = &items[at - 1];
    uint32_t word = offcut_cuda_word(before->sign == ')' ? &items[before->value - 1] : before);
    return before->kind == OFFCUT_CUDA_DIRECTIVE || offcut_cuda_is_one_of(before, ";{}:") ||
           is_control(word) || leads_statement(word) || (word == OFFCUT_WORD_CONSTEXPR && before->sign);
}

/* Other braces than those of a block must be a value's. */
bool offcut_cuda_is_plain(const struct offcut_cuda_source *source,
                          const struct offcut_cuda_function *function)
{
    const struct offcut_cuda_lexeme *items = source->tokens.items;
    if (function->space != OFFCUT_CUDA_HOST)
        return false;
    for (uint32_t at = function->open + 1; at < function->close; at++)
        if (items[at].kind == OFFCUT_CUDA_DIRECTIVE ||
            (items[at].sign == '{' && !offcut_cuda_opens_block(items, at) &&
             !offcut_cuda_is_one_of(&items[at - 1], "=,(") &&
             offcut_cuda_word(&items[at - 1]) != OFFCUT_WORD_JUMP))
            return false;
    return true;
}

/* Takes "12u" and "0.5f". An integer 0 is also a null pointer, and other suffixes may call a template. */
static void write_number(struct body_writer *self, uint32_t at)
{
    struct offcut_span text = offcut_cuda_spelling(self->tokens, at);
    size_t digits = 0, size = 0;
    for (; size < text.size && (isdigit((unsigned char)text.data[size]) || text.data[size] == '.'); size++)
        digits += text.data[size] != '.';
    for (size_t i = size; i < text.size; i++)
        if (!strchr("fFlLuU", text.data[i]))
            return;
    if (digits == size && (digits > MOST_DIGITS || *text.data == '0'))
        return;
    offcut_buf_add_span(self->out, offcut_cuda_plain(self->tokens, self->done, at));
    offcut_buf_add_text(self->out, digits == size ? " #1" : " #1.");
    offcut_buf_add_span(self->out, offcut_span_between(text.data + size, text.data + text.size));
    offcut_buf_add_char(self->out, ' ');
    self->done = at + 1;
}

/* The parentheses of decltype, an attribute or a built-in function may want a constant. */
static bool may_take_constant(const struct body_writer *self, uint32_t at)
{
    uint32_t word = offcut_cuda_word(&self->items[at]);
    return word == OFFCUT_WORD_ATTRIBUTE || word == OFFCUT_WORD_TAKES_ARGUMENTS ||
           offcut_span_starts(offcut_cuda_spelling(self->tokens, at), "__builtin");
}

/* Within an expression, a constant is otherwise wanted only by an array's bound, by braces, and by a
 * template's argument, which stands between a less-than and a greater-than sign. */
static void write_expression(struct body_writer *self, uint32_t first, uint32_t end)
{
    const struct offcut_cuda_lexeme *items = self->items;
    uint32_t less = end, greater = first;
    for (uint32_t at = first; at < end; at++) {
        if (items[at].sign == '<' && less == end)
            less = at;
        if (items[at].sign == '>' || items[at].sign == OFFCUT_SIGN_AT_LEAST)
            greater = at;
    }
    for (uint32_t at = first; at < end; at++) {
        if (offcut_cuda_is_one_of(&items[at], "[{") ||
            (items[at].sign == '(' && may_take_constant(self, at - 1)))
            at = items[at].value;
        else if (items[at].kind == OFFCUT_CUDA_NUMBER && (at < less || at > greater))
            write_number(self, at);
    }
}

/* How far a statement is certainly an expression. "f(...)" may be a declaration, but then no number in the
 * parentheses is an initialiser. */
static uint32_t end_of_expression(const struct offcut_cuda_lexeme *items, uint32_t first, uint32_t end)
{
    uint32_t at = first;
    if (items[at].sign == '(' || offcut_cuda_word(&items[at]) == OFFCUT_WORD_JUMP)
        return end;
    while (offcut_cuda_is_name(&items[at]) && offcut_cuda_starts_scope(&items[at + 1]))
        at += 3;
    if (at >= end || !offcut_cuda_is_name(&items[at++]))
        return first;
    if (items[at].sign == '(')
        return items[at].value;
    return offcut_cuda_is_one_of(&items[at], "=.") || items[at].sign == OFFCUT_SIGN_ARROW ||
                   (offcut_cuda_is_one_of(&items[at], "+-*/%&|^") && items[at + 1].sign == '=')
               ? end
               : first;
}

/* The token after a label's colon. If that may be a condition's, the end of the statement. */
static uint32_t skip_label(const struct offcut_cuda_tokens *tokens, uint32_t at)
{
    for (bool has_condition = false; !offcut_cuda_is_one_of(&tokens->items[at], ";}");
         at = offcut_cuda_after(tokens, at)) {
        has_condition |= tokens->items[at].sign == '?';
        if (offcut_cuda_starts_scope(&tokens->items[at]))
            at++;
        else if (tokens->items[at].sign == ':' && !has_condition)
            return at + 1;
    }
    return at;
}

/* Returns the token at which the next statement may start. */
static uint32_t write_statement(struct body_writer *self, uint32_t first)
{
    const struct offcut_cuda_lexeme *items = self->items;
    uint32_t word = offcut_cuda_word(&items[first]), end = first;
    if (offcut_cuda_is_one_of(&items[first], "{};") || leads_statement(word))
        return first + 1;
    uint32_t head = first + 1 + (offcut_cuda_word(&items[first + 1]) == OFFCUT_WORD_CONSTEXPR);
    if (is_control(word) && items[head].sign == '(')
        return items[head].value + 1;
    if (word == OFFCUT_WORD_CASE || word == OFFCUT_WORD_DEFAULT)
        return skip_label(self->tokens, first);
    while (!offcut_cuda_is_one_of(&items[end], ";}"))
        end = offcut_cuda_after(self->tokens, end);
    write_expression(self, first, end_of_expression(items, first, end));
    return end;
}

void offcut_cuda_write_plain(const struct offcut_cuda_source *source,
                             const struct offcut_cuda_function *function, struct offcut_buf *out)
{
    struct body_writer self = { &source->tokens, source->tokens.items, function->open, out };
    for (uint32_t at = function->open + 1; at < function->close;)
        at = write_statement(&self, at);
    offcut_buf_add_span(out, offcut_cuda_plain(&source->tokens, self.done, function->close + 1));
}
