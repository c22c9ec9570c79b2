/* Named items are matched by name, and literals by content. Where two parts define a symbol, both
 * definitions are written in canonical form and compared. A symbol that differs is in_conflict, and all the
 * parts that hold it form a group: compiled together, they would see every use, as the whole module does. */
#include "ptx/symbols.h"

#include "ptx/reader.h"

#include <stdlib.h>

#define NO_HOME (OFFCUT_NONE - 1)

/* What is known of a symbol only while matching. */
struct match_state {
    uint32_t home;       /* the function that a variable was moved into; OFFCUT_NONE at module level */
    uint32_t first_part; /* that holds it */
    uint32_t duplicate_module, duplicate_count; /* how many equal literals that module has had so far */
    uint32_t last_taker; /* 1 plus the latest part that takes this function's address */
    bool is_object;      /* a literal that its contents do not identify */
    bool in_conflict;
};

struct holding {
    uint32_t symbol, part;
};

struct matcher {
    struct offcut_ptx_symbols *symbols;
    struct offcut_error *err;
    struct match_state *records;
    struct holding *holdings;
    size_t holding_count;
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

static bool is_outline(const struct matcher *self, const struct offcut_ptx_module *module)
{
    return number_of(self, module) == self->symbols->join->count;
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
    self->records[id].in_conflict = true;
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

/* True if the initialiser is a string that the mangled name has as one of its components. */
static bool spells_part_of(struct offcut_span initialiser, struct offcut_span mangled)
{
    char letters[256];
    size_t count = 0;
    struct offcut_ptx_tokens in = offcut_ptx_tokens_of(initialiser);
    for (struct offcut_span token; (token = offcut_ptx_tokens_next(&in)).size && count < sizeof letters;) {
        uint32_t letter = offcut_ptx_number(token);
        if (letter != OFFCUT_NONE && letter)
            letters[count++] = (char)letter;
    }
    const char *found = count ? memmem(mangled.data, mangled.size, letters, count) : NULL;
    return found && found > mangled.data && found[-1] == (char)('0' + count % 10);
}

/* True if the string has a parenthesis, as __PRETTY_FUNCTION__ does. A bare name may be that of several
 * functions, each of which has its own copy. */
static bool has_signature(struct offcut_span initialiser)
{
    return offcut_span_find(initialiser, ", 40,") != NULL;
}

/* cicc merges equal strings, but gives each instance of a kernel template its own __func__. `user` is the
 * first function that uses the literal, or NULL. */
static uint32_t symbol_of_literal(struct matcher *self, const struct offcut_ptx_module *module,
                                  const struct offcut_ptx_item *item, const struct offcut_ptx_item *user)
{
    enum offcut_ptx_literal literal = offcut_ptx_literal_of(item);
    module->ids[item->first] = 0; /* the name that stands for the literal itself */
    render(self, (struct offcut_ptx_place){ module, item }, &self->text);
    offcut_buf_add_decimal(&self->text,
                           literal == OFFCUT_PTX_CLANG_TABLE ? OFFCUT_PTX_CLANG_STRING : literal);
    if (literal == OFFCUT_PTX_NVCC_UNNAMED && self->symbols->join->absent && user &&
        user->kind == OFFCUT_PTX_ENTRY && spells_part_of(item->body, user->name))
        offcut_buf_add_span(&self->text, user->name);
    uint32_t id = symbol_with_content(self);
    if (id == OFFCUT_NONE)
        return id;
    struct match_state *record = &self->records[id];
    record->duplicate_count =
        record->duplicate_module == number_of(self, module) ? record->duplicate_count + 1 : 0;
    record->duplicate_module = number_of(self, module);
    /* cicc gives the same kind of name to a temporary that a static reference keeps alive. */
    record->is_object |= literal == OFFCUT_PTX_NVCC_UNNAMED && self->symbols->join->absent &&
                         !is_outline(self, module) &&
                         (record->duplicate_count || (user && user->kind == OFFCUT_PTX_VARIABLE) ||
                          !offcut_span_find(item->head, ".align 1 .b8") || !has_signature(item->body));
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
    const struct offcut_ptx_item **users = calloc((size_t)ptx->item_count + 1, sizeof(void *));
    bool ok = users != NULL;
    for (uint32_t i = ptx->item_count; ok && i-- > 0;)
        for (const struct offcut_ptx_mark *mark = offcut_ptx_marks(ptx, &ptx->items[i]);
             mark < offcut_ptx_marks_end(ptx, &ptx->items[i]); mark++)
            if (offcut_ptx_is_reference(mark))
                users[mark->value] = &ptx->items[i];
    for (uint32_t i = 0; ok && i < ptx->item_count; i++) {
        const struct offcut_ptx_item *item = &ptx->items[i];
        module->ids[i] = !offcut_ptx_is_symbol(item)   ? OFFCUT_NONE
                         : item->first != i            ? module->ids[item->first]
                         : offcut_ptx_literal_of(item) ? symbol_of_literal(self, module, item, users[i])
                                                       : symbol_named(self, item->name);
        ok = module->ids[i] != OFFCUT_NONE || !offcut_ptx_is_symbol(item);
    }
    free(users);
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

static struct offcut_span next_in_type(struct offcut_ptx_tokens *in)
{
    struct offcut_span token;
    while (offcut_span_is(token = offcut_ptx_tokens_next(in), ".align"))
        offcut_ptx_tokens_next(in);
    return token;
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

/* The optimiser raises a variable's alignment for its users, whose bodies the outline lacks. */
static bool same_but_for_alignment(struct matcher *self, struct offcut_ptx_place a, struct offcut_ptx_place b)
{
    struct offcut_ptx_item copy = *b.item;
    copy.head = a.item->head;
    return same_shape(a.item->head, b.item->head, next_in_type) &&
           same_text(self, a, (struct offcut_ptx_place){ b.module, &copy });
}

static void hold(struct matcher *self, uint32_t id, const struct offcut_ptx_module *part, uint32_t home)
{
    struct match_state *record = &self->records[id];
    self->holdings[self->holding_count++] = (struct holding){ id, number_of(self, part) };
    if (record->first_part == OFFCUT_NONE) {
        record->first_part = number_of(self, part);
        record->home = home;
    } else if (record->home != home && record->first_part != number_of(self, part)) {
        conflict(self, id, &self->symbols->modules[record->first_part], part,
                 "disagree about which function holds the shared variable");
    } else if (record->is_object && record->first_part != number_of(self, part)) {
        conflict(self, id, &self->symbols->modules[record->first_part], part, "may mean different things by");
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
    else if (self->symbols->join->absent && offcut_span_starts(item->name, "__unnamed_"))
        conflict(self, id, symbol->kept.module, place.module, "may mean different things by");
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
        if (id == OFFCUT_NONE || part->placeholder[i])
            continue;
        struct offcut_ptx_symbol *symbol = &self->symbols->items[id];
        if (symbol->kept.item)
            compare_with_kept(self, id, (struct offcut_ptx_place){ part, item });
        keep_if_better(symbol, (struct offcut_ptx_place){ part, item });
        symbol->live = true;
        symbol->part_count++;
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

/* Adds the functions whose address the part takes to *all, if they are new, and returns how many it takes;
 * OFFCUT_NONE if it takes none and calls nothing that it cannot see. */
static uint32_t count_targets(struct matcher *self, const struct offcut_ptx_module *part, uint32_t *all)
{
    const struct offcut_ptx *ptx = &part->ptx;
    uint32_t count = 0;
    bool calls_unseen = false;
    for (const struct offcut_ptx_item *item = ptx->items; item < ptx->items + ptx->item_count; item++) {
        calls_unseen |= item->calls_indirectly ||
                        (item->kind == OFFCUT_PTX_FUNCTION && item->linkage == OFFCUT_PTX_EXTERN &&
                         !offcut_ptx_is_runtime_call(item));
        for (const struct offcut_ptx_mark *mark = offcut_ptx_marks(ptx, item);
             mark < offcut_ptx_marks_end(ptx, item); mark++) {
            if (!offcut_ptx_takes_address(ptx, item, mark))
                continue;
            uint32_t *taker = &self->records[part->ids[mark->value]].last_taker;
            *all += *taker == 0;
            count += *taker != number_of(self, part) + 1;
            *taker = number_of(self, part) + 1;
        }
    }
    return count || calls_unseen ? count : OFFCUT_NONE;
}

/* See offcut_ptx_join.optimises_shared. The parts concerned hold a symbol that stands for all the targets. */
static bool compare_targets(struct matcher *self)
{
    const struct offcut_ptx_module *parts = self->symbols->modules, *first = NULL, *last = NULL;
    uint32_t id = symbol_named(self, offcut_span_of("that a pointer may call")), all = 0, least = OFFCUT_NONE;
    if (id == OFFCUT_NONE)
        return offcut_fail_memory(self->err);
    for (const struct offcut_ptx_module *part = parts; part < parts + self->symbols->join->count; part++) {
        uint32_t count = count_targets(self, part, &all);
        if (count == OFFCUT_NONE)
            continue;
        hold(self, id, part, OFFCUT_NONE);
        first = first ? first : part;
        last = part;
        least = count < least ? count : least;
    }
    if (first && least < all)
        conflict(self, id, first, last, "do not know the same functions");
    return true;
}

static bool add_outline(struct matcher *self, const struct offcut_ptx_module *outline)
{
    for (uint32_t i = 0; i < outline->ptx.item_count; i++) {
        const struct offcut_ptx_item *item = &outline->ptx.items[i];
        if (outline->ids[i] == OFFCUT_NONE)
            continue;
        struct offcut_ptx_place place = { outline, item };
        struct offcut_ptx_symbol *symbol = &self->symbols->items[outline->ids[i]];
        const struct offcut_ptx_item *kept = symbol->kept.item;
        if (item->kind == OFFCUT_PTX_ENTRY && item->defined) {
            if (!kept || !kept->defined)
                return refuse(self, outline, item->name, "no part defines this kernel");
            if (!same_interface(kept, item))
                return refuse(self, symbol->kept.module, item->name, "the outline has other parameters for");
        } else if (!kept || symbol->kept.module == outline || item->defined > kept->defined) {
            keep_if_better(symbol, place);
            bool is_users = item->kind == OFFCUT_PTX_VARIABLE && !symbol->literal &&
                            !offcut_span_is(item->space, ".shared");
            symbol->live |= is_users || (item->defined && item->linkage != OFFCUT_PTX_INTERNAL);
        } else if (item->kind == OFFCUT_PTX_VARIABLE && item->defined &&
                   !same_but_for_alignment(self, symbol->kept, place)) {
            return refuse(self, symbol->kept.module, item->name, "the outline has another definition of");
        }
    }
    return true;
}

/* A kernel that the outline lacks would not be registered, and one that has only placeholders is lost. */
static bool check_kernels(const struct matcher *self, const struct offcut_ptx_module *part)
{
    const struct offcut_ptx_symbols *symbols = self->symbols;
    const struct offcut_ptx *outline =
        symbols->join->outline ? &symbols->modules[symbols->join->count].ptx : NULL;
    for (uint32_t i = 0; i < part->ptx.item_count; i++) {
        const struct offcut_ptx_item *item = &part->ptx.items[i];
        if (item->kind != OFFCUT_PTX_ENTRY || item->linkage == OFFCUT_PTX_EXTERN)
            continue;
        const struct offcut_ptx_item *kept = symbols->items[part->ids[i]].kept.item;
        bool may_vanish = outline && part->placeholder[i];
        if (!may_vanish && (!kept || !kept->defined))
            return refuse(self, part, item->name, "no part defines this kernel");
        if (!may_vanish && outline && !offcut_ptx_find(outline, item->name))
            return refuse(self, part, item->name, "the outline lacks this kernel");
    }
    return true;
}

static bool spread_life(const struct matcher *self)
{
    struct offcut_ptx_symbols *symbols = self->symbols;
    uint32_t *stack = calloc(symbols->count, sizeof *stack), depth = 0;
    bool ok = stack || offcut_fail_memory(self->err);
    for (uint32_t id = 0; ok && id < symbols->count; id++)
        if (symbols->items[id].live)
            stack[depth++] = id;
    while (ok && depth) {
        struct offcut_ptx_place place = symbols->items[stack[--depth]].kept;
        const struct offcut_ptx *ptx = &place.module->ptx;
        for (const struct offcut_ptx_mark *mark = offcut_ptx_marks(ptx, place.item);
             ok && mark < offcut_ptx_marks_end(ptx, place.item); mark++) {
            uint32_t id = offcut_ptx_is_reference(mark) ? place.module->ids[mark->value] : OFFCUT_NONE;
            if (id == OFFCUT_NONE || symbols->items[id].live)
                continue;
            ok = symbols->items[id].kept.item ||
                 refuse(self, place.module, symbols->names[id], "no part defines this kernel");
            symbols->items[id].live = true;
            stack[depth++] = id;
        }
    }
    free(stack);
    return ok;
}

static uint32_t find_group(uint32_t *groups, uint32_t part)
{
    while (groups[part] != part)
        part = groups[part] = groups[groups[part]];
    return part;
}

static bool settle_conflicts(const struct matcher *self)
{
    uint32_t *groups = self->symbols->join->groups;
    if (!self->conflict.code)
        return true;
    for (size_t i = 0; groups && i < self->holding_count; i++) {
        const struct match_state *record = &self->records[self->holdings[i].symbol];
        if (!record->in_conflict)
            continue;
        uint32_t a = find_group(groups, record->first_part), b = find_group(groups, self->holdings[i].part);
        groups[a > b ? a : b] = a > b ? b : a;
    }
    for (uint32_t i = 0; groups && i < self->symbols->join->count; i++)
        groups[i] = find_group(groups, i);
    *self->err = self->conflict;
    return false;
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
    module->placeholder = calloc((size_t)ptx->item_count + 1, sizeof *module->placeholder);
    if (!module->ids || !module->placeholder)
        return offcut_fail_memory(self->err);
    const char *absent = self->symbols->join->absent;
    for (uint32_t i = 0; absent && i < ptx->item_count; i++)
        module->placeholder[i] =
            ptx->items[i].kind == OFFCUT_PTX_ENTRY && offcut_span_find(ptx->items[i].body, absent);
    return true;
}

static bool open_modules(struct matcher *self)
{
    struct offcut_ptx_symbols *symbols = self->symbols;
    const struct offcut_ptx_join *join = symbols->join;
    if (!(symbols->modules = calloc(join->count + 1, sizeof *symbols->modules)))
        return offcut_fail_memory(self->err);
    size_t most = 2 + join->count;
    while (symbols->module_count < join->count + (join->outline != NULL)) {
        uint32_t i = symbols->module_count++;
        const struct offcut_ptx *ptx = &symbols->modules[i].ptx;
        if (!open_module(self, &symbols->modules[i], i < join->count ? &join->parts[i] : join->outline))
            return false;
        most += ptx->item_count;
        for (uint32_t m = 0; m < ptx->mark_count; m++)
            most += ptx->marks[m].kind == OFFCUT_PTX_MARK_DEMOTED;
    }
    symbols->items = calloc(most, sizeof *symbols->items);
    symbols->names = calloc(most, sizeof *symbols->names);
    self->records = calloc(most, sizeof *self->records);
    self->holdings = calloc(most, sizeof *self->holdings);
    if (!symbols->items || !symbols->names || !self->records || !self->holdings)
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
    for (uint32_t i = 0; join->groups && i < join->count; i++)
        join->groups[i] = i;
    bool ok = open_modules(&self);
    for (uint32_t i = 0; ok && i < out->module_count; i++) {
        const struct offcut_ptx_module *module = &out->modules[i];
        ok = assign_ids(&self, module) &&
             (is_outline(&self, module) ? settle_conflicts(&self) && add_outline(&self, module)
                                        : add_part(&self, module)) &&
             (i + 1 != join->count || !join->optimises_shared || compare_targets(&self));
    }
    ok = ok && offcut_buf_ok(&self.text, err) && offcut_buf_ok(&self.other_text, err) &&
         offcut_ptx_writer_ok(&self.writer, err) && settle_conflicts(&self);
    for (uint32_t i = 0; ok && i < join->count; i++)
        ok = check_kernels(&self, &out->modules[i]);
    ok = ok && spread_life(&self);
    free(self.records);
    free(self.holdings);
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
        free(symbols->modules[i].placeholder);
    }
    free(symbols->modules);
    free(symbols->items);
    free(symbols->names);
    offcut_map_free(&symbols->by_name);
    offcut_strv_free(&symbols->strings);
    *symbols = (struct offcut_ptx_symbols){ 0 };
}
