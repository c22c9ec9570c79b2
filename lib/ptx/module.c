/* Reads the top level of a module token by token, and hands bodies and initialisers to the scanner. */
#include "ptx/module.h"

#include "ptx/scan.h"

#include <stdio.h>
#include <stdlib.h>

struct parser {
    struct offcut_ptx_scanner scanner;
    struct offcut_ptx *ptx;
    size_t item_capacity;
    struct offcut_map files, strings; /* numbers and labels, to places in the notes */
    struct offcut_strv numbers;       /* the keys of `files`, in decimal */
};

static const char *const linkages[] = { [OFFCUT_PTX_EXTERN] = ".extern",
                                        [OFFCUT_PTX_COMMON] = ".common",
                                        [OFFCUT_PTX_WEAK] = ".weak",
                                        [OFFCUT_PTX_VISIBLE] = ".visible" };

static struct offcut_span take(struct parser *self)
{
    return offcut_ptx_token(&self->scanner.at, self->scanner.end);
}

static struct offcut_span peek(const struct parser *self)
{
    const char *p = self->scanner.at;
    return offcut_ptx_token(&p, self->scanner.end);
}

static bool accept(struct parser *self, const char *text)
{
    return offcut_span_is(peek(self), text) && take(self).size;
}

static bool fail_at(const struct parser *self, struct offcut_span token, const char *problem)
{
    if (offcut_span_starts(token, "/*"))
        problem = "the comment is not closed";
    offcut_ptx_scan_fail(&self->scanner, token.data, problem);
    return false;
}

static bool expect(struct parser *self, const char *text, const char *problem)
{
    return accept(self, text) || fail_at(self, peek(self), problem);
}

static bool is_one_of(struct offcut_span token, const char *characters)
{
    return token.size == 1 && *token.data && strchr(characters, *token.data);
}

static bool is_string(struct offcut_span token)
{
    return token.size > 1 && *token.data == '"' && token.data[token.size - 1] == '"';
}

/* From an opening parenthesis to just past the one that closes it. */
static bool skip_parentheses(struct parser *self)
{
    struct offcut_span open = take(self);
    for (size_t depth = 1; depth > 0;) {
        struct offcut_span token = take(self);
        if (token.size == 0 || is_one_of(token, "{};"))
            return fail_at(self, open, "the parenthesis is not closed");
        depth += is_one_of(token, "(");
        depth -= is_one_of(token, ")");
    }
    return true;
}

/* The new item is valid until the next one is added. */
static struct offcut_ptx_item *add_item(struct parser *self, const struct offcut_ptx_item *model)
{
    struct offcut_ptx *ptx = self->ptx;
    struct offcut_ptx_item *items =
        offcut_grow(ptx->items, &self->item_capacity, (size_t)ptx->item_count + 1, sizeof *items);
    if (!items) {
        offcut_fail_memory(self->scanner.err);
        return NULL;
    }
    ptx->items = items;
    struct offcut_ptx_item *item = &items[ptx->item_count];
    *item = *model;
    item->first_mark = ptx->mark_count;
    item->first = ptx->item_count++;
    item->definition = OFFCUT_NONE;
    return item;
}

static bool take_name(struct parser *self, struct offcut_ptx_item *item)
{
    item->name = take(self);
    if (!offcut_ptx_is_name(item->name))
        return fail_at(self, item->name, "expected a name");
    uint32_t first = offcut_map_get(&self->ptx->names, item->name);
    if (first == OFFCUT_NONE)
        return item->kind == OFFCUT_PTX_ALIAS
                   ? fail_at(self, item->name, "the alias is not declared")
                   : offcut_ptx_scan_declare(&self->scanner, item->name, item->first);
    item->first = first;
    return self->ptx->items[first].kind ==
               (item->kind == OFFCUT_PTX_ALIAS ? OFFCUT_PTX_FUNCTION : item->kind) ||
           fail_at(self, item->name, "the name was declared as something else");
}

static bool define(struct parser *self, struct offcut_ptx_item *item)
{
    uint32_t *definition = &self->ptx->items[item->first].definition;
    if (*definition != OFFCUT_NONE)
        return fail_at(self, item->name, "the name is defined twice");
    *definition = (uint32_t)(item - self->ptx->items);
    item->defined = true;
    return true;
}

/* Skips directives with their numbers and parentheses, up to a name. */
static bool take_head(struct parser *self, struct offcut_ptx_item *item)
{
    for (struct offcut_span token = peek(self);; token = peek(self)) {
        if (is_one_of(token, "(")) {
            if (!skip_parentheses(self))
                return false;
        } else if (token.size && (*token.data == '.' || (*token.data >= '0' && *token.data <= '9'))) {
            take(self);
        } else {
            item->head = offcut_span_between(item->head.data, token.data);
            return true;
        }
    }
}

/* Marks what lies between the name and the present position. */
static bool end_tail(struct parser *self, struct offcut_ptx_item *item)
{
    item->tail = offcut_span_between(item->name.data + item->name.size, self->scanner.at);
    self->scanner.at = item->tail.data;
    return offcut_ptx_scan_range(&self->scanner, item, item->tail.data + item->tail.size);
}

static bool parse_function(struct parser *self, struct offcut_ptx_item *item)
{
    if (!take_head(self, item) || !take_name(self, item))
        return false;
    struct offcut_span token = peek(self);
    if (is_one_of(token, "(")) {
        if (!skip_parentheses(self))
            return false;
        item->params = offcut_span_between(token.data, self->scanner.at);
    }
    for (bool in_pragma = false; token = peek(self), !is_one_of(token, in_pragma ? "{" : "{;"); take(self)) {
        if (token.size == 0 || offcut_ptx_is_name(token) || is_one_of(token, "}()"))
            return fail_at(self, token, "expected the function's body or ';'");
        in_pragma = in_pragma ? !is_one_of(token, ";") : offcut_span_is(token, ".pragma");
    }
    if (!end_tail(self, item))
        return false;
    if (accept(self, ";"))
        return true;
    self->scanner.at = token.data;
    if (!define(self, item) || !offcut_ptx_scan_block(&self->scanner, item))
        return false;
    item->body = offcut_span_between(token.data, self->scanner.at);
    return true;
}

/* The dimensions and the initialiser. A list can have megabytes, so it is not read token by token. */
static bool parse_declarator(struct parser *self, struct offcut_ptx_item *item)
{
    while (accept(self, "[")) {
        while (peek(self).size && !is_one_of(peek(self), "]{};"))
            take(self);
        if (!expect(self, "]", "expected ']'"))
            return false;
    }
    if (!accept(self, "="))
        return end_tail(self, item);
    struct offcut_span first = peek(self);
    if (is_one_of(first, "{")) {
        self->scanner.at = first.data;
        if (!end_tail(self, item) || !offcut_ptx_scan_block(&self->scanner, item))
            return false;
        item->tail = offcut_span_between(item->tail.data, self->scanner.at);
    } else {
        while (peek(self).size && !is_one_of(peek(self), ",;{}"))
            take(self);
        if (self->scanner.at <= first.data)
            return fail_at(self, first, "expected an initialiser");
        if (!end_tail(self, item))
            return false;
    }
    item->body = offcut_span_between(first.data, self->scanner.at);
    return true;
}

static bool parse_variables(struct parser *self, struct offcut_ptx_item *model)
{
    if (!take_head(self, model))
        return false;
    do {
        struct offcut_ptx_item *item = add_item(self, model);
        if (!item || !take_name(self, item) || (item->linkage != OFFCUT_PTX_EXTERN && !define(self, item)) ||
            !parse_declarator(self, item))
            return false;
    } while (accept(self, ","));
    return expect(self, ";", "expected ';' after the variable");
}

static bool parse_alias(struct parser *self, struct offcut_ptx_item *item)
{
    if (!take_head(self, item) || !take_name(self, item) || !define(self, item) ||
        !expect(self, ",", "expected ',' in .alias"))
        return false;
    struct offcut_span target = take(self);
    if (offcut_map_get(&self->ptx->names, target) == OFFCUT_NONE)
        return fail_at(self, target, "the alias's target is not declared");
    return end_tail(self, item) && expect(self, ";", "expected ';' after .alias");
}

static bool parse_pragma(struct parser *self, struct offcut_ptx_item *item)
{
    do {
        struct offcut_span token = take(self);
        if (!is_string(token))
            return fail_at(self, token, "expected a string in .pragma");
    } while (accept(self, ","));
    item->head = offcut_span_between(item->head.data, self->scanner.at);
    return expect(self, ";", "expected ';' after .pragma");
}

static bool add_note(struct parser *self, struct offcut_map *map, struct offcut_span key,
                     struct offcut_span text)
{
    struct offcut_strv *notes = &self->ptx->notes;
    offcut_strv_add_span(notes, text);
    if (notes->failed || !offcut_map_put(map, key, (uint32_t)notes->count - 1))
        return offcut_fail_memory(self->scanner.err);
    char *kept = notes->items[notes->count - 1];
    for (const char *p = kept; *p; p++)
        if (*p != '\r')
            *kept++ = *p;
    *kept = '\0';
    return true;
}

/* .file NUMBER "name" [, timestamp, size] */
static bool parse_file(struct parser *self)
{
    struct offcut_span number = take(self), name = take(self);
    if (offcut_ptx_integer(number) == OFFCUT_NONE || !is_string(name))
        return fail_at(self, number, "expected a number and a name in .file");
    if (is_string(peek(self))) /* LLVM can write the folder first. */
        take(self);
    while (accept(self, ",")) {
        struct offcut_span token = take(self);
        if (token.size == 0 || *token.data < '0' || *token.data > '9')
            return fail_at(self, token, "expected a time or a size in .file");
    }
    offcut_strv_printf(&self->numbers, "%u", offcut_ptx_integer(number));
    return offcut_strv_ok(&self->numbers, self->scanner.err) &&
           add_note(self, &self->files, offcut_span_of(self->numbers.items[self->numbers.count - 1]),
                    offcut_span_between(name.data, self->scanner.at));
}

static bool parse_section(struct parser *self, struct offcut_ptx_item *item)
{
    item->name = take(self);
    struct offcut_span open = peek(self), label = { 0 };
    if (!expect(self, "{", "expected '{' after the section's name"))
        return false;
    bool has_strings = offcut_span_is(item->name, ".debug_str");
    for (const char *data = NULL, *last = NULL;; last = self->scanner.at) {
        struct offcut_span token = take(self);
        if (token.size == 0)
            return fail_at(self, open, "the brace is not closed");
        bool closes = is_one_of(token, "}");
        bool is_label = has_strings && offcut_ptx_is_name(token) && accept(self, ":");
        if ((closes || is_label) && label.size &&
            !add_note(self, &self->strings, label,
                      data ? offcut_span_between(data, last) : offcut_span_of("")))
            return false;
        if (closes)
            break;
        item->defined = true;
        if (is_label)
            label = token;
        data = is_label ? NULL : data ? data : token.data;
    }
    item->body = offcut_span_between(open.data, self->scanner.at);
    return true;
}

/* Of the variable whose statement goes on at p; empty for any other statement. */
static struct offcut_span find_state_space(const char *p, const char *end)
{
    struct offcut_span token = offcut_ptx_token(&p, end);
    for (; offcut_span_is(token, ".align") || offcut_span_is(token, ".attribute");
         token = offcut_ptx_token(&p, end))
        for (size_t depth = 0; (token = offcut_ptx_token(&p, end)).size &&
                               (depth += (size_t)is_one_of(token, "(") - is_one_of(token, ")"));)
            continue;
    bool is_space = offcut_span_is(token, ".global") || offcut_span_is(token, ".const") ||
                    offcut_span_is(token, ".shared") || offcut_span_is(token, ".local") ||
                    offcut_span_is(token, ".tex");
    return is_space ? token : (struct offcut_span){ 0 };
}

static bool parse_item(struct parser *self, struct offcut_ptx_item *model)
{
    static const struct {
        const char *directive;
        enum offcut_ptx_kind kind;
        bool (*parse)(struct parser *self, struct offcut_ptx_item *item);
    } statements[] = {
        { ".func", OFFCUT_PTX_FUNCTION, parse_function },  { ".entry", OFFCUT_PTX_ENTRY, parse_function },
        { ".alias", OFFCUT_PTX_ALIAS, parse_alias },       { ".pragma", OFFCUT_PTX_PRAGMA, parse_pragma },
        { ".section", OFFCUT_PTX_SECTION, parse_section },
    };
    model->space = find_state_space(self->scanner.at, self->scanner.end);
    model->head = take(self);
    if (model->space.size)
        return parse_variables(self, model);
    if (offcut_span_is(model->head, ".file"))
        return parse_file(self);
    for (size_t i = 0; i < OFFCUT_COUNT(statements); i++) {
        if (offcut_span_is(model->head, statements[i].directive)) {
            model->kind = statements[i].kind;
            struct offcut_ptx_item *item = add_item(self, model);
            return item && statements[i].parse(self, item);
        }
    }
    return fail_at(self, model->head, "expected a function, a variable or a directive");
}

static bool parse_statement(struct parser *self)
{
    struct offcut_ptx_item model = { .kind = OFFCUT_PTX_VARIABLE };
    const char *begin = peek(self).data;
    for (enum offcut_ptx_linkage i = OFFCUT_PTX_EXTERN; i <= OFFCUT_PTX_VISIBLE && !model.linkage; i++)
        if (accept(self, linkages[i]))
            model.linkage = i;
    uint32_t first = self->ptx->item_count;
    if (!parse_item(self, &model))
        return false;
    for (uint32_t i = first; i < self->ptx->item_count; i++)
        self->ptx->items[i].text = offcut_span_between(begin, self->scanner.at);
    return true;
}

static bool parse_header(struct parser *self)
{
    struct offcut_ptx *ptx = self->ptx;
    ptx->banner = offcut_span_between(self->scanner.at, peek(self).data);
    if (!expect(self, ".version", "expected .version, with which PTX starts"))
        return false;
    struct offcut_span major = take(self), minor = take(self);
    if (offcut_ptx_number(major) == OFFCUT_NONE || !offcut_span_starts(minor, ".") ||
        offcut_ptx_number((struct offcut_span){ minor.data + 1, minor.size - 1 }) == OFFCUT_NONE)
        return fail_at(self, major, "expected a version such as 8.0");
    ptx->version = offcut_span_between(major.data, self->scanner.at);
    if (!expect(self, ".target", "expected .target after .version"))
        return false;
    const char *target = peek(self).data;
    do {
        struct offcut_span token = take(self);
        if (!offcut_ptx_is_name(token))
            return fail_at(self, token, "expected a target such as sm_80");
    } while (accept(self, ","));
    ptx->target = offcut_span_between(target, self->scanner.at);
    if (!accept(self, ".address_size"))
        return true;
    ptx->address_size = take(self);
    return offcut_ptx_integer(ptx->address_size) != OFFCUT_NONE ||
           fail_at(self, ptx->address_size, "expected a number after .address_size");
}

/* Files and strings may follow their uses. */
static bool resolve_locations(const struct parser *self)
{
    for (uint32_t i = 0; i < self->ptx->mark_count; i++) {
        struct offcut_ptx_mark *mark = &self->ptx->marks[i];
        bool is_file = mark->kind == OFFCUT_PTX_MARK_FILE;
        if (!is_file && mark->kind != OFFCUT_PTX_MARK_STRING)
            continue;
        struct offcut_span text = offcut_ptx_mark_text(self->ptx, mark);
        char number[sizeof "4294967295"];
        (void)snprintf(number, sizeof number, "%u", offcut_ptx_integer(text));
        mark->value = is_file ? offcut_map_get(&self->files, offcut_span_of(number))
                              : offcut_map_get(&self->strings, text);
        if (mark->value == OFFCUT_NONE)
            return fail_at(self, text, is_file ? "no .file has this number" : ".debug_str lacks this label");
    }
    return true;
}

static bool list_module_wide(struct offcut_ptx *ptx)
{
    size_t capacity = 0;
    for (uint32_t i = 0; i < ptx->item_count; i++) {
        if (offcut_ptx_is_symbol(&ptx->items[i]))
            continue;
        uint32_t *list =
            offcut_grow(ptx->module_wide, &capacity, (size_t)ptx->module_wide_count + 1, sizeof *list);
        if (!list)
            return false;
        ptx->module_wide = list;
        list[ptx->module_wide_count++] = i;
    }
    return true;
}

bool offcut_ptx_detect(struct offcut_span text)
{
    text = offcut_span_skip_bom(text);
    const char *p = text.data;
    struct offcut_span token = text.size ? offcut_ptx_token(&p, p + text.size) : text;
    /* A header in the wrong order is then reported as bad PTX, rather than as bad IR. */
    return offcut_span_is(token, ".version") || offcut_span_is(token, ".target");
}

bool offcut_ptx_index(const char *path, struct offcut_span text, struct offcut_ptx *out,
                      struct offcut_error *err)
{
    text = text.size ? offcut_span_skip_bom(text) : offcut_span_of("");
    while (text.size && !text.data[text.size - 1]) /* As it is stored in a fat binary. */
        text.size--;
    *out = (struct offcut_ptx){ .path = path, .text = text };
    if (text.size >= OFFCUT_NONE)
        return offcut_fail(err, OFFCUT_EFORMAT, "%s: PTX of 4 GiB or more is past the limit", path);
    struct parser self = {
        .ptx = out, .scanner = { .ptx = out, .err = err, .at = text.data, .end = text.data + text.size }
    };
    out->marks = offcut_grow(NULL, &self.scanner.mark_capacity, 1, sizeof *out->marks);
    bool ok = (out->marks || offcut_fail_memory(err)) && parse_header(&self);
    while (ok && peek(&self).size)
        ok = parse_statement(&self);
    ok = ok && resolve_locations(&self) && (list_module_wide(out) || offcut_fail_memory(err));
    offcut_map_free(&self.files);
    offcut_strv_free(&self.numbers);
    offcut_map_free(&self.strings);
    return ok;
}

void offcut_ptx_free(struct offcut_ptx *ptx)
{
    free(ptx->items);
    free(ptx->marks);
    free(ptx->module_wide);
    offcut_map_free(&ptx->names);
    offcut_strv_free(&ptx->notes);
    *ptx = (struct offcut_ptx){ 0 };
}

const char *offcut_ptx_linkage_name(enum offcut_ptx_linkage linkage)
{
    return linkages[linkage];
}

const struct offcut_ptx_item *offcut_ptx_find(const struct offcut_ptx *ptx, struct offcut_span name)
{
    uint32_t first = offcut_map_get(&ptx->names, name);
    if (first == OFFCUT_NONE)
        return NULL;
    return &ptx->items[ptx->items[first].definition == OFFCUT_NONE ? first : ptx->items[first].definition];
}

bool offcut_ptx_check_divisible(const struct offcut_ptx *ptx, struct offcut_error *err)
{
    for (uint32_t i = 0; i < ptx->item_count; i++) {
        const struct offcut_ptx_item *item = &ptx->items[i];
        if (item->kind == OFFCUT_PTX_SECTION && item->defined && !offcut_span_is(item->name, ".debug_str"))
            return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                               "%s: PTX with full debug information (%.*s) cannot be split or joined; "
                               "compile with -lineinfo instead of -G",
                               ptx->path, (int)item->name.size, item->name.data);
    }
    return true;
}
