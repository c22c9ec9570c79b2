/* Just enough of the preprocessor's lexer to tell code from comments and strings: line splices, both kinds of
 * comment, raw strings, and digit separators. When in doubt it reports more, which costs a cache hit and
 * never a wrong one. */
#include "cache/inputs/scan.h"

#include "base/buf.h"
#include "base/hash.h"

#include <ctype.h>
#include <limits.h>
#include <strings.h>

#define ASSEMBLY_INCLUDE "assembly that includes a file"

enum { LONGEST_RAW_DELIMITER = 16 };

struct scanner {
    const char *p, *end;
    const struct offcut_set *wrappers;
    struct offcut_scan *out;
    /* The present line. */
    bool in_directive;
    struct offcut_span previous;          /* its latest word */
    struct offcut_span macro, parameters; /* of a #define; `parameters` is empty unless function-like */
};

static bool is_word_char(char c)
{
    return (unsigned char)((c | 0x20) - 'a') < 26 || (c >= '0' && c <= '9') || c == '_' || c == '$' ||
           (unsigned char)c > 127;
}

static bool at(const struct scanner *self, const char *text)
{
    return offcut_span_starts(offcut_span_between(self->p, self->end), text);
}

static void skip_past(struct scanner *self, struct offcut_span text)
{
    const char *found = memmem(self->p, (size_t)(self->end - self->p), text.data, text.size);
    self->p = found ? found + text.size : self->end;
}

/* Skips blanks and comments, but not the newline that ends a line. */
static void skip_space(struct scanner *self)
{
    while (self->p < self->end) {
        char c = *self->p;
        if (c == ' ' || c == '\t' || c == '\f' || c == '\v') {
            self->p++;
        } else if (c == '/' && at(self, "/*")) {
            self->p += 2;
            skip_past(self, offcut_span_of("*/"));
        } else if (c == '/' && at(self, "//")) {
            const char *feed = memchr(self->p, '\n', (size_t)(self->end - self->p)),
                       *end = feed ? feed : self->end;
            const char *back = memchr(self->p, '\r', (size_t)(end - self->p));
            self->p = back ? back : end;
        } else {
            return;
        }
    }
}

static struct offcut_span read_word(struct scanner *self)
{
    const char *begin = self->p;
    bool number = begin < self->end && *begin >= '0' && *begin <= '9';
    while (self->p < self->end &&
           (is_word_char(*self->p) || (number && (*self->p == '\'' || *self->p == '.'))))
        self->p++;
    return offcut_span_between(begin, self->p);
}

static bool accept(struct scanner *self, const char *text)
{
    skip_space(self);
    if (!at(self, text))
        return false;
    self->p += strlen(text);
    skip_space(self);
    return true;
}

/* Assemblers ignore the letter case of a directive. */
static bool is_directive(struct offcut_span word, const char *name)
{
    return word.size == strlen(name) && strncasecmp(word.data, name, word.size) == 0;
}

bool offcut_scan_mentions_file_directive(struct offcut_span text)
{
    const char *end = text.data + text.size;
    for (const char *p = text.data; p < end && (p = memchr(p, '.', (size_t)(end - p)));) {
        struct scanner word = { .p = ++p, .end = end };
        if (p == end || (*p != 'i' && *p != 'I'))
            continue;
        struct offcut_span name = read_word(&word);
        if (is_directive(name, "incbin") || is_directive(name, "include"))
            return true;
    }
    return false;
}

static void check_literal(const struct scanner *self, const char *begin)
{
    struct offcut_span text = offcut_span_between(begin, self->p);
    if (offcut_scan_mentions_file_directive(text))
        self->out->untrackable = ASSEMBLY_INCLUDE;
}

/* An unclosed literal, as in "#error don't", ends with its line. */
static void skip_literal(struct scanner *self)
{
    const char *begin = self->p++;
    while (self->p < self->end && *self->p != *begin && *self->p != '\n')
        self->p += *self->p == '\\' && self->p + 1 < self->end ? 2 : 1;
    self->p += self->p < self->end && *self->p == *begin;
    check_literal(self, begin);
}

/* At the quote after a prefix that ends in R. */
static void skip_raw_string(struct scanner *self)
{
    char closer[LONGEST_RAW_DELIMITER + 2] = { ')' };
    size_t size = 1;
    const char *begin = self->p, *p = begin + 1;
    while (p < self->end && *p != '(' && size <= LONGEST_RAW_DELIMITER)
        closer[size++] = *p++;
    if (p == self->end || *p != '(')
        return;
    closer[size++] = '"';
    self->p = p;
    skip_past(self, (struct offcut_span){ closer, size });
    if (self->p == self->end && self->p[-1] != '"')
        self->out->untrackable = "a raw string that is not closed";
    check_literal(self, begin);
}

static bool read_header_name(struct scanner *self)
{
    if (!at(self, "<") && !at(self, "\""))
        return false;
    const char *close = self->p + 1;
    self->out->has_absolute_path |= close < self->end && *close == '/';
    while (close < self->end && *close != (*self->p == '<' ? '>' : '"') && *close != '\n')
        close++;
    offcut_strv_add_span(&self->out->headers, offcut_span_between(self->p, close));
    self->p = close + (close < self->end && *close != '\n');
    return true;
}

static bool is_parameter(const struct scanner *self, struct offcut_span word)
{
    struct scanner list = { .p = self->parameters.data,
                            .end = self->parameters.data + self->parameters.size };
    for (; list.p < list.end; list.p++)
        if (offcut_span_equal(read_word(&list), word))
            return true;
    return offcut_span_is(word, "__VA_ARGS__");
}

/* After __has_include, or a macro that stands for it. */
static void read_probe(struct scanner *self)
{
    if (offcut_span_is(self->previous, "defined"))
        return;
    bool called = accept(self, "(");
    /* In a macro, a quoted name is relative to the file that uses it, and <x> may hold a parameter. */
    bool literal_is_final = !self->macro.size || (!self->parameters.size && at(self, "<"));
    if (called && literal_is_final && read_header_name(self))
        return;
    if (self->macro.size &&
        (!called || (self->parameters.size && is_parameter(self, read_word(self)) && accept(self, ")"))))
        offcut_strv_add_span(&self->out->wrappers, self->macro);
    else
        self->out->untrackable = "__has_include of a computed name";
}

static bool is_path_char(char c)
{
    return is_word_char(c) || c == '/' || c == '.' || c == '-' || c == '+';
}

static bool has_header_extension(struct offcut_span name)
{
    static const char *const extensions[] = { ".h",  ".hh",  ".hpp", ".hxx", ".cuh", ".inc", ".inl",
                                              ".cu", ".hip", ".ipp", ".tpp", ".def", ".c",   ".cpp" };
    const char *dot = memrchr(name.data, '.', name.size);
    for (size_t i = 0; dot && i < OFFCUT_COUNT(extensions); i++)
        if (offcut_span_is(offcut_span_between(dot, name.data + name.size), extensions[i]))
            return true;
    return false;
}

/* Looks ahead to the end of the line. */
static void guess_names(const struct scanner *self)
{
    const char *p = self->p;
    while (p < self->end && (*p == ' ' || *p == '\t'))
        p++;
    for (const char *first = p; p < self->end && *p != '\n'; p += p < self->end && *p != '\n') {
        const char *begin = p;
        while (p < self->end && is_path_char(*p))
            p++;
        struct offcut_span name = offcut_span_between(begin, p);
        if (name.size && ((begin == first + 1 && *first == '<') || has_header_extension(name)))
            offcut_strv_add_span(&self->out->guesses, name);
        if (self->macro.size && begin == first && name.size && !isdigit((unsigned char)*begin) &&
            (p == self->end || *p == '\n' || *p == '\r'))
            offcut_strv_printf(&self->out->aliases, "%.*s=%.*s", (int)self->macro.size, self->macro.data,
                               (int)name.size, name.data);
    }
}

static size_t filter_bit(const struct offcut_scan *scan, struct offcut_span word)
{
    return (size_t)(offcut_checksum(word) % (sizeof scan->directive_words * CHAR_BIT));
}

bool offcut_scan_may_use(const struct offcut_scan *scan, const struct offcut_strv *wrappers)
{
    for (size_t i = 0; i < wrappers->count; i++) {
        size_t bit = filter_bit(scan, offcut_span_of(wrappers->items[i]));
        if (scan->directive_words[bit / 64] >> bit % 64 & 1)
            return true;
    }
    return false;
}

static void read_include(struct scanner *self)
{
    if (read_header_name(self))
        return;
    self->out->computed_include = true;
    guess_names(self);
}

static void read_definition(struct scanner *self)
{
    self->macro = read_word(self);
    guess_names(self);
    if (!at(self, "("))
        return;
    const char *open = self->p;
    while (self->p < self->end && *self->p != ')' && *self->p != '\n')
        self->p++;
    self->parameters = offcut_span_between(open, self->p);
}

/* In the text of a #warning or a "#pragma mark", clang sees a comment only if the line is being skipped. */
static void check_free_text(const struct scanner *self)
{
    struct offcut_span rest = offcut_span_between(self->p, self->end), line = { "", 0 };
    (void)offcut_span_line(&rest, &line);
    struct scanner text = { .p = line.data, .end = line.data + line.size, .out = self->out };
    while (text.p < text.end && !at(&text, "//")) {
        if (at(&text, "/*") && !offcut_span_find(offcut_span_between(text.p, text.end), "*/"))
            self->out->untrackable = "a message that may open a comment";
        if (*text.p == '"')
            skip_literal(&text);
        else
            text.p++;
    }
}

/* After the '#'. */
static void read_directive(struct scanner *self)
{
    struct offcut_span name = read_word(self);
    skip_space(self);
    if (offcut_span_is(name, "include") || offcut_span_is(name, "include_next") ||
        offcut_span_is(name, "import"))
        read_include(self);
    else if (offcut_span_is(name, "embed"))
        self->out->untrackable = "#embed";
    else if (offcut_span_is(name, "define"))
        read_definition(self);
    else if (offcut_span_is(name, "warning") || (offcut_span_is(name, "pragma") && at(self, "mark")))
        check_free_text(self);
    self->in_directive = self->macro.size || offcut_span_is(name, "if") || offcut_span_is(name, "elif");
}

static bool is_raw_prefix(struct offcut_span word)
{
    return word.data[word.size - 1] == 'R' &&
           (word.size == 1 || offcut_span_is(word, "LR") || offcut_span_is(word, "uR") ||
            offcut_span_is(word, "UR") || offcut_span_is(word, "u8R"));
}

static void read_identifier(struct scanner *self, bool after_dot)
{
    struct offcut_span word = read_word(self);
    if (self->in_directive) {
        size_t bit = filter_bit(self->out, word);
        self->out->directive_words[bit / 64] |= UINT64_C(1) << bit % 64;
    }
    if (is_raw_prefix(word) && at(self, "\"")) {
        skip_raw_string(self);
    } else if (after_dot &&
               (is_directive(word, "incbin") || (is_directive(word, "include") && accept(self, "\"")))) {
        self->out->untrackable = ASSEMBLY_INCLUDE; /* to be made a string by a macro */
    } else if (self->in_directive &&
               (offcut_span_is(word, "__has_include") || offcut_span_is(word, "__has_include_next") ||
                (self->wrappers && offcut_set_has(self->wrappers, word)))) {
        read_probe(self);
    } else if (word.size >= strlen("__DATE__") && word.data[0] == '_' && word.data[1] == '_') {
        self->out->uses_clock |= offcut_span_is(word, "__DATE__") || offcut_span_is(word, "__TIME__");
        if (offcut_span_is(word, "__TIMESTAMP__"))
            self->out->untrackable = "__TIMESTAMP__";
        else if (offcut_span_is(word, "__has_embed") && self->in_directive &&
                 !offcut_span_is(self->previous, "defined"))
            self->out->untrackable = "__has_embed";
    }
    self->previous = word;
}

/* Most of a header is plain code. This goes on to the word or number that has, or comes right before, the
 * next thing that could matter there. */
static void skip_plain_code(struct scanner *self)
{
    static const bool may_matter[UCHAR_MAX + 1] = {
        ['\n'] = true, ['\r'] = true, ['"'] = true, ['\''] = true,
        ['/'] = true,  ['.'] = true,  ['D'] = true, ['T'] = true
    };
    const char *p = self->p;
    for (; p < self->end; p++) {
        if (!may_matter[(unsigned char)*p])
            continue;
        if (*p == '.' ? p + 1 < self->end && (p[1] | 0x20) == 'i'
                      : (*p != 'D' && *p != 'T') || (p - self->p >= 2 && p[-1] == '_' && p[-2] == '_'))
            break;
    }
    bool ends_line = p == self->end || *p == '\n' || *p == '\r';
    while (!ends_line && p > self->p && (is_word_char(p[-1]) || p[-1] == '.'))
        p--;
    self->p = p;
}

static void read_line(struct scanner *self)
{
    const char *line = self->p;
    self->in_directive = false;
    self->previous = self->macro = self->parameters = offcut_span_of("");
    if (accept(self, "#") || accept(self, "%:"))
        read_directive(self);
    while (self->p < self->end && *self->p != '\n' && *self->p != '\r') {
        if (!self->in_directive && !(self->p > line && self->p[-1] == '.'))
            skip_plain_code(self);
        if (self->p == self->end || *self->p == '\n' || *self->p == '\r')
            break;
        const char *before = self->p;
        self->out->has_absolute_path |= self->in_directive && (at(self, "\"/") || at(self, "</"));
        if (is_word_char(*before))
            read_identifier(self, before > line && before[-1] == '.');
        else if (*before == '"' || *before == '\'')
            skip_literal(self);
        else if (*before == '/')
            skip_space(self);
        self->p += self->p == before;
    }
}

/* Joins lines that end in a backslash. Leaves *out empty if there are none. */
static void splice_lines(struct offcut_span text, struct offcut_buf *out)
{
    const char *done = text.data, *end = text.data + text.size;
    for (const char *p = done; (p = memchr(p, '\\', (size_t)(end - p))); p++) {
        const char *after = p + 1;
        while (after < end && (*after == ' ' || *after == '\t' || *after == '\r'))
            after++;
        if (after < end && *after == '\n') {
            offcut_buf_add_span(out, offcut_span_between(done, p));
            done = after + 1;
        }
    }
    if (done > text.data)
        offcut_buf_add_span(out, offcut_span_between(done, end));
}

void offcut_scan_source(struct offcut_span text, const struct offcut_set *wrappers, struct offcut_scan *out)
{
    struct offcut_buf spliced = { 0 };
    text = offcut_span_skip_bom(text);
    splice_lines(text, &spliced);
    if (spliced.size)
        text = offcut_buf_span(&spliced);
    struct scanner self = { .p = text.data, .end = text.data + text.size, .wrappers = wrappers, .out = out };
    while (self.p < self.end) {
        read_line(&self);
        self.p += self.p < self.end;
    }
    if (spliced.failed || out->headers.failed || out->wrappers.failed)
        out->untrackable = "a file too large for memory";
    offcut_buf_free(&spliced);
}

struct offcut_scan offcut_scan_in(struct offcut_arena *arena)
{
    const struct offcut_strv empty = { .arena = arena };
    return (struct offcut_scan){ .headers = empty, .wrappers = empty, .guesses = empty, .aliases = empty };
}
