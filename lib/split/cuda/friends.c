/* An ordinary hidden friend takes its own class, so whoever calls it instantiates that class first. An
 * injected one does not, and can only be found through another declaration. So this looks for a name that has
 * both: a definition as a friend in a template that is not among its parameters, and a declaration without a
 * body. Operators share few names, so they must agree in their first two parameters' types too. So must a
 * friend that takes a pointer to its class, which is nearly always an ordinary one. */
#include "split/cuda/friends.h"

#include "base/map.h"

#include <stdlib.h>

struct scope {
    struct offcut_span class_name; /* empty for anything but a class */
    bool is_namespace, is_templated;
};

/* From one semicolon or brace to the next. */
struct statement {
    struct scope opens;
    struct offcut_span function, operands[2]; /* the first name in each of those parameters */
    long angles;
    bool is_friend, in_class_head, has_value, has_parameters, takes_own_class, points_to_own_class;
};

struct friend_finder {
    struct offcut_cuda_lexer lexer;
    struct offcut_cuda_token token, previous;
    struct scope *scopes;
    size_t depth, capacity;
    struct offcut_set declared, injected;
    struct offcut_buf key;
};

static void advance(struct friend_finder *self)
{
    self->previous = self->token;
    do
        self->token = offcut_cuda_next(&self->lexer);
    while (self->token.kind == OFFCUT_CUDA_DIRECTIVE);
}

static bool at_sign(const struct friend_finder *self, char sign)
{
    return offcut_cuda_is_sign(self->token, sign);
}

static bool at_word_of(const struct friend_finder *self, const char *const words[])
{
    while (*words && !offcut_cuda_is_word(self->token, *words))
        words++;
    return *words != NULL;
}

static bool sign_follows(const struct friend_finder *self, char sign)
{
    struct offcut_cuda_lexer ahead = self->lexer;
    return offcut_cuda_is_sign(offcut_cuda_next(&ahead), sign);
}

/* At the class's name: what follows it and its arguments. The end for S<0> or S<N - 1>, unlike S<T, U>. */
static struct offcut_cuda_token after_own_class(const struct friend_finder *self)
{
    struct offcut_cuda_lexer ahead = self->lexer;
    struct offcut_cuda_token token = offcut_cuda_next(&ahead);
    if (offcut_cuda_is_sign(token, '<')) {
        while (!offcut_cuda_is_sign(token = offcut_cuda_next(&ahead), '>'))
            if (token.kind == OFFCUT_CUDA_WORD
                    ? offcut_cuda_is_word(token, "true") || offcut_cuda_is_word(token, "false")
                    : !offcut_cuda_is_sign(token, ',') && !offcut_cuda_is_sign(token, '.'))
                return (struct offcut_cuda_token){ .kind = OFFCUT_CUDA_END };
        token = offcut_cuda_next(&ahead);
    }
    return token;
}

/* From an opening parenthesis to its closing one. */
static void read_parentheses(struct friend_finder *self, struct statement *statement, bool are_parameters)
{
    static const char *const qualifiers[] = {
        "const", "volatile", "typename", "struct", "class", "std", NULL
    };
    struct offcut_span own = self->scopes[self->depth].class_name;
    for (size_t depth = 1, angles = 0, place = 0; depth && self->token.kind != OFFCUT_CUDA_END;) {
        advance(self);
        depth += (size_t)at_sign(self, '(') - at_sign(self, ')');
        angles += (size_t)at_sign(self, '<') - (angles && at_sign(self, '>'));
        place += !angles && at_sign(self, ',');
        if (!are_parameters || self->token.kind != OFFCUT_CUDA_WORD || at_word_of(self, qualifiers))
            continue;
        if (place < OFFCUT_COUNT(statement->operands) && !statement->operands[place].size)
            statement->operands[place] = self->token.text;
        if (angles || !offcut_span_equal(self->token.text, own))
            continue;
        struct offcut_cuda_token after = after_own_class(self);
        if (offcut_cuda_is_sign(after, '*'))
            statement->points_to_own_class = true;
        else
            statement->takes_own_class |= after.kind != OFFCUT_CUDA_END && !offcut_cuda_is_sign(after, ':');
    }
}

static void read_group(struct friend_finder *self, struct statement *statement)
{
    bool are_parameters = !statement->has_parameters && !statement->has_value && statement->angles <= 0 &&
                          !offcut_cuda_takes_arguments(self->previous);
    if (are_parameters && !statement->function.size)
        statement->function = self->previous.text;
    read_parentheses(self, statement, are_parameters);
    if (are_parameters && sign_follows(self, '(') && self->previous.kind == OFFCUT_CUDA_WORD)
        statement->function = self->previous.text; /* auto (name)(tag) */
    else
        statement->has_parameters |= are_parameters;
}

/* From the keyword to the last token before the parameters. */
static void read_operator(struct friend_finder *self, struct statement *statement)
{
    const char *start = self->token.text.data;
    do
        advance(self);
    while (self->token.kind == OFFCUT_CUDA_SIGN && !at_sign(self, ';') && !sign_follows(self, '(') &&
           !sign_follows(self, ';'));
    statement->function = offcut_span_between(start, self->lexer.at);
}

static void read_word(struct friend_finder *self, struct statement *statement)
{
    static const char *const class_keys[] = { "struct", "class", "union", NULL };
    statement->is_friend |= offcut_cuda_is_word(self->token, "friend");
    statement->opens.is_templated |= offcut_cuda_is_word(self->token, "template");
    statement->opens.is_namespace |= offcut_cuda_is_word(self->token, "namespace");
    if (at_word_of(self, class_keys)) {
        statement->in_class_head = true;
        statement->angles = statement->has_value = false; /* A less-than sign may have misled the count. */
    } else if (offcut_cuda_is_word(self->token, "operator") && !statement->has_parameters) {
        read_operator(self, statement);
    } else if (statement->in_class_head && statement->angles <= 0 &&
               !offcut_cuda_takes_arguments(self->token) && !offcut_cuda_is_word(self->token, "final")) {
        statement->opens.class_name = self->token.text;
    }
}

static void read_sign(struct friend_finder *self, struct statement *statement)
{
    if (at_sign(self, '('))
        read_group(self, statement);
    else if (at_sign(self, '<') || at_sign(self, '>'))
        statement->angles += at_sign(self, '<') ? 1 : -(statement->angles > 0);
    else if (at_sign(self, '='))
        statement->has_value |= !statement->opens.is_templated || statement->has_parameters;
    else if (at_sign(self, ':') && !sign_follows(self, ':') && !offcut_cuda_is_sign(self->previous, ':'))
        statement->in_class_head = false;
}

/* Adds the function's key to one set, and tells whether the other has it too. */
static bool add_key(struct friend_finder *self, const struct statement *statement, bool with_operands,
                    bool injects)
{
    offcut_buf_resize(&self->key, 0);
    for (size_t i = 0; i < statement->function.size; i++)
        if ((unsigned char)statement->function.data[i] > ' ')
            offcut_buf_add_char(&self->key, statement->function.data[i]);
    for (size_t i = 0; with_operands && i < OFFCUT_COUNT(statement->operands) && statement->operands[i].size;
         i++) {
        offcut_buf_add_text(&self->key, i ? " and " : " of ");
        offcut_buf_add_span(&self->key, statement->operands[i]);
    }
    offcut_set_add(injects ? &self->injected : &self->declared, offcut_buf_span(&self->key));
    return offcut_set_has(injects ? &self->declared : &self->injected, offcut_buf_span(&self->key));
}

/* At its last token. True if it completes an injection, which `key` then names. */
static bool note_function(struct friend_finder *self, const struct statement *statement)
{
    const struct scope *scope = &self->scopes[self->depth];
    if (!statement->has_parameters)
        return false;
    if (at_sign(self, '{') && statement->is_friend && scope->is_templated && !statement->takes_own_class)
        return add_key(self, statement,
                       statement->points_to_own_class || offcut_span_starts(statement->function, "operator"),
                       true);
    return at_sign(self, ';') && !statement->has_value && (statement->is_friend || scope->is_namespace) &&
           (add_key(self, statement, false, false) || add_key(self, statement, true, false));
}

static bool enter(struct friend_finder *self, struct scope scope, struct offcut_error *err)
{
    struct scope *scopes = offcut_grow(self->scopes, &self->capacity, self->depth + 2, sizeof *scopes);
    if (!scopes)
        return offcut_fail_memory(err);
    self->scopes = scopes;
    scope.is_templated |= scopes[self->depth].is_templated;
    scope.is_namespace |= self->previous.kind == OFFCUT_CUDA_LITERAL; /* extern "C++" */
    scopes[++self->depth] = scope;
    return true;
}

static bool read_statements(struct friend_finder *self, struct offcut_error *err)
{
    struct statement statement = { 0 };
    for (advance(self); self->token.kind != OFFCUT_CUDA_END; advance(self)) {
        if (self->token.kind == OFFCUT_CUDA_WORD) {
            read_word(self, &statement);
        } else if (!at_sign(self, ';') && !at_sign(self, '{') && !at_sign(self, '}')) {
            read_sign(self, &statement);
        } else {
            if (note_function(self, &statement))
                return offcut_fail(
                    err, OFFCUT_EUNSUPPORTED,
                    "its code can depend on the order of instantiations, through the friend %s",
                    offcut_buf_text(&self->key));
            if (at_sign(self, '{') && !enter(self, statement.opens, err))
                return false;
            self->depth -= at_sign(self, '}') && self->depth;
            statement = (struct statement){ 0 };
        }
    }
    return offcut_buf_ok(&self->key, err) && offcut_strv_ok(&self->declared.list, err) &&
           offcut_strv_ok(&self->injected.list, err);
}

bool offcut_cuda_check_friends(struct offcut_span text, struct offcut_error *err)
{
    struct friend_finder self = { .lexer = offcut_cuda_lexer_of(text) };
    if (!(self.scopes = offcut_grow(NULL, &self.capacity, 1, sizeof *self.scopes)))
        return offcut_fail_memory(err);
    self.scopes[0] = (struct scope){ .is_namespace = true };
    bool ok = read_statements(&self, err);
    free(self.scopes);
    offcut_set_free(&self.declared);
    offcut_set_free(&self.injected);
    offcut_buf_free(&self.key);
    return ok;
}
