/* A reader for the blocks and records of LLVM's bitcode; see https://llvm.org/docs/BitCodeFormat.html. It
 * knows only the abbreviations that a block defines itself, so it cannot read constants or instructions. */
#ifndef OFFCUT_DRIVER_CLANG_HOST_BITSTREAM_H
#define OFFCUT_DRIVER_CLANG_HOST_BITSTREAM_H

#include "base/buf.h"

enum {
    OFFCUT_BLOCK_MODULE = 8,
    OFFCUT_BLOCK_ATTRIBUTE_GROUPS = 10,
    OFFCUT_BLOCK_FUNCTION = 12,
    OFFCUT_BLOCK_METADATA = 15,
};
enum { OFFCUT_BLOCK_ABBREVIATIONS = 32, OFFCUT_RECORD_VALUES = 3 };

struct offcut_bits {
    struct offcut_span bytes;
    size_t position; /* past the end, all bits read as 0 */
};

struct offcut_block {
    unsigned id, width;
    struct offcut_bits in;
    size_t abbreviations[OFFCUT_BLOCK_ABBREVIATIONS], abbreviation_count; /* where they are defined */
    struct offcut_buf *text; /* if set, it gets the low byte of each value of each record */
    bool complete;           /* it has been read to its end */
};

struct offcut_block_entry {
    bool is_block;
    struct offcut_block block;
    unsigned values[OFFCUT_RECORD_VALUES]; /* a record's code and first operands, cut to 32 bits */
    size_t value_count;
    struct offcut_span blob;
};

/* A number in chunks of `width` bits, each of whose top bit says that another follows. */
unsigned offcut_bits_variable(struct offcut_bits *in, unsigned width);
/* Finds the first module. Borrows `bitcode`. */
bool offcut_block_of_module(struct offcut_span bitcode, struct offcut_block *out);
/* Passes over the next record or inner block. False at the end, and at anything that it cannot read. */
bool offcut_block_next(struct offcut_block *block, struct offcut_block_entry *out);

#endif
