#include "check/amd/object.h"

#include <stdlib.h>

struct offcut_span offcut_amd_symbol_bytes(const struct offcut_amd_object *object, const GElf_Sym *symbol)
{
    if (symbol->st_shndx >= object->elf.section_count)
        return offcut_span_of("");
    const struct offcut_section *section = &object->elf.sections[symbol->st_shndx];
    uint64_t at = symbol->st_value - section->header.sh_addr;
    if (at > section->bytes.size || symbol->st_size > section->bytes.size - at)
        return offcut_span_of("");
    return (struct offcut_span){ section->bytes.data + at, symbol->st_size };
}

static int by_address(const void *a, const void *b)
{
    const struct offcut_amd_function *x = a, *y = b;
    return (x->address > y->address) - (x->address < y->address);
}

uint32_t offcut_amd_function_at(const struct offcut_amd_object *object, uint64_t address)
{
    const struct offcut_amd_function key = { .address = address };
    const struct offcut_amd_function *found =
        object->function_count
            ? bsearch(&key, object->functions, object->function_count, sizeof key, by_address)
            : NULL;
    return found ? (uint32_t)(found - object->functions) : OFFCUT_NONE;
}

void offcut_amd_order_functions(struct offcut_amd_object *object)
{
    struct offcut_amd_function *items = object->functions;
    size_t count = 0;
    if (items)
        qsort(items, object->function_count, sizeof *items, by_address);
    for (size_t i = 0; items && i < object->function_count; i++) {
        struct offcut_amd_function *last = count ? &items[count - 1] : NULL;
        if (last && last->address == items[i].address) {
            if (items[i].code.size > last->code.size)
                *last = items[i];
            continue;
        }
        if (last && last->code.size > items[i].address - last->address)
            last->code.size = items[i].address - last->address;
        items[count++] = items[i];
    }
    object->function_count = count;
}
