#include "format/amd/part.h"

#include "format/amd/kernel_metadata.h"
#include "format/amd/metadata.h"

#include <stdlib.h>

/* What the back end reserves for an unknown callee, in code objects that cannot ask for a dynamic stack. */
enum { ASSUMED_STACK_SIZE = 16384 };

/* Deleting the symbol would renumber the others. It becomes instead a second, undefined mention of another
 * global of the same object, which the linker folds into the first. A part with no other global keeps it:
 * only the module's own part can be such, so it clashes with nothing. */
static void drop_empty_unit_id(const struct offcut_elf *elf, size_t table, char *object)
{
    const struct offcut_section *section = &elf->sections[table];
    Elf_Data *symbols = offcut_elf_data(elf, table);
    size_t found_by_search = 0, twin = 0;
    GElf_Sym symbol;
    for (size_t i = section->header.sh_info; symbols && gelf_getsym(symbols, (int)i, &symbol); i++) {
        const char *name = elf_strptr(elf->handle, section->header.sh_link, symbol.st_name);
        if (name && strcmp(name, "__hip_cuid_") == 0 && !found_by_search)
            found_by_search = i;
        else if (name && symbol.st_shndx != SHN_UNDEF)
            twin = i;
    }
    if (!found_by_search || !twin || !gelf_getsym(symbols, (int)twin, &symbol))
        return;
    char *record = object + section->header.sh_offset + found_by_search * sizeof(Elf64_Sym);
    memset(record, 0, sizeof(Elf64_Sym));
    OFFCUT_ELF_STORE(record, Elf64_Sym, st_name, symbol.st_name);
    OFFCUT_ELF_STORE(record, Elf64_Sym, st_info, (unsigned)ELF64_ST_INFO(STB_WEAK, STT_NOTYPE));
}

static void collect_links(const struct offcut_elf *elf, size_t table, struct offcut_part_links *links)
{
    const GElf_Shdr *header = &elf->sections[table].header;
    Elf_Data *symbols = offcut_elf_data(elf, table);
    GElf_Sym symbol;
    for (size_t i = header->sh_info; symbols && gelf_getsym(symbols, (int)i, &symbol); i++) {
        const char *name = elf_strptr(elf->handle, header->sh_link, symbol.st_name);
        bool is_elsewhere = symbol.st_shndx == SHN_UNDEF;
        /* The linker would keep only the first copy of a hidden function. */
        if (name && !is_elsewhere && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
            is_elsewhere = !offcut_set_add(&links->functions, offcut_span_of(name)) &&
                           GELF_ST_VISIBILITY(symbol.st_other) == STV_HIDDEN;
        if (name && is_elsewhere)
            offcut_set_add(&links->undefined, offcut_span_of(name));
    }
}

bool offcut_part_prepare(char *object, size_t size, struct offcut_part_links *links, struct offcut_error *err)
{
    struct offcut_elf elf = { 0 };
    struct offcut_span bytes = { object, size };
    bool is_elf = offcut_elf_detect(bytes), ok = !is_elf || offcut_elf_open(bytes, &elf, err);
    if (ok && !(is_elf && elf.header.e_machine == EM_AMDGPU && elf.header.e_type == ET_REL))
        ok = offcut_fail(err, OFFCUT_EFORMAT, "not a compiled part (a relocatable AMD GPU object)");
    if (ok && elf.header.e_ident[EI_ABIVERSION] == 0)
        ok = offcut_fail(err, OFFCUT_EUNSUPPORTED, "parts of code object version 2 cannot be joined");
    for (size_t i = 0; ok && i < elf.section_count; i++) {
        if (elf.sections[i].header.sh_type == SHT_SYMTAB) {
            collect_links(&elf, i, links);
            drop_empty_unit_id(&elf, i, object);
        }
    }
    offcut_elf_close(&elf);
    return ok;
}

bool offcut_part_links_check(const struct offcut_part_links *links, struct offcut_error *err)
{
    const struct offcut_strv *wanted = &links->undefined.list;
    for (size_t i = 0; i < wanted->count; i++)
        if (offcut_set_has(&links->functions, offcut_span_of(wanted->items[i])))
            return offcut_fail(err, OFFCUT_ETOOL,
                               "one part calls %s in another, so its registers would be wrong",
                               wanted->items[i]);
    return offcut_strv_ok(wanted, err) && offcut_strv_ok(&links->functions.list, err);
}

static bool has_none_of(const struct offcut_elf *elf, const struct offcut_set *functions)
{
    struct offcut_symbols symbols;
    struct offcut_error ignored;
    if (!offcut_elf_symbols(elf, SHT_SYMTAB, &symbols, &ignored))
        return false;
    for (size_t i = 0; i < symbols.count; i++) {
        GElf_Sym symbol = offcut_elf_symbol(&symbols, i);
        struct offcut_span name;
        if (!offcut_elf_symbol_name(&symbols, &symbol, &name, &ignored) || offcut_set_has(functions, name))
            return false;
    }
    return true;
}

/* The back end cannot bound the stack of a kernel that makes an indirect call. */
static bool has_bounded_stacks(const struct offcut_note *note, const struct offcut_set *kernels)
{
    struct offcut_pack_reader in = offcut_pack_open(note->kernels);
    struct offcut_kernel_metadata kernel = { 0 };
    bool bounded = true;
    for (size_t i = 0; bounded && i < note->kernel_count; i++)
        bounded = offcut_kernel_metadata_take(&in, &kernel) &&
                  (!offcut_set_has(kernels, kernel.name) ||
                   (kernel.values[OFFCUT_KEY_DYNAMIC_STACK] != 1 &&
                    kernel.values[OFFCUT_KEY_SCRATCH] < ASSUMED_STACK_SIZE));
    free(kernel.arguments);
    return bounded;
}

bool offcut_part_is_direct(struct offcut_span object, const struct offcut_set *kernels,
                           const struct offcut_set *functions)
{
    struct offcut_elf elf;
    struct offcut_notes notes = { 0 };
    struct offcut_error ignored;
    bool is_direct = offcut_elf_open(object, &elf, &ignored) && has_none_of(&elf, functions) &&
                     offcut_notes_skim(&elf, &notes, &ignored);
    for (size_t i = 0; is_direct && i < notes.count; i++)
        is_direct = has_bounded_stacks(&notes.items[i], kernels);
    offcut_notes_free(&notes);
    offcut_elf_close(&elf);
    return is_direct;
}
