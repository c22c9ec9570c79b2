#include "repack/warn.h"

#include "format/amd/bundle.h"
#include "format/archive.h"
#include "format/contents.h"
#include "format/embedded.h"
#include "format/packed.h"
#include "repack/output.h"

#include <inttypes.h>

enum { MAX_NAME = 200, TYPE_OFFLOADING = 0x6fff4c0b };

static const char *const hold_reasons[] = {
    [OFFCUT_HOLD_NO_WRAPPER] = "with no wrapper",
    [OFFCUT_HOLD_REFERENCED] = "that more than a wrapper refers to",
    [OFFCUT_HOLD_UNKNOWN] = "in no known format",
};

struct tally {
    size_t count, size, first;
};

static int name_length(const struct offcut_holder *holder)
{
    return holder->member.size < MAX_NAME ? (int)holder->member.size : MAX_NAME;
}

static void add_line(const struct offcut_holder *holder, const char *section, struct tally tally,
                     const char *reason, struct offcut_strv *warnings)
{
    int length = name_length(holder);
    if (tally.count)
        offcut_strv_printf(
            warnings,
            "%.*s%snot examined, and left in place: %zu container%s %s, in %.200s from byte %zu "
            "(%zu bytes)",
            length, length ? holder->member.data : "", length ? ": " : "", tally.count,
            tally.count == 1 ? "" : "s", reason, section, tally.first, tally.size);
}

static void count(struct tally *tally, const struct offcut_holder *holder, struct offcut_span container)
{
    if (!tally->count++)
        tally->first = (size_t)(container.data - holder->bytes.data);
    tally->size += container.size;
}

static void warn_of_held(const struct offcut_holder *holder, const struct offcut_site *site,
                         struct offcut_strv *warnings)
{
    struct tally tallies[OFFCUT_COUNT(hold_reasons)] = { { 0 } };
    for (size_t i = 0; i < site->count; i++)
        count(&tallies[site->slots[i].hold], holder, site->slots[i].bytes);
    for (size_t hold = OFFCUT_HOLD_NONE + 1; hold < OFFCUT_COUNT(tallies); hold++)
        add_line(holder, holder->elf.sections[site->section].name, tallies[hold], hold_reasons[hold],
                 warnings);
}

static struct tally find_strays(const struct offcut_holder *holder, struct offcut_span rest,
                                struct offcut_stray_search *search)
{
    struct tally tally = { 0 };
    for (struct offcut_span found; (found = offcut_stray_find(search, rest)).size;) {
        count(&tally, holder, found);
        rest = offcut_span_between(found.data + found.size, rest.data + rest.size);
    }
    return tally;
}

static bool may_hold_strays(const struct offcut_holder *holder, size_t index)
{
    const struct offcut_section *section = &holder->elf.sections[index];
    return (section->header.sh_type == SHT_PROGBITS || section->header.sh_type == TYPE_OFFLOADING) &&
           !(section->header.sh_flags & SHF_EXECINSTR) && !offcut_starts(section->name, ".debug_") &&
           !(holder->bundled_count && offcut_starts(section->name, OFFCUT_BUNDLE_MAGIC)) &&
           offcut_holder_site_of(holder, index) == holder->site_count;
}

/* Host LTO leaves an object as bitcode, in which only the section's name can be seen. */
static void warn_of_bitcode(const struct offcut_holder *holder, struct offcut_strv *warnings)
{
    if (offcut_span_starts(holder->bytes, OFFCUT_BITCODE_MAGIC) &&
        (offcut_span_find(holder->bytes, ".hip_fatbin") || offcut_span_find(holder->bytes, ".nv_fatbin")))
        add_line(holder, "bitcode", (struct tally){ 1, holder->bytes.size, 0 }, "of an object for host LTO",
                 warnings);
}

/* A member of a static archive may be any file. */
static void warn_of_packed(const struct offcut_holder *holder, struct offcut_strv *warnings)
{
    const char *format = offcut_packed_format(holder->bytes, NULL);
    if (format || offcut_archive_detect(holder->bytes))
        offcut_strv_printf(warnings, "%.*s: not examined, and left in place: it is %s", name_length(holder),
                           holder->member.data, format ? format : "another archive");
}

void offcut_warn_unexamined(const struct offcut_holder *holder, const struct offcut_view *view,
                            struct offcut_strv *warnings)
{
    for (size_t i = 0; holder->is_host && i < holder->site_count; i++)
        warn_of_held(holder, &holder->sites[i], warnings);
    struct offcut_stray_search search = { 0 };
    for (size_t i = 1; i < holder->elf.section_count; i++) {
        const struct offcut_section *section = &holder->elf.sections[i];
        if (may_hold_strays(holder, i))
            add_line(holder, section->name, find_strays(holder, section->bytes, &search),
                     "outside the sections that compilers use", warnings);
    }
    warn_of_bitcode(holder, warnings);
    if (holder->member.size)
        warn_of_packed(holder, warnings);
    offcut_view_release(view, holder->bytes);
}

void offcut_warn_shortfalls(unsigned traits, const struct offcut_fit_losses *losses,
                            struct offcut_strv *warnings)
{
    if (traits & OFFCUT_HAS_GAP)
        offcut_strv_add(warnings, "some containers have no code for a requested architecture");
    if (traits & OFFCUT_HAS_UNSTRIPPED)
        offcut_strv_add(warnings,
                        "bitcode, SPIR-V, LTO IR and PTX from -G keep any debug information they have");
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
