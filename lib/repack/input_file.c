#include "repack/input_file.h"

#include <stdlib.h>

static const char *const wrapped_sections[] = { ".hip_fatbin", ".nv_fatbin", "__nv_relfatbin" };

bool offcut_section_is_wrapped(const struct offcut_section *section)
{
    for (size_t i = 0; i < OFFCUT_COUNT(wrapped_sections); i++)
        if (strcmp(section->name, wrapped_sections[i]) == 0)
            return true;
    return false;
}

struct offcut_slot *offcut_site_slot_at(const struct offcut_site *site, uint64_t offset)
{
    size_t low = 0, high = site->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (site->slots[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &site->slots[low - 1] : NULL;
}

size_t offcut_input_file_site_of(const struct offcut_input_file *file, size_t section)
{
    size_t site = 0;
    while (site < file->site_count && file->sites[site].section != section)
        site++;
    return site;
}

uint64_t offcut_site_base(const struct offcut_input_file *file, size_t site)
{
    const struct offcut_elf *elf = &file->elf;
    return elf->header.e_type == ET_REL ? 0 : elf->sections[file->sites[site].section].header.sh_addr;
}

void offcut_input_file_free(struct offcut_input_file *file)
{
    for (size_t i = 0; i < file->site_count; i++) {
        for (size_t k = 0; k < file->sites[i].count; k++)
            offcut_buf_free(&file->sites[i].slots[k].repacked.bytes);
        free(file->sites[i].slots);
    }
    free(file->sites);
    free(file->links);
    free(file->bundled_sections);
    free(file->bundled_choices);
    offcut_elf_close(&file->elf);
    *file = (struct offcut_input_file){ 0 };
}
