/* Matches the parts' symbols, orders them, names the literals, and writes the module. A definition replaces
 * .extern declarations. Literals ($str, __unnamed_1, _$_str, __const_$_*) are identified by their contents.
 * Labels, .file numbers and .debug_str are renumbered and merged, and only comments before .version stay.
 *
 * The join never chooses between two versions of a symbol. It fails if a function or variable differs, as
 * when each part specialised a __noinline__ function for its callers; and if a static __shared__ variable is
 * inside a function in one part and elsewhere in another, for each saw only some of its users. */
#include "ptx/join.h"

#include "ptx/order.h"

/* As the compilers name the first of a kind, and the later ones. */
static const struct {
    const char *first, *stem;
} literal_names[OFFCUT_PTX_LITERAL_COUNT] = {
    [OFFCUT_PTX_NVCC_STRING] = { "$str", "$str$" },
    [OFFCUT_PTX_NVCC_UNNAMED] = { NULL, "__unnamed_" },
    [OFFCUT_PTX_CLANG_STRING] = { "_$_str", "_$_str" },
    [OFFCUT_PTX_CLANG_TABLE] = { NULL, "__const_$_" },
};

static bool name_literals(struct offcut_ptx_symbols *symbols, const struct offcut_ptx_order *order,
                          struct offcut_error *err)
{
    unsigned counts[OFFCUT_PTX_LITERAL_COUNT] = { 0 };
    for (uint32_t i = 0; i < order->counts[OFFCUT_PTX_VARIABLES]; i++) {
        uint32_t id = order->symbols[OFFCUT_PTX_VARIABLES][i];
        enum offcut_ptx_literal literal = symbols->items[id].literal;
        if (!literal)
            continue;
        const char *first = literal_names[literal].first;
        do {
            unsigned number = counts[literal]++ + !first;
            if (number)
                offcut_strv_printf(&symbols->strings, "%s%u", literal_names[literal].stem, number);
            else
                offcut_strv_add(&symbols->strings, first);
            if (!offcut_strv_ok(&symbols->strings, err))
                return false;
            symbols->names[id] = offcut_span_of(symbols->strings.items[symbols->strings.count - 1]);
        } while (offcut_map_get(&symbols->by_name, symbols->names[id]) != OFFCUT_NONE);
    }
    return true;
}

static void write_symbol(struct offcut_ptx_writer *writer, const struct offcut_ptx_symbol *symbol,
                         enum offcut_ptx_list list)
{
    struct offcut_ptx_place place = symbol->kept;
    if (list != OFFCUT_PTX_PROTOTYPES) {
        offcut_ptx_write_item(writer, &place.module->source, place.item, symbol->linkage);
    } else if (place.item->kind == OFFCUT_PTX_ALIAS) {
        const struct offcut_ptx_item *declaration = &place.module->ptx.items[place.item->first];
        offcut_ptx_write_prototype(writer, &place.module->source, declaration, declaration->linkage);
    } else {
        offcut_ptx_write_prototype(writer, &place.module->source, place.item, symbol->linkage);
    }
}

static bool write_module(const struct offcut_ptx_symbols *symbols, const struct offcut_ptx_order *order,
                         struct offcut_buf *out, struct offcut_error *err)
{
    const struct offcut_ptx *model = &symbols->modules[0].ptx;
    struct offcut_ptx_writer writer = { .out = out };
    size_t size = 0;
    for (uint32_t id = 0; id < symbols->count; id++)
        if (symbols->items[id].live)
            size += symbols->items[id].kept.item->tail.size + symbols->items[id].kept.item->body.size;
    offcut_buf_reserve(out, size + size / 8);
    offcut_ptx_write_banner(&writer, model);
    offcut_ptx_write_header(&writer, model);
    for (enum offcut_ptx_list list = OFFCUT_PTX_PROTOTYPES; list < OFFCUT_PTX_LIST_COUNT; list++)
        for (uint32_t i = 0; i < order->counts[list]; i++)
            write_symbol(&writer, &symbols->items[order->symbols[list][i]], list);
    bool ok = offcut_ptx_write_end(&writer, model, err);
    offcut_ptx_writer_free(&writer);
    return ok;
}

bool offcut_ptx_join(const struct offcut_ptx_join *join, struct offcut_buf *out, struct offcut_error *err)
{
    if (join->count == 0)
        return offcut_fail(err, OFFCUT_EUSAGE, "there is no PTX to join");
    struct offcut_ptx_symbols symbols;
    struct offcut_ptx_order order = { 0 };
    bool ok = offcut_ptx_symbols_match(join, &symbols, err) && offcut_ptx_order_find(&symbols, &order, err) &&
              name_literals(&symbols, &order, err) && write_module(&symbols, &order, out, err);
    offcut_ptx_order_free(&order);
    offcut_ptx_symbols_free(&symbols);
    return ok;
}
