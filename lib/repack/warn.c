#include "repack/warn.h"

#include "format/amd/bundle.h"
#include "format/archive.h"
#include "format/kind.h"
#include "format/packed.h"
#include "format/search.h"
#include "repack/output.h"

#include <inttypes.h>

enum { MAX_NAME = 200, TYPE_OFFLOADING = 0x6fff4c0b };

static const char *const hold_reasons[] = {
    [OFFCUT_HOLD_NO_WRAPPER] = "with no wrapper",
    [OFFCUT_HOLD_REFERENCED] = "that more than a wrapper refers to",
    [OFFCUT_HOLD_UNKNOWN] = "in no known format",
};

struct skipped_code {
    size_t count, size, first;
};

static int name_length(const struct offcut_input_file *file)
{
    return file->member.size < MAX_NAME ? (int)file->member.size : MAX_NAME;
}

static void add_line(const struct offcut_input_file *file, const char *section, struct skipped_code tally,
                     const char *reason, struct offcut_strv *warnings)
{
    int length = name_length(file);
    if (tally.count)
        offcut_strv_printf(
            warnings,
            "%.*s%snot examined, and left in place: %zu container%s %s, in %.200s from byte %zu "
            "(%zu bytes)",
            length, length ? file->member.data : "", length ? ": " : "", tally.count,
            tally.count == 1 ? "" : "s", reason, section, tally.first, tally.size);
}

static void count(struct skipped_code *tally, const struct offcut_input_file *file,
                  struct offcut_span container)
{
    if (!tally->count++)
        tally->first = (size_t)(container.data - file->bytes.data);
    tally->size += container.size;
}

static void warn_of_held(const struct offcut_input_file *file, const struct offcut_site *site,
                         struct offcut_strv *warnings)
{
    struct skipped_code tallies[OFFCUT_COUNT(hold_reasons)] = { { 0 } };
    for (size_t i = 0; i < site->count; i++)
        count(&tallies[site->slots[i].hold], file, site->slots[i].bytes);
    for (size_t hold = OFFCUT_HOLD_NONE + 1; hold < OFFCUT_COUNT(tallies); hold++)
        add_line(file, file->elf.sections[site->section].name, tallies[hold], hold_reasons[hold], warnings);
}

static struct skipped_code find_in_other_sections(const struct offcut_input_file *file,
                                                  struct offcut_span rest,
                                                  struct offcut_container_search *search)
{
    struct skipped_code tally = { 0 };
    for (struct offcut_span found; (found = offcut_container_search_next(search, rest)).size;) {
        count(&tally, file, found);
        rest = offcut_span_between(found.data + found.size, rest.data + rest.size);
    }
    return tally;
}

static bool may_hold_containers(const struct offcut_input_file *file, size_t index)
{
    const struct offcut_section *section = &file->elf.sections[index];
    return (section->header.sh_type == SHT_PROGBITS || section->header.sh_type == TYPE_OFFLOADING) &&
           !(section->header.sh_flags & SHF_EXECINSTR) && !offcut_starts(section->name, ".debug_") &&
           !(file->bundled_count && offcut_starts(section->name, OFFCUT_BUNDLE_MAGIC)) &&
           offcut_input_file_site_of(file, index) == file->site_count;
}

/* Host LTO leaves an object as bitcode, in which only the section's name can be seen. */
static void warn_of_bitcode(const struct offcut_input_file *file, struct offcut_strv *warnings)
{
    if (offcut_span_starts(file->bytes, OFFCUT_BITCODE_MAGIC) &&
        (offcut_span_find(file->bytes, ".hip_fatbin") || offcut_span_find(file->bytes, ".nv_fatbin")))
        add_line(file, "bitcode", (struct skipped_code){ 1, file->bytes.size, 0 },
                 "of an object for host LTO", warnings);
}

/* A member of a static archive may be any file. */
static void warn_of_packed(const struct offcut_input_file *file, struct offcut_strv *warnings)
{
    const char *format = offcut_packed_format(file->bytes, NULL);
    if (format || offcut_archive_detect(file->bytes))
        offcut_strv_printf(warnings, "%.*s: not examined, and left in place: it is %s", name_length(file),
                           file->member.data, format ? format : "another archive");
}

void offcut_warn_unexamined(const struct offcut_input_file *file, const struct offcut_view *view,
                            struct offcut_strv *warnings)
{
    for (size_t i = 0; file->is_host && i < file->site_count; i++)
        warn_of_held(file, &file->sites[i], warnings);
    struct offcut_container_search search = { 0 };
    for (size_t i = 1; i < file->elf.section_count; i++) {
        const struct offcut_section *section = &file->elf.sections[i];
        if (may_hold_containers(file, i))
            add_line(file, section->name, find_in_other_sections(file, section->bytes, &search),
                     "outside the sections that compilers use", warnings);
    }
    warn_of_bitcode(file, warnings);
    if (file->member.size)
        warn_of_packed(file, warnings);
    offcut_view_release(view, file->bytes);
}

void offcut_warn_shortfalls(unsigned traits, const struct offcut_fit_losses *losses,
                            struct offcut_strv *warnings)
{
    if (traits & OFFCUT_HAS_GAP)
        offcut_strv_add(warnings, "some containers have no code for a requested architecture");
    if (traits & OFFCUT_HAS_UNSTRIPPED)
        offcut_strv_add(
            warnings,
            "bitcode, SPIR-V, LTO IR, Tile IR and PTX from -G keep any debug information they have");
    if (traits & OFFCUT_HAS_UNCOMPRESSED)
        offcut_strv_add(warnings,
                        "bare code, offload binaries and the sections of -fgpu-rdc have no compressed form");
    if (losses->unfreed)
        offcut_strv_printf(warnings,
                           "%" PRIu64 " unused bytes stay in the file, for want of room for a program header",
                           losses->unfreed);
    if (losses->for_alignment)
        offcut_strv_printf(warnings,
                           "%" PRIu64 " unused bytes stay in the file, to keep its segments aligned",
                           losses->for_alignment);
    if (losses->before_held)
        offcut_strv_printf(
            warnings, "%" PRIu64 " unused bytes stay in the file, before a container that keeps its address",
            losses->before_held);
}
