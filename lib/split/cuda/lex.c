#include "split/cuda/lex.h"

enum { LONGEST_RAW_DELIMITER = 16 };

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Letters, digits, '_', '$', the backslash of a universal name, and all that is not ASCII; a bit for each. */
static inline bool is_word_character(char c)
{
    static const uint64_t bits[] = { 0x03ff001000000000, 0x07fffffe97fffffe, UINT64_MAX, UINT64_MAX };
    return bits[(unsigned char)c / 64] >> (unsigned char)c % 64 & 1;
}

/* Returns what follows the closing quote, or NULL if the line ends first. */
static const char *skip_quoted(const char *at, const char *end)
{
    for (char quote = *at++; at < end && *at != '\n'; at++) {
        if (*at == quote)
            return at + 1;
        at += *at == '\\' && at + 1 < end;
    }
    return NULL;
}

bool offcut_marker_parse(struct offcut_span line, struct offcut_marker *out)
{
    if (!offcut_span_starts(line, "# ") || line.size < 3 || !is_digit(line.data[2]))
        return false;
    const char *at = line.data + 2, *end = line.data + line.size;
    struct offcut_marker marker = { 0 };
    for (; at < end && is_digit(*at); at++)
        marker.line = marker.line * 10 + (uint32_t)(*at - '0');
    const char *flags = end - at > 2 && at[0] == ' ' && at[1] == '"' ? skip_quoted(at + 1, end) : NULL;
    if (!flags)
        return false;
    marker.file = offcut_span_between(at + 1, flags);
    for (; flags < end; flags++) {
        marker.enters |= *flags == '1';
        marker.is_system |= *flags == '3';
        marker.is_c |= *flags == '4';
    }
    *out = marker;
    return true;
}

void offcut_marker_add_path(const struct offcut_marker *marker, struct offcut_buf *out)
{
    const char *end = marker->file.data + marker->file.size - 1;
    for (const char *at = marker->file.data + 1; at < end; at++) {
        char c = *at;
        if (c == '\\' && end - at > 3 && is_digit(at[1])) {
            c = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
            at += 3;
        } else if (c == '\\') {
            c = *++at;
            c = (char)(c == 'n' ? '\n' : c == 't' ? '\t' : c);
        }
        offcut_buf_add_char(out, c);
    }
}

struct offcut_cuda_lexer offcut_cuda_lexer_of(struct offcut_span text)
{
    return (struct offcut_cuda_lexer){
        .at = text.data, .end = text.data + text.size, .line_start = text.data, .place.line = 1
    };
}

static struct offcut_cuda_token take(struct offcut_cuda_lexer *lexer, enum offcut_cuda_kind kind,
                                     const char *end)
{
    struct offcut_cuda_token token = { kind, offcut_span_between(lexer->at, end) };
    lexer->at = end;
    return token;
}

static struct offcut_cuda_token stop(struct offcut_cuda_lexer *lexer, const char *obstacle)
{
    lexer->obstacle = obstacle;
    return take(lexer, OFFCUT_CUDA_END, lexer->end);
}

/* R"x(...)x", from its opening quote. */
static struct offcut_cuda_token take_raw_string(struct offcut_cuda_lexer *lexer, const char *quote)
{
    char closer[LONGEST_RAW_DELIMITER + 3] = ")";
    size_t size = 1;
    const char *at = quote + 1;
    while (at < lexer->end && *at != '(' && size <= LONGEST_RAW_DELIMITER)
        closer[size++] = *at++;
    closer[size++] = '"';
    const char *end =
        at < lexer->end && *at == '(' ? memmem(at, (size_t)(lexer->end - at), closer, size) : NULL;
    if (!end)
        return stop(lexer, "a raw string with no end");
    for (; at < end; at++) {
        if (*at == '\n') {
            lexer->has_raw_lines = true;
            lexer->place.line++;
            lexer->line_start = at + 1;
        }
    }
    return take(lexer, OFFCUT_CUDA_LITERAL, end + size);
}

static struct offcut_cuda_token take_word(struct offcut_cuda_lexer *lexer)
{
    static const char *const raw_prefixes[] = { "R", "u8R", "uR", "UR", "LR" };
    const char *at = lexer->at;
    while (at < lexer->end && is_word_character(*at))
        at++;
    for (size_t i = 0; at < lexer->end && *at == '"' && i < OFFCUT_COUNT(raw_prefixes); i++)
        if (offcut_span_is(offcut_span_between(lexer->at, at), raw_prefixes[i]))
            return take_raw_string(lexer, at);
    return take(lexer, OFFCUT_CUDA_WORD, at);
}

/* The quote in 1'000 starts no character literal. */
static struct offcut_cuda_token take_number(struct offcut_cuda_lexer *lexer)
{
    const char *at = lexer->at;
    while (at < lexer->end && (is_word_character(*at) || *at == '.' ||
                               (*at == '\'' && at + 1 < lexer->end && is_word_character(at[1]))))
        at++;
    return take(lexer, OFFCUT_CUDA_NUMBER, at);
}

static struct offcut_cuda_token take_sign(struct offcut_cuda_lexer *lexer)
{
    struct offcut_span pair = { lexer->at, lexer->at + 1 < lexer->end ? 2 : 1 };
    if (offcut_span_is(pair, "<%") || offcut_span_is(pair, "%>"))
        return stop(lexer, "a digraph");
    if (offcut_span_is(pair, "//") || offcut_span_is(pair, "/*"))
        return stop(lexer, "a comment that the preprocessor kept");
    bool is_operator = offcut_span_is(pair, "->") || offcut_span_is(pair, "<<") ||
                       offcut_span_is(pair, "<=") || offcut_span_is(pair, ">=");
    return take(lexer, OFFCUT_CUDA_SIGN, lexer->at + 1 + is_operator);
}

static bool skip_marker(struct offcut_cuda_lexer *lexer, const char *line_end)
{
    struct offcut_marker marker;
    if (!offcut_marker_parse(offcut_span_between(lexer->at, line_end), &marker))
        return false;
    if (!offcut_span_equal(marker.file, lexer->place.file))
        lexer->in_system_file = marker.is_system;
    lexer->place = marker;
    lexer->line_start = lexer->at = line_end + (line_end < lexer->end);
    return true;
}

struct offcut_cuda_token offcut_cuda_next(struct offcut_cuda_lexer *lexer)
{
    while (lexer->at < lexer->end) {
        char c = *lexer->at;
        if (c == '\n') {
            lexer->place.line++;
            lexer->line_start = ++lexer->at;
        } else if (c == ' ' || c == '\t' || c == '\r' || c == '\f' || c == '\v') {
            lexer->at++;
        } else if (is_digit(c)) {
            return take_number(lexer);
        } else if (is_word_character(c)) {
            return take_word(lexer);
        } else if (c == '"' || c == '\'') {
            const char *end = skip_quoted(lexer->at, lexer->end);
            return end ? take(lexer, OFFCUT_CUDA_LITERAL, end) : stop(lexer, "a quote with no end");
        } else if (c == '#') {
            const char *end = memchr(lexer->at, '\n', (size_t)(lexer->end - lexer->at));
            if (!skip_marker(lexer, end ? end : lexer->end))
                return take(lexer, OFFCUT_CUDA_DIRECTIVE, end ? end : lexer->end);
        } else {
            return take_sign(lexer);
        }
    }
    return take(lexer, OFFCUT_CUDA_END, lexer->end);
}

bool offcut_cuda_takes_arguments(struct offcut_cuda_token word)
{
    static const char *const words[] = { "__attribute__", "decltype", "alignas",  "__typeof__",
                                         "noexcept",      "requires", "explicit", "__declspec" };
    for (size_t i = 0; i < OFFCUT_COUNT(words); i++)
        if (offcut_cuda_is_word(word, words[i]))
            return true;
    return false;
}
