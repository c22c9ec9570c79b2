/* This is no parser. It follows namespaces and classes, cuts them into declarations at ';' and after a body,
 * and takes every word before a parenthesis for the name of a function. Taking too much costs only time. */
#include "driver/clang/preamble/declarations.h"

#include "base/option.h"
#include "driver/clang/preamble/suspects.h"
#include "split/cuda/lex.h"

enum { DEEPEST = 128 };

enum declaration_mark {
    HOST = 1 << 0,
    DEVICE = 1 << 1, /* or constant, or managed */
    KERNEL = 1 << 2,
    SHARED = 1 << 3,
    WEAK = 1 << 4,
    CONSTEXPR = 1 << 5,
    DEDUCED = 1 << 6,
    TEMPLATE = 1 << 7,
    FRIEND = 1 << 8,
    EXTERN = 1 << 9,
    NAMESPACE = 1 << 10,
    ENUM = 1 << 11,
    BODY = 1 << 12,
    ASSIGNED = 1 << 13,
    LAMBDA = 1 << 14,
    HOST_CONSTRUCT = 1 << 15, /* that device code may not have */
    MARKED_LOCAL = 1 << 16,   /* the body declares a device variable */
    SPECIALISED = 1 << 17,    /* template <> */
    OPENS_CLASS = 1 << 18,
    CLASS_KEY = 1 << 19, /* as opposed to struct */
    INLINE = 1 << 20,
    OPAQUE = 1 << 21, /* the body has assembly, a class or a marked lambda, which may be for one side only */
    PARAMETERS = 1 << 22,   /* a function's have ended */
    IN_FUNCTION = 1 << 23,  /* its member initialisers or its body have begun */
    LOOSE_LAMBDA = 1 << 24, /* outside any function */
};

struct cxx_scope {
    struct cxx_scope *outer;
    struct offcut_span name;
    bool is_class, is_template, has_template_name;
    bool has_private, is_incomplete;
    struct offcut_strv friends;
};

struct cxx_declaration {
    unsigned marks;
    bool is_system;
    struct offcut_span name; /* of the class or namespace that it opens */
    struct offcut_buf words, members, functions, codes, variables; /* arrays of spans */
};

struct declaration_reader {
    struct offcut_arena *arena;
    struct offcut_cuda_lexer lexer;
    struct offcut_cuda_token last, token, next;
    struct offcut_span directives; /* before `next` */
    bool is_device, is_too_deep;
    bool instantiates; /* explicitly, so that any template may be among the early ones */
    int forced;        /* regions of "#pragma clang force_cuda_host_device" */
    unsigned bodies;
    struct offcut_map host_words, shared_words, usable_functions;
    struct offcut_buf variable_list;
    struct offcut_strv candidates; /* pairs of a pattern, and a name that shared code must mention or "" */
    struct offcut_declarations *out;
};

static void take_directive(struct declaration_reader *self, struct offcut_span line)
{
    if (offcut_span_starts(line, "#define") || !offcut_span_find(line, "#pragma") ||
        offcut_span_find(line, " diagnostic ") || offcut_span_find(line, " visibility "))
        return;
    if (offcut_span_find(line, "force_cuda_host_device"))
        self->forced += offcut_span_find(line, "begin") ? 1 : -1;
    else if (!self->bodies || offcut_span_find(line, "pack") || offcut_span_find(line, "clang attribute"))
        self->out->has_pragma_outside_code = true;
}

/* Directives count once the token after them is the present one. */
static void advance(struct declaration_reader *self)
{
    for (struct offcut_span line; offcut_span_line(&self->directives, &line);)
        take_directive(self, line);
    self->last = self->token;
    self->token = self->next;
    const char *first = NULL;
    while ((self->next = offcut_cuda_next(&self->lexer)).kind == OFFCUT_CUDA_DIRECTIVE) {
        first = first ? first : self->next.text.data;
        self->directives = offcut_span_between(first, self->next.text.data + self->next.text.size);
    }
}

static bool is_one_of(struct offcut_cuda_token token, const char *signs)
{
    return token.kind == OFFCUT_CUDA_SIGN && token.text.size == 1 && strchr(signs, *token.text.data);
}

static bool is_among(struct offcut_cuda_token token, const char *const *words)
{
    for (; token.kind == OFFCUT_CUDA_WORD && *words; words++)
        if (offcut_cuda_is_word(token, *words))
            return true;
    return false;
}

static void add_span(struct offcut_buf *list, struct offcut_span span)
{
    offcut_buf_add(list, &span, sizeof span);
}

static bool span_at(const struct offcut_buf *list, size_t index, struct offcut_span *out)
{
    if (index >= list->size / sizeof *out)
        return false;
    memcpy(out, list->data + index * sizeof *out, sizeof *out);
    return true;
}

static void put_all(struct declaration_reader *self, const struct offcut_buf *list, struct offcut_map *map)
{
    struct offcut_span word;
    for (size_t i = 0; span_at(list, i, &word); i++)
        self->arena->failed |= !offcut_map_put(map, word, 0);
}

static unsigned attribute_mark(struct offcut_cuda_token word)
{
    if (is_among(word, OFFCUT_NAMES("device", "constant", "managed", "__device__", "__constant__")))
        return DEVICE;
    if (is_among(word, OFFCUT_NAMES("host", "__host__")))
        return HOST;
    if (is_among(word, OFFCUT_NAMES("global", "__global__")))
        return KERNEL;
    if (is_among(word, OFFCUT_NAMES("shared", "__shared__")))
        return SHARED;
    return is_among(word, OFFCUT_NAMES("weak", "__weak__")) ? WEAK : 0;
}

/* At "__attribute__". Stops at its last parenthesis. */
static unsigned read_attribute(struct declaration_reader *self)
{
    unsigned marks = 0;
    for (int depth = 0; self->next.kind != OFFCUT_CUDA_END;) {
        advance(self);
        depth += is_one_of(self->token, "(") - is_one_of(self->token, ")");
        if (depth <= 0)
            break;
        marks |= attribute_mark(self->token);
    }
    return marks;
}

static bool opens_lambda(const struct declaration_reader *self)
{
    if (!is_one_of(self->token, "[") || is_one_of(self->next, "[") || is_one_of(self->last, ")][") ||
        (self->last.kind != OFFCUT_CUDA_SIGN && !offcut_cuda_is_word(self->last, "return")))
        return false;
    struct offcut_cuda_lexer ahead = self->lexer;
    for (struct offcut_cuda_token token = self->next; !is_one_of(token, "]");
         token = offcut_cuda_next(&ahead))
        if (token.kind == OFFCUT_CUDA_END || is_one_of(token, "["))
            return true;
    struct offcut_cuda_token after = offcut_cuda_next(&ahead);
    return after.kind != OFFCUT_CUDA_SIGN || is_one_of(after, "({<[") || offcut_span_is(after.text, "->");
}

/* At an opening bracket. Stops at the one that closes it. */
static void read_group(struct declaration_reader *self, struct cxx_declaration *declaration)
{
    self->bodies++;
    for (size_t depth = 0; self->token.kind != OFFCUT_CUDA_END; advance(self)) {
        if (offcut_cuda_is_word(self->token, "__attribute__")) {
            bool is_of_lambda = is_one_of(self->last, "])") && declaration->marks & LAMBDA;
            unsigned marks = read_attribute(self);
            if (is_of_lambda && (self->next.kind == OFFCUT_CUDA_SIGN ||
                                 is_among(self->next, OFFCUT_NAMES("__attribute__", "mutable"))))
                declaration->marks |= marks & (HOST | DEVICE) ? OPAQUE : 0;
            else
                declaration->marks |= (marks & SHARED) | (marks & DEVICE ? MARKED_LOCAL : 0);
        } else if (self->token.kind == OFFCUT_CUDA_WORD) {
            if (!is_one_of(self->last, ".") && !offcut_span_is(self->last.text, "->"))
                add_span(&declaration->words, self->token.text);
            else
                add_span(&declaration->members, self->token.text);
            if (is_among(self->token, OFFCUT_NAMES("try", "throw", "thread_local", "__builtin_va_arg")))
                declaration->marks |= HOST_CONSTRUCT;
            if (!declaration->is_system &&
                is_among(self->token, OFFCUT_NAMES("asm", "__asm", "__asm__", "struct", "class")))
                declaration->marks |= OPAQUE;
        } else if (is_one_of(self->token, "([{")) {
            if (opens_lambda(self))
                declaration->marks |= declaration->marks & IN_FUNCTION ? LAMBDA : LAMBDA | LOOSE_LAMBDA;
            depth++;
        } else if (is_one_of(self->token, ")]}") && --depth == 0) {
            break;
        }
    }
    self->bodies--;
}

static void add_function(struct cxx_declaration *declaration, struct offcut_span name,
                         struct offcut_span code)
{
    add_span(&declaration->functions, name);
    add_span(&declaration->codes, code);
}

/* At "operator". new and delete exist on both sides. Stops after the parameters. */
static void read_operator(struct declaration_reader *self, struct cxx_declaration *declaration)
{
    char signs[sizeof "<<="] = "";
    bool is_conversion = self->next.kind == OFFCUT_CUDA_WORD;
    if (self->next.kind == OFFCUT_CUDA_LITERAL)
        add_function(declaration, offcut_span_of(""), offcut_span_of("li"));
    if (is_conversion && !is_among(self->next, OFFCUT_NAMES("new", "delete")))
        add_function(declaration, offcut_span_of(""), offcut_span_of("cv"));
    while (self->next.kind != OFFCUT_CUDA_END && !is_one_of(self->next, ";") &&
           (!is_one_of(self->next, "(") || offcut_cuda_is_word(self->token, "operator"))) {
        advance(self);
        size_t size = strlen(signs);
        if (!is_conversion && size + self->token.text.size < sizeof signs)
            memcpy(signs + size, self->token.text.data, self->token.text.size);
    }
    for (struct offcut_span codes = offcut_operator_codes(signs); codes.size;
         codes.data += 2, codes.size -= 2)
        add_function(declaration, offcut_span_of(""), (struct offcut_span){ codes.data, 2 });
    if (is_one_of(self->next, "(")) {
        advance(self);
        read_group(self, declaration);
        declaration->marks |= PARAMETERS;
    }
}

/* At a word before a parenthesis. A function's own code is left empty. */
static void read_call(const struct declaration_reader *self, const struct cxx_scope *scope,
                      struct cxx_declaration *declaration)
{
    static const char constructors[] = "C1C2", destructors[] = "D1D2D0";
    const struct offcut_span none = { "", 0 };
    if (!scope->is_class || !offcut_span_equal(self->token.text, scope->name)) {
        add_function(declaration, self->token.text, none);
        return;
    }
    for (const char *code = is_one_of(self->last, "~") ? destructors : constructors; *code; code += 2)
        add_function(declaration, none, (struct offcut_span){ code, 2 });
}

/* At "class", "struct" or "union". It opens a class unless it only names one. */
static void read_class_head(struct declaration_reader *self, struct cxx_declaration *declaration)
{
    unsigned key = offcut_cuda_is_word(self->token, "class") ? CLASS_KEY : 0;
    struct offcut_span name = { "", 0 };
    for (;;) {
        bool is_qualifier = is_one_of(self->next, ":") && self->next.text.data[1] == ':';
        if (self->next.kind != OFFCUT_CUDA_WORD && !is_qualifier && !is_one_of(self->next, "["))
            break;
        advance(self);
        if (is_qualifier || (offcut_cuda_takes_arguments(self->token) && is_one_of(self->next, "(")))
            advance(self);
        if (is_one_of(self->token, "([")) {
            read_group(self, declaration);
        } else if (self->token.kind == OFFCUT_CUDA_WORD && !offcut_cuda_is_word(self->token, "final")) {
            bool is_declarator = name.size && !is_one_of(self->last, ":");
            if (is_declarator) {
                add_span(&declaration->variables, self->token.text);
                add_function(declaration, self->token.text, offcut_span_of(""));
                return;
            }
            name = self->token.text;
        }
    }
    declaration->name = name;
    if (is_one_of(self->next, "{:<"))
        declaration->marks = (declaration->marks & ~(unsigned)CLASS_KEY) | OPENS_CLASS | key;
}

static unsigned keyword_mark(const struct declaration_reader *self)
{
    static const struct {
        const char *word;
        unsigned mark;
    } keywords[] = { { "constexpr", CONSTEXPR }, { "consteval", CONSTEXPR }, { "auto", DEDUCED },
                     { "friend", FRIEND },       { "extern", EXTERN },       { "namespace", NAMESPACE },
                     { "enum", ENUM },           { "inline", INLINE } };
    if (offcut_cuda_is_word(self->token, "template") && is_one_of(self->next, "<")) {
        struct offcut_cuda_lexer ahead = self->lexer;
        return is_one_of(offcut_cuda_next(&ahead), ">") ? SPECIALISED : TEMPLATE;
    }
    for (size_t i = 0; i < OFFCUT_COUNT(keywords); i++)
        if (offcut_cuda_is_word(self->token, keywords[i].word))
            return keywords[i].mark;
    return 0;
}

static void read_word(struct declaration_reader *self, struct cxx_scope *scope,
                      struct cxx_declaration *declaration)
{
    unsigned mark = keyword_mark(self);
    if (mark) {
        declaration->marks |= mark;
    } else if (offcut_cuda_is_word(self->token, "__attribute__")) {
        declaration->marks |= read_attribute(self);
    } else if (offcut_cuda_is_word(self->token, "operator")) {
        read_operator(self, declaration);
    } else if (offcut_cuda_is_word(self->token, "template")) {
        self->instantiates |= !declaration->marks && !declaration->words.size && !scope->is_class;
    } else if (offcut_cuda_is_word(self->token, "private")) {
        scope->has_private = true;
    } else if (!(declaration->marks & ENUM) &&
               is_among(self->token, OFFCUT_NAMES("class", "struct", "union"))) {
        read_class_head(self, declaration);
    } else if (declaration->marks & NAMESPACE) {
        declaration->name = self->token.text;
    } else if (!offcut_cuda_takes_arguments(self->token)) {
        bool may_declare = !(declaration->marks & ASSIGNED) || is_one_of(self->last, ",");
        if (may_declare && is_one_of(self->next, "("))
            read_call(self, scope, declaration);
        if (may_declare && !is_among(self->token, OFFCUT_NAMES("const", "volatile", "override")) &&
            (is_one_of(self->next, ";=[{,") ||
             is_among(self->next, OFFCUT_NAMES("__attribute__", "alignas", "asm", "__asm", "__asm__"))))
            add_span(&declaration->variables, self->token.text);
        if (declaration->marks & ASSIGNED || !is_one_of(self->next, ";=[{"))
            add_span(&declaration->words, self->token.text);
    }
}

static void add_patterns(struct declaration_reader *self, const struct cxx_scope *scope,
                         const struct cxx_declaration *declaration, bool if_mentioned)
{
    while (declaration->marks & FRIEND && scope->is_class)
        scope = scope->outer;
    const struct cxx_scope *named = scope;
    for (const struct cxx_scope *outer = scope; outer->is_class; outer = outer->outer)
        named = outer->has_template_name ? outer : named;
    struct offcut_span name, code,
        class = named->name.size || !named->is_class ? named->name : offcut_span_of("*");
    const char *before = !named->has_template_name ? "" : named == scope ? "<E" : "<";
    for (size_t i = 0; span_at(&declaration->functions, i, &name) && span_at(&declaration->codes, i, &code);
         i++) {
        if (code.size)
            offcut_strv_printf(&self->candidates, "%.*s %s%.*s", (int)class.size, class.data, before,
                               (int)code.size, code.data);
        else
            offcut_strv_printf(&self->candidates, "%.*s %s%zu%.*s", (int)class.size, class.data, before,
                               name.size, (int)name.size, name.data);
        offcut_strv_add_span(&self->candidates, if_mentioned ? name : offcut_span_of(""));
        if (!scope->is_class && !code.size) { /* It may have C linkage. */
            offcut_strv_printf(&self->candidates, " %.*s", (int)name.size, name.data);
            offcut_strv_add_span(&self->candidates, if_mentioned ? name : offcut_span_of(""));
        }
    }
}

/* Or the functions that have such variables. */
static void add_shared_variables(const struct declaration_reader *self, const struct offcut_buf *names)
{
    struct offcut_span name;
    for (size_t i = 0; span_at(names, i, &name); i++) {
        offcut_strv_printf(&self->out->shared_variables, "* %zu%.*s", name.size, (int)name.size, name.data);
        offcut_strv_printf(&self->out->shared_variables, " %.*s", (int)name.size, name.data);
    }
}

/* "T x(y);" may be a variable. In a system header it is taken for a function. */
static void take_variables(struct declaration_reader *self, const struct cxx_scope *scope,
                           const struct cxx_declaration *declaration)
{
    unsigned marks = declaration->marks;
    bool is_function =
        declaration->functions.size && (marks & BODY || scope->is_class || declaration->is_system);
    bool is_defined =
        scope->is_class ? marks & (INLINE | CONSTEXPR) : !(marks & EXTERN) || marks & (ASSIGNED | BODY);
    if (!(marks & DEVICE) || marks & HOST || is_function || !is_defined)
        return;
    if (scope->is_class && !declaration->is_system) /* It can be reached through an object. */
        add_shared_variables(self, &declaration->variables);
    offcut_buf_add_span(&self->variable_list, offcut_buf_span(&declaration->variables));
    offcut_buf_add_span(&self->variable_list, offcut_buf_span(&declaration->functions));
    if (!declaration->variables.size && declaration->functions.size) /* such as "T (*x)()" */
        offcut_buf_add_span(&self->variable_list, offcut_buf_span(&declaration->words));
}

static void take_members(struct cxx_scope *scope, const struct cxx_declaration *declaration)
{
    struct offcut_span name;
    bool lacks_body = !(declaration->marks & (BODY | ASSIGNED));
    scope->is_incomplete |= lacks_body && (declaration->functions.size || declaration->name.size);
    if (!lacks_body || !(declaration->marks & FRIEND))
        return;
    for (size_t i = 0; span_at(&declaration->functions, i, &name); i++)
        offcut_strv_add_span(&scope->friends, name.size ? name : offcut_span_of("operator"));
    for (size_t i = 0; span_at(&declaration->variables, i, &name); i++)
        offcut_strv_add_span(&scope->friends, name);
    if (declaration->name.size)
        offcut_strv_add_span(&scope->friends, declaration->name);
}

/* A template is instantiated in the source, with all its errors, unless a constant or a type needs it early.
 * A function of the wrong side is not emitted, unless it is defined in its class. */
static void end_declaration(struct declaration_reader *self, struct cxx_scope *scope,
                            struct cxx_declaration *declaration)
{
    unsigned marks = declaration->marks;
    bool is_forced = self->forced > 0 && !(marks & KERNEL),
         has_body = marks & BODY && declaration->functions.size;
    bool is_device_only = marks & (DEVICE | KERNEL) && !(marks & HOST) && !is_forced;
    bool is_shared = !is_device_only && (marks & (DEVICE | CONSTEXPR) || is_forced);
    bool is_early = self->instantiates || !has_body || !(marks & TEMPLATE || scope->is_template) ||
                    marks & (CONSTEXPR | DEDUCED);
    bool initialises_member = scope->is_class && !(marks & PARAMETERS) && marks & (ASSIGNED | BODY);
    if (is_early && (is_shared || initialises_member || marks & LAMBDA)) {
        put_all(self, &declaration->words, &self->shared_words);
        put_all(self, &declaration->members, &self->shared_words);
        if (self->is_device ? marks & (HOST_CONSTRUCT | OPAQUE)
                            : marks & SHARED || (is_shared && marks & OPAQUE))
            add_patterns(self, scope, declaration, false);
    }
    if (is_early && (!is_device_only || marks & LAMBDA)) {
        put_all(self, &declaration->words, &self->host_words);
        if (marks & MARKED_LOCAL)
            add_shared_variables(self, &declaration->functions);
    }
    /* A variable that is inline or a template numbers its lambdas by itself, as does a class's member. */
    if (marks & LOOSE_LAMBDA &&
        (scope->is_class
             ? !scope->is_template && !(marks & (ASSIGNED | BODY | PARAMETERS))
             : marks & PARAMETERS || !(marks & (INLINE | TEMPLATE)) || !(marks & (ASSIGNED | BODY))))
        self->out->has_loose_lambda = true;
    if (self->is_device ? has_body && scope->is_class && !is_device_only && !is_shared
                        : is_device_only && !(marks & KERNEL))
        add_patterns(self, scope, declaration, true);
    else if (!scope->is_class)
        put_all(self, &declaration->functions, &self->usable_functions);
    struct offcut_span name;
    if (self->is_device && has_body && marks & WEAK && marks & DEVICE &&
        span_at(&declaration->functions, 0, &name))
        offcut_strv_add_span(&self->out->weak, name);
    take_variables(self, scope, declaration);
    take_members(scope, declaration);
    declaration->marks = 0;
    declaration->name.size = declaration->words.size = declaration->members.size = 0;
    declaration->functions.size = declaration->codes.size = declaration->variables.size = 0;
}

static void end_class(struct declaration_reader *self, const struct cxx_scope *scope)
{
    scope->outer->is_incomplete |= scope->is_incomplete;
    offcut_strv_extend(&scope->outer->friends, &scope->friends);
    if (!scope->has_private || scope->is_template)
        return;
    self->out->has_private_fields = true;
    offcut_set_extend(&self->out->completers, &scope->friends);
    if (scope->is_incomplete && scope->name.size)
        offcut_set_add(&self->out->completers,
                       offcut_span_of(offcut_arena_printf(self->arena, "%.*s::", (int)scope->name.size,
                                                          scope->name.data)));
}

/* At a '('. A function's name can stand in a pair of its own, to keep a macro off. */
static void read_parentheses(struct declaration_reader *self, struct cxx_declaration *declaration)
{
    struct offcut_cuda_token first = self->next;
    read_group(self, declaration);
    if (declaration->marks & ASSIGNED)
        return;
    if (is_one_of(self->next, "(") && self->last.text.data == first.text.data)
        add_function(declaration, first.text, offcut_span_of(""));
    if (declaration->functions.size &&
        (is_one_of(self->next, "{:&[") || offcut_span_is(self->next.text, "->") ||
         is_among(self->next, OFFCUT_NAMES("const", "volatile", "noexcept", "throw", "override", "final",
                                           "requires", "try", "__attribute__"))))
        declaration->marks |= PARAMETERS;
}

static void read_scope(struct declaration_reader *self, struct cxx_scope *scope, unsigned depth);

/* At a '{'. Stops at its '}', and says whether the declaration ends there. */
static bool read_braces(struct declaration_reader *self, struct cxx_scope *scope,
                        struct cxx_declaration *declaration, unsigned depth)
{
    unsigned marks = declaration->marks;
    struct cxx_scope inner = { scope, declaration->name, .friends.arena = self->arena };
    if (marks & EXTERN && self->last.kind == OFFCUT_CUDA_LITERAL) {
        read_scope(self, scope, depth + 1);
    } else if (marks & NAMESPACE) {
        inner.name = inner.name.size ? inner.name : offcut_span_of("_GLOBAL__N_1");
        read_scope(self, &inner, depth + 1);
    } else if (marks & OPENS_CLASS && !is_one_of(self->next, "}")) {
        inner.is_class = true;
        inner.is_template = scope->is_template || marks & TEMPLATE;
        inner.has_template_name = marks & (TEMPLATE | SPECIALISED);
        inner.has_private = marks & CLASS_KEY;
        read_scope(self, &inner, depth + 1);
        if (!declaration->is_system)
            end_class(self, &inner);
        declaration->marks &= ~(unsigned)OPENS_CLASS;
        declaration->name.size = declaration->functions.size = declaration->codes.size = 0;
        return false;
    } else {
        declaration->marks |= marks & PARAMETERS && !(marks & ASSIGNED) ? BODY | IN_FUNCTION : BODY;
        read_group(self, declaration);
        return declaration->functions.size && !is_one_of(self->next, ",{>.&|;(") &&
               !offcut_cuda_is_word(self->next, "catch");
    }
    return true;
}

/* At the token before its first. Stops at its '}'. An '=' in a template's parameters assigns nothing, and the
 * '>' after it shows that. */
static void read_scope(struct declaration_reader *self, struct cxx_scope *scope, unsigned depth)
{
    const struct offcut_buf empty = { .arena = self->arena };
    struct cxx_declaration declaration = {
        .words = empty, .members = empty, .functions = empty, .codes = empty, .variables = empty
    };
    self->is_too_deep |= depth > DEEPEST;
    for (advance(self);
         !self->is_too_deep && self->token.kind != OFFCUT_CUDA_END && !is_one_of(self->token, "}");
         advance(self)) {
        declaration.is_system =
            self->lexer.in_system_file && (declaration.is_system || !declaration.words.size);
        if (self->token.kind == OFFCUT_CUDA_WORD)
            read_word(self, scope, &declaration);
        else if (is_one_of(self->token, "("))
            read_parentheses(self, &declaration);
        else if (is_one_of(self->token, "["))
            read_group(self, &declaration);
        else if (is_one_of(self->token, ":") && declaration.marks & PARAMETERS && is_one_of(self->last, ")"))
            declaration.marks |= IN_FUNCTION;
        else if (is_one_of(self->token, "="))
            declaration.marks |= ASSIGNED;
        else if (is_one_of(self->token, ">") && declaration.marks & TEMPLATE && !(declaration.marks & DEVICE))
            declaration.marks &= ~(unsigned)ASSIGNED;
        else if (is_one_of(self->token, ";") ||
                 (is_one_of(self->token, "{") && read_braces(self, scope, &declaration, depth)))
            end_declaration(self, scope, &declaration);
    }
    offcut_buf_free(&declaration.words);
    offcut_buf_free(&declaration.members);
    offcut_buf_free(&declaration.functions);
    offcut_buf_free(&declaration.codes);
    offcut_buf_free(&declaration.variables);
}

static bool has(const struct offcut_map *map, struct offcut_span word)
{
    return offcut_map_get(map, word) != OFFCUT_NONE;
}

/* A function with C linkage that both sides declare is the same function. A range-based for and a structured
 * binding call functions that they do not name. */
static void choose_patterns(struct declaration_reader *self)
{
    for (size_t i = 0; i + 1 < self->candidates.count; i += 2) {
        const char *pattern = self->candidates.items[i];
        struct offcut_span name = offcut_span_of(self->candidates.items[i + 1]);
        bool is_implied = is_among((struct offcut_cuda_token){ OFFCUT_CUDA_WORD, name },
                                   OFFCUT_NAMES("begin", "end", "get"));
        if (!name.size || ((is_implied || has(&self->shared_words, name)) &&
                           !(offcut_span_is(name, pattern + 1) && has(&self->usable_functions, name))))
            offcut_set_add(&self->out->patterns, offcut_span_of(pattern));
    }
}

static bool read_text(struct offcut_arena *arena, struct offcut_span text, bool is_device, bool *instantiates,
                      struct offcut_declarations *out)
{
    const struct offcut_map none = { .arena = arena };
    struct declaration_reader self = { arena,
                                       offcut_cuda_lexer_of(text),
                                       .is_device = is_device,
                                       .instantiates = *instantiates,
                                       .host_words = none,
                                       .shared_words = none,
                                       .usable_functions = none,
                                       .variable_list.arena = arena,
                                       .candidates.arena = arena,
                                       .out = out };
    struct cxx_scope global = { .name = { "", 0 }, .friends.arena = arena };
    struct offcut_buf mentioned = { .arena = arena };
    *out = (struct offcut_declarations){ .patterns.list.arena = arena,
                                         .shared_variables.arena = arena,
                                         .weak.arena = arena,
                                         .completers.list.arena = arena };
    advance(&self);
    read_scope(&self, &global, 0);
    choose_patterns(&self);
    struct offcut_span name;
    for (size_t i = 0; span_at(&self.variable_list, i, &name); i++)
        if (has(&self.host_words, name))
            add_span(&mentioned, name);
    add_shared_variables(&self, &mentioned);
    *instantiates = self.instantiates;
    return self.token.kind == OFFCUT_CUDA_END && !self.lexer.obstacle && !self.is_too_deep && !self.forced &&
           !arena->failed;
}

bool offcut_declarations_read(struct offcut_arena *arena, struct offcut_span text, bool is_device,
                              struct offcut_declarations *out)
{
    bool instantiates = false;
    return read_text(arena, text, is_device, &instantiates, out) &&
           (!instantiates || read_text(arena, text, is_device, &instantiates, out));
}
