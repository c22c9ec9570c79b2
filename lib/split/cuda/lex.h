/* Tokens of preprocessed C++, with the line markers that GCC and clang put between them. */
#ifndef OFFCUT_SPLIT_CUDA_LEX_H
#define OFFCUT_SPLIT_CUDA_LEX_H

#include "base/buf.h"

/* A line such as: # 12 "file.h" 1 3 */
struct offcut_marker {
    uint32_t line;
    struct offcut_span file; /* as written, with its quotes */
    bool enters, is_system, is_c;
};

/* False, with *out unchanged, for any other line. */
bool offcut_marker_parse(struct offcut_span line, struct offcut_marker *out);
/* Appends the file's name, without quotes and escapes. */
void offcut_marker_add_path(const struct offcut_marker *marker, struct offcut_buf *out);

enum offcut_cuda_kind {
    OFFCUT_CUDA_END,
    OFFCUT_CUDA_WORD,
    OFFCUT_CUDA_NUMBER,
    OFFCUT_CUDA_LITERAL,   /* a string or a character */
    OFFCUT_CUDA_SIGN,      /* one character, or one of -> << <= >= */
    OFFCUT_CUDA_DIRECTIVE, /* a whole line, such as a pragma; markers are not tokens */
};

struct offcut_cuda_token {
    enum offcut_cuda_kind kind;
    struct offcut_span text;
};

struct offcut_cuda_lexer {
    const char *at, *end, *line_start;
    struct offcut_marker place; /* of `at` */
    bool in_system_file;        /* unlike the marker's flag, not set by a system header's macro */
    bool has_raw_lines;         /* a literal so far held a line end */
    const char *obstacle;       /* something so far that a reader of tokens would misjudge, or NULL */
};

struct offcut_cuda_lexer offcut_cuda_lexer_of(struct offcut_span text);
/* OFFCUT_CUDA_END comes at the end of the text, and at an obstacle. */
struct offcut_cuda_token offcut_cuda_next(struct offcut_cuda_lexer *lexer);

/* Whether parentheses after this word in a declaration hold something other than parameters. */
bool offcut_cuda_takes_arguments(struct offcut_cuda_token word);

static inline bool offcut_cuda_is_sign(struct offcut_cuda_token token, char sign)
{
    return token.kind == OFFCUT_CUDA_SIGN && token.text.size == 1 && token.text.data[0] == sign;
}

static inline bool offcut_cuda_is_word(struct offcut_cuda_token token, const char *word)
{
    return token.kind == OFFCUT_CUDA_WORD && token.text.data[0] == word[0] &&
           offcut_span_is(token.text, word);
}

#endif
