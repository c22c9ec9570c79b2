/* A runtime reaches a container through its wrapper: a magic, a version, and the pointer. That pointer is
 *
 *   in an object          the addend of an R_X86_64_64 or R_AARCH64_ABS64
 *   with RELA             the addend of a relative relocation, which GNU ld and mold repeat in the wrapper
 *   with RELR, or no PIE  only in the wrapper
 *
 * Relocations and symbols show every other reference in an object, and every other pointer in
 * position-independent data. A linker leaves no record of the rest, so code, and the data of an executable
 * with fixed addresses, are searched. A chance match only keeps a container as it is. */
#include "repack/references.h"

#include "format/elf/wrappers.h"
#include "repack/elf/edit.h"
#include "repack/elf/machine.h"

#include <stdlib.h>

enum { POINTER_AT = OFFCUT_WRAPPER_POINTER_AT, POINTER_SIZE = 8 };
enum {
    TYPE_RELR = 19,
    TYPE_CREL = 0x40000014,
    TYPE_ANDROID_REL = 0x60000001,
    TYPE_ANDROID_RELA = 0x60000002,
    TYPE_ANDROID_RELR = 0x6fffff00,
    TYPE_AARCH64_AUTH_RELR = 0x70000004,
    RELOCATION_AARCH64_AUTH_RELATIVE = 1041,
    TAG_RELRSZ = 35,
    TAG_RELR = 36,
    TAG_CREL = 0x40000026,
};
enum { MAX_WRAPPER_SECTIONS = 16, MAX_SYMBOL_TABLES = 2 };

/* The relocations are walked twice: for the wrappers, and when the slots are known, for all else. */
struct reference_search {
    struct offcut_input_file *file;
    const struct offcut_elf *elf;
    const struct offcut_machine *machine;
    bool for_wrappers, linked;
    size_t wrapper_sections[MAX_WRAPPER_SECTIONS], wrapper_section_count; /* in a linked file */
    struct {
        size_t section;
        struct offcut_symbol_table table;
    } tables[MAX_SYMBOL_TABLES];
    size_t table_count;
};

/* Where a relocation applies. The section is 0 in a linked file, unless it holds wrappers. */
struct field {
    size_t section;
    uint64_t at;
};

static bool refuse(const char *why, struct offcut_error *err)
{
    return offcut_fail(err, OFFCUT_EUNSUPPORTED, "cannot tell what refers to its device code: %s", why);
}

size_t offcut_symbol_site(const struct offcut_input_file *file, const struct offcut_symbol_table *table,
                          size_t index, Elf64_Sym *out)
{
    return offcut_input_file_site_of(file, offcut_symbol_section(table, index, out));
}

static bool is_wrapper_pointer(const struct reference_search *s, struct field field)
{
    const struct offcut_section *section = &s->elf->sections[field.section];
    if (!offcut_wrappers_are_in(section) || field.at < POINTER_AT || field.at > section->bytes.size ||
        section->bytes.size - field.at < POINTER_SIZE)
        return false;
    return offcut_wrapper_kind(section->bytes.data + field.at - POINTER_AT) != OFFCUT_WRAPPER_NONE;
}

static struct field field_at(const struct reference_search *s, uint64_t address)
{
    for (size_t i = 0; i < s->wrapper_section_count; i++) {
        const struct offcut_section *section = &s->elf->sections[s->wrapper_sections[i]];
        if (address - section->header.sh_addr < section->bytes.size)
            return (struct field){ s->wrapper_sections[i], address - section->header.sh_addr };
    }
    return (struct field){ 0, 0 };
}

/* The site of a linked file that holds the address, or site_count. */
static size_t site_at(const struct reference_search *s, uint64_t address, uint64_t *offset)
{
    size_t site = 0;
    for (; site < s->file->site_count; site++) {
        *offset = address - offcut_site_base(s->file, site);
        if (*offset < s->file->sites[site].bytes.size)
            break;
    }
    return site;
}

/* Padding counts as part of the container before it, and so does the end of the section. */
static void hold(const struct reference_search *s, size_t site, uint64_t offset)
{
    struct offcut_site *run = &s->file->sites[site];
    if (s->for_wrappers || !run->count)
        return;
    struct offcut_slot *slot = offset > INT64_MAX ? NULL : offcut_site_slot_at(run, offset);
    slot = slot ? slot : run->slots;
    run->first_is_referenced |= slot == run->slots;
    if (slot->hold == OFFCUT_HOLD_NONE)
        slot->hold = OFFCUT_HOLD_REFERENCED;
}

static void note_end(const struct reference_search *s, uint64_t address)
{
    for (size_t i = 0; i < s->file->site_count; i++)
        if (address - offcut_site_base(s->file, i) == s->file->sites[i].bytes.size)
            s->file->sites[i].end_is_referenced = true;
}

static void hold_address(const struct reference_search *s, uint64_t address, uint64_t reach)
{
    offcut_movable_pin(&s->file->movable, s->elf, address, reach);
    uint64_t offset;
    size_t site = site_at(s, address, &offset);
    const struct offcut_slot *slot =
        site < s->file->site_count ? offcut_site_slot_at(&s->file->sites[site], offset) : NULL;
    if (slot && offset - slot->offset < reach)
        hold(s, site, offset);
}

static bool add_link(const struct reference_search *s, struct offcut_wrapper_pointer link,
                     struct offcut_error *err)
{
    struct offcut_input_file *file = s->file;
    if (!s->for_wrappers)
        return true;
    struct offcut_wrapper_pointer *links =
        offcut_grow(file->links, &file->link_capacity, file->link_count + 1, sizeof *links);
    if (!links)
        return offcut_fail_memory(err);
    file->links = links;
    links[file->link_count++] = link;
    return true;
}

/* `field` gets `address` at run time; `addend` is where the relocation keeps it, if it does. */
static bool note_pointer(const struct reference_search *s, struct field field, uint64_t address,
                         const struct field *addend, struct offcut_error *err)
{
    struct offcut_wrapper_pointer link = { .section = field.section, .at = field.at };
    link.site = site_at(s, address, &link.offset);
    offcut_movable_pin(&s->file->movable, s->elf, address, UINT64_MAX);
    if (!is_wrapper_pointer(s, field))
        note_end(s, address);
    if (link.site == s->file->site_count)
        return true;
    if (!is_wrapper_pointer(s, field)) {
        hold(s, link.site, link.offset);
        return true;
    }
    const char *stored = s->elf->sections[field.section].bytes.data + field.at;
    if (offcut_load_le(stored, POINTER_SIZE) == address && !add_link(s, link, err))
        return false;
    if (!addend)
        return true;
    link.section = addend->section;
    link.at = addend->at;
    return add_link(s, link, err);
}

static bool note_symbolic(const struct reference_search *s, const struct offcut_symbol_table *table,
                          const Elf64_Rela *relocation, struct field field, struct field addend,
                          struct offcut_error *err)
{
    Elf64_Sym symbol;
    size_t index = ELF64_R_SYM(relocation->r_info);
    if (index == 0)
        return true;
    if (!table || index >= table->count)
        return refuse("a relocation names a symbol that does not exist", err);
    size_t site = offcut_symbol_site(s->file, table, index, &symbol);
    bool is_pointer = ELF64_R_TYPE(relocation->r_info) == s->machine->pointer;
    if (site == s->file->site_count) {
        if (s->linked && is_pointer && symbol.st_shndx != SHN_UNDEF)
            hold_address(s, symbol.st_value + (uint64_t)relocation->r_addend, UINT64_MAX);
        return true;
    }
    uint64_t base = symbol.st_value - offcut_site_base(s->file, site);
    uint64_t offset = base + (uint64_t)relocation->r_addend;
    bool from_section_symbol = ELF64_ST_TYPE(symbol.st_info) == STT_SECTION;
    if (is_pointer && is_wrapper_pointer(s, field) && offset < s->file->sites[site].bytes.size)
        return add_link(s,
                        (struct offcut_wrapper_pointer){ addend.section, addend.at, site, offset, true,
                                                         from_section_symbol, base },
                        err);
    if (!from_section_symbol)
        hold(s, site, base);
    s->file->sites[site].end_is_referenced |= base == s->file->sites[site].bytes.size;
    uint64_t flags = s->elf->sections[s->elf->sections[addend.section].header.sh_info].header.sh_flags;
    uint64_t bias =
        flags & SHF_EXECINSTR ? s->machine->bias_of((uint32_t)ELF64_R_TYPE(relocation->r_info)) : 0;
    hold(s, site, offset + bias);
    hold(s, site, offset + 2 * bias);
    return true;
}

static bool search_rela(const struct reference_search *s, size_t index, struct offcut_error *err)
{
    const struct offcut_section *section = &s->elf->sections[index];
    size_t applies_to = section->header.sh_info;
    if (applies_to >= s->elf->section_count)
        return refuse("relocations apply to a section that does not exist", err);
    size_t in_site = offcut_input_file_site_of(s->file, applies_to);
    bool dynamic = s->linked && section->header.sh_flags & SHF_ALLOC;
    const struct offcut_symbol_table *table = NULL;
    for (size_t i = 0; i < s->table_count; i++)
        if (s->tables[i].section == section->header.sh_link)
            table = &s->tables[i].table;
    for (size_t at = 0; at + sizeof(Elf64_Rela) <= section->bytes.size; at += sizeof(Elf64_Rela)) {
        Elf64_Rela relocation;
        memcpy(&relocation, section->bytes.data + at, sizeof relocation);
        if (ELF64_R_TYPE(relocation.r_info) == RELOCATION_AARCH64_AUTH_RELATIVE)
            return refuse("it has signed pointers", err);
        struct field field = { applies_to, relocation.r_offset };
        struct field addend = { index, at + offsetof(Elf64_Rela, r_addend) };
        if (s->linked) {
            field = field_at(s, relocation.r_offset);
            hold_address(s, relocation.r_offset, UINT64_MAX);
        } else if (in_site < s->file->site_count) {
            hold(s, in_site, relocation.r_offset);
        }
        bool ok = dynamic && ELF64_R_TYPE(relocation.r_info) == s->machine->relative
                      ? note_pointer(s, field, (uint64_t)relocation.r_addend, &addend, err)
                      : note_symbolic(s, table, &relocation, field, addend, err);
        if (!ok)
            return false;
    }
    return true;
}

/* The bytes that the loader maps at the address, or NULL. */
static const char *loaded_at(const struct reference_search *s, uint64_t address, uint64_t size)
{
    for (size_t i = 0; i < s->elf->segment_count; i++) {
        Elf64_Phdr segment = offcut_elf_segment(s->elf, i);
        uint64_t offset = address - segment.p_vaddr, available = s->file->bytes.size;
        if (segment.p_type == PT_LOAD && offset < segment.p_filesz && size <= segment.p_filesz - offset &&
            segment.p_offset <= available && segment.p_filesz <= available - segment.p_offset)
            return s->file->bytes.data + segment.p_offset + offset;
    }
    return NULL;
}

static bool note_packed(const struct reference_search *s, uint64_t address, struct offcut_error *err)
{
    const char *word = loaded_at(s, address, POINTER_SIZE);
    hold_address(s, address, UINT64_MAX);
    return !word || note_pointer(s, field_at(s, address), offcut_load_le(word, POINTER_SIZE), NULL, err);
}

/* An even word is an address. An odd one has a bit for each of the 63 words that follow the last. */
static bool search_relr(const struct reference_search *s, struct offcut_span table, struct offcut_error *err)
{
    uint64_t next = 0;
    for (size_t at = 0; at + POINTER_SIZE <= table.size; at += POINTER_SIZE) {
        uint64_t word = offcut_load_le(table.data + at, POINTER_SIZE);
        if (!(word & 1)) {
            if (!note_packed(s, word, err))
                return false;
            next = word + POINTER_SIZE;
            continue;
        }
        for (unsigned bit = 1; bit < 64; bit++, next += POINTER_SIZE)
            if (word >> bit & 1 && !note_packed(s, next, err))
                return false;
    }
    return true;
}

/* Whether relocations apply to something that is not loaded, such as debug information or a call graph
 * profile. */
static bool is_for_tools(const struct reference_search *s, const struct offcut_section *section)
{
    size_t target = section->header.sh_info;
    return !(s->linked && section->header.sh_flags & SHF_ALLOC) && target < s->elf->section_count &&
           !(s->elf->sections[target].header.sh_flags & SHF_ALLOC) &&
           offcut_input_file_site_of(s->file, target) == s->file->site_count;
}

static bool search_relocations(const struct reference_search *s, struct offcut_error *err)
{
    for (size_t i = 1; i < s->elf->section_count; i++) {
        const struct offcut_section *section = &s->elf->sections[i];
        uint32_t type = section->header.sh_type;
        if ((type == SHT_REL || type == SHT_RELA) && is_for_tools(s, section))
            continue;
        if (type == SHT_REL || type == TYPE_CREL || type == TYPE_ANDROID_REL || type == TYPE_ANDROID_RELA ||
            type == TYPE_ANDROID_RELR || type == TYPE_AARCH64_AUTH_RELR)
            return refuse("it has relocations other than RELA and RELR", err);
        if ((type == SHT_RELA && !search_rela(s, i, err)) ||
            (type == TYPE_RELR && s->linked && !search_relr(s, section->bytes, err)))
            return false;
    }
    return true;
}

/* Whether sections of that type, one after another, are what the loader finds at the address. */
static bool is_in_sections(const struct reference_search *s, uint64_t address, uint64_t size, uint32_t type)
{
    for (size_t i = 1; size && i < s->elf->section_count; i++) {
        const struct offcut_section *section = &s->elf->sections[i];
        if (section->header.sh_type != type || !(section->header.sh_flags & SHF_ALLOC) ||
            section->header.sh_addr != address || loaded_at(s, address, 1) != section->bytes.data)
            continue;
        address += section->bytes.size;
        size -= size < section->bytes.size ? size : section->bytes.size;
    }
    return size == 0;
}

/* The loader goes by the dynamic section, and this file by the section headers. They must agree. */
static bool check_dynamic(const struct reference_search *s, const Elf64_Phdr *segment,
                          struct offcut_error *err)
{
    const char *entries = loaded_at(s, segment->p_vaddr, segment->p_filesz);
    if (!entries)
        return refuse("its dynamic section is not loaded", err);
    uint64_t values[TAG_RELR + 1] = { 0 };
    for (size_t at = 0; at + sizeof(Elf64_Dyn) <= segment->p_filesz; at += sizeof(Elf64_Dyn)) {
        uint64_t tag = OFFCUT_ELF_LOAD(entries + at, Elf64_Dyn, d_tag);
        if (tag == DT_NULL)
            break;
        if (tag == DT_REL || tag == TAG_CREL)
            return refuse("it has relocations other than RELA and RELR", err);
        if (tag < OFFCUT_COUNT(values))
            values[tag] = OFFCUT_ELF_LOAD(entries + at, Elf64_Dyn, d_un);
    }
    return (is_in_sections(s, values[DT_RELA], values[DT_RELASZ], SHT_RELA) &&
            is_in_sections(s, values[DT_JMPREL], values[DT_PLTRELSZ], SHT_RELA) &&
            is_in_sections(s, values[TAG_RELR], values[TAG_RELRSZ], TYPE_RELR) &&
            is_in_sections(s, values[DT_SYMTAB], values[DT_SYMTAB] != 0, SHT_DYNSYM)) ||
           refuse("its dynamic section and its section headers disagree", err);
}

static bool begin(struct offcut_input_file *file, struct reference_search *s, struct offcut_error *err)
{
    const struct offcut_elf *elf = &file->elf;
    *s = (struct reference_search){
        .file = file, .elf = elf, .machine = offcut_machine_of(elf), .linked = elf->header.e_type != ET_REL
    };
    for (size_t i = 1, total = 0; i < elf->section_count; i++) {
        const struct offcut_section *section = &elf->sections[i];
        if ((total += section->bytes.size) > file->bytes.size) /* Each would be searched again. */
            return refuse("its sections overlap", err);
        if (section->header.sh_type == SHT_SYMTAB || section->header.sh_type == SHT_DYNSYM) {
            if (s->table_count == MAX_SYMBOL_TABLES)
                return refuse("it has more than two symbol tables", err);
            s->tables[s->table_count].section = i;
            s->tables[s->table_count++].table = offcut_symbol_table_of(elf, i);
        }
        if (!s->linked || !offcut_wrappers_are_in(section) || !section->bytes.size)
            continue;
        if (s->wrapper_section_count == MAX_WRAPPER_SECTIONS)
            return refuse("it has more than 16 sections of wrappers", err);
        if (loaded_at(s, section->header.sh_addr, section->bytes.size) != section->bytes.data)
            return refuse("its wrappers are not loaded where their section says", err);
        s->wrapper_sections[s->wrapper_section_count++] = i;
    }
    return true;
}

bool offcut_references_find_wrappers(struct offcut_input_file *file, struct offcut_error *err)
{
    struct reference_search s;
    if (!begin(file, &s, err))
        return false;
    s.for_wrappers = true;
    for (size_t i = 0; s.linked && i < s.elf->segment_count; i++) {
        Elf64_Phdr segment = offcut_elf_segment(s.elf, i);
        if (segment.p_type == PT_DYNAMIC && !check_dynamic(&s, &segment, err))
            return false;
    }
    for (size_t i = 0; s.elf->header.e_type == ET_EXEC && i < s.wrapper_section_count; i++) {
        struct field field = { s.wrapper_sections[i], POINTER_AT };
        struct offcut_span bytes = s.elf->sections[field.section].bytes;
        for (; field.at + POINTER_SIZE <= bytes.size; field.at += POINTER_SIZE)
            if (is_wrapper_pointer(&s, field) &&
                !note_pointer(&s, field, offcut_load_le(bytes.data + field.at, POINTER_SIZE), NULL, err))
                return false;
    }
    return search_relocations(&s, err);
}

/* Other files may use it in any way. clang's own is for the wrappers of -fgpu-rdc. */
static bool is_exported(const struct reference_search *s, size_t table, const Elf64_Sym *symbol)
{
    const Elf64_Shdr *header = &s->elf->sections[table].header;
    if (ELF64_ST_BIND(symbol->st_info) == STB_LOCAL || (s->linked && header->sh_type != SHT_DYNSYM))
        return false;
    struct offcut_span names = header->sh_link < s->elf->section_count
                                   ? s->elf->sections[header->sh_link].bytes
                                   : offcut_span_of("");
    return symbol->st_name >= names.size ||
           !offcut_span_starts(
               (struct offcut_span){ names.data + symbol->st_name, names.size - symbol->st_name },
               "__hip_fatbin");
}

/* A symbol can follow a container if it marks the start and claims no more than that container, or if it
 * marks the end. */
static void search_symbols(const struct reference_search *s, size_t section,
                           const struct offcut_symbol_table *table)
{
    for (size_t i = 1; i < table->count; i++) {
        Elf64_Sym symbol;
        size_t site = offcut_symbol_site(s->file, table, i, &symbol);
        if (symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS &&
            ELF64_ST_TYPE(symbol.st_info) != STT_TLS && is_exported(s, section, &symbol))
            offcut_movable_pin(&s->file->movable, s->elf, symbol.st_value, UINT64_MAX);
        if (site == s->file->site_count || ELF64_ST_TYPE(symbol.st_info) == STT_SECTION)
            continue;
        const struct offcut_site *run = &s->file->sites[site];
        uint64_t offset = symbol.st_value - offcut_site_base(s->file, site);
        const struct offcut_slot *first = offcut_site_slot_at(run, offset);
        const struct offcut_slot *last = offcut_site_slot_at(run, offset + symbol.st_size - !!symbol.st_size);
        bool at_start = first && offset == first->offset;
        bool follows = at_start ? !symbol.st_size || (symbol.st_size >= first->bytes.size && last == first)
                                : !symbol.st_size && (!first || offset - first->offset >= first->bytes.size);
        if (follows && !(at_start && is_exported(s, section, &symbol)))
            continue;
        hold(s, site, offset);
        /* Back to the first that is held already, so that many long symbols take no more time than one. */
        for (; last && last != first && last->hold == OFFCUT_HOLD_NONE;
             last = last == run->slots ? NULL : last - 1)
            hold(s, site, last->offset);
    }
}

static void note_code_reference(void *search, uint64_t address, uint64_t reach, bool may_be_end)
{
    hold_address(search, address, reach);
    if (may_be_end)
        note_end(search, address);
}

static bool range_matters(void *search, uint64_t address, uint64_t size)
{
    const struct reference_search *s = search;
    const struct offcut_movable *movable = &s->file->movable;
    for (size_t i = 0; i < s->file->site_count; i++)
        if (offcut_ranges_overlap(address, size, offcut_site_base(s->file, i),
                                  s->file->sites[i].bytes.size + 1))
            return true;
    return offcut_ranges_overlap(address, size, movable->begin, movable->end - movable->begin);
}

static void hold_range(void *search, uint64_t address, uint64_t size)
{
    const struct reference_search *s = search;
    struct offcut_movable *movable = &s->file->movable;
    for (size_t i = 0; i < movable->count; i++) {
        const Elf64_Shdr *header = &s->elf->sections[movable->sections[i]].header;
        if (offcut_ranges_overlap(address, size, header->sh_addr, header->sh_size))
            movable->count = i;
    }
    for (size_t i = 0; i < s->file->site_count; i++) {
        struct offcut_site *site = &s->file->sites[i];
        uint64_t base = offcut_site_base(s->file, i);
        site->end_is_referenced |= base + site->bytes.size - address < size;
        if (!offcut_ranges_overlap(address, size, base, site->bytes.size))
            continue;
        uint64_t first = address > base ? address - base : 0;
        for (const struct offcut_slot *slot = offcut_site_slot_at(site, address + size - 1 - base); slot;
             slot = slot == site->slots || slot->offset <= first ? NULL : slot - 1)
            hold(s, i, slot->offset);
    }
}

static void search_data(const struct reference_search *s, size_t index)
{
    const struct offcut_section *section = &s->elf->sections[index];
    bool holds_wrappers = offcut_wrappers_are_in(section);
    for (size_t at = 0; at + POINTER_SIZE <= section->bytes.size; at++) {
        uint64_t word;
        memcpy(&word, section->bytes.data + at, sizeof word);
        uint64_t offset;
        if ((section->header.sh_addr + at) % POINTER_SIZE == 0 && !holds_wrappers)
            note_end(s, word);
        if ((section->header.sh_addr + at) % POINTER_SIZE == 0)
            offcut_movable_pin(&s->file->movable, s->elf, word, 1);
        if (site_at(s, word, &offset) < s->file->site_count &&
            !is_wrapper_pointer(s, (struct field){ index, at }))
            hold_address(s, word, (section->header.sh_addr + at) % POINTER_SIZE ? 1 : OFFCUT_HEADER_REACH);
    }
}

/* Code that knows where a section starts and ends may read all of it, so that none of it can be unmapped. */
static void hold_ends(const struct reference_search *s)
{
    for (size_t i = 0; i < s->file->site_count; i++) {
        const struct offcut_site *site = &s->file->sites[i];
        bool is_walked = site->first_is_referenced && site->end_is_referenced;
        for (size_t k = 0; is_walked && k < site->count; k++)
            hold(s, i, site->slots[k].offset);
    }
}

bool offcut_references_hold_others(struct offcut_input_file *file, struct offcut_error *err)
{
    struct reference_search s;
    if (!begin(file, &s, err))
        return false;
    file->movable = offcut_movable_find(s.elf);
    for (size_t i = 0; i < s.table_count; i++)
        search_symbols(&s, s.tables[i].section, &s.tables[i].table);
    const struct offcut_code_search code = { s.elf, &s, note_code_reference, range_matters, hold_range };
    for (size_t i = 1; s.linked && i < s.elf->section_count; i++) {
        const struct offcut_section *section = &s.elf->sections[i];
        if (section->header.sh_type != SHT_PROGBITS || !(section->header.sh_flags & SHF_ALLOC) ||
            offcut_input_file_site_of(file, i) < file->site_count)
            continue;
        if (section->header.sh_flags & SHF_EXECINSTR)
            s.machine->search_code(&code, section);
        if (s.elf->header.e_type == ET_EXEC)
            search_data(&s, i);
    }
    for (size_t i = 0; i < file->link_count; i++) {
        const struct offcut_wrapper_pointer *link = &file->links[i];
        const struct offcut_slot *slot = offcut_site_slot_at(&file->sites[link->site], link->offset);
        if (!slot || slot->offset != link->offset)
            hold(&s, link->site, link->offset);
    }
    bool ok = search_relocations(&s, err);
    hold_ends(&s);
    return ok;
}
