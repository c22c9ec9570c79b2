/* NVIDIA does not document how instructions are encoded, so a cubin's bytes are taken as they are, and what
 * they refer to is learnt from relocations. Those of a variable count too: code that reads a table of
 * function pointers, or stores the address of a virtual table, may call all that is in it.
 *
 * The nodes of the graph are the sections, and after them the symbols. */
#include "check/nvidia/calls.h"

#include "base/buf.h"
#include "base/hash.h"
#include "check/names.h"

#include <stdlib.h>

struct relocation {
    uint64_t section, offset; /* where it applies */
    uint32_t symbol;
};

struct graph {
    const struct offcut_elf *elf;
    struct offcut_symbols symbols;
    struct relocation *relocations; /* by place */
    size_t count, capacity;
    size_t allowance; /* of relocations to be followed: variables may overlap */
    struct offcut_calls *calls;
    struct offcut_buf code;
};

static int by_place(const void *a, const void *b)
{
    const struct relocation *x = a, *y = b;
    if (x->section != y->section)
        return (x->section > y->section) - (x->section < y->section);
    return (x->offset > y->offset) - (x->offset < y->offset);
}

/* Of its records; 0 if it is no section of relocations. */
static size_t record_size(const struct offcut_section *section)
{
    uint32_t type = section->header.sh_type;
    return type == SHT_REL ? sizeof(Elf64_Rel) : type == SHT_RELA ? sizeof(Elf64_Rela) : 0;
}

static struct relocation relocation_at(const struct offcut_section *section, size_t at)
{
    const char *record = section->bytes.data + at;
    return (struct relocation){ section->header.sh_info, OFFCUT_ELF_LOAD(record, Elf64_Rel, r_offset),
                                (uint32_t)GELF_R_SYM(OFFCUT_ELF_LOAD(record, Elf64_Rel, r_info)) };
}

static bool read_relocations(struct graph *graph)
{
    for (size_t i = 0; i < graph->elf->section_count; i++) {
        const struct offcut_section *section = &graph->elf->sections[i];
        size_t size = record_size(section);
        for (size_t at = 0; size && at + size <= section->bytes.size; at += size) {
            struct relocation *items =
                offcut_grow(graph->relocations, &graph->capacity, graph->count + 1, sizeof *items);
            if (!items)
                return false;
            graph->relocations = items;
            items[graph->count] = relocation_at(section, at);
            graph->count += items[graph->count].symbol < graph->symbols.count;
        }
    }
    if (graph->relocations)
        qsort(graph->relocations, graph->count, sizeof *graph->relocations, by_place);
    graph->allowance = 2 * graph->count;
    return true;
}

/* The index of the first at or after the place. */
static size_t find_relocation(const struct graph *graph, struct relocation place)
{
    size_t low = 0, high = graph->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (by_place(&graph->relocations[middle], &place) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Of a function that is defined elsewhere, only the name is known. */
static void refer(struct graph *graph, uint32_t index)
{
    GElf_Sym symbol = offcut_elf_symbol(&graph->symbols, index);
    struct offcut_span name;
    struct offcut_error ignored;
    if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
        offcut_calls_refer(graph->calls, (uint32_t)graph->elf->section_count + index);
    else if (symbol.st_shndx != SHN_UNDEF)
        offcut_calls_refer(graph->calls, symbol.st_shndx);
    else if (offcut_elf_symbol_name(&graph->symbols, &symbol, &name, &ignored))
        offcut_buf_add_le(&graph->code, sizeof(uint64_t), offcut_checksum(name));
}

/* Ends the node whose bytes are in graph->code, and whose relocations lie in that range. */
static void add_node(struct graph *graph, uint64_t section, uint64_t offset, uint64_t size)
{
    for (size_t i = find_relocation(graph, (struct relocation){ section, offset, 0 });
         i < graph->count && graph->allowance && graph->relocations[i].section == section &&
         graph->relocations[i].offset - offset < size;
         i++, graph->allowance--)
        refer(graph, graph->relocations[i].symbol);
    offcut_calls_add(graph->calls, offcut_buf_span(&graph->code), true);
    offcut_buf_resize(&graph->code, 0);
}

/* The compiler's own constants for a function count as its code. */
static void add_section(struct graph *graph, const struct offcut_map *sections, uint32_t index)
{
    const struct offcut_section *section = &graph->elf->sections[index];
    bool is_code = offcut_starts(section->name, ".text.") &&
                   offcut_map_get(sections, offcut_span_of(section->name)) == index;
    if (is_code) {
        offcut_buf_printf(&graph->code, ".nv.constant2%s", section->name + strlen(".text"));
        uint32_t constants = offcut_map_get(sections, offcut_buf_span(&graph->code));
        offcut_buf_resize(&graph->code, 0);
        offcut_buf_add_span(&graph->code, section->bytes);
        if (constants != OFFCUT_NONE)
            offcut_buf_add_span(&graph->code, graph->elf->sections[constants].bytes);
    }
    add_node(graph, index, 0, is_code ? UINT64_MAX : 0);
}

void offcut_nv_trace_calls(const struct offcut_elf *elf, struct offcut_symbols symbols,
                           const struct offcut_map *sections, struct offcut_calls *calls)
{
    struct graph graph = { .elf = elf, .symbols = symbols, .calls = calls };
    bool ok = read_relocations(&graph);
    for (uint32_t i = 0; ok && i < elf->section_count; i++)
        add_section(&graph, sections, i);
    for (size_t i = 0; ok && i < symbols.count; i++) {
        GElf_Sym symbol = offcut_elf_symbol(&symbols, i);
        bool is_variable = GELF_ST_TYPE(symbol.st_info) != STT_FUNC && symbol.st_shndx != SHN_UNDEF;
        add_node(&graph, symbol.st_shndx, symbol.st_value, is_variable ? symbol.st_size : 0);
    }
    offcut_calls_close(calls);
    calls->failed |= !ok || graph.code.failed;
    offcut_buf_free(&graph.code);
    free(graph.relocations);
}

static uint64_t hash_place(struct offcut_symbols *symbols, size_t index, uint64_t offset)
{
    GElf_Sym symbol = offcut_elf_symbol(symbols, index);
    struct offcut_span name;
    struct offcut_error ignored;
    struct offcut_buf stable = { 0 };
    if (offcut_elf_symbol_name(symbols, &symbol, &name, &ignored))
        offcut_name_stable(name.data, &stable);
    uint64_t hash = offcut_calls_mix(offcut_checksum(offcut_buf_span(&stable)), offset);
    offcut_buf_free(&stable);
    return hash;
}

/* Bank 3 holds the constant variables, and bank 4 the addresses of the others. */
uint64_t offcut_nv_data_layout(const struct offcut_elf *elf, struct offcut_symbols symbols)
{
    const struct offcut_section *constants = offcut_elf_section(elf, ".nv.constant3");
    const struct offcut_section *addresses = offcut_elf_section(elf, ".nv.constant4");
    uint64_t sum = 0;
    for (size_t i = 0; constants && i < symbols.count; i++) {
        GElf_Sym symbol = offcut_elf_symbol(&symbols, i);
        if (symbol.st_shndx == constants - elf->sections && GELF_ST_TYPE(symbol.st_info) != STT_SECTION)
            sum += hash_place(&symbols, i, symbol.st_value);
    }
    for (size_t i = 0; addresses && i < elf->section_count; i++) {
        const struct offcut_section *section = &elf->sections[i];
        size_t size = section->header.sh_info == addresses - elf->sections ? record_size(section) : 0;
        for (size_t at = 0; size && at + size <= section->bytes.size; at += size) {
            struct relocation slot = relocation_at(section, at);
            sum += slot.symbol < symbols.count ? hash_place(&symbols, slot.symbol, slot.offset) : 0;
        }
    }
    return sum;
}
