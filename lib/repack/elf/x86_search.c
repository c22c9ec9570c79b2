/* Where an instruction starts is not known, so every byte is tried. */
#include "repack/elf/code_search.h"

enum { POINTER_SIZE = 8 };

/* Whether the bytes before `at` may be those of an instruction that has a 32-bit address there: a move to a
 * register or to memory, a push, or an operand with no base register. */
static bool may_take_address(const unsigned char *code, size_t at)
{
    if ((code[at - 1] & 0xf8) == 0xb8 || code[at - 1] == 0x68 || code[at - 1] == 0x25)
        return true;
    for (size_t back = 2; back <= 7 && back <= at; back++)
        if (code[at - back] == 0xc7)
            return true;
    return false;
}

/* If the bytes before a ModRM byte may be an instruction that reads memory, the size of its immediate
 * operand; else -1. Taking any opcode would hold containers by chance in a large library. */
static int immediate_of_reader(const unsigned char *modrm)
{
    static const unsigned char plain[] = { 0x03, 0x0b, 0x23, 0x2b, 0x33, 0x38, 0x39,
                                           0x3a, 0x3b, 0x63, 0x8a, 0x8b, 0x8d };
    static const unsigned char escaped[] = { 0x10, 0x28, 0x6f, 0x7e, 0xb6, 0xb7, 0xbe, 0xbf };
    bool compares = (*modrm >> 3 & 7) == 7, after_escape = modrm[-2] == 0x0f || modrm[-3] == 0xc5;
    if (compares && (modrm[-1] == 0x80 || modrm[-1] == 0x81 || modrm[-1] == 0x83))
        return modrm[-1] != 0x81 ? 1 : modrm[-2] == 0x66 ? 2 : 4;
    return memchr(plain, modrm[-1], sizeof plain) ||
                   (after_escape && memchr(escaped, modrm[-1], sizeof escaped))
               ? 0
               : -1;
}

static uint64_t address_of(const struct offcut_elf *elf, const char *name)
{
    for (size_t i = 1; i < elf->section_count; i++)
        if (strcmp(elf->sections[i].name, name) == 0)
            return elf->sections[i].header.sh_addr;
    return 0;
}

/* The large code model moves an address, or its distance from the global offset table, into a register. */
static void search_wide_moves(const struct offcut_code_search *s, const struct offcut_section *section)
{
    /* Nothing, and the two places that linkers take for that table. */
    const uint64_t bases[] = { 0, address_of(s->elf, ".got"), address_of(s->elf, ".got.plt") };
    const unsigned char *code = (const unsigned char *)section->bytes.data;
    for (size_t at = 2; at + POINTER_SIZE <= section->bytes.size; at++) {
        if ((code[at - 2] & 0xfe) != 0x48 || (code[at - 1] & 0xf8) != 0xb8)
            continue;
        for (size_t i = 0; i < OFFCUT_COUNT(bases); i++)
            if (bases[i] || (i == 0 && s->elf->header.e_type == ET_EXEC))
                s->refer(s->owner, bases[i] + offcut_load_le(code + at, POINTER_SIZE), OFFCUT_HEADER_REACH,
                         false);
    }
}

void offcut_x86_search_code(const struct offcut_code_search *s, const struct offcut_section *section)
{
    const unsigned char *code = (const unsigned char *)section->bytes.data;
    bool fixed = s->elf->header.e_type == ET_EXEC;
    for (size_t at = 1; at + 4 <= section->bytes.size; at++) {
        if (fixed && may_take_address(code, at))
            s->refer(s->owner, offcut_load_le(code + at, 4), 1, true);
        /* an operand that counts from the next instruction */
        if ((code[at - 1] & 0xc7) != 0x05)
            continue;
        unsigned char before[4] = { at > 3 ? code[at - 4] : 0, at > 2 ? code[at - 3] : 0,
                                    at > 1 ? code[at - 2] : 0, code[at - 1] };
        int immediate = immediate_of_reader(&before[3]);
        if (immediate < 0)
            continue;
        uint64_t distance = (uint64_t)((int64_t)(int32_t)offcut_load_le(code + at, 4) + immediate);
        bool is_wide_lea = before[2] == 0x8d && (before[1] & 0xfb) == 0x48;
        s->refer(s->owner, section->header.sh_addr + at + 4 + distance,
                 is_wide_lea ? UINT64_MAX : OFFCUT_HEADER_REACH, is_wide_lea);
    }
    search_wide_moves(s, section);
}
