/* A section is read from its wrappers: each points to a container, which gives its own size. Whatever lies
 * between two of those and is not padding has no wrapper, and so may be known to the host code in any way. */
#include "repack/locate.h"

#include "format/amd/bundle.h"
#include "format/kpack.h"
#include "format/nvidia/ptx_image.h"
#include "repack/elf/machine.h"
#include "repack/elf/segments.h"
#include "repack/references.h"

#include <stdlib.h>

/* The linker's driver reads this one, and the linker leaves it out. */
static const char offloading_section[] = ".llvm.offloading";

static const struct {
    unsigned machine;
    const char *name;
} machine_names[] = {
    { EM_PPC64, "PowerPC 64" },
    { EM_RISCV, "RISC-V" },
    { 258, "LoongArch" },
};

/* On unpacked bytes. */
struct limits {
    uint64_t each, *left;
};

static bool add_slot(struct offcut_site *site, struct offcut_slot slot, struct offcut_error *err)
{
    struct offcut_slot *slots = offcut_grow(site->slots, &site->capacity, site->count + 1, sizeof *slots);
    if (!slots)
        return offcut_fail_memory(err);
    site->slots = slots;
    slot.bytes.data = site->bytes.data + slot.offset;
    slot.new_offset = slot.offset;
    slot.new_size = slot.bytes.size;
    slots[site->count++] = slot;
    return true;
}

/* Adds the first thing that lies at or after `from`. `next` is where the next wrapper points, or the end. */
static bool read_slot(const struct offcut_input_file *file, struct offcut_site *site, size_t from,
                      size_t next, struct limits limits, size_t *end, struct offcut_error *err)
{
    size_t at = from;
    while (at < next && !site->bytes.data[at])
        at++;
    if (at == site->bytes.size) {
        *end = at;
        return true;
    }
    struct offcut_span rest = { site->bytes.data + at, site->bytes.size - at };
    struct offcut_slot slot = { .offset = at };
    if (site->needs_wrappers && at < next)
        slot.hold = OFFCUT_HOLD_NO_WRAPPER;
    struct offcut_error cause = { OFFCUT_EFORMAT, "the data is in no known format" };
    bool known = offcut_container_detect(rest) || (!file->is_host && at == 0);
    if (!known || !offcut_container_measure(rest, limits.each, &slot.bytes.size, &slot.weight, &cause)) {
        if (!site->needs_wrappers || (known && at == next) || cause.code == OFFCUT_ENOMEM)
            return offcut_fail(err, cause.code, "at byte %zu: %s", (size_t)(rest.data - file->bytes.data),
                               cause.text);
        /* Its zeros may be data too. One that a wrapper points to gets its end from the caller. */
        slot = (struct offcut_slot){ .offset = at < next ? from : at, .hold = OFFCUT_HOLD_UNKNOWN };
        slot.bytes.size = next - slot.offset;
    }
    if (slot.weight > *limits.left)
        return offcut_fail(err, OFFCUT_EFORMAT,
                           "its containers together unpack to more than the limit, and %d times its own size "
                           "(see --max-size)",
                           OFFCUT_MAX_RATIO);
    *limits.left -= slot.weight;
    *end = slot.offset + slot.bytes.size;
    return add_slot(site, slot, err);
}

static int compare_offsets(const void *left, const void *right)
{
    const size_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

static bool read_site(const struct offcut_input_file *file, size_t index, struct limits limits,
                      struct offcut_error *err)
{
    struct offcut_site *site = &file->sites[index];
    size_t *targets = calloc(file->link_count + 1, sizeof *targets), count = 0;
    if (!targets)
        return offcut_fail_memory(err);
    for (size_t i = 0; i < file->link_count; i++)
        if (file->links[i].site == index)
            targets[count++] = file->links[i].offset;
    targets[count++] = site->bytes.size;
    qsort(targets, count, sizeof *targets, compare_offsets);
    bool ok = true;
    for (size_t at = 0, next = 0; ok && at < site->bytes.size;) {
        while (targets[next] < at)
            next++;
        ok = read_slot(file, site, at, targets[next], limits, &at, err);
        struct offcut_slot *last = ok && site->count ? &site->slots[site->count - 1] : NULL;
        if (last && !last->bytes.size) {
            while (targets[next] <= at)
                next++;
            last->new_size = last->bytes.size = targets[next] - at;
            at = targets[next];
        }
    }
    free(targets);
    return ok;
}

static bool add_site(struct offcut_input_file *file, size_t index, struct offcut_error *err)
{
    const struct offcut_section *section = &file->elf.sections[index];
    bool in_object = file->elf.header.e_type == ET_REL;
    if (file->site_count == OFFCUT_MAX_SITES)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "it has more than %d sections of device code",
                           OFFCUT_MAX_SITES);
    if (section->header.sh_flags & (SHF_COMPRESSED | (in_object ? SHF_MERGE : 0)) ||
        (!in_object && !(section->header.sh_flags & SHF_ALLOC)))
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "its section %s is not plain data", section->name);
    file->sites[file->site_count++] = (struct offcut_site){
        .section = index, .bytes = section->bytes, .needs_wrappers = offcut_section_is_wrapped(section)
    };
    return true;
}

static bool find_sections(struct offcut_input_file *file, struct offcut_error *err)
{
    const struct offcut_elf *elf = &file->elf;
    bool in_object = elf->header.e_type == ET_REL;
    for (size_t i = 1; i < elf->section_count; i++) {
        const struct offcut_section *section = &elf->sections[i];
        if (!section->bytes.size)
            continue;
        bool for_driver = in_object && !(section->header.sh_flags & SHF_ALLOC);
        if (offcut_section_is_wrapped(section) ||
            (for_driver && strcmp(section->name, offloading_section) == 0)) {
            if (!add_site(file, i, err))
                return false;
        } else if (in_object && offcut_starts(section->name, OFFCUT_BUNDLE_MAGIC)) {
            if (!file->bundled_count) {
                file->bundled_sections = calloc(elf->section_count, sizeof *file->bundled_sections);
                file->bundled_choices = calloc(elf->section_count, sizeof *file->bundled_choices);
            }
            if (!file->bundled_sections || !file->bundled_choices)
                return offcut_fail_memory(err);
            const char *id = section->name + strlen(OFFCUT_BUNDLE_MAGIC);
            file->bundled_choices[file->bundled_count] = offcut_choice_named(offcut_arch_of_entry(id));
            file->bundled_sections[file->bundled_count++] = i;
        }
    }
    return true;
}

static bool check_machine(const struct offcut_elf *elf, struct offcut_error *err)
{
    const GElf_Ehdr *header = &elf->header;
    if (header->e_type != ET_REL && header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                           "it is not an object, an executable or a shared library");
    if (offcut_machine_of(elf))
        return true;
    const char *name = "an unknown machine";
    for (size_t i = 0; i < OFFCUT_COUNT(machine_names); i++)
        if (machine_names[i].machine == header->e_machine)
            name = machine_names[i].name;
    return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                       "it is for %s (ELF machine %u), and repack knows only x86-64 and AArch64", name,
                       header->e_machine);
}

static bool read_host(struct offcut_input_file *file, struct limits limits, struct offcut_error *err)
{
    file->is_host = true;
    if (!offcut_elf_open(file->bytes, &file->elf, err))
        return false;
    if (file->elf.section_count == 0)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                           "no section headers, so its device code cannot be found");
    if (offcut_kpack_read(&file->elf).count)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "rocm-kpack has moved its device code to an archive");
    if (!find_sections(file, err))
        return false;
    if (!file->site_count && !file->bundled_count)
        return true;
    if (!check_machine(&file->elf, err) || !offcut_references_find_wrappers(file, err))
        return false;
    for (size_t i = 0; i < file->site_count; i++)
        if (!read_site(file, i, limits, err))
            return false;
    return offcut_references_hold_others(file, err);
}

bool offcut_input_file_detect(struct offcut_span bytes)
{
    return offcut_container_detect(bytes) || offcut_elf_detect(bytes) || offcut_ptx_image_detect(bytes);
}

bool offcut_input_file_read(struct offcut_span bytes, uint64_t limit, uint64_t *allowance,
                            struct offcut_input_file *out, struct offcut_error *err)
{
    struct limits limits = { .each = limit };
    limits.left = allowance;
    *out =
        (struct offcut_input_file){ .bytes = bytes, .sites = calloc(OFFCUT_MAX_SITES, sizeof *out->sites) };
    if (!out->sites)
        return offcut_fail_memory(err);
    if (offcut_elf_detect(bytes) && !offcut_container_detect(bytes))
        return read_host(out, limits, err);
    out->sites[out->site_count++] = (struct offcut_site){ .bytes = bytes };
    return read_site(out, 0, limits, err);
}
