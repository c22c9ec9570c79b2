/* A path gets into code as a string. Not finding that string in the front end's output proves nothing, for a
 * constant expression may have taken its length or its hash. So each use of __FILE__ counts as folded, except
 * in three places where no constant expression can get at it:
 *
 *   report(__FILE__)    if that is a printf, or is void, takes a char pointer there, and is not constexpr
 *   return __FILE__;    from a function that returns a char pointer, and is not constexpr
 *   cerr << __FILE__
 *
 * __builtin_FILE() and its kin can stand for the place of any caller. They are their own place only as the
 * argument of such a void function, as in glibc's assert. In source_location::current they count once that is
 * used.
 *
 * clang's __PRETTY_FUNCTION__ has the path and the position of each lambda in it. It passes only on its way
 * to an assertion or a printf, which no optimiser looks into, so that the output has the string whole. */
#include "cache/inputs/reach.h"

#include "split/cuda/lex.h"

enum { DEEPEST = 256 };

struct bracket {
    /* Of a parenthesis. */
    struct offcut_span callee; /* empty if no word stands before it */
    bool declares;             /* its callee is being declared */
    unsigned argument;
    bool has_word, has_char, has_pointer, has_other_type; /* in the present parameter */

    /* Of a brace. */
    bool may_fold, returns_text;
};

enum passed_kind { PATH, OWN_FILE, OWN_LINE };

/* An argument whose callee is judged once all declarations are known. */
struct passed {
    enum passed_kind kind;
    struct offcut_span callee, text; /* the literal, or the file as its line marker has it */
    unsigned argument;
};

struct reach_reader {
    struct offcut_reach *out;
    struct offcut_arena *arena;
    struct offcut_cuda_lexer lexer;
    struct offcut_cuda_token previous, before_previous;
    struct bracket open[DEEPEST]; /* the first stands for the file */
    size_t depth, parentheses;
    bool closed_may_fold;

    /* Of the statement so far. */
    bool is_constexpr, may_fold, has_char, streams;

    struct offcut_set procedures, foldable; /* names; in the second also "NAME PARAMETER" */
    struct offcut_buf passed;
    bool defines_current, uses_current;
};

static bool is_word_among(struct offcut_cuda_token token, const char *const *words)
{
    while (*words && !offcut_cuda_is_word(token, *words))
        words++;
    return *words;
}

static bool is_printf(struct offcut_span name)
{
    size_t size = strlen("printf");
    return name.size >= size && memcmp(name.data + name.size - size, "printf", size) == 0;
}

/* Adds the roots that the text names. */
static bool find_roots(const struct offcut_roots *roots, struct offcut_span text, struct offcut_set *found)
{
    bool any = false;
    for (size_t i = 0; memchr(text.data, '/', text.size) && i < roots->dirs.list.count; i++) {
        if (offcut_span_find(text, roots->dirs.list.items[i])) {
            any = true;
            offcut_set_add(found, offcut_span_of(roots->dirs.list.items[i]));
        }
    }
    return any;
}

static const char *path_in(struct reach_reader *self, struct offcut_span marker_file)
{
    struct offcut_buf path = { .arena = self->arena };
    if (marker_file.size)
        offcut_marker_add_path(&(struct offcut_marker){ .file = marker_file }, &path);
    self->out->is_unknown |= !path.size;
    return offcut_buf_text(&path);
}

/* Whether the present token, with that many after it, is a whole argument of a named function. */
static bool is_argument(const struct reach_reader *self, unsigned more_tokens)
{
    struct offcut_cuda_lexer ahead = self->lexer;
    struct offcut_cuda_token next = offcut_cuda_next(&ahead);
    for (; more_tokens > 0; more_tokens--)
        next = offcut_cuda_next(&ahead);
    return self->open[self->depth].callee.size &&
           (offcut_cuda_is_sign(self->previous, '(') || offcut_cuda_is_sign(self->previous, ',')) &&
           (offcut_cuda_is_sign(next, ')') || offcut_cuda_is_sign(next, ','));
}

static void pass(struct reach_reader *self, enum passed_kind kind, struct offcut_span text)
{
    const struct bracket *call = &self->open[self->depth];
    const struct passed passed = { kind, call->callee, text, call->argument };
    offcut_buf_add(&self->passed, &passed, sizeof passed);
}

static void take_path(struct reach_reader *self, struct offcut_span literal)
{
    struct offcut_cuda_lexer ahead = self->lexer;
    struct offcut_cuda_token next = offcut_cuda_next(&ahead), previous = self->previous;
    const struct bracket *inner = &self->open[self->depth];
    bool is_returned = offcut_cuda_is_word(previous, "return") && offcut_cuda_is_sign(next, ';') &&
                       inner->returns_text && !inner->may_fold;
    bool is_printed = self->streams && !self->parentheses && offcut_span_is(previous.text, "<<") &&
                      (offcut_span_is(next.text, "<<") || offcut_cuda_is_sign(next, ';'));
    if (is_argument(self, 0))
        pass(self, PATH, literal);
    else if (!is_printed && !is_returned)
        (void)find_roots(self->out->roots, literal, &self->out->folded);
}

static void take_builtin(struct reach_reader *self, struct offcut_cuda_token token)
{
    bool is_file = offcut_cuda_is_word(token, "__builtin_FILE");
    if ((is_file || offcut_cuda_is_word(token, "__builtin_LINE")) && is_argument(self, strlen("()")))
        pass(self, is_file ? OWN_FILE : OWN_LINE, self->lexer.place.file);
    else if (offcut_span_is(self->open[self->depth].callee, "current"))
        self->defines_current = true;
    else
        self->out->is_unknown = true;
}

static void take_word(struct reach_reader *self, struct offcut_cuda_token token)
{
    static const char *const builtins[] = { "__builtin_FILE", "__builtin_LINE", "__builtin_COLUMN",
                                            "__builtin_source_location", NULL };
    static const char *const function_names[] = { "__PRETTY_FUNCTION__", "__FUNCSIG__", "__builtin_FUNCSIG",
                                                  NULL };
    static const char *const constant[] = { "constexpr", "consteval", NULL };
    static const char *const deduced[] = { "auto", "decltype", NULL };
    static const char *const streams[] = { "cout", "cerr", "clog", NULL };
    struct bracket *inner = &self->open[self->depth];
    if (is_word_among(token, constant) && !offcut_cuda_is_word(self->previous, "if"))
        self->is_constexpr = self->may_fold = true;
    self->may_fold |= is_word_among(token, deduced);
    self->streams |= is_word_among(token, streams);
    self->has_char |= !self->parentheses && offcut_cuda_is_word(token, "char");
    inner->has_word = true;
    inner->has_char |= offcut_cuda_is_word(token, "char");
    self->uses_current |=
        offcut_cuda_is_word(token, "current") &&
        (offcut_cuda_is_sign(self->previous, ':') || offcut_cuda_is_sign(self->previous, '.'));
    self->out->uses_typeid |= offcut_cuda_is_word(token, "typeid") && !self->lexer.in_system_file;
    if (is_word_among(token, builtins))
        take_builtin(self, token);
    if (self->out->names_lambdas_by_position && is_word_among(token, function_names))
        self->out->is_unknown |=
            !is_argument(self, 0) || !(is_printf(inner->callee) || offcut_span_find(inner->callee, "assert"));
}

/* OpenMP names an offloaded region after its file and line, and its "error" prints them. */
static void take_directive(struct reach_reader *self, struct offcut_span line)
{
    struct offcut_reach *out = self->out;
    if (find_roots(out->roots, line, &out->dirs))
        (void)find_roots(out->roots, line, &out->folded);
    out->is_unknown |= offcut_span_find(line, "omp target") || offcut_span_find(line, "omp error");
    out->enables_warnings |= !self->lexer.in_system_file && (offcut_span_find(line, "diagnostic error") ||
                                                             offcut_span_find(line, "diagnostic warning"));
}

static void open_bracket(struct reach_reader *self, char sign)
{
    const struct bracket *outer = &self->open[self->depth];
    struct bracket *opened = &self->open[++self->depth];
    /* A body may follow the braces of a requires clause. */
    bool follows_foldable = offcut_cuda_is_sign(self->previous, '}') && self->closed_may_fold;
    *opened = (struct bracket){ .may_fold = outer->may_fold || self->may_fold || follows_foldable,
                                .returns_text = outer->returns_text || self->has_char };
    self->parentheses += sign == '(';
    if (sign != '(' || self->previous.kind != OFFCUT_CUDA_WORD)
        return;
    opened->callee = self->previous.text;
    opened->declares = offcut_cuda_is_word(self->before_previous, "void") ||
                       (is_printf(opened->callee) && offcut_cuda_is_word(self->before_previous, "int"));
    if (self->is_constexpr || opened->declares)
        offcut_set_add(self->is_constexpr ? &self->foldable : &self->procedures, opened->callee);
}

static struct offcut_span parameter_name(const struct reach_reader *self, struct offcut_span callee,
                                         unsigned number, struct offcut_buf *out)
{
    *out = (struct offcut_buf){ .arena = self->arena };
    offcut_buf_printf(out, "%.*s %u", (int)callee.size, callee.data, number);
    return offcut_buf_span(out);
}

/* A class could convert a string at compile time, and a reference deduce its length. */
static void end_argument(struct reach_reader *self, struct bracket *call)
{
    struct offcut_buf name = { 0 };
    if (call->declares && !offcut_cuda_is_sign(self->previous, '.') &&
        !offcut_cuda_is_sign(self->previous, '(') &&
        (!call->has_char || !call->has_pointer || call->has_other_type))
        offcut_set_add(&self->foldable, parameter_name(self, call->callee, call->argument, &name));
    offcut_buf_free(&name);
    call->has_word = call->has_char = call->has_pointer = call->has_other_type = false;
    call->argument++;
}

static void take_sign(struct reach_reader *self, char sign)
{
    struct bracket *inner = &self->open[self->depth];
    inner->has_pointer |= sign == '*';
    inner->has_other_type |= sign == '&' || sign == '<';
    /* A pack takes any later argument. And any overload with a reference to an array may be the one that is
     * called. */
    if (sign == '.' && inner->declares && inner->has_word)
        offcut_set_add(&self->foldable, inner->callee);
    if (sign == '&' && offcut_cuda_is_sign(self->previous, '(') && self->depth > 0 && inner[-1].callee.size)
        offcut_set_add(&self->foldable, inner[-1].callee);
    if (sign == ',' || sign == ')')
        end_argument(self, inner);
    if (strchr("([{", sign) && !(self->out->is_unknown |= self->depth + 1 == DEEPEST)) {
        open_bracket(self, sign);
    } else if (strchr(")]}", sign) && !(self->out->is_unknown |= self->depth == 0)) {
        self->depth--;
        self->parentheses -= sign == ')' && self->parentheses;
        self->closed_may_fold = inner->may_fold;
        self->may_fold |= sign == ']'; /* A lambda may follow. */
    }
    if (strchr(";{}", sign) && !self->parentheses)
        self->is_constexpr = self->may_fold = self->has_char = self->streams = false;
}

static void judge(struct reach_reader *self, const struct passed *passed)
{
    struct offcut_reach *out = self->out;
    struct offcut_buf name;
    bool is_procedure = offcut_set_has(&self->procedures, passed->callee);
    bool may_fold =
        !is_procedure || offcut_set_has(&self->foldable, passed->callee) ||
        offcut_set_has(&self->foldable, parameter_name(self, passed->callee, passed->argument, &name));
    struct offcut_span text =
        passed->kind == PATH ? passed->text : offcut_span_of(path_in(self, passed->text));
    out->is_unknown |= passed->kind != PATH && !is_procedure;
    if (passed->kind == OWN_LINE)
        offcut_set_add(&out->line_files, text);
    else if (find_roots(out->roots, text, &out->dirs) && may_fold)
        (void)find_roots(out->roots, text, &out->folded);
}

static void read_tokens(struct reach_reader *self, struct offcut_span text)
{
    struct offcut_reach *out = self->out;
    struct offcut_cuda_lexer *lexer = &self->lexer;
    const char *mark = offcut_span_find(text, OFFCUT_LINE_MARK);
    for (struct offcut_cuda_token token; (token = offcut_cuda_next(lexer)).kind != OFFCUT_CUDA_END;) {
        if (mark && mark < lexer->at) {
            offcut_set_add(&out->line_files, offcut_span_of(path_in(self, lexer->place.file)));
            mark = offcut_span_find(offcut_span_between(lexer->at, lexer->end), OFFCUT_LINE_MARK);
        }
        if (token.kind == OFFCUT_CUDA_DIRECTIVE)
            take_directive(self, token.text);
        if (token.kind == OFFCUT_CUDA_DIRECTIVE || offcut_cuda_is_word(token, "__extension__"))
            continue;
        if (token.kind == OFFCUT_CUDA_WORD)
            take_word(self, token);
        else if (token.kind == OFFCUT_CUDA_SIGN && token.text.size == 1)
            take_sign(self, *token.text.data);
        else if (token.kind == OFFCUT_CUDA_LITERAL && find_roots(out->roots, token.text, &out->dirs))
            take_path(self, token.text);
        self->before_previous = self->previous;
        self->previous = token;
    }
}

void offcut_reach_read(struct offcut_reach *out, struct offcut_span text)
{
    struct offcut_arena *arena = out->roots->dirs.list.arena;
    struct reach_reader self = { out,
                                 arena,
                                 offcut_cuda_lexer_of(text),
                                 .procedures.list.arena = arena,
                                 .foldable.list.arena = arena,
                                 .passed.arena = arena };
    out->dirs.list.arena = out->folded.list.arena = out->line_files.list.arena = arena;
    /* A pragma may be printed with its macros as they are. */
    out->uses_clock |= offcut_span_find(text, OFFCUT_CLOCK_MARK) || offcut_span_find(text, "__DATE__") ||
                       offcut_span_find(text, "__TIME__");
    read_tokens(&self, text);
    struct passed passed;
    for (size_t at = 0; at < self.passed.size; at += sizeof passed) {
        memcpy(&passed, self.passed.data + at, sizeof passed);
        judge(&self, &passed);
    }
    out->is_unknown |= self.lexer.obstacle || (self.defines_current && self.uses_current) || arena->failed;
    offcut_set_free(&self.procedures);
    offcut_set_free(&self.foldable);
}
