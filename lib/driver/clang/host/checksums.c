/* A block of metadata, in the module or in a function, starts with a table of its strings. Each of them that
 * is 32 hexadecimal digits is taken for a checksum. It might be a name as well, or instead; but a name
 * reaches the object only as text, where that shows. The line table has the checksums in binary, or has none
 * if any of its files lacks one. */
#include "driver/clang/host/checksums.h"

#include "driver/clang/host/bitstream.h"
#include "format/elf/elf.h"

#include <md5.h>
#include <stdlib.h>

enum { DIGITS = 2 * MD5_DIGEST_LENGTH, METADATA_STRINGS = 35, DECLARE_BASIC_BLOCKS = 1 };

static bool is_checksum(struct offcut_span string)
{
    bool is = string.size == DIGITS;
    for (size_t i = 0; is && i < DIGITS; i++)
        is = string.data[i] && strchr("0123456789abcdef", string.data[i]);
    return is;
}

/* The record has the number of strings, and where they begin in its blob. Their lengths come before that. */
static void take_from_metadata(struct offcut_block *block, struct offcut_buf *bitcode,
                               struct offcut_checksums *out)
{
    struct offcut_block_entry record;
    if (!offcut_block_next(block, &record) || record.values[0] != METADATA_STRINGS)
        return;
    struct offcut_bits lengths = { .bytes = record.blob };
    for (size_t i = 0, at = record.values[2]; i < record.values[1] && at < record.blob.size; i++) {
        struct offcut_span string = { record.blob.data + at, offcut_bits_variable(&lengths, 6) };
        at += string.size;
        if (at <= record.blob.size && is_checksum(string)) {
            size_t offset = (size_t)(string.data - bitcode->data);
            offcut_buf_add_span(&out->values, string);
            offcut_buf_add_le(&out->offsets, sizeof(uint64_t), offset);
            memset(bitcode->data + offset, 0, DIGITS);
        }
    }
}

/* Its metadata comes before its first instruction. */
static void take_from_function(struct offcut_block *block, struct offcut_buf *bitcode,
                               struct offcut_checksums *out)
{
    struct offcut_block_entry entry;
    while (offcut_block_next(block, &entry) && (entry.is_block || entry.values[0] == DECLARE_BASIC_BLOCKS))
        if (entry.is_block && entry.block.id == OFFCUT_BLOCK_METADATA)
            take_from_metadata(&entry.block, bitcode, out);
}

void offcut_checksums_take(struct offcut_buf *bitcode, struct offcut_checksums *out)
{
    struct offcut_block module;
    struct offcut_block_entry entry;
    if (!offcut_block_of_module(offcut_buf_span(bitcode), &module))
        return;
    while (offcut_block_next(&module, &entry)) {
        if (entry.is_block && entry.block.id == OFFCUT_BLOCK_METADATA)
            take_from_metadata(&entry.block, bitcode, out);
        else if (entry.is_block && entry.block.id == OFFCUT_BLOCK_FUNCTION)
            take_from_function(&entry.block, bitcode, out);
    }
}

static void decode(const char *digits, char out[MD5_DIGEST_LENGTH])
{
    for (size_t i = 0; i < MD5_DIGEST_LENGTH; i++)
        out[i] = (char)strtoul((char[]){ digits[2 * i], digits[2 * i + 1], '\0' }, NULL, 16);
}

/* Looks in the old object and writes to the new, since one file's new checksum may be another's old one. */
static void replace_in(struct offcut_span table, const struct offcut_buf *old, struct offcut_buf *object,
                       const char *before, const char *now)
{
    char from[MD5_DIGEST_LENGTH];
    decode(before, from);
    for (size_t at = 0; at + sizeof from <= table.size; at++)
        if (table.data[at] == from[0] && memcmp(table.data + at, from, sizeof from) == 0)
            decode(now, object->data + (table.data - old->data) + at);
}

bool offcut_checksums_replace(struct offcut_buf *object, struct offcut_span before, struct offcut_span now)
{
    if (offcut_span_equal(before, now))
        return true;
    struct offcut_elf elf;
    struct offcut_error ignored;
    struct offcut_buf old = { 0 };
    offcut_buf_add_span(&old, offcut_buf_span(object));
    bool ok = offcut_elf_open(offcut_buf_span(&old), &elf, &ignored) && before.size == now.size;
    struct offcut_span table = ok ? offcut_elf_contents(&elf, ".debug_line") : (struct offcut_span){ 0 };
    for (size_t at = 0; ok && at + DIGITS <= now.size; at += DIGITS) {
        const char *value = before.data + at;
        if (memcmp(value, now.data + at, DIGITS) == 0)
            continue;
        ok = !memmem(old.data, old.size, value, DIGITS);
        replace_in(table, &old, object, value, now.data + at);
    }
    offcut_elf_close(&elf);
    offcut_buf_free(&old);
    return ok;
}
