/* Device code lies in the middle of a segment, so the pages that it no longer needs can leave the file only
 * if the segment is split around them, with an unmapped gap in between. That takes one more program header,
 * for which header_table.c makes room.
 *
 * A section that grows takes back the gap, and the two segments become one again if it fills it. Only one
 * that is still too large moves, to a new segment above all others. */
#include "repack/elf/segments.h"

#include "repack/elf/header_table.h"

enum { PADDING_IN_CODE = 0xcc };

_Static_assert(OFFCUT_MAX_SITES + 1 < OFFCUT_MAX_NEW_SEGMENTS,
               "a split for each section, and the added segment");

/* A section in its segment. */
struct section_place {
    const struct offcut_section *old;
    struct offcut_edited_section *new;
    Elf64_Phdr *load;
    const Elf64_Shdr *tail; /* the next section in the segment, or NULL */
    uint64_t end;           /* the address at which the new contents would end */
};

static bool refuse(const struct section_place *place, const char *why, struct offcut_error *err)
{
    return offcut_fail(err, OFFCUT_EUNSUPPORTED, "cannot resize %s: %s", place->old->name, why);
}

static bool has_segment(const struct offcut_edit *edit, uint32_t type)
{
    for (size_t i = 0; i < edit->segment_count; i++)
        if (edit->segments[i].p_type == type)
            return true;
    return false;
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* As opposed to a program, for which the kernel reads the program headers. */
static bool is_library(const struct offcut_edit *edit)
{
    struct offcut_span dynamic = offcut_elf_contents(edit->elf, ".dynamic");
    bool needs_loader = !edit->header.e_entry; /* Older linkers give a library an entry point too. */
    for (size_t at = 0; at + sizeof(Elf64_Dyn) <= dynamic.size; at += sizeof(Elf64_Dyn))
        needs_loader |= OFFCUT_ELF_LOAD(dynamic.data + at, Elf64_Dyn, d_tag) == DT_NEEDED;
    return edit->header.e_type == ET_DYN && needs_loader && !has_segment(edit, PT_INTERP);
}

/* Puts `load` after the last segment with a lower address. The table has an unused entry. */
static void add_load(struct offcut_edit *edit, Elf64_Phdr load)
{
    Elf64_Phdr *segments = edit->segments;
    size_t count = edit->segment_count, spare = 0, at = 0;
    while (segments[spare].p_type != PT_NULL)
        spare++;
    memmove(&segments[spare], &segments[spare + 1], (count - spare - 1) * sizeof load);
    for (size_t i = 0; i + 1 < count; i++)
        if (segments[i].p_type == PT_LOAD && segments[i].p_vaddr < load.p_vaddr)
            at = i + 1;
    memmove(&segments[at + 1], &segments[at], (count - at - 1) * sizeof load);
    segments[at] = load;
}

/* The entry goes to the end of the table, unused. */
static void remove_load(struct offcut_edit *edit, Elf64_Phdr *load)
{
    Elf64_Phdr *last = &edit->segments[edit->segment_count - 1];
    memmove(load, load + 1, (size_t)(last - load) * sizeof *load);
    *last = (Elf64_Phdr){ .p_type = PT_NULL };
}

static bool is_padding(struct offcut_span bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        if (bytes.data[i] && (unsigned char)bytes.data[i] != PADDING_IN_CODE)
            return false;
    return true;
}

static bool find_load(struct offcut_edit *edit, struct section_place *place, struct offcut_error *err)
{
    const Elf64_Shdr *header = &place->old->header;
    for (size_t i = 0; i < edit->segment_count; i++) {
        Elf64_Phdr *segment = &edit->segments[i];
        uint64_t within = header->sh_addr - segment->p_vaddr;
        bool in_file =
            offcut_ranges_overlap(segment->p_offset, segment->p_filesz, header->sh_offset, header->sh_size);
        if (segment->p_type == PT_LOAD && !place->load && in_file && within < segment->p_filesz &&
            header->sh_size <= segment->p_filesz - within && header->sh_offset == segment->p_offset + within)
            place->load = segment;
        else if (in_file && segment->p_type != PT_NULL)
            return refuse(place, "a second program header covers it, or one that disagrees with it", err);
    }
    if (!place->load)
        return refuse(place, "no segment loads it", err);
    if (place->load->p_flags & PF_W || place->load->p_memsz != place->load->p_filesz)
        return refuse(place, "it lies in a writable segment", err);
    return true;
}

static bool locate(struct offcut_edit *edit, size_t section, struct section_place *place,
                   struct offcut_error *err)
{
    *place = (struct section_place){ .old = &edit->elf->sections[section], .new = &edit->sections[section] };
    if (!find_load(edit, place, err))
        return false;
    const Elf64_Shdr *header = &place->old->header;
    uint64_t old_end = header->sh_addr + header->sh_size;
    uint64_t next = place->load->p_vaddr + place->load->p_filesz;
    place->end = header->sh_addr + place->new->contents.size;
    for (size_t i = 1; i < edit->elf->section_count; i++) {
        const Elf64_Shdr *other = &edit->elf->sections[i].header;
        if (i == section || !(other->sh_flags & SHF_ALLOC) || !other->sh_size ||
            (other->sh_type == SHT_NOBITS && other->sh_flags & SHF_TLS))
            continue;
        if (offcut_ranges_overlap(other->sh_addr, other->sh_size, header->sh_addr, header->sh_size))
            return refuse(place, "another section shares its addresses", err);
        if (other->sh_addr >= old_end && other->sh_addr < next) {
            place->tail = other;
            next = other->sh_addr;
        }
    }
    if (place->tail && place->tail->sh_offset - header->sh_offset != next - header->sh_addr)
        return refuse(place, "the section after it is not loaded where its header says", err);
    struct offcut_span after = { place->old->bytes.data + header->sh_size, next - old_end };
    return is_padding(after) || refuse(place, "data that belongs to no section follows it", err);
}

static Elf64_Phdr *next_load(const struct offcut_edit *edit, Elf64_Phdr *load)
{
    while (++load < edit->segments + edit->segment_count)
        if (load->p_type == PT_LOAD)
            return load;
    return NULL;
}

static void end_at(Elf64_Phdr *load, uint64_t address)
{
    load->p_filesz = load->p_memsz = address - load->p_vaddr;
}

/* Whether the two may be the halves of one segment, with nothing else between them in the file. */
static bool can_join(const struct offcut_edit *edit, const struct section_place *place,
                     const Elf64_Phdr *next)
{
    const Elf64_Phdr *load = place->load;
    uint64_t end = load->p_offset + load->p_filesz;
    if (next->p_flags != load->p_flags || next->p_align != load->p_align || next->p_offset < end ||
        next->p_memsz != next->p_filesz || next->p_vaddr - load->p_vaddr < next->p_offset - load->p_offset ||
        ((next->p_vaddr - load->p_vaddr) - (next->p_offset - load->p_offset)) % offcut_edit_step(edit, end))
        return false;
    for (size_t i = 1; i < edit->elf->section_count; i++)
        if (offcut_ranges_overlap(edit->elf->sections[i].header.sh_offset, edit->elf->sections[i].bytes.size,
                                  end, next->p_offset - end))
            return false;
    return true;
}

/* Makes room at the section's own address, and leaves its change at NONE if there is not enough. */
static void fit_in_place(struct offcut_edit *edit, const struct section_place *place)
{
    const Elf64_Shdr *header = &place->old->header;
    if (place->tail) {
        if (place->end <= place->tail->sh_addr)
            place->new->change = OFFCUT_CHANGE_REFILL;
        return;
    }
    Elf64_Phdr *load = place->load, *next = next_load(edit, load);
    if (!next || place->end <= header->sh_addr + header->sh_size ||
        offcut_round_up(place->end, edit->page_size) <= next->p_vaddr) {
        place->new->change = OFFCUT_CHANGE_REPLACE;
    } else if (place->end <= next->p_vaddr && can_join(edit, place, next)) {
        place->new->change = OFFCUT_CHANGE_REFILL;
        place->new->push = (next->p_vaddr - load->p_vaddr) - (next->p_offset - load->p_offset);
    }
}

/* The bytes that splitting the segment would take out of the file. */
static uint64_t saving_of(const struct offcut_edit *edit, const struct section_place *place,
                          struct offcut_fit_losses *losses)
{
    if (!place->tail || place->new->change != OFFCUT_CHANGE_REFILL || place->new->relocated)
        return 0;
    uint64_t room = place->tail->sh_addr - place->end;
    uint64_t left = room % offcut_edit_step(edit, place->old->header.sh_offset);
    /* Part of a page always stays. That is worth a warning only if it is all that there was to gain. */
    losses->for_alignment += left - left % (left < room ? edit->page_size : OFFCUT_SMALL_PAGE);
    return room - left;
}

static void split(struct offcut_edit *edit, const struct section_place *place)
{
    Elf64_Phdr whole = *place->load, tail = whole;
    uint64_t skipped = place->tail->sh_addr - whole.p_vaddr;
    tail.p_offset = place->tail->sh_offset;
    tail.p_vaddr += skipped;
    tail.p_paddr += skipped;
    tail.p_memsz = tail.p_filesz -= skipped;
    end_at(place->load, place->end);
    if (tail.p_filesz) /* It is empty if its one section moved away. */
        add_load(edit, tail);
    place->new->change = OFFCUT_CHANGE_REPLACE;
}

static bool check_loads(const struct offcut_edit *edit, const struct section_place *first,
                        struct offcut_error *err)
{
    uint64_t end = 0;
    for (size_t i = 0; i < edit->segment_count; i++) {
        const Elf64_Phdr *load = &edit->segments[i];
        if (load->p_type != PT_LOAD)
            continue;
        if (load->p_vaddr < end || load->p_vaddr > INT64_MAX / 2 || load->p_memsz > INT64_MAX / 2 ||
            load->p_filesz > load->p_memsz)
            return refuse(first, "the segments overlap, or are not in the order of their addresses", err);
        end = load->p_vaddr + load->p_memsz;
    }
    return true;
}

static uint64_t end_of_addresses(const struct offcut_edit *edit)
{
    uint64_t end = 0;
    for (size_t i = 0; i < edit->segment_count; i++) {
        Elf64_Phdr new = edit->segments[i];
        Elf64_Phdr old = i < edit->elf->segment_count ? offcut_elf_segment(edit->elf, i) : new;
        end = larger(end, larger(old.p_type == PT_LOAD ? old.p_vaddr + old.p_memsz : 0,
                                 new.p_type == PT_LOAD ? new.p_vaddr + new.p_memsz : 0));
    }
    return end;
}

/* Gives the relocated sections their addresses, above all others. The segment starts as far into its page as
 * the last one ends in the file, so that a small table needs no page of padding there. It leaves out one
 * byte, since dwz takes an empty section at that offset for an overlap. */
static void add_segment(struct offcut_edit *edit)
{
    uint64_t start = 0, end = offcut_round_up(end_of_addresses(edit), edit->page_size) +
                              (offcut_edit_loaded_end(edit) + 1) % edit->page_size;
    for (size_t i = 1; i < edit->elf->section_count; i++) {
        struct offcut_edited_section *section = &edit->sections[i];
        if (!section->relocated)
            continue;
        bool is_table = section->change == OFFCUT_CHANGE_PATCH;
        section->header.sh_addr =
            offcut_round_up(end, is_table ? offcut_section_step(&section->header) : OFFCUT_SMALL_PAGE);
        start = start ? start : section->header.sh_addr;
        end = section->header.sh_addr + (is_table ? section->header.sh_size : section->contents.size);
    }
    if (start)
        add_load(edit, (Elf64_Phdr){ PT_LOAD, PF_R, OFFCUT_ADDED_SEGMENT, start, start, end - start,
                                     end - start, edit->page_size });
}

/* Decides for one section, by the old headers. Only splitting is left for later. */
static bool decide(struct offcut_edit *edit, const struct offcut_resize *resize, struct section_place *place,
                   struct offcut_error *err)
{
    if (!locate(edit, resize->section, place, err))
        return false;
    /* They would keep their address, which old kernels take to be their offset. */
    if (edit->header.e_phoff > place->old->header.sh_offset && !is_library(edit))
        return refuse(place, "the program headers lie behind it, and would move; run patchelf after repack",
                      err);
    fit_in_place(edit, place);
    if (place->new->change != OFFCUT_CHANGE_NONE)
        return true;
    if (resize->pinned)
        return refuse(place, "it outgrows its place, and holds a container that must keep its address", err);
    if (place->old->header.sh_addralign > OFFCUT_SMALL_PAGE)
        return refuse(place, "it outgrows its place, and is aligned to more than 4 KiB", err);
    place->new->relocated = true;
    place->new->change = place->tail ? OFFCUT_CHANGE_REFILL : OFFCUT_CHANGE_REPLACE;
    place->end = place->old->header.sh_addr;
    return true;
}

static Elf64_Phdr *load_of(const struct offcut_edit *edit, const struct section_place *place)
{
    Elf64_Phdr *found = edit->segments;
    for (size_t i = 0; i < edit->segment_count; i++)
        if (edit->segments[i].p_type == PT_LOAD && edit->segments[i].p_vaddr <= place->old->header.sh_addr)
            found = &edit->segments[i];
    return found;
}

/* Applies the decisions for the sections that end their segments. Joins come first, while each has the
 * neighbour that it was decided for. */
static void move_ends(struct offcut_edit *edit, const struct section_place *places, size_t count)
{
    for (const struct section_place *place = places; place < places + count; place++) {
        if (place->tail || place->new->change != OFFCUT_CHANGE_REFILL)
            continue;
        Elf64_Phdr *load = load_of(edit, place), *next = next_load(edit, load);
        end_at(load, next->p_vaddr + next->p_memsz);
        remove_load(edit, next);
    }
    for (const struct section_place *place = places; place < places + count; place++) {
        if (place->tail || place->new->change != OFFCUT_CHANGE_REPLACE)
            continue;
        Elf64_Phdr *load = load_of(edit, place);
        end_at(load, place->end);
        if (!load->p_memsz)
            remove_load(edit, load);
    }
}

/* Gets a program header for each saving, and one for the added segment if a section has `outgrown` its place.
 * While the table has no room, it gives up the smallest saving. */
static bool reserve_headers(struct offcut_edit *edit, const struct offcut_movable *movable, bool outgrown,
                            uint64_t *savings, size_t count, struct offcut_fit_losses *losses)
{
    for (;;) {
        struct offcut_table_request request = { outgrown, outgrown, outgrown ? edit->file.size : 0 };
        uint64_t *least = NULL;
        for (uint64_t *saving = savings; saving < savings + count; saving++) {
            request.entries += *saving != 0;
            request.worth += *saving;
            least = *saving && (!least || *saving < *least) ? saving : least;
        }
        if (offcut_header_table_grow(edit, movable, request))
            return true;
        if (!least)
            return false;
        losses->unfreed += *least;
        *least = 0;
    }
}

bool offcut_segments_fit(struct offcut_edit *edit, const struct offcut_resize *resizes, size_t count,
                         const struct offcut_movable *movable, struct offcut_fit_losses *losses,
                         struct offcut_error *err)
{
    struct section_place places[OFFCUT_MAX_SITES] = { { .old = &edit->elf->sections[resizes->section] } };
    const struct section_place *outgrown = NULL;
    uint64_t savings[OFFCUT_MAX_SITES];
    if (!check_loads(edit, places, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!decide(edit, &resizes[i], &places[i], err))
            return false;
        savings[i] = saving_of(edit, &places[i], losses);
        outgrown = places[i].new->relocated ? &places[i] : outgrown;
    }
    move_ends(edit, places, count);
    if (!reserve_headers(edit, movable, outgrown, savings, count, losses))
        return refuse(
            outgrown ? outgrown : places,
            "it outgrows its place, and what follows the program headers cannot make room for another", err);
    add_segment(edit);
    for (size_t i = 0; i < count; i++) {
        if (!savings[i] || !places[i].tail)
            continue;
        places[i].load = load_of(edit, &places[i]);
        split(edit, &places[i]);
    }
    return offcut_header_table_finish(edit, movable, err);
}
