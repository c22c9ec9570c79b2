/* A path gets into code as a string: from __FILE__, or in the name of a lambda. Not finding that string in
 * the front end's output proves nothing, for a constant expression may have taken its length or its hash. So
 * each use counts, except in three places where no constant expression can get at it:
 *
 *   report(__FILE__)    if "void report(" is declared, takes no reference, and is nowhere constexpr; or is a
 * printf return __FILE__;    from a function that is not constexpr, is no lambda, and spells out its type
 *   cerr << __FILE__
 */
#include "cache/inputs/reach.h"

#include "split/cuda/lex.h"

enum { DEEPEST = 256 };

struct bracket {
    struct offcut_span callee; /* of a parenthesis; empty if no word stands before it */
    bool declares;             /* its callee is being declared */
    bool may_fold;             /* of a brace: a constant expression may run what is in it */
};

struct reach_reader {
    struct offcut_reach *out;
    struct offcut_cuda_lexer lexer;
    struct offcut_cuda_token previous, before_previous;
    struct bracket open[DEEPEST]; /* the first stands for the file */
    size_t depth, parentheses;
    bool closed_may_fold;

    /* Of the statement so far. */
    bool is_constexpr, may_fold, streams;

    struct offcut_set procedures, foldable; /* names */
    bool has_consteval;                     /* outside system headers, where it could convert an argument */
    struct offcut_strv callees, arguments;  /* the calls that were given a path */
};

static bool is_word_among(struct offcut_cuda_token token, const char *const *words)
{
    while (*words && !offcut_cuda_is_word(token, *words))
        words++;
    return *words;
}

static bool has_root(const struct offcut_roots *roots, struct offcut_span literal, struct offcut_set *found)
{
    bool any = false;
    for (size_t i = 0; memchr(literal.data, '/', literal.size) && i < roots->dirs.list.count; i++) {
        if (offcut_span_find(literal, roots->dirs.list.items[i])) {
            any = true;
            offcut_set_add(found, offcut_span_of(roots->dirs.list.items[i]));
        }
    }
    return any;
}

static bool is_function_name(struct offcut_span token)
{
    return offcut_span_is(token, "__PRETTY_FUNCTION__") || offcut_span_is(token, "__FUNCSIG__") ||
           offcut_span_is(token, "__builtin_FUNCSIG");
}

static void count_use(struct offcut_reach *out, struct offcut_span token)
{
    out->is_unknown |= is_function_name(token);
    (void)has_root(out->roots, token, &out->folded);
}

static void take_use(struct reach_reader *self, struct offcut_cuda_token token)
{
    struct offcut_cuda_lexer ahead = self->lexer;
    struct offcut_cuda_token next = offcut_cuda_next(&ahead), previous = self->previous;
    const struct bracket *inner = &self->open[self->depth];
    bool is_argument = (offcut_cuda_is_sign(previous, '(') || offcut_cuda_is_sign(previous, ',')) &&
                       (offcut_cuda_is_sign(next, ')') || offcut_cuda_is_sign(next, ','));
    bool is_returned = offcut_cuda_is_word(previous, "return") && offcut_cuda_is_sign(next, ';');
    bool is_printed = self->streams && !self->parentheses && offcut_span_is(previous.text, "<<") &&
                      (offcut_span_is(next.text, "<<") || offcut_cuda_is_sign(next, ';'));
    if (is_argument && inner->callee.size) {
        offcut_strv_add_span(&self->callees, inner->callee);
        offcut_strv_add_span(&self->arguments, token.text);
    } else if (!is_printed && !(is_returned && !inner->may_fold)) {
        count_use(self->out, token.text);
    }
}

static void note_line(struct reach_reader *self)
{
    struct offcut_buf path = { .arena = self->callees.arena };
    if (self->lexer.place.file.size)
        offcut_marker_add_path(&self->lexer.place, &path);
    self->out->is_unknown |= !path.size;
    offcut_set_add(&self->out->line_files, offcut_buf_span(&path));
    offcut_buf_free(&path);
}

static void take_word(struct reach_reader *self, struct offcut_cuda_token token)
{
    static const char *const positions[] = { "__builtin_FILE", "__builtin_LINE", "__builtin_COLUMN",
                                             "__builtin_source_location", NULL };
    static const char *const deduced[] = { "auto", "decltype", NULL };
    static const char *const streams[] = { "cout", "cerr", "clog", NULL };
    bool is_consteval = offcut_cuda_is_word(token, "consteval");
    if ((is_consteval || offcut_cuda_is_word(token, "constexpr")) &&
        !offcut_cuda_is_word(self->previous, "if"))
        self->is_constexpr = self->may_fold = true;
    self->has_consteval |= is_consteval && !self->lexer.in_system_file;
    self->may_fold |= is_word_among(token, deduced);
    self->streams |= is_word_among(token, streams);
    self->out->is_unknown |= is_word_among(token, positions);
    if (self->out->names_lambdas_by_position && is_function_name(token.text))
        take_use(self, token);
}

static void end_statement(struct reach_reader *self)
{
    if (!self->parentheses)
        self->is_constexpr = self->may_fold = self->streams = false;
}

static void open_parenthesis(struct reach_reader *self, struct bracket *out)
{
    struct offcut_span name = self->previous.text;
    self->parentheses++;
    if (self->previous.kind != OFFCUT_CUDA_WORD)
        return;
    bool prints = name.size >= strlen("printf") &&
                  memcmp(name.data + name.size - strlen("printf"), "printf", strlen("printf")) == 0;
    out->callee = name;
    out->declares = offcut_cuda_is_word(self->before_previous, "void") ||
                    (prints && offcut_cuda_is_word(self->before_previous, "int"));
    if (self->is_constexpr || out->declares)
        offcut_set_add(self->is_constexpr ? &self->foldable : &self->procedures, name);
}

/* Square brackets and braces hide the call that they are in. A body may follow the braces of a requires
 * clause. */
static void take_sign(struct reach_reader *self, char sign)
{
    struct bracket *inner = &self->open[self->depth];
    if (strchr("([{", sign)) {
        if ((self->out->is_unknown |= self->depth + 1 == DEEPEST))
            return;
        struct bracket *opened = &self->open[++self->depth];
        *opened = (struct bracket){ .may_fold =
                                        inner->may_fold || self->may_fold ||
                                        (offcut_cuda_is_sign(self->previous, '}') && self->closed_may_fold) };
        if (sign == '(')
            open_parenthesis(self, opened);
    } else if (strchr(")]}", sign)) {
        if ((self->out->is_unknown |= self->depth == 0))
            return;
        self->depth--;
        self->parentheses -= sign == ')' && self->parentheses;
        self->closed_may_fold = inner->may_fold;
        self->may_fold |= sign == ']';
    } else if (sign == '&' && inner->declares) {
        offcut_set_add(&self->foldable, inner->callee); /* It may deduce the string's length. */
    }
    if (strchr(";{}", sign))
        end_statement(self);
}

void offcut_reach_read(struct offcut_reach *out, struct offcut_span text)
{
    struct offcut_arena *arena = out->roots->dirs.list.arena;
    out->dirs.list.arena = out->folded.list.arena = out->line_files.list.arena = arena;
    struct reach_reader self = { out,
                                 offcut_cuda_lexer_of(text),
                                 .procedures.list.arena = arena,
                                 .foldable.list.arena = arena,
                                 .callees.arena = arena,
                                 .arguments.arena = arena };
    out->uses_clock |= offcut_span_find(text, OFFCUT_CLOCK_MARK) != NULL;
    const char *mark = offcut_span_find(text, OFFCUT_LINE_MARK);
    for (struct offcut_cuda_token token;
         !out->is_unknown && (token = offcut_cuda_next(&self.lexer)).kind != OFFCUT_CUDA_END;) {
        if (mark && mark < self.lexer.at) {
            note_line(&self);
            mark = offcut_span_find(offcut_span_between(self.lexer.at, self.lexer.end), OFFCUT_LINE_MARK);
        }
        if (token.kind == OFFCUT_CUDA_DIRECTIVE) {
            if (has_root(out->roots, token.text, &out->dirs))
                count_use(out, token.text);
            continue;
        }
        if (offcut_cuda_is_word(token, "__extension__"))
            continue;
        if (token.kind == OFFCUT_CUDA_WORD)
            take_word(&self, token);
        else if (token.kind == OFFCUT_CUDA_SIGN && token.text.size == 1)
            take_sign(&self, *token.text.data);
        else if (token.kind == OFFCUT_CUDA_LITERAL && has_root(out->roots, token.text, &out->dirs))
            take_use(&self, token);
        self.before_previous = self.previous;
        self.previous = token;
    }
    for (size_t i = 0; i < self.callees.count && i < self.arguments.count; i++) {
        struct offcut_span callee = offcut_span_of(self.callees.items[i]);
        if (self.has_consteval || !offcut_set_has(&self.procedures, callee) ||
            offcut_set_has(&self.foldable, callee))
            count_use(out, offcut_span_of(self.arguments.items[i]));
    }
    out->is_unknown |= self.lexer.obstacle || arena->failed;
}
