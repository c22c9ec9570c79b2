/* Braces are taken only by skip_block() and at the top level, so a fault in one statement never hides them.
 */
#include "ptx/reader.h"

enum { MOST_LANES = 8, WIDEST_TYPE = 128 };

static const char *const linkages[] = { [OFFCUT_PTX_EXTERN] = ".extern",
                                        [OFFCUT_PTX_COMMON] = ".common",
                                        [OFFCUT_PTX_WEAK] = ".weak",
                                        [OFFCUT_PTX_VISIBLE] = ".visible" };

const char *offcut_ptx_linkage_name(enum offcut_ptx_linkage linkage)
{
    return linkages[linkage];
}

uint32_t offcut_ptx_number(struct offcut_span token)
{
    uint32_t value = 0;
    for (size_t i = 0; i < token.size; i++) {
        if (i == 9 || token.data[i] < '0' || token.data[i] > '9')
            return OFFCUT_NONE;
        value = value * 10 + (uint32_t)(token.data[i] - '0');
    }
    return token.size ? value : OFFCUT_NONE;
}

static struct offcut_span take(struct offcut_ptx_reader *self)
{
    return offcut_ptx_tokens_next(&self->in);
}

static struct offcut_span peek(const struct offcut_ptx_reader *self)
{
    return offcut_ptx_tokens_peek(self->in);
}

static bool accept(struct offcut_ptx_reader *self, const char *text)
{
    return offcut_ptx_tokens_accept(&self->in, text);
}

/* Notes the problem unless `ok`, and returns that. */
static bool require(struct offcut_ptx_reader *self, bool ok, struct offcut_span token, const char *problem)
{
    if (!ok && !self->problem) {
        self->problem = problem;
        self->problem_token = token;
    }
    return ok;
}

static bool expect(struct offcut_ptx_reader *self, const char *text, const char *problem)
{
    return accept(self, text) || require(self, false, peek(self), problem);
}

static bool is_one_of(struct offcut_span token, const char *characters)
{
    return token.size == 1 && *token.data && strchr(characters, *token.data);
}

static bool is_string(struct offcut_span token)
{
    return token.size > 1 && *token.data == '"' && token.data[token.size - 1] == '"';
}

static bool ends_statement(struct offcut_span token)
{
    return token.size == 0 || is_one_of(token, "{};") || offcut_span_is(token, ".entry") ||
           offcut_span_is(token, ".func");
}

/* The next token, which is left in place if it ends the statement. */
static struct offcut_span take_operand(struct offcut_ptx_reader *self)
{
    struct offcut_ptx_tokens ahead = self->in;
    struct offcut_span token = offcut_ptx_tokens_next(&ahead);
    if (!ends_statement(token))
        self->in = ahead;
    return token;
}

static void skip_until(struct offcut_ptx_reader *self, const char *marks)
{
    for (struct offcut_span token; !ends_statement(token = peek(self)) && !is_one_of(token, marks);)
        take(self);
}

/* From an opening parenthesis to just past the one that closes it. */
static void skip_parentheses(struct offcut_ptx_reader *self)
{
    struct offcut_span open = take(self);
    for (size_t depth = 1; depth > 0;) {
        struct offcut_span token = take_operand(self);
        if (!require(self, !ends_statement(token), open, "the parenthesis is not closed"))
            return;
        depth += (size_t)(*token.data == '(') - (*token.data == ')');
    }
}

/* The same for braces, which can hold megabytes. Only what may start a string or a comment needs the lexer.
 */
static void skip_block(struct offcut_ptx_reader *self)
{
    static const bool stops[256] = { ['{'] = true, ['}'] = true, ['"'] = true, ['/'] = true, ['#'] = true };
    struct offcut_ptx_tokens in = self->in;
    size_t depth = 0;
    do {
        while (in.at < in.end && !stops[(unsigned char)*in.at])
            in.at++;
        struct offcut_span token = offcut_ptx_tokens_next(&in);
        depth += (size_t)is_one_of(token, "{") - is_one_of(token, "}");
    } while (depth && in.at < in.end);
    self->is_truncated |= depth > 0;
    self->in = in;
}

/* Whether a block comes next. If so, it is the item's body. */
static bool start_body(struct offcut_ptx_reader *self, struct offcut_ptx_item *item)
{
    struct offcut_span token = peek(self);
    if (!is_one_of(token, "{"))
        return false;
    self->in.at = token.data;
    item->body = offcut_span_between(token.data, token.data);
    return true;
}

/* Skips directives with their numbers and parentheses, up to a name. */
static void read_head(struct offcut_ptx_reader *self, struct offcut_ptx_item *item)
{
    struct offcut_span token;
    while (!ends_statement(token = peek(self)) &&
           (*token.data == '(' || *token.data == '.' || offcut_ptx_is_digit(*token.data)))
        if (*token.data == '(')
            skip_parentheses(self);
        else
            take(self);
    item->head = offcut_span_between(item->head.data, token.data);
}

static void read_name(struct offcut_ptx_reader *self, struct offcut_ptx_item *item)
{
    item->name = take_operand(self);
    if (!require(self, offcut_ptx_is_name(item->name), item->name, "expected a name"))
        item->name = offcut_span_between(self->in.at, self->in.at);
}

static void end_tail(const struct offcut_ptx_reader *self, struct offcut_ptx_item *item)
{
    item->tail = offcut_span_between(item->name.data + item->name.size, self->in.at);
}

static void read_function(struct offcut_ptx_reader *self, struct offcut_ptx_item *item)
{
    static const char problem[] = "expected the function's body or ';'";
    read_head(self, item);
    read_name(self, item);
    struct offcut_span token = peek(self);
    if (is_one_of(token, "(")) {
        skip_parentheses(self);
        item->params = offcut_span_between(token.data, self->in.at);
    }
    /* After a string, a semicolon only ends a .pragma. */
    for (struct offcut_span last = { 0 };
         !ends_statement(token = peek(self)) || (is_one_of(token, ";") && is_string(last)); last = take(self))
        require(self, !offcut_ptx_is_name(token) && !is_one_of(token, "()"), token, problem);
    end_tail(self, item);
    self->is_truncated |= token.size == 0 && item->kind == OFFCUT_PTX_ENTRY;
    if (!start_body(self, item))
        expect(self, ";", problem);
}

/* One variable, from its name: the dimensions and the initialiser. */
static void read_declarator(struct offcut_ptx_reader *self, struct offcut_ptx_item *item)
{
    read_name(self, item);
    while (accept(self, "[")) {
        skip_until(self, "]");
        expect(self, "]", "expected ']'");
    }
    require(self, is_one_of(peek(self), "=,;"), peek(self), "expected ';' after the variable");
    skip_until(self, "=,");
    item->body = (struct offcut_span){ 0 };
    if (accept(self, "=") && !start_body(self, item)) {
        struct offcut_span first = peek(self);
        skip_until(self, ",");
        if (require(self, self->in.at > first.data, first, "expected an initialiser"))
            item->body = offcut_span_between(first.data, self->in.at);
    }
    end_tail(self, item);
}

static void read_alias(struct offcut_ptx_reader *self, struct offcut_ptx_item *item)
{
    read_head(self, item);
    read_name(self, item);
    expect(self, ",", "expected ',' in .alias");
    take_operand(self);
    end_tail(self, item);
    expect(self, ";", "expected ';' after .alias");
}

static void read_pragma(struct offcut_ptx_reader *self, struct offcut_ptx_item *item)
{
    do {
        struct offcut_span token = take_operand(self);
        require(self, is_string(token), token, "expected a string in .pragma");
    } while (accept(self, ","));
    item->head = offcut_span_between(item->head.data, self->in.at);
    expect(self, ";", "expected ';' after .pragma");
}

/* .file NUMBER "name" [, timestamp, size] */
static void read_file(struct offcut_ptx_reader *self, struct offcut_ptx_item *item)
{
    item->name = take_operand(self);
    struct offcut_span name = take_operand(self);
    if (!require(self, offcut_ptx_integer(item->name) != OFFCUT_NONE && is_string(name), item->name,
                 "expected a number and a name in .file"))
        return;
    if (is_string(peek(self))) /* LLVM can write the folder first. */
        take(self);
    while (accept(self, ",")) {
        struct offcut_span token = take_operand(self);
        require(self, token.size && offcut_ptx_is_digit(*token.data), token,
                "expected a time or a size in .file");
    }
    item->tail = offcut_span_between(name.data, self->in.at);
}

static void read_section(struct offcut_ptx_reader *self, struct offcut_ptx_item *item)
{
    item->name = take_operand(self);
    if (ends_statement(item->name) || !start_body(self, item))
        require(self, false, peek(self), "expected '{' after the section's name");
}

/* Moves past what may come before a variable's state space, and returns that; empty for any other statement.
 */
static struct offcut_span find_state_space(struct offcut_ptx_reader *self)
{
    while (accept(self, ".align") || accept(self, ".attribute"))
        if (is_one_of(peek(self), "("))
            skip_parentheses(self);
        else
            take_operand(self);
    struct offcut_span token = peek(self);
    bool is_space = offcut_span_is(token, ".global") || offcut_span_is(token, ".const") ||
                    offcut_span_is(token, ".shared") || offcut_span_is(token, ".local") ||
                    offcut_span_is(token, ".tex");
    return is_space ? token : (struct offcut_span){ 0 };
}

/* False if it is none that is known. It then skips a block, or at least a token. */
static bool read_statement(struct offcut_ptx_reader *self, struct offcut_ptx_item *item)
{
    static const struct {
        const char *directive;
        enum offcut_ptx_kind kind;
        void (*read)(struct offcut_ptx_reader *self, struct offcut_ptx_item *item);
    } statements[] = {
        { ".func", OFFCUT_PTX_FUNCTION, read_function },  { ".entry", OFFCUT_PTX_ENTRY, read_function },
        { ".alias", OFFCUT_PTX_ALIAS, read_alias },       { ".pragma", OFFCUT_PTX_PRAGMA, read_pragma },
        { ".section", OFFCUT_PTX_SECTION, read_section }, { ".file", OFFCUT_PTX_FILE, read_file },
    };
    *item = (struct offcut_ptx_item){ .kind = OFFCUT_PTX_VARIABLE, .text = peek(self) };
    for (enum offcut_ptx_linkage i = OFFCUT_PTX_EXTERN; i <= OFFCUT_PTX_VISIBLE && !item->linkage; i++)
        if (offcut_span_is(item->text, linkages[i]) && take(self).size)
            item->linkage = i;
    item->head = peek(self);
    for (size_t i = 0; i < OFFCUT_COUNT(statements); i++) {
        if (offcut_span_is(item->head, statements[i].directive)) {
            take(self);
            item->kind = statements[i].kind;
            statements[i].read(self, item);
            return true;
        }
    }
    if ((item->space = find_state_space(self)).size) {
        read_head(self, item);
        read_declarator(self, item);
        return true;
    }
    require(self, false, item->head, "expected a function, a variable or a directive");
    if (start_body(self, item))
        skip_block(self);
    else if (self->in.at <= item->text.data)
        self->has_extra_brace |= is_one_of(take(self), "}");
    return false;
}

bool offcut_ptx_read_start(struct offcut_ptx_reader *self, struct offcut_ptx_item *item)
{
    if (self->in_list) {
        read_declarator(self, item);
        return true;
    }
    while (peek(self).size)
        if (read_statement(self, item))
            return true;
    return false;
}

void offcut_ptx_read_end(struct offcut_ptx_reader *self, struct offcut_ptx_item *item)
{
    if (item->body.data && item->body.data == self->in.at)
        skip_block(self);
    if (item->body.data)
        item->body = offcut_span_between(item->body.data, self->in.at);
    if (item->kind == OFFCUT_PTX_VARIABLE) {
        end_tail(self, item);
        self->in_list = accept(self, ",");
        if (!self->in_list)
            expect(self, ";", "expected ';' after the variable");
    }
    item->text = offcut_span_between(item->text.data, self->in.at);
}

bool offcut_ptx_read(struct offcut_ptx_reader *self, struct offcut_ptx_item *item)
{
    if (!offcut_ptx_read_start(self, item))
        return false;
    offcut_ptx_read_end(self, item);
    return true;
}

void offcut_ptx_read_header(struct offcut_ptx_reader *self, struct offcut_ptx *out)
{
    out->banner = offcut_span_between(self->in.at, peek(self).data);
    if (!expect(self, ".version", "expected .version, with which PTX starts"))
        return;
    struct offcut_span major = take(self), minor = take(self);
    out->version = offcut_span_between(major.data, self->in.at);
    require(self,
            offcut_ptx_number(major) != OFFCUT_NONE && offcut_span_starts(minor, ".") &&
                offcut_ptx_number((struct offcut_span){ minor.data + 1, minor.size - 1 }) != OFFCUT_NONE,
            major, "expected a version such as 8.0");
    if (!expect(self, ".target", "expected .target after .version"))
        return;
    const char *target = peek(self).data;
    do {
        struct offcut_span token = take_operand(self);
        require(self, offcut_ptx_is_name(token), token, "expected a target such as sm_80");
    } while (accept(self, ","));
    out->target = offcut_span_between(target, self->in.at > target ? self->in.at : target);
    if (!accept(self, ".address_size"))
        return;
    out->address_size = take_operand(self);
    require(self, offcut_ptx_integer(out->address_size) != OFFCUT_NONE, out->address_size,
            "expected a number after .address_size");
}

struct offcut_ptx_type offcut_ptx_type_of(struct offcut_span directives)
{
    struct offcut_ptx_type type = { .lanes = 1 };
    struct offcut_ptx_tokens in = offcut_ptx_tokens_of(directives);
    for (struct offcut_span word; (word = offcut_ptx_tokens_next(&in)).size;) {
        if (word.size < 3 || *word.data != '.')
            continue;
        uint32_t number = offcut_ptx_integer((struct offcut_span){ word.data + 2, word.size - 2 });
        type.is_managed |= offcut_span_is(word, ".managed");
        if (offcut_span_is(word, ".align")) {
            type.alignment = offcut_ptx_integer(offcut_ptx_tokens_peek(in));
        } else if (number <= MOST_LANES && word.data[1] == 'v') {
            type.lanes = number;
        } else if (number <= WIDEST_TYPE && strchr("busf", word.data[1])) {
            type.element_size = number / 8;
            type.is_float = word.data[1] == 'f';
        }
    }
    return type;
}

/* Takes FILE LINE COLUMN, and returns the first. */
static struct offcut_span take_position(struct offcut_ptx_tokens *in)
{
    struct offcut_span file = offcut_ptx_tokens_next(in);
    for (unsigned i = 0; i < 2; i++)
        offcut_ptx_tokens_next(in);
    return file;
}

struct offcut_ptx_location offcut_ptx_read_location(struct offcut_ptx_tokens *in)
{
    struct offcut_ptx_location location = { .file = take_position(in) };
    if (!offcut_ptx_tokens_accept(in, ",") || !offcut_ptx_tokens_accept(in, "function_name"))
        return location;
    location.label = offcut_ptx_tokens_next(in);
    if (offcut_ptx_tokens_accept(in, "+"))
        offcut_ptx_tokens_next(in);
    if (offcut_ptx_tokens_accept(in, ",") && offcut_ptx_tokens_accept(in, "inlined_at"))
        location.caller_file = take_position(in);
    return location;
}
