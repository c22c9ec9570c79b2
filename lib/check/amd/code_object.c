/* An AMD code object as its two readers see it. The loader works from .symtab, the dynamic relocations and
 * the kernel descriptors; the HIP runtime learns of kernels only from the metadata notes, which it joins. */
#include "check/amd/calls.h"
#include "check/amd/kernel.h"
#include "format/amd/metadata.h"
#include "target/release.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LAST_VERSION = 6, GENERIC_VERSION_SHIFT = 24 };

static struct offcut_location image_location(const struct offcut_amd_object *object)
{
    return offcut_latest_image(object->check)->location;
}

static bool is_descriptor_name(struct offcut_span name)
{
    return name.size > 3 && memcmp(name.data + name.size - 3, ".kd", 3) == 0;
}

static void add_function(struct offcut_amd_object *object, const GElf_Sym *symbol)
{
    struct offcut_amd_function *items = offcut_check_grow(
        object->check, object->functions, &object->function_capacity, object->function_count, sizeof *items);
    if (!items)
        return;
    object->functions = items;
    items[object->function_count++] =
        (struct offcut_amd_function){ .address = symbol->st_value,
                                      .code = offcut_amd_symbol_bytes(object, symbol) };
}

static void note_global(struct offcut_amd_object *object, struct offcut_span name, uint32_t index)
{
    if (offcut_map_get(&object->globals, name) != OFFCUT_NONE)
        offcut_check_report(object->check, OFFCUT_RULE_DUPLICATE_SYMBOL, image_location(object),
                            "%.*s is defined more than once", OFFCUT_QUOTE(name));
    else
        (void)offcut_check_has(object->check, offcut_map_put(&object->globals, name, index));
}

static bool read_symbols(struct offcut_amd_object *object, struct offcut_error *err)
{
    struct offcut_symbols *symbols = &object->symbols;
    if (!offcut_elf_symbols(&object->elf, SHT_SYMTAB, symbols, err))
        return false;
    if (symbols->count == 0) {
        offcut_check_report(object->check, OFFCUT_RULE_NO_SYMTAB, image_location(object),
                            "there is no .symtab, and the loader does not read .dynsym");
        if (!offcut_elf_symbols(&object->elf, SHT_DYNSYM, symbols, err))
            return false;
    }
    for (uint32_t i = 1; i < symbols->count && !object->check->failed; i++) {
        GElf_Sym symbol = offcut_elf_symbol(symbols, i);
        struct offcut_span name;
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF && object->header.linked)
            add_function(object, &symbol);
        bool is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
        if (symbol.st_shndx == SHN_UNDEF || (is_local && GELF_ST_TYPE(symbol.st_info) != STT_OBJECT))
            continue;
        if (!offcut_elf_symbol_name(symbols, &symbol, &name, err))
            return false;
        /* clang makes a file's constructors a local kernel, which only another kernel calls. */
        bool is_constructor =
            offcut_span_starts(name, "_GLOBAL__") && offcut_map_get(&object->globals, name) == OFFCUT_NONE;
        if (!is_local || is_constructor)
            note_global(object, name, i);
    }
    offcut_amd_order_functions(object);
    return true;
}

/* Only a symbol that a relocation needs counts: older compilers leave one undefined for each shared variable.
 */
static bool check_defined(const struct offcut_amd_object *object, struct offcut_symbols *dynamic,
                          uint64_t index, struct offcut_map *reported, struct offcut_error *err)
{
    GElf_Sym symbol = index < dynamic->count ? offcut_elf_symbol(dynamic, index) : (GElf_Sym){ 0 };
    if (symbol.st_shndx != SHN_UNDEF || GELF_ST_BIND(symbol.st_info) != STB_GLOBAL)
        return true;
    struct offcut_span key = { dynamic->table.data + index * sizeof(Elf64_Sym), sizeof(Elf64_Sym) }, name;
    if (offcut_map_get(reported, key) != OFFCUT_NONE)
        return true;
    if (!offcut_elf_symbol_name(dynamic, &symbol, &name, err))
        return false;
    offcut_check_report(object->check, OFFCUT_RULE_UNDEFINED_SYMBOL, image_location(object),
                        "%.*s is undefined", OFFCUT_QUOTE(name));
    return offcut_map_put(reported, key, 0) || offcut_fail_memory(err);
}

static bool check_relocations(const struct offcut_amd_object *object, struct offcut_error *err)
{
    /* NONE, ABS32_LO, ABS32_HI, ABS64, ABS32 and RELATIVE64. */
    const uint32_t handled = 1U << 0 | 1U << 1 | 1U << 2 | 1U << 3 | 1U << 6 | 1U << 13;
    struct offcut_span table = offcut_elf_contents(&object->elf, ".rela.dyn");
    struct offcut_symbols dynamic;
    struct offcut_map reported = { 0 };
    bool ok = offcut_elf_symbols(&object->elf, SHT_DYNSYM, &dynamic, err), are_handled = true;
    for (size_t i = 0; ok && i < table.size / sizeof(Elf64_Rela); i++) {
        const char *record = table.data + i * sizeof(Elf64_Rela);
        uint64_t info = OFFCUT_ELF_LOAD(record, Elf64_Rela, r_info), type = GELF_R_TYPE(info);
        if (are_handled && (type >= 32 || !(handled >> type & 1))) {
            are_handled = false;
            offcut_check_report(object->check, OFFCUT_RULE_RELOCATION, image_location(object),
                                "the dynamic relocation at 0x%" PRIx64 " has type %" PRIu64,
                                OFFCUT_ELF_LOAD(record, Elf64_Rela, r_offset), type);
        }
        ok = check_defined(object, &dynamic, GELF_R_SYM(info), &reported, err);
    }
    offcut_map_free(&reported);
    return ok;
}

static void check_header(const struct offcut_amd_object *object)
{
    /* The loader of ROCm 5.2.3 takes v5; earlier ones are not known to. */
    static const struct offcut_need needs[LAST_VERSION + 1] = {
        [4] = { OFFCUT_ROCM(4, 1), "code object v4" },
        [5] = { OFFCUT_ROCM(5, 2), "code object v5" },
        [6] = { OFFCUT_ROCM(6, 3), "code object v6" },
    };
    struct offcut_image *image = offcut_latest_image(object->check);
    const struct offcut_arch *arch = &object->header.arch;
    offcut_image_needs(image, needs[object->header.version].version, needs[object->header.version].cause);
    if (!object->limits)
        offcut_check_report(object->check, OFFCUT_RULE_UNKNOWN_ARCHITECTURE, image->location,
                            "its ELF flags are 0x%" PRIx32, object->elf.header.e_flags);
    if (offcut_arch_is_generic(arch->processor)) {
        offcut_image_needs(image, OFFCUT_ROCM(6, 4), "a generic target");
        if (object->header.version < 6 || object->elf.header.e_flags >> GENERIC_VERSION_SHIFT == 0)
            offcut_check_report(
                object->check, OFFCUT_RULE_TARGET_MISMATCH, image->location,
                "a generic target needs code object v6, and a generic version in its ELF flags");
    }
    if (!image->target.amd.processor[0] || !arch->processor[0])
        return;
    /* In v3 the flags cannot say "any", so a bundle's ID may rightly differ from them. */
    struct offcut_arch code = *arch;
    if (object->header.version < 4)
        code.sramecc = code.xnack = OFFCUT_FEATURE_ANY;
    if (!offcut_arch_runs_on(&code, &image->target.amd))
        offcut_check_report(object->check, OFFCUT_RULE_TARGET_MISMATCH, image->location, "the code is for %s",
                            offcut_arch_name(arch).text);
}

/* Only the processor: the linker combines features in the flags, while each note keeps its own object's. */
static void check_note_target(const struct offcut_amd_object *object, const struct offcut_note *note)
{
    const char *id = offcut_span_find(note->target, "-gfx");
    struct offcut_arch named;
    struct offcut_error ignored;
    if (id &&
        offcut_arch_parse(offcut_span_between(id + 1, note->target.data + note->target.size), &named,
                          &ignored) &&
        strcmp(named.processor, object->header.arch.processor) != 0)
        offcut_check_report(object->check, OFFCUT_RULE_TARGET_MISMATCH, image_location(object),
                            "the metadata is for %s, and the ELF flags for %s", named.processor,
                            object->header.arch.processor);
}

static void check_first_note(const struct offcut_amd_object *object, const struct offcut_note *note)
{
    unsigned version = object->header.version, minor = version >= 5 ? 2 : version - 3;
    if (!note->has_version)
        offcut_check_report(object->check, OFFCUT_RULE_KERNEL_METADATA, image_location(object),
                            "the metadata has no amdhsa.version");
    else if (note->version[0] != 1 || note->version[1] != minor)
        offcut_check_report(object->check, OFFCUT_RULE_METADATA_VERSION, image_location(object),
                            "amdhsa.version is %" PRIu64 ".%" PRIu64 ", where code object v%u has 1.%u",
                            note->version[0], note->version[1], version, minor);
}

/* The reason for which comgr leaves a later note out, with success; or NULL. */
static const char *why_dropped(const struct offcut_note *first, const struct offcut_note *note,
                               bool has_printf)
{
    if (!first->has_version || !note->has_version ||
        memcmp(first->version, note->version, sizeof note->version) != 0)
        return "its note has another amdhsa.version than the first";
    return has_printf && note->has_printf ? "its note has amdhsa.printf, and so has an earlier one" : NULL;
}

/* `described` gathers the symbols that the notes name. Objects that define one weak kernel each describe it.
 */
static void read_kernels(struct offcut_amd_object *object, const struct offcut_note *note,
                         const char *dropped, struct offcut_map *described)
{
    struct offcut_check *check = object->check;
    struct offcut_pack_reader in = offcut_pack_open(note->kernels);
    struct offcut_kernel_metadata metadata = { 0 };
    for (size_t i = 0;
         i < note->kernel_count && offcut_check_has(check, offcut_kernel_metadata_take(&in, &metadata));
         i++) {
        if (metadata.symbol.size && offcut_map_get(described, metadata.symbol) != OFFCUT_NONE)
            continue;
        offcut_amd_examine_kernel(object, &metadata);
        if (offcut_check_has(check, offcut_map_put(described, metadata.symbol, 0)) && dropped)
            offcut_check_report(check, OFFCUT_RULE_NOTE_DROPPED,
                                offcut_check_kernel_location(check, &check->kernels[check->kernel_count - 1]),
                                "%s", dropped);
    }
    free(metadata.arguments);
}

static bool find_undescribed(struct offcut_amd_object *object, const struct offcut_map *described,
                             struct offcut_error *err)
{
    struct offcut_check *check = object->check;
    for (size_t i = 1; i < object->symbols.count; i++) {
        GElf_Sym symbol = offcut_elf_symbol(&object->symbols, i);
        struct offcut_span name;
        if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || GELF_ST_BIND(symbol.st_info) == STB_LOCAL ||
            symbol.st_shndx == SHN_UNDEF)
            continue;
        if (!offcut_elf_symbol_name(&object->symbols, &symbol, &name, err))
            return false;
        if (!is_descriptor_name(name) || offcut_map_get(described, name) != OFFCUT_NONE)
            continue;
        const struct offcut_checked_kernel *kernel =
            offcut_check_add_kernel(check, (struct offcut_span){ name.data, name.size - 3 });
        if (kernel)
            offcut_check_report(check, OFFCUT_RULE_KERNEL_METADATA,
                                offcut_check_kernel_location(check, kernel),
                                "it has a descriptor, but no note describes it");
    }
    return true;
}

static bool read_notes(struct offcut_amd_object *object, struct offcut_error *err)
{
    struct offcut_notes notes;
    struct offcut_map described = { 0 };
    const struct offcut_note *first = NULL;
    bool ok = offcut_notes_skim(&object->elf, &notes, err), has_printf = false;
    for (size_t i = 0; ok && i < notes.count; i++) {
        const struct offcut_note *note = &notes.items[i];
        if (!note->is_metadata)
            continue;
        const char *dropped = first ? why_dropped(first, note, has_printf) : NULL;
        if (!first)
            check_first_note(object, first = note);
        has_printf |= note->has_printf && !dropped;
        check_note_target(object, note);
        read_kernels(object, note, dropped, &described);
    }
    const struct offcut_image *image = offcut_latest_image(object->check);
    for (size_t i = 0; i < image->kernel_count; i++)
        object->check->kernels[image->first_kernel + i].has_formats = has_printf;
    ok = ok && find_undescribed(object, &described, err);
    offcut_map_free(&described);
    offcut_notes_free(&notes);
    return ok;
}

bool offcut_examine_code_object(struct offcut_check *check, struct offcut_span code, struct offcut_error *err)
{
    struct offcut_amd_object object = { .check = check };
    bool ok =
        offcut_code_object_read(code, &object.header, err) &&
        (object.header.version <= LAST_VERSION ||
         offcut_fail(err, OFFCUT_EUNSUPPORTED, "code object v%u is unknown; this release reads up to v%d",
                     object.header.version, LAST_VERSION)) &&
        offcut_elf_open(code, &object.elf, err) && read_symbols(&object, err);
    if (ok) {
        object.limits = offcut_amd_limits(&object.header.arch);
        check_header(&object);
        if (check->options->fingerprints && object.limits)
            offcut_amd_trace_calls(&object);
        ok = check_relocations(&object, err) && read_notes(&object, err);
    }
    offcut_calls_free(&object.calls);
    free(object.functions);
    offcut_map_free(&object.globals);
    offcut_elf_close(&object.elf);
    return ok;
}
