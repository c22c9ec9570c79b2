/* A fat binary is a unit by itself. Relocatable code has a container for each target instead, and `ld -r`
 * joins those of several source files without a trace of the seams.
 *
 * The new driver's offload binaries lie back to back. One with several images is a unit. Otherwise a unit
 * ends where a target comes again, or where the mark in the images changes. Unmarked images may hide a seam
 * between different targets; there is none only if the object names no more source files than there are
 * units.
 *
 * The old driver has a section for each target, and one for the host with a byte for each source file. A
 * section with fewer modules than that lacks a source file. */
#include "format/units.h"

#include "format/kind.h"
#include "format/offload_binary.h"

/* The ID is a hash in hexadecimal. Its leading zeros are left out, and another name follows it directly. */
enum { MARK_DIGITS = 12 };

static const char mark_prefix[] = "__hip_cuid_";

struct offcut_span offcut_unit_mark(struct offcut_span image)
{
    const size_t size = strlen(mark_prefix) + MARK_DIGITS;
    const char *mark =
        offcut_span_starts(image, OFFCUT_BITCODE_MAGIC) ? offcut_span_find(image, mark_prefix) : NULL;
    return mark && (size_t)(image.data + image.size - mark) >= size ? (struct offcut_span){ mark, size }
                                                                    : (struct offcut_span){ 0 };
}

struct object {
    struct offcut_container *containers;
    size_t count;
    struct offcut_span bytes;
    size_t offset;
};

static struct offcut_span bytes_of(const struct object *object, const struct offcut_container *container)
{
    return (struct offcut_span){ object->bytes.data + (container->offset - object->offset), container->size };
}

static struct offcut_span mark_of(const struct object *object, const struct offcut_container *container)
{
    struct offcut_offload_binary binary;
    struct offcut_error ignored;
    return offcut_offload_binary_read(bytes_of(object, container), &binary, &ignored)
               ? offcut_unit_mark(offcut_offload_binary_image(&binary, 0).code)
               : (struct offcut_span){ 0 };
}

static bool is_in_one_place(const struct offcut_container *a, const struct offcut_container *b)
{
    if (a->role == OFFCUT_ROLE_EMBEDDED)
        return a->section == b->section;
    return a->kind == b->kind &&
           (a->kind == OFFCUT_CONTAINER_SECTION || a->kind == OFFCUT_CONTAINER_OFFLOAD_BINARY);
}

struct unit_count {
    size_t units;      /* of offload binaries */
    bool has_unmarked; /* one of those has several, and no mark */
};

static bool number_units(const struct object *object, size_t first, struct unit_count *out,
                         struct offcut_error *err)
{
    struct offcut_set targets = { 0 }; /* of the present unit */
    struct offcut_span mark = { 0 };
    bool ok = true;
    for (size_t i = 0; ok && i < object->count; i++) {
        struct offcut_container *container = &object->containers[i];
        bool continues = i && is_in_one_place(container, container - 1);
        if (container->kind == OFFCUT_CONTAINER_OFFLOAD_BINARY && container->role != OFFCUT_ROLE_EMBEDDED) {
            const char *name = container->count ? container->entries->target : NULL;
            struct offcut_span target = offcut_span_of(name ? name : ""), own = mark_of(object, container);
            continues = continues && container->count <= 1 && container[-1].count <= 1 &&
                        offcut_span_equal(own, mark) && !offcut_set_has(&targets, target);
            if (!continues)
                offcut_set_free(&targets);
            (void)offcut_set_add(&targets, target);
            ok = offcut_strv_ok(&targets.list, err);
            mark = own;
            out->units += !continues;
            out->has_unmarked |= continues && !mark.size;
        }
        container->unit = continues ? container[-1].unit : first + i;
    }
    offcut_set_free(&targets);
    return ok;
}

/* 0 if the object was stripped of their names. */
static size_t count_source_files(const struct offcut_elf *host)
{
    struct offcut_symbols symbols;
    struct offcut_error ignored;
    size_t count = 0;
    if (!offcut_elf_symbols(host, SHT_SYMTAB, &symbols, &ignored))
        return 0;
    for (size_t i = 0; i < symbols.count; i++)
        count += GELF_ST_TYPE(offcut_elf_symbol(&symbols, i).st_info) == STT_FILE;
    return count;
}

/* Each starts with the magic and the header of its identification block. */
static size_t count_modules(struct offcut_span bytes)
{
    static const char start[] = OFFCUT_BITCODE_MAGIC "\x35\x14";
    size_t count = 0;
    for (const char *at; (at = offcut_span_find(bytes, start)); count++)
        bytes = offcut_span_between(at + strlen(start), bytes.data + bytes.size);
    return count;
}

static bool is_section_of(const struct offcut_container *container, enum offcut_entry_kind kind)
{
    return container->kind == OFFCUT_CONTAINER_SECTION && container->count &&
           container->entries->kind == kind;
}

/* False if a section is not of a kind whose modules can be counted. */
static bool find_partial_sections(const struct object *object)
{
    size_t sources = 0;
    for (size_t i = 0; i < object->count; i++)
        if (is_section_of(&object->containers[i], OFFCUT_ENTRY_EMPTY))
            sources += object->containers[i].size;
    bool are_counted = true;
    for (size_t i = 0; sources > 1 && i < object->count; i++) {
        struct offcut_container *container = &object->containers[i];
        if (is_section_of(container, OFFCUT_ENTRY_BITCODE))
            container->is_partial = count_modules(bytes_of(object, container)) < sources;
        else if (container->kind == OFFCUT_CONTAINER_SECTION)
            are_counted &= is_section_of(container, OFFCUT_ENTRY_EMPTY);
    }
    return are_counted;
}

bool offcut_units_assign(struct offcut_inventory *inventory, size_t first, struct offcut_span bytes,
                         size_t offset, const struct offcut_elf *host, bool *is_doubtful,
                         struct offcut_error *err)
{
    *is_doubtful = false;
    if (first == inventory->count)
        return true;
    const struct object object = { &inventory->containers[first], inventory->count - first, bytes, offset };
    struct unit_count tally = { 0 };
    if (!number_units(&object, first, &tally, err))
        return false;
    if (host && host->header.e_type == ET_REL) {
        size_t sources = tally.has_unmarked ? count_source_files(host) : 0;
        *is_doubtful =
            !find_partial_sections(&object) || (tally.has_unmarked && (!sources || sources > tally.units));
    }
    return true;
}
