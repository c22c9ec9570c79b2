#include "split/ir/text.h"

static const char *skip_group(const char *p, const char *end)
{
    for (size_t depth = 0; p && p < end;) {
        if (*p == '"') {
            p = offcut_ir_skip_string(p, end);
            continue;
        }
        char c = *p++;
        if (c == '(' || c == '[' || c == '{' || c == '<')
            depth++;
        else if ((c == ')' || c == ']' || c == '}' || c == '>') && --depth == 0)
            return p;
    }
    return end;
}

const char *offcut_ir_skip_token(const char *p, const char *end)
{
    if (p >= end)
        return end;
    const char *after;
    switch (*p) {
    case '(':
    case '[':
    case '{':
    case '<':
        return skip_group(p, end);
    case '"':
        after = offcut_ir_skip_string(p, end);
        break;
    case '@':
    case '%':
    case '!':
    case '#':
        after = offcut_ir_skip_name(p, end);
        break;
    default:
        after = offcut_ir_is_name_char(*p) ? offcut_ir_skip_word(p, end) : p + 1;
    }
    return after ? after : end;
}

const char *offcut_ir_skip_type(const char *p, const char *end)
{
    p = offcut_ir_skip_token(offcut_ir_skip_blanks(p, end), end);
    for (;;) {
        const char *next = offcut_ir_skip_blanks(p, end);
        bool suffix = next < end && (*next == '*' || *next == '(');
        if (!suffix && !offcut_span_is(offcut_ir_word(next, end), "addrspace"))
            return p;
        p = offcut_ir_skip_token(next, end);
    }
}

bool offcut_ir_word_in(struct offcut_span word, const char *const words[])
{
    for (; *words; words++)
        if (offcut_span_is(word, *words))
            return true;
    return false;
}

const char *offcut_ir_find_word(const char *p, const char *end, const char *const words[])
{
    while ((p = offcut_ir_skip_blanks(p, end)) < end) {
        const char *after = offcut_ir_skip_token(p, end);
        if (offcut_ir_word_in(offcut_span_between(p, after), words))
            return p;
        p = after;
    }
    return end;
}

uint32_t offcut_ir_number(struct offcut_span digits)
{
    uint64_t value = 0;
    for (size_t i = 0; i < digits.size; i++) {
        if (!offcut_ir_is_digit(digits.data[i]))
            return UINT32_MAX;
        value = value * 10 + (uint64_t)(digits.data[i] - '0');
        if (value >= UINT32_MAX)
            return UINT32_MAX;
    }
    return digits.size ? (uint32_t)value : UINT32_MAX;
}

/* A type is followed by the value that it describes, or else stands where only a type can. A wrong answer
 * cannot go unnoticed: parts give all types new names, so it leaves a type or a value undefined, and the
 * compiler refuses the part. */
bool offcut_ir_names_type(const char *begin, const char *name, const char *after, const char *end,
                          bool in_struct)
{
    static const char *const after_values[] = { "to",      "unwind",  "syncscope", "unordered", "monotonic",
                                                "acquire", "release", "acq_rel",   "seq_cst",   NULL };
    static const char *const before_types[] = { "alloca", "inalloca",      "load",     "volatile", "atomic",
                                                "x",      "getelementptr", "inbounds", "nusw",     "nuw",
                                                "to",     "landingpad",    NULL };
    const char *before = name;
    while (before > begin && offcut_ir_is_blank(before[-1]))
        before--;
    const char *word = before;
    while (word > begin && offcut_ir_is_name_char(word[-1]))
        word--;
    struct offcut_span previous = offcut_span_between(word, before);
    bool is_name = word > begin && (word[-1] == '%' || word[-1] == '@');
    if (!is_name && offcut_ir_word_in(previous, before_types))
        return true;
    if (before > begin && (before[-1] == '(' || before[-1] == '{'))
        return true;

    const char *next = offcut_ir_skip_blanks(after, end);
    if (next == end)
        return false;
    if (offcut_ir_is_name_char(*next))
        return !offcut_ir_word_in(offcut_ir_word(next, end), after_values);
    if (*next == '(')
        return next > after; /* "call %3 (i32, ...) @f(" against "call void %3(" */
    if (*next == '[')
        return offcut_span_is(previous, "phi"); /* against "switch i32 %1, label %3 [" */
    if (*next == '%' || *next == '@' || *next == '*' || *next == '{' || *next == '<')
        return true;
    return in_struct && before > begin && before[-1] == ',';
}
