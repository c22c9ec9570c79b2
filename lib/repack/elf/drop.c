#include "repack/elf/drop.h"

enum { TYPE_CREL = 0x40000014, WORD = sizeof(Elf32_Word) };

struct dropping {
    struct offcut_edit *edit;
    size_t count;
};

static bool refuse(const char *why, struct offcut_error *err)
{
    return offcut_fail(err, OFFCUT_EUNSUPPORTED, "cannot remove or reorder sections: %s", why);
}

static bool goes(const struct dropping *d, uint64_t section)
{
    return section < d->count && d->edit->sections[section].change == OFFCUT_CHANGE_DROP;
}

static bool is_relocations(const Elf64_Shdr *header)
{
    return header->sh_type == SHT_RELA || header->sh_type == SHT_REL || header->sh_type == TYPE_CREL;
}

static bool group_goes(const struct dropping *d, struct offcut_span group)
{
    for (size_t at = WORD; at + WORD <= group.size; at += WORD)
        if (!goes(d, offcut_load_le(group.data + at, WORD)))
            return false;
    return group.size > WORD;
}

static void mark_dependents(const struct dropping *d)
{
    struct offcut_edited_section *sections = d->edit->sections;
    for (size_t i = 1; i < d->count; i++)
        if (is_relocations(&sections[i].header) && goes(d, sections[i].header.sh_info))
            sections[i].change = OFFCUT_CHANGE_DROP;
    for (size_t i = 1; i < d->count; i++)
        if (sections[i].header.sh_type == SHT_GROUP && group_goes(d, d->edit->elf->sections[i].bytes))
            sections[i].change = OFFCUT_CHANGE_DROP;
}

static bool renumber(const struct dropping *d, uint32_t *index, struct offcut_error *err)
{
    if (*index >= d->count || goes(d, *index))
        return refuse("another section refers to one of them, or to none that exists", err);
    *index = d->edit->sections[*index].number;
    return true;
}

static bool symbol_goes(const struct dropping *d, size_t table, uint64_t index)
{
    struct offcut_span symbols = d->edit->elf->sections[table].bytes;
    size_t at = index * sizeof(Elf64_Sym) + offsetof(Elf64_Sym, st_shndx);
    return index < symbols.size / sizeof(Elf64_Sym) && goes(d, offcut_load_le(symbols.data + at, 2));
}

static bool check_relocations(const struct dropping *d, const struct offcut_section *table,
                              struct offcut_error *err)
{
    if (table->header.sh_type == TYPE_CREL)
        return refuse("the file has compact relocations (CREL)", err);
    size_t size = table->header.sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
    for (size_t at = 0; at + size <= table->bytes.size; at += size) {
        uint64_t info = offcut_load_le(table->bytes.data + at + offsetof(Elf64_Rel, r_info), 8);
        if (symbol_goes(d, table->header.sh_link, ELF64_R_SYM(info)))
            return refuse("a relocation refers to one of them", err);
    }
    return true;
}

static bool renumber_symbols(const struct dropping *d, size_t table, struct offcut_error *err)
{
    char *symbols = offcut_edit_patch(d->edit, table);
    if (!symbols)
        return offcut_fail_memory(err);
    for (size_t at = 0; at + sizeof(Elf64_Sym) <= d->edit->sections[table].copy.size;
         at += sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        memcpy(&symbol, symbols + at, sizeof symbol);
        if (symbol.st_shndx >= d->count)
            continue;
        if (!goes(d, symbol.st_shndx))
            symbol.st_shndx = (Elf64_Section)d->edit->sections[symbol.st_shndx].number;
        else if (ELF64_ST_BIND(symbol.st_info) == STB_LOCAL)
            symbol = (Elf64_Sym){ .st_shndx = SHN_ABS };
        else
            return refuse("one of them defines a global symbol", err);
        memcpy(symbols + at, &symbol, sizeof symbol);
    }
    return true;
}

static bool renumber_group(const struct dropping *d, size_t index, struct offcut_error *err)
{
    const struct offcut_section *group = &d->edit->elf->sections[index];
    if (group->bytes.size < WORD || symbol_goes(d, group->header.sh_link, group->header.sh_info))
        return refuse("a section group is named after one of them, or is damaged", err);
    struct offcut_buf members = { 0 };
    offcut_buf_add(&members, group->bytes.data, WORD);
    bool ok = true;
    for (size_t at = WORD; ok && at + WORD <= group->bytes.size; at += WORD) {
        uint32_t member = (uint32_t)offcut_load_le(group->bytes.data + at, WORD);
        if (goes(d, member))
            continue;
        ok = renumber(d, &member, err);
        offcut_buf_add_le(&members, WORD, member);
    }
    d->edit->sections[index].change = OFFCUT_CHANGE_REPLACE;
    offcut_pieces_take(&d->edit->sections[index].contents, &members);
    return ok && offcut_pieces_ok(&d->edit->sections[index].contents, err);
}

static bool renumber_section(const struct dropping *d, size_t index, struct offcut_error *err)
{
    Elf64_Shdr *header = &d->edit->sections[index].header;
    bool info_is_section = is_relocations(header) || header->sh_flags & SHF_INFO_LINK;
    if (!renumber(d, &header->sh_link, err) || (info_is_section && !renumber(d, &header->sh_info, err)))
        return false;
    if (is_relocations(header))
        return check_relocations(d, &d->edit->elf->sections[index], err);
    if (header->sh_type == SHT_SYMTAB || header->sh_type == SHT_DYNSYM)
        return renumber_symbols(d, index, err);
    return header->sh_type != SHT_GROUP || renumber_group(d, index, err);
}

/* patchelf takes the order of the headers for that of the file, and overwrites a section if it is not. The
 * displaced sections are in the order of their addresses already. Returns the number of headers. */
static uint32_t give_numbers(const struct dropping *d)
{
    struct offcut_edited_section *sections = d->edit->sections;
    size_t last_loaded = 0, waiting = 0;
    uint32_t next = 0;
    for (size_t i = 0; i < d->count; i++)
        last_loaded = sections[i].header.sh_flags & SHF_ALLOC ? i : last_loaded;
    for (size_t i = 0; i <= d->count; i++) {
        if (i < d->count && (goes(d, i) || sections[i].displaced))
            continue;
        uint64_t address = i > last_loaded         ? UINT64_MAX
                           : sections[i].relocated ? 0
                                                   : sections[i].header.sh_addr;
        for (; waiting < i && (!sections[waiting].displaced || sections[waiting].header.sh_addr < address);
             waiting++)
            if (sections[waiting].displaced)
                sections[waiting].number = next++;
        if (i < d->count)
            sections[i].number = next++;
    }
    return next;
}

bool offcut_drop_sections(struct offcut_edit *edit, struct offcut_error *err)
{
    struct dropping d = { edit, edit->elf->section_count };
    if (d.count >= SHN_LORESERVE || d.count != edit->header.e_shnum)
        return refuse("the file has more than 65279 sections", err);
    mark_dependents(&d);
    uint32_t kept = give_numbers(&d), names = edit->header.e_shstrndx;
    bool ok = renumber(&d, &names, err);
    for (size_t i = 1; ok && i < d.count; i++)
        ok = goes(&d, i) || renumber_section(&d, i, err);
    edit->header.e_shnum = (Elf64_Half)kept;
    edit->header.e_shstrndx = (Elf64_Half)names;
    return ok;
}
