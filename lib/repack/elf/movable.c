#include "repack/elf/movable.h"

#include "repack/elf/edit.h"

enum { TAG_RELR = 36, TYPE_RELR = 19, NOTE_HEADER_SIZE = 12, WORD_SIZE = 4 };

static const struct {
    uint64_t tag;
    uint32_t type;
} tables[] = {
    { DT_HASH, SHT_HASH },           { DT_GNU_HASH, SHT_GNU_HASH }, { DT_SYMTAB, SHT_DYNSYM },
    { DT_STRTAB, SHT_STRTAB },       { DT_VERSYM, SHT_GNU_versym }, { DT_VERDEF, SHT_GNU_verdef },
    { DT_VERNEED, SHT_GNU_verneed }, { DT_RELA, SHT_RELA },         { DT_JMPREL, SHT_RELA },
    { TAG_RELR, TYPE_RELR },
};

/* These owners' notes are names, hashes and flags. */
static const char *const plain_owners[] = { "GNU", "FDO", "Go" };

bool offcut_tag_leads_to(uint64_t tag, uint32_t section_type)
{
    for (size_t i = 0; i < OFFCUT_COUNT(tables); i++)
        if (tables[i].tag == tag)
            return tables[i].type == section_type;
    return false;
}

/* The index of the PT_LOAD that holds the program header table, or elf->segment_count. */
static size_t load_of_table(const struct offcut_elf *elf)
{
    size_t i = 0;
    for (; i < elf->segment_count; i++) {
        Elf64_Phdr load = offcut_elf_segment(elf, i);
        if (load.p_type == PT_LOAD && elf->header.e_phoff - load.p_offset < load.p_filesz)
            break;
    }
    return i;
}

/* A static program's relocations have no tag, for its own code applies them. */
static bool has_tag(const struct offcut_elf *elf, const Elf64_Shdr *section)
{
    struct offcut_span dynamic = offcut_elf_contents(elf, ".dynamic");
    for (size_t at = 0; at + sizeof(Elf64_Dyn) <= dynamic.size; at += sizeof(Elf64_Dyn))
        if (offcut_tag_leads_to(OFFCUT_ELF_LOAD(dynamic.data + at, Elf64_Dyn, d_tag), section->sh_type) &&
            OFFCUT_ELF_LOAD(dynamic.data + at, Elf64_Dyn, d_un) == section->sh_addr)
            return true;
    return false;
}

static bool is_plain(struct offcut_span owner)
{
    for (size_t i = 0; i < OFFCUT_COUNT(plain_owners); i++)
        if (owner.size > strlen(plain_owners[i]) && strcmp(owner.data, plain_owners[i]) == 0)
            return true;
    return false;
}

/* A note can give the distance from itself to the host's data, as Crashpad's and HWASan's do, and a linker
 * leaves no record of that. So any word counts that would lead to an address between `low` and `high`. */
static bool may_hold_distance(const struct offcut_section *notes, uint64_t low, uint64_t high)
{
    const char *data = notes->bytes.data;
    uint64_t alignment = notes->header.sh_addralign == 8 ? 8 : WORD_SIZE;
    for (uint64_t at = 0; at + NOTE_HEADER_SIZE <= notes->bytes.size;) {
        struct offcut_span owner = { data + at + NOTE_HEADER_SIZE, offcut_load_le(data + at, WORD_SIZE) };
        uint64_t word = offcut_round_up(at + NOTE_HEADER_SIZE + owner.size, alignment);
        uint64_t end = word + offcut_load_le(data + at + WORD_SIZE, WORD_SIZE);
        if (end > notes->bytes.size)
            return true;
        for (; !is_plain(owner) && word + WORD_SIZE <= end; word += WORD_SIZE) {
            uint64_t target = notes->header.sh_addr + word + offcut_load_le(data + word, WORD_SIZE);
            if (low <= target && target <= high)
                return true;
        }
        at = offcut_round_up(end, alignment);
    }
    return false;
}

static bool is_of_movable_kind(const struct offcut_elf *elf, const struct offcut_section *section,
                               const Elf64_Phdr *load)
{
    const Elf64_Shdr *header = &section->header;
    uint64_t within = header->sh_addr - load->p_vaddr;
    return within < load->p_filesz && header->sh_size <= load->p_filesz - within &&
           header->sh_offset == load->p_offset + within && header->sh_addralign <= OFFCUT_SMALL_PAGE &&
           !(header->sh_flags & (SHF_WRITE | SHF_EXECINSTR)) && section->bytes.size &&
           (header->sh_type == SHT_NOTE || strcmp(section->name, ".interp") == 0 || has_tag(elf, header));
}

/* The lowest that has a byte at or above the address, or 0. */
static size_t section_from(const struct offcut_elf *elf, uint64_t address)
{
    size_t found = 0;
    for (size_t i = 1; i < elf->section_count; i++) {
        const Elf64_Shdr *header = &elf->sections[i].header;
        if (header->sh_flags & SHF_ALLOC && header->sh_size && header->sh_addr + header->sh_size > address &&
            (!found || header->sh_addr < elf->sections[found].header.sh_addr))
            found = i;
    }
    return found;
}

static uint64_t end_of_image(const struct offcut_elf *elf)
{
    uint64_t end = 0;
    for (size_t i = 0; i < elf->segment_count; i++) {
        Elf64_Phdr load = offcut_elf_segment(elf, i);
        if (load.p_type == PT_LOAD && load.p_vaddr + load.p_memsz > end)
            end = load.p_vaddr + load.p_memsz;
    }
    return end;
}

struct offcut_movable offcut_movable_find(const struct offcut_elf *elf)
{
    struct offcut_movable movable = { .count = 0 };
    size_t index = load_of_table(elf);
    if (index == elf->segment_count)
        return movable;
    Elf64_Phdr load = offcut_elf_segment(elf, index);
    movable.end = movable.begin =
        load.p_vaddr + (elf->header.e_phoff - load.p_offset) + elf->segment_count * sizeof load;
    while (movable.count < OFFCUT_MAX_MOVABLE && (index = section_from(elf, movable.end))) {
        const struct offcut_section *section = &elf->sections[index];
        if (section->header.sh_addr < movable.end || !is_of_movable_kind(elf, section, &load))
            break;
        movable.sections[movable.count++] = index;
        movable.end = section->header.sh_addr + section->header.sh_size;
    }
    for (size_t i = 0; i < movable.count; i++) {
        const struct offcut_section *section = &elf->sections[movable.sections[i]];
        if (section->header.sh_type == SHT_NOTE && may_hold_distance(section, movable.end, end_of_image(elf)))
            movable.count = i;
    }
    return movable;
}

void offcut_movable_pin(struct offcut_movable *movable, const struct offcut_elf *elf, uint64_t address,
                        uint64_t reach)
{
    if (address < movable->begin || address >= movable->end)
        return;
    for (size_t i = 0; i < movable->count; i++) {
        const Elf64_Shdr *header = &elf->sections[movable->sections[i]].header;
        uint64_t within = address - header->sh_addr;
        if (within < header->sh_size && (within < reach || header->sh_type == SHT_NOTE))
            movable->count = i;
    }
}
