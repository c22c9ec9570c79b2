#include "format/elf/index.h"

#include <stdlib.h>

enum { SECTION_SHIFT = 36, POINTER_SIZE = 8 };

struct offcut_loaded_section {
    uint64_t address;
    const struct offcut_section *section;
};

/* A symbol table, and its section numbers that are too large for a symbol's own field. */
struct table {
    struct offcut_symbols symbols;
    struct offcut_span wide_sections;
};

static int order_of(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* Every kind of item starts with its address. */
static int by_address(const void *a, const void *b)
{
    return order_of(*(const uint64_t *)a, *(const uint64_t *)b);
}

static size_t count_below(const void *items, size_t count, size_t item_size, uint64_t address)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (by_address((const char *)items + middle * item_size, &address) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The last at an address is the one that is found. */
static int by_preference(const void *a, const void *b)
{
    const struct offcut_elf_definition *x = a, *y = b;
    int order = x->address != y->address ? by_address(a, b) : order_of(x->size, y->size);
    return order ? order : strcmp(y->name, x->name);
}

uint64_t offcut_elf_index_start(const struct offcut_elf_index *index, const struct offcut_section *section)
{
    return index->is_linked ? section->header.sh_addr
                            : (uint64_t)(section - index->elf.sections) << SECTION_SHIFT;
}

/* Thread-local sections overlap others. */
static bool is_loaded(const struct offcut_section *section)
{
    return (section->header.sh_flags & (SHF_ALLOC | SHF_TLS)) == SHF_ALLOC;
}

static bool list_sections(struct offcut_elf_index *index, struct offcut_error *err)
{
    index->loaded = calloc(index->elf.section_count + 1, sizeof *index->loaded);
    if (!index->loaded)
        return offcut_fail_memory(err);
    for (size_t i = 0, total = 0; i < index->elf.section_count; i++) {
        const struct offcut_section *section = &index->elf.sections[i];
        /* Some of a cubin's sections rightly share their bytes with one other. */
        if ((total += section->bytes.size) / 4 > index->elf.bytes.size)
            return offcut_fail(err, OFFCUT_EFORMAT, "the ELF file is damaged: its sections overlap");
        if (is_loaded(section) && section->header.sh_size)
            index->loaded[index->loaded_count++] =
                (struct offcut_loaded_section){ offcut_elf_index_start(index, section), section };
    }
    qsort(index->loaded, index->loaded_count, sizeof *index->loaded, by_address);
    return true;
}

static bool open_table(const struct offcut_elf *elf, unsigned type, struct table *out,
                       struct offcut_error *err)
{
    *out = (struct table){ 0 };
    for (size_t i = 0; type == SHT_SYMTAB && i < elf->section_count; i++)
        if (elf->sections[i].header.sh_type == SHT_SYMTAB_SHNDX)
            out->wide_sections = elf->sections[i].bytes;
    return offcut_elf_symbols(elf, type, &out->symbols, err);
}

/* `section` is NULL, and `address` 0, unless the symbol lies in what is loaded. */
static bool read_symbol(const struct offcut_elf_index *index, struct table *table, size_t number,
                        struct offcut_elf_definition *out, struct offcut_error *err)
{
    GElf_Sym symbol = offcut_elf_symbol(&table->symbols, number);
    struct offcut_span name;
    if (!offcut_elf_symbol_name(&table->symbols, &symbol, &name, err))
        return false;
    *out = (struct offcut_elf_definition){ .size = symbol.st_size,
                                           .name = name.data,
                                           .type = GELF_ST_TYPE(symbol.st_info),
                                           .binding = GELF_ST_BIND(symbol.st_info),
                                           .other = symbol.st_other };
    uint64_t section = symbol.st_shndx < SHN_LORESERVE ? symbol.st_shndx : SHN_UNDEF;
    if (symbol.st_shndx == SHN_XINDEX && number < table->wide_sections.size / sizeof(Elf64_Word))
        section = offcut_load_le(table->wide_sections.data + number * sizeof(Elf64_Word), sizeof(Elf64_Word));
    if (section == SHN_UNDEF || section >= index->elf.section_count ||
        !is_loaded(&index->elf.sections[section]))
        return true;
    out->section = &index->elf.sections[section];
    out->address = symbol.st_value + (index->is_linked ? 0 : offcut_elf_index_start(index, out->section));
    return true;
}

/* Of the records of a section of relocations for what is loaded; else 0. */
static size_t record_size(const struct offcut_elf_index *index, const struct offcut_section *section)
{
    const GElf_Shdr *header = &section->header;
    size_t size = header->sh_type == SHT_RELA  ? sizeof(Elf64_Rela)
                  : header->sh_type == SHT_REL ? sizeof(Elf64_Rel)
                                               : 0;
    if (!index->is_linked)
        section = header->sh_info < index->elf.section_count ? &index->elf.sections[header->sh_info] : NULL;
    return section && is_loaded(section) ? size : 0;
}

static bool list_relocations(struct offcut_elf_index *index, const struct offcut_elf_definition *symbols,
                             size_t symbol_count, struct offcut_error *err)
{
    const struct offcut_section *first = index->elf.sections, *end = first + index->elf.section_count;
    size_t count = 0;
    for (const struct offcut_section *section = first; section < end; section++) {
        size_t size = record_size(index, section);
        count += size ? section->bytes.size / size : 0;
    }
    index->relocations = calloc(count + 1, sizeof *index->relocations);
    if (!index->relocations)
        return offcut_fail_memory(err);
    for (const struct offcut_section *section = first; section < end; section++) {
        size_t size = record_size(index, section);
        uint64_t base =
            size && !index->is_linked ? offcut_elf_index_start(index, first + section->header.sh_info) : 0;
        for (size_t at = 0; size && at + size <= section->bytes.size; at += size) {
            const char *record = section->bytes.data + at;
            uint64_t info = OFFCUT_ELF_LOAD(record, Elf64_Rel, r_info), number = GELF_R_SYM(info);
            const struct offcut_elf_definition *symbol =
                number && number < symbol_count ? &symbols[number] : NULL;
            index->relocations[index->relocation_count++] = (struct offcut_relocation){
                .address = base + OFFCUT_ELF_LOAD(record, Elf64_Rel, r_offset),
                .type = (uint32_t)GELF_R_TYPE(info),
                .name = symbol && symbol->type != STT_SECTION ? symbol->name : NULL,
                .target = symbol ? symbol->address : 0,
                .addend = size == sizeof(Elf64_Rela) ? OFFCUT_ELF_LOAD(record, Elf64_Rela, r_addend) : 0,
            };
        }
    }
    qsort(index->relocations, index->relocation_count, sizeof *index->relocations, by_address);
    return true;
}

/* Puts every symbol of a table into `definitions`, in the table's order. Keeps them if there is no such
 * table. */
static bool read_table(struct offcut_elf_index *index, unsigned type, struct offcut_error *err)
{
    struct table table;
    if (!open_table(&index->elf, type, &table, err))
        return false;
    if (index->definitions && table.symbols.count == 0)
        return true;
    free(index->definitions);
    index->definition_count = table.symbols.count;
    index->definitions = calloc(table.symbols.count + 1, sizeof *index->definitions);
    if (!index->definitions)
        return offcut_fail_memory(err);
    for (size_t i = 0; i < table.symbols.count; i++)
        if (!read_symbol(index, &table, i, &index->definitions[i], err))
            return false;
    return true;
}

static void order_definitions(struct offcut_elf_index *index)
{
    size_t count = 0;
    for (size_t i = 0; i < index->definition_count; i++) {
        const struct offcut_elf_definition *symbol = &index->definitions[i];
        if (symbol->section && symbol->type != STT_SECTION && symbol->type != STT_NOTYPE)
            index->definitions[count++] = *symbol;
    }
    index->definition_count = count;
    qsort(index->definitions, count, sizeof *index->definitions, by_preference);
}

bool offcut_elf_index_open(struct offcut_span bytes, struct offcut_elf_index *out, struct offcut_error *err)
{
    *out = (struct offcut_elf_index){ 0 };
    if (!offcut_elf_open(bytes, &out->elf, err))
        return false;
    out->is_linked = out->elf.header.e_type != ET_REL && out->elf.header.e_machine != EM_CUDA;
    if (!list_sections(out, err) || !read_table(out, out->is_linked ? SHT_DYNSYM : SHT_SYMTAB, err) ||
        !list_relocations(out, out->definitions, out->definition_count, err) ||
        (out->is_linked && !read_table(out, SHT_SYMTAB, err)))
        return false;
    order_definitions(out);
    return true;
}

void offcut_elf_index_close(struct offcut_elf_index *index)
{
    offcut_elf_close(&index->elf);
    free(index->definitions);
    free(index->relocations);
    free(index->loaded);
    *index = (struct offcut_elf_index){ 0 };
}

const struct offcut_section *offcut_elf_index_section(const struct offcut_elf_index *index, uint64_t address)
{
    size_t count = count_below(index->loaded, index->loaded_count, sizeof *index->loaded, address + 1);
    const struct offcut_loaded_section *last = count ? &index->loaded[count - 1] : NULL;
    return last && address - last->address < last->section->header.sh_size ? last->section : NULL;
}

struct offcut_span offcut_elf_index_bytes(const struct offcut_elf_index *index, uint64_t address,
                                          uint64_t size)
{
    const struct offcut_section *section = offcut_elf_index_section(index, address);
    uint64_t at = section ? address - offcut_elf_index_start(index, section) : 0;
    if (!section || at >= section->bytes.size)
        return offcut_span_of("");
    size_t rest = section->bytes.size - at;
    return (struct offcut_span){ section->bytes.data + at, size < rest ? size : rest };
}

const struct offcut_elf_definition *offcut_elf_index_definition(const struct offcut_elf_index *index,
                                                                uint64_t address)
{
    size_t count =
        count_below(index->definitions, index->definition_count, sizeof *index->definitions, address + 1);
    const struct offcut_elf_definition *last = count ? &index->definitions[count - 1] : NULL;
    return last && (address == last->address || address - last->address < last->size) ? last : NULL;
}

size_t offcut_elf_index_first_relocation(const struct offcut_elf_index *index, uint64_t address)
{
    return count_below(index->relocations, index->relocation_count, sizeof *index->relocations, address);
}

const struct offcut_relocation *offcut_elf_index_relocation(const struct offcut_elf_index *index,
                                                            uint64_t address)
{
    size_t at = offcut_elf_index_first_relocation(index, address);
    return at < index->relocation_count && index->relocations[at].address == address ? &index->relocations[at]
                                                                                     : NULL;
}

uint64_t offcut_elf_index_pointer(const struct offcut_elf_index *index, uint64_t address)
{
    const struct offcut_relocation *relocation = offcut_elf_index_relocation(index, address);
    if (relocation)
        return relocation->name && !relocation->target ? 0 : relocation->target + relocation->addend;
    struct offcut_span bytes = offcut_elf_index_bytes(index, address, POINTER_SIZE);
    return index->is_linked && bytes.size == POINTER_SIZE ? offcut_load_le(bytes.data, POINTER_SIZE) : 0;
}
