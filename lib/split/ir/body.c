#include "split/ir/body.h"

#include "base/buf.h"
#include "split/ir/text.h"

#include <stdlib.h>

static struct offcut_span token_at(const char *p, const char *end)
{
    p = offcut_ir_skip_blanks(p, end);
    return offcut_span_between(p, offcut_ir_skip_token(p, end));
}

static struct offcut_span token_after(struct offcut_span token, const char *end)
{
    return token_at(token.data + token.size, end);
}

static struct offcut_span inside(struct offcut_span group)
{
    return group.size < 2 ? (struct offcut_span){ group.data, 0 }
                          : (struct offcut_span){ group.data + 1, group.size - 2 };
}

void offcut_ir_body_start(struct offcut_ir_body *body, const struct offcut_ir *ir,
                          const struct offcut_ir_entity *function)
{
    body->ir = ir;
    body->rest = offcut_ir_slice(ir, function->body, function->end);
    body->size = function->end - function->begin;
    body->ref = ir->refs + function->first_ref;
    body->refs_end = body->ref + function->ref_count;
    while (body->ref < body->refs_end && body->ref->offset < function->body)
        body->ref++;
    body->first_value = body->value_count;
    body->numbered_count = 0;
    offcut_map_free(&body->named);
    struct offcut_span list = inside(token_at(ir->text.data + function->name_end, body->rest.data));
    while (list.size) {
        struct offcut_span name = offcut_ir_take_operand(&list).value;
        if (offcut_ir_is_value(name))
            (void)offcut_ir_body_value(body, name);
        else if (!offcut_span_is(name, "..."))
            body->value_count++;
    }
    body->parameter_count = body->value_count - body->first_value;
}

bool offcut_ir_body_line(struct offcut_ir_body *body, struct offcut_ir_line *line)
{
    struct offcut_span text;
    if (body->failed || !offcut_span_line(&body->rest, &text))
        return false;
    const char *end = text.data + text.size;
    struct offcut_span none = { end, 0 }, token = token_at(text.data, end);
    *line = (struct offcut_ir_line){ none, none, none, none, .refs = body->ref };
    while (body->ref < body->refs_end && body->ir->text.data + body->ref->offset < end)
        body->ref++;
    line->refs_end = body->ref;
    if (token.data + token.size < end && token.data[token.size] == ':') {
        line->label = token;
        return true;
    }
    if (offcut_ir_is_value(token)) {
        line->result = token;
        token = token_after(token_after(token, end), end);
    }
    if (offcut_span_is(token, "tail") || offcut_span_is(token, "musttail") || offcut_span_is(token, "notail"))
        token = token_after(token, end);
    line->opcode = token;
    line->operands = offcut_span_between(token.data + token.size, end);
    return true;
}

static uint32_t numbered_value(struct offcut_ir_body *body, uint32_t number)
{
    if (number >= body->numbered_count) {
        uint32_t *numbered =
            offcut_grow(body->numbered, &body->numbered_capacity, (size_t)number + 1, sizeof *numbered);
        if (!numbered) {
            body->failed = true;
            return body->value_count++;
        }
        body->numbered = numbered;
        while (body->numbered_count <= number)
            numbered[body->numbered_count++] = 0;
    }
    if (!body->numbered[number])
        body->numbered[number] = ++body->value_count;
    return body->numbered[number] - 1;
}

uint32_t offcut_ir_body_value(struct offcut_ir_body *body, struct offcut_span name)
{
    if (offcut_ir_is_value(name))
        name = (struct offcut_span){ name.data + 1, name.size - 1 };
    uint32_t number = offcut_ir_number(name);
    if (number < body->size)
        return numbered_value(body, number);
    uint32_t value = offcut_map_get(&body->named, name);
    if (value != OFFCUT_NONE)
        return value;
    body->failed |= !offcut_map_put(&body->named, name, body->value_count);
    return body->value_count++;
}

void offcut_ir_body_free(struct offcut_ir_body *body)
{
    free(body->numbered);
    offcut_map_free(&body->named);
}

struct offcut_ir_operand offcut_ir_take_operand(struct offcut_span *list)
{
    const char *end = list->data + list->size;
    struct offcut_span token = token_at(list->data, end), none = { token.data, 0 };
    struct offcut_ir_operand operand = { none, none, none };
    for (; token.size && token.data[0] != ',' && token.data[0] != ';'; token = token_after(token, end)) {
        if (!operand.type.size)
            operand.type = token;
        operand.value = token;
    }
    operand.text = offcut_span_between(none.data, token.data);
    *list = offcut_span_between(token.size && token.data[0] == ',' ? token.data + 1 : end, end);
    return operand;
}

/* LLVM puts no blank between the two, and a bracket that follows a keyword belongs to an attribute. */
struct offcut_span offcut_ir_callee(const struct offcut_ir_line *line, struct offcut_span *arguments)
{
    const char *end = line->operands.data + line->operands.size;
    struct offcut_span token = token_at(line->operands.data, end);
    for (; token.size; token = token_after(token, end))
        if (token.data + token.size < end && token.data[token.size] == '(' &&
            !offcut_ir_is_name_char(token.data[0]))
            break;
    *arguments = inside(token_after(token, end));
    return token;
}

const struct offcut_ir_entity *
offcut_ir_global_in(const struct offcut_ir *ir, const struct offcut_ir_line *line, struct offcut_span piece)
{
    for (const struct offcut_ir_ref *ref = line->refs; ref < line->refs_end; ref++) {
        const char *p = ir->text.data + ref->offset;
        if (p >= piece.data && p < piece.data + piece.size && *p == '@')
            return offcut_ir_target(ir, ref);
    }
    return NULL;
}
