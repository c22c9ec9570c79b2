/* The classes and fields are those of the index by encoding in Arm's Architecture Reference Manual. */
#include "format/elf/aarch64.h"

enum { ZERO_REGISTER = 31, CALLER_SAVED = 0x4007ffff }; /* x0 to x18, and x30 */

static unsigned field(uint32_t word, unsigned low, unsigned width)
{
    return word >> low & ((1U << width) - 1);
}

static uint64_t signed_field(uint32_t word, unsigned low, unsigned width)
{
    uint64_t sign = UINT64_C(1) << (width - 1);
    return (field(word, low, width) ^ sign) - sign;
}

/* The bit of the register whose number starts there. */
static uint32_t register_at(uint32_t word, unsigned low)
{
    return UINT32_C(1) << field(word, low, 5);
}

/* The operand of a logical instruction: a rotated run of ones, repeated to fill the register. */
static uint64_t bit_pattern(uint32_t word)
{
    unsigned ones = field(word, 10, 6), size = field(word, 22, 1) ? 64 : 32;
    while (size < 64 && size > 2 && ones & size)
        size /= 2;
    uint64_t pattern = 0;
    for (unsigned bit = 0; bit < 64; bit++)
        pattern |= (uint64_t)((bit + field(word, 16, 6)) % size <= ones % size) << bit;
    return pattern;
}

static void decode_immediate(uint32_t word, uint64_t address, struct offcut_aarch64_instruction *out)
{
    unsigned shift = 16 * field(word, 21, 2);
    uint64_t distance = signed_field(word, 5, 19) << 2 | field(word, 29, 2);
    out->written = register_at(word, 0);
    if ((word & 0x9f000000) == 0x90000000) {
        out->operation = OFFCUT_AARCH64_ADRP;
        out->value = (address / OFFCUT_AARCH64_PAGE + distance) * OFFCUT_AARCH64_PAGE;
    } else if ((word & 0x9f000000) == 0x10000000) {
        out->operation = OFFCUT_AARCH64_ADR;
        out->value = address + distance;
        out->is_wide = true;
    } else if ((word & 0x3f800000) == 0x11000000) { /* add, sub */
        uint64_t amount = (uint64_t)field(word, 10, 12) << 12 * field(word, 22, 1);
        out->operation = OFFCUT_AARCH64_ADD;
        out->value = field(word, 30, 1) ? 0 - amount : amount;
    } else if ((word & 0x1f800000) == 0x12800000) { /* movn, movz, movk */
        uint64_t bits = (uint64_t)field(word, 5, 16) << shift;
        out->operation = field(word, 29, 1) ? OFFCUT_AARCH64_INSERT : OFFCUT_AARCH64_SET;
        out->value = field(word, 30, 1) ? bits : ~bits;
        out->mask = UINT64_C(0xffff) << shift;
    } else if ((word & 0x7f800000) == 0x32000000 && out->from == ZERO_REGISTER) { /* orr */
        out->operation = OFFCUT_AARCH64_SET;
        out->value = bit_pattern(word);
    }
}

static void decode_control(uint32_t word, uint64_t address, struct offcut_aarch64_instruction *out)
{
    if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        out->operation = field(word, 31, 1) ? OFFCUT_AARCH64_CALL : OFFCUT_AARCH64_JUMP;
        out->value = address + OFFCUT_AARCH64_WORD * signed_field(word, 0, 26);
    } else if ((word & 0x7c000000) == 0x34000000 || word >> 24 == 0x54) { /* cbz, tbz, b.eq and their kin */
        out->operation = OFFCUT_AARCH64_BRANCH;
        out->value = address + OFFCUT_AARCH64_WORD * signed_field(word, 5, field(word, 25, 1) ? 14 : 19);
    } else if ((word & 0xfe000000) == 0xd6000000) { /* br, blr, ret */
        out->operation = field(word, 21, 1) ? OFFCUT_AARCH64_CALL : OFFCUT_AARCH64_JUMP;
        out->is_indirect = true;
    } else if ((word & 0xffe00000) == 0xd4200000) { /* brk */
        out->operation = OFFCUT_AARCH64_TRAP;
    } else if (word >> 24 == 0xd4) { /* a system call */
        out->written = CALLER_SAVED;
    } else if (field(word, 21, 1)) { /* mrs */
        out->written = register_at(word, 0);
    }
    if (out->operation == OFFCUT_AARCH64_CALL)
        out->written = CALLER_SAVED;
}

static void decode_access(uint32_t word, uint64_t address, struct offcut_aarch64_instruction *out)
{
    bool is_vector = field(word, 26, 1);
    unsigned size = field(word, 30, 2), opcode = field(word, 22, 2);
    uint32_t first = is_vector ? 0 : register_at(word, 0), second = is_vector ? 0 : register_at(word, 10);
    uint32_t base = register_at(word, 5);
    bool is_scaled = (word & 0x3b000000) == 0x39000000;
    out->may_store = !(opcode & 1);
    if (is_scaled || (word & 0x3b200c00) == 0x38000000) { /* at a constant offset */
        out->operation = OFFCUT_AARCH64_ACCESS;
        out->value = is_scaled ? (uint64_t)field(word, 10, 12) << (is_vector && opcode & 2 ? 4 : size)
                               : signed_field(word, 12, 9);
        out->is_wide = !is_vector && size == 3 && opcode < 2;
        out->written = opcode ? first : 0;
    } else if ((word & 0x3b000000) == 0x18000000) {
        out->operation = OFFCUT_AARCH64_LITERAL;
        out->value = address + OFFCUT_AARCH64_WORD * signed_field(word, 5, 19);
        out->is_wide = !is_vector && size == 1;
        out->may_store = false;
        out->written = first;
    } else if ((word & 0x3b000000) == 0x38000000) { /* one register, at any other kind of address */
        bool is_atomic = field(word, 21, 1) && field(word, 10, 2) != 2;
        out->written = (opcode || is_atomic ? first : 0) | (field(word, 10, 1) ? base : 0);
    } else if ((word & 0x38000000) == 0x28000000 || (word & 0x3e000000) == 0x0c000000) { /* pairs, vectors */
        out->written = (opcode & 1 ? first | second : 0) | (opcode & 2 ? base : 0);
    } else {
        out->written = register_at(word, 0) | base | register_at(word, 10) | register_at(word, 16);
    }
}

static void decode_registers(uint32_t word, struct offcut_aarch64_instruction *out)
{
    if ((word & 0x1fe00000) != 0x1a400000) /* ccmp has flags in that field. */
        out->written = register_at(word, 0);
    if ((word & 0x7fe0ffe0) == 0x2a0003e0) { /* mov */
        out->from = field(word, 16, 5);
        out->operation = out->from == ZERO_REGISTER ? OFFCUT_AARCH64_SET : OFFCUT_AARCH64_COPY;
    }
}

/* Of the instructions for floats and vectors: the conversions and moves that give an integer. */
static bool gives_integer(uint32_t word)
{
    bool converts = (word & 0x5f200000) == 0x1e000000 || (word & 0x5f20fc00) == 0x1e200000;
    unsigned opcode = field(word, 16, 3);
    return (converts && opcode != 2 && opcode != 3 && opcode != 7) || (word & 0xbfe0ec00) == 0x0e002c00;
}

struct offcut_aarch64_instruction offcut_aarch64_decode(const char *code, uint64_t address)
{
    uint32_t word = (uint32_t)offcut_load_le(code, OFFCUT_AARCH64_WORD);
    struct offcut_aarch64_instruction out = { .to = field(word, 0, 5),
                                              .from = field(word, 5, 5),
                                              .is_wide = field(word, 31, 1) };
    unsigned group = field(word, 25, 4);
    if ((group & 0xe) == 0x8)
        decode_immediate(word, address, &out);
    else if ((group & 0xe) == 0xa)
        decode_control(word, address, &out);
    else if ((group & 0x5) == 0x4)
        decode_access(word, address, &out);
    else if ((group & 0x7) == 0x5)
        decode_registers(word, &out);
    else if (word >> 16 == 0)
        out.operation = OFFCUT_AARCH64_TRAP;
    else if ((group & 0x7) != 0x7 || gives_integer(word))
        out.written = register_at(word, 0);
    out.written &= ~(UINT32_C(1) << ZERO_REGISTER);
    return out;
}
