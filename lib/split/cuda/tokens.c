#include "split/cuda/tokens.h"

enum { ENDS = 4 };

static const char *const keywords[OFFCUT_WORD_FIRST_NAME] = {
    [OFFCUT_WORD_OTHER_KEYWORD] =
        ("bool char char8_t char16_t char32_t concept double false float friend int long mutable new nullptr "
         "private "
         "protected public register short signed static this thread_local true typename unsigned virtual "
         "void "
         "volatile "
         "wchar_t const_cast dynamic_cast reinterpret_cast static_cast __extension__ __int128 __restrict "
         "__restrict__ __signed__ __thread __volatile__ _Complex __complex__"),
    [OFFCUT_WORD_ATTRIBUTE] = "__attribute__ __attribute",
    [OFFCUT_WORD_TAKES_ARGUMENTS] =
        ("alignas alignof __alignof__ decltype __decltype __declspec explicit noexcept "
         "requires sizeof static_assert typeid typeof __typeof __typeof__"),
    [OFFCUT_WORD_ASM] = "asm __asm __asm__",
    [OFFCUT_WORD_AUTO] = "auto",
    [OFFCUT_WORD_CASE] = "case",
    [OFFCUT_WORD_CATCH] = "catch",
    [OFFCUT_WORD_CLASS] = "class struct union",
    [OFFCUT_WORD_CONST] = "const __const",
    [OFFCUT_WORD_CONSTEXPR] = "constexpr consteval",
    [OFFCUT_WORD_DEFAULT] = "default",
    [OFFCUT_WORD_DO] = "do",
    [OFFCUT_WORD_ELSE] = "else",
    [OFFCUT_WORD_ENUM] = "enum",
    [OFFCUT_WORD_EXTERN] = "extern",
    [OFFCUT_WORD_FOR] = "for",
    [OFFCUT_WORD_IF] = "if",
    [OFFCUT_WORD_INLINE] = "inline __inline __inline__",
    [OFFCUT_WORD_JUMP] = "break continue delete goto return throw co_return co_yield",
    [OFFCUT_WORD_NAMESPACE] = "namespace",
    [OFFCUT_WORD_OPERATOR] = "operator",
    [OFFCUT_WORD_TEMPLATE] = "template",
    [OFFCUT_WORD_TRY] = "try",
    [OFFCUT_WORD_TYPEDEF] = "typedef",
    [OFFCUT_WORD_USING] = "using",
    [OFFCUT_WORD_WHILE] = "while switch",
};

struct tokeniser {
    struct offcut_cuda_tokens *tokens;
    struct offcut_arena *arena;
    struct offcut_cuda_lexer lexer;
    size_t capacity, marker_capacity;
    const char *done, *marked_file;
    uint32_t open; /* the innermost open bracket; until it is closed, its value is the one around it */
    bool is_system, is_unbalanced;
};

static void add_keywords(struct offcut_map *words)
{
    for (uint32_t number = 0; number < OFFCUT_WORD_FIRST_NAME; number++) {
        for (const char *at = keywords[number]; *at; at += *at == ' ') {
            struct offcut_span word = { at, strcspn(at, " ") };
            (void)offcut_map_put(words, word, number);
            at += word.size;
        }
    }
}

static struct offcut_cuda_lexeme *add_token(struct tokeniser *self)
{
    struct offcut_cuda_tokens *tokens = self->tokens;
    if (tokens->count >= self->capacity) {
        struct offcut_cuda_lexeme *items = offcut_grow_in(self->arena, tokens->items, &self->capacity,
                                                          (size_t)tokens->count + 1, sizeof *items);
        if (!items)
            return NULL;
        tokens->items = items;
    }
    tokens->items[tokens->count] = (struct offcut_cuda_lexeme){ .plain = (uint32_t)tokens->plain.size };
    return &tokens->items[tokens->count++];
}

/* `line` is that of the first token after the marker. */
static bool add_marker(struct tokeniser *self, uint32_t line)
{
    struct offcut_cuda_tokens *tokens = self->tokens;
    struct offcut_cuda_place *markers = offcut_grow_in(self->arena, tokens->markers, &self->marker_capacity,
                                                       (size_t)tokens->marker_count + 1, sizeof *markers);
    if (!markers)
        return false;
    tokens->markers = markers;
    markers[tokens->marker_count++] =
        (struct offcut_cuda_place){ self->lexer.place.file, line, self->lexer.in_system_file };
    self->marked_file = self->lexer.place.file.data;
    return true;
}

static char sign_of(struct offcut_span text)
{
    if (text.size == 1)
        return *text.data;
    if (*text.data == '-')
        return OFFCUT_SIGN_ARROW;
    if (*text.data == '>')
        return OFFCUT_SIGN_AT_LEAST;
    return text.data[1] == '<' ? OFFCUT_SIGN_SHIFT : OFFCUT_SIGN_AT_MOST;
}

static void match_bracket(struct tokeniser *self, struct offcut_cuda_lexeme *token)
{
    struct offcut_cuda_lexeme *items = self->tokens->items, *open = &items[self->open];
    if (token->sign == '(' || token->sign == '[' || token->sign == '{') {
        token->value = self->open;
        self->open = (uint32_t)(token - items);
    } else if (token->sign == ')' || token->sign == ']' || token->sign == '}') {
        self->is_unbalanced |= open->sign != (token->sign == ')' ? '(' : token->sign == ']' ? '[' : '{');
        token->value = self->open;
        self->open = open->value;
        open->value = (uint32_t)(token - items);
    }
}

static bool take(struct tokeniser *self, struct offcut_cuda_token next)
{
    struct offcut_cuda_tokens *tokens = self->tokens;
    uint32_t line = self->lexer.place.line;
    if (next.kind == OFFCUT_CUDA_LITERAL && self->lexer.has_raw_lines)
        line -= (uint32_t)offcut_span_count(next.text, "\n");
    if (self->lexer.place.file.data != self->marked_file && !add_marker(self, line))
        return false;
    if (next.text.data != self->done)
        offcut_buf_add_char(&tokens->plain, ' ');
    if (self->lexer.place.is_system != self->is_system)
        offcut_buf_add_char(&tokens->plain, (self->is_system = !self->is_system) ? '\1' : '\2');
    struct offcut_cuda_lexeme *token = add_token(self);
    if (!token)
        return false;
    token->offset = (uint32_t)(next.text.data - tokens->text.data);
    token->size = (uint32_t)next.text.size;
    token->marker = tokens->marker_count - 1;
    token->line = line;
    token->kind = (uint8_t)next.kind;
    offcut_buf_add_span(&tokens->plain, next.text);
    self->done = next.text.data + next.text.size;
    if (next.kind == OFFCUT_CUDA_SIGN) {
        token->sign = sign_of(next.text);
        match_bracket(self, token);
    } else if (next.kind == OFFCUT_CUDA_DIRECTIVE) {
        offcut_buf_add_char(&tokens->plain, '\n');
    } else if (next.kind == OFFCUT_CUDA_WORD &&
               (token->value = offcut_map_get(&tokens->words, next.text)) == OFFCUT_NONE) {
        return offcut_map_put(&tokens->words, next.text, token->value = tokens->word_count++);
    }
    return true;
}

bool offcut_cuda_tokens_read(struct offcut_arena *arena, struct offcut_span text,
                             struct offcut_cuda_tokens *out, struct offcut_error *err)
{
    *out = (struct offcut_cuda_tokens){
        .text = text, .plain.arena = arena, .word_count = OFFCUT_WORD_FIRST_NAME, .words.arena = arena
    };
    if (text.size >= OFFCUT_NONE / 4)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "the source has 1 GiB or more");
    struct tokeniser self = { out, arena, offcut_cuda_lexer_of(text), .done = text.data };
    add_keywords(&out->words);
    /* Room that is not used costs nothing, unlike moving the array as it grows. */
    out->items = offcut_grow_in(arena, NULL, &self.capacity, text.size / 4 + 1, sizeof *out->items);
    bool ok = out->items && offcut_buf_reserve(&out->plain, text.size) && add_marker(&self, 1);
    for (unsigned i = 0; ok && i < ENDS; i++)
        ok = add_token(&self) != NULL;
    for (struct offcut_cuda_token next;
         ok && !self.is_unbalanced && (next = offcut_cuda_next(&self.lexer)).kind != OFFCUT_CUDA_END;)
        ok = take(&self, next);
    for (unsigned i = 0; ok && i < ENDS; i++)
        ok = add_token(&self) != NULL;
    if (!offcut_arena_ok(arena, err))
        return false;
    out->count -= ENDS;
    const char *obstacle = self.lexer.obstacle               ? self.lexer.obstacle
                           : self.is_unbalanced || self.open ? "brackets that do not match"
                                                             : NULL;
    return !obstacle || offcut_fail(err, OFFCUT_EUNSUPPORTED, "the source has %s", obstacle);
}

uint32_t offcut_cuda_next_word(const struct offcut_cuda_tokens *tokens, uint32_t at, uint32_t *done)
{
    if (tokens->items[at].kind != OFFCUT_CUDA_DIRECTIVE)
        return (*done)++ ? OFFCUT_NONE : offcut_cuda_word(&tokens->items[at]);
    struct offcut_span text = offcut_cuda_spelling(tokens, at);
    struct offcut_cuda_lexer lexer =
        offcut_cuda_lexer_of(offcut_span_between(text.data + (*done ? *done : 1), text.data + text.size));
    uint32_t word = OFFCUT_NONE;
    for (struct offcut_cuda_token token;
         word == OFFCUT_NONE && (token = offcut_cuda_next(&lexer)).kind != OFFCUT_CUDA_END;)
        word = offcut_map_get(&tokens->words, token.text);
    *done = (uint32_t)(lexer.at - text.data);
    return word;
}

void offcut_cuda_tokens_free(struct offcut_cuda_tokens *tokens)
{
    offcut_arena_release(tokens->plain.arena, tokens->items);
    offcut_arena_release(tokens->plain.arena, tokens->markers);
    offcut_buf_free(&tokens->plain);
    offcut_map_free(&tokens->words);
    *tokens = (struct offcut_cuda_tokens){ .text = tokens->text };
}
