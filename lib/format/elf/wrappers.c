/* Zeros may lie between wrappers: AddressSanitizer pads each to 64 bytes.
 *
 * With RELR and in a fixed-address program a pointer's slot holds its address. With RELA lld leaves the slot
 * zero, so the relocation decides: its addend, plus its symbol if it has one. No machine's relocation types
 * are needed. */
#include "format/elf/wrappers.h"

#include "base/buf.h"

#include <stdlib.h>

enum { WRAPPER_SIZE = 24, WORD = 8, HIP_MAGIC = 0x48495046, CUDA_MAGIC = 0x466243b1 };

struct offcut_wrapper {
    uint64_t key; /* what they are sorted by: the pointer's own address, and in the end its value */
    uint64_t pointer;
    enum offcut_wrapper_kind kind;
    bool is_met;
};

bool offcut_wrappers_are_in(const struct offcut_section *section)
{
    return strcmp(section->name, ".hipFatBinSegment") == 0 ||
           strcmp(section->name, ".nvFatBinSegment") == 0 ||
           strcmp(section->name, ".nvFatBinSegmentAlt") == 0; /* of a unit's tile kernels */
}

enum offcut_wrapper_kind offcut_wrapper_kind(const char *record)
{
    uint64_t magic = offcut_load_le(record, 4), version = offcut_load_le(record + 4, 4);
    if ((magic == HIP_MAGIC || magic == CUDA_MAGIC) && version == 1)
        return OFFCUT_WRAPPER_PLAIN;
    return magic == CUDA_MAGIC && version == 2 ? OFFCUT_WRAPPER_DEVICE_LINK : OFFCUT_WRAPPER_NONE;
}

static int by_key(const void *a, const void *b)
{
    const struct offcut_wrapper *x = a, *y = b;
    return (x->key > y->key) - (x->key < y->key);
}

/* The first whose key is not less, or the count. */
static size_t find(const struct offcut_wrappers *wrappers, uint64_t key)
{
    size_t low = 0, high = wrappers->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (wrappers->items[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool read_section(const struct offcut_section *section, struct offcut_wrappers *out,
                         struct offcut_error *err)
{
    for (size_t at = 0; at + WRAPPER_SIZE <= section->bytes.size;) {
        const char *record = section->bytes.data + at;
        bool is_padding = offcut_load_le(record, WORD) == 0;
        struct offcut_wrapper wrapper = { .key = section->header.sh_addr + at + OFFCUT_WRAPPER_POINTER_AT,
                                          .pointer = offcut_load_le(record + OFFCUT_WRAPPER_POINTER_AT, WORD),
                                          .kind = offcut_wrapper_kind(record) };
        at += is_padding ? WORD : WRAPPER_SIZE;
        out->unmet += !is_padding;
        if (wrapper.kind == OFFCUT_WRAPPER_NONE)
            continue;
        struct offcut_wrapper *items = offcut_grow(out->items, &out->capacity, out->count + 1, sizeof *items);
        if (!items)
            return offcut_fail_memory(err);
        out->items = items;
        items[out->count++] = wrapper;
    }
    return true;
}

static void apply_relocations(struct offcut_span table, const struct offcut_symbols *symbols,
                              struct offcut_wrappers *wrappers)
{
    for (size_t at = 0; at + sizeof(Elf64_Rela) <= table.size; at += sizeof(Elf64_Rela)) {
        const char *record = table.data + at;
        uint64_t slot = OFFCUT_ELF_LOAD(record, Elf64_Rela, r_offset);
        size_t index = find(wrappers, slot);
        if (index == wrappers->count || wrappers->items[index].key != slot)
            continue;
        uint64_t symbol = ELF64_R_SYM(OFFCUT_ELF_LOAD(record, Elf64_Rela, r_info));
        wrappers->items[index].pointer =
            OFFCUT_ELF_LOAD(record, Elf64_Rela, r_addend) +
            (symbol && symbol < symbols->count ? offcut_elf_symbol(symbols, symbol).st_value : 0);
    }
}

bool offcut_wrappers_read(const struct offcut_elf *elf, struct offcut_wrappers *out, struct offcut_error *err)
{
    for (size_t i = 0; i < elf->section_count; i++)
        if (offcut_wrappers_are_in(&elf->sections[i]) && !read_section(&elf->sections[i], out, err))
            return false;
    if (out->count == 0 || elf->header.e_type == ET_REL)
        return true;
    struct offcut_symbols symbols;
    if (!offcut_elf_symbols(elf, SHT_DYNSYM, &symbols, err))
        return false;
    qsort(out->items, out->count, sizeof *out->items, by_key);
    for (size_t i = 0; i < elf->section_count; i++)
        if (elf->sections[i].header.sh_type == SHT_RELA && elf->sections[i].header.sh_flags & SHF_ALLOC)
            apply_relocations(elf->sections[i].bytes, &symbols, out);
    for (size_t i = 0; i < out->count; i++)
        out->items[i].key = out->items[i].pointer;
    qsort(out->items, out->count, sizeof *out->items, by_key);
    return true;
}

enum offcut_wrapper_kind offcut_wrappers_claim(struct offcut_wrappers *wrappers, uint64_t address)
{
    size_t first = find(wrappers, address);
    if (first == wrappers->count || wrappers->items[first].key != address)
        return OFFCUT_WRAPPER_NONE;
    /* After a relocatable link, several lead to one bundle. */
    for (size_t i = first; i < wrappers->count && wrappers->items[i].key == address; i++) {
        if (wrappers->items[i].is_met)
            break;
        wrappers->items[i].is_met = true;
        wrappers->unmet--;
    }
    return wrappers->items[first].kind;
}

void offcut_wrappers_free(struct offcut_wrappers *wrappers)
{
    free(wrappers->items);
    *wrappers = (struct offcut_wrappers){ 0 };
}
