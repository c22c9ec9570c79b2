/* Reads a function's body line by line, as far as the analyses of costs and of pointers need. Text that it
 * does not understand gives empty spans, never a failure. */
#ifndef OFFCUT_SPLIT_IR_BODY_H
#define OFFCUT_SPLIT_IR_BODY_H

#include "split/ir/module.h"

/* A label, or else an instruction. A case of a switch has its type as the opcode. */
struct offcut_ir_line {
    struct offcut_span label;
    struct offcut_span result, opcode, operands; /* the result has its sigil */
    const struct offcut_ir_ref *refs, *refs_end;
};

/* Zero-initialise to start, and use it for any number of functions. */
struct offcut_ir_body {
    const struct offcut_ir *ir;
    struct offcut_span rest;
    const struct offcut_ir_ref *ref, *refs_end;
    /* Values and labels are numbered on from one function to the next, starting with its parameters. */
    uint32_t first_value, value_count, parameter_count;
    uint32_t *numbered; /* per number in the text: 1 + the value's */
    size_t numbered_count, numbered_capacity, size;
    struct offcut_map named;
    bool failed; /* memory ran out */
};

void offcut_ir_body_start(struct offcut_ir_body *body, const struct offcut_ir *ir,
                          const struct offcut_ir_entity *function);
/* False at the end. */
bool offcut_ir_body_line(struct offcut_ir_body *body, struct offcut_ir_line *line);
/* The number of a value or label, named with or without its sigil. It is below `value_count`. */
uint32_t offcut_ir_body_value(struct offcut_ir_body *body, struct offcut_span name);
void offcut_ir_body_free(struct offcut_ir_body *body);

/* Such as "ptr noundef %3". */
struct offcut_ir_operand {
    struct offcut_span text, type, value; /* the last two are one token each */
};

/* Takes what comes before the next comma outside brackets. It is empty at the end of the list. */
struct offcut_ir_operand offcut_ir_take_operand(struct offcut_span *list);
/* For a call: the token before the list of arguments, and that list without its brackets. */
struct offcut_span offcut_ir_callee(const struct offcut_ir_line *line, struct offcut_span *arguments);
/* The first global that a piece of the line mentions, or NULL. */
const struct offcut_ir_entity *
offcut_ir_global_in(const struct offcut_ir *ir, const struct offcut_ir_line *line, struct offcut_span piece);

static inline bool offcut_ir_is_value(struct offcut_span token)
{
    return token.size > 1 && token.data[0] == '%';
}

#endif
