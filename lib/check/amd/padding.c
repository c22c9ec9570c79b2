/* From gfx10 on, the assembler aligns small loops to a cache line with "s_nop 0". A function may start at any
 * word, so the number of those depends on the code before it. Padding is a run of them that ends at an
 * aligned target of a branch. Without a disassembler a literal may pass for either instruction. That is rare,
 * and the usual result is that equal code counts as different. */
#include "check/amd/padding.h"

#include <stdlib.h>

enum { WORD = 4, CACHE_LINE = 64 };
#define NOP 0xbf800000U

struct word {
    size_t place; /* its index once the padding is gone */
    bool is_padding;
};

static uint32_t word_at(const struct offcut_buf *code, size_t index)
{
    return (uint32_t)offcut_load_le(code->data + index * WORD, WORD);
}

/* The index of the word that a branch leads to; SIZE_MAX unless it is a branch within the function. */
static size_t target_of(const struct offcut_buf *code, size_t index, unsigned generation)
{
    uint32_t word = word_at(code, index), opcode = (word ^ NOP) >> 16;
    size_t target = index + 1 + (size_t)(int16_t)word;
    bool branches =
        generation >= 11 ? opcode >= 0x20 && opcode <= 0x26 : opcode == 2 || (opcode >= 4 && opcode <= 9);
    return branches && target < code->size / WORD ? target : SIZE_MAX;
}

static void mark_padding(const struct offcut_buf *code, size_t target, struct word *words)
{
    for (size_t n = 1; n < CACHE_LINE / WORD && n <= target && word_at(code, target - n) == NOP; n++)
        words[target - n].is_padding = true;
}

void offcut_amd_remove_padding(struct offcut_buf *code, uint64_t address, unsigned generation)
{
    size_t count = code->size / WORD, kept = 0;
    if (generation < 10 || count == 0 || code->size % WORD)
        return;
    struct word *words = calloc(count, sizeof *words);
    if (!words) {
        code->failed = true;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        size_t target = target_of(code, i, generation);
        if (target != SIZE_MAX && (address + target * WORD) % CACHE_LINE == 0)
            mark_padding(code, target, words);
    }
    for (size_t i = 0; i < count; i++) {
        words[i].place = kept;
        kept += !words[i].is_padding;
    }
    for (size_t i = 0; i < count; i++) {
        size_t target = target_of(code, i, generation);
        uint32_t word = word_at(code, i);
        if (target != SIZE_MAX)
            word = (word & 0xffff0000) | (uint16_t)(words[target].place - words[i].place - 1);
        if (!words[i].is_padding)
            offcut_store_le(code->data + words[i].place * WORD, WORD, word);
    }
    offcut_buf_resize(code, kept * WORD);
    free(words);
}
