#include "format/amd/code_object.h"

#include "base/map.h"
#include "format/amd/metadata.h"

enum { OSABI_HSA = 64, FIRST_VERSION = 2 };

bool offcut_code_object_detect(struct offcut_span bytes)
{
    return offcut_elf_machine(bytes) == EM_AMDGPU;
}

/* Names a processor that is newer than our table. The features still come from e_flags: the linker combines
 * them there, while each note keeps those of its own object. */
static void name_from_metadata(const struct offcut_note *note, struct offcut_arch *arch)
{
    struct offcut_span target = note->target;
    const char *id = offcut_span_find(target, "-gfx");
    struct offcut_arch named;
    struct offcut_error ignored;
    if (id && offcut_arch_parse(offcut_span_between(id + 1, target.data + target.size), &named, &ignored))
        memcpy(arch->processor, named.processor, sizeof arch->processor);
}

static bool read_header(const struct offcut_elf *elf, struct offcut_code_object *out,
                        struct offcut_error *err)
{
    const GElf_Ehdr *header = &elf->header;
    *out = (struct offcut_code_object){ .version = FIRST_VERSION + (unsigned)header->e_ident[EI_ABIVERSION],
                                        .linked = header->e_type == ET_DYN,
                                        .size = elf->bytes.size };
    if (header->e_ident[EI_OSABI] != OSABI_HSA)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "the code object is not for amdgcn-amd-amdhsa");
    if (out->version == FIRST_VERSION)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "code object v2 is not supported; v3 and later are");
    if (elf->section_count == 0)
        return offcut_fail(err, OFFCUT_EFORMAT,
                           "the code object has no section headers, which the loader needs");
    (void)offcut_arch_from_flags(header->e_flags, out->version, &out->arch);
    return true;
}

bool offcut_code_object_read(struct offcut_span bytes, struct offcut_code_object *out,
                             struct offcut_error *err)
{
    if (!offcut_code_object_detect(bytes))
        return offcut_fail(err, OFFCUT_EFORMAT, "not an AMD code object");
    struct offcut_elf elf;
    struct offcut_notes notes = { 0 };
    bool ok = offcut_elf_open(bytes, &elf, err) && read_header(&elf, out, err) &&
              offcut_notes_skim(&elf, &notes, err);
    for (size_t i = 0; ok && i < notes.count; i++) {
        out->kernel_count += notes.items[i].kernel_count;
        if (!out->arch.processor[0])
            name_from_metadata(&notes.items[i], &out->arch);
    }
    offcut_notes_free(&notes);
    offcut_elf_close(&elf);
    return ok;
}

/* Maps the name of each function to its symbol's index. */
static bool index_functions(const struct offcut_elf *elf, struct offcut_symbols *symbols,
                            struct offcut_map *functions, struct offcut_error *err)
{
    if (!offcut_elf_symbols(elf, SHT_SYMTAB, symbols, err) ||
        (symbols->count == 0 && !offcut_elf_symbols(elf, SHT_DYNSYM, symbols, err)))
        return false;
    for (uint32_t i = 0; i < symbols->count && i < OFFCUT_NONE; i++) {
        GElf_Sym symbol = offcut_elf_symbol(symbols, i);
        struct offcut_span name;
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
            continue;
        if (!offcut_elf_symbol_name(symbols, &symbol, &name, err))
            return false;
        if (!offcut_map_put(functions, name, i))
            return offcut_fail_memory(err);
    }
    return true;
}

bool offcut_code_object_kernels(struct offcut_span bytes, struct offcut_kernels *out,
                                struct offcut_error *err)
{
    struct offcut_elf elf;
    struct offcut_notes notes = { 0 };
    struct offcut_symbols symbols;
    struct offcut_map functions = { 0 };
    bool ok = offcut_elf_open(bytes, &elf, err) && offcut_notes_read(&elf, &notes, err) &&
              index_functions(&elf, &symbols, &functions, err);
    for (size_t i = 0; ok && i < notes.count; i++) {
        const msgpack_object *list = offcut_metadata_get(&notes.items[i], OFFCUT_METADATA_KERNELS);
        for (size_t k = 0; ok && list && k < list->via.array.size; k++) {
            struct offcut_span name =
                offcut_metadata_text(offcut_metadata_field(&list->via.array.ptr[k], ".name"));
            uint32_t index = offcut_map_get(&functions, name);
            ok = offcut_kernels_add(
                out, name, index == OFFCUT_NONE ? 0 : offcut_elf_symbol(&symbols, index).st_size, err);
        }
    }
    offcut_map_free(&functions);
    offcut_notes_free(&notes);
    offcut_elf_close(&elf);
    return ok;
}
