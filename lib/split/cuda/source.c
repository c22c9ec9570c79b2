/* Namespaces and linkage blocks are entered. Anything else is a declaration that runs to a semicolon, or to
 * the end of a function's body. A class's members are read in the same way, for their functions alone.
 *
 * Only angle brackets cannot be matched without knowing the names. A declaration in which they seem not to
 * close is unclear. */
#include "split/cuda/source.h"

enum { DEEPEST_CLASS = 200 };

struct source_reader {
    struct offcut_cuda_source *source;
    struct offcut_arena *arena;
    const struct offcut_cuda_lexeme *items;
    struct offcut_span toolkit; /* its folder, after the opening quote of a line marker */
    size_t entity_capacity, function_capacity, name_capacity;
    struct offcut_cuda_entity entity; /* the present one */
    bool *runs_on_device;             /* by word: a function of that name may */
};

enum cuda_attribute { IS_HOST = 1, IS_DEVICE = 2, IS_GLOBAL = 4, IS_VARIABLE = 8 };

/* What has been seen of one declaration. */
struct declaration_head {
    uint32_t first, parameters, name;
    unsigned depth, attributes; /* the first counts the classes around it */
    long angles;
    bool is_templated, is_class, is_enum, is_typedef;
    bool has_value, has_bases, has_block, has_auto, is_constexpr, is_unclear;
};

/* Of "__attribute__((...))". */
static unsigned read_attributes(const struct offcut_cuda_tokens *tokens, uint32_t at)
{
    static const struct {
        const char *name;
        unsigned flags;
    } known[] = { { "host", IS_HOST },         { "device", IS_DEVICE },    { "global", IS_GLOBAL },
                  { "constant", IS_VARIABLE }, { "managed", IS_VARIABLE }, { "shared", IS_VARIABLE } };
    unsigned flags = 0;
    if (tokens->items[at + 1].sign != '(' || tokens->items[at + 2].sign != '(')
        return 0;
    for (uint32_t i = at + 3; i < tokens->items[at + 2].value; i = offcut_cuda_after(tokens, i)) {
        struct offcut_span word = offcut_cuda_spelling(tokens, i);
        if (word.size > strlen("____") && offcut_span_starts(word, "__"))
            word = (struct offcut_span){ word.data + strlen("__"), word.size - strlen("____") };
        for (size_t k = 0; k < OFFCUT_COUNT(known); k++)
            flags |= offcut_span_is(word, known[k].name) ? known[k].flags : 0;
    }
    return flags;
}

static void add_name(struct source_reader *self, uint32_t token)
{
    struct offcut_cuda_source *source = self->source;
    uint32_t *names = offcut_grow_in(self->arena, source->names, &self->name_capacity,
                                     (size_t)source->name_count + 1, sizeof *names);
    if (names) {
        source->names = names;
        names[source->name_count++] = token;
    }
}

static void add_all_names(struct source_reader *self, uint32_t first, uint32_t end)
{
    for (uint32_t at = first; at < end; at++)
        if (offcut_cuda_is_name(&self->items[at]))
            add_name(self, at);
}

/* The token before the template arguments that end at `at`; or `at`, if none do. */
static uint32_t skip_arguments_back(const struct source_reader *self, uint32_t first, uint32_t at)
{
    for (long angles = 0; at > first && (angles || self->items[at].sign == '>'); at--) {
        angles += (self->items[at].sign == '>') - (self->items[at].sign == '<');
        if (offcut_cuda_is_one_of(&self->items[at], ")]}"))
            at = self->items[at].value;
    }
    return at;
}

/* The name that ends at `at`, and all that qualifies it. Returns its word, or OFFCUT_NONE. */
static uint32_t declare(struct source_reader *self, struct declaration_head *head, uint32_t at)
{
    at = skip_arguments_back(self, head->first, at);
    uint32_t word = offcut_cuda_word(&self->items[at]);
    if (word == OFFCUT_NONE || (word < OFFCUT_WORD_FIRST_NAME && word != OFFCUT_WORD_OPERATOR))
        return OFFCUT_NONE;
    for (;;) {
        if (!head->depth && offcut_cuda_is_name(&self->items[at]))
            add_name(self, at);
        at -= self->items[at - 1].sign == '~';
        if (at < head->first + 3 || !offcut_cuda_starts_scope(&self->items[at - 2]))
            return word;
        at = skip_arguments_back(self, head->first, at - 3);
    }
}

/* One of the type `auto` makes a template. */
static void take_parameters(const struct source_reader *self, struct declaration_head *head, uint32_t open)
{
    head->parameters = open;
    for (uint32_t at = open; at < self->items[open].value; at++)
        head->has_auto |= offcut_cuda_word(&self->items[at]) == OFFCUT_WORD_AUTO;
}

/* From the keyword; returns the token that opens its parameters, or whatever ends the search for that. */
static uint32_t read_operator(struct source_reader *self, struct declaration_head *head, uint32_t at)
{
    head->name = declare(self, head, at);
    if (self->items[++at].sign == '(')
        at = offcut_cuda_after(&self->source->tokens, at);
    while (self->items[at].kind != OFFCUT_CUDA_END && !offcut_cuda_is_one_of(&self->items[at], "(;{}"))
        at = offcut_cuda_after(&self->source->tokens, at);
    if (self->items[at].sign != '(')
        return at;
    take_parameters(self, head, at);
    return offcut_cuda_after(&self->source->tokens, at);
}

static uint32_t read_word(struct source_reader *self, struct declaration_head *head, uint32_t at)
{
    const struct offcut_cuda_tokens *tokens = &self->source->tokens;
    uint32_t word = self->items[at].value;
    if (word == OFFCUT_WORD_ATTRIBUTE) {
        unsigned attributes = read_attributes(tokens, at);
        head->attributes |= attributes;
        if (attributes && !head->has_value)
            head->angles = 0; /* A less-than sign has misled the count. */
    }
    head->has_auto |= word == OFFCUT_WORD_AUTO;
    head->is_constexpr |= word == OFFCUT_WORD_CONSTEXPR;
    if (word == OFFCUT_WORD_ATTRIBUTE || word == OFFCUT_WORD_TAKES_ARGUMENTS || word == OFFCUT_WORD_ASM) {
        if (self->items[at + 1].sign != '(')
            return at + 1;
        head->has_auto |= offcut_cuda_word(&self->items[at + 2]) == OFFCUT_WORD_AUTO;
        return offcut_cuda_after(tokens, at + 1);
    }
    head->is_templated |= word == OFFCUT_WORD_TEMPLATE;
    if (head->angles || head->has_value || head->parameters)
        return at + 1;
    head->is_class |= word == OFFCUT_WORD_CLASS;
    head->is_enum |= word == OFFCUT_WORD_ENUM;
    head->is_typedef |= word == OFFCUT_WORD_TYPEDEF || word == OFFCUT_WORD_USING;
    return word == OFFCUT_WORD_OPERATOR ? read_operator(self, head, at) : at + 1;
}

/* They hold parameters, a declarator as in "int (*f)(int)", or an initialiser. */
static void read_parentheses(struct source_reader *self, struct declaration_head *head, uint32_t at)
{
    uint32_t close = self->items[at].value;
    if (head->has_bases || head->has_value)
        return;
    bool holds_declarator = offcut_cuda_is_one_of(&self->items[close + 1], "([") &&
                            !(self->items[close + 1].sign == '[' && self->items[close + 2].sign == '[');
    uint32_t name = holds_declarator ? OFFCUT_NONE : declare(self, head, at - 1);
    if (!head->depth && (holds_declarator || (name == OFFCUT_NONE && self->items[at - 1].sign != ')') ||
                         (close == at + 2 && !head->parameters && at == head->first + 1)))
        add_all_names(self, at + 1, close);
    if (!head->parameters && !holds_declarator) {
        take_parameters(self, head, at);
        head->name = name;
    }
}

/* The name before this sign may be one that is declared. */
static void end_declarator(struct source_reader *self, struct declaration_head *head, uint32_t at)
{
    const struct offcut_cuda_lexeme *items = self->items;
    if (head->has_value || head->has_bases || at == head->first)
        return;
    while (items[at - 1].sign == ')' && items[at - 1].value > head->first + 1) {
        uint32_t word = offcut_cuda_word(&items[items[at - 1].value - 1]);
        if (word != OFFCUT_WORD_ATTRIBUTE && word != OFFCUT_WORD_ASM && word != OFFCUT_WORD_TAKES_ARGUMENTS)
            break;
        at = items[at - 1].value - 1;
    }
    at -=
        at > head->first + 1 && offcut_span_is(offcut_cuda_spelling(&self->source->tokens, at - 1), "final");
    (void)declare(self, head, at - 1);
}

static uint32_t read_sign(struct source_reader *self, struct declaration_head *head, uint32_t at)
{
    const struct offcut_cuda_lexeme *token = &self->items[at];
    if (offcut_cuda_starts_scope(token))
        return at + 2;
    if (token->sign == '<' && !head->has_value && token[-1].kind == OFFCUT_CUDA_WORD) {
        head->angles++;
    } else if (head->angles) {
        head->angles -= token->sign == '>';
    } else if (token->sign == '(') {
        read_parentheses(self, head, at);
    } else if (token->sign == '[' && head->has_auto && !offcut_cuda_is_name(token - 1) && !head->depth &&
               !head->has_value) {
        add_all_names(self, at, token->value); /* a structured binding */
    } else if (offcut_cuda_is_one_of(token, "=,[:")) {
        end_declarator(self, head, at);
        head->has_bases |= token->sign == ':';
        head->has_value = token->sign == '=' || (head->has_value && token->sign != ',');
    }
    return offcut_cuda_after(&self->source->tokens, at);
}

static void add_function(struct source_reader *self, const struct declaration_head *head, uint32_t open)
{
    struct offcut_cuda_source *source = self->source;
    struct offcut_cuda_function *functions =
        offcut_grow_in(self->arena, source->functions, &self->function_capacity,
                       (size_t)source->function_count + 1, sizeof *functions);
    if (!functions)
        return;
    source->functions = functions;
    functions[source->function_count++] = (struct offcut_cuda_function){
        head->first,
        head->parameters,
        open,
        self->items[open].value,
        head->name,
        head->attributes & IS_GLOBAL                                        ? OFFCUT_CUDA_KERNEL
        : head->is_constexpr || head->has_auto || head->name == OFFCUT_NONE ? OFFCUT_CUDA_ANYWHERE
        : head->attributes & IS_DEVICE                                      ? OFFCUT_CUDA_DEVICE
                                                                            : OFFCUT_CUDA_HOST,
        head->is_templated,
    };
}

static uint32_t read_declaration(struct source_reader *self, struct declaration_head *head);

static void read_members(struct source_reader *self, const struct declaration_head *outer, uint32_t open)
{
    for (uint32_t at = open + 1; at < self->items[open].value;) {
        if (self->items[at].kind == OFFCUT_CUDA_DIRECTIVE ||
            (self->items[at + 1].sign == ':' &&
             offcut_cuda_word(&self->items[at]) == OFFCUT_WORD_OTHER_KEYWORD &&
             !offcut_cuda_starts_scope(&self->items[at + 1]))) {
            at += self->items[at].kind == OFFCUT_CUDA_DIRECTIVE ? 1 : 2; /* "public:" */
            continue;
        }
        struct declaration_head head = { at, .depth = outer->depth + 1, .is_templated = outer->is_templated };
        at = read_declaration(self, &head);
    }
}

static void read_enumerators(struct source_reader *self, uint32_t open)
{
    for (uint32_t at = open + 1; at < self->items[open].value;
         at = offcut_cuda_after(&self->source->tokens, at))
        if (offcut_cuda_is_name(&self->items[at]) && offcut_cuda_is_one_of(&self->items[at - 1], "{,"))
            add_name(self, at);
}

/* True if they end the declaration. Other braces, as in "S() : a{1} {}", have more of it behind them. */
static bool read_braces(struct source_reader *self, struct declaration_head *head, uint32_t open)
{
    const struct offcut_cuda_lexeme *next = &self->items[self->items[open].value + 1];
    bool may_end = !offcut_cuda_is_one_of(next, ",{>(.=&|?+-*/<") &&
                   offcut_cuda_word(next) != OFFCUT_WORD_CATCH &&
                   (next->sign != ':' || offcut_cuda_starts_scope(next));
    struct offcut_span word = offcut_cuda_spelling(&self->source->tokens, self->items[open].value + 1);
    may_end &= !offcut_span_is(word, "and") && !offcut_span_is(word, "or");
    if (head->has_value)
        return false;
    if (head->angles) {
        head->is_unclear |= may_end;
        return may_end && !head->is_class && next->sign != ';';
    }
    if (head->parameters && may_end) {
        if (offcut_cuda_word(
                &self->items[self->items[open - 1].sign == ')' ? self->items[open - 1].value - 1 : 0]) !=
            OFFCUT_WORD_CATCH)
            add_function(self, head, open);
        else
            head->is_unclear = true;
        return true;
    }
    end_declarator(self, head, open);
    if (head->parameters || head->has_block)
        return false;
    if (head->is_enum && !head->depth)
        read_enumerators(self, open);
    else if (head->is_class && !head->is_enum && head->depth < DEEPEST_CLASS)
        read_members(self, head, open);
    /* The members of a union without a name belong to the scope around it. */
    head->is_unclear |=
        !head->depth && offcut_cuda_word(&self->items[open - 1]) == OFFCUT_WORD_CLASS && next->sign == ';';
    head->has_block = true;
    head->has_bases = false;
    return false;
}

/* Returns the token after it. */
static uint32_t read_declaration(struct source_reader *self, struct declaration_head *head)
{
    uint32_t at = head->first;
    for (bool ends = false;
         !ends && self->items[at].kind != OFFCUT_CUDA_END && self->items[at].sign != '}';) {
        const struct offcut_cuda_lexeme *token = &self->items[at];
        if (token->kind == OFFCUT_CUDA_WORD) {
            at = read_word(self, head, at);
        } else if (token->sign == '{') {
            ends = read_braces(self, head, at);
            at = token->value + 1;
        } else if ((ends = token->sign == ';')) {
            end_declarator(self, head, at++);
        } else {
            at = read_sign(self, head, at);
        }
    }
    head->is_unclear |= head->angles > 0;
    /* A definition need not repeat the marks of its declaration, nor an override those of its base. */
    if (head->attributes & (IS_DEVICE | IS_GLOBAL) && head->parameters && head->name != OFFCUT_NONE)
        self->runs_on_device[head->name] = true;
    for (uint32_t i = head->first; head->is_unclear && i < at; i++)
        if (offcut_cuda_is_name(&self->items[i]) && self->items[i + 1].sign == '(' && head->attributes)
            self->runs_on_device[self->items[i].value] = true;
    return at;
}

static void describe_entity(struct source_reader *self, const struct declaration_head *head)
{
    struct offcut_cuda_entity *entity = &self->entity;
    const struct offcut_cuda_tokens *tokens = &self->source->tokens;
    const struct offcut_cuda_place *place = &tokens->markers[self->items[entity->first].marker];
    struct offcut_span file = place->file;
    bool in_toolkit = self->toolkit.size && file.size > self->toolkit.size &&
                      memcmp(file.data, self->toolkit.data, self->toolkit.size) == 0;
    bool is_type = head->is_typedef || ((head->is_class || head->is_enum) && !head->parameters);
    entity->is_library = place->in_system_file || in_toolkit;
    entity->parameters = is_type ? 0 : head->parameters;
    entity->is_unclear = head->is_unclear;
    entity->has_device_object = head->attributes & IS_DEVICE && !entity->parameters;
    for (uint32_t at = entity->first; at < entity->end; at++)
        entity->has_device_object |= offcut_cuda_word(&self->items[at]) == OFFCUT_WORD_ATTRIBUTE &&
                                     read_attributes(tokens, at) & (IS_GLOBAL | IS_VARIABLE);
}

static uint32_t read_entity(struct source_reader *self, uint32_t at)
{
    struct offcut_cuda_source *source = self->source;
    struct offcut_cuda_entity *entity = &self->entity;
    struct declaration_head head = { at, .name = OFFCUT_NONE };
    *entity = (struct offcut_cuda_entity){ at, .first_name = source->name_count,
                                           .first_function = source->function_count };
    entity->end = read_declaration(self, &head);
    if (head.is_unclear) {
        add_all_names(self, entity->first, entity->end);
        source->function_count = entity->first_function;
    }
    entity->name_count = source->name_count - entity->first_name;
    entity->function_count = source->function_count - entity->first_function;
    describe_entity(self, &head);
    struct offcut_cuda_entity *entities =
        offcut_grow_in(self->arena, source->entities, &self->entity_capacity,
                       (size_t)source->entity_count + 1, sizeof *entities);
    if (entities) {
        source->entities = entities;
        entities[source->entity_count++] = *entity;
    }
    return entity->end;
}

/* The token after the brace, if a namespace or a linkage block starts here; else `at`. */
static uint32_t enter_scope(struct source_reader *self, uint32_t at)
{
    const struct offcut_cuda_lexeme *items = self->items;
    if (offcut_cuda_word(&items[at]) == OFFCUT_WORD_EXTERN && items[at + 1].kind == OFFCUT_CUDA_LITERAL &&
        items[at + 2].sign == '{')
        return at + 3;
    uint32_t keyword = at + (offcut_cuda_word(&items[at]) == OFFCUT_WORD_INLINE), open = keyword;
    if (offcut_cuda_word(&items[keyword]) != OFFCUT_WORD_NAMESPACE)
        return at;
    while (items[open].kind != OFFCUT_CUDA_END && !offcut_cuda_is_one_of(&items[open], "{};="))
        open = offcut_cuda_after(&self->source->tokens, open);
    if (items[open].sign != '{')
        return at;
    return open + 1;
}

/* nvcc puts this header before the source. A distribution may keep it among all others, in /usr/include. */
static struct offcut_span find_toolkit(const struct offcut_cuda_tokens *tokens)
{
    for (uint32_t i = 0; i < tokens->marker_count; i++) {
        struct offcut_span file = tokens->markers[i].file;
        const char *name = offcut_span_find(file, "/cuda_runtime.h\"");
        if (name)
            return offcut_span_between(file.data, name + 1);
    }
    return offcut_span_of("");
}

bool offcut_cuda_source_read(struct offcut_arena *arena, struct offcut_span text,
                             struct offcut_cuda_source *out, struct offcut_error *err)
{
    static const char *const positions[] = { "__builtin_LINE", "__builtin_COLUMN", "__builtin_FILE",
                                             "__builtin_source_location" };
    *out = (struct offcut_cuda_source){ 0 };
    if (!offcut_cuda_tokens_read(arena, text, &out->tokens, err))
        return false;
    struct source_reader self = { out, arena, out->tokens.items, find_toolkit(&out->tokens),
                                  .runs_on_device =
                                      offcut_arena_new(arena, out->tokens.word_count, sizeof(bool)) };
    for (uint32_t at = 0, inner; self.runs_on_device && at < out->tokens.count;) {
        const struct offcut_cuda_lexeme *token = &self.items[at];
        if (token->kind == OFFCUT_CUDA_END || token->kind == OFFCUT_CUDA_DIRECTIVE ||
            offcut_cuda_is_one_of(token, "};"))
            at++;
        else
            at = (inner = enter_scope(&self, at)) != at ? inner : read_entity(&self, at);
    }
    for (uint32_t i = 0; self.runs_on_device && i < out->function_count; i++)
        if (out->functions[i].space == OFFCUT_CUDA_HOST && self.runs_on_device[out->functions[i].name])
            out->functions[i].space = OFFCUT_CUDA_DEVICE;
    for (size_t i = 0; i < OFFCUT_COUNT(positions); i++)
        out->reads_positions |=
            offcut_map_get(&out->tokens.words, offcut_span_of(positions[i])) != OFFCUT_NONE;
    offcut_arena_release(arena, self.runs_on_device);
    return offcut_arena_ok(arena, err);
}

bool offcut_cuda_next_stretch(const struct offcut_cuda_source *source,
                              const struct offcut_cuda_entity *entity, struct offcut_cuda_stretch *part)
{
    if (part->end == entity->end)
        return false;
    const struct offcut_cuda_function *functions = source->functions + entity->first_function;
    part->first = part->end ? functions[part->next_function - 1].close : entity->first;
    while (part->next_function < entity->function_count &&
           functions[part->next_function].space == OFFCUT_CUDA_ANYWHERE)
        part->next_function++;
    part->end = part->next_function < entity->function_count ? functions[part->next_function++].open + 1
                                                             : entity->end;
    return true;
}
