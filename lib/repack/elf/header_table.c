/* The table stays where it is, since strip, patchelf and old kernels break files in which it has moved. What
 * lies in its way moves as blocks: a section, or all that one program header shows. There are four plans,
 * and the first that works is taken:
 *
 *   SLIDE          blocks move up into unused bytes, such as those that patchelf leaves
 *   EVICT          the same, after small hash and version tables have left for the added segment
 *   EVICT_SYMBOLS  the symbols may leave too, though some programs count them by the distance to their names
 *   APPEND         the blocks in the way go to the end of their segment, which grows into the rest of its
 * page
 *
 * APPEND comes last because elfutils matches a separate debug file by the end of the first segment. A note in
 * the file's first page always stays in it: a core dump holds only that page, and gets the build ID from it.
 */
#include "repack/elf/header_table.h"

#include "repack/elf/symbols.h"

enum method { SLIDE, EVICT, EVICT_SYMBOLS, APPEND };

/* Places are offsets in the old file. */
struct section_run {
    size_t first, count; /* in the list of movable sections */
    uint64_t begin, end, alignment;
    uint32_t lone_type; /* of its section, if no program header shows it; else SHT_NULL */
    bool has_note;
    uint64_t shift;
    bool leaves;
};

struct header_table_plan {
    struct offcut_edit *edit;
    const struct offcut_movable *movable;
    Elf64_Phdr *load;
    uint64_t old_table_end, load_end;
    struct section_run blocks[OFFCUT_MAX_MOVABLE];
    size_t count;
    enum method method;
    uint64_t changed_end, new_load_end;
};

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* Not the strings: ldconfig has looked for them as if there were only one segment. Nor the relocations, of
 * which one tag may span several sections. */
static bool may_leave(uint32_t type, enum method method)
{
    if (method != EVICT && method != EVICT_SYMBOLS)
        return false;
    return type == SHT_HASH || type == SHT_GNU_HASH || (type == SHT_DYNSYM && method == EVICT_SYMBOLS) ||
           type == SHT_GNU_versym || type == SHT_GNU_verdef || type == SHT_GNU_verneed;
}

static bool shows(const Elf64_Phdr *segment, uint64_t begin, uint64_t end)
{
    return segment->p_type != PT_LOAD && segment->p_type != PT_NULL &&
           offcut_ranges_overlap(segment->p_offset, segment->p_filesz, begin, end - begin);
}

static const Elf64_Shdr *header_at(const struct header_table_plan *plan, size_t position)
{
    return &plan->edit->elf->sections[plan->movable->sections[position]].header;
}

/* False if a program header ties its sections to something that cannot move. */
static bool read_block(const struct header_table_plan *plan, size_t first, struct section_run *block)
{
    *block =
        (struct section_run){ .first = first, .begin = header_at(plan, first)->sh_offset, .alignment = 1 };
    for (uint64_t shown_end = 0; !block->count || block->end < shown_end;) {
        if (first + block->count == plan->movable->count)
            return false;
        const Elf64_Shdr *header = header_at(plan, first + block->count++);
        block->end = header->sh_offset + header->sh_size;
        block->has_note |= header->sh_type == SHT_NOTE;
        block->alignment = larger(block->alignment, offcut_section_step(header));
        for (size_t i = 0; i < plan->edit->segment_count; i++) {
            const Elf64_Phdr *segment = &plan->edit->segments[i];
            if (!shows(segment, header->sh_offset, block->end))
                continue;
            if (segment->p_offset < block->begin)
                return false;
            shown_end = larger(shown_end, segment->p_offset + segment->p_filesz);
            block->alignment = larger(block->alignment, segment->p_align);
        }
        block->lone_type = shown_end ? SHT_NULL : header->sh_type;
    }
    return true;
}

static bool begin_plan(struct header_table_plan *plan)
{
    const struct offcut_elf *elf = plan->edit->elf;
    for (size_t i = 0; i < plan->edit->segment_count; i++) {
        Elf64_Phdr *load = &plan->edit->segments[i];
        if (load->p_type == PT_LOAD && elf->header.e_phoff - load->p_offset < load->p_filesz && !plan->load)
            plan->load = load;
    }
    if (!plan->load)
        return false;
    plan->load_end = plan->load->p_offset + plan->load->p_filesz;
    plan->old_table_end = elf->header.e_phoff + elf->segment_count * sizeof(Elf64_Phdr);
    for (size_t next = 0; next < plan->movable->count && read_block(plan, next, &plan->blocks[plan->count]);)
        next += plan->blocks[plan->count++].count;
    return true;
}

/* Whether the bytes belong to nothing, and hold only what linkers and patchelf fill gaps with. */
static bool is_unused(const struct header_table_plan *plan, uint64_t begin, uint64_t end)
{
    const struct offcut_elf *elf = plan->edit->elf;
    if (begin >= end)
        return true;
    if (end > plan->edit->file.size || offcut_ranges_overlap(begin, end - begin, elf->header.e_shoff,
                                                             elf->section_count * sizeof(Elf64_Shdr)))
        return false;
    for (size_t i = 1; i < elf->section_count; i++)
        if (offcut_ranges_overlap(begin, end - begin, elf->sections[i].header.sh_offset,
                                  elf->sections[i].bytes.size))
            return false;
    for (; begin < end; begin++)
        if (plan->edit->file.data[begin] && !strchr("XZ\xcc", plan->edit->file.data[begin]))
            return false;
    return true;
}

/* The same, but for the first `count` blocks. */
static bool is_free_until(const struct header_table_plan *plan, size_t count, uint64_t end)
{
    uint64_t at = plan->old_table_end;
    for (size_t i = 0; i < count; at = plan->blocks[i++].end)
        if (!is_unused(plan, at, plan->blocks[i].begin))
            return false;
    return is_unused(plan, at, end);
}

static bool can_extend_load(const struct header_table_plan *plan)
{
    const Elf64_Phdr *load = plan->load;
    const struct offcut_edit *edit = plan->edit;
    for (size_t i = 1; i < edit->elf->section_count; i++)
        if (edit->sections[i].change != OFFCUT_CHANGE_NONE &&
            edit->sections[i].header.sh_offset - load->p_offset <= load->p_filesz)
            return false;
    for (const Elf64_Phdr *other = edit->segments; other < edit->segments + edit->segment_count; other++)
        if (other != load && other->p_type == PT_LOAD &&
            offcut_ranges_overlap(other->p_offset, other->p_filesz, plan->load_end,
                                  plan->new_load_end - plan->load_end))
            return false;
    return load->p_filesz == load->p_memsz &&
           plan->new_load_end <= offcut_round_up(plan->load_end, OFFCUT_SMALL_PAGE) &&
           is_unused(plan, plan->load_end, plan->new_load_end);
}

/* Leaves in plan->count the blocks that move. None that leaves is larger than `most`. */
static bool try_plan(struct header_table_plan *plan, enum method method, size_t entries, uint64_t most)
{
    uint64_t taken = plan->edit->elf->header.e_phoff + entries * sizeof(Elf64_Phdr);
    uint64_t appended = larger(taken, plan->load_end);
    uint64_t *cursor = method == APPEND ? &appended : &taken;
    size_t count = 0;
    for (; count < plan->count && plan->blocks[count].begin < taken; count++) {
        struct section_run *block = &plan->blocks[count];
        block->leaves = may_leave(block->lone_type, method) && block->end - block->begin <= most;
        if (block->leaves)
            continue;
        block->shift = offcut_round_up(*cursor - block->begin, block->alignment);
        *cursor = block->end + block->shift;
        if (block->has_note && block->begin<OFFCUT_SMALL_PAGE && * cursor> OFFCUT_SMALL_PAGE)
            return false;
    }
    plan->new_load_end = method == APPEND ? appended : plan->load_end;
    plan->changed_end = count ? plan->blocks[count - 1].end : 0;
    if (taken > plan->new_load_end || !is_free_until(plan, count, taken) ||
        (method == APPEND && !can_extend_load(plan)))
        return false;
    plan->count = count;
    plan->method = method;
    return true;
}

/* What leaves keeps its old room in the file too, so the small tables are tried first. */
static bool try_evicting(struct header_table_plan *plan, enum method method, size_t entries, uint64_t worth)
{
    for (uint64_t most = OFFCUT_SMALL_PAGE; most <= worth; most *= 2)
        if (try_plan(plan, method, entries, most))
            return true;
    return false;
}

static void shift_segment(Elf64_Phdr *segment, uint64_t shift)
{
    segment->p_offset += shift;
    segment->p_vaddr += shift;
    segment->p_paddr += shift;
}

static void apply(const struct header_table_plan *plan, size_t entries)
{
    struct offcut_edit *edit = plan->edit;
    for (Elf64_Phdr *segment = edit->segments; segment < edit->segments + edit->segment_count; segment++) {
        const struct section_run *block = plan->blocks, *end = block + plan->count;
        while (block < end && !shows(segment, block->begin, block->end))
            block++;
        if (block < end)
            shift_segment(segment, block->shift);
        else if (segment->p_type == PT_PHDR)
            segment->p_filesz = segment->p_memsz = entries * sizeof *segment;
    }
    for (const struct section_run *block = plan->blocks; block < plan->blocks + plan->count; block++) {
        for (size_t i = block->first; i < block->first + block->count; i++) {
            struct offcut_edited_section *section = &edit->sections[plan->movable->sections[i]];
            (void)offcut_edit_patch(edit, plan->movable->sections[i]); /* finishing sees a failure */
            section->relocated = block->leaves;
            section->displaced = block->leaves || plan->method == APPEND;
            section->header.sh_offset += block->leaves ? 0 : block->shift;
            section->header.sh_addr += block->leaves ? 0 : block->shift;
        }
    }
    plan->load->p_filesz += plan->new_load_end - plan->load_end;
    plan->load->p_memsz += plan->new_load_end - plan->load_end;
    edit->cleared_end = plan->changed_end;
    while (edit->segment_count < entries)
        edit->segments[edit->segment_count++] = (Elf64_Phdr){ .p_type = PT_NULL };
}

bool offcut_header_table_grow(struct offcut_edit *edit, const struct offcut_movable *movable,
                              struct offcut_table_request request)
{
    size_t entries = request.entries;
    for (size_t i = 0; i < edit->segment_count; i++)
        entries += edit->segments[i].p_type != PT_NULL;
    if (entries <= edit->segment_count)
        return true;
    struct header_table_plan plan = { .edit = edit, .movable = movable };
    if (!begin_plan(&plan))
        return false;
    if (!try_plan(&plan, SLIDE, entries, 0)) {
        size_t with_added = entries + !request.adds_segment;
        if (try_evicting(&plan, EVICT, with_added, request.worth) ||
            try_evicting(&plan, EVICT_SYMBOLS, with_added, request.worth))
            entries = with_added;
        else if (!try_plan(&plan, APPEND, entries, 0))
            return false;
    }
    apply(&plan, entries);
    return true;
}

/* One such as __ehdr_start names the first section, but lies outside it. */
static bool move_symbols(struct offcut_edit *edit, size_t index, size_t moved, struct offcut_error *err)
{
    const Elf64_Shdr *old = &edit->elf->sections[moved].header;
    struct offcut_symbol_table table = offcut_symbol_table_of(edit->elf, index);
    for (size_t i = 1; i < table.count; i++) {
        Elf64_Sym symbol;
        if (offcut_symbol_section(&table, i, &symbol) != moved ||
            symbol.st_value - old->sh_addr > old->sh_size)
            continue;
        char *symbols = offcut_edit_patch(edit, index);
        if (!symbols)
            return offcut_fail_memory(err);
        OFFCUT_ELF_STORE(symbols + i * sizeof symbol, Elf64_Sym, st_value,
                         edit->sections[moved].header.sh_addr + (symbol.st_value - old->sh_addr));
    }
    return true;
}

static bool move_tags(struct offcut_edit *edit, size_t index, size_t moved, struct offcut_error *err)
{
    const Elf64_Shdr *old = &edit->elf->sections[moved].header;
    struct offcut_span entries = edit->elf->sections[index].bytes;
    for (size_t at = 0; at + sizeof(Elf64_Dyn) <= entries.size; at += sizeof(Elf64_Dyn)) {
        if (!offcut_tag_leads_to(OFFCUT_ELF_LOAD(entries.data + at, Elf64_Dyn, d_tag), old->sh_type) ||
            OFFCUT_ELF_LOAD(entries.data + at, Elf64_Dyn, d_un) != old->sh_addr)
            continue;
        char *dynamic = offcut_edit_patch(edit, index);
        if (!dynamic)
            return offcut_fail_memory(err);
        OFFCUT_ELF_STORE(dynamic + at, Elf64_Dyn, d_un, edit->sections[moved].header.sh_addr);
    }
    return true;
}

bool offcut_header_table_finish(struct offcut_edit *edit, const struct offcut_movable *movable,
                                struct offcut_error *err)
{
    const struct offcut_elf *elf = edit->elf;
    for (const size_t *moved = movable->sections; moved < movable->sections + movable->count; moved++) {
        if (edit->sections[*moved].header.sh_addr == elf->sections[*moved].header.sh_addr)
            continue;
        if (!offcut_buf_ok(&edit->sections[*moved].copy, err))
            return false;
        for (size_t i = 1; i < elf->section_count; i++)
            if (!(elf->sections[i].header.sh_type == SHT_DYNAMIC ? move_tags : move_symbols)(edit, i, *moved,
                                                                                             err))
                return false;
    }
    return true;
}
