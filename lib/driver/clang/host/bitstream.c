#include "driver/clang/host/bitstream.h"

enum { END_BLOCK, ENTER_BLOCK, DEFINE_ABBREVIATION, PLAIN_RECORD, FIRST_ABBREVIATION };
enum { LITERAL, FIXED, VARIABLE, ARRAY, CHAR6, BLOB };
enum { WORD_BITS = 32, WORD_BYTES = 4 };

struct abbreviation_operand {
    unsigned encoding, value; /* which is a width, unless it is a literal */
};

static bool has_more(const struct offcut_bits *in)
{
    return in->position / 8 < in->bytes.size;
}

static unsigned fixed(struct offcut_bits *in, unsigned width)
{
    unsigned value = 0;
    for (unsigned i = 0; i < width && i < WORD_BITS; i++, in->position++)
        if (has_more(in))
            value |= ((unsigned)(unsigned char)in->bytes.data[in->position / 8] >> in->position % 8 & 1u)
                     << i;
    return value;
}

unsigned offcut_bits_variable(struct offcut_bits *in, unsigned width)
{
    unsigned value = 0;
    for (size_t shift = 0; width; shift += width - 1) {
        unsigned chunk = fixed(in, width - 1);
        value |= shift < WORD_BITS ? chunk << shift : 0;
        if (!fixed(in, 1))
            break;
    }
    return value;
}

static void align(struct offcut_bits *in)
{
    in->position = (in->position + WORD_BITS - 1) / WORD_BITS * WORD_BITS;
}

static bool take_bytes(struct offcut_bits *in, size_t size, struct offcut_span *out)
{
    align(in);
    size_t start = in->position / 8;
    if (start > in->bytes.size || size > in->bytes.size - start)
        return false;
    *out = (struct offcut_span){ in->bytes.data + start, size };
    in->position += size * 8;
    align(in);
    return true;
}

static struct abbreviation_operand read_operand(struct offcut_bits *definition)
{
    if (fixed(definition, 1))
        return (struct abbreviation_operand){ LITERAL, offcut_bits_variable(definition, 8) };
    unsigned encoding = fixed(definition, 3);
    bool has_width = encoding == FIXED || encoding == VARIABLE;
    return (struct abbreviation_operand){ encoding, has_width ? offcut_bits_variable(definition, 5) : 6 };
}

static void read_value(struct offcut_block *block, struct abbreviation_operand operand,
                       struct offcut_block_entry *out)
{
    unsigned value = operand.encoding == LITERAL    ? operand.value
                     : operand.encoding == VARIABLE ? offcut_bits_variable(&block->in, operand.value)
                                                    : fixed(&block->in, operand.value);
    if (out->value_count < OFFCUT_RECORD_VALUES)
        out->values[out->value_count++] = value;
    if (block->text)
        offcut_buf_add_char(block->text, (char)value);
}

static void read_array(struct offcut_block *block, struct abbreviation_operand element,
                       struct offcut_block_entry *out)
{
    for (unsigned left = offcut_bits_variable(&block->in, 6); left && has_more(&block->in); left--)
        read_value(block, element, out);
}

static bool read_abbreviated(struct offcut_block *block, size_t number, struct offcut_block_entry *out)
{
    if (number >= block->abbreviation_count)
        return false;
    struct offcut_bits definition = { block->in.bytes, block->abbreviations[number] };
    for (unsigned left = offcut_bits_variable(&definition, 5); left && has_more(&definition); left--) {
        struct abbreviation_operand operand = read_operand(&definition);
        if (operand.encoding == BLOB)
            return take_bytes(&block->in, offcut_bits_variable(&block->in, 6), &out->blob);
        if (operand.encoding == ARRAY) {
            read_array(block, read_operand(&definition), out);
            break;
        }
        read_value(block, operand, out);
    }
    return true;
}

static bool read_block(struct offcut_bits *in, struct offcut_block *out)
{
    out->id = offcut_bits_variable(in, 8);
    out->width = offcut_bits_variable(in, 4);
    align(in);
    return take_bytes(in, (size_t)fixed(in, WORD_BITS) * WORD_BYTES, &out->in.bytes);
}

bool offcut_block_next(struct offcut_block *block, struct offcut_block_entry *out)
{
    struct offcut_bits *in = &block->in;
    unsigned kind = fixed(in, block->width);
    for (; kind == DEFINE_ABBREVIATION; kind = fixed(in, block->width)) {
        if (block->abbreviation_count == OFFCUT_BLOCK_ABBREVIATIONS)
            return false;
        block->abbreviations[block->abbreviation_count++] = in->position;
        for (unsigned left = offcut_bits_variable(in, 5); left && has_more(in); left--)
            (void)read_operand(in);
    }
    *out = (struct offcut_block_entry){ .is_block = kind == ENTER_BLOCK };
    switch (kind) {
    case END_BLOCK:
        align(in);
        block->complete = in->position == in->bytes.size * 8;
        return false;
    case ENTER_BLOCK:
        return read_block(in, &out->block);
    case PLAIN_RECORD:
        read_value(block, (struct abbreviation_operand){ VARIABLE, 6 }, out);
        read_array(block, (struct abbreviation_operand){ VARIABLE, 6 }, out);
        return true;
    default:
        return read_abbreviated(block, kind - FIRST_ABBREVIATION, out);
    }
}

bool offcut_block_of_module(struct offcut_span bitcode, struct offcut_block *out)
{
    struct offcut_block file = { .width = 2, .in = { bitcode, WORD_BITS } };
    struct offcut_block_entry entry;
    while (offcut_span_starts(bitcode, "BC\xc0\xde") && offcut_block_next(&file, &entry)) {
        if (entry.is_block && entry.block.id == OFFCUT_BLOCK_MODULE) {
            *out = entry.block;
            return true;
        }
    }
    return false;
}
