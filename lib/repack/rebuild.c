/* Containers keep their order and close up towards the start of their section, stepping over those that are
 * held. Then the wrappers' pointers and the symbols in the section follow them. */
#include "repack/rebuild.h"

#include "format/amd/bundle.h"
#include "repack/elf/drop.h"
#include "repack/references.h"

enum { MIN_ALIGNMENT = 8, POINTER_SIZE = 8 };

/* As the linker would place them. Tools that walk a section count on it. */
static uint64_t alignment_of(const struct offcut_input_file *file, const struct offcut_site *site)
{
    if (!file->is_host)
        return offcut_bundle_detect(site->bytes) ? OFFCUT_BUNDLE_ALIGNMENT : MIN_ALIGNMENT;
    uint64_t alignment = MIN_ALIGNMENT;
    while (alignment < file->elf.sections[site->section].header.sh_addralign && alignment < OFFCUT_SMALL_PAGE)
        alignment *= 2;
    return alignment;
}

static struct offcut_span new_bytes(const struct offcut_slot *slot)
{
    return slot->repacked.changed ? offcut_buf_span(&slot->repacked.bytes) : slot->bytes;
}

/* A reference may lead into the padding after its container, so that stays too. */
static void add_held(const struct offcut_site *site, size_t index, struct offcut_pieces *out)
{
    const struct offcut_slot *slot = &site->slots[index];
    offcut_pieces_pad(out, slot->offset);
    offcut_pieces_add(out, slot->bytes);
    if (slot->hold == OFFCUT_HOLD_REFERENCED)
        offcut_pieces_pad(out, index + 1 < site->count ? slot[1].offset : site->bytes.size);
}

static size_t next_held(const struct offcut_site *site, size_t from)
{
    while (from < site->count && !site->slots[from].hold)
        from++;
    return from;
}

/* Returns whether any container is held. */
static bool lay_out(struct offcut_site *site, uint64_t alignment, struct offcut_pieces *out,
                    struct offcut_fit_losses *losses)
{
    size_t first_held = next_held(site, 0), held = first_held;
    for (size_t i = 0; i < site->count; i++) {
        struct offcut_slot *slot = &site->slots[i];
        if (slot->hold)
            continue;
        slot->new_size = new_bytes(slot).size;
        for (; held < site->count &&
               offcut_round_up(out->size, alignment) + slot->new_size > site->slots[held].offset;
             held = next_held(site, held + 1))
            add_held(site, held, out);
        slot->new_offset = offcut_round_up(out->size, alignment);
        offcut_pieces_pad(out, slot->new_offset);
        offcut_pieces_add(out, new_bytes(slot));
    }
    for (; held < site->count; held = next_held(site, held + 1)) {
        uint64_t gap = site->slots[held].offset - out->size;
        losses->before_held += gap - gap % OFFCUT_SMALL_PAGE;
        add_held(site, held, out);
    }
    return first_held < site->count;
}

/* Only a container's start, and its end or padding, can be asked for unless it is held. */
static uint64_t new_offset_of(const struct offcut_site *site, uint64_t offset)
{
    const struct offcut_slot *slot = offcut_site_slot_at(site, offset);
    if (!slot || slot->hold)
        return offset;
    return slot->new_offset + (offset == slot->offset ? 0 : slot->new_size);
}

static uint64_t new_base(const struct offcut_edit *edit, const struct offcut_site *site)
{
    return edit->header.e_type == ET_REL ? 0 : edit->sections[site->section].header.sh_addr;
}

static bool move_links(const struct offcut_input_file *file, struct offcut_edit *edit,
                       struct offcut_error *err)
{
    for (size_t i = 0; i < file->link_count; i++) {
        const struct offcut_wrapper_pointer *link = &file->links[i];
        const struct offcut_site *site = &file->sites[link->site];
        if (!site->changed)
            continue;
        uint64_t value = new_offset_of(site, link->offset);
        if (!link->symbolic)
            value += new_base(edit, site);
        else
            value -= link->from_section_symbol ? link->base : new_offset_of(site, link->base);
        char *section = offcut_edit_patch(edit, link->section);
        if (!section)
            return offcut_fail_memory(err);
        offcut_store_le(section + link->at, POINTER_SIZE, value);
    }
    return true;
}

static bool move_symbols(const struct offcut_input_file *file, struct offcut_edit *edit, size_t section,
                         struct offcut_error *err)
{
    struct offcut_symbol_table table = offcut_symbol_table_of(&file->elf, section);
    for (size_t i = 1; i < table.count; i++) {
        Elf64_Sym symbol;
        size_t index = offcut_symbol_site(file, &table, i, &symbol);
        if (index == file->site_count || !file->sites[index].changed)
            continue;
        const struct offcut_site *site = &file->sites[index];
        uint64_t offset = symbol.st_value - offcut_site_base(file, index);
        if (ELF64_ST_TYPE(symbol.st_info) != STT_SECTION) {
            const struct offcut_slot *slot = offcut_site_slot_at(site, offset);
            if (slot && !slot->hold && symbol.st_size)
                symbol.st_size = slot->new_size;
            offset = new_offset_of(site, offset);
        }
        symbol.st_value = new_base(edit, site) + offset;
        char *symbols = offcut_edit_patch(edit, section);
        if (!symbols)
            return offcut_fail_memory(err);
        memcpy(symbols + i * sizeof symbol, &symbol, sizeof symbol);
    }
    return true;
}

/* An installer's payload or a signature may know offsets in the file, or cover its bytes. */
static bool check_nothing_appended(const struct offcut_edit *edit, struct offcut_error *err)
{
    size_t end = edit->elf->bytes.size;
    for (size_t i = 0; i < edit->elf->segment_count; i++)
        if (edit->segments[i].p_filesz && end < edit->segments[i].p_offset + edit->segments[i].p_filesz)
            end = edit->segments[i].p_offset + edit->segments[i].p_filesz;
    for (; end < edit->file.size; end++)
        if (edit->file.data[end])
            return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                               "data that no ELF header accounts for is appended to it, at byte %zu", end);
    return true;
}

static bool drops_sections(const struct offcut_input_file *file)
{
    for (size_t i = 0; i < file->bundled_count; i++)
        if (!file->bundled_choices[i].keep)
            return true;
    return false;
}

static bool edit_host(struct offcut_input_file *file, struct offcut_edit *edit,
                      struct offcut_fit_losses *losses, struct offcut_error *err)
{
    struct offcut_resize resizes[OFFCUT_MAX_SITES];
    size_t count = 0;
    bool linked = edit->header.e_type != ET_REL;
    if (!linked && file->elf.segment_count)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "it is an object, and has program headers");
    for (size_t i = 0; i < file->site_count; i++) {
        struct offcut_site *site = &file->sites[i];
        struct offcut_edited_section *section = &edit->sections[site->section];
        if (!site->changed)
            continue;
        bool pinned = lay_out(site, alignment_of(file, site), &section->contents, losses);
        resizes[count++] = (struct offcut_resize){ site->section, pinned };
        if (!linked)
            section->change = OFFCUT_CHANGE_REPLACE;
    }
    if ((linked && !offcut_segments_fit(edit, resizes, count, &file->movable, losses, err)) ||
        !move_links(file, edit, err))
        return false;
    for (size_t i = 1; i < file->elf.section_count; i++)
        if (!move_symbols(file, edit, i, err))
            return false;
    for (size_t i = 0; i < file->bundled_count; i++)
        if (!file->bundled_choices[i].keep)
            edit->sections[file->bundled_sections[i]].change = OFFCUT_CHANGE_DROP;
    bool renumbers = drops_sections(file);
    for (size_t i = 0; i < file->movable.count; i++)
        renumbers |= edit->sections[file->movable.sections[i]].displaced;
    return !renumbers || offcut_drop_sections(edit, err);
}

bool offcut_rebuild(struct offcut_input_file *file, struct offcut_pieces *out,
                    struct offcut_fit_losses *losses, struct offcut_error *err)
{
    file->changed = drops_sections(file);
    for (size_t i = 0; i < file->site_count; i++) {
        struct offcut_site *site = &file->sites[i];
        for (size_t k = 0; k < site->count; k++)
            site->changed |= site->slots[k].repacked.changed;
        file->changed |= site->changed;
    }
    if (!file->changed) {
        offcut_pieces_add(out, file->bytes);
        return true;
    }
    if (!file->is_host) {
        (void)lay_out(file->sites, alignment_of(file, file->sites), out, losses);
        return true;
    }
    struct offcut_edit edit;
    bool ok = offcut_edit_begin(&file->elf, file->bytes, &edit, err) && check_nothing_appended(&edit, err) &&
              edit_host(file, &edit, losses, err) && offcut_edit_write(&edit, out, err);
    offcut_edit_free(&edit);
    return ok;
}
