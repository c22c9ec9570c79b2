/* Each list is sorted by priority, and then searched depth first, so that a symbol pulls ahead of itself
 * whatever a part shows to come before it.
 *
 * The priority is the place in the given order. Symbols that have none follow in the tiers
 * in which cicc writes them, and within a tier by first use. That is also why a part is not always a witness:
 * it lists a string where its own kernels first use it, so only the part with the first use of all counts. */
#include "ptx/order.h"

#include "ptx/reader.h"

#include <stdlib.h>

enum tier {
    TIER_GIVEN,
    TIER_GLOBAL,   /* virtual tables */
    TIER_STATIC,   /* functions, their static variables and their __func__ */
    TIER_INSTANCE, /* such variables in instances of templates */
    TIER_BY_USE,   /* strings and declarations */
    TIER_ASSERT,
    TIER_LIBRARY, /* libdevice */
};

struct node {
    uint32_t id;
    uint32_t root; /* the node that pulled it in the latest search */
    enum tier tier;
    uint32_t rank; /* the given place, or else the first use */
    struct offcut_span name;
};

struct edge {
    uint32_t after, before; /* symbols */
};

struct sorter {
    const struct offcut_ptx_symbols *symbols;
    struct offcut_map given;     /* names to places */
    const uint32_t *definitions; /* in order, once that is known */
    /* Per symbol: */
    uint32_t *ranks;      /* the given place in the present list, or OFFCUT_NONE */
    uint32_t *positions;  /* of a definition, from 1; 0 for variables, which come before them all */
    uint32_t *first_uses; /* the least position of a user */
    uint32_t *local_uses; /* the same within one module */
    uint32_t *places;     /* in `nodes`; OFFCUT_NONE if it is not in the present list */
    bool *has_prototype;
    /* The present list: */
    struct node *nodes, *found;
    uint32_t node_count;
    uint32_t *stack, *next_edges;
    struct edge *edges;
    size_t edge_count, edge_capacity;
    bool failed;
};

static bool is_in_list(const struct offcut_ptx_item *item, enum offcut_ptx_list list)
{
    return offcut_ptx_is_symbol(item) && list == (item->kind == OFFCUT_PTX_VARIABLE ? OFFCUT_PTX_VARIABLES
                                                  : item->defined                   ? OFFCUT_PTX_DEFINITIONS
                                                                                    : OFFCUT_PTX_PROTOTYPES);
}

static void note_uses(const struct sorter *self, const struct offcut_ptx_module *module,
                      const struct offcut_ptx_item *item, uint32_t *uses)
{
    uint32_t position = self->positions[module->ids[item->first]];
    for (const struct offcut_ptx_mark *mark = offcut_ptx_marks(&module->ptx, item);
         mark < offcut_ptx_marks_end(&module->ptx, item); mark++)
        if (offcut_ptx_is_reference(mark) && position < uses[module->ids[mark->value]])
            uses[module->ids[mark->value]] = position;
}

static void find_first_uses(const struct sorter *self)
{
    const struct offcut_ptx_symbols *symbols = self->symbols;
    memset(self->first_uses, 0xff, symbols->count * sizeof *self->first_uses);
    for (uint32_t id = 0; id < symbols->count; id++)
        if (symbols->items[id].live)
            note_uses(self, symbols->items[id].kept.module, symbols->items[id].kept.item, self->first_uses);
}

static void find_ranks(const struct sorter *self, enum offcut_ptx_list list)
{
    const struct offcut_ptx_symbols *symbols = self->symbols;
    memset(self->ranks, 0xff, symbols->count * sizeof *self->ranks);
    for (size_t m = 0; m < symbols->module_count; m++) {
        const struct offcut_ptx_module *module = &symbols->modules[m];
        for (uint32_t i = 0; i < module->ptx.item_count; i++) {
            if (!is_in_list(&module->ptx.items[i], list))
                continue;
            uint32_t rank = offcut_map_get(&self->given, module->ptx.items[i].name);
            if (rank < self->ranks[module->ids[i]])
                self->ranks[module->ids[i]] = rank;
        }
    }
}

/* True if template arguments follow the first qualified name in the mangled one. */
static bool is_instance(struct offcut_span name)
{
    size_t i = offcut_span_starts(name, "_Z") ? 2 : name.size;
    while (i < name.size && strchr("ZNKL", name.data[i]))
        i++;
    while (i < name.size && name.data[i] >= '1' && name.data[i] <= '9') {
        size_t length = 0;
        for (; i < name.size && length < name.size && name.data[i] >= '0' && name.data[i] <= '9'; i++)
            length = length * 10 + (size_t)(name.data[i] - '0');
        i += length;
    }
    return i < name.size && name.data[i] == 'I';
}

/* The tier of the static variables of the function that first uses this variable. */
static enum tier tier_of_user(const struct sorter *self, uint32_t id)
{
    uint32_t use = self->first_uses[id];
    bool in_function = use != 0 && use != OFFCUT_NONE;
    return in_function && is_instance(self->symbols->names[self->definitions[use - 1]]) ? TIER_INSTANCE
                                                                                        : TIER_STATIC;
}

static enum tier tier_of(const struct sorter *self, uint32_t id)
{
    const struct offcut_ptx_symbol *symbol = &self->symbols->items[id];
    const struct offcut_ptx_item *item = symbol->kept.item;
    if (offcut_span_starts(item->name, "__cudart_") || offcut_span_starts(item->name, "__internal_"))
        return TIER_LIBRARY;
    if (offcut_span_is(item->name, "__assertfail"))
        return TIER_ASSERT;
    if (symbol->literal == OFFCUT_PTX_NVCC_UNNAMED)
        return tier_of_user(self, id);
    if (symbol->literal || !item->defined)
        return TIER_BY_USE;
    if (item->kind != OFFCUT_PTX_VARIABLE)
        return TIER_STATIC;
    return !offcut_span_starts(item->name, "_ZZ") ? TIER_GLOBAL
           : is_instance(item->name)              ? TIER_INSTANCE
                                                  : TIER_STATIC;
}

static int compare_numbers(uint32_t a, uint32_t b)
{
    return (a > b) - (a < b);
}

static int compare_nodes(const void *left, const void *right)
{
    const struct node *a = left, *b = right;
    int order = compare_numbers(a->root, b->root);
    order = order ? order : compare_numbers(a->tier, b->tier);
    order = order ? order : compare_numbers(a->rank, b->rank);
    order = order ? order : offcut_span_compare(a->name, b->name);
    return order ? order : compare_numbers(a->id, b->id);
}

static void place_nodes(const struct sorter *self)
{
    for (uint32_t i = 0; i < self->node_count; i++)
        self->places[self->nodes[i].id] = i;
}

static void sort_nodes(const struct sorter *self)
{
    qsort(self->nodes, self->node_count, sizeof *self->nodes, compare_nodes);
    place_nodes(self);
}

/* libdevice's tables keep its own order, whichever is used first. */
static uint32_t rank_by_use(const struct sorter *self, uint32_t id)
{
    static const char *const tables[] = { "__cudart_i2opi_f", "__cudart_sin_cos_coeffs", "__cudart_i2opi_d" };
    for (uint32_t i = 0; i < OFFCUT_COUNT(tables); i++)
        if (offcut_span_is(self->symbols->items[id].kept.item->name, tables[i]))
            return i;
    return self->first_uses[id];
}

static void make_nodes(struct sorter *self, enum offcut_ptx_list list)
{
    self->node_count = 0;
    for (uint32_t id = 0; id < self->symbols->count; id++) {
        const struct offcut_ptx_symbol *symbol = &self->symbols->items[id];
        self->places[id] = OFFCUT_NONE;
        if (!symbol->live || !(is_in_list(symbol->kept.item, list) ||
                               (list == OFFCUT_PTX_PROTOTYPES && self->has_prototype[id])))
            continue;
        bool given = self->ranks[id] != OFFCUT_NONE;
        self->nodes[self->node_count++] =
            (struct node){ .id = id,
                           .tier = given ? TIER_GIVEN : tier_of(self, id),
                           .rank = given ? self->ranks[id] : rank_by_use(self, id),
                           .name = symbol->literal ? symbol->kept.item->tail : symbol->kept.item->name };
    }
    sort_nodes(self);
}

static void add_edge(struct sorter *self, uint32_t before, uint32_t after)
{
    struct edge *edges = offcut_grow(self->edges, &self->edge_capacity, self->edge_count + 1, sizeof *edges);
    self->failed |= !edges;
    if (edges) {
        self->edges = edges;
        edges[self->edge_count++] = (struct edge){ after, before };
    }
}

static void find_local_uses(const struct sorter *self, const struct offcut_ptx_module *module)
{
    for (uint32_t i = 0; i < module->ptx.item_count; i++)
        if (module->ids[i] != OFFCUT_NONE)
            self->local_uses[module->ids[i]] = OFFCUT_NONE;
    for (uint32_t i = 0; i < module->ptx.item_count; i++)
        if (module->ids[i] != OFFCUT_NONE)
            note_uses(self, module, &module->ptx.items[i], self->local_uses);
}

static void add_edges_of(struct sorter *self, const struct offcut_ptx_module *module,
                         enum offcut_ptx_list list)
{
    if (list != OFFCUT_PTX_DEFINITIONS)
        find_local_uses(self, module);
    for (uint32_t i = 0, previous = 0; i < module->ptx.item_count; i++) {
        uint32_t id = module->ids[i];
        if (!is_in_list(&module->ptx.items[i], list) || self->places[id] == OFFCUT_NONE)
            continue;
        bool is_fixed = list == OFFCUT_PTX_DEFINITIONS ||
                        (self->ranks[id] != OFFCUT_NONE && !self->symbols->items[id].literal);
        if (!is_fixed && self->local_uses[id] > self->first_uses[id])
            continue;
        /* A symbol with a given place is never pulled. */
        for (; previous < i; previous++)
            if (is_in_list(&module->ptx.items[previous], list) &&
                self->places[module->ids[previous]] != OFFCUT_NONE &&
                self->ranks[module->ids[previous]] == OFFCUT_NONE)
                add_edge(self, module->ids[previous], id);
    }
}

static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return a->after != b->after ? compare_numbers(a->after, b->after) : compare_numbers(a->before, b->before);
}

/* Reorders the nodes so that every edge holds, but for one in each cycle. */
static void pull(struct sorter *self)
{
    struct edge *edges = self->edges;
    for (size_t i = 0; i < self->edge_count; i++)
        edges[i] = (struct edge){ self->places[edges[i].after], self->places[edges[i].before] };
    qsort(edges, self->edge_count, sizeof *edges, compare_edges);
    for (uint32_t i = 0; i < self->node_count; i++)
        self->nodes[i].root = self->next_edges[i] = OFFCUT_NONE;
    for (size_t i = self->edge_count; i-- > 0;)
        self->next_edges[edges[i].after] = (uint32_t)i;
    for (uint32_t root = 0, done = 0; root < self->node_count; root++) {
        if (self->nodes[root].root != OFFCUT_NONE)
            continue;
        self->nodes[root].root = 2 * root + 1; /* It sorts after those that it pulls. */
        self->stack[0] = root;
        for (uint32_t depth = 1; depth > 0;) {
            uint32_t top = self->stack[depth - 1], edge = self->next_edges[top];
            if (edge >= self->edge_count || edges[edge].after != top) {
                self->found[done++] = self->nodes[self->stack[--depth]];
                continue;
            }
            self->next_edges[top]++;
            if (self->nodes[edges[edge].before].root == OFFCUT_NONE) {
                self->nodes[edges[edge].before].root = 2 * root;
                self->stack[depth++] = edges[edge].before;
            }
        }
    }
    for (size_t i = 0; i < self->edge_count; i++)
        edges[i] = (struct edge){ self->nodes[edges[i].after].id, self->nodes[edges[i].before].id };
    memcpy(self->nodes, self->found, self->node_count * sizeof *self->nodes);
    place_nodes(self);
}

/* Unlike the others, these edges must hold: an initialiser can only name earlier variables. */
static void pull_initialisers(struct sorter *self)
{
    self->edge_count = 0;
    for (uint32_t i = 0; i < self->node_count; i++) {
        struct offcut_ptx_place place = self->symbols->items[self->nodes[i].id].kept;
        for (const struct offcut_ptx_mark *mark = offcut_ptx_marks(&place.module->ptx, place.item);
             mark < offcut_ptx_marks_end(&place.module->ptx, place.item); mark++)
            if (offcut_ptx_is_reference(mark) && self->places[place.module->ids[mark->value]] != OFFCUT_NONE)
                add_edge(self, place.module->ids[mark->value], self->nodes[i].id);
    }
    pull(self);
}

static void sort_list(struct sorter *self, enum offcut_ptx_list list, struct offcut_ptx_order *out)
{
    find_ranks(self, list);
    make_nodes(self, list);
    self->edge_count = 0;
    for (uint32_t i = 0; i < self->symbols->module_count; i++)
        add_edges_of(self, &self->symbols->modules[i], list);
    pull(self);
    /* What one symbol pulled from several parts now lies part by part; a second round interleaves it. */
    sort_nodes(self);
    pull(self);
    if (list == OFFCUT_PTX_VARIABLES)
        pull_initialisers(self);
    for (out->counts[list] = 0; out->counts[list] < self->node_count; out->counts[list]++)
        out->symbols[list][out->counts[list]] = self->nodes[out->counts[list]].id;
}

static void sort_lists(struct sorter *self, struct offcut_ptx_order *out)
{
    const struct offcut_ptx_symbols *symbols = self->symbols;
    find_ranks(self, OFFCUT_PTX_DEFINITIONS);
    for (uint32_t id = 0; id < symbols->count; id++)
        if (symbols->items[id].live && is_in_list(symbols->items[id].kept.item, OFFCUT_PTX_DEFINITIONS))
            self->positions[id] = self->ranks[id] == OFFCUT_NONE ? OFFCUT_NONE : self->ranks[id] + 1;
    find_first_uses(self);
    sort_list(self, OFFCUT_PTX_DEFINITIONS, out);
    self->definitions = out->symbols[OFFCUT_PTX_DEFINITIONS];
    for (uint32_t i = 0; i < self->node_count; i++)
        self->positions[self->nodes[i].id] = i + 1;
    find_first_uses(self);
    for (uint32_t i = 0; i < self->node_count; i++) {
        uint32_t id = self->nodes[i].id;
        self->has_prototype[id] = self->first_uses[id] < self->positions[id] ||
                                  symbols->items[id].kept.item->kind == OFFCUT_PTX_ALIAS;
    }
    sort_list(self, OFFCUT_PTX_VARIABLES, out);
    sort_list(self, OFFCUT_PTX_PROTOTYPES, out);
}

static bool give(struct sorter *self, struct offcut_span name)
{
    return offcut_map_get(&self->given, name) != OFFCUT_NONE ||
           offcut_map_put(&self->given, name, (uint32_t)self->given.count);
}

static bool read_given_order(struct sorter *self)
{
    const struct offcut_strv *order = self->symbols->join->order;
    bool ok = true;
    for (size_t i = 0; ok && order && i < order->count; i++)
        ok = give(self, offcut_span_of(order->items[i]));
    for (uint32_t i = 0; !order && i < self->symbols->module_count; i++) {
        struct offcut_span rest = self->symbols->modules[i].ptx.banner, line;
        while (ok && offcut_span_line(&rest, &line)) {
            if (!offcut_span_starts(line, OFFCUT_PTX_ORDER_LINE))
                continue;
            const char *name = line.data + strlen(OFFCUT_PTX_ORDER_LINE);
            ok =
                give(self, offcut_ptx_tokens_peek((struct offcut_ptx_tokens){ name, line.data + line.size }));
        }
    }
    return ok;
}

bool offcut_ptx_order_find(const struct offcut_ptx_symbols *symbols, struct offcut_ptx_order *out,
                           struct offcut_error *err)
{
    size_t count = symbols->count;
    struct sorter self = { .symbols = symbols,
                           .has_prototype = calloc(count, sizeof *self.has_prototype),
                           .nodes = calloc(count, sizeof *self.nodes),
                           .found = calloc(count, sizeof *self.found) };
    self.edges = offcut_grow(NULL, &self.edge_capacity, count, sizeof *self.edges);
    *out = (struct offcut_ptx_order){ 0 };
    uint32_t **const arrays[] = { &self.ranks,  &self.positions, &self.first_uses, &self.local_uses,
                                  &self.places, &self.stack,     &self.next_edges };
    bool ok = self.has_prototype && self.nodes && self.found && self.edges && read_given_order(&self);
    for (size_t i = 0; ok && i < OFFCUT_COUNT(arrays); i++)
        ok = (*arrays[i] = calloc(count, sizeof(uint32_t))) != NULL;
    for (size_t i = 0; ok && i < OFFCUT_PTX_LIST_COUNT; i++)
        ok = (out->symbols[i] = calloc(count, sizeof(uint32_t))) != NULL;
    if (ok)
        sort_lists(&self, out);
    for (size_t i = 0; i < OFFCUT_COUNT(arrays); i++)
        free(*arrays[i]);
    free(self.has_prototype);
    free(self.nodes);
    free(self.found);
    free(self.edges);
    offcut_map_free(&self.given);
    return (ok && !self.failed) || offcut_fail_memory(err);
}

void offcut_ptx_order_free(struct offcut_ptx_order *order)
{
    for (size_t i = 0; i < OFFCUT_PTX_LIST_COUNT; i++)
        free(order->symbols[i]);
    *order = (struct offcut_ptx_order){ 0 };
}
