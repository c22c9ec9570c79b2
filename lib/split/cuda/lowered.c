/* One pass finds the declarations and their names, and a second sums them up. A word that might be the
 * declared name counts as one, which can only add edges. */
#include "split/cuda/lowered.h"

#include "base/hash.h"
#include "split/cuda/guard.h"

#include <stdlib.h>

enum word_role { UNSEEN, PLAIN, NUMBERED, TYPEDEF_NAME };

struct lowered_word {
    uint32_t mentioned_by,
        mention;      /* the latest declaration that does, plus 1; and its count of names till then */
    uint32_t put_off; /* the first token of its declaration, if that does not count yet */
    uint8_t role;
};

struct lowered_reader {
    struct offcut_cuda_lowered *lowered;
    const struct offcut_cuda_lexeme *items;
    struct offcut_buf declarations, declarers, uses, text, rest;
    struct lowered_word *words;
    struct offcut_span packing;
    bool by_position;
    uint32_t mentions; /* of names, in the present declaration */
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* __T7 is a temporary and __C7 a type; __cuda_local_var_12_3_const_x and __1_12_3_x hold a line and a column;
 * and NAME__81_ is a local enumerator. */
bool offcut_cuda_is_numbered(struct offcut_span word)
{
    const char *end = word.data + word.size, *digits = end - (end[-1] == '_');
    if (offcut_span_starts(word, "__cuda_local_var_") ||
        (word.size > 2 && offcut_span_starts(word, "__") && is_digit(word.data[2])))
        return true;
    const char *last = digits;
    while (digits > word.data && is_digit(digits[-1]))
        digits--;
    struct offcut_span stem = offcut_span_between(word.data, digits);
    if (digits == last)
        return false;
    return last == end
               ? offcut_span_is(stem, "__T") || offcut_span_is(stem, "__C") || offcut_span_is(stem, "__E")
               : stem.size > 2 && digits[-1] == '_' && digits[-2] == '_';
}

static bool spells(const struct lowered_reader *self, uint32_t at, const char *word)
{
    return offcut_span_is(offcut_cuda_spelling(&self->lowered->tokens, at), word);
}

static void declare(struct lowered_reader *self, struct offcut_cuda_declaration *declaration, uint32_t at)
{
    uint32_t *first = &self->lowered->first_declarer[self->items[at].value];
    const struct offcut_cuda_declarer declarer = { (uint32_t)(self->declarations.size / sizeof *declaration),
                                                   *first };
    *first = (uint32_t)(self->declarers.size / sizeof declarer);
    offcut_buf_add(&self->declarers, &declarer, sizeof declarer);
    declaration->name = declaration->name ? declaration->name : at;
}

static bool is_tag(const struct offcut_cuda_lexeme *token)
{
    return offcut_cuda_word(token) == OFFCUT_WORD_CLASS || offcut_cuda_word(token) == OFFCUT_WORD_ENUM;
}

static bool takes_arguments(const struct lowered_reader *self, uint32_t at)
{
    uint32_t word = self->items[at].value;
    return self->items[at + 1].sign == '(' &&
           (word == OFFCUT_WORD_ATTRIBUTE || word == OFFCUT_WORD_ASM || word == OFFCUT_WORD_TAKES_ARGUMENTS ||
            spells(self, at, "___device__") || spells(self, at, "__launch_bounds__"));
}

/* Before the initialiser or the body. Returns the next token to look at. */
static uint32_t read_word(struct lowered_reader *self, struct offcut_cuda_declaration *declaration,
                          uint32_t at)
{
    const struct offcut_cuda_lexeme *token = &self->items[at], *next = token + 1;
    if (takes_arguments(self, at)) {
        declaration->is_noinline |= spells(self, at + 3, "__noinline__");
        return next->value + 1;
    }
    declaration->is_kernel |= spells(self, at, "__global__");
    declaration->is_shared |= spells(self, at, "__shared__");
    declaration->is_inline |= token->value == OFFCUT_WORD_INLINE;
    declaration->is_extern |= token->value == OFFCUT_WORD_EXTERN;
    declaration->is_const |= token->value == OFFCUT_WORD_CONST;
    if (!offcut_cuda_is_name(token))
        return at + 1;
    bool opens_declarator = next->sign == '(' && next[1].sign == '*';
    if (is_tag(token - 1)
            ? at == declaration->first + 1 && offcut_cuda_is_one_of(next, ";{:")
            : !opens_declarator &&
                  (offcut_cuda_is_one_of(next, "([;=),") || offcut_cuda_word(next) == OFFCUT_WORD_ASM ||
                   (offcut_cuda_word(next) == OFFCUT_WORD_ATTRIBUTE &&
                    self->words[token->value].role != TYPEDEF_NAME && !spells(self, at, "__var_used__") &&
                    !offcut_span_starts(offcut_cuda_spelling(&self->lowered->tokens, at), "__global")))) {
        declaration->is_type |= is_tag(token - 1);
        declaration->is_variable |= !declaration->is_type && !declaration->name && next->sign != '(';
        declare(self, declaration, at);
    }
    return at + 1;
}

/* Returns the token after it. */
static uint32_t read_declaration(struct lowered_reader *self, uint32_t first)
{
    const struct offcut_cuda_lexeme *items = self->items;
    bool is_typedef = offcut_cuda_word(&items[first]) == OFFCUT_WORD_TYPEDEF, has_value = false;
    struct offcut_cuda_declaration declaration = { first, .is_type = is_typedef };
    uint32_t at = first;
    for (bool ends = false; !ends && items[at].kind != OFFCUT_CUDA_END;) {
        if (items[at].kind == OFFCUT_CUDA_WORD && !has_value) {
            at = read_word(self, &declaration, at);
            continue;
        }
        has_value |= items[at].sign == '=';
        declaration.is_const &= has_value || items[at].sign != '*';
        bool opens_block = items[at].sign == '{' && !has_value;
        for (uint32_t i = at;
             opens_block && offcut_cuda_word(&items[first]) == OFFCUT_WORD_ENUM && i < items[at].value; i++)
            if (offcut_cuda_is_one_of(&items[i], "{,") && offcut_cuda_is_name(&items[i + 1]))
                declare(self, &declaration, i + 1);
        declaration.is_definition |= opens_block || has_value;
        ends = items[at].sign == ';' || (opens_block && !declaration.is_type && !is_tag(&items[first]));
        at = items[at].sign == '(' && items[at + 1].sign == '*'
                 ? at + 1
                 : offcut_cuda_after(&self->lowered->tokens, at);
    }
    if (is_typedef && declaration.name)
        self->words[items[declaration.name].value].role = TYPEDEF_NAME;
    declaration.end = at;
    offcut_buf_add(&self->declarations, &declaration, sizeof declaration);
    return at;
}

/* Takes the ID, and returns the guard's last token; or 0. */
static uint32_t skip_guard(const struct lowered_reader *self, struct offcut_cuda_declaration *kernel,
                           uint32_t at)
{
    for (at++; at < kernel->end && !spells(self, at, OFFCUT_CUDA_GUARD_END); at++) {
        if (!kernel->has_guard && self->items[at].kind == OFFCUT_CUDA_NUMBER) {
            kernel->id = strtoull(offcut_cuda_spelling(&self->lowered->tokens, at).data, NULL, 10);
            kernel->has_guard = true;
        }
    }
    return at < kernel->end && kernel->has_guard ? at : 0;
}

/* A numbered name stands for the order in which the declaration first mentions it. That of a variable in
 * device memory is in the PTX, unless it is a temporary's. */
static void add_name(struct lowered_reader *self, struct offcut_cuda_declaration *declaration, uint32_t at)
{
    const struct offcut_cuda_lexeme *token = &self->items[at];
    struct lowered_word *word = &self->words[token->value];
    struct offcut_span spelling = offcut_cuda_spelling(&self->lowered->tokens, at);
    uint32_t turn = (uint32_t)(declaration - self->lowered->declarations) + 1;
    bool is_global = self->lowered->first_declarer[token->value] != OFFCUT_NONE;
    if (word->role == UNSEEN)
        word->role = offcut_cuda_is_numbered(spelling) ? NUMBERED : PLAIN;
    if (word->role != NUMBERED && (token[-1].sign == '.' || token[-1].sign == OFFCUT_SIGN_ARROW)) {
        offcut_buf_add_span(&self->text, spelling);
        return;
    }
    if (word->mentioned_by != turn) {
        word->mentioned_by = turn;
        word->mention = self->mentions++;
        if (is_global)
            offcut_buf_add(&self->uses, &token->value, sizeof token->value);
    }
    if (word->role != NUMBERED ||
        (declaration->is_variable && at == declaration->name && !offcut_span_starts(spelling, "__T"))) {
        offcut_buf_add_span(&self->text, spelling);
    } else {
        offcut_buf_add_char(&self->text, is_global ? '@' : '#');
        offcut_buf_add_decimal(&self->text, word->mention);
    }
}

static void add_token(struct lowered_reader *self, struct offcut_cuda_declaration *declaration, uint32_t at)
{
    const struct offcut_cuda_lexeme *token = &self->items[at];
    if (token->offset != token[-1].offset + token[-1].size && at > declaration->first &&
        !offcut_cuda_is_one_of(token, "{};") && !offcut_cuda_is_one_of(token - 1, "{};"))
        offcut_buf_add_char(&self->text, ' ');
    if (offcut_cuda_is_name(token))
        add_name(self, declaration, at);
    else
        offcut_buf_add_span(&self->text, offcut_cuda_spelling(&self->lowered->tokens, at));
}

/* A guard can move the declaration of a temporary to another block, so that counts where the temporary is
 * first used. If one starts at this statement, returns its semicolon; else 0. */
static uint32_t put_off_temporary(struct lowered_reader *self, uint32_t first, uint32_t turn)
{
    uint32_t at = first;
    while ((self->items[at].kind == OFFCUT_CUDA_WORD && self->items[at].value != OFFCUT_WORD_JUMP) ||
           self->items[at].sign == '*')
        at++;
    const struct offcut_cuda_lexeme *name = &self->items[at - 1];
    if (at < first + 2 || self->items[at].sign != ';' || self->items[first].sign ||
        !offcut_cuda_is_name(name) ||
        !offcut_span_starts(offcut_cuda_spelling(&self->lowered->tokens, at - 1), "__T") ||
        self->words[name->value].mentioned_by == turn ||
        self->lowered->first_declarer[name->value] != OFFCUT_NONE)
        return 0;
    self->words[name->value].put_off = first;
    return at;
}

static void add_put_off(struct lowered_reader *self, struct offcut_cuda_declaration *declaration,
                        struct lowered_word *word)
{
    for (uint32_t at = word->put_off; at > declaration->first && self->items[at].sign != ';'; at++)
        add_token(self, declaration, at);
    word->put_off = 0;
}

static bool sum_up(struct lowered_reader *self, struct offcut_cuda_declaration *declaration)
{
    const struct offcut_cuda_tokens *tokens = &self->lowered->tokens;
    uint32_t turn = (uint32_t)(declaration - self->lowered->declarations) + 1;
    self->mentions = 0;
    offcut_buf_resize(&self->text, 0);
    if (declaration->is_type)
        offcut_buf_add_span(&self->text, self->packing);
    declaration->first_use = (uint32_t)(self->uses.size / sizeof(uint32_t));
    for (uint32_t at = declaration->first, end; at < declaration->end; at++) {
        const struct offcut_cuda_lexeme *token = &self->items[at];
        if (token->kind == OFFCUT_CUDA_NUMBER && declaration->is_kernel && !declaration->has_guard &&
            spells(self, at, OFFCUT_CUDA_GUARD_BEGIN)) {
            if (!(at = skip_guard(self, declaration, at)))
                return false;
            continue;
        }
        if (!declaration->is_type && at > declaration->first && offcut_cuda_is_one_of(token - 1, "{;") &&
            (end = put_off_temporary(self, at, turn))) {
            at = end;
            continue;
        }
        if (self->by_position && token->marker != token[-1].marker) {
            offcut_buf_add_span(&self->text, tokens->markers[token->marker].file);
            offcut_buf_add_decimal(&self->text, token->line);
        }
        if (offcut_cuda_is_name(token))
            add_put_off(self, declaration, &self->words[token->value]);
        add_token(self, declaration, at);
    }
    declaration->use_count = (uint32_t)(self->uses.size / sizeof(uint32_t)) - declaration->first_use;
    offcut_checksum_128(offcut_buf_span(&self->text), declaration->sum.bytes);
    /* One of these stands before each member function, whether or not a kernel uses that. */
    if (!declaration->name && !offcut_span_is(offcut_buf_span(&self->text), "__asm__(\".align 2\");"))
        offcut_buf_add(&self->rest, &declaration->sum, sizeof declaration->sum);
    return true;
}

static bool sum_all(struct lowered_reader *self)
{
    struct offcut_cuda_lowered *lowered = self->lowered;
    for (uint32_t i = 0, at = 0; i < lowered->count; at = lowered->declarations[i++].end) {
        for (; at < lowered->declarations[i].first; at++) {
            struct offcut_span directive = offcut_cuda_spelling(&lowered->tokens, at);
            if (offcut_span_starts(directive, "#pragma pack"))
                self->packing = offcut_span_is(directive, "#pragma pack()") ? offcut_span_of("") : directive;
            else if (offcut_span_starts(directive, "#pragma"))
                offcut_buf_add_span(&self->rest, directive);
        }
        if (!sum_up(self, &lowered->declarations[i]))
            return false;
    }
    offcut_checksum_128(offcut_buf_span(&self->rest), lowered->rest.bytes);
    return true;
}

bool offcut_cuda_lowered_read(struct offcut_arena *arena, struct offcut_span text, bool by_position,
                              struct offcut_cuda_lowered *out, struct offcut_error *err)
{
    *out = (struct offcut_cuda_lowered){ 0 };
    const struct offcut_buf empty = { .arena = arena };
    bool is_readable = offcut_cuda_tokens_read(arena, text, &out->tokens, err);
    struct lowered_reader self = { out,
                                   out->tokens.items,
                                   empty,
                                   empty,
                                   empty,
                                   empty,
                                   empty,
                                   offcut_arena_new(arena, out->tokens.word_count, sizeof *self.words),
                                   offcut_span_of(""),
                                   .by_position = by_position };
    if (!(out->first_declarer = offcut_arena_new(arena, out->tokens.word_count, sizeof(uint32_t))) ||
        !self.words)
        return offcut_fail_memory(err);
    memset(out->first_declarer, 0xff, out->tokens.word_count * sizeof(uint32_t));
    for (uint32_t at = 0; is_readable && at < out->tokens.count;) {
        const struct offcut_cuda_lexeme *token = &self.items[at];
        at = token->kind == OFFCUT_CUDA_END || token->kind == OFFCUT_CUDA_DIRECTIVE || token->sign == ';'
                 ? at + 1
                 : read_declaration(&self, at);
    }
    out->declarations = (struct offcut_cuda_declaration *)self.declarations.data;
    out->count = (uint32_t)(self.declarations.size / sizeof *out->declarations);
    is_readable = is_readable && out->count && !arena->failed && sum_all(&self);
    out->declarers = (struct offcut_cuda_declarer *)self.declarers.data;
    out->uses = (uint32_t *)self.uses.data;
    offcut_buf_free(&self.text);
    offcut_arena_release(arena, self.words);
    return offcut_arena_ok(arena, err) &&
           (is_readable ||
            offcut_fail(err, OFFCUT_EUNSUPPORTED, "the device code that cicc writes as C cannot be read"));
}
