/* Nothing here uses what the writer computed. It asks what a loader or a linker would see in each file:
 * each wrapper is followed, and each host section is compared with the input's as it would be mapped. */
#include "repack/audit.h"

#include "repack/elf/edit.h"
#include "repack/references.h"

#include <stdlib.h>

enum { POINTER_SIZE = 8 };

struct files {
    const struct offcut_input_file *before;
    const struct offcut_elf *after;
    size_t *numbers; /* each old section's index in the new file, or 0 if it was dropped */
};

static bool fail(const char *what, const char *name, struct offcut_error *err)
{
    return offcut_fail(err, OFFCUT_EUNSUPPORTED, "%s%.200s", what, name);
}

static bool pair(const struct offcut_slot *was, struct offcut_slot *is, struct offcut_error *err)
{
    if (!is || (is->origin && is->origin != was))
        return fail("a wrapper leads to another container", "", err);
    is->origin = was;
    return true;
}

static bool pair_by_wrappers(const struct offcut_input_file *before, const struct offcut_input_file *after,
                             struct offcut_error *err)
{
    if (before->link_count != after->link_count)
        return fail("the number of wrappers has changed", "", err);
    for (size_t i = 0; i < before->link_count; i++) {
        const struct offcut_wrapper_pointer *old = &before->links[i], *new = &after->links[i];
        const struct offcut_slot *was = offcut_site_slot_at(&before->sites[old->site], old->offset);
        struct offcut_slot *is = offcut_site_slot_at(&after->sites[new->site], new->offset);
        bool held = !was || was->hold;
        if (old->site != new->site || old->at != new->at ||
            new->offset != (held ? old->offset
                            : is ? is->offset
                                 : UINT64_MAX))
            return fail("a wrapper has lost its container", "", err);
        if (!held && !pair(was, is, err))
            return false;
    }
    return true;
}

static bool pair_in_order(const struct offcut_site *was, const struct offcut_site *is,
                          struct offcut_error *err)
{
    if (was->count != is->count)
        return fail("the number of containers has changed", "", err);
    for (size_t i = 0; i < was->count; i++)
        is->slots[i].origin = &was->slots[i];
    return true;
}

static bool check_site(const struct offcut_input_file *before, const struct offcut_input_file *after,
                       size_t index, struct offcut_error *err)
{
    const struct offcut_site *was = &before->sites[index], *is = &after->sites[index];
    if (!was->needs_wrappers)
        return pair_in_order(was, is, err);
    for (size_t i = 0; i < was->count; i++) {
        const struct offcut_slot *slot = &was->slots[i];
        if (slot->hold && (offcut_site_base(before, index) != offcut_site_base(after, index) ||
                           slot->offset + slot->bytes.size > is->bytes.size ||
                           memcmp(is->bytes.data + slot->offset, slot->bytes.data, slot->bytes.size) != 0))
            return fail("a container that had to stay has changed", "", err);
    }
    return true;
}

/* The last segment that loads the section's bytes to its address; its type is PT_NULL if none does. */
static Elf64_Phdr loader_of(const struct offcut_elf *elf, const Elf64_Shdr *section)
{
    Elf64_Phdr found = { .p_type = PT_NULL };
    for (size_t i = 0; i < elf->segment_count; i++) {
        Elf64_Phdr load = offcut_elf_segment(elf, i);
        bool stored = section->sh_type != SHT_NOBITS;
        uint64_t within = section->sh_addr - load.p_vaddr, size = stored ? load.p_filesz : load.p_memsz;
        if (load.p_type == PT_LOAD && within < size && section->sh_size <= size - within &&
            (stored ? section->sh_offset == load.p_offset + within : within >= load.p_filesz))
            found = load;
    }
    return found;
}

static bool is_movable(const struct offcut_input_file *file, size_t section)
{
    for (size_t i = 0; i < file->movable.count; i++)
        if (file->movable.sections[i] == section)
            return true;
    return false;
}

/* The new address of the byte at `address`, which differs if a movable section holds it. */
static uint64_t follow(const struct files *files, uint64_t address)
{
    for (size_t i = 0; i < files->before->movable.count; i++) {
        size_t index = files->before->movable.sections[i];
        const Elf64_Shdr *old = &files->before->elf.sections[index].header;
        if (address - old->sh_addr < old->sh_size)
            return files->after->sections[files->numbers[index]].header.sh_addr + (address - old->sh_addr);
    }
    return address;
}

/* Gives each entry of a dynamic section that leads to a movable section the value that it must have now. */
static void follow_tags(const struct files *files, char *entries, size_t size)
{
    const struct offcut_input_file *before = files->before;
    for (char *at = entries; at + sizeof(Elf64_Dyn) <= entries + size; at += sizeof(Elf64_Dyn)) {
        uint64_t tag = OFFCUT_ELF_LOAD(at, Elf64_Dyn, d_tag), value = OFFCUT_ELF_LOAD(at, Elf64_Dyn, d_un);
        for (size_t i = 0; i < before->movable.count; i++) {
            const Elf64_Shdr *old = &before->elf.sections[before->movable.sections[i]].header;
            if (old->sh_addr == value && offcut_tag_leads_to(tag, old->sh_type))
                OFFCUT_ELF_STORE(at, Elf64_Dyn, d_un, follow(files, value));
        }
    }
}

/* Sets in `old` the fields that were meant to change. */
static void blank_allowed_changes(const struct files *files, size_t section, struct offcut_span new,
                                  char *old)
{
    const struct offcut_input_file *before = files->before;
    for (size_t i = 0; i < before->link_count; i++)
        if (before->links[i].section == section)
            memcpy(old + before->links[i].at, new.data + before->links[i].at, POINTER_SIZE);
    if (before->elf.sections[section].header.sh_type == SHT_DYNAMIC)
        follow_tags(files, old, new.size);
    struct offcut_symbol_table table = offcut_symbol_table_of(&before->elf, section);
    for (size_t i = 0; i < table.count; i++) {
        Elf64_Sym symbol;
        size_t at = i * sizeof symbol + offsetof(Elf64_Sym, st_value);
        size_t home = offcut_symbol_section(&table, i, &symbol);
        if (offcut_input_file_site_of(before, home) < before->site_count || is_movable(before, home))
            memcpy(old + at, new.data + at, sizeof symbol.st_value + sizeof symbol.st_size);
        if (symbol.st_shndx < SHN_LORESERVE && home < before->elf.section_count)
            OFFCUT_ELF_STORE(old + i * sizeof symbol, Elf64_Sym, st_shndx, files->numbers[home]);
    }
}

static bool check_contents(const struct files *files, size_t section, struct offcut_span new,
                           struct offcut_error *err)
{
    const struct offcut_section *was = &files->before->elf.sections[section];
    if (was->header.sh_type != SHT_DYNAMIC && offcut_span_equal(was->bytes, new))
        return true;
    struct offcut_buf old = { 0 };
    offcut_buf_add_span(&old, was->bytes);
    if (old.data && old.size == new.size)
        blank_allowed_changes(files, section, new, old.data);
    bool ok = offcut_buf_ok(&old, err) && (offcut_span_equal(offcut_buf_span(&old), new) ||
                                           fail("other bytes have changed in ", was->name, err));
    offcut_buf_free(&old);
    return ok;
}

static bool is_in_first_page(const Elf64_Shdr *section)
{
    return section->sh_offset + section->sh_size <= OFFCUT_SMALL_PAGE;
}

static bool check_section(const struct files *files, size_t index, struct offcut_error *err)
{
    const struct offcut_input_file *before = files->before;
    const struct offcut_section *was = &before->elf.sections[index];
    const struct offcut_section *is = &files->after->sections[files->numbers[index]];
    const Elf64_Shdr *old = &was->header, *new = &is->header;
    bool is_site = offcut_input_file_site_of(before, index) < before->site_count;
    bool may_move = is_site || is_movable(before, index);
    bool renumbered = before->elf.section_count != files->after->section_count &&
                      (old->sh_type == SHT_SYMTAB || old->sh_type == SHT_GROUP);
    if (strcmp(was->name, is->name) != 0 || old->sh_type != new->sh_type || old->sh_flags != new->sh_flags ||
        (old->sh_link < before->elf.section_count && files->numbers[old->sh_link] != new->sh_link) ||
        (!may_move && old->sh_addr != new->sh_addr) ||
        (!is_site && !renumbered && old->sh_size != new->sh_size))
        return fail("the header has changed of ", was->name, err);
    if (!is_site && !renumbered && !check_contents(files, index, is->bytes, err))
        return false;
    Elf64_Phdr from = loader_of(&before->elf, old), to = loader_of(files->after, new);
    if (old->sh_flags & SHF_ALLOC && old->sh_size && from.p_type == PT_LOAD &&
        (to.p_type != PT_LOAD || (old->sh_addr == new->sh_addr &&from.p_flags != to.p_flags)))
        return fail("the loader would not map ", was->name, err);
    if (may_move && old->sh_type == SHT_NOTE && is_in_first_page(old) && !is_in_first_page(new))
        return fail("core dumps would not hold ", was->name, err);
    return true;
}

/* Whether a movable section has been found at this index of the new file. */
static bool is_taken(const struct files *files, size_t number)
{
    for (size_t i = 0; i < files->before->movable.count; i++)
        if (files->numbers[files->before->movable.sections[i]] == number)
            return true;
    return false;
}

/* The movable sections are found by their names. All others keep their order. */
static bool pair_sections(const struct files *files, struct offcut_error *err)
{
    const struct offcut_input_file *before = files->before;
    size_t count = files->after->section_count, next = 1, paired = 1 + before->movable.count, bundled = 0;
    for (size_t i = 0; i < before->movable.count; i++) {
        size_t index = before->movable.sections[i], number = 1;
        while (number < count && (is_taken(files, number) || files->after->sections[number].header.sh_name !=
                                                                 before->elf.sections[index].header.sh_name))
            number++;
        if (number >= count)
            return fail("a section is missing", "", err);
        files->numbers[index] = number;
    }
    for (size_t i = 1; i < before->elf.section_count; i++) {
        if (is_movable(before, i) ||
            (bundled < before->bundled_count && before->bundled_sections[bundled] == i &&
             !before->bundled_choices[bundled++].keep))
            continue;
        while (is_taken(files, next))
            next++;
        if (next >= count)
            return fail("a section is missing", "", err);
        files->numbers[i] = next++;
        paired++;
    }
    return paired == count || fail("there is a section too many", "", err);
}

/* Whether two segments follow each other, and can be mapped without one spoiling a page of the other. */
static bool loads_are_apart(const struct offcut_elf *elf, uint64_t page_size)
{
    Elf64_Phdr last = { .p_type = PT_NULL };
    for (size_t i = 0; i < elf->segment_count; i++) {
        Elf64_Phdr load = offcut_elf_segment(elf, i);
        if (load.p_type != PT_LOAD)
            continue;
        uint64_t alignment = load.p_align > page_size ? load.p_align : page_size;
        if ((load.p_vaddr - load.p_offset) % alignment ||
            (last.p_type == PT_LOAD && offcut_loads_share_page(&last, &load, page_size)))
            return false;
        last = load;
    }
    return true;
}

/* Where the loader takes the byte at this address from, or UINT64_MAX. */
static uint64_t offset_of_address(const struct offcut_elf *elf, uint64_t address)
{
    for (size_t i = 0; i < elf->segment_count; i++) {
        Elf64_Phdr load = offcut_elf_segment(elf, i);
        if (load.p_type == PT_LOAD && address - load.p_vaddr < load.p_filesz)
            return load.p_offset + (address - load.p_vaddr);
    }
    return UINT64_MAX;
}

/* Whether the new file has a program header that shows what the old one does. */
static bool has_like(const struct files *files, Elf64_Phdr old)
{
    const struct offcut_input_file *before = files->before;
    const struct offcut_elf *after = files->after;
    bool mapped = old.p_filesz && offset_of_address(&before->elf, old.p_vaddr) == old.p_offset;
    uint64_t shift = old.p_filesz ? follow(files, old.p_vaddr) - old.p_vaddr : 0;
    old.p_vaddr += shift;
    old.p_paddr += shift;
    if (old.p_type == PT_PHDR && after->segment_count != before->elf.segment_count)
        old.p_filesz = old.p_memsz = after->segment_count * sizeof old;
    for (size_t i = 0; i < after->segment_count; i++) {
        Elf64_Phdr new = offcut_elf_segment(after, i);
        bool agrees = !mapped || offset_of_address(after, new.p_vaddr) == new.p_offset;
        new.p_offset = old.p_offset;
        if (agrees && memcmp(&new, &old, sizeof new) == 0)
            return true;
    }
    return false;
}

/* Where patchelf has put the table behind the device code, it keeps its address but not its offset. */
static bool table_stays(const struct offcut_elf *before, const struct offcut_elf *after)
{
    uint64_t offset = before->header.e_phoff;
    for (size_t i = 0; i < before->segment_count; i++) {
        Elf64_Phdr load = offcut_elf_segment(before, i);
        if (load.p_type == PT_LOAD && offset - load.p_offset < load.p_filesz)
            return offset_of_address(after, load.p_vaddr + (offset - load.p_offset)) == after->header.e_phoff;
    }
    return offset == after->header.e_phoff;
}

static bool check_segments(const struct files *files, struct offcut_error *err)
{
    const struct offcut_elf *before = &files->before->elf, *after = files->after;
    if (!table_stays(before, after) || before->header.e_entry != after->header.e_entry)
        return fail("the program headers have moved", "", err);
    if (!loads_are_apart(after, offcut_elf_page_size(before)))
        return fail("its segments share a page, or are not aligned", "", err);
    for (size_t i = 0; i < before->segment_count; i++) {
        Elf64_Phdr old = offcut_elf_segment(before, i);
        if (old.p_type != PT_LOAD && old.p_type != PT_NULL && !has_like(files, old))
            return fail("a program header has changed", "", err);
    }
    return true;
}

static bool check_host(const struct offcut_input_file *before, const struct offcut_elf *after,
                       struct offcut_error *err)
{
    struct files files = { before, after, calloc(before->elf.section_count, sizeof *files.numbers) };
    if (!files.numbers)
        return offcut_fail_memory(err);
    bool ok = pair_sections(&files, err);
    for (size_t i = 1; ok && i < before->elf.section_count; i++)
        ok = !files.numbers[i] || check_section(&files, i, err);
    ok = ok && check_segments(&files, err);
    free(files.numbers);
    return ok;
}

bool offcut_audit(const struct offcut_input_file *before, struct offcut_input_file *after,
                  struct offcut_error *err)
{
    if (before->is_host != after->is_host || before->site_count != after->site_count)
        return fail("its sections of device code have changed", "", err);
    if (before->is_host && (!check_host(before, &after->elf, err) || !pair_by_wrappers(before, after, err)))
        return false;
    for (size_t i = 0; i < before->site_count; i++)
        if (!check_site(before, after, i, err))
            return false;
    return true;
}
