/* Each kernel brings along what it refers to. Named items are matched by name, and literals by content.
 *
 * The optimiser fits some items to all their users: it specialises an internal function for its callers, and
 * raises a variable's alignment. Such an item is right only if all its users come from one module, and no
 * other kernel used it there. Anything else is a conflict. */
#include "ptx/merge.h"

#include "ptx/write.h"

#include <stdlib.h>

enum merged_kind { NAMED, STRING, NAMELESS };

struct merged_module {
    struct offcut_ptx_source source;
    uint32_t *ids;   /* by item; OFFCUT_NONE until it is reached */
    uint32_t *turns; /* by item: of the latest search that reached it */
};

struct merged_symbol {
    uint32_t module;
    const struct offcut_ptx_item *item;
    enum merged_kind kind;
    uint32_t pick;   /* if it is one, or OFFCUT_NONE */
    uint32_t holder; /* the first root that reaches it */
    bool is_fitted, is_conflicted;
    bool is_bases; /* the base has it for its own sake, and it is the same for all users */
    /* For the order: */
    uint32_t first_use, position, next_mark;
    bool has_prototype, is_written;
};

struct merged_holding {
    uint32_t symbol, root;
};

/* A root is a kernel, or after those the rest of the base. */
struct merger {
    const struct offcut_ptx_merge *merge;
    struct offcut_arena *arena;
    struct merged_module *modules;
    struct merged_symbol *symbols;
    struct offcut_span *names;
    uint32_t count, turn, *stack, *groups;
    struct offcut_map by_name, base_objects;
    struct offcut_buf holdings, text, other_text;
    struct offcut_ptx_writer writer;
};

static const struct offcut_ptx_item *definition_of(const struct offcut_ptx *ptx, uint32_t item)
{
    uint32_t definition = ptx->items[ptx->items[item].first].definition;
    return &ptx->items[definition == OFFCUT_NONE ? ptx->items[item].first : definition];
}

static enum merged_kind kind_of(const struct offcut_ptx_item *item)
{
    if (item->kind != OFFCUT_PTX_VARIABLE || item->linkage != OFFCUT_PTX_INTERNAL ||
        !offcut_ptx_is_device_memory(item))
        return NAMED;
    return offcut_span_is(item->name, "$str") || offcut_span_starts(item->name, "$str$") ? STRING
           : offcut_span_starts(item->name, "__unnamed_")                                ? NAMELESS
                                                                                         : NAMED;
}

static struct offcut_span bytes_of(struct merger *self, const struct offcut_ptx_item *item)
{
    offcut_buf_resize(&self->text, 0);
    offcut_ptx_add_bytes(item, &self->text);
    return offcut_buf_span(&self->text);
}

/* Whether it is a literal that its text does not tell from others. */
static bool is_object(struct merger *self, const struct offcut_ptx_item *item)
{
    return kind_of(item) == NAMELESS && !offcut_ptx_rank_identifies(self->merge->ranks, bytes_of(self, item));
}

static struct offcut_span key_of(struct merger *self, uint32_t module, const struct offcut_ptx_item *item)
{
    if (kind_of(item) == NAMED)
        return item->name;
    if (is_object(self, item))
        return offcut_span_of(offcut_arena_printf(self->arena, " %u %u", module, item->first));
    return offcut_span_of(offcut_arena_printf(self->arena, " %d%.*s", (int)kind_of(item),
                                              (int)item->tail.size, item->tail.data));
}

static uint32_t symbol_of(struct merger *self, uint32_t module, const struct offcut_ptx_item *item)
{
    uint32_t *id = &self->modules[module].ids[item->first];
    if (*id != OFFCUT_NONE)
        return *id;
    struct offcut_span key = key_of(self, module, item);
    if ((*id = offcut_map_get(&self->by_name, key)) == OFFCUT_NONE) {
        self->names[ *id = self->count++] = key;
        self->symbols[*id] =
            (struct merged_symbol){ .kind = kind_of(item), .pick = OFFCUT_NONE, .holder = OFFCUT_NONE };
        (void)offcut_map_put(&self->by_name, key, *id);
    }
    return *id;
}

static struct offcut_span render(struct merger *self, uint32_t module, const struct offcut_ptx_item *item,
                                 struct offcut_buf *out)
{
    const struct offcut_ptx *ptx = self->merge->modules[module];
    (void)symbol_of(self, module, item);
    for (const struct offcut_ptx_mark *mark = offcut_ptx_marks(ptx, item);
         mark < offcut_ptx_marks_end(ptx, item); mark++)
        if (offcut_ptx_is_reference(mark))
            (void)symbol_of(self, module, definition_of(ptx, mark->value));
    offcut_buf_resize(out, 0);
    self->writer.out = out;
    self->writer.functions = self->writer.serials = 0;
    offcut_ptx_write_item(&self->writer, &self->modules[module].source, item, item->linkage);
    return offcut_buf_span(out);
}

static bool differs(struct merger *self, const struct merged_symbol *symbol, uint32_t module,
                    const struct offcut_ptx_item *item)
{
    if (!item->defined && !symbol->item->defined && item->kind != OFFCUT_PTX_VARIABLE)
        return false;
    struct offcut_span ours = render(self, symbol->module, symbol->item, &self->other_text);
    struct offcut_buf theirs = { .arena = self->arena };
    bool is_same = offcut_span_equal(ours, render(self, module, item, &theirs));
    offcut_buf_free(&theirs);
    return !is_same;
}

static bool is_internal_function(const struct offcut_ptx_item *item)
{
    return item->kind == OFFCUT_PTX_FUNCTION && item->defined && item->linkage == OFFCUT_PTX_INTERNAL;
}

/* Returns whether to go on to what the item refers to. */
static bool hold(struct merger *self, uint32_t root, uint32_t module, const struct offcut_ptx_item *item)
{
    uint32_t id = symbol_of(self, module, item), rest = self->merge->pick_count;
    struct merged_symbol *symbol = &self->symbols[id];
    if (symbol->pick != OFFCUT_NONE)
        return symbol->pick == root;
    if (root != rest && symbol->is_bases && item->kind != OFFCUT_PTX_VARIABLE)
        return false;
    if (symbol->holder == OFFCUT_NONE ||
        (symbol->holder == rest && root != rest && item->kind == OFFCUT_PTX_VARIABLE &&
         symbol->kind == NAMED && !item->mark_count)) {
        /* The base may lack the users for which a variable was aligned. */
        if (symbol->holder == rest) {
            symbol->is_fitted = differs(self, symbol, module, item);
            symbol->is_conflicted = !offcut_span_equal(symbol->item->tail, item->tail);
        }
        symbol->is_fitted |= is_internal_function(item) || is_object(self, item);
        symbol->holder = root;
        symbol->module = module;
        symbol->item = item;
    } else if (symbol->module != module) {
        symbol->is_conflicted |= symbol->is_fitted || differs(self, symbol, module, item);
    }
    if (is_object(self, item) && root == rest) {
        (void)offcut_map_put(&self->base_objects, item->tail, id);
    } else if (is_object(self, item) && module != self->merge->base &&
               offcut_map_get(&self->base_objects, item->tail) != OFFCUT_NONE) {
        symbol->is_conflicted = true;
    }
    if (root != rest || item->kind != OFFCUT_PTX_VARIABLE || symbol->kind != NAMED)
        offcut_buf_add(&self->holdings, &(struct merged_holding){ id, root }, sizeof(struct merged_holding));
    symbol->is_bases |= root == rest && !is_internal_function(item);
    return root == rest || !symbol->is_bases;
}

/* A kernel that is not picked from a module has no part in the result, but had one in that module's code. */
static bool note_stranger(struct merger *self, uint32_t root, uint32_t module,
                          const struct offcut_ptx_item *item)
{
    (void)root;
    uint32_t id = self->modules[module].ids[item->first];
    struct merged_symbol *symbol = id == OFFCUT_NONE ? NULL : &self->symbols[id];
    if (symbol && symbol->is_bases && item->kind != OFFCUT_PTX_VARIABLE)
        return false;
    if (symbol && symbol->is_fitted && symbol->module == module)
        symbol->is_conflicted = true;
    return item->kind != OFFCUT_PTX_VARIABLE;
}

/* Depth first. The turn must be new for each root. */
static void search(struct merger *self, uint32_t root, uint32_t module, const struct offcut_ptx_item *start,
                   bool (*reach)(struct merger *self, uint32_t root, uint32_t module,
                                 const struct offcut_ptx_item *item))
{
    const struct offcut_ptx *ptx = self->merge->modules[module];
    uint32_t *turns = self->modules[module].turns, depth = 0;
    if (turns[start->first] != self->turn)
        self->stack[depth++] = start->first;
    for (turns[start->first] = self->turn; depth > 0;) {
        const struct offcut_ptx_item *item = definition_of(ptx, self->stack[--depth]);
        if (!reach(self, root, module, item) || (item->kind == OFFCUT_PTX_ENTRY && item != start))
            continue;
        for (const struct offcut_ptx_mark *mark = offcut_ptx_marks(ptx, item);
             mark < offcut_ptx_marks_end(ptx, item); mark++) {
            if (offcut_ptx_is_reference(mark) && turns[mark->value] != self->turn) {
                turns[mark->value] = self->turn;
                self->stack[depth++] = mark->value;
            }
        }
    }
}

/* Whether the module has it whatever its kernels use. */
static bool is_rest(const struct merger *self, const struct offcut_ptx_item *item)
{
    if (!offcut_ptx_is_symbol(item) || item->kind == OFFCUT_PTX_ENTRY || !item->defined)
        return false;
    return item->linkage != OFFCUT_PTX_INTERNAL ||
           (kind_of(item) == NAMED && offcut_ptx_is_device_memory(item) &&
            offcut_ptx_rank_of_name(self->merge->ranks, item->name) != OFFCUT_NONE);
}

/* No optimiser can fit a function to its callers once a variable holds its address. */
static void hold_rest(struct merger *self)
{
    const struct offcut_ptx_merge *merge = self->merge;
    const struct offcut_ptx *base = merge->modules[merge->base];
    self->turn++;
    for (const struct offcut_ptx_item *item = base->items; item < base->items + base->item_count; item++)
        if (is_rest(self, item))
            search(self, merge->pick_count, merge->base, item, hold);
    for (uint32_t id = 0; id < self->count; id++) {
        const struct offcut_ptx_item *item = self->symbols[id].item;
        if (self->symbols[id].holder != merge->pick_count)
            continue;
        for (const struct offcut_ptx_mark *mark = offcut_ptx_marks(base, item);
             mark < offcut_ptx_marks_end(base, item); mark++)
            if (offcut_ptx_takes_address(base, item, mark))
                self->symbols[self->modules[merge->base].ids[mark->value]].is_bases = true;
    }
}

static bool hold_all(struct merger *self, struct offcut_error *err)
{
    const struct offcut_ptx_merge *merge = self->merge;
    for (uint32_t i = 0; i < merge->pick_count; i++) {
        struct offcut_ptx_pick *pick = &merge->picks[i];
        const struct offcut_ptx_item *entry = offcut_ptx_find(merge->modules[pick->module], pick->name);
        if (!entry || entry->kind != OFFCUT_PTX_ENTRY || !entry->defined ||
            offcut_span_find(entry->body, merge->absent))
            return offcut_fail(err, OFFCUT_EUNSUPPORTED, "no run has compiled the kernel %.*s",
                               (int)pick->name.size, pick->name.data);
        self->symbols[symbol_of(self, pick->module, entry)] =
            (struct merged_symbol){ pick->module, entry, NAMED, i, .holder = i };
        pick->size = entry->body.size;
    }
    hold_rest(self);
    for (uint32_t i = 0; i < merge->pick_count; i++) {
        self->turn++;
        search(self, i, merge->picks[i].module,
               offcut_ptx_find(merge->modules[merge->picks[i].module], merge->picks[i].name), hold);
    }
    for (uint32_t module = 0; module < merge->module_count; module++) {
        const struct offcut_ptx *ptx = merge->modules[module];
        self->turn++;
        for (const struct offcut_ptx_item *item = ptx->items; item < ptx->items + ptx->item_count; item++) {
            uint32_t id = offcut_map_get(&self->by_name, item->name);
            bool is_picked = id != OFFCUT_NONE && self->symbols[id].pick != OFFCUT_NONE &&
                             self->symbols[id].module == module;
            if (item->kind == OFFCUT_PTX_ENTRY
                    ? item->defined && !is_picked
                    : module != merge->base && is_rest(self, item) && item->kind != OFFCUT_PTX_VARIABLE)
                search(self, 0, module, item, note_stranger);
        }
    }
    return true;
}

static uint32_t group_of(uint32_t *groups, uint32_t root)
{
    while (groups[root] != root)
        root = groups[root] = groups[groups[root]];
    return root;
}

static bool settle_groups(struct merger *self, struct offcut_error *err)
{
    const struct offcut_ptx_merge *merge = self->merge;
    const struct merged_holding *holdings = (const struct merged_holding *)self->holdings.data;
    size_t count = self->holdings.size / sizeof *holdings;
    uint32_t conflict = OFFCUT_NONE;
    for (uint32_t i = 0; i <= merge->pick_count; i++)
        self->groups[i] = i;
    for (size_t i = 0; i < count; i++) {
        const struct merged_symbol *symbol = &self->symbols[holdings[i].symbol];
        if (!symbol->is_fitted && !symbol->is_conflicted)
            continue;
        uint32_t a = group_of(self->groups, symbol->holder), b = group_of(self->groups, holdings[i].root);
        self->groups[a > b ? a : b] = a > b ? b : a;
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t group = group_of(self->groups, holdings[i].root);
        if (!self->symbols[holdings[i].symbol].is_conflicted)
            continue;
        conflict = holdings[i].symbol;
        if (group < merge->pick_count)
            merge->picks[group].is_conflicted = true;
    }
    for (uint32_t i = 0; i < merge->pick_count; i++) {
        struct offcut_ptx_pick *pick = &merge->picks[i];
        pick->group = group_of(self->groups, i);
        pick->needs_base = pick->group == group_of(self->groups, merge->pick_count);
        pick->is_conflicted = merge->picks[pick->group].is_conflicted;
    }
    return conflict == OFFCUT_NONE ||
           offcut_fail(err, OFFCUT_EUNSUPPORTED, "runs of cicc disagree about %.*s",
                       (int)self->symbols[conflict].item->name.size, self->symbols[conflict].item->name.data);
}

enum merged_tier { TIER_RANKED, TIER_BY_USE, TIER_ASSERT, TIER_LIBRARY };

struct ordered_symbol {
    uint32_t tier, rank, id;
    struct offcut_span name;
};

static int compare_symbols(const void *left, const void *right)
{
    const struct ordered_symbol *a = left, *b = right;
    return a->tier != b->tier   ? (a->tier > b->tier) - (a->tier < b->tier)
           : a->rank != b->rank ? (a->rank > b->rank) - (a->rank < b->rank)
                                : offcut_span_compare(a->name, b->name);
}

/* libdevice's tables keep its own order, whichever is used first. From sm_100 on, that is another. */
static struct ordered_symbol order_of(struct merger *self, uint32_t id, struct offcut_map *objects)
{
    static const char *const older[] = { "__cudart_i2opi_f", "__cudart_sin_cos_coeffs", "__cudart_i2opi_d" };
    static const char *const newer[] = { "__cudart_i2opi_f", "__cudart_i2opi_d", "__cudart_sin_cos_coeffs" };
    struct offcut_span target = self->merge->modules[self->merge->base]->target;
    const char *const *tables =
        target.size >= strlen("sm_100") && offcut_span_starts(target, "sm_1") ? newer : older;
    const struct merged_symbol *symbol = &self->symbols[id];
    const struct offcut_ptx_ranks *ranks = self->merge->ranks;
    struct offcut_span name = symbol->item->name;
    uint32_t rank = symbol->item->defined || symbol->item->kind == OFFCUT_PTX_VARIABLE
                        ? offcut_ptx_rank_of_name(ranks, name)
                        : OFFCUT_NONE;
    if (symbol->kind == STRING) {
        rank = offcut_ptx_rank_of_string(ranks, bytes_of(self, symbol->item));
    } else if (symbol->kind == NAMELESS) {
        uint32_t earlier = offcut_map_get(objects, symbol->item->tail) + 1;
        (void)offcut_map_put(objects, symbol->item->tail, earlier);
        rank = offcut_ptx_rank_of_nameless(ranks, bytes_of(self, symbol->item), earlier);
    }
    if (symbol->kind != NAMED)
        name = symbol->item->tail;
    if (rank != OFFCUT_NONE)
        return (struct ordered_symbol){ TIER_RANKED, rank, id, name };
    for (uint32_t i = 0; i < sizeof older / sizeof(void *); i++)
        if (offcut_span_is(name, tables[i]))
            return (struct ordered_symbol){ TIER_LIBRARY, i, id, name };
    return (struct ordered_symbol){ offcut_span_starts(name, "__cudart_") ||
                                            offcut_span_starts(name, "__internal_")
                                        ? TIER_LIBRARY
                                    : offcut_span_is(name, "__assertfail") ? TIER_ASSERT
                                                                           : TIER_BY_USE,
                                    symbol->first_use, id, name };
}

enum merged_list { PROTOTYPES, VARIABLES, DEFINITIONS };

static bool is_in(const struct merged_symbol *symbol, enum merged_list list)
{
    if (!symbol->item || symbol->item->kind == OFFCUT_PTX_VARIABLE)
        return symbol->item && list == VARIABLES;
    return list == PROTOTYPES
               ? symbol->has_prototype || !symbol->item->defined || symbol->item->kind == OFFCUT_PTX_ALIAS
               : list == DEFINITIONS && symbol->item->defined;
}

/* Equal nameless objects take their ranks in the order of their first uses. */
static uint32_t sort_list(struct merger *self, enum merged_list list, struct ordered_symbol *out)
{
    struct offcut_map objects = { .arena = self->arena };
    uint32_t count = 0;
    for (uint32_t id = 0; id < self->count; id++)
        if (is_in(&self->symbols[id], list))
            out[count++] =
                (struct ordered_symbol){ 0, self->symbols[id].first_use, id, self->symbols[id].item->name };
    qsort(out, count, sizeof *out, compare_symbols);
    for (uint32_t i = 0; i < count; i++)
        out[i] = order_of(self, out[i].id, &objects);
    qsort(out, count, sizeof *out, compare_symbols);
    offcut_map_free(&objects);
    return count;
}

static void note_uses(struct merger *self, uint32_t id, uint32_t *uses)
{
    const struct merged_symbol *user = &self->symbols[id];
    const struct offcut_ptx *ptx = self->merge->modules[user->module];
    for (const struct offcut_ptx_mark *mark = offcut_ptx_marks(ptx, user->item);
         mark < offcut_ptx_marks_end(ptx, user->item); mark++) {
        if (!offcut_ptx_is_reference(mark))
            continue;
        struct merged_symbol *used = &self->symbols[self->modules[user->module].ids[mark->value]];
        used->first_use = used->first_use ? used->first_use : ++*uses;
        used->has_prototype |= user->position < used->position;
    }
}

/* An initialiser can only name earlier variables. The literals are named as cicc names them. */
static void list_variable(struct merger *self, uint32_t start, uint32_t counts[3], struct offcut_buf *order)
{
    uint32_t depth = 0;
    if (!self->symbols[start].is_written)
        self->stack[depth++] = start;
    for (self->symbols[start].is_written = true; depth > 0;) {
        uint32_t id = self->stack[depth - 1], next = OFFCUT_NONE;
        struct merged_symbol *symbol = &self->symbols[id];
        const struct offcut_ptx *ptx = self->merge->modules[symbol->module];
        for (; next == OFFCUT_NONE && symbol->next_mark < symbol->item->mark_count; symbol->next_mark++) {
            const struct offcut_ptx_mark *mark = offcut_ptx_marks(ptx, symbol->item) + symbol->next_mark;
            uint32_t used =
                offcut_ptx_is_reference(mark) ? self->modules[symbol->module].ids[mark->value] : OFFCUT_NONE;
            if (used != OFFCUT_NONE && is_in(&self->symbols[used], VARIABLES) &&
                !self->symbols[used].is_written)
                next = used;
        }
        if (next != OFFCUT_NONE) {
            self->symbols[self->stack[depth++] = next].is_written = true;
            continue;
        }
        uint32_t number = counts[symbol->kind]++;
        if (symbol->kind != NAMED)
            self->names[id] = offcut_span_of(
                symbol->kind == NAMELESS ? offcut_arena_printf(self->arena, "__unnamed_%u", number + 1)
                : number                 ? offcut_arena_printf(self->arena, "$str$%u", number)
                                         : "$str");
        offcut_buf_add(order, &id, sizeof id);
        depth--;
    }
}

static void write_item(struct merger *self, uint32_t id, bool as_prototype)
{
    const struct merged_symbol *symbol = &self->symbols[id];
    const struct offcut_ptx_source *source = &self->modules[symbol->module].source;
    const struct offcut_ptx_item *item = as_prototype && symbol->item->kind == OFFCUT_PTX_ALIAS
                                             ? &source->ptx->items[symbol->item->first]
                                             : symbol->item;
    (as_prototype ? offcut_ptx_write_prototype : offcut_ptx_write_item)(&self->writer, source, item,
                                                                        item->linkage);
}

static bool write_module(struct merger *self, struct offcut_buf *out, struct offcut_error *err)
{
    const struct offcut_ptx *base = self->merge->modules[self->merge->base];
    struct ordered_symbol *definitions =
        offcut_arena_new(self->arena, 2 * (size_t)self->count, sizeof *definitions);
    if (!definitions)
        return offcut_fail_memory(err);
    struct ordered_symbol *list = definitions + self->count;
    struct offcut_buf variables = { .arena = self->arena };
    uint32_t count = sort_list(self, DEFINITIONS, definitions), uses = 0, counts[3] = { 0 };
    for (uint32_t i = 0; i < count; i++)
        self->symbols[definitions[i].id].position = i + 1;
    for (uint32_t i = 0; i < count; i++)
        note_uses(self, definitions[i].id, &uses);
    for (uint32_t i = 0, total = sort_list(self, VARIABLES, list); i < total; i++)
        list_variable(self, list[i].id, counts, &variables);
    for (size_t i = 0; i < variables.size / sizeof(uint32_t); i++)
        note_uses(self, ((const uint32_t *)variables.data)[i], &uses);
    offcut_ptx_writer_free(&self->writer);
    self->writer = (struct offcut_ptx_writer){ .out = out };
    offcut_ptx_write_banner(&self->writer, base);
    offcut_ptx_write_header(&self->writer, base);
    for (uint32_t i = 0, total = sort_list(self, PROTOTYPES, list); i < total; i++)
        write_item(self, list[i].id, true);
    for (size_t i = 0; i < variables.size / sizeof(uint32_t); i++)
        write_item(self, ((const uint32_t *)variables.data)[i], false);
    for (uint32_t i = 0; i < count; i++)
        write_item(self, definitions[i].id, false);
    return offcut_ptx_write_end(&self->writer, base, err) && offcut_arena_ok(self->arena, err);
}

static bool open_modules(struct merger *self, struct offcut_error *err)
{
    const struct offcut_ptx_merge *merge = self->merge;
    size_t most = 1;
    for (uint32_t i = 0; i < merge->module_count; i++) {
        if (!offcut_ptx_check_divisible(merge->modules[i], err))
            return false;
        most += merge->modules[i]->item_count;
    }
    self->modules = offcut_arena_new(self->arena, merge->module_count, sizeof *self->modules);
    self->symbols = offcut_arena_new(self->arena, most, sizeof *self->symbols);
    self->names = offcut_arena_new(self->arena, most, sizeof *self->names);
    self->stack = offcut_arena_new(self->arena, most, sizeof *self->stack);
    self->groups = offcut_arena_new(self->arena, (size_t)merge->pick_count + 1, sizeof *self->groups);
    for (uint32_t i = 0; !self->arena->failed && i < merge->module_count; i++) {
        size_t count = merge->modules[i]->item_count;
        uint32_t *ids = offcut_arena_new(self->arena, 2 * count, sizeof *ids);
        if (ids) {
            memset(ids, 0xff, count * sizeof *ids);
            self->modules[i] =
                (struct merged_module){ { merge->modules[i], ids, self->names }, ids, ids + count };
        }
    }
    return offcut_arena_ok(self->arena, err);
}

bool offcut_ptx_merge(const struct offcut_ptx_merge *merge, struct offcut_buf *out, struct offcut_error *err)
{
    struct offcut_arena *arena = out->arena;
    struct merger self = { merge,
                           arena,
                           .by_name.arena = arena,
                           .base_objects.arena = arena,
                           .holdings.arena = arena,
                           .text.arena = arena,
                           .other_text.arena = arena };
    for (uint32_t i = 0; i < merge->pick_count; i++)
        merge->picks[i] =
            (struct offcut_ptx_pick){ merge->picks[i].name, merge->picks[i].module, .group = i };
    bool ok = open_modules(&self, err) && hold_all(&self, err) && offcut_arena_ok(arena, err) &&
              settle_groups(&self, err) && write_module(&self, out, err);
    offcut_ptx_writer_free(&self.writer);
    return ok;
}
