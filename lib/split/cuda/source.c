/* Namespaces and linkage blocks are entered. Anything else is an entity that runs to a semicolon, or to the
 * end of a function's body. A kernel's body is the first brace outside parentheses after
 * __attribute__((global)), unless something on the way could own that brace instead. */
#include "split/cuda/source.h"

#include <stdlib.h>

struct entity_reader {
    struct offcut_cuda_lexer lexer;
    struct offcut_cuda_token token, previous;
    struct offcut_cuda_source *source;
    const char *toolkit;
    bool has_device, has_shared, has_noinline; /* within the present entity */
    unsigned one_sided; /* those of its shared variables that a kernel might only write or only read */
};

/* What stands before an entity's first brace or its semicolon. */
struct entity_head {
    struct offcut_span last_word;
    long angles;
    unsigned requires;
    bool is_global, is_scope, is_extern, is_local, is_constexpr, is_function, is_type, named, unclear;
};

static bool at_word(const struct entity_reader *self, const char *word)
{
    return offcut_cuda_is_word(self->token, word);
}

static bool at_sign(const struct entity_reader *self, char sign)
{
    return offcut_cuda_is_sign(self->token, sign);
}

static bool at_attribute(const struct entity_reader *self, const char *name)
{
    return at_word(self, name) && offcut_cuda_is_sign(self->previous, '(');
}

/* At the attribute. Each of CUB's collectives has storage for callers that bring none, and few do. Whoever
 * uses it both writes and reads it, so the join sees which parts share it. */
static bool declares_cub_storage(const struct entity_reader *self)
{
    struct offcut_cuda_lexer ahead = self->lexer;
    for (unsigned i = 0; i < 3; i++) /* two parentheses and the type */
        (void)offcut_cuda_next(&ahead);
    return offcut_cuda_is_word(offcut_cuda_next(&ahead), "private_storage");
}

static void advance(struct entity_reader *self)
{
    bool follows_extern = offcut_cuda_is_word(self->token, "extern");
    self->previous = self->token;
    do
        self->token = offcut_cuda_next(&self->lexer);
    while (self->token.kind == OFFCUT_CUDA_DIRECTIVE);
    if (self->token.kind != OFFCUT_CUDA_WORD)
        return;
    /* Dynamic shared memory is declared "extern __shared__", and is the same in any company. */
    if (follows_extern && offcut_span_starts(offcut_span_between(self->token.text.data, self->lexer.end),
                                             "__attribute__((shared))"))
        self->lexer.at += strlen("((shared))");
    self->has_device |= at_attribute(self, "device");
    self->has_shared |= at_attribute(self, "shared");
    self->one_sided += at_attribute(self, "shared") && !declares_cub_storage(self);
    self->has_noinline |= at_attribute(self, "noinline") || at_word(self, "__noinline__");
    if (self->token.text.data[0] == '_')
        self->source->needs_layout |= at_word(self, "__builtin_LINE") || at_word(self, "__builtin_COLUMN") ||
                                      at_word(self, "__builtin_source_location") ||
                                      at_word(self, "__builtin_FILE");
}

/* From an opening bracket to its closing one. Tells whether __attribute__((global)) was within. */
static bool skip_brackets(struct entity_reader *self, char open, char close)
{
    bool is_attribute = offcut_cuda_is_word(self->previous, "__attribute__"), global = false;
    for (size_t depth = 1; depth && self->token.kind != OFFCUT_CUDA_END;) {
        advance(self);
        depth += at_sign(self, open);
        depth -= at_sign(self, close);
        global |= is_attribute && depth == 2 && at_word(self, "global");
    }
    return global;
}

static void read_word(const struct entity_reader *self, struct entity_head *head,
                      struct offcut_cuda_entity *entity)
{
    head->requires += head->is_global && at_word(self, "requires");
    if (head->angles > 0 && !head->is_global && at_word(self, "__attribute__")) { /* after a less-than sign */
        head->angles = 0;
        if (entity->parameters.data && !entity->parameters.size)
            entity->parameters = offcut_span_between(entity->parameters.data, self->token.text.data);
    }
    if (head->angles)
        return;
    if (!offcut_cuda_takes_arguments(self->token))
        head->last_word = self->token.text;
    head->is_scope |= at_word(self, "namespace");
    head->is_extern |= at_word(self, "extern");
    head->is_local |= at_word(self, "static") || at_word(self, "inline") || at_word(self, "__inline__");
    head->is_constexpr |= at_word(self, "constexpr");
    head->is_type |= at_word(self, "struct") || at_word(self, "class") || at_word(self, "union");
    entity->is_instantiation |= offcut_cuda_is_word(self->previous, "template") && !head->is_extern;
    if (!head->named && !offcut_cuda_takes_arguments(self->token) && !at_word(self, "final"))
        entity->name = self->token.text;
}

static void read_sign(struct entity_reader *self, struct entity_head *head, struct offcut_cuda_entity *entity)
{
    if (at_sign(self, '(')) {
        bool declares = !head->angles && !head->named && !offcut_cuda_takes_arguments(self->previous);
        head->is_function |= declares;
        head->named |= declares;
        head->is_global |= skip_brackets(self, '(', ')');
    } else if (at_sign(self, '[')) {
        head->unclear |= head->requires > 0; /* a lambda in a constraint */
        (void)skip_brackets(self, '[', ']');
    } else if (offcut_cuda_is_word(self->previous, "operator")) {
        head->is_function = head->named = true;
    } else if (at_sign(self, '<')) {
        if (head->angles++ == 0 && offcut_cuda_is_word(self->previous, "template"))
            entity->parameters = (struct offcut_span){ self->lexer.at, 0 };
    } else if (at_sign(self, '>')) {
        if (--head->angles == 0 && entity->parameters.data && !entity->parameters.size &&
            !offcut_cuda_is_sign(self->previous, '<'))
            entity->parameters.size = (size_t)(self->token.text.data - entity->parameters.data);
        else if (head->angles == 0 && !entity->parameters.size)
            entity->parameters.data = NULL; /* template <> */
    } else if (!head->angles && (at_sign(self, '=') || (head->is_type && at_sign(self, ':')))) {
        head->named = true;
    }
}

static struct offcut_cuda_position position_of(const struct entity_reader *self, const char *at)
{
    return (struct offcut_cuda_position){ at, (size_t)(at - self->lexer.line_start), self->lexer.place };
}

static bool is_library(const struct entity_reader *self)
{
    struct offcut_span file = self->lexer.place.file;
    return self->lexer.in_system_file ||
           (file.size && *self->toolkit &&
            offcut_span_starts((struct offcut_span){ file.data + 1, file.size - 1 }, self->toolkit));
}

/* From the opening brace. A library's kernel that is left alone is in every part, which shows if it is used.
 */
static bool read_block(struct entity_reader *self, const struct entity_head *head,
                       struct offcut_cuda_entity *entity, struct offcut_error *err)
{
    bool certain = head->is_function && !head->angles && head->requires < 2 && !head->unclear &&
                   !offcut_cuda_is_word(self->previous, "try") && self->lexer.place.file.size;
    if (head->is_global && !certain && !entity->is_library)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                           "the body of the kernel %.*s cannot be located with certainty",
                           (int)entity->name.size, entity->name.data);
    entity->is_kernel = head->is_global && certain;
    entity->open = position_of(self, self->lexer.at);
    (void)skip_brackets(self, '{', '}');
    entity->close = position_of(self, self->token.text.data);
    if (self->token.kind == OFFCUT_CUDA_END)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "the source has %s",
                           self->lexer.obstacle ? self->lexer.obstacle : "a brace that is not closed");
    return true;
}

static bool add_entity(struct offcut_cuda_source *source, const struct offcut_cuda_entity *entity,
                       struct offcut_error *err)
{
    struct offcut_cuda_entity *grown =
        offcut_grow(source->entities, &source->capacity, source->count + 1, sizeof *grown);
    if (!grown)
        return offcut_fail_memory(err);
    source->entities = grown;
    source->entities[source->count++] = *entity;
    return true;
}

/* One declaration can name several shared variables, or a type and a variable. */
static bool add_declarator(const struct entity_reader *self, const struct entity_head *head,
                           const struct offcut_cuda_entity *entity, struct offcut_error *err)
{
    if (!self->one_sided || head->is_function || head->angles || !head->last_word.size)
        return true;
    return add_entity(self->source,
                      &(struct offcut_cuda_entity){ .name = head->last_word,
                                                    .text = head->last_word,
                                                    .is_library = entity->is_library,
                                                    .binds = true,
                                                    .has_shared = true },
                      err);
}

/* From the token before an entity to its last one. */
static bool read_entity(struct entity_reader *self, struct offcut_error *err)
{
    self->has_device = self->has_shared = self->has_noinline = false;
    self->one_sided = 0;
    advance(self);
    struct entity_head head = { 0 };
    struct offcut_cuda_entity entity = { .text = self->token.text, .is_library = is_library(self) };
    for (; self->token.kind != OFFCUT_CUDA_END && !at_sign(self, ';') && !at_sign(self, '}'); advance(self)) {
        if (self->token.kind == OFFCUT_CUDA_WORD) {
            read_word(self, &head, &entity);
        } else if (at_sign(self, ',')) {
            if (!add_declarator(self, &head, &entity, err))
                return false;
        } else if (!at_sign(self, '{')) {
            read_sign(self, &head, &entity);
        } else if (head.is_scope || self->previous.kind == OFFCUT_CUDA_LITERAL) {
            return true;
        } else if (!read_block(self, &head, &entity, err)) {
            return false;
        } else if (head.is_function || head.is_global) {
            entity.is_exported =
                self->has_device && !head.is_local && !entity.parameters.size && !head.is_global;
            break;
        } else {
            head.named |= head.is_type && !offcut_span_starts(entity.text, "typedef");
        }
    }
    entity.text = offcut_span_between(entity.text.data, self->lexer.at);
    entity.is_function = head.is_function;
    entity.is_host_function =
        head.is_function && !self->has_device && !head.is_constexpr && !entity.is_kernel;
    entity.has_shared = !head.is_global && self->one_sided;
    /* The join finds the parts that disagree about a library's function, which is rare. */
    entity.binds = entity.is_library
                       ? entity.has_shared
                       : !head.is_global && (self->has_shared || (self->has_noinline && self->has_device));
    self->source->has_outer_shared |= self->has_shared && !entity.is_kernel;
    return add_declarator(self, &head, &entity, err) &&
           (!entity.name.size || (entity.is_library && entity.is_host_function) ||
            add_entity(self->source, &entity, err));
}

bool offcut_cuda_source_open(struct offcut_span text, const char *toolkit, struct offcut_cuda_source *out,
                             struct offcut_error *err)
{
    *out = (struct offcut_cuda_source){ .text = text };
    struct entity_reader self = { .lexer = offcut_cuda_lexer_of(text), .source = out, .toolkit = toolkit };
    do {
        if (!read_entity(&self, err))
            return false;
    } while (self.token.kind != OFFCUT_CUDA_END);
    out->needs_layout |= self.lexer.has_raw_lines;
    return !self.lexer.obstacle ||
           offcut_fail(err, OFFCUT_EUNSUPPORTED, "the source has %s", self.lexer.obstacle);
}

void offcut_cuda_source_close(struct offcut_cuda_source *source)
{
    free(source->entities);
    *source = (struct offcut_cuda_source){ 0 };
}
