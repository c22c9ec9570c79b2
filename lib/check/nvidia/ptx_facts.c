/* An initial value becomes the bytes that ptxas would store, so that its
 * spelling does not count. An element that is more than an integer or a bit pattern is described as a
 * pointer, by its text. A literal's name in that text stands for the literal's contents, and PTX declares a
 * name before its use. */
#include "check/nvidia/ptx_facts.h"

#include "check/code.h"
#include "check/facts.h"
#include "ptx/lexer.h"

#include <stdio.h>
#include <stdlib.h>

enum { LONGEST_NUMBER = 80, MOST_LANES = 8, WIDEST_TYPE = 128 };

struct ptx_variable_reader {
    struct offcut_check *check;
    struct offcut_ptx_tokens in;
    struct offcut_span token;
    struct offcut_map literals; /* to the place of their description among the check's texts */
    struct offcut_buf bytes, pointers;
};

/* What the directives at the start of a statement say. */
struct head {
    const char *space;
    unsigned element_size, lanes;
    bool is_float, is_visible, is_extern, is_function;
};

static bool next(struct ptx_variable_reader *self)
{
    return (self->token = offcut_ptx_tokens_next(&self->in)).size != 0;
}

static bool is_at(const struct ptx_variable_reader *self, char mark)
{
    return self->token.size && self->token.data[0] == mark;
}

/* False unless the whole token is an integer, or the bits of a floating-point number. */
static bool read_number(struct offcut_span token, const struct head *head, bool is_negative, uint64_t *out)
{
    char text[LONGEST_NUMBER], *end;
    if (token.size == 0 || token.size >= sizeof text || !offcut_ptx_is_digit(token.data[0]))
        return false;
    (void)snprintf(text, sizeof text, "%.*s", (int)token.size, token.data);
    int base = text[0] == '0' ? text[1] | ' ' : 0;
    bool is_bits = base == 'f' || base == 'd';
    *out = is_bits       ? strtoull(text + 2, &end, 16)
           : base == 'b' ? strtoull(text + 2, &end, 2)
                         : strtoull(text, &end, 0);
    *out = is_negative ? -*out : *out;
    return (*end == '\0' || strcmp(end, "U") == 0) && (is_bits ? !is_negative : !head->is_float);
}

static void note_directive(struct offcut_span word, struct head *head)
{
    uint32_t number =
        word.size > 2 ? offcut_ptx_integer((struct offcut_span){ word.data + 2, word.size - 2 }) : UINT32_MAX;
    if (offcut_span_is(word, ".global") && !head->space) {
        head->space = "global";
    } else if (offcut_span_is(word, ".const")) {
        head->space = "constant";
    } else if (offcut_span_is(word, ".managed")) {
        head->space = "managed";
    } else if (number <= MOST_LANES && word.data[1] == 'v') {
        head->lanes = number;
    } else if (number <= WIDEST_TYPE && strchr("busf", word.data[1])) {
        head->element_size = number / 8;
        head->is_float = word.data[1] == 'f';
    }
    head->is_visible |=
        offcut_span_is(word, ".visible") || offcut_span_is(word, ".weak") || offcut_span_is(word, ".common");
    head->is_extern |= offcut_span_is(word, ".extern");
    head->is_function |= offcut_span_is(word, ".entry") || offcut_span_is(word, ".func");
}

static bool ends_element(const struct ptx_variable_reader *self)
{
    return self->token.size == 0 || is_at(self, ',') || is_at(self, '}') || is_at(self, ';');
}

static void add_expression(struct ptx_variable_reader *self)
{
    offcut_buf_printf(&self->pointers, "%zu\t", self->bytes.size);
    for (; !ends_element(self); next(self)) {
        uint32_t literal = offcut_map_get(&self->literals, self->token);
        if (literal != OFFCUT_NONE)
            offcut_buf_add_text(&self->pointers, self->check->texts.list.items[literal]);
        else if (offcut_ptx_is_name(self->token))
            offcut_facts_plain_name(self->token, &self->pointers);
        else
            offcut_buf_add_span(&self->pointers, self->token);
    }
    offcut_buf_add_char(&self->pointers, '\n');
}

static void read_element(struct ptx_variable_reader *self, const struct head *head)
{
    struct ptx_variable_reader start = { .in = self->in, .token = self->token };
    bool is_negative = is_at(self, '-') && next(self);
    uint64_t value;
    if (!read_number(self->token, head, is_negative, &value) || !next(self) || !ends_element(self)) {
        self->in = start.in;
        self->token = start.token;
        add_expression(self);
        value = 0;
    }
    size_t stored = head->element_size < sizeof value ? head->element_size : sizeof value;
    offcut_buf_add_le(&self->bytes, stored, value);
    offcut_buf_add_zeros(&self->bytes, head->element_size - stored);
}

/* From the equals sign to the comma or semicolon after the value. */
static void read_value(struct ptx_variable_reader *self, const struct head *head)
{
    size_t depth = 0;
    for (next(self); self->token.size && !is_at(self, ';') && (depth || !is_at(self, ','));) {
        if (!is_at(self, '{') && !ends_element(self)) {
            read_element(self, head);
            continue;
        }
        depth += is_at(self, '{');
        depth -= depth && is_at(self, '}');
        next(self);
    }
}

static void note_literal(struct ptx_variable_reader *self, struct offcut_span name)
{
    struct offcut_buf text = { 0 };
    offcut_facts_describe(offcut_buf_span(&self->bytes), &text);
    uint32_t place = offcut_check_intern(self->check, &self->check->texts, offcut_buf_span(&text));
    (void)offcut_check_has(self->check, !text.failed && offcut_map_put(&self->literals, name, place));
    offcut_buf_free(&text);
}

/* From its name to the comma or semicolon. */
static void read_variable(struct ptx_variable_reader *self, const struct head *head)
{
    struct offcut_device_variable variable = { .name = self->token,
                                               .space = head->space,
                                               .size = (uint64_t)head->element_size * head->lanes,
                                               .is_local = !head->is_visible,
                                               .is_writable = true };
    while (next(self) && !ends_element(self) && !is_at(self, '=')) {
        uint64_t length;
        if (read_number(self->token, &(struct head){ 0 }, false, &length))
            variable.size *= length;
    }
    offcut_buf_resize(&self->bytes, 0);
    offcut_buf_resize(&self->pointers, 0);
    if (is_at(self, '='))
        read_value(self, head);
    variable.bytes = offcut_buf_span(&self->bytes);
    variable.pointers = offcut_buf_span(&self->pointers);
    if (variable.size < variable.bytes.size) /* Its value gives its length. */
        variable.size = variable.bytes.size;
    if (head->is_extern || !offcut_check_has(self->check, !self->bytes.failed && !self->pointers.failed))
        return;
    if (offcut_facts_is_literal(variable.name))
        note_literal(self, variable.name);
    offcut_facts_add_variable(self->check, &variable);
}

void offcut_facts_of_ptx(struct offcut_check *check, struct offcut_span code)
{
    const struct head none = { .lanes = 1 };
    struct ptx_variable_reader self = { .check = check, .in = offcut_ptx_tokens_open(code) };
    struct head head = none;
    for (size_t depth = 0; !check->failed && next(&self);) {
        if (depth == 0 && is_at(&self, '.'))
            note_directive(self.token, &head);
        else if (depth == 0 && head.space && !head.is_function && offcut_ptx_is_name(self.token))
            read_variable(&self, &head);
        depth += is_at(&self, '{');
        depth -= depth && is_at(&self, '}');
        if (is_at(&self, ';') || is_at(&self, '}'))
            head = none;
    }
    offcut_map_free(&self.literals);
    offcut_buf_free(&self.bytes);
    offcut_buf_free(&self.pointers);
}
