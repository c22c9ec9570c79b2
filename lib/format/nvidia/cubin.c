/* Two layouts are in use. Up to ABI version 7, e_flags has the architecture in its low byte and a bit for
 * the "a" suffix, and e_version is the toolkit. From version 8 on the architecture is in the second byte, and
 * the rest moved to .nv.compat and to notes. */
#include "format/nvidia/cubin.h"

#include "format/nvidia/info.h"

#include <stdio.h>

enum { FIRST_NEW_ABI = 8, LAST_ABI = 8, OLD_SPECIFIC = 0x800, NEW_SPECIFIC = 0x8 };
enum { COMPAT_SPECIFIC = 0x09 };
/* In .note.nv.cuinfo: after the note's header, its owner, a u16 version and the u16 virtual architecture. */
enum { TOOLKIT_AT = 28 };

bool offcut_cubin_detect(struct offcut_span bytes)
{
    return offcut_elf_machine(bytes) == EM_CUDA;
}

static bool compat_is_specific(struct offcut_span compat)
{
    for (struct offcut_nvinfo record; offcut_nvinfo_take(&compat, &record);)
        if (record.attribute == COMPAT_SPECIFIC && record.data.size == 0)
            return (record.value & 0xff) != 0;
    return false;
}

static void read_new_layout(const struct offcut_elf *elf, struct offcut_cubin *out)
{
    out->arch.number = elf->header.e_flags >> 8 & 0xff;
    out->compat = offcut_elf_contents(elf, ".nv.compat");
    struct offcut_span info = offcut_elf_contents(elf, ".note.nv.cuinfo");
    if (info.size >= TOOLKIT_AT + 2)
        out->toolkit = (unsigned)offcut_load_le(info.data + TOOLKIT_AT, 2) / 10;
    /* Family code differs from plain code only in the options that its tool recorded. */
    char family[32];
    (void)snprintf(family, sizeof family, "sm_%uf", out->arch.number);
    if (compat_is_specific(out->compat) || (!info.size && elf->header.e_flags & NEW_SPECIFIC))
        out->arch.variant = OFFCUT_NVARCH_SPECIFIC;
    else if (offcut_span_find(offcut_elf_contents(elf, ".note.nv.tkinfo"), family))
        out->arch.variant = OFFCUT_NVARCH_FAMILY;
}

static bool is_empty(const struct offcut_elf *elf)
{
    for (size_t i = 0; i < elf->section_count; i++) {
        const char *name = elf->sections[i].name;
        if (elf->sections[i].header.sh_size &&
            (offcut_starts(name, ".text.") || offcut_starts(name, ".nv.global") ||
             offcut_starts(name, ".nv.constant3")))
            return false;
    }
    return true;
}

static bool read_header(const struct offcut_elf *elf, struct offcut_cubin *out, struct offcut_error *err)
{
    *out = (struct offcut_cubin){ .abi_version = elf->header.e_ident[EI_ABIVERSION],
                                  .arch = { .real = true },
                                  .is_empty = is_empty(elf),
                                  .size = elf->bytes.size };
    if (out->abi_version > LAST_ABI)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                           "cubin ABI version %u is unknown; this release reads up to %d", out->abi_version,
                           LAST_ABI);
    if (out->abi_version >= FIRST_NEW_ABI) {
        read_new_layout(elf, out);
    } else {
        out->arch.number = elf->header.e_flags & 0xff;
        out->arch.variant = elf->header.e_flags & OLD_SPECIFIC ? OFFCUT_NVARCH_SPECIFIC : OFFCUT_NVARCH_BASE;
        out->toolkit = elf->header.e_version / 10;
    }
    return true;
}

bool offcut_cubin_is_kernel(const GElf_Sym *symbol)
{
    enum { STO_KERNEL = 0x10 };
    return GELF_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_other & STO_KERNEL &&
           symbol->st_shndx != SHN_UNDEF;
}

static bool read_kernels(const struct offcut_elf *elf, struct offcut_cubin *out,
                         struct offcut_kernels *kernels, struct offcut_error *err)
{
    struct offcut_symbols symbols;
    if (!offcut_elf_symbols(elf, SHT_SYMTAB, &symbols, err))
        return false;
    for (size_t i = 0; i < symbols.count; i++) {
        GElf_Sym symbol = offcut_elf_symbol(&symbols, i);
        if (!offcut_cubin_is_kernel(&symbol))
            continue;
        out->kernel_count++;
        struct offcut_span name;
        if (kernels && !(offcut_elf_symbol_name(&symbols, &symbol, &name, err) &&
                         offcut_kernels_add(kernels, name, symbol.st_size, err)))
            return false;
    }
    return true;
}

bool offcut_cubin_read(struct offcut_span bytes, struct offcut_cubin *out, struct offcut_kernels *kernels,
                       struct offcut_error *err)
{
    if (!offcut_cubin_detect(bytes))
        return offcut_fail(err, OFFCUT_EFORMAT, "not a cubin");
    struct offcut_elf elf;
    bool ok = offcut_elf_open(bytes, &elf, err) && read_header(&elf, out, err) &&
              read_kernels(&elf, out, kernels, err);
    offcut_elf_close(&elf);
    return ok;
}
