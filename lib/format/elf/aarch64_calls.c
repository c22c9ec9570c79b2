/* One pass runs the code in the order in which it lies, and keeps each register's constant. Compilers hold a
 * page or a section anchor in a register over many calls, so it is not enough to look near a call. Nothing is
 * known after a jump. So a linker's thunk counts as a call with unknown arguments, and the calls that go
 * through it need not be seen. */
#include "format/elf/aarch64_calls.h"

enum { STUB_SIZE = 24, FRAME_POINTER = 29, STACK_POINTER = 31 };

static const struct offcut_constant unknown = { 0 };

/* Of all memory, only the global offset table and the pools of the large code model are taken for constant.
 */
static struct offcut_constant load(const struct offcut_elf_index *index, struct offcut_constant address)
{
    const struct offcut_section *section =
        address.is_known ? offcut_elf_index_section(index, address.value) : NULL;
    bool is_constant =
        section && (offcut_starts(section->name, ".got") || offcut_starts(section->name, ".rodata") ||
                    section->header.sh_flags & SHF_EXECINSTR);
    return is_constant ? offcut_constant_stored(index, address.value) : unknown;
}

/* Each of the instructions that make an address names all of it. */
static struct offcut_constant relocated_result(const struct offcut_elf_index *index,
                                               const struct offcut_aarch64_instruction *instruction,
                                               const struct offcut_relocation *relocation)
{
    switch (relocation->type) {
    case R_AARCH64_ADD_ABS_LO12_NC:
    case R_AARCH64_ADR_PREL_LO21:
    case R_AARCH64_LD64_GOT_LO12_NC:
    case R_AARCH64_LD64_GOTPAGE_LO15:
    case R_AARCH64_GOT_LD_PREL19:
    case R_AARCH64_MOVW_UABS_G0_NC:
    case R_AARCH64_MOVW_UABS_G3:
        return offcut_constant_relocated(relocation, 0);
    case R_AARCH64_LDST64_ABS_LO12_NC:
    case R_AARCH64_LD_PREL_LO19:
        return instruction->is_wide ? load(index, offcut_constant_relocated(relocation, 0)) : unknown;
    default:
        return unknown;
    }
}

static struct offcut_constant number(const struct offcut_aarch64_instruction *instruction, uint64_t value)
{
    return (struct offcut_constant){ true, instruction->is_wide ? value : (uint32_t)value, NULL };
}

/* What register `to` gets. */
static struct offcut_constant result_of(const struct offcut_elf_index *index,
                                        const struct offcut_aarch64_instruction *instruction,
                                        const struct offcut_constant *registers)
{
    struct offcut_constant from = registers[instruction->from], old = registers[instruction->to];
    bool has_base = from.is_known && (from.value || !from.name); /* Another file's symbol has no address. */
    uint64_t value = instruction->value;
    switch (instruction->operation) {
    case OFFCUT_AARCH64_ADRP:
        return index->is_linked ? number(instruction, value) : unknown;
    case OFFCUT_AARCH64_ADR:
    case OFFCUT_AARCH64_SET:
        return number(instruction, value);
    case OFFCUT_AARCH64_INSERT:
        return old.is_known ? number(instruction, (old.value & ~instruction->mask) | value) : unknown;
    case OFFCUT_AARCH64_COPY:
        return instruction->is_wide ? from : has_base ? number(instruction, from.value) : unknown;
    case OFFCUT_AARCH64_ADD:
        return has_base ? number(instruction, from.value + value) : unknown;
    case OFFCUT_AARCH64_ACCESS:
        return instruction->is_wide && has_base ? load(index, number(instruction, from.value + value))
                                                : unknown;
    case OFFCUT_AARCH64_LITERAL:
        return instruction->is_wide ? load(index, number(instruction, value)) : unknown;
    default:
        return unknown;
    }
}

static void execute(const struct offcut_elf_index *index,
                    const struct offcut_aarch64_instruction *instruction,
                    const struct offcut_relocation *relocation, struct offcut_constant *registers)
{
    struct offcut_constant result = relocation ? relocated_result(index, instruction, relocation)
                                               : result_of(index, instruction, registers);
    bool ends =
        instruction->operation == OFFCUT_AARCH64_JUMP || instruction->operation == OFFCUT_AARCH64_TRAP;
    for (uint32_t rest = ends ? UINT32_MAX : instruction->written; rest; rest &= rest - 1)
        registers[__builtin_ctz(rest)] = unknown;
    if (instruction->written >> instruction->to & 1)
        registers[instruction->to] = result;
}

/* Executes it, and takes care of what it stores on the stack or loads from there. */
static void execute_with_stack(const struct offcut_elf_index *index,
                               const struct offcut_aarch64_instruction *instruction,
                               const struct offcut_relocation *relocation,
                               struct offcut_aarch64_search *search)
{
    bool on_stack = instruction->from == STACK_POINTER || instruction->from == FRAME_POINTER;
    bool is_access = on_stack && instruction->operation == OFFCUT_AARCH64_ACCESS;
    struct offcut_aarch64_spill *spill =
        &search->spills[instruction->value / sizeof(uint64_t) % OFFCUT_AARCH64_SPILLS];
    struct offcut_constant stored = instruction->is_wide ? search->registers[instruction->to] : unknown;
    execute(index, instruction, relocation, search->registers);
    if (is_access && instruction->may_store)
        *spill = (struct offcut_aarch64_spill){ instruction->from, instruction->value, search->era, stored };
    else if (is_access && instruction->is_wide && instruction->written && spill->era == search->era &&
             spill->base == instruction->from && spill->offset == instruction->value)
        search->registers[instruction->to] = spill->value;
    else if ((on_stack && instruction->may_store) || instruction->operation == OFFCUT_AARCH64_JUMP)
        search->era++;
}

/* Each linker has its own stubs, but all jump through a slot that the loader fills. */
static const char *linked_callee(const struct offcut_elf_index *index, uint64_t address)
{
    const struct offcut_section *section = offcut_elf_index_section(index, address);
    if (!section || !offcut_starts(section->name, ".plt")) {
        const struct offcut_elf_definition *function = offcut_elf_index_definition(index, address);
        return function && function->address == address ? function->name : NULL;
    }
    struct offcut_constant registers[OFFCUT_AARCH64_REGISTERS] = { 0 };
    struct offcut_span stub = offcut_elf_index_bytes(index, address, STUB_SIZE);
    for (size_t at = 0; at + OFFCUT_AARCH64_WORD <= stub.size; at += OFFCUT_AARCH64_WORD) {
        struct offcut_aarch64_instruction instruction = offcut_aarch64_decode(stub.data + at, address + at);
        if (instruction.is_indirect)
            return registers[instruction.from].name;
        execute(index, &instruction, NULL, registers);
    }
    return NULL;
}

static const char *callee_of(const struct offcut_elf_index *index,
                             const struct offcut_aarch64_instruction *instruction,
                             const struct offcut_relocation *relocation,
                             const struct offcut_constant *registers)
{
    if (instruction->operation != OFFCUT_AARCH64_CALL && instruction->operation != OFFCUT_AARCH64_JUMP)
        return NULL;
    struct offcut_constant target =
        instruction->is_indirect
            ? registers[instruction->from]
            : (struct offcut_constant){ true, instruction->value, relocation ? relocation->name : NULL };
    return !target.name && target.is_known && index->is_linked ? linked_callee(index, target.value)
                                                               : target.name;
}

bool offcut_aarch64_next_call(const struct offcut_elf_index *index, const struct offcut_section *section,
                              struct offcut_aarch64_search *search, struct offcut_aarch64_call *out)
{
    uint64_t start = offcut_elf_index_start(index, section);
    for (out->callee = NULL; !out->callee && search->at + OFFCUT_AARCH64_WORD <= section->bytes.size;
         search->at += OFFCUT_AARCH64_WORD) {
        struct offcut_aarch64_instruction instruction =
            offcut_aarch64_decode(section->bytes.data + search->at, start + search->at);
        const struct offcut_relocation *relocation =
            index->is_linked ? NULL : offcut_elf_index_relocation(index, start + search->at);
        if ((out->callee = callee_of(index, &instruction, relocation, search->registers)))
            memcpy(out->arguments, search->registers, sizeof out->arguments);
        execute_with_stack(index, &instruction, relocation, search);
    }
    return out->callee != NULL;
}
