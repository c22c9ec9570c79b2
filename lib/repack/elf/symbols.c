#include "repack/elf/symbols.h"

struct offcut_symbol_table offcut_symbol_table_of(const struct offcut_elf *elf, size_t section)
{
    struct offcut_symbol_table table = { 0 };
    uint32_t type = elf->sections[section].header.sh_type;
    if (type != SHT_SYMTAB && type != SHT_DYNSYM)
        return table;
    table.symbols = elf->sections[section].bytes;
    table.count = table.symbols.size / sizeof(Elf64_Sym);
    for (size_t i = 1; i < elf->section_count; i++)
        if (elf->sections[i].header.sh_type == SHT_SYMTAB_SHNDX && elf->sections[i].header.sh_link == section)
            table.wide_indexes = elf->sections[i].bytes;
    return table;
}

size_t offcut_symbol_section(const struct offcut_symbol_table *table, size_t index, Elf64_Sym *out)
{
    memcpy(out, table->symbols.data + index * sizeof *out, sizeof *out);
    size_t section = out->st_shndx < SHN_LORESERVE ? out->st_shndx : 0, wide = sizeof(Elf32_Word);
    if (out->st_shndx == SHN_XINDEX && index < table->wide_indexes.size / wide)
        section = offcut_load_le(table->wide_indexes.data + index * wide, wide);
    return section;
}
