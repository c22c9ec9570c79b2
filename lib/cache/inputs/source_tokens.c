/* The tokens are written out one after the other, each with as much of the space before it as can matter:
 *
 *   - in a directive, and in what may be a macro's arguments, whether there is any, for "#x" shows that;
 *   - between two tokens that would otherwise be one;
 *   - the comments that a compiler may warn of.
 *
 * Lines are not spliced. A splice counts as a token, and one that could be part of another token ends the
 * attempt.
 */
#include "cache/inputs/source_tokens.h"

#include "base/buf.h"

#include <ctype.h>
#include <jansson.h>

enum { LONGEST_RAW_DELIMITER = 16, DEEPEST_PARENTHESIS = 64 };

struct token_reader {
    const char *p, *end, *line_start;
    uint64_t line;
    bool keeps_layout, is_lost;
    bool has_empty_body; /* as in "if (x);", of which clang warns by default, and by its layout */
    struct offcut_buf tokens, positions;

    struct offcut_span previous;
    bool has_space, starts_line; /* since then */
    size_t directive_size;       /* in tokens; 0 outside one */
    bool names_header;           /* the directive may hold <a/header> */
    unsigned depth, call_depth;  /* of parentheses; the second is that of the outermost call, or 0 */
    uint64_t conditions;         /* a bit for each depth: it is that of an if, a loop or a switch */
    bool opens_condition, closed_condition;
    bool follows_assignment;              /* the previous token is a sign that touches one */
    unsigned open_loops;                  /* that began with "do" */
    unsigned depths[DEEPEST_PARENTHESIS]; /* at each #if that is open */
    unsigned if_count;
};

static bool is_word_char(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || (unsigned char)c > 127;
}

static bool at(const struct token_reader *self, const char *text)
{
    return offcut_span_starts(offcut_span_between(self->p, self->end), text);
}

static bool is_one_of(struct offcut_span word, const char *const *words)
{
    while (*words && !offcut_span_is(word, *words))
        words++;
    return *words;
}

static const char *end_of_line(const struct token_reader *self)
{
    const char *newline = memchr(self->p, '\n', (size_t)(self->end - self->p));
    return newline ? newline : self->end;
}

/* What follows the backslash at `p` and its newline; NULL if it splices nothing. */
static const char *skip_splice(const char *p, const char *end)
{
    for (p++; p < end && (*p == ' ' || *p == '\t' || *p == '\r');)
        p++;
    return p < end && *p == '\n' ? p + 1 : NULL;
}

static void advance(struct token_reader *self, const char *to)
{
    for (const char *newline; (newline = memchr(self->p, '\n', (size_t)(to - self->p)));) {
        self->line++;
        self->p = self->line_start = newline + 1;
    }
    self->p = to;
}

static void add(struct token_reader *self, char kind, struct offcut_span text)
{
    offcut_buf_add_char(&self->tokens, kind);
    offcut_buf_add_span(&self->tokens, text);
    offcut_buf_add_char(&self->tokens, '\0');
}

static bool is_utf8(struct offcut_span text)
{
    json_t *string = json_stringn(text.data, text.size);
    json_decref(string);
    return string != NULL;
}

/* Of a comment's inside: a nested opening, characters that turn the direction of text, and under -pedantic
 * bytes that are not UTF-8. */
static bool may_be_warned_of(const struct token_reader *self, struct offcut_span inside, bool is_block)
{
    if (self->keeps_layout && !is_utf8(inside))
        return true;
    return (is_block && offcut_span_find(inside, "/*")) || offcut_span_find(inside, "\xe2\x80\xaa") ||
           offcut_span_find(inside, "\xe2\x80\xab") || offcut_span_find(inside, "\xe2\x80\xad") ||
           offcut_span_find(inside, "\xe2\x80\xae") || offcut_span_find(inside, "\xe2\x81");
}

static void skip_comment(struct token_reader *self)
{
    bool is_block = self->p[1] == '*';
    const char *close =
        is_block ? offcut_span_find(offcut_span_between(self->p + 2, self->end), "*/") : end_of_line(self);
    struct offcut_span inside = offcut_span_between(self->p + 2, close ? close : self->end);
    self->is_lost |= !close;
    for (size_t i = 0; i < inside.size; i++)
        self->is_lost |= inside.data[i] == '\\' && (!is_block || inside.data[i - 1] == '*') &&
                         skip_splice(inside.data + i, self->end);
    if (may_be_warned_of(self, inside, is_block))
        add(self, 'c', inside);
    advance(self, inside.data + inside.size + (close && is_block ? strlen("*/") : 0));
    self->has_space = true;
}

/* A quote that is not closed, as in "#error don't", takes the rest of its line. */
static const char *skip_literal(struct token_reader *self, const char *quote)
{
    const char *p = quote + 1;
    while (p < self->end && *p != *quote && *p != '\n') {
        self->is_lost |= *p == '\\' && p + 1 < self->end && p[1] == '\\' && skip_splice(p + 1, self->end);
        const char *spliced = *p == '\\' ? skip_splice(p, self->end) : NULL;
        p = spliced ? spliced : p + (*p == '\\' && p + 1 < self->end ? 2 : 1);
    }
    if (p < self->end && *p == *quote)
        return p + 1;
    self->is_lost |= offcut_span_find(offcut_span_between(quote, p), "/*") != NULL;
    return p;
}

static const char *skip_raw_string(struct token_reader *self, const char *quote)
{
    char closer[LONGEST_RAW_DELIMITER + 2] = { ')' };
    size_t size = 1;
    const char *p = quote + 1;
    while (p < self->end && *p != '(' && size <= LONGEST_RAW_DELIMITER)
        closer[size++] = *p++;
    closer[size++] = '"';
    const char *close = p < self->end && *p == '(' ? memmem(p, (size_t)(self->end - p), closer, size) : NULL;
    self->is_lost |= !close;
    return close ? close + size : self->end;
}

static const char *skip_word(struct token_reader *self)
{
    static const char *const raw_prefixes[] = { "R", "LR", "uR", "UR", "u8R", NULL };
    const char *p = self->p + 1;
    bool is_number = isdigit((unsigned char)*self->p);
    while (p < self->end &&
           (is_word_char(*p) || (is_number && (*p == '.' || (strchr("+-", *p) && strchr("eEpP", p[-1])) ||
                                               (*p == '\'' && p + 1 < self->end && is_word_char(p[1]))))))
        p++;
    return p < self->end && *p == '"' && is_one_of(offcut_span_between(self->p, p), raw_prefixes)
               ? skip_raw_string(self, p)
               : p;
}

static const char *end_of_token(struct token_reader *self)
{
    const char *p = self->p, *after;
    if (is_word_char(*p))
        return skip_word(self);
    if (*p == '"' || *p == '\'')
        return skip_literal(self, p);
    if (*p == '<' && self->names_header && (after = memchr(p, '>', (size_t)(end_of_line(self) - p)))) {
        struct offcut_span name = offcut_span_between(p, after);
        self->is_lost |= offcut_span_find(name, "/*") || offcut_span_find(name, "//") ||
                         offcut_span_find(name, "\"") || offcut_span_find(name, "'");
        return after + 1;
    }
    if (*p == '\\' && (after = skip_splice(p, self->end))) {
        char before = *(self->has_space || !self->previous.size ? " " : p - 1);
        self->is_lost |=
            self->starts_line || strchr("/*%", before) ||
            (before != ' ' && after < self->end &&
             (*after == '\\' || (is_word_char(before) && (is_word_char(*after) || strchr("\"'", *after)))));
        return after;
    }
    return p + 1;
}

static bool is_wordlike(char c)
{
    return is_word_char(c) || strchr("\"'.\\", c);
}

static bool would_join(char first, char second)
{
    static const char pairs[] =
        "++ -- -> << >> <= >= == != && || += -= *= /= %= &= |= ^= :: .* ## <: :> <% %> %: :% "
        "=> >* [[ ]] // /* ({ }) :*";
    const char pair[] = { first, second, '\0' };
    return (is_wordlike(first) && is_wordlike(second)) || first == '\n' || second == '\\' ||
           strstr(pairs, pair);
}

/* Each branch starts at the same depth of parentheses. A call that one of them has opened stays open. */
static void follow_conditional(struct token_reader *self, struct offcut_span directive)
{
    if (offcut_span_starts(directive, "if") && !(self->is_lost |= self->if_count == DEEPEST_PARENTHESIS)) {
        self->depths[self->if_count++] = self->depth;
    } else if (self->if_count && offcut_span_starts(directive, "el")) {
        if (self->depths[self->if_count - 1] > self->depth && !self->call_depth)
            self->call_depth = self->depth + 1;
        self->depth = self->depths[self->if_count - 1];
    } else if (self->if_count && offcut_span_is(directive, "endif")) {
        self->if_count--;
    }
}

static void follow_directive(struct token_reader *self, struct offcut_span token)
{
    static const char *const includes[] = { "include",       "include_next",       "import",
                                            "__has_include", "__has_include_next", NULL };
    static const char *const messages[] = { "warning", "error", "mark", NULL };
    if (self->directive_size || (self->starts_line && offcut_span_is(token, "#")))
        self->directive_size++;
    self->is_lost |= self->starts_line && at(self, "%:");
    if (self->directive_size < 2)
        return;
    self->names_header |= is_one_of(token, includes);
    /* After #line, the preprocessor's output would call the file something else. */
    if (self->directive_size == 2)
        self->is_lost |= offcut_span_is(token, "line") || isdigit((unsigned char)*token.data);
    if (self->directive_size == 2)
        follow_conditional(self, token);
    if (self->directive_size <= 3 && is_one_of(token, messages))
        self->is_lost |= offcut_span_find(offcut_span_between(self->p, end_of_line(self)), "/*") != NULL;
}

static void follow_parentheses(struct token_reader *self, struct offcut_span token)
{
    static const char *const keywords[] = { "if", "for", "while", "switch", NULL };
    char last = *(self->previous.size ? self->previous.data + self->previous.size - 1 : " ");
    uint64_t bit = UINT64_C(1) << self->depth % DEEPEST_PARENTHESIS;
    self->has_empty_body |= self->closed_condition && offcut_span_is(token, ";");
    self->closed_condition = false;
    if (offcut_span_is(token, "(")) {
        self->depth++;
        self->conditions =
            self->opens_condition ? self->conditions | bit << 1 : self->conditions & ~(bit << 1);
        if (!self->call_depth && !self->opens_condition && (is_word_char(last) || strchr(")\n", last)))
            self->call_depth = self->depth;
    } else if (offcut_span_is(token, ")")) {
        self->is_lost |= self->depth == 0;
        self->closed_condition = self->conditions & bit;
        self->call_depth = self->depth-- == self->call_depth ? 0 : self->call_depth;
    }
    bool ends_loop = self->open_loops && last == '}' && offcut_span_is(token, "while");
    self->open_loops += offcut_span_is(token, "do");
    self->open_loops -= ends_loop;
    self->opens_condition = (is_one_of(token, keywords) && !ends_loop) ||
                            (self->opens_condition && offcut_span_is(token, "constexpr"));
}

/* -Wmisleading-indentation compares the columns of a keyword, its body and the next statement. And "a =- 1"
 * gets a warning that "a =-1" does not. */
static void add_what_warnings_see(struct token_reader *self, struct offcut_span token)
{
    bool starts_body = self->closed_condition || offcut_span_is(self->previous, "else");
    if (self->keeps_layout && starts_body && !offcut_span_is(token, "{"))
        offcut_buf_printf(&self->tokens, "|%td", self->p - self->line_start);
    if (self->has_space && self->follows_assignment)
        add(self, '=', offcut_span_of(""));
    self->follows_assignment =
        !self->has_space && offcut_span_is(self->previous, "=") && strchr("+-!", *token.data);
}

static void take_token(struct token_reader *self)
{
    struct offcut_span token = offcut_span_between(self->p, end_of_token(self));
    follow_directive(self, token);
    if (self->starts_line && (self->keeps_layout || self->directive_size))
        add(self, 'n', offcut_span_between(self->keeps_layout ? self->line_start : self->p, self->p));
    add_what_warnings_see(self, token);
    bool space_matters =
        self->keeps_layout || self->directive_size || self->call_depth ||
        (self->previous.size && would_join(self->previous.data[self->previous.size - 1], *self->p));
    add(self, self->has_space && space_matters ? ' ' : 't', token);
    offcut_buf_add_le(&self->positions, 4, self->line);
    offcut_buf_add_le(&self->positions, 4, (uint64_t)(self->p - self->line_start));
    if (!self->directive_size)
        follow_parentheses(self, token);
    self->previous = token;
    self->has_space = self->starts_line = false;
    advance(self, token.data + token.size);
}

static void read_tokens(struct token_reader *self)
{
    while (self->p < self->end && !self->is_lost) {
        if (*self->p == '\n') {
            if (self->directive_size)
                add(self, 'n', offcut_span_of(""));
            self->directive_size = 0;
            self->names_header = false;
            self->has_space = self->starts_line = true;
            advance(self, self->p + 1);
        } else if (strchr(" \t\r", *self->p)) {
            self->has_space = true;
            self->p++;
        } else if (*self->p == '/' && (at(self, "//") || at(self, "/*"))) {
            skip_comment(self);
        } else {
            take_token(self);
        }
    }
    if (self->directive_size)
        add(self, 'n', offcut_span_of(""));
    if (self->keeps_layout && self->line_start < self->end)
        add(self, 'e', offcut_span_of("")); /* for -Wnewline-eof */
}

/* A NUL, a carriage return that ends a line by itself, or a trigraph that may. */
static bool has_odd_characters(struct offcut_span text)
{
    for (size_t i = 0; i < text.size; i++)
        if (!text.data[i] || (text.data[i] == '\r' && (i + 1 == text.size || text.data[i + 1] != '\n')))
            return true;
    return offcut_span_find(text, "?\?/");
}

struct offcut_source_tokens offcut_source_tokens_of(struct offcut_span text, bool keeps_layout)
{
    struct offcut_source_tokens result = { 0 };
    const char *begin = offcut_span_skip_bom(text).data;
    for (bool again = !has_odd_characters(text); again; keeps_layout = true) {
        struct token_reader self = { begin,
                                     text.data + text.size,
                                     text.data,
                                     .has_space = true,
                                     .starts_line = true,
                                     .keeps_layout = keeps_layout,
                                     .previous = { "", 0 } };
        read_tokens(&self);
        again = !keeps_layout && self.has_empty_body;
        result =
            (struct offcut_source_tokens){ !self.is_lost && !self.tokens.failed && !self.positions.failed,
                                           offcut_digest_of(offcut_buf_span(&self.tokens)),
                                           offcut_checksum(offcut_buf_span(&self.positions)) };
        offcut_buf_free(&self.tokens);
        offcut_buf_free(&self.positions);
    }
    return result;
}
