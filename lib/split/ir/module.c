/* Indexes IR in one pass, after a quick look for the type definitions. An entity's first word tells its
 * kind; from there the scanner only stops at strings, comments, brackets and sigils. A function ends where
 * its braces close, and anything else at the first newline outside brackets. A name gets its entity when it
 * is first seen, so forward references need no second pass. */
#include "split/ir/module.h"

#include "base/buf.h"
#include "split/ir/names.h"
#include "split/ir/text.h"

#include <stdlib.h>

enum { MAX_NAME_SIZE = 1 << 24, SHOWN_NAME_SIZE = 200 };

struct indexer {
    struct offcut_ir *ir;
    const char *base, *end;
    struct offcut_ir_names names;
    size_t entity_capacity, ref_capacity;
    struct offcut_ir_entity entity; /* the one being read */
    struct offcut_error *err;
};

enum { STOP_IN_BODY = 1, STOP_ELSEWHERE = 2, STOP = STOP_IN_BODY | STOP_ELSEWHERE };
static const unsigned char stops[256] = {
    ['"'] = STOP,
    [';'] = STOP,
    ['@'] = STOP,
    ['%'] = STOP,
    ['!'] = STOP,
    ['#'] = STOP,
    ['{'] = STOP,
    ['}'] = STOP,
    [')'] = STOP,
    ['*'] = STOP,
    ['\0'] = STOP,
    ['('] = STOP_ELSEWHERE,
    ['\n'] = STOP_ELSEWHERE,
    ['['] = STOP_ELSEWHERE,
    [']'] = STOP_ELSEWHERE,
    ['c'] = STOP_ELSEWHERE,
};

static uint32_t offset_of(const struct indexer *self, const char *p)
{
    return (uint32_t)(p - self->base);
}

/* Returns NULL, which is how the scanning functions fail. */
static const char *refuse(const struct indexer *self, const char *p, const char *cause,
                          struct offcut_span name)
{
    size_t line = 1;
    for (const char *q = self->base; (q = memchr(q, '\n', (size_t)(p - q))); q++)
        line++;
    offcut_error_set(self->err, OFFCUT_EFORMAT, "%s:%zu: malformed LLVM IR: %s%s%.*s", self->ir->path, line,
                     cause, name.size ? " " : "",
                     name.size < SHOWN_NAME_SIZE ? (int)name.size : SHOWN_NAME_SIZE, name.data);
    return NULL;
}

static const char *malformed(const struct indexer *self, const char *p, const char *cause)
{
    return refuse(self, p, cause, offcut_span_of(""));
}

static const char *line_end(const struct indexer *self, const char *p)
{
    const char *newline = memchr(p, '\n', (size_t)(self->end - p));
    return newline ? newline : self->end;
}

/* The entity of that name, made if need be; an empty name always makes one. OFFCUT_NONE means no memory. */
static uint32_t intern(struct indexer *self, struct offcut_span name)
{
    uint32_t known = name.size ? offcut_ir_names_get(&self->names, name) : OFFCUT_NONE;
    if (known != OFFCUT_NONE)
        return known;
    struct offcut_ir *ir = self->ir;
    struct offcut_ir_entity *entities =
        offcut_grow(ir->entities, &self->entity_capacity, (size_t)ir->entity_count + 1, sizeof *entities);
    if (entities)
        ir->entities = entities;
    if (!entities || (name.size && !offcut_ir_names_put(&self->names, name, ir->entity_count))) {
        (void)offcut_fail_memory(self->err);
        return OFFCUT_NONE;
    }
    entities[ir->entity_count] =
        (struct offcut_ir_entity){ .name = offset_of(self, name.data),
                                   .name_end = offset_of(self, name.data + name.size) };
    return ir->entity_count++;
}

/* Returns the end of the reference, or NULL. */
static const char *add_ref(struct indexer *self, struct offcut_span text, uint32_t target,
                           enum offcut_ir_ref_kind kind)
{
    struct offcut_ir *ir = self->ir;
    if (text.size >= MAX_NAME_SIZE)
        return malformed(self, text.data, "a name is longer than 16 MiB");
    if (ir->ref_count == self->ref_capacity) {
        struct offcut_ir_ref *refs =
            offcut_grow(ir->refs, &self->ref_capacity, (size_t)ir->ref_count + 1, sizeof *refs);
        if (!refs) {
            (void)offcut_fail_memory(self->err);
            return NULL;
        }
        ir->refs = refs;
    }
    ir->refs[ir->ref_count++] = (struct offcut_ir_ref){ .offset = offset_of(self, text.data),
                                                        .target = target,
                                                        .size = text.size & (MAX_NAME_SIZE - 1),
                                                        .kind = kind & 15 };
    return text.data + text.size;
}

static const char *refer(struct indexer *self, struct offcut_span name, enum offcut_ir_ref_kind kind)
{
    uint32_t target = intern(self, name);
    return target == OFFCUT_NONE ? NULL : add_ref(self, name, target, kind);
}

/* Moves back over the comma or blanks before a clause, so that leaving it out leaves valid text. */
static const char *with_separator(const struct indexer *self, const char *p)
{
    while (p > self->base && offcut_ir_is_blank(p[-1]))
        p--;
    return p > self->base && p[-1] == ',' ? p - 1 : p;
}

static bool followed_by(const struct indexer *self, const char *p, char c)
{
    p = offcut_ir_skip_blanks(p, self->end);
    return p < self->end && *p == c;
}

static const char *scan_percent(struct indexer *self, struct offcut_span name, unsigned braces)
{
    const char *after = name.data + name.size;
    uint32_t type = offcut_ir_names_get(&self->names, name);
    bool in_function = self->entity.kind == OFFCUT_IR_FUNCTION;
    if (type != OFFCUT_NONE && offset_of(self, name.data) == self->entity.name)
        return add_ref(self, name, type, OFFCUT_IR_SELF);
    bool ambiguous = in_function && offcut_ir_is_digit(name.data[1]);
    if (type != OFFCUT_NONE &&
        (!ambiguous || offcut_ir_names_type(self->base, name.data, after, self->end, braces > 0)))
        return add_ref(self, name, type, OFFCUT_IR_USE);
    if (in_function && followed_by(self, after, '('))
        self->entity.flags |= OFFCUT_IR_CALLS_INDIRECTLY;
    return after;
}

/* `braces` counts the open ones, apart from a function body's own. */
static const char *scan_name(struct indexer *self, const char *p, unsigned braces)
{
    const char *after = offcut_ir_skip_name(p, self->end);
    if (!after)
        return malformed(self, p, "a quoted name is not closed");
    struct offcut_span name = offcut_span_between(p, after);
    if (name.size == 1)
        return *p == '!' ? after : malformed(self, p, "a name is missing");
    if (*p == '%')
        return scan_percent(self, name, braces);
    if (offset_of(self, p) == self->entity.name)
        return refer(self, name, OFFCUT_IR_SELF);
    if (*p == '@')
        return refer(self, name, followed_by(self, after, '(') ? OFFCUT_IR_CALL : OFFCUT_IR_USE);
    if (offcut_ir_is_digit(p[1]))
        return refer(self, name, OFFCUT_IR_USE);
    if (!offcut_span_is(name, "!srcloc") || self->entity.kind == OFFCUT_IR_NAMED_METADATA)
        return after;
    const char *node = offcut_ir_skip_blanks(after, self->end);
    if (node + 1 >= self->end || node[0] != '!' || !offcut_ir_is_digit(node[1]))
        return after;
    return add_ref(self,
                   offcut_span_between(with_separator(self, p), offcut_ir_skip_word(node + 1, self->end)),
                   OFFCUT_NONE, OFFCUT_IR_SOURCE_LOC);
}

/* A bare "comdat" means the one named like the global, which may be defined later: see resolve(). */
static const char *scan_comdat(struct indexer *self, const char *p)
{
    const char *after = offcut_ir_skip_word(p, self->end);
    if (!offcut_ir_is_global(&self->entity) || !offcut_span_is(offcut_span_between(p, after), "comdat") ||
        offcut_ir_is_name_char(p[-1]))
        return after;
    uint32_t target = OFFCUT_NONE;
    if (followed_by(self, after, '(')) {
        const char *name = offcut_ir_skip_blanks(offcut_ir_skip_blanks(after, self->end) + 1, self->end);
        after = name < self->end && *name == '$' ? offcut_ir_skip_name(name, self->end) : NULL;
        if (!after || !followed_by(self, after, ')'))
            return malformed(self, p, "a comdat has no name");
        if ((target = intern(self, offcut_span_between(name, after))) == OFFCUT_NONE)
            return NULL;
        after = offcut_ir_skip_blanks(after, self->end) + 1;
    }
    return add_ref(self, offcut_span_between(with_separator(self, p), after), target, OFFCUT_IR_IN_COMDAT);
}

/* Handles what means the same everywhere. */
static const char *scan_common(struct indexer *self, const char *p, unsigned braces)
{
    const char *after;
    switch (*p) {
    case '"':
        after = offcut_ir_skip_string(p, self->end);
        return after ? after : malformed(self, p, "a string is not closed");
    case ';':
        return line_end(self, p);
    case '*':
        self->ir->typed_pointers = true;
        return p + 1;
    case '\0':
        return malformed(self, p, "a NUL byte; this is not text");
    default:
        return scan_name(self, p, braces);
    }
}

/* From the opening brace to just after the closing one. */
static const char *scan_body(struct indexer *self, const char *p)
{
    const char *end = self->end;
    unsigned braces = 0;
    for (p++; p;) {
        while (p < end && !(stops[(unsigned char)*p] & STOP_IN_BODY))
            p++;
        if (p == end)
            return refuse(self, self->base + self->entity.begin, "the file ends inside function",
                          offcut_ir_name(self->ir, &self->entity));
        if (*p == '{') {
            braces++;
            p++;
        } else if (*p == '}') {
            if (braces-- == 0)
                return p + 1;
            p++;
        } else if (*p == ')') {
            /* A callee that is a constant expression. */
            if (followed_by(self, ++p, '('))
                self->entity.flags |= OFFCUT_IR_CALLS_INDIRECTLY;
        } else {
            p = scan_common(self, p, braces);
        }
    }
    return NULL;
}

/* Scans up to `limit`, or with `one_line` to the end of the entity if that comes first. */
static const char *scan_header(struct indexer *self, const char *p, const char *limit, bool one_line)
{
    unsigned depth = 0, braces = 0;
    while (p) {
        while (p < limit && !(stops[(unsigned char)*p] & STOP_ELSEWHERE))
            p++;
        if (p >= limit && depth > 0)
            return malformed(self, self->base + self->entity.begin, "a bracket is not closed");
        if (p >= limit || (one_line && depth == 0 && (*p == '\n' || *p == ';')))
            return p;
        if (*p == '(' || *p == '[' || *p == '{') {
            depth++;
            braces += *p++ == '{';
        } else if (*p == ')' || *p == ']' || *p == '}') {
            if (depth-- == 0)
                return malformed(self, p, "a bracket closes that was not opened");
            braces -= *p++ == '}';
        } else if (*p == '\n') {
            p++;
        } else {
            p = *p == 'c' ? scan_comdat(self, p) : scan_common(self, p, braces);
        }
    }
    return NULL;
}

/* Reads linkage, preemption and visibility, and sets `rest`. */
static const char *read_linkage(struct indexer *self, const char *p)
{
    static const struct {
        const char *word;
        enum offcut_ir_linkage linkage;
    } linkages[] = {
        { "private", OFFCUT_IR_PRIVATE },
        { "internal", OFFCUT_IR_INTERNAL },
        { "linkonce_odr", OFFCUT_IR_LINKONCE_ODR },
        { "weak_odr", OFFCUT_IR_WEAK_ODR },
        { "weak", OFFCUT_IR_WEAK },
        { "linkonce", OFFCUT_IR_WEAK },
        { "common", OFFCUT_IR_WEAK },
        { "available_externally", OFFCUT_IR_AVAILABLE_EXTERNALLY },
        { "appending", OFFCUT_IR_APPENDING },
        { "extern_weak", OFFCUT_IR_DECLARATION },
        { "external", OFFCUT_IR_DECLARATION },
    };
    static const char *const visibilities[] = { "dso_local", "dso_preemptable", "default",   "hidden",
                                                "protected", "dllimport",       "dllexport", NULL };
    struct offcut_span word = offcut_ir_word(p, self->end);
    for (size_t i = 0; i < OFFCUT_COUNT(linkages); i++) {
        if (offcut_span_is(word, linkages[i].word)) {
            self->entity.linkage = (uint8_t)linkages[i].linkage;
            word = offcut_ir_word(word.data + word.size, self->end);
            break;
        }
    }
    while (offcut_ir_word_in(word, visibilities))
        word = offcut_ir_word(word.data + word.size, self->end);
    self->entity.rest = offset_of(self, word.data);
    return word.data;
}

/* Reads from after "@name =" up to the word that tells the kind. */
static bool read_variable_head(struct indexer *self, const char *p)
{
    struct offcut_ir_entity *entity = &self->entity;
    const char *end = line_end(self, p);
    bool from_outside = false;
    for (p = read_linkage(self, p); (p = offcut_ir_skip_blanks(p, end)) < end;) {
        struct offcut_span word = offcut_span_between(p, offcut_ir_skip_token(p, end));
        p += word.size;
        if (offcut_span_is(word, "addrspace") && p < end) {
            uint32_t space = offcut_ir_number(offcut_ir_word(p + 1, end));
            entity->address_space = space < UINT8_MAX ? (uint8_t)space : UINT8_MAX;
        }
        if (offcut_span_is(word, "unnamed_addr") || offcut_span_is(word, "local_unnamed_addr"))
            entity->flags |= OFFCUT_IR_UNNAMED_ADDRESS;
        from_outside |= offcut_span_is(word, "externally_initialized");
        bool constant = offcut_span_is(word, "constant");
        if (constant)
            entity->flags |= from_outside ? OFFCUT_IR_READ_ONLY : OFFCUT_IR_READ_ONLY | OFFCUT_IR_CONSTANT;
        entity->kind = constant || offcut_span_is(word, "global") ? OFFCUT_IR_VARIABLE
                       : offcut_span_is(word, "alias")            ? OFFCUT_IR_ALIAS
                       : offcut_span_is(word, "ifunc")            ? OFFCUT_IR_IFUNC
                                                                  : OFFCUT_IR_UNDEFINED;
        if (entity->kind == OFFCUT_IR_UNDEFINED)
            continue;
        if (entity->kind != OFFCUT_IR_VARIABLE && entity->linkage == OFFCUT_IR_DECLARATION)
            entity->linkage = OFFCUT_IR_EXTERNAL;
        entity->body = offset_of(self, offcut_ir_skip_blanks(p, end));
        return true;
    }
    return false;
}

static void set_name(struct indexer *self, const char *begin, const char *end)
{
    self->entity.name = offset_of(self, begin);
    self->entity.name_end = offset_of(self, end);
}

/* From after the name: the brace that opens the body, which a prefix or prologue constant may precede. */
static const char *find_body(const struct indexer *self, const char *p)
{
    static const char *const with_constant[] = { "prefix", "prologue", "personality", NULL };
    while (p < self->end && *p != '{') {
        const char *after = *p == ';' ? line_end(self, p) : offcut_ir_skip_token(p, self->end);
        struct offcut_span token = offcut_span_between(p, after);
        if (offcut_span_is(token, "define") || offcut_span_is(token, "declare"))
            return self->end;
        if (offcut_ir_word_in(token, with_constant))
            after = offcut_ir_skip_token(
                offcut_ir_skip_blanks(offcut_ir_skip_type(after, self->end), self->end), self->end);
        p = after;
    }
    return p;
}

/* From after "define" or "declare". */
static const char *read_function(struct indexer *self, const char *p, bool defined)
{
    static const char *const kernels[] = { "amdgpu_kernel", "ptx_kernel", "spir_kernel", NULL };
    struct offcut_ir_entity *entity = &self->entity;
    const char *begin = self->base + entity->begin, *end = line_end(self, p);
    entity->kind = OFFCUT_IR_FUNCTION;
    const char *name = read_linkage(self, p);
    if (!defined)
        entity->linkage = OFFCUT_IR_DECLARATION;
    else if (entity->linkage == OFFCUT_IR_DECLARATION)
        entity->linkage = OFFCUT_IR_EXTERNAL;
    while (name < end && *name != '@') {
        const char *after = offcut_ir_skip_token(name, end);
        if (offcut_ir_word_in(offcut_span_between(name, after), kernels))
            entity->flags |= OFFCUT_IR_KERNEL;
        name = offcut_ir_skip_blanks(after, end);
    }
    const char *name_end = offcut_ir_skip_token(name, end);
    if (name_end - name < 2 || !followed_by(self, name_end, '('))
        return malformed(self, begin, "a function has no name or no parameter list");
    set_name(self, name, name_end);
    if (!defined)
        return scan_header(self, p, self->end, true);
    const char *body = find_body(self, name_end);
    if (body == self->end)
        return refuse(self, begin, "there is no body for function", offcut_span_between(name, name_end));
    entity->body = offset_of(self, body);
    return scan_header(self, p, body, false) ? scan_body(self, body) : NULL;
}

/* "NAME = ...", for every sigil. */
static const char *read_assignment(struct indexer *self, const char *p)
{
    struct offcut_ir_entity *entity = &self->entity;
    const char *name_end = offcut_ir_skip_name(p, self->end);
    if (!name_end || name_end == p + 1 || !followed_by(self, name_end, '='))
        return malformed(self, p, "expected a name and '='");
    const char *value = offcut_ir_skip_blanks(name_end, self->end) + 1;
    set_name(self, p, name_end);
    if (*p == '@' && !read_variable_head(self, value))
        return refuse(self, p, "expected 'global', 'constant' or 'alias' after",
                      offcut_span_between(p, name_end));
    if (*p == '%' && !offcut_span_is(offcut_ir_word(value, self->end), "type"))
        return malformed(self, p, "an instruction stands outside a function");
    if (*p == '!')
        entity->kind = offcut_ir_is_digit(p[1]) ? OFFCUT_IR_METADATA : OFFCUT_IR_NAMED_METADATA;
    else if (*p != '@')
        entity->kind = *p == '%' ? OFFCUT_IR_TYPE : *p == '$' ? OFFCUT_IR_COMDAT : OFFCUT_IR_ATTRIBUTES;
    return scan_header(self, *p == '$' ? value : p, self->end, true);
}

static struct offcut_span quoted_text(const char *p, const char *end)
{
    const char *open = memchr(p, '"', (size_t)(end - p));
    const char *after = open ? offcut_ir_skip_string(open, end) : NULL;
    return after ? offcut_span_between(open + 1, after - 1) : offcut_span_of("");
}

/* Leaves the kind undefined for lines that no part needs. */
static const char *read_entity(struct indexer *self, const char *p)
{
    static const char *const ignored[] = { "uselistorder", "uselistorder_bb", "deplibs", NULL };
    struct offcut_span word = offcut_ir_word(p, self->end);
    const char *after = p + word.size;
    if (*p == '@' || *p == '%' || *p == '$' || *p == '!')
        return read_assignment(self, p);
    if (offcut_span_is(word, "define") || offcut_span_is(word, "declare"))
        return read_function(self, after, offcut_span_is(word, "define"));
    if (offcut_span_is(word, "attributes") && followed_by(self, after, '#'))
        return read_assignment(self, offcut_ir_skip_blanks(after, self->end));
    if (offcut_span_is(word, "target") || offcut_span_is(word, "module")) {
        self->entity.kind = *p == 't' ? OFFCUT_IR_TARGET : OFFCUT_IR_ASSEMBLY;
        if (offcut_span_is(offcut_ir_word(after, self->end), "triple"))
            self->ir->triple = quoted_text(p, line_end(self, p));
        return scan_header(self, after, self->end, true);
    }
    if (offcut_span_is(word, "source_filename"))
        self->ir->source_name = quoted_text(p, line_end(self, p));
    else if (*p != '^' && !offcut_ir_word_in(word, ignored)) /* ^ starts a ThinLTO summary. */
        return refuse(self, p, word.size ? "unexpected word" : "unexpected character", word);
    return line_end(self, p);
}

static bool store_entity(struct indexer *self, const char *end)
{
    struct offcut_ir_entity *entity = &self->entity;
    while (offcut_ir_is_blank(end[-1]))
        end--;
    entity->end = offset_of(self, end);
    entity->ref_count = self->ir->ref_count - entity->first_ref;
    if (!entity->body || entity->body > entity->end)
        entity->body = entity->end;
    struct offcut_span name = offcut_ir_name(self->ir, entity);
    if (entity->rest > entity->body)
        return refuse(self, end, "the definition is incomplete for", name);
    uint32_t index = intern(self, name);
    /* LLVM takes two kinds twice: a list of metadata then grows, and a group of attributes is replaced. */
    if (index != OFFCUT_NONE && self->ir->entities[index].kind == OFFCUT_IR_NAMED_METADATA)
        index = intern(self, (struct offcut_span){ name.data, 0 });
    if (index == OFFCUT_NONE)
        return false;
    if (self->ir->entities[index].kind != OFFCUT_IR_UNDEFINED && entity->kind != OFFCUT_IR_ATTRIBUTES)
        return refuse(self, name.data, "there is a second definition of", name);
    self->ir->entities[index] = *entity;
    return true;
}

static bool read_entities(struct indexer *self)
{
    for (const char *p = self->base; p < self->end;) {
        if (offcut_ir_is_blank(*p) || *p == '\n') {
            p++;
        } else if (*p == ';') {
            p = line_end(self, p);
        } else {
            uint32_t begin = offset_of(self, p);
            self->entity = (struct offcut_ir_entity){
                .begin = begin, .name = begin, .name_end = begin, .first_ref = self->ir->ref_count
            };
            p = read_entity(self, p);
            if (!p || (self->entity.kind != OFFCUT_IR_UNDEFINED && !store_entity(self, p)))
                return false;
        }
    }
    return true;
}

/* A %name that is no type is a value, so all types must be known before the first function is read. */
static bool find_types(struct indexer *self)
{
    struct offcut_span rest = self->ir->text, line;
    while (offcut_span_line(&rest, &line)) {
        const char *end = line.data + line.size, *name = offcut_ir_skip_blanks(line.data, end);
        if (name == end || *name != '%')
            continue;
        const char *name_end = offcut_ir_skip_token(name, end);
        const char *equals = offcut_ir_skip_blanks(name_end, end);
        if (equals < end && *equals == '=' && offcut_span_is(offcut_ir_word(equals + 1, end), "type") &&
            intern(self, offcut_span_between(name, name_end)) == OFFCUT_NONE)
            return false;
    }
    return true;
}

/* LLVM takes a group of attributes that is never defined as empty, and declares an intrinsic by itself. Their
 * text stays empty, so a part leaves them undefined too. */
static bool imply(struct offcut_ir_entity *entity, struct offcut_span name)
{
    if (name.data[0] != '#' && !offcut_span_starts(name, "@llvm."))
        return false;
    entity->kind = name.data[0] == '#' ? OFFCUT_IR_ATTRIBUTES : OFFCUT_IR_FUNCTION;
    entity->linkage = OFFCUT_IR_DECLARATION;
    entity->begin = entity->rest = entity->body = entity->end = entity->name_end;
    return true;
}

static bool resolve(struct indexer *self)
{
    struct offcut_ir *ir = self->ir;
    struct offcut_buf comdat = { 0 };
    bool ok = ir->entity_count > 0 || malformed(self, self->base, "the file defines nothing");
    for (uint32_t i = 0; ok && i < ir->entity_count; i++) {
        struct offcut_ir_entity *entity = &ir->entities[i];
        struct offcut_span name = offcut_ir_name(ir, entity);
        if (entity->kind == OFFCUT_IR_UNDEFINED && !imply(entity, name))
            ok = refuse(self, name.data, "there is no definition of", name);
        for (uint32_t r = 0; ok && offcut_ir_is_global(entity) && r < entity->ref_count; r++) {
            struct offcut_ir_ref *ref = &ir->refs[entity->first_ref + r];
            if (ref->kind != OFFCUT_IR_IN_COMDAT || ref->target != OFFCUT_NONE)
                continue;
            offcut_buf_resize(&comdat, 0);
            offcut_buf_add_char(&comdat, '$');
            offcut_buf_add(&comdat, name.data + 1, name.size - 1);
            ref->target = offcut_ir_names_get(&self->names, offcut_buf_span(&comdat));
            ok = offcut_buf_ok(&comdat, self->err) &&
                 (ref->target != OFFCUT_NONE || refuse(self, name.data, "there is no comdat for", name));
        }
    }
    offcut_buf_free(&comdat);
    return ok;
}

bool offcut_ir_index(const char *path, struct offcut_span text, struct offcut_ir *out,
                     struct offcut_error *err)
{
    text = offcut_span_skip_bom(text);
    *out = (struct offcut_ir){ .path = path, .text = text, .triple = { "", 0 }, .source_name = { "", 0 } };
    if (text.size > OFFCUT_IR_MAX_SIZE)
        return offcut_fail(err, OFFCUT_EFORMAT, "%s: the module is larger than the limit of 4 GiB", path);
    struct indexer self = {
        .ir = out, .base = text.data, .end = text.data + text.size, .names.text_size = text.size, .err = err
    };
    out->refs = offcut_grow(NULL, &self.ref_capacity, 1, sizeof *out->refs);
    bool ok =
        (out->refs || offcut_fail_memory(err)) && find_types(&self) && read_entities(&self) && resolve(&self);
    offcut_ir_names_free(&self.names);
    return ok;
}

void offcut_ir_free(struct offcut_ir *ir)
{
    free(ir->entities);
    free(ir->refs);
    *ir = (struct offcut_ir){ 0 };
}
