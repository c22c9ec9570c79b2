/* Everything that has a file offset is an extent: the header, the two tables, each section, and, with no
 * size, the start of each segment. One pass in file order copies the input, the bytes between extents
 * included, and keeps the distance by which it has moved. After a section that changes size, the bytes up to
 * the next extent are padding. They are left out, and the distance changes by a multiple of the largest
 * alignment among all that is still to come, so that everything later stays aligned. */
#include "repack/elf/edit.h"

#include "repack/elf/machine.h"

#include <stdlib.h>

enum { MAX_SEGMENTS = 256, MAX_SEGMENT_ALIGNMENT = 1 << 24, TABLE_ALIGNMENT = 8 };

/* At one offset, the empty extents come first, in this order. */
enum role { SEGMENT, LOADED_SECTION, ADDED_SEGMENT, OTHER_SECTION, HEADER, SEGMENT_TABLE, SECTION_TABLE };

struct extent {
    uint64_t offset, size;
    uint64_t step; /* the largest alignment from here on */
    enum role role;
    size_t index;
};

struct writer {
    struct offcut_edit *edit;
    struct offcut_pieces *out;
    uint64_t shift;     /* new offset minus old offset, modulo 2^64 */
    uint64_t copied;    /* the input is dealt with up to here */
    uint64_t rewritten; /* and nothing else may claim bytes before here */
    uint64_t vacated;   /* the end of the last section that changed size */
    enum { COPYING, SKIPPING, CLOSING_UP } gap;
    char *header, *segment_table, *section_table; /* in *out, and filled in last */
};

static bool refuse(const char *why, struct offcut_error *err)
{
    return offcut_fail(err, OFFCUT_EUNSUPPORTED, "cannot rewrite the ELF file: %s", why);
}

Elf64_Phdr offcut_elf_segment(const struct offcut_elf *elf, size_t segment)
{
    Elf64_Phdr header;
    memcpy(&header, elf->bytes.data + offcut_elf_segment_header_at(elf, segment), sizeof header);
    return header;
}

bool offcut_loads_share_page(const Elf64_Phdr *first, const Elf64_Phdr *second, uint64_t page_size)
{
    return offcut_round_up(first->p_vaddr + first->p_memsz, page_size) > second->p_vaddr;
}

/* Loaders go by where the segments lie, and a tool that added one may have given it too small a p_align. */
static bool suits_pages(const struct offcut_elf *elf, uint64_t page_size)
{
    Elf64_Phdr last = { .p_type = PT_NULL };
    for (size_t i = 0; i < elf->segment_count; i++) {
        Elf64_Phdr load = offcut_elf_segment(elf, i);
        if (load.p_type != PT_LOAD)
            continue;
        if ((load.p_vaddr - load.p_offset) % page_size ||
            (load.p_align < page_size && offcut_loads_share_page(&last, &load, page_size)))
            return false;
        last = load;
    }
    return true;
}

uint64_t offcut_elf_page_size(const struct offcut_elf *elf)
{
    const struct offcut_machine *machine = offcut_machine_of(elf);
    uint64_t size = machine ? machine->largest_page : 1;
    while (size > OFFCUT_SMALL_PAGE && !suits_pages(elf, size))
        size /= 4;
    return size;
}

bool offcut_edit_begin(const struct offcut_elf *elf, struct offcut_span file, struct offcut_edit *out,
                       struct offcut_error *err)
{
    *out = (struct offcut_edit){
        .elf = elf, .file = file, .header = elf->header, .segment_count = elf->segment_count
    };
    if (elf->segment_count > MAX_SEGMENTS)
        return refuse("it has more than 256 program headers", err);
    out->page_size = offcut_elf_page_size(elf);
    out->sections = calloc(elf->section_count + 1, sizeof *out->sections);
    out->segments = calloc(elf->segment_count + OFFCUT_MAX_NEW_SEGMENTS, sizeof *out->segments);
    if (!out->sections || !out->segments)
        return offcut_fail_memory(err);
    for (size_t i = 0; i < elf->section_count; i++)
        out->sections[i] =
            (struct offcut_edited_section){ .header = elf->sections[i].header, .number = (uint32_t)i };
    for (size_t i = 0; i < elf->segment_count; i++) {
        const Elf64_Phdr segment = out->segments[i] = offcut_elf_segment(elf, i);
        if (segment.p_align > MAX_SEGMENT_ALIGNMENT || segment.p_align & (segment.p_align - 1))
            return refuse("a segment's alignment is not a power of two of at most 16 MiB", err);
        if (segment.p_offset == OFFCUT_ADDED_SEGMENT ||
            (segment.p_filesz &&
             (segment.p_offset > file.size || segment.p_filesz > file.size - segment.p_offset)))
            return refuse("a segment lies past its end", err);
    }
    return true;
}

char *offcut_edit_patch(struct offcut_edit *edit, size_t section)
{
    struct offcut_edited_section *edited = &edit->sections[section];
    if (edited->change != OFFCUT_CHANGE_PATCH)
        offcut_buf_add_span(&edited->copy, edit->elf->sections[section].bytes);
    edited->change = OFFCUT_CHANGE_PATCH;
    return edited->copy.failed ? NULL : edited->copy.data;
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* The dynamic loader maps pages whatever the header says. */
static uint64_t segment_step(const struct offcut_edit *edit, const Elf64_Phdr *segment)
{
    return larger(segment->p_align, segment->p_type == PT_LOAD ? edit->page_size : 1);
}

uint64_t offcut_section_step(const Elf64_Shdr *section)
{
    uint64_t step = 1;
    while (step < section->sh_addralign && step < OFFCUT_SMALL_PAGE)
        step *= 2;
    return step;
}

uint64_t offcut_edit_step(const struct offcut_edit *edit, uint64_t offset)
{
    uint64_t step = 1;
    for (size_t i = 0; i < edit->segment_count; i++) {
        const Elf64_Phdr *segment = &edit->segments[i];
        if (segment->p_offset + segment->p_filesz > offset)
            step = larger(step, segment_step(edit, segment));
    }
    return step;
}

uint64_t offcut_edit_loaded_end(const struct offcut_edit *edit)
{
    uint64_t end = edit->segment_count ? edit->header.e_phoff + edit->segment_count * sizeof(Elf64_Phdr) : 0;
    for (size_t i = 0; i < edit->elf->segment_count; i++) {
        Elf64_Phdr segment = offcut_elf_segment(edit->elf, i);
        if (segment.p_filesz)
            end = larger(end, segment.p_offset + segment.p_filesz);
    }
    for (size_t i = 1; i < edit->elf->section_count; i++) {
        const struct offcut_edited_section *section = &edit->sections[i];
        if (section->header.sh_flags & SHF_ALLOC && section->change == OFFCUT_CHANGE_PATCH)
            end = larger(end, section->header.sh_offset + section->copy.size);
    }
    return end;
}

static int compare_extents(const void *left, const void *right)
{
    const struct extent *a = left, *b = right;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    if (!a->size != !b->size)
        return a->size ? 1 : -1;
    if (a->role != b->role)
        return a->role < b->role ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

/* Fills `all` in file order, and returns the count. */
static size_t list_extents(const struct offcut_edit *edit, struct extent *all)
{
    const struct offcut_elf *elf = edit->elf;
    size_t count = 0;
    all[count++] = (struct extent){ 0, sizeof(Elf64_Ehdr), 1, HEADER, 0 };
    all[count++] = (struct extent){ elf->header.e_shoff, elf->section_count * sizeof(Elf64_Shdr),
                                    TABLE_ALIGNMENT, SECTION_TABLE, 0 };
    if (elf->segment_count)
        all[count++] = (struct extent){ elf->header.e_phoff, edit->segment_count * sizeof(Elf64_Phdr),
                                        TABLE_ALIGNMENT, SEGMENT_TABLE, 0 };
    for (size_t i = 0; i < edit->segment_count; i++) {
        const Elf64_Phdr *segment = &edit->segments[i];
        all[count++] = segment->p_offset == OFFCUT_ADDED_SEGMENT
                           ? (struct extent){ offcut_edit_loaded_end(edit), 0, 1, ADDED_SEGMENT, i }
                           : (struct extent){ segment->p_offset, 0, segment_step(edit, segment), SEGMENT, i };
    }
    for (size_t i = 1; i < elf->section_count; i++) {
        bool patched = edit->sections[i].change == OFFCUT_CHANGE_PATCH;
        const Elf64_Shdr *section = patched ? &edit->sections[i].header : &elf->sections[i].header;
        if (patched && edit->sections[i].relocated)
            continue;
        bool dropped = edit->sections[i].change == OFFCUT_CHANGE_DROP;
        all[count++] = (struct extent){ section->sh_offset, elf->sections[i].bytes.size,
                                        dropped ? 1 : offcut_section_step(section),
                                        section->sh_flags & SHF_ALLOC ? LOADED_SECTION : OTHER_SECTION, i };
    }
    qsort(all, count, sizeof *all, compare_extents);
    for (size_t i = count - 1; i > 0; i--)
        all[i - 1].step = larger(all[i - 1].step, all[i].step);
    return count;
}

static void copy_until(struct writer *w, uint64_t end)
{
    uint64_t zeros_end = end < w->edit->cleared_end ? end : w->edit->cleared_end;
    if (w->segment_table && w->copied < zeros_end) {
        offcut_pieces_pad(w->out, w->out->size + (zeros_end - w->copied));
        w->copied = zeros_end;
    }
    if (end <= w->copied)
        return;
    offcut_pieces_add(w->out, (struct offcut_span){ w->edit->file.data + w->copied, end - w->copied });
    w->copied = end;
}

/* Brings the output up to the extent's new offset, which is then its old one plus the shift. */
static bool reach(struct writer *w, const struct extent *extent, struct offcut_error *err)
{
    if (w->gap == COPYING || extent->offset < w->copied) {
        copy_until(w, extent->offset);
        return true;
    }
    if (w->gap == CLOSING_UP) {
        uint64_t padding = (extent->offset - w->out->size) & (extent->step - 1);
        w->shift = w->out->size + padding - extent->offset;
    }
    if (extent->offset + w->shift < w->out->size)
        return refuse("a section would run into what follows it", err);
    offcut_pieces_pad(w->out, extent->offset + w->shift);
    w->copied = extent->offset;
    w->gap = COPYING;
    return true;
}

/* The new offset of a segment, or of a section that has no bytes. */
static bool place_mark(struct writer *w, const struct extent *extent, uint64_t *out, struct offcut_error *err)
{
    /* Nothing reads the offset of an empty section, so one must not hold on to bytes that could go. */
    bool floats = extent->offset > w->edit->file.size || w->gap == SKIPPING ||
                  (w->gap == CLOSING_UP && extent->offset < w->vacated);
    if (floats) {
        *out = w->gap == CLOSING_UP ? w->out->size : extent->offset + w->shift;
        return true;
    }
    if (!reach(w, extent, err))
        return false;
    *out = extent->offset + w->shift;
    return true;
}

/* Reaches an extent whose bytes are not copied, and so must be its own. */
static bool claim(struct writer *w, const struct extent *extent, struct offcut_error *err)
{
    if (extent->offset < w->copied)
        return refuse("its sections or tables overlap", err);
    if (!reach(w, extent, err))
        return false;
    w->copied = w->rewritten = extent->offset + extent->size;
    return true;
}

static bool place_table(struct writer *w, const struct extent *extent, size_t size, char **bytes,
                        uint64_t *offset, struct offcut_error *err)
{
    if (!claim(w, extent, err))
        return false;
    struct offcut_buf table = { 0 };
    offcut_buf_add_zeros(&table, size);
    *bytes = table.data;
    *offset = w->out->size;
    offcut_pieces_take(w->out, &table);
    if (size != extent->size)
        w->gap = CLOSING_UP;
    return offcut_pieces_ok(w->out, err);
}

/* Cubins give some bytes two section headers, so those of an emptied section may be needed by another. */
static void vacate(struct writer *w, const struct extent *extent, uint64_t *offset)
{
    if (w->gap == COPYING)
        copy_until(w, extent->offset);
    *offset = w->out->size;
    w->vacated = larger(w->vacated, extent->offset + extent->size);
    if (w->vacated > w->copied)
        w->gap = CLOSING_UP;
}

static bool place_section(struct writer *w, const struct extent *extent, struct offcut_error *err)
{
    struct offcut_edited_section *section = &w->edit->sections[extent->index];
    uint64_t *offset = &section->header.sh_offset;
    enum offcut_change change = section->change;
    if (change == OFFCUT_CHANGE_DROP || (change == OFFCUT_CHANGE_REPLACE && !section->contents.size)) {
        section->header.sh_size = 0;
        if (extent->size)
            vacate(w, extent, offset);
        else
            *offset = w->out->size;
        return true;
    }
    if (!extent->size && (change == OFFCUT_CHANGE_NONE || change == OFFCUT_CHANGE_PATCH))
        return place_mark(w, extent, offset, err);
    if (change == OFFCUT_CHANGE_NONE) {
        if (extent->offset < w->rewritten)
            return refuse("its sections or tables overlap", err);
        if (!reach(w, extent, err))
            return false;
        *offset = extent->offset + w->shift;
        copy_until(w, extent->offset + extent->size);
        return true;
    }
    if (!claim(w, extent, err))
        return false;
    *offset = w->out->size;
    if (change == OFFCUT_CHANGE_PATCH) {
        offcut_pieces_take(w->out, &section->copy);
        return true;
    }
    if (!section->relocated) {
        section->header.sh_size = section->contents.size;
        offcut_pieces_join(w->out, &section->contents);
    }
    w->vacated = w->copied;
    w->shift += section->push;
    w->gap = change == OFFCUT_CHANGE_REFILL ? SKIPPING : CLOSING_UP;
    return true;
}

/* The relocated sections lie in it in the order of their headers. Its address says where in a page it starts.
 */
static bool place_added_segment(struct writer *w, const struct extent *extent, struct offcut_error *err)
{
    if (extent->offset < w->copied)
        return refuse("a section reaches past the last segment", err);
    if (w->gap != CLOSING_UP && !reach(w, extent, err))
        return false;
    Elf64_Phdr *segment = &w->edit->segments[extent->index];
    segment->p_offset = w->out->size + ((segment->p_vaddr - w->out->size) & (segment->p_align - 1));
    for (size_t i = 0; i < w->edit->elf->section_count; i++) {
        struct offcut_edited_section *section = &w->edit->sections[i];
        if (!section->relocated)
            continue;
        section->header.sh_offset = segment->p_offset + (section->header.sh_addr - segment->p_vaddr);
        if (section->change == OFFCUT_CHANGE_PATCH)
            offcut_pieces_take(&section->contents, &section->copy);
        section->header.sh_size = section->contents.size;
        offcut_pieces_pad(w->out, section->header.sh_offset);
        offcut_pieces_join(w->out, &section->contents);
    }
    w->gap = CLOSING_UP;
    return true;
}

static size_t sections_kept(const struct offcut_edit *edit)
{
    size_t count = 0;
    for (size_t i = 0; i < edit->elf->section_count; i++)
        count += edit->sections[i].change != OFFCUT_CHANGE_DROP;
    return count;
}

static bool place(struct writer *w, const struct extent *extent, struct offcut_error *err)
{
    struct offcut_edit *edit = w->edit;
    uint64_t start;
    switch (extent->role) {
    case HEADER:
        return place_table(w, extent, extent->size, &w->header, &start, err);
    case SEGMENT_TABLE:
        return place_table(w, extent, extent->size, &w->segment_table, &edit->header.e_phoff, err);
    case SECTION_TABLE:
        return place_table(w, extent, sections_kept(edit) * sizeof(Elf64_Shdr), &w->section_table,
                           &edit->header.e_shoff, err);
    case SEGMENT:
        return place_mark(w, extent, &edit->segments[extent->index].p_offset, err);
    case ADDED_SEGMENT:
        return place_added_segment(w, extent, err);
    default:
        return place_section(w, extent, err);
    }
}

static void fill_tables(const struct writer *w)
{
    const struct offcut_edit *edit = w->edit;
    if (w->header)
        memcpy(w->header, &edit->header, sizeof edit->header);
    if (w->segment_table)
        memcpy(w->segment_table, edit->segments, edit->segment_count * sizeof(Elf64_Phdr));
    for (size_t i = 0; w->section_table && i < edit->elf->section_count; i++)
        if (edit->sections[i].change != OFFCUT_CHANGE_DROP)
            memcpy(w->section_table + edit->sections[i].number * sizeof(Elf64_Shdr),
                   &edit->sections[i].header, sizeof(Elf64_Shdr));
}

bool offcut_edit_write(struct offcut_edit *edit, struct offcut_pieces *out, struct offcut_error *err)
{
    struct extent *extents = calloc(edit->elf->section_count + edit->segment_count + 3, sizeof *extents);
    if (!extents)
        return offcut_fail_memory(err);
    struct writer w = { .edit = edit, .out = out };
    size_t count = list_extents(edit, extents);
    edit->header.e_phnum = (Elf64_Half)edit->segment_count;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = place(&w, &extents[i], err);
    free(extents);
    if (!ok)
        return false;
    if (w.gap != COPYING)
        w.copied = larger(w.copied, w.vacated);
    copy_until(&w, edit->file.size);
    if (!offcut_pieces_ok(out, err))
        return false;
    fill_tables(&w);
    return true;
}

void offcut_edit_free(struct offcut_edit *edit)
{
    for (size_t i = 0; edit->sections && i < edit->elf->section_count; i++) {
        offcut_buf_free(&edit->sections[i].copy);
        offcut_pieces_free(&edit->sections[i].contents);
    }
    free(edit->sections);
    free(edit->segments);
    *edit = (struct offcut_edit){ 0 };
}
