/* An initial value becomes the bytes that ptxas would store, so that its
 * spelling does not count. An element that is more than an integer or a bit pattern is described as a
 * pointer, by its text. A literal's name in that text stands for the literal's contents, and PTX declares a
 * name before its use. */
#include "check/nvidia/ptx_facts.h"

#include "check/code.h"
#include "check/facts.h"
#include "ptx/reader.h"

#include <stdio.h>
#include <stdlib.h>

enum { LONGEST_NUMBER = 80 };

struct ptx_variable_reader {
    struct offcut_check *check;
    struct offcut_ptx_tokens in;
    struct offcut_span token;
    struct offcut_map literals; /* to the place of their description among the check's texts */
    struct offcut_buf bytes, pointers;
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
static bool read_number(struct offcut_span token, bool is_float, bool is_negative, uint64_t *out)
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
    return (*end == '\0' || strcmp(end, "U") == 0) && (is_bits ? !is_negative : !is_float);
}

static bool ends_element(const struct ptx_variable_reader *self)
{
    return self->token.size == 0 || is_at(self, ',') || is_at(self, '}');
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

static void read_element(struct ptx_variable_reader *self, const struct offcut_ptx_type *type)
{
    struct ptx_variable_reader start = { .in = self->in, .token = self->token };
    bool is_negative = is_at(self, '-') && next(self);
    uint64_t value;
    bool is_number = read_number(self->token, type->is_float, is_negative, &value);
    next(self);
    if (!is_number || !ends_element(self)) {
        self->in = start.in;
        self->token = start.token;
        add_expression(self);
        value = 0;
    }
    size_t stored = type->element_size < sizeof value ? type->element_size : sizeof value;
    offcut_buf_add_le(&self->bytes, stored, value);
    offcut_buf_add_zeros(&self->bytes, type->element_size - stored);
}

static void read_value(struct ptx_variable_reader *self, struct offcut_span value,
                       const struct offcut_ptx_type *type)
{
    self->in = offcut_ptx_tokens_of(value);
    for (next(self); self->token.size;)
        if (is_at(self, '{') || ends_element(self))
            next(self);
        else
            read_element(self, type);
}

static void note_literal(struct ptx_variable_reader *self, struct offcut_span name)
{
    struct offcut_buf text = { 0 };
    offcut_facts_describe(offcut_buf_span(&self->bytes), &text);
    uint32_t place = offcut_check_intern(self->check, &self->check->texts, offcut_buf_span(&text));
    (void)offcut_check_has(self->check, !text.failed && offcut_map_put(&self->literals, name, place));
    offcut_buf_free(&text);
}

static void read_variable(struct ptx_variable_reader *self, const struct offcut_ptx_item *item,
                          const struct offcut_ptx_type *type)
{
    struct offcut_device_variable variable = { .name = item->name,
                                               .space = type->is_managed                        ? "managed"
                                                        : offcut_span_is(item->space, ".const") ? "constant"
                                                                                                : "global",
                                               .size = (uint64_t)type->element_size * type->lanes,
                                               .is_local = item->linkage == OFFCUT_PTX_INTERNAL,
                                               .is_writable = true };
    for (self->in = offcut_ptx_tokens_of(item->tail); next(self) && !is_at(self, '=');) {
        uint64_t length;
        if (read_number(self->token, false, false, &length))
            variable.size *= length;
    }
    offcut_buf_resize(&self->bytes, 0);
    offcut_buf_resize(&self->pointers, 0);
    read_value(self, item->body, type);
    variable.bytes = offcut_buf_span(&self->bytes);
    variable.pointers = offcut_buf_span(&self->pointers);
    if (variable.size < variable.bytes.size) /* Its value gives its length. */
        variable.size = variable.bytes.size;
    if (!offcut_check_has(self->check, !self->bytes.failed && !self->pointers.failed))
        return;
    if (offcut_facts_is_literal(variable.name))
        note_literal(self, variable.name);
    offcut_facts_add_variable(self->check, &variable);
}

void offcut_facts_of_ptx(struct offcut_check *check, struct offcut_span code)
{
    struct ptx_variable_reader self = { .check = check };
    struct offcut_ptx_reader reader = { .in = offcut_ptx_tokens_open(code) };
    struct offcut_ptx_type type = { 0 };
    struct offcut_ptx_item item;
    for (bool in_list = false; !check->failed && offcut_ptx_read(&reader, &item); in_list = reader.in_list) {
        type = in_list ? type : offcut_ptx_type_of(item.head);
        if (offcut_ptx_is_device_memory(&item) && item.linkage != OFFCUT_PTX_EXTERN)
            read_variable(&self, &item, &type);
    }
    offcut_map_free(&self.literals);
    offcut_buf_free(&self.bytes);
    offcut_buf_free(&self.pointers);
}
