/* Reading stops at the first thing that is not plainly an #include, a #define or #undef, a conditional,
 * "#pragma once" or the start of an include guard. Conditions are left to the compiler, so no header under
 * one is followed. Headers are looked for only in the project's folders; any other counts by its name. */
#include "driver/clang/preamble/opening.h"

#include "base/file.h"
#include "base/option.h"
#include "cache/inputs/depfile.h"

#include <ctype.h>
#include <stdlib.h>

enum { DEEPEST = 4, FIRST_CLANG_TO_KEEP_SPELLINGS = 17 };
enum { QUOTE_DIR = 1, ANGLE_DIR, SYSTEM_DIR };

struct opening_reader {
    struct offcut_arena *arena;
    struct offcut_strv quote_dirs, angle_dirs; /* each with its slash */
    struct offcut_strv first_spellings;        /* see `keeps_spellings` */
    const struct offcut_directive *last;
    size_t directives;
    struct offcut_opening *out;
};

struct opening_cursor {
    const char *at, *end;
    unsigned line;
};

static bool is_same_file(const struct offcut_stamp *a, const struct offcut_stamp *b)
{
    return a->inode && a->device == b->device && a->inode == b->inode;
}

static const char *find_same_folder(const struct offcut_strv *dirs, const char *dir)
{
    struct offcut_stamp wanted = offcut_stamp_at(dir);
    for (size_t i = 0; i < dirs->count; i++) {
        struct offcut_stamp stamp = offcut_stamp_at(dirs->items[i]);
        if (is_same_file(&wanted, &stamp))
            return dirs->items[i];
    }
    return NULL;
}

/* clang drops a project's folder that is a system folder too. */
static void read_search_dirs(struct opening_reader *self, const struct offcut_cc1 *cc1, bool keeps_spellings)
{
    static const struct offcut_option options[] = {
        { "-I", OFFCUT_JOINED | OFFCUT_SEPARATE, ANGLE_DIR, 0 },
        { "-iquote", OFFCUT_JOINED | OFFCUT_SEPARATE, QUOTE_DIR, 0 },
        { "-isystem", OFFCUT_JOINED | OFFCUT_SEPARATE, SYSTEM_DIR, 0 },
    };
    for (size_t i = 1; i < cc1->front_end.count;) {
        struct offcut_option_match found =
            offcut_option_match(options, OFFCUT_COUNT(options), cc1->front_end.items + i);
        i += found.word_count;
        if (!found.option->meaning || !*found.value)
            continue;
        const char *dir = offcut_arena_printf(self->arena, "%s%s", found.value,
                                              found.value[strlen(found.value) - 1] == '/' ? "" : "/");
        if (!keeps_spellings)
            offcut_strv_add(&self->first_spellings, dir);
        if (found.option->meaning == QUOTE_DIR)
            offcut_strv_add(&self->quote_dirs, dir);
        else if (found.option->meaning == ANGLE_DIR && !find_same_folder(&cc1->inputs.system_dirs.list, dir))
            offcut_strv_add(&self->angle_dirs, dir);
    }
}

static const char *folder_of(const struct opening_reader *self, const char *path)
{
    int size = (int)(offcut_path_name(path) - path);
    const char *dir = size ? offcut_arena_printf(self->arena, "%.*s", size, path) : "./";
    const char *first = find_same_folder(&self->first_spellings, dir);
    return first ? first : dir;
}

static const char *find_in(const struct opening_reader *self, char *const *dirs, size_t count,
                           const char *name)
{
    for (size_t i = 0; i < count; i++) {
        const char *path = offcut_arena_printf(self->arena, "%s%s", dirs[i], name);
        if (offcut_file_is_regular(path))
            return path;
    }
    return NULL;
}

/* `beside` is the includer's folder, or NULL for <name>. */
static const char *find(const struct opening_reader *self, const char *beside, const char *name)
{
    if (*name == '/')
        return name;
    const char *path = beside ? offcut_arena_printf(self->arena, "%s%s", beside, name) : "";
    if (offcut_file_is_regular(path))
        return path;
    path = beside ? find_in(self, self->quote_dirs.items, self->quote_dirs.count, name) : NULL;
    return path ? path : find_in(self, self->angle_dirs.items, self->angle_dirs.count, name);
}

static struct offcut_span rest_of(const struct opening_cursor *in)
{
    return offcut_span_between(in->at, in->end);
}

/* A backslash at the end of a line could move the end of a comment, and a lone CR is a line end to clang. */
static bool is_plain(struct offcut_span text)
{
    for (size_t i = 0; i < text.size; i++) {
        size_t next = i + 1;
        if (text.data[i] == '\r' && next < text.size && text.data[next] != '\n')
            return false;
        while (text.data[i] == '\\' && next < text.size && strchr(" \t\r", text.data[next]))
            next++;
        if (text.data[i] == '\\' && (next == text.size || text.data[next] == '\n'))
            return false;
    }
    return true;
}

/* Skips blanks, line ends and comments. */
static bool skip_space(struct opening_cursor *in)
{
    const char *begin = in->at;
    while (in->at < in->end) {
        struct offcut_span rest = rest_of(in);
        if (isspace((unsigned char)*in->at)) {
            in->at++;
        } else if (offcut_span_starts(rest, "//")) {
            const char *close = memchr(rest.data, '\n', rest.size);
            in->at = close ? close : in->end;
        } else if (offcut_span_starts(rest, "/*")) {
            const char *close = offcut_span_find(offcut_span_between(in->at + 2, in->end), "*/");
            if (!close)
                return false;
            in->at = close + 2;
        } else {
            break;
        }
    }
    for (const char *c = begin; c < in->at; c++)
        in->line += *c == '\n';
    return is_plain(offcut_span_between(begin, in->at));
}

/* Gives what follows the '#'. */
static bool next_directive(struct opening_cursor *in, struct opening_cursor *out)
{
    if (!in->at || !skip_space(in) || in->at == in->end || *in->at != '#')
        return false;
    const char *newline = memchr(in->at, '\n', (size_t)(in->end - in->at));
    *out = (struct opening_cursor){ in->at + 1, newline ? newline : in->end, in->line };
    in->at = out->end;
    return is_plain(rest_of(out)) && !memchr(out->at, '\0', (size_t)(out->end - out->at));
}

static bool is_word_char(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || (unsigned char)c > 127;
}

static struct offcut_span take_word(struct opening_cursor *in)
{
    const char *begin = skip_space(in) ? in->at : in->end;
    for (in->at = begin; in->at < in->end && is_word_char(*in->at);)
        in->at++;
    return offcut_span_between(begin, in->at);
}

static bool take_sign(struct opening_cursor *in, const char *sign)
{
    bool found = skip_space(in) && offcut_span_starts(rest_of(in), sign);
    in->at += found;
    return found;
}

static bool is_done(struct opening_cursor *in)
{
    return skip_space(in) && in->at == in->end;
}

/* A comment that a #define leaves open would go on in the next line. */
static bool is_one_line(struct opening_cursor definition)
{
    for (const char *open; (open = offcut_span_find(rest_of(&definition), "/*"));) {
        const char *close = offcut_span_find(offcut_span_between(open + 2, definition.end), "*/");
        if (!close)
            return false;
        definition.at = close + 1;
    }
    return true;
}

/* After "ifndef" or "if". */
static const char *read_guard(const struct opening_reader *self, struct opening_cursor *file,
                              struct opening_cursor *test, bool is_spelt_out)
{
    if (is_spelt_out && !(take_sign(test, "!") && offcut_span_is(take_word(test), "defined")))
        return NULL;
    bool has_parentheses = is_spelt_out && take_sign(test, "(");
    struct offcut_span name = take_word(test);
    struct opening_cursor definition;
    if (!name.size || (has_parentheses && !take_sign(test, ")")) || !is_done(test) ||
        !next_directive(file, &definition) || !offcut_span_is(take_word(&definition), "define") ||
        !offcut_span_equal(take_word(&definition), name) || !is_one_line(definition))
        return NULL;
    return offcut_arena_printf(self->arena, "%.*s", (int)name.size, name.data);
}

static struct offcut_directive *new_directive(struct opening_reader *self,
                                              const struct offcut_open_file *file, unsigned line)
{
    struct offcut_directive *directive = self->directives++ < OFFCUT_MOST_DIRECTIVES
                                             ? offcut_arena_new(self->arena, 1, sizeof *directive)
                                             : NULL;
    if (directive)
        *directive = (struct offcut_directive){ self->last, self->last ? self->last->count + 1 : 1, file,
                                                .line = line };
    return directive;
}

static bool is_same_path(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* A header that lies beside its includer is named from where the includer is named. */
static bool read_include(struct opening_reader *self, struct opening_cursor *in, struct offcut_directive *out)
{
    bool is_quoted = take_sign(in, "\"");
    const char *close = is_quoted || take_sign(in, "<")
                            ? memchr(in->at, is_quoted ? '"' : '>', (size_t)(in->end - in->at))
                            : NULL;
    if (!close || close == in->at)
        return false;
    const char *name = offcut_arena_printf(self->arena, "%.*s", (int)(close - in->at), in->at);
    const char *beside = is_quoted ? folder_of(self, out->file->path) : NULL;
    const struct offcut_directive *includer = out->file->included_by;
    in->at = close + 1;
    out->path = find(self, beside, name);
    if (beside && includer && *name != '/' &&
        is_same_path(out->path, offcut_arena_printf(self->arena, "%s%s", beside, name))) {
        is_quoted = includer->text[strlen(includer->text) - 1] == '"';
        name = offcut_arena_printf(self->arena, "%.*s%s",
                                   (int)(offcut_path_name(includer->name) - includer->name), includer->name,
                                   name);
    }
    char *real = out->path ? realpath(out->path, NULL) : NULL;
    out->real_path = real ? offcut_arena_printf(self->arena, "%s", real) : NULL;
    free(real);
    out->name = name;
    out->text = offcut_arena_printf(self->arena, is_quoted ? "#include \"%s\"" : "#include <%s>", name);
    return is_done(in) && !strpbrk(name, "\">\\") && !(out->path && strstr(out->path, "//")) &&
           is_same_path(out->path, find(self, is_quoted ? self->out->folder : NULL, name));
}

static bool was_opened(const struct opening_reader *self, const struct offcut_directive *directive,
                       const struct offcut_stamp *stamp)
{
    for (size_t i = 1; i < self->out->count; i++) {
        const char *path = self->out->ends[i]->path;
        struct offcut_stamp other = offcut_stamp_at(path ? path : "");
        if (is_same_file(stamp, &other))
            return true;
    }
    for (; directive; directive = directive->file->included_by)
        if (is_same_file(stamp, &directive->file->stamp))
            return true;
    return false;
}

static bool read_file(struct opening_reader *self, struct offcut_open_file *file, unsigned depth);

static void follow(struct opening_reader *self, const struct offcut_directive *directive, unsigned depth)
{
    struct offcut_open_file *header = offcut_arena_new(self->arena, 1, sizeof *header);
    if (header && directive->path && depth < DEEPEST) {
        *header = (struct offcut_open_file){ directive->path, offcut_stamp_at(directive->path),
                                             .included_by = directive };
        if (!was_opened(self, directive, &header->stamp))
            (void)read_file(self, header, depth + 1);
    }
    self->out->ends[self->out->count++] = directive;
}

static bool is_among(struct offcut_span word, const char *const *words)
{
    while (*words && !offcut_span_is(word, *words))
        words++;
    return *words;
}

/* The directive will be carried out in another file. */
static bool can_move(struct opening_cursor line)
{
    static const char *const words[] = { "__has_include", "__INCLUDE_LEVEL__", "__LINE__", "__COUNTER__" };
    for (size_t i = 0; i < OFFCUT_COUNT(words); i++)
        if (offcut_span_find(rest_of(&line), words[i]))
            return false;
    return is_one_line(line);
}

/* `nesting` counts the open #if blocks. */
static bool read_directive(struct opening_reader *self, const struct offcut_open_file *file,
                           struct opening_cursor line, unsigned *nesting, unsigned depth)
{
    struct offcut_span whole = rest_of(&line), word = take_word(&line);
    struct offcut_directive *directive = new_directive(self, file, line.line);
    if (!directive)
        return false;
    bool opens = is_among(word, OFFCUT_NAMES("if", "ifdef", "ifndef"));
    directive->is_conditional = *nesting += opens;
    if (offcut_span_is(word, "include")) {
        if (!read_include(self, &line, directive))
            return false;
        if (!*nesting)
            follow(self, directive, depth);
    } else if (offcut_span_is(word, "define")
                   ? is_one_line(line)
                   : can_move(line) &&
                         (opens || offcut_span_is(word, "undef") ||
                          (*nesting && is_among(word, OFFCUT_NAMES("elif", "else", "endif"))))) {
        directive->text = offcut_arena_printf(self->arena, "#%.*s", (int)whole.size, whole.data);
        if (offcut_span_is(word, "endif") && --*nesting == 0)
            self->out->ends[self->out->count++] = directive;
    } else {
        return false;
    }
    self->last = directive;
    return true;
}

static bool read_file(struct opening_reader *self, struct offcut_open_file *file, unsigned depth)
{
    struct offcut_buf bytes = { .arena = self->arena };
    struct offcut_error ignored;
    if (!offcut_file_read(file->path, &bytes, &ignored))
        return false;
    struct offcut_span text = offcut_span_skip_bom(offcut_buf_span(&bytes));
    struct opening_cursor in = { text.data, text.data + text.size, 1 }, line;
    unsigned nesting = 0;
    for (bool is_first = true; next_directive(&in, &line);) {
        struct opening_cursor words = line, after = in;
        struct offcut_span word = take_word(&words);
        if (offcut_span_is(word, "pragma") && offcut_span_is(take_word(&words), "once") && is_done(&words))
            continue;
        if (is_first && is_among(word, OFFCUT_NAMES("ifndef", "if")) &&
            (file->guard = read_guard(self, &after, &words, offcut_span_is(word, "if"))))
            in = after;
        else if (!read_directive(self, file, line, &nesting, depth))
            break;
        is_first = false;
    }
    offcut_buf_free(&bytes);
    return true;
}

bool offcut_opening_read(struct offcut_arena *arena, const struct offcut_cc1 *cc1, unsigned clang_release,
                         struct offcut_opening *out)
{
    const struct offcut_strv empty = { .arena = arena };
    struct opening_reader self = { arena, empty, empty, empty, .out = out };
    struct offcut_open_file *source = offcut_arena_new(arena, 1, sizeof *source);
    if (!source)
        return false;
    *source = (struct offcut_open_file){ cc1->source, .stamp = offcut_stamp_at(cc1->source) };
    bool keeps_spellings = clang_release >= FIRST_CLANG_TO_KEEP_SPELLINGS;
    read_search_dirs(&self, cc1, keeps_spellings);
    *out = (struct offcut_opening){ source, folder_of(&self, cc1->source), keeps_spellings, .count = 1 };
    if (!keeps_spellings)
        offcut_strv_add(&self.first_spellings, out->folder);
    return read_file(&self, source, 0) && !arena->failed;
}

const struct offcut_directive *offcut_directive_at(const struct offcut_directive *end, size_t count)
{
    while (end->count > count)
        end = end->previous;
    return end;
}

void offcut_directives_write(const struct offcut_directive *end, struct offcut_buf *out)
{
    offcut_buf_add_char(out, '\n');
    for (size_t i = 1; end && i <= end->count; i++)
        offcut_buf_printf(out, "%s\n", offcut_directive_at(end, i)->text);
}

bool offcut_directive_names(const struct offcut_directive *directive, const char *path)
{
    if (directive->path || !directive->name)
        return directive->path && strcmp(offcut_depfile_spelling(directive->path), path) == 0;
    size_t size = strlen(path), name_size = strlen(directive->name);
    return size > name_size && path[size - name_size - 1] == '/' &&
           strcmp(path + size - name_size, directive->name) == 0;
}
