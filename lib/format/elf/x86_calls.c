/* Arguments are found by following the instructions before a call. Only those are decoded that compilers use
 * to set up a call. Where an instruction starts is not known, so the run begins at the earliest nearby byte
 * from which such instructions lead exactly to the call; after a wrong start, x86 code falls into step again
 * within a few instructions. A register that is given anything but a constant or a copy becomes unknown. */
#include "format/elf/x86_calls.h"

enum { REACH = 256, STUB_SIZE = 16, DISTANCE_SIZE = 4, LONGEST_CALL = 6 };
enum { RAX, RCX, RDX, RSI = 6, RDI, R8, R9, R10, R11 };
enum { REX = 0x40, REX_B = 1, REX_R = 4, REX_W = 8 };
enum {
    CALL = 0xe8,
    JUMP = 0xe9,
    INDIRECT = 0xff,
    CALL_SLOT = 0x15,
    CALL_REGISTER = 0xd0,
    LOAD = 0x8b,
    ESCAPE = 0x0f
};

struct machine {
    const struct offcut_elf_index *index;
    struct offcut_span code;
    uint64_t address; /* of `code` */
    size_t at;
    bool is_lost;
    unsigned rex;
    struct offcut_constant registers[OFFCUT_X86_REGISTERS];
};

/* What a ModRM byte names: a register, and another or a place in memory. */
struct operands {
    unsigned reg, other;
    bool is_register;
    uint64_t distance_at; /* the address of the displacement if that counts from the next instruction; or 0 */
};

static const struct offcut_constant unknown = { 0 };

static uint64_t extend_sign(uint64_t word)
{
    return (uint64_t)(int64_t)(int32_t)word;
}

/* Where the displacement at the end of an instruction leads, with no regard to relocations. */
static uint64_t follow_distance(const struct offcut_elf_index *index, uint64_t at)
{
    struct offcut_span field = offcut_elf_index_bytes(index, at, DISTANCE_SIZE);
    return at + DISTANCE_SIZE + extend_sign(offcut_load_le(field.data, field.size));
}

static const char *name_at(const struct offcut_elf_index *index, uint64_t address)
{
    const struct offcut_relocation *relocation = offcut_elf_index_relocation(index, address);
    return relocation ? relocation->name : NULL;
}

/* Each linker has its own stubs, but all jump through a slot that the loader fills. */
static const char *linked_callee(const struct offcut_elf_index *index, uint64_t address)
{
    const struct offcut_section *section = offcut_elf_index_section(index, address);
    if (!section)
        return NULL;
    if (!offcut_starts(section->name, ".plt")) {
        const struct offcut_elf_definition *function = offcut_elf_index_definition(index, address);
        return function && function->address == address ? function->name : NULL;
    }
    struct offcut_span stub = offcut_elf_index_bytes(index, address, STUB_SIZE);
    const char *jump = offcut_span_find(stub, "\xff\x25");
    return jump ? name_at(index, follow_distance(index, address + (uint64_t)(jump - stub.data) + 2)) : NULL;
}

/* Of the symbol whose slot in the global offset table a displacement leads to. */
static const char *slot_name(const struct offcut_elf_index *index, uint64_t field)
{
    return name_at(index, index->is_linked ? follow_distance(index, field) : field);
}

/* LONGEST_CALL bytes can be read. `callee` is NULL unless they start a call by name. */
static struct offcut_x86_call match_call(const struct offcut_elf_index *index,
                                         struct offcut_x86_search *search, const unsigned char *bytes)
{
    uint64_t at = search->at;
    if (bytes[0] == CALL || bytes[0] == JUMP)
        return (struct offcut_x86_call){ at, at + 1 + DISTANCE_SIZE,
                                         index->is_linked
                                             ? linked_callee(index, follow_distance(index, at + 1))
                                             : name_at(index, at + 1) };
    if (bytes[0] == INDIRECT && bytes[1] == CALL_SLOT)
        return (struct offcut_x86_call){ at, at + 2 + DISTANCE_SIZE, slot_name(index, at + 2) };
    if ((bytes[0] & ~REX_R) == (REX | REX_W) && bytes[1] == LOAD && (bytes[2] & 0xc7) == 5) {
        unsigned reg = (bytes[2] >> 3 & 7) | (bytes[0] & REX_R ? 8 : 0);
        search->loaded[reg].name = slot_name(index, at + 3);
        search->loaded[reg].last_use = at;
    }
    unsigned is_high = bytes[0] == (REX | REX_B), reg = (bytes[is_high + 1] & 7U) | is_high << 3;
    if (bytes[is_high] != INDIRECT || (bytes[is_high + 1] & ~7) != CALL_REGISTER ||
        at - search->loaded[reg].last_use > REACH)
        return (struct offcut_x86_call){ 0 };
    search->loaded[reg].last_use = at;
    search->at += is_high;
    return (struct offcut_x86_call){ at, at + is_high + 2, search->loaded[reg].name };
}

bool offcut_x86_next_call(const struct offcut_elf_index *index, const struct offcut_section *section,
                          struct offcut_x86_search *search, struct offcut_x86_call *out)
{
    uint64_t start = offcut_elf_index_start(index, section);
    for (out->callee = NULL; !out->callee && search->at - start < section->bytes.size; search->at++) {
        unsigned char last[LONGEST_CALL] = { 0 };
        const unsigned char *bytes = (const unsigned char *)section->bytes.data + (search->at - start);
        size_t rest = section->bytes.size - (search->at - start);
        *out = match_call(index, search, rest < sizeof last ? memcpy(last, bytes, rest) : bytes);
    }
    return out->callee != NULL;
}

static uint64_t take(struct machine *self, size_t size)
{
    self->is_lost |= size > self->code.size - self->at;
    if (self->is_lost)
        return 0;
    self->at += size;
    return offcut_load_le(self->code.data + self->at - size, size);
}

static struct operands take_operands(struct machine *self)
{
    unsigned byte = (unsigned)take(self, 1), mode = byte >> 6, base = byte & 7;
    struct operands out = { .reg = (byte >> 3 & 7) | (self->rex & REX_R ? 8 : 0),
                            .other = base | (self->rex & REX_B ? 8 : 0),
                            .is_register = mode == 3 };
    if (out.is_register)
        return out;
    if (mode == 0 && base == 5)
        out.distance_at = self->address + self->at;
    if (base == 4)
        base = take(self, 1) & 7;
    (void)take(self, mode == 1 ? 1 : mode == 2 || base == 5 ? DISTANCE_SIZE : 0);
    return out;
}

static struct offcut_constant take_constant(struct machine *self, size_t size)
{
    const struct offcut_relocation *relocation =
        offcut_elf_index_relocation(self->index, self->address + self->at);
    uint64_t value = take(self, size);
    if (!relocation)
        return (struct offcut_constant){ true, value, NULL };
    bool is_absolute = relocation->type == R_X86_64_64 || relocation->type == R_X86_64_32 ||
                       relocation->type == R_X86_64_32S;
    return is_absolute ? offcut_constant_relocated(relocation, 0) : unknown;
}

/* What lea gives. */
static struct offcut_constant address_of(const struct machine *self, uint64_t distance_at)
{
    const struct offcut_relocation *relocation = offcut_elf_index_relocation(self->index, distance_at);
    if (!relocation)
        return (struct offcut_constant){ true, follow_distance(self->index, distance_at), NULL };
    return relocation->type == R_X86_64_PC32 ? offcut_constant_relocated(relocation, DISTANCE_SIZE) : unknown;
}

/* Of all memory, only the global offset table is constant. */
static struct offcut_constant load(const struct machine *self, uint64_t distance_at)
{
    const struct offcut_elf_index *index = self->index;
    const struct offcut_relocation *relocation = offcut_elf_index_relocation(index, distance_at);
    if (relocation) {
        bool is_slot = relocation->type == R_X86_64_GOTPCREL || relocation->type == R_X86_64_GOTPCRELX ||
                       relocation->type == R_X86_64_REX_GOTPCRELX;
        return is_slot ? offcut_constant_relocated(relocation, DISTANCE_SIZE) : unknown;
    }
    uint64_t slot = follow_distance(index, distance_at);
    const struct offcut_section *section = offcut_elf_index_section(index, slot);
    if (!section || !offcut_starts(section->name, ".got"))
        return unknown;
    return offcut_constant_stored(index, slot);
}

static void store(struct machine *self, struct operands operands, struct offcut_constant value)
{
    if (operands.is_register)
        self->registers[operands.other] = value;
}

static void forget_scratch_registers(struct machine *self)
{
    static const unsigned scratch[] = { RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11 };
    for (size_t i = 0; i < OFFCUT_COUNT(scratch); i++)
        self->registers[scratch[i]] = unknown;
}

/* Conditional jumps, padding, and the vector instructions that fill the stack with arguments. */
static void step_escaped(struct machine *self)
{
    static const unsigned char harmless[] = {
        0x10, 0x11, 0x1e, 0x1f, 0x28, 0x29, 0x57, 0x6f, 0x7f, 0xd6, 0xef
    };
    unsigned opcode = (unsigned)take(self, 1);
    if (opcode >> 4 == 8)
        (void)take(self, DISTANCE_SIZE);
    else if (memchr(harmless, (int)opcode, sizeof harmless))
        (void)take_operands(self);
    else
        self->is_lost |= opcode != 0x77; /* vzeroupper */
}

static void step_with_operands(struct machine *self, unsigned opcode)
{
    struct operands operands = take_operands(self);
    struct offcut_constant *reg = &self->registers[operands.reg];
    switch (opcode) {
    case 0x89: /* mov */
        store(self, operands, *reg);
        break;
    case LOAD:
        *reg = operands.is_register   ? self->registers[operands.other]
               : operands.distance_at ? load(self, operands.distance_at)
                                      : unknown;
        break;
    case 0xc7:
        store(self, operands, take_constant(self, 4));
        break;
    case 0x8d: /* lea */
        *reg = operands.distance_at ? address_of(self, operands.distance_at) : unknown;
        break;
    case 0x31: /* xor */
        store(self, operands, (struct offcut_constant){ .is_known = operands.reg == operands.other });
        break;
    case 0x01: /* add, sub */
    case 0x29:
        store(self, operands, unknown);
        break;
    case 0x81: /* arithmetic with a constant */
    case 0x83:
        (void)take(self, opcode == 0x81 ? 4 : 1);
        store(self, operands, unknown);
        break;
    case 0x39: /* cmp, test */
    case 0x85:
        break;
    case INDIRECT: /* inc, dec, call, push */
        if ((operands.reg & 7) == 2)
            forget_scratch_registers(self);
        else if ((operands.reg & 7) != 6)
            store(self, operands, unknown);
        break;
    default:
        self->is_lost = true;
    }
}

static void step(struct machine *self)
{
    unsigned opcode = (unsigned)take(self, 1);
    bool has_prefix = opcode == 0x66 || opcode == 0xf2 || opcode == 0xf3;
    if (has_prefix)
        opcode = (unsigned)take(self, 1);
    self->rex = opcode >> 4 == 4 ? opcode : 0;
    if (self->rex)
        opcode = (unsigned)take(self, 1);
    struct offcut_constant *named = &self->registers[(opcode & 7) | (self->rex & REX_B ? 8 : 0)];
    if (opcode == ESCAPE) {
        step_escaped(self);
    } else if (opcode == 0xc5 || opcode == 0x62) { /* the same with AVX and AVX-512 */
        (void)take(self, opcode == 0xc5 ? 1 : 3);
        step_escaped(self);
    } else if (has_prefix) {
        self->is_lost = true;
    } else if ((opcode & ~7U) == 0xb8) { /* mov */
        *named = take_constant(self, self->rex & REX_W ? 8 : 4);
    } else if ((opcode & ~7U) == 0x58) { /* pop */
        *named = unknown;
    } else if (opcode == CALL) {
        (void)take(self, DISTANCE_SIZE);
        forget_scratch_registers(self);
    } else if (opcode == 0x68 || opcode == 0x6a || opcode >> 4 == 7) { /* push, conditional jump */
        (void)take(self, opcode == 0x68 ? 4 : 1);
    } else if ((opcode & ~7U) != 0x50 && opcode != 0x90 && opcode != 0x67) { /* push, and padding */
        step_with_operands(self, opcode);
    }
}

void offcut_x86_arguments(const struct offcut_elf_index *index, uint64_t earliest, uint64_t call,
                          struct offcut_constant out[OFFCUT_CALL_ARGUMENTS])
{
    static const unsigned order[OFFCUT_CALL_ARGUMENTS] = { RDI, RSI, RDX, RCX, R8, R9 };
    uint64_t start = call - earliest > REACH ? call - REACH : earliest;
    struct machine self;
    do {
        self = (struct machine){ .index = index,
                                 .code = offcut_elf_index_bytes(index, start, call - start),
                                 .address = start };
        while (!self.is_lost && self.at < self.code.size)
            step(&self);
    } while (self.is_lost && start++ < call);
    for (size_t i = 0; i < OFFCUT_CALL_ARGUMENTS; i++)
        out[i] = self.registers[order[i]];
}
