/* AMD code names another symbol in one way: s_getpc_b64 into a pair of registers, then an addition of a
 * literal to each, or of one wide literal to both. Those literals are blanked, and where they lead to a
 * function, it counts as called. No disassembler is needed: a word that only looks like the first instruction
 * is not followed by the second. */
#include "check/amd/calls.h"

#include "check/amd/padding.h"

enum { WORD = 4, REACH = 8 /* words, for waits and a sign extension may come between */ };
enum { SOP2_ADD = 0x00, SOP2_ADD_CARRY = 0x04, SOP2_ADD_WIDE = 0x53, LITERAL = 0xff, WIDE_LITERAL = 0xfe };

static uint32_t word_at(struct offcut_span code, size_t index)
{
    return (uint32_t)offcut_load_le(code.data + index * WORD, WORD);
}

static bool is_getpc(uint32_t word, unsigned generation)
{
    uint32_t opcode = generation >= 11 ? 0x47 : generation == 8 || generation == 9 ? 0x1c : 0x1f;
    return (word & 0xff80ffff) == (0xbe800000 | opcode << 8);
}

/* The index of the literal of the first "OPCODE sN, sN, literal" within reach of `from`; 0 if there is none.
 */
static size_t find_addition(struct offcut_span code, size_t from, uint32_t opcode, uint32_t reg,
                            uint32_t literal)
{
    size_t words = code.size / WORD, needed = literal == WIDE_LITERAL ? 2 : 1;
    for (size_t i = from; i < from + REACH && i + needed < words; i++)
        if (word_at(code, i) == (0x80000000 | opcode << 23 | reg << 16 | literal << 8 | reg))
            return i + 1;
    return 0;
}

/* For the s_getpc_b64 at word `at`. `copy` holds the same code, and gets the blanks. */
static void blank_reference(struct offcut_amd_object *object, const struct offcut_amd_function *function,
                            size_t at, char *copy)
{
    struct offcut_span code = function->code;
    uint32_t reg = word_at(code, at) >> 16 & 0x7f;
    size_t low = find_addition(code, at + 1, SOP2_ADD, reg, LITERAL);
    size_t high = low ? find_addition(code, low + 1, SOP2_ADD_CARRY, reg + 1, LITERAL) : 0;
    if (!low && (low = find_addition(code, at + 1, SOP2_ADD_WIDE, reg, WIDE_LITERAL)) != 0)
        high = low + 1;
    if (!low)
        return;
    uint64_t distance = (uint64_t)(int64_t)(int32_t)word_at(code, low);
    uint64_t address = function->address + (at + 1) * WORD + distance;
    if (address != function->address && address - function->address < code.size)
        return; /* a long branch */
    memset(copy + low * WORD, 0, WORD);
    if (high)
        memset(copy + high * WORD, 0, WORD);
    uint32_t callee = offcut_amd_function_at(object, address);
    if (callee != OFFCUT_NONE)
        offcut_calls_refer(&object->calls, callee);
}

static void mark_kernels(struct offcut_amd_object *object)
{
    for (size_t i = 1; i < object->symbols.count; i++) {
        GElf_Sym symbol = offcut_elf_symbol(&object->symbols, i);
        struct offcut_span bytes = offcut_amd_symbol_bytes(object, &symbol);
        if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || bytes.size != OFFCUT_DESCRIPTOR_SIZE)
            continue;
        uint32_t entry = offcut_amd_function_at(
            object, symbol.st_value + offcut_load_le(bytes.data + OFFCUT_DESCRIPTOR_ENTRY_AT, 8));
        if (entry != OFFCUT_NONE)
            object->functions[entry].is_kernel = true;
    }
}

void offcut_amd_trace_calls(struct offcut_amd_object *object)
{
    struct offcut_buf copy = { 0 };
    mark_kernels(object);
    for (size_t i = 0, total = 0; i < object->function_count; i++) {
        const struct offcut_amd_function *function = &object->functions[i];
        if ((total += function->code.size) > object->elf.bytes.size)
            break; /* Sections that overlap could otherwise multiply the work. */
        offcut_buf_resize(&copy, 0);
        offcut_buf_add_span(&copy, function->code);
        for (size_t at = 0; at < copy.size / WORD; at++)
            if (is_getpc(word_at(function->code, at), object->limits->generation))
                blank_reference(object, function, at, copy.data);
        if (!function->is_kernel) /* Kernels are aligned more strictly than loops. */
            offcut_amd_remove_padding(&copy, function->address, object->limits->generation);
        offcut_calls_add(&object->calls, offcut_buf_span(&copy), function->is_kernel);
    }
    offcut_calls_close(&object->calls);
    (void)offcut_check_has(object->check, !copy.failed && !object->calls.failed);
    offcut_buf_free(&copy);
}
