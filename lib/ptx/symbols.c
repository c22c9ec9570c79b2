/* Named items are matched by name, and literals by content. Where two parts define a symbol, both
 * definitions are written in canonical form and compared. */
#include "ptx/symbols.h"

#include "ptx/reader.h"

#include <stdlib.h>

#define NO_HOME (OFFCUT_NONE - 1)

/* What is known of a symbol only while matching. */
struct match_state {
    uint32_t home;       /* the function that a variable was moved into; OFFCUT_NONE at module level */
    uint32_t first_part; /* that holds it */
    uint32_t duplicate_module, duplicate_count; /* how many equal literals that module has had so far */
};

struct matcher {
    struct offcut_ptx_symbols *symbols;
    struct offcut_error *err;
    struct match_state *records;
    struct offcut_map by_content;
    struct offcut_buf text, other_text;
    struct offcut_ptx_writer writer; /* Its tables give a file one number, whichever part names it. */
    struct offcut_error conflict;    /* the first; its code is 0 if there is none */
};

static const struct {
    const char *prefix;
    enum offcut_ptx_literal literal;
} literal_names[] = {
    { "$str", OFFCUT_PTX_NVCC_STRING },         { "__unnamed_", OFFCUT_PTX_NVCC_UNNAMED },
    { "_$_str", OFFCUT_PTX_CLANG_STRING },      { "__PRETTY_FUNCTION___$_", OFFCUT_PTX_CLANG_STRING },
    { "__func___$_", OFFCUT_PTX_CLANG_STRING }, { "__FUNCTION___$_", OFFCUT_PTX_CLANG_STRING },
    { "__const_$_", OFFCUT_PTX_CLANG_TABLE },   { "switch_$_table", OFFCUT_PTX_CLANG_TABLE },
};

enum offcut_ptx_literal offcut_ptx_literal_of(const struct offcut_ptx_item *item)
{
    if (item->kind != OFFCUT_PTX_VARIABLE || item->linkage != OFFCUT_PTX_INTERNAL ||
        !(offcut_span_is(item->space, ".global") || offcut_span_is(item->space, ".const")))
        return OFFCUT_PTX_NAMED;
    for (size_t i = 0; i < OFFCUT_COUNT(literal_names); i++) {
        if (!offcut_span_starts(item->name, literal_names[i].prefix))
            continue;
        enum offcut_ptx_literal literal = literal_names[i].literal;
        /* A user's name can start with $str too. A nameless object without contents may be written to. */
        bool is_variable = literal == OFFCUT_PTX_NVCC_STRING
                               ? item->name.size > 4 && item->name.data[4] != '$'
                               : literal == OFFCUT_PTX_NVCC_UNNAMED && !item->body.size;
        return is_variable ? OFFCUT_PTX_NAMED : literal;
    }
    return OFFCUT_PTX_NAMED;
}

static uint32_t number_of(const struct matcher *self, const struct offcut_ptx_module *module)
{
    return (uint32_t)(module - self->symbols->modules);
}

static bool refuse(const struct matcher *self, const struct offcut_ptx_module *module,
                   struct offcut_span name, const char *problem)
{
    return offcut_fail(self->err, OFFCUT_EUNSUPPORTED, "%s: %s: %.*s", module->ptx.path, problem,
                       (int)name.size, name.data);
}

/* The name comes last in messages, because a mangled one can be longer than an error. */
static void conflict(struct matcher *self, uint32_t id, const struct offcut_ptx_module *a,
                     const struct offcut_ptx_module *b, const char *problem)
{
    struct offcut_span name = self->symbols->names[id];
    if (!self->conflict.code)
        offcut_error_set(&self->conflict, OFFCUT_EUNSUPPORTED, "%s and %s %s %.*s", a->ptx.path, b->ptx.path,
                         problem, (int)name.size, name.data);
}

/* OFFCUT_NONE when memory runs out. The key must outlive the map. */
static uint32_t add_symbol(struct matcher *self, struct offcut_map *map, struct offcut_span key,
                           struct offcut_span name)
{
    uint32_t id = self->symbols->count++;
    self->symbols->names[id] = name;
    self->records[id] =
        (struct match_state){ .home = NO_HOME, .first_part = OFFCUT_NONE, .duplicate_module = OFFCUT_NONE };
    return offcut_map_put(map, key, id) ? id : OFFCUT_NONE;
}

static uint32_t symbol_named(struct matcher *self, struct offcut_span name)
{
    uint32_t id = offcut_map_get(&self->symbols->by_name, name);
    return id != OFFCUT_NONE ? id : add_symbol(self, &self->symbols->by_name, name, name);
}

static struct offcut_span render(struct matcher *self, struct offcut_ptx_place place, struct offcut_buf *out)
{
    offcut_buf_resize(out, 0);
    self->writer.out = out;
    self->writer.functions = self->writer.serials = 0;
    /* LLVM may give a function's copies a weaker linkage than the original. */
    offcut_ptx_write_item(&self->writer, &place.module->source, place.item,
                          place.item->kind == OFFCUT_PTX_VARIABLE ? place.item->linkage
                                                                  : OFFCUT_PTX_INTERNAL);
    return offcut_buf_span(out);
}

static uint32_t symbol_with_content(struct matcher *self)
{
    struct offcut_strv *strings = &self->symbols->strings;
    uint32_t id = offcut_map_get(&self->by_content, offcut_buf_span(&self->text));
    if (id != OFFCUT_NONE)
        return id;
    offcut_strv_add_span(strings, offcut_buf_span(&self->text));
    offcut_strv_printf(strings, "(constant %u)", self->symbols->count);
    if (strings->failed)
        return OFFCUT_NONE;
    return add_symbol(self, &self->by_content, offcut_span_of(strings->items[strings->count - 2]),
                      offcut_span_of(strings->items[strings->count - 1]));
}

/* A module may have equal literals, such as the __func__ of two instances of a template. */
static uint32_t symbol_of_literal(struct matcher *self, const struct offcut_ptx_module *module,
                                  const struct offcut_ptx_item *item)
{
    enum offcut_ptx_literal literal = offcut_ptx_literal_of(item);
    module->ids[item->first] = 0; /* the name that stands for the literal itself */
    render(self, (struct offcut_ptx_place){ module, item }, &self->text);
    offcut_buf_add_decimal(&self->text,
                           literal == OFFCUT_PTX_CLANG_TABLE ? OFFCUT_PTX_CLANG_STRING : literal);
    uint32_t id = symbol_with_content(self);
    if (id == OFFCUT_NONE)
        return id;
    struct match_state *record = &self->records[id];
    record->duplicate_count =
        record->duplicate_module == number_of(self, module) ? record->duplicate_count + 1 : 0;
    record->duplicate_module = number_of(self, module);
    if (record->duplicate_count) {
        offcut_buf_printf(&self->text, " %u", record->duplicate_count);
        id = symbol_with_content(self);
    }
    if (id != OFFCUT_NONE &&
        (!self->symbols->items[id].literal || literal < self->symbols->items[id].literal))
        self->symbols->items[id].literal = literal;
    return self->text.failed ? OFFCUT_NONE : id;
}

static bool assign_ids(struct matcher *self, const struct offcut_ptx_module *module)
{
    const struct offcut_ptx *ptx = &module->ptx;
    bool ok = true;
    for (uint32_t i = 0; ok && i < ptx->item_count; i++) {
        const struct offcut_ptx_item *item = &ptx->items[i];
        module->ids[i] = !offcut_ptx_is_symbol(item)   ? OFFCUT_NONE
                         : item->first != i            ? module->ids[item->first]
                         : offcut_ptx_literal_of(item) ? symbol_of_literal(self, module, item)
                                                       : symbol_named(self, item->name);
        ok = module->ids[i] != OFFCUT_NONE || !offcut_ptx_is_symbol(item);
    }
    return ok || offcut_fail_memory(self->err);
}

/* The next token that matters to a caller. Names do not, nor does what .ptr says about a pointer's target. */
static struct offcut_span next_in_signature(struct offcut_ptx_tokens *in)
{
    for (bool in_pointer = false;;) {
        struct offcut_span token = offcut_ptx_tokens_next(in);
        if (offcut_ptx_is_name(token))
            in_pointer = false;
        else if (offcut_span_is(token, ".ptr"))
            in_pointer = true;
        else if (!in_pointer || token.size == 0)
            return token;
    }
}

static bool same_shape(struct offcut_span a, struct offcut_span b,
                       struct offcut_span (*next)(struct offcut_ptx_tokens *in))
{
    a = a.size ? a : offcut_span_of("()");
    b = b.size ? b : offcut_span_of("()");
    for (struct offcut_ptx_tokens p = offcut_ptx_tokens_of(a), q = offcut_ptx_tokens_of(b);;) {
        struct offcut_span token = next(&p);
        if (!offcut_span_equal(token, next(&q)))
            return false;
        if (token.size == 0)
            return true;
    }
}

static bool same_interface(const struct offcut_ptx_item *a, const struct offcut_ptx_item *b)
{
    if (a->kind == OFFCUT_PTX_VARIABLE || b->kind == OFFCUT_PTX_VARIABLE)
        return offcut_span_equal(a->space, b->space);
    if (a->kind == OFFCUT_PTX_ALIAS || b->kind == OFFCUT_PTX_ALIAS)
        return a->kind != OFFCUT_PTX_ENTRY && b->kind != OFFCUT_PTX_ENTRY;
    return same_shape(a->head, b->head, next_in_signature) &&
           same_shape(a->params, b->params, next_in_signature);
}

static bool same_tokens(struct offcut_span a, struct offcut_span b)
{
    return offcut_span_equal(a, b) || same_shape(a, b, offcut_ptx_tokens_next);
}

static bool same_text(struct matcher *self, struct offcut_ptx_place a, struct offcut_ptx_place b)
{
    return same_tokens(render(self, a, &self->text), render(self, b, &self->other_text));
}

static void hold(struct matcher *self, uint32_t id, const struct offcut_ptx_module *part, uint32_t home)
{
    struct match_state *record = &self->records[id];
    if (record->first_part == OFFCUT_NONE) {
        record->first_part = number_of(self, part);
        record->home = home;
    } else if (record->home != home && record->first_part != number_of(self, part)) {
        conflict(self, id, &self->symbols->modules[record->first_part], part,
                 "disagree about which function holds the shared variable");
    }
}

static void compare_with_kept(struct matcher *self, uint32_t id, struct offcut_ptx_place place)
{
    const struct offcut_ptx_symbol *symbol = &self->symbols->items[id];
    const struct offcut_ptx_item *kept = symbol->kept.item, *item = place.item;
    if (symbol->literal || symbol->kept.module == place.module)
        return;
    bool has_text = kept->defined == item->defined && (item->defined || item->kind == OFFCUT_PTX_VARIABLE);
    if (kept->defined && item->defined && item->kind == OFFCUT_PTX_ENTRY)
        conflict(self, id, symbol->kept.module, place.module, "both define the kernel");
    else if (has_text ? !same_text(self, symbol->kept, place) : !same_interface(kept, item))
        conflict(self, id, symbol->kept.module, place.module, "disagree about");
}

static void keep_if_better(struct offcut_ptx_symbol *symbol, struct offcut_ptx_place place)
{
    const struct offcut_ptx_item *item = place.item;
    if (!symbol->kept.item || item->defined > symbol->kept.item->defined) {
        symbol->kept = place;
        symbol->linkage = item->linkage;
    } else if (item->defined && item->linkage > symbol->linkage) {
        symbol->linkage = item->linkage;
    }
}

static bool add_part(struct matcher *self, const struct offcut_ptx_module *part)
{
    const struct offcut_ptx *ptx = &part->ptx;
    for (uint32_t i = 0; i < ptx->item_count; i++) {
        const struct offcut_ptx_item *item = &ptx->items[i];
        uint32_t id = part->ids[i];
        if (id == OFFCUT_NONE)
            continue;
        struct offcut_ptx_symbol *symbol = &self->symbols->items[id];
        if (symbol->kept.item)
            compare_with_kept(self, id, (struct offcut_ptx_place){ part, item });
        keep_if_better(symbol, (struct offcut_ptx_place){ part, item });
        symbol->live = true;
        hold(self, id, part, OFFCUT_NONE);
        for (const struct offcut_ptx_mark *mark = offcut_ptx_marks(ptx, item);
             mark < offcut_ptx_marks_end(ptx, item); mark++) {
            if (mark->kind != OFFCUT_PTX_MARK_DEMOTED)
                continue;
            uint32_t variable = symbol_named(self, offcut_ptx_mark_text(ptx, mark));
            if (variable == OFFCUT_NONE)
                return offcut_fail_memory(self->err);
            hold(self, variable, part, id);
        }
    }
    return true;
}

static bool check_kernels(const struct matcher *self, const struct offcut_ptx_module *part)
{
    for (uint32_t i = 0; i < part->ptx.item_count; i++) {
        const struct offcut_ptx_item *item = &part->ptx.items[i];
        if (item->kind == OFFCUT_PTX_ENTRY && item->linkage != OFFCUT_PTX_EXTERN &&
            !self->symbols->items[part->ids[i]].kept.item->defined)
            return refuse(self, part, item->name, "no part defines this kernel");
    }
    return true;
}

static bool check_conflicts(const struct matcher *self)
{
    if (self->conflict.code)
        *self->err = self->conflict;
    return !self->conflict.code;
}

static struct offcut_span render_header(struct matcher *self, const struct offcut_ptx *ptx,
                                        struct offcut_buf *out)
{
    offcut_buf_resize(out, 0);
    self->writer.out = out;
    offcut_ptx_write_header(&self->writer, ptx);
    return offcut_buf_span(out);
}

static bool open_module(struct matcher *self, struct offcut_ptx_module *module,
                        const struct offcut_ptx_input *input)
{
    const struct offcut_ptx *ptx = &module->ptx, *first = &self->symbols->modules[0].ptx;
    if (!offcut_ptx_index(input->name, input->text, &module->ptx, self->err) ||
        !offcut_ptx_check_divisible(ptx, self->err))
        return false;
    if (!same_tokens(render_header(self, first, &self->text), render_header(self, ptx, &self->other_text)))
        return offcut_fail(self->err, OFFCUT_EUNSUPPORTED,
                           "%s and %s differ in .version, .target, .address_size or .pragma: "
                           "one is PTX %.*s for %.*s, the other %.*s for %.*s",
                           first->path, ptx->path, (int)first->version.size, first->version.data,
                           (int)first->target.size, first->target.data, (int)ptx->version.size,
                           ptx->version.data, (int)ptx->target.size, ptx->target.data);
    module->ids = calloc((size_t)ptx->item_count + 1, sizeof *module->ids);
    return module->ids || offcut_fail_memory(self->err);
}

static bool open_modules(struct matcher *self)
{
    struct offcut_ptx_symbols *symbols = self->symbols;
    const struct offcut_ptx_join *join = symbols->join;
    if (!(symbols->modules = calloc(join->count + 1, sizeof *symbols->modules)))
        return offcut_fail_memory(self->err);
    size_t most = 2 + join->count;
    while (symbols->module_count < join->count) {
        uint32_t i = symbols->module_count++;
        const struct offcut_ptx *ptx = &symbols->modules[i].ptx;
        if (!open_module(self, &symbols->modules[i], &join->parts[i]))
            return false;
        most += ptx->item_count;
        for (uint32_t m = 0; m < ptx->mark_count; m++)
            most += ptx->marks[m].kind == OFFCUT_PTX_MARK_DEMOTED;
    }
    symbols->items = calloc(most, sizeof *symbols->items);
    symbols->names = calloc(most, sizeof *symbols->names);
    self->records = calloc(most, sizeof *self->records);
    if (!symbols->items || !symbols->names || !self->records)
        return offcut_fail_memory(self->err);
    symbols->names[symbols->count++] = offcut_span_of("(itself)");
    for (uint32_t i = 0; i < symbols->module_count; i++) {
        struct offcut_ptx_module *module = &symbols->modules[i];
        module->source = (struct offcut_ptx_source){ &module->ptx, module->ids, symbols->names };
    }
    return true;
}

bool offcut_ptx_symbols_match(const struct offcut_ptx_join *join, struct offcut_ptx_symbols *out,
                              struct offcut_error *err)
{
    *out = (struct offcut_ptx_symbols){ .join = join };
    struct matcher self = { .symbols = out, .err = err };
    bool ok = open_modules(&self);
    for (uint32_t i = 0; ok && i < out->module_count; i++) {
        const struct offcut_ptx_module *module = &out->modules[i];
        ok = assign_ids(&self, module) && add_part(&self, module);
    }
    ok = ok && offcut_buf_ok(&self.text, err) && offcut_buf_ok(&self.other_text, err) &&
         offcut_ptx_writer_ok(&self.writer, err) && check_conflicts(&self);
    for (uint32_t i = 0; ok && i < join->count; i++)
        ok = check_kernels(&self, &out->modules[i]);
    free(self.records);
    offcut_map_free(&self.by_content);
    offcut_buf_free(&self.text);
    offcut_buf_free(&self.other_text);
    offcut_ptx_writer_free(&self.writer);
    return ok;
}

void offcut_ptx_symbols_free(struct offcut_ptx_symbols *symbols)
{
    for (uint32_t i = 0; i < symbols->module_count; i++) {
        offcut_ptx_free(&symbols->modules[i].ptx);
        free(symbols->modules[i].ids);
    }
    free(symbols->modules);
    free(symbols->items);
    free(symbols->names);
    offcut_map_free(&symbols->by_name);
    offcut_strv_free(&symbols->strings);
    *symbols = (struct offcut_ptx_symbols){ 0 };
}
