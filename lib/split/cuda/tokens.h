/* A whole C++ text as an array of tokens. Words are numbered, and each bracket knows its partner. */
#ifndef OFFCUT_SPLIT_CUDA_TOKENS_H
#define OFFCUT_SPLIT_CUDA_TOKENS_H

#include "base/map.h"
#include "split/cuda/lex.h"

/* The numbers of the keywords that readers look for. Several spellings may have one. */
enum offcut_cuda_word {
    OFFCUT_WORD_OTHER_KEYWORD,
    OFFCUT_WORD_ATTRIBUTE,
    OFFCUT_WORD_TAKES_ARGUMENTS, /* like decltype, its parentheses hold no parameters */
    OFFCUT_WORD_ASM,
    OFFCUT_WORD_AUTO,
    OFFCUT_WORD_CASE,
    OFFCUT_WORD_CATCH,
    OFFCUT_WORD_CLASS, /* or struct, or union */
    OFFCUT_WORD_CONST,
    OFFCUT_WORD_CONSTEXPR, /* or consteval */
    OFFCUT_WORD_DEFAULT,
    OFFCUT_WORD_DO,
    OFFCUT_WORD_ELSE,
    OFFCUT_WORD_ENUM,
    OFFCUT_WORD_EXTERN,
    OFFCUT_WORD_FOR,
    OFFCUT_WORD_IF,
    OFFCUT_WORD_INLINE,
    OFFCUT_WORD_JUMP, /* return, and others that start a statement which declares nothing */
    OFFCUT_WORD_NAMESPACE,
    OFFCUT_WORD_OPERATOR,
    OFFCUT_WORD_TEMPLATE,
    OFFCUT_WORD_TRY,
    OFFCUT_WORD_TYPEDEF,
    OFFCUT_WORD_USING,
    OFFCUT_WORD_WHILE, /* or switch */
    OFFCUT_WORD_FIRST_NAME
};

/* What `sign` is for the signs of two characters. */
enum {
    OFFCUT_SIGN_ARROW = 'a',
    OFFCUT_SIGN_SHIFT = 's',
    OFFCUT_SIGN_AT_MOST = 'l',
    OFFCUT_SIGN_AT_LEAST = 'g'
};

struct offcut_cuda_lexeme {
    uint32_t offset, plain, size; /* in the text, and in the plain text */
    uint32_t value;               /* a word's number, or a bracket's partner */
    uint32_t marker, line;        /* the latest line marker, and its own line */
    uint8_t kind;                 /* an offcut_cuda_kind */
    char sign;                    /* 0 unless it is one */
};

struct offcut_cuda_place {
    struct offcut_span file; /* as the marker has it */
    uint32_t line;
    bool in_system_file;
};

/* It lives in an arena. A few tokens of the kind OFFCUT_CUDA_END stand before the first and after the last,
 * so that a reader may look around. */
struct offcut_cuda_tokens {
    struct offcut_span text;
    /* The tokens with one space for each gap. A control character shows where a system header's text starts
     * or ends, for the front end has other rules there. */
    struct offcut_buf plain;
    struct offcut_cuda_lexeme *items;
    uint32_t count, word_count;
    struct offcut_map words;
    struct offcut_cuda_place *markers; /* those that a token follows */
    uint32_t marker_count;
};

/* Borrows `text`. Fails with OFFCUT_EUNSUPPORTED if a reader of tokens would misjudge it. */
bool offcut_cuda_tokens_read(struct offcut_arena *arena, struct offcut_span text,
                             struct offcut_cuda_tokens *out, struct offcut_error *err);
void offcut_cuda_tokens_free(struct offcut_cuda_tokens *tokens);

/* Gives the token's word, or one by one those of a directive that the text also has as tokens; then
 * OFFCUT_NONE. *done starts at 0. */
uint32_t offcut_cuda_next_word(const struct offcut_cuda_tokens *tokens, uint32_t at, uint32_t *done);

static inline struct offcut_span offcut_cuda_spelling(const struct offcut_cuda_tokens *tokens, uint32_t at)
{
    return (struct offcut_span){ tokens->text.data + tokens->items[at].offset, tokens->items[at].size };
}

/* The plain text of the tokens from `first` to before `end`. */
static inline struct offcut_span offcut_cuda_plain(const struct offcut_cuda_tokens *tokens, uint32_t first,
                                                   uint32_t end)
{
    const struct offcut_cuda_lexeme *items = tokens->items;
    return (struct offcut_span){ tokens->plain.data + items[first].plain,
                                 end > first ? items[end - 1].plain + items[end - 1].size - items[first].plain
                                             : 0 };
}

/* The word's number, or OFFCUT_NONE for any other token. */
static inline uint32_t offcut_cuda_word(const struct offcut_cuda_lexeme *token)
{
    return token->kind == OFFCUT_CUDA_WORD ? token->value : OFFCUT_NONE;
}

static inline bool offcut_cuda_is_name(const struct offcut_cuda_lexeme *token)
{
    return token->kind == OFFCUT_CUDA_WORD && token->value >= OFFCUT_WORD_FIRST_NAME;
}

static inline bool offcut_cuda_is_one_of(const struct offcut_cuda_lexeme *token, const char *signs)
{
    return token->sign && strchr(signs, token->sign);
}

/* The token after this one, or after the brackets that it opens. */
static inline uint32_t offcut_cuda_after(const struct offcut_cuda_tokens *tokens, uint32_t at)
{
    char sign = tokens->items[at].sign;
    return (sign == '(' || sign == '[' || sign == '{' ? tokens->items[at].value : at) + 1;
}

/* Whether the token is the first of the two in "::". */
static inline bool offcut_cuda_starts_scope(const struct offcut_cuda_lexeme *token)
{
    return token->sign == ':' && token[1].sign == ':' && token[1].offset == token->offset + 1;
}

/* Whether a name at this token is that of a member, or is qualified. */
static inline bool offcut_cuda_is_member(const struct offcut_cuda_lexeme *token)
{
    return (token[-1].sign == '.' && token[-2].sign != '.') || token[-1].sign == OFFCUT_SIGN_ARROW ||
           (token[-1].sign == ':' && offcut_cuda_starts_scope(token - 2));
}

#endif
