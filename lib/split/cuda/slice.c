/* The body is parsed into statements, in the order of their first tokens. Whether a word is declared cannot
 * be told without looking names up, so each word that may be counts. A name is declared before it is used,
 * which lets one pass forwards find what has influence, and one pass backwards what that needs. */
#include "split/cuda/slice.h"

enum { DEEPEST_STATEMENT = 500 };

struct statement {
    uint32_t first, end;
    uint32_t own_first, own_end; /* all of a simple statement, or the parentheses of a control statement */
    uint32_t parent, scope_end;
    uint32_t first_variable, variable_count;
    enum { SIMPLE, BLOCK, CONDITION, LOOP_HEAD } kind;
    bool matters, holds_what_matters;
};

struct local_variable {
    uint32_t token, scope_end;
    uint32_t hidden; /* the one of that name that was in scope, or OFFCUT_NONE */
    bool is_read;
};

/* The last three hold if they equal the slicer's turn. */
struct slice_word {
    uint32_t variable, declared, has_influence, is_needed, may_be_unread;
};

static struct statement *statement_at(const struct offcut_cuda_slicer *self, uint32_t number)
{
    return (struct statement *)self->statements.data + number;
}

static uint32_t statement_count(const struct offcut_cuda_slicer *self)
{
    return (uint32_t)(self->statements.size / sizeof(struct statement));
}

static struct local_variable *variable_at(const struct offcut_cuda_slicer *self, uint32_t number)
{
    return (struct local_variable *)self->variables.data + number;
}

static uint32_t variable_count(const struct offcut_cuda_slicer *self)
{
    return (uint32_t)(self->variables.size / sizeof(struct local_variable));
}

static const struct offcut_cuda_lexeme *token_at(const struct offcut_cuda_slicer *self, uint32_t at)
{
    return &self->source->tokens.items[at];
}

static uint32_t word_at(const struct offcut_cuda_slicer *self, uint32_t at)
{
    return offcut_cuda_word(token_at(self, at));
}

static uint32_t after(const struct offcut_cuda_slicer *self, uint32_t at)
{
    return offcut_cuda_after(&self->source->tokens, at);
}

/* The functions that parse return the token after what they have read, or 0 if that is no statement. */
static uint32_t parse_statement(struct offcut_cuda_slicer *self, uint32_t at, uint32_t parent,
                                unsigned depth);

/* Up to the sign, which is not the start of "::". */
static uint32_t parse_up_to(const struct offcut_cuda_slicer *self, uint32_t at, char sign)
{
    for (; token_at(self, at)->sign != '}'; at = after(self, at)) {
        if (offcut_cuda_starts_scope(token_at(self, at)))
            at++;
        else if (token_at(self, at)->sign == sign)
            return at + 1;
    }
    return 0;
}

static uint32_t parse_head(struct offcut_cuda_slicer *self, uint32_t at, uint32_t number)
{
    if (token_at(self, at)->sign != '(')
        return 0;
    statement_at(self, number)->own_first = at + 1;
    statement_at(self, number)->own_end = token_at(self, at)->value;
    return after(self, at);
}

static uint32_t parse_control(struct offcut_cuda_slicer *self, uint32_t at, uint32_t number, unsigned depth)
{
    uint32_t word = word_at(self, at++);
    statement_at(self, number)->kind =
        word == OFFCUT_WORD_FOR || word == OFFCUT_WORD_CATCH ? LOOP_HEAD : CONDITION;
    if (word == OFFCUT_WORD_IF && word_at(self, at) == OFFCUT_WORD_CONSTEXPR) {
        statement_at(self, number)->matters = true;
        at++;
    }
    if (word != OFFCUT_WORD_DO && word != OFFCUT_WORD_TRY)
        at = parse_head(self, at, number);
    at = at ? parse_statement(self, at, number, depth) : 0;
    if (at && word == OFFCUT_WORD_IF && word_at(self, at) == OFFCUT_WORD_ELSE)
        return parse_statement(self, at + 1, number, depth);
    while (at && word == OFFCUT_WORD_TRY && word_at(self, at) == OFFCUT_WORD_CATCH)
        at = parse_statement(self, at, number, depth);
    if (at && word == OFFCUT_WORD_DO) {
        at = word_at(self, at) == OFFCUT_WORD_WHILE ? parse_head(self, at + 1, number) : 0;
        return token_at(self, at)->sign == ';' ? at + 1 : 0;
    }
    return at;
}

/* A label and a pragma stand for themselves within a block. */
static uint32_t parse_simple(struct offcut_cuda_slicer *self, uint32_t at, uint32_t number)
{
    struct statement *statement = statement_at(self, number);
    const struct offcut_cuda_lexeme *token = token_at(self, at);
    bool is_case = word_at(self, at) == OFFCUT_WORD_CASE || word_at(self, at) == OFFCUT_WORD_DEFAULT;
    if (token->kind == OFFCUT_CUDA_DIRECTIVE || is_case) {
        if (statement_at(self, statement->parent)->kind != BLOCK)
            return 0;
    } else if ((token->sign == '[' && token[1].sign == '[') || word_at(self, at) == OFFCUT_WORD_ELSE ||
               (token[1].sign == ':' && !offcut_cuda_starts_scope(token + 1) && token->sign != ':')) {
        return 0;
    }
    statement->own_first = at;
    return statement->own_end =
               token->kind == OFFCUT_CUDA_DIRECTIVE ? at + 1 : parse_up_to(self, at, is_case ? ':' : ';');
}

static uint32_t parse_statement(struct offcut_cuda_slicer *self, uint32_t at, uint32_t parent, unsigned depth)
{
    uint32_t number = statement_count(self), word = word_at(self, at), end = at + 1;
    offcut_buf_add(&self->statements, &(struct statement){ at, .parent = parent }, sizeof(struct statement));
    if (self->statements.failed || ++depth > DEEPEST_STATEMENT)
        return 0;
    if (token_at(self, at)->sign == '{') {
        statement_at(self, number)->kind = BLOCK;
        while (end && end < token_at(self, at)->value)
            end = parse_statement(self, end, number, depth);
        end += end != 0;
    } else if (word == OFFCUT_WORD_IF || word == OFFCUT_WORD_FOR || word == OFFCUT_WORD_WHILE ||
               word == OFFCUT_WORD_DO || word == OFFCUT_WORD_TRY || word == OFFCUT_WORD_CATCH) {
        end = parse_control(self, at, number, depth);
    } else {
        end = parse_simple(self, at, number);
    }
    return statement_at(self, number)->end = end;
}

static void add_variable(struct offcut_cuda_slicer *self, uint32_t at, uint32_t scope_end)
{
    offcut_buf_add(&self->variables, &(struct local_variable){ at, scope_end, OFFCUT_NONE, false },
                   sizeof(struct local_variable));
}

static bool is_expression(const struct offcut_cuda_slicer *self, uint32_t at)
{
    const struct offcut_cuda_lexeme *token = token_at(self, at);
    if (!offcut_cuda_is_name(token))
        return token->kind == OFFCUT_CUDA_WORD
                   ? token->value == OFFCUT_WORD_JUMP || token->value == OFFCUT_WORD_CASE
                   : token->sign != ':';
    unsigned flags = self->influence->names[token->value];
    if (token[1].sign == '(')
        return flags & OFFCUT_NAME_IS_FUNCTION && !(flags & OFFCUT_NAME_IS_TYPE) &&
               self->words[token->value].declared != self->turn;
    return token[1].sign && !offcut_cuda_is_one_of(token + 1, "*&<:") &&
           !(token[1].sign == '[' && token[2].sign == '[') && !(token[1].sign == '.' && token[2].sign == '.');
}

/* Whether the brackets may hold a declarator, as in "int (*f)(int)", or the names of a structured binding. */
static bool holds_declarator(const struct offcut_cuda_slicer *self, uint32_t open, bool follows_variable)
{
    const struct offcut_cuda_lexeme *token = token_at(self, open);
    if (token->sign == '[')
        return !offcut_cuda_is_name(token - 1) && !offcut_cuda_is_one_of(token - 1, ")]") &&
               token[1].sign != '[';
    return token->sign == '(' && !follows_variable &&
           word_at(self, open - 1) != OFFCUT_WORD_TAKES_ARGUMENTS &&
           word_at(self, open - 1) != OFFCUT_WORD_ATTRIBUTE &&
           (token->value == open + 2 || offcut_cuda_is_one_of(token + 1, "*&(") ||
            offcut_cuda_is_one_of(token + 2, "[:"));
}

/* Of one declaration or expression. That of a condition has an initialiser. */
static void find_variables(struct offcut_cuda_slicer *self, uint32_t first, uint32_t end, uint32_t scope_end,
                           bool is_condition)
{
    bool in_value = false, follows_variable = false;
    uint32_t angles = 0; /* A less-than sign may make it too high, and so make more words count. */
    for (uint32_t at = first; at < end && !is_expression(self, first); at = after(self, at)) {
        const struct offcut_cuda_lexeme *token = token_at(self, at), *next = token + 1;
        if (offcut_cuda_starts_scope(token)) {
            at++;
            continue;
        }
        in_value = (!angles && offcut_cuda_is_one_of(token, "=:")) || (in_value && token->sign != ',');
        if (in_value)
            continue;
        angles += (uint32_t)(token->sign == '<') - (angles && token->sign == '>');
        if (!angles && (token->sign == OFFCUT_SIGN_SHIFT || token->sign == OFFCUT_SIGN_ARROW))
            return;
        if (holds_declarator(self, at, follows_variable) && !is_condition)
            for (uint32_t inner = at + 1; inner < token->value; inner++)
                if (offcut_cuda_is_name(token_at(self, inner)))
                    add_variable(self, inner, scope_end);
        follows_variable = at > first && offcut_cuda_is_name(token) && !offcut_cuda_is_member(token) &&
                           !offcut_cuda_is_one_of(token - 1, "<=") && !offcut_cuda_starts_scope(next) &&
                           (is_condition ? next->sign == '{' || (next->sign == '=' && next[1].sign != '=')
                                         : at + 1 == end || offcut_cuda_is_one_of(next, "=;,([{:") ||
                                               word_at(self, at + 1) == OFFCUT_WORD_ATTRIBUTE ||
                                               word_at(self, at + 1) == OFFCUT_WORD_ASM);
        if (follows_variable)
            add_variable(self, at, scope_end);
    }
}

/* A head may start with a statement, as that of a for loop does. */
static void find_own_variables(struct offcut_cuda_slicer *self, struct statement *statement)
{
    uint32_t first = statement->own_first, scope_end = statement->kind == SIMPLE
                                                           ? statement_at(self, statement->parent)->end
                                                           : statement->end;
    statement->first_variable = variable_count(self);
    for (uint32_t at = first; at <= statement->own_end && first < statement->own_end; at = after(self, at)) {
        if (at < statement->own_end && token_at(self, at)->sign != ';')
            continue;
        bool is_last = at == statement->own_end;
        find_variables(self, first, at, scope_end,
                       statement->kind == CONDITION ? is_last : !is_last && first != statement->own_first);
        first = at + 1;
    }
    statement->variable_count = variable_count(self) - statement->first_variable;
}

/* Whether the value is used for certain. What stands before an assignment may be its target. */
static bool is_read_at(const struct offcut_cuda_slicer *self, uint32_t at, uint32_t end)
{
    const struct offcut_cuda_lexeme *token = token_at(self, at);
    if (offcut_cuda_is_member(token) ||
        (offcut_cuda_is_one_of(token - 1, "+-") && token[-2].sign == token[-1].sign) ||
        word_at(self, at - 1 - (token[-1].sign == '(')) == OFFCUT_WORD_TAKES_ARGUMENTS)
        return false;
    for (; at < end && !offcut_cuda_is_one_of(token = token_at(self, at), ",;]"); at = after(self, at)) {
        if (token->sign == '=' ? token[1].sign != '=' && !offcut_cuda_is_one_of(token - 1, "=!")
            : token->sign == OFFCUT_SIGN_AT_LEAST
                ? token[-1].sign == '>'
                : offcut_cuda_is_one_of(token, "+-") && token[1].sign == token->sign)
            return false;
    }
    return true;
}

static bool spells(const struct offcut_cuda_slicer *self, uint32_t at, const char *text)
{
    return offcut_span_is(offcut_cuda_spelling(&self->source->tokens, at), text);
}

/* A cast to void reads only what is volatile. */
static bool is_discarded(const struct offcut_cuda_slicer *self, uint32_t at)
{
    while (token_at(self, at - 1)->sign == '(')
        at--;
    return spells(self, at - 2, "void") || spells(self, at - 1, "void");
}

static bool is_volatile(const struct offcut_cuda_slicer *self, const struct local_variable *variable)
{
    uint32_t at = variable->token;
    while (token_at(self, --at)->kind == OFFCUT_CUDA_WORD)
        if (spells(self, at, "volatile"))
            return true;
    return false;
}

static void find_reads(struct offcut_cuda_slicer *self, const struct statement *statement)
{
    uint32_t next = statement->first_variable;
    bool has_braces = false; /* A lambda may declare the name anew. */
    for (uint32_t at = statement->own_first; at < statement->own_end; at++)
        has_braces |= token_at(self, at)->sign == '{';
    for (uint32_t at = statement->own_first; at < statement->own_end; at++) {
        if (!offcut_cuda_is_name(token_at(self, at)))
            continue;
        struct slice_word *word = &self->words[word_at(self, at)];
        if (word->declared != self->turn)
            word->variable = OFFCUT_NONE;
        while (word->variable != OFFCUT_NONE && variable_at(self, word->variable)->scope_end <= at)
            word->variable = variable_at(self, word->variable)->hidden;
        if (next < statement->first_variable + statement->variable_count &&
            variable_at(self, next)->token == at) {
            variable_at(self, next)->hidden = word->variable;
            word->variable = next++;
            word->declared = self->turn;
        } else if (word->variable != OFFCUT_NONE && !has_braces &&
                   !variable_at(self, word->variable)->is_read) {
            struct local_variable *variable = variable_at(self, word->variable);
            variable->is_read = is_read_at(self, at, statement->own_end) &&
                                (!is_discarded(self, at) || is_volatile(self, variable));
        }
    }
}

/* Each is in scope throughout. */
static void add_parameters(struct offcut_cuda_slicer *self, const struct offcut_cuda_function *function)
{
    for (uint32_t at = function->parameters + 1; at < token_at(self, function->parameters)->value;
         at = after(self, at)) {
        if (!offcut_cuda_is_name(token_at(self, at)) ||
            !offcut_cuda_is_one_of(token_at(self, at + 1), ",)=[") ||
            self->influence->names[word_at(self, at)] & OFFCUT_NAME_IS_TYPE)
            continue;
        self->words[word_at(self, at)].declared = self->turn;
        self->words[word_at(self, at)].variable = variable_count(self);
        add_variable(self, at, function->close);
    }
}

/* A name that nothing is seen to declare may be declared in a way that was missed. Each statement that
 * mentions it then counts as its declaration. */
static bool is_undeclared(const struct offcut_cuda_slicer *self, uint32_t at)
{
    const struct offcut_cuda_lexeme *token = token_at(self, at);
    return offcut_cuda_is_name(token) && !offcut_cuda_is_member(token) &&
           !offcut_cuda_starts_scope(token + 1) &&
           !(self->influence->names[token->value] & OFFCUT_NAME_IS_DECLARED) &&
           self->words[token->value].declared != self->turn;
}

static bool has_influence(const struct offcut_cuda_slicer *self, uint32_t word)
{
    return self->influence->names[word] & OFFCUT_NAME_HAS_INFLUENCE ||
           self->words[word].has_influence == self->turn;
}

static void give_influence(struct offcut_cuda_slicer *self, uint32_t first, uint32_t end)
{
    for (uint32_t at = first; at < end; at++)
        if (offcut_cuda_is_name(token_at(self, at)) &&
            !(self->influence->names[word_at(self, at)] & OFFCUT_NAME_IS_TYPE &&
              !offcut_cuda_is_one_of(token_at(self, at + 1), ",)=[>")) &&
            !offcut_cuda_starts_scope(token_at(self, at + 1)))
            self->words[word_at(self, at)].has_influence = self->turn;
}

/* A template's parameter may stand for any type. Returns whether the function's own type has influence: its
 * return statements then convert to that. */
static bool read_head(struct offcut_cuda_slicer *self, const struct offcut_cuda_function *function)
{
    for (uint32_t at = function->first; function->is_templated && at < function->parameters; at++)
        if (offcut_cuda_is_one_of(token_at(self, at + 1), ",>="))
            give_influence(self, at, at + 1);
    uint32_t close = token_at(self, function->parameters)->value;
    bool any = false;
    for (uint32_t first = function->parameters + 1, at = first, angles = 0; at <= close;) {
        const struct offcut_cuda_lexeme *token = token_at(self, at);
        angles += (uint32_t)(token->sign == '<') - (angles && token->sign == '>');
        if (at == close || (token->sign == ',' && !angles)) {
            if (any)
                give_influence(self, first, at);
            any = false;
            first = at + 1;
        }
        for (uint32_t end = after(self, at); at < end; at++)
            any |= offcut_cuda_is_name(token_at(self, at)) && has_influence(self, word_at(self, at));
    }
    uint32_t first = function->first;
    for (uint32_t angles = 0; function->is_templated && first < function->parameters &&
                              (angles || token_at(self, first - 1)->sign != '>' || first == function->first);
         first = after(self, first))
        angles +=
            (uint32_t)(token_at(self, first)->sign == '<') - (angles && token_at(self, first)->sign == '>');
    for (uint32_t at = first < function->parameters ? first : function->first; at < function->open;
         at = at == function->parameters ? close : at + 1)
        if (at + 1 != function->parameters && offcut_cuda_is_name(token_at(self, at)) &&
            has_influence(self, word_at(self, at)))
            return true;
    return false;
}

static bool may_define(const struct offcut_cuda_lexeme *token)
{
    uint32_t word = offcut_cuda_word(token);
    return token->sign == '{' || token->kind == OFFCUT_CUDA_DIRECTIVE ||
           (token->sign == OFFCUT_SIGN_SHIFT && token[1].sign == '<') || word == OFFCUT_WORD_USING ||
           word == OFFCUT_WORD_TYPEDEF || word == OFFCUT_WORD_NAMESPACE || word == OFFCUT_WORD_EXTERN ||
           word == OFFCUT_WORD_TEMPLATE || word == OFFCUT_WORD_ATTRIBUTE || word == OFFCUT_WORD_ENUM ||
           (word == OFFCUT_WORD_CLASS && token[2].sign == ';');
}

/* The members and the enumerators of a local type may have influence as its name does. */
static void look_forwards(struct offcut_cuda_slicer *self, struct statement *statement)
{
    bool passes_on = false, has_braces = false;
    for (uint32_t at = statement->own_first; at < statement->own_end; at++) {
        const struct offcut_cuda_lexeme *token = token_at(self, at);
        has_braces |= token->sign == '{';
        statement->matters |= may_define(token);
        passes_on |= word_at(self, at) == OFFCUT_WORD_ATTRIBUTE;
        if (!offcut_cuda_is_name(token))
            continue;
        passes_on |= has_influence(self, token->value);
        statement->matters |= self->influence->names[token->value] & OFFCUT_NAME_HAS_UNCLEAR_USES ||
                              self->words[token->value].may_be_unread == self->turn;
    }
    statement->matters |= passes_on;
    for (uint32_t i = 0; passes_on && i < statement->variable_count; i++)
        self->words[word_at(self, variable_at(self, statement->first_variable + i)->token)].has_influence =
            self->turn;
    for (uint32_t at = statement->own_first; passes_on && at < statement->own_end; at++)
        if (is_undeclared(self, at))
            self->words[word_at(self, at)].has_influence = self->turn;
    if (passes_on && has_braces)
        give_influence(self, statement->own_first, statement->own_end);
}

static void look_backwards(struct offcut_cuda_slicer *self, struct statement *statement)
{
    for (uint32_t i = 0; i < statement->variable_count; i++)
        statement->matters |=
            self->words[word_at(self, variable_at(self, statement->first_variable + i)->token)].is_needed ==
            self->turn;
    for (uint32_t at = statement->own_first; at < statement->own_end; at++)
        statement->matters |=
            is_undeclared(self, at) && self->words[word_at(self, at)].is_needed == self->turn;
    for (uint32_t at = statement->own_first; statement->matters && at < statement->own_end; at++)
        for (uint32_t word, done = 0;
             (word = offcut_cuda_next_word(&self->source->tokens, at, &done)) != OFFCUT_NONE;)
            self->words[word].is_needed = self->turn;
    statement->holds_what_matters |= statement->matters;
    statement_at(self, statement->parent)->holds_what_matters |= statement->holds_what_matters;
}

void offcut_cuda_slice(struct offcut_cuda_slicer *self, const struct offcut_cuda_function *function,
                       struct offcut_buf *cuts)
{
    self->statements.arena = self->variables.arena = offcut_cuda_arena(self->source);
    if (!self->words)
        self->words =
            offcut_arena_new(self->statements.arena, self->source->tokens.word_count, sizeof *self->words);
    offcut_buf_resize(&self->statements, 0);
    offcut_buf_resize(&self->variables, 0);
    self->turn++;
    if (!self->words || !parse_statement(self, function->open, 0, 0))
        return;
    uint32_t count = statement_count(self);
    add_parameters(self, function);
    for (uint32_t i = 0; i < count && !self->variables.failed; i++) {
        find_own_variables(self, statement_at(self, i));
        find_reads(self, statement_at(self, i));
    }
    for (uint32_t i = 0; i < variable_count(self); i++) {
        if (variable_at(self, i)->is_read)
            continue;
        self->words[word_at(self, variable_at(self, i)->token)].may_be_unread = self->turn;
        offcut_buf_add_span(self->unread,
                            offcut_cuda_spelling(&self->source->tokens, variable_at(self, i)->token));
        offcut_buf_add_char(self->unread, ' ');
    }
    offcut_buf_add_char(self->unread, '\n');
    bool converts = read_head(self, function);
    for (uint32_t i = 0; i < count; i++) {
        statement_at(self, i)->matters |=
            converts && word_at(self, statement_at(self, i)->first) == OFFCUT_WORD_JUMP;
        look_forwards(self, statement_at(self, i));
    }
    statement_at(self, 0)->holds_what_matters = true;
    for (uint32_t i = count; i-- > 0;)
        look_backwards(self, statement_at(self, i));
    for (uint32_t i = 1; i < count; i++) {
        const struct statement *statement = statement_at(self, i),
                               *parent = statement_at(self, statement->parent);
        if (!statement->holds_what_matters && parent->holds_what_matters)
            offcut_buf_add(
                cuts, &(struct offcut_cuda_cut){ statement->first, statement->end, parent->kind != BLOCK },
                sizeof(struct offcut_cuda_cut));
    }
}
