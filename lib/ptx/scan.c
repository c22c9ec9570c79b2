/* Nearly all of a module is opcodes, registers and numbers, none of which depends on the module. The inner
 * loop therefore stops only at braces, quotes, comments and the first letter of a name or directive. PTX
 * declares a symbol before its uses, so a name can be resolved on the spot. */
#include "ptx/scan.h"

enum {
    NAME = 1,  /* goes on a name */
    GLUE = 2,  /* what follows it does not start a name or directive */
    START = 4, /* starts a name or directive, unless it follows glue */
    STOP = 8,  /* always needs a look */
};

#define CLASS(c)                                                                                            \
    ((((c) | 32) >= 'a' && ((c) | 32) <= 'z') || (c) == '_' || (c) == '$' ? NAME | GLUE | START             \
     : (c) >= '0' && (c) <= '9'                                           ? NAME | GLUE                     \
     : (c) == '.'                                                         ? GLUE | START                    \
     : (c) == '%'                                                         ? GLUE                            \
     : (c) == '{' || (c) == '}' || (c) == '"' || (c) == '/' || (c) == '#' || (c) == '\r' || (c) == 0 ? STOP \
                                                                                                     : 0)
#define CLASS_4(c) CLASS(c), CLASS((c) + 1), CLASS((c) + 2), CLASS((c) + 3)
#define CLASS_16(c) CLASS_4(c), CLASS_4((c) + 4), CLASS_4((c) + 8), CLASS_4((c) + 12)

static const unsigned char classes[256] = { CLASS_16(0),  CLASS_16(16), CLASS_16(32), CLASS_16(48),
                                            CLASS_16(64), CLASS_16(80), CLASS_16(96), CLASS_16(112) };

/* Labels in which the compiler counts through the module. */
static const struct {
    const char *prefix;
    enum offcut_ptx_mark_kind kind;
} counted_labels[] = {
    { "$L__BB", OFFCUT_PTX_MARK_ORDINAL },         { "$L__tmp", OFFCUT_PTX_MARK_SERIAL },
    { "$L__func_begin", OFFCUT_PTX_MARK_ORDINAL }, { "$L__func_end", OFFCUT_PTX_MARK_ORDINAL },
    { "__local_depot", OFFCUT_PTX_MARK_ORDINAL },  { "prototype_", OFFCUT_PTX_MARK_SERIAL },
    { "$L_brx_", OFFCUT_PTX_MARK_SERIAL },
};

/* The state of one range or block. */
struct ptx_scan {
    struct offcut_ptx_scanner *scanner;
    struct offcut_ptx_item *item;
    const char *end;
    const char *call_end; /* of a call whose target has not been seen yet */
    bool demoting;        /* the next name is that of a demoted variable */
    uint32_t ordinal;
    struct offcut_map serials;
};

static unsigned class_of(char c)
{
    return classes[(unsigned char)c];
}

static const char *skip_name(const char *p, const char *end)
{
    while (p < end && class_of(*p) & NAME)
        p++;
    return p;
}

bool offcut_ptx_scan_fail(const struct offcut_ptx_scanner *scanner, const char *where, const char *problem)
{
    size_t line = 1;
    for (const char *p = scanner->ptx->text.data; p < where; p++)
        line += *p == '\n';
    return offcut_fail(scanner->err, OFFCUT_EFORMAT, "%s:%zu: %s", scanner->ptx->path, line, problem);
}

bool offcut_ptx_scan_declare(struct offcut_ptx_scanner *scanner, struct offcut_span name, uint32_t item)
{
    scanner->lengths[(unsigned char)*name.data] |= 1u << name.size % 32;
    return offcut_map_put(&scanner->ptx->names, name, item) || offcut_fail_memory(scanner->err);
}

static bool mark(const struct ptx_scan *scan, enum offcut_ptx_mark_kind kind, struct offcut_span text,
                 uint32_t value)
{
    struct offcut_ptx_scanner *scanner = scan->scanner;
    struct offcut_ptx *ptx = scanner->ptx;
    struct offcut_ptx_mark *marks =
        offcut_grow(ptx->marks, &scanner->mark_capacity, (size_t)ptx->mark_count + 1, sizeof *marks);
    if (!marks)
        return offcut_fail_memory(scanner->err);
    ptx->marks = marks;
    marks[ptx->mark_count++] =
        (struct offcut_ptx_mark){ (uint32_t)(text.data - ptx->text.data), (uint32_t)text.size, value, kind };
    scan->item->mark_count++;
    return true;
}

static bool mark_serial(struct ptx_scan *scan, struct offcut_span label, struct offcut_span digits)
{
    uint32_t serial = offcut_map_get(&scan->serials, label);
    if (serial == OFFCUT_NONE && !offcut_map_put(&scan->serials, label, serial = scan->item->serial_count++))
        return offcut_fail_memory(scan->scanner->err);
    return mark(scan, OFFCUT_PTX_MARK_SERIAL, digits, serial);
}

static bool scan_label(struct ptx_scan *scan, struct offcut_span name)
{
    for (size_t i = 0; i < OFFCUT_COUNT(counted_labels); i++) {
        if (*name.data != *counted_labels[i].prefix || !offcut_span_starts(name, counted_labels[i].prefix))
            continue;
        const char *first = name.data + strlen(counted_labels[i].prefix), *end = name.data + name.size;
        const char *underscore = memchr(first, '_', (size_t)(end - first));
        struct offcut_span digits = offcut_span_between(first, underscore ? underscore : end);
        uint32_t number = offcut_ptx_number(digits);
        if (number == OFFCUT_NONE)
            return true;
        if (counted_labels[i].kind == OFFCUT_PTX_MARK_SERIAL)
            return mark_serial(scan, name, digits);
        if (scan->ordinal == OFFCUT_NONE)
            scan->ordinal = number;
        /* Code that was pasted together can have the labels of several functions, which must stay apart. */
        return mark(scan, OFFCUT_PTX_MARK_ORDINAL, digits, number == scan->ordinal ? 0 : number + 1);
    }
    return true;
}

/* Tells `max.s32` from `max.x`, an element of a vector variable. */
static bool has_modifier(const char *p, const char *end)
{
    struct offcut_span next = offcut_ptx_tokens_peek((struct offcut_ptx_tokens){ p, end });
    return next.size > 2 && *next.data == '.';
}

/* Tells the opcode `call` from a symbol of that name, which no modifier or operand can follow. */
static bool has_operands(const char *p, const char *end)
{
    struct offcut_span next = offcut_ptx_tokens_peek((struct offcut_ptx_tokens){ p, end });
    return next.size && (*next.data == '(' || class_of(*next.data) & GLUE);
}

static const char *end_of_statement(const char *p, const char *end)
{
    struct offcut_ptx_tokens in = { p, end };
    for (struct offcut_span token;
         (token = offcut_ptx_tokens_next(&in)).size && *token.data != ';' && *token.data != '}';)
        continue;
    return in.at;
}

static void end_call(struct ptx_scan *scan)
{
    scan->item->calls_indirectly |= scan->call_end != NULL;
    scan->call_end = NULL;
}

static bool scan_name(struct ptx_scan *scan, const char **at)
{
    const struct offcut_ptx *ptx = scan->scanner->ptx;
    struct offcut_span name = offcut_span_between(*at, skip_name(*at + 1, scan->end));
    *at += name.size;
    if (scan->demoting) {
        scan->demoting = false;
        return mark(scan, OFFCUT_PTX_MARK_DEMOTED, name, 0);
    }
    if (offcut_span_is(name, "call") && (!scan->call_end || name.data > scan->call_end) &&
        has_operands(*at, scan->end)) {
        end_call(scan);
        scan->call_end = end_of_statement(*at, scan->end);
        return true;
    }
    bool may_be_symbol = scan->scanner->lengths[(unsigned char)*name.data] >> name.size % 32 & 1;
    uint32_t symbol = may_be_symbol ? offcut_map_get(&ptx->names, name) : OFFCUT_NONE;
    if (symbol == OFFCUT_NONE)
        return scan_label(scan, name);
    if (has_modifier(*at, scan->end))
        return true;
    bool called =
        scan->call_end && name.data < scan->call_end && ptx->items[symbol].kind != OFFCUT_PTX_VARIABLE;
    if (called)
        scan->call_end = NULL;
    return mark(scan, called ? OFFCUT_PTX_MARK_CALL : OFFCUT_PTX_MARK_SYMBOL, name, symbol);
}

static bool scan_location(const struct ptx_scan *scan, const char **at)
{
    struct offcut_ptx_location location =
        offcut_ptx_read_location(&(struct offcut_ptx_tokens){ *at, scan->end });
    if (offcut_ptx_integer(location.file) == OFFCUT_NONE)
        return offcut_ptx_scan_fail(scan->scanner, location.file.data, "expected a file's number in .loc");
    if (location.label.data && !location.caller_file.data)
        return offcut_ptx_scan_fail(scan->scanner, location.label.data,
                                    "expected inlined_at after function_name");
    struct offcut_span last = location.label.data ? location.caller_file : location.file;
    *at = last.data + last.size;
    return mark(scan, OFFCUT_PTX_MARK_FILE, location.file, 0) &&
           (!location.label.data || (mark(scan, OFFCUT_PTX_MARK_STRING, location.label, 0) &&
                                     mark(scan, OFFCUT_PTX_MARK_FILE, location.caller_file, 0)));
}

static bool scan_comment(struct ptx_scan *scan, const char **at)
{
    struct offcut_span comment = offcut_span_between(*at, offcut_ptx_skip_comment(*at, scan->end));
    if (comment.size == 0)
        return *(*at)++ != '/' || *at == scan->end || **at != '*' ||
               offcut_ptx_scan_fail(scan->scanner, *at, "the comment is not closed");
    *at += comment.size;
    /* Only this comment tells such a variable from one that inline assembly declares. */
    scan->demoting |= offcut_span_starts(comment, "// demoted variable");
    return mark(scan, OFFCUT_PTX_MARK_BLANK, comment, 0);
}

static const char *next_stop(const struct ptx_scan *scan, const char *p)
{
    const char *start = p;
    for (unsigned previous = class_of(p[-1]); p < scan->end; p++) {
        unsigned present = class_of(*p);
        if (present & (STOP | (~previous & GLUE) * (START / GLUE)))
            break;
        previous = present;
    }
    /* A symbol can be named like a register, though compilers never do that. */
    const char *percent = scan->scanner->lengths['%'] ? memchr(start, '%', (size_t)(p - start)) : NULL;
    return percent ? percent : p;
}

static bool scan_text(struct ptx_scan *scan, const char **at, bool block)
{
    const char *begin = *at, *p = begin;
    size_t depth = 0;
    bool ok = true;
    while (ok && (p = next_stop(scan, p)) < scan->end) {
        const char *stop = p;
        switch (*p) {
        case '{':
            depth++;
            p++;
            break;
        case '}':
            depth--;
            p++;
            break;
        case '"':
            p = offcut_ptx_skip_string(p, scan->end);
            ok = p || offcut_ptx_scan_fail(scan->scanner, p = stop, "the string is not closed");
            break;
        case '/':
        case '#':
            ok = scan_comment(scan, &p);
            break;
        case '\r':
            ok = mark(scan, OFFCUT_PTX_MARK_BLANK, offcut_span_between(stop, ++p), 0);
            break;
        case '\0':
            ok = offcut_ptx_scan_fail(scan->scanner, p, "unexpected NUL byte");
            break;
        case '.':
            p = skip_name(p + 1, scan->end);
            ok = !offcut_span_is(offcut_span_between(stop, p), ".loc") || scan_location(scan, &p);
            break;
        default:
            ok = scan_name(scan, &p);
        }
        if (block && depth == 0)
            break;
    }
    end_call(scan);
    offcut_map_free(&scan->serials);
    *at = p;
    return ok && (depth == 0 || offcut_ptx_scan_fail(scan->scanner, begin, "the brace is not closed"));
}

bool offcut_ptx_scan_tail(struct offcut_ptx_scanner *scanner, struct offcut_ptx_item *item)
{
    const char *at = item->tail.data;
    struct ptx_scan scan = {
        .scanner = scanner, .item = item, .end = at + item->tail.size, .ordinal = OFFCUT_NONE
    };
    return scan_text(&scan, &at, false);
}

bool offcut_ptx_scan_block(struct offcut_ptx_scanner *scanner, struct offcut_ptx_item *item)
{
    struct ptx_scan scan = {
        .scanner = scanner, .item = item, .end = scanner->in->end, .ordinal = OFFCUT_NONE
    };
    return scan_text(&scan, &scanner->in->at, true);
}
