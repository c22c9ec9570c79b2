/* Reads MessagePack in place, one value at a time. That is several times quicker than having msgpack-c build
 * it, and a large library holds hundreds of megabytes. */
#ifndef OFFCUT_FORMAT_AMD_MSGPACK_READER_H
#define OFFCUT_FORMAT_AMD_MSGPACK_READER_H

#include "base/bytes.h"

struct offcut_pack_reader {
    const unsigned char *at, *end;
};

/* A value without the values that it holds. */
struct offcut_pack_head {
    unsigned type;
    uint64_t values;         /* that follow it: those of an array, or a map's keys and values */
    struct offcut_span text; /* of a string; the digits of a long number */
};

static inline struct offcut_pack_reader offcut_pack_open(struct offcut_span bytes)
{
    return (struct offcut_pack_reader){ (const unsigned char *)bytes.data,
                                        (const unsigned char *)bytes.data + bytes.size };
}

static inline bool offcut_pack_is_string(unsigned type)
{
    return (type >= 0xa0 && type < 0xc0) || (type >= 0xd9 && type <= 0xdb);
}

static inline bool offcut_pack_is_array(unsigned type)
{
    return (type >= 0x90 && type < 0xa0) || type == 0xdc || type == 0xdd;
}

static inline bool offcut_pack_is_map(unsigned type)
{
    return (type >= 0x80 && type < 0x90) || type == 0xde || type == 0xdf;
}

/* Takes a boolean too. False for any other value that is not a number of at least 0. */
static inline bool offcut_pack_number(const struct offcut_pack_head *head, uint64_t *out)
{
    bool is_signed = head->type >= 0xd0;
    *out = head->type < 0x80 ? head->type : head->type == 0xc3;
    if (head->type < 0xcc || head->type > 0xd3)
        return head->type < 0x80 || head->type == 0xc2 || head->type == 0xc3;
    for (size_t i = 0; i < head->text.size; i++)
        *out = *out << 8 | (unsigned char)head->text.data[i];
    return !is_signed || (unsigned char)head->text.data[0] < 0x80;
}

static inline bool offcut_pack_take(struct offcut_pack_reader *in, struct offcut_pack_head *out)
{
    enum { FIRST_TYPE = 0xc0 };
    /* What follows the MessagePack type bytes 0xc0 to 0xdf: a big-endian length of `width` bytes and `fixed`
     * more bytes; then as many bytes as the length says or, where `values` is set, that many values per unit.
     */
    static const struct msgpack_layout {
        unsigned char width, fixed, values;
    } layouts[32] = {
        [0xc4 - FIRST_TYPE] = { 1, 0, 0 },  /* bin 8 */
        [0xc5 - FIRST_TYPE] = { 2, 0, 0 },  /* bin 16 */
        [0xc6 - FIRST_TYPE] = { 4, 0, 0 },  /* bin 32 */
        [0xc7 - FIRST_TYPE] = { 1, 1, 0 },  /* ext 8 */
        [0xc8 - FIRST_TYPE] = { 2, 1, 0 },  /* ext 16 */
        [0xc9 - FIRST_TYPE] = { 4, 1, 0 },  /* ext 32 */
        [0xca - FIRST_TYPE] = { 0, 4, 0 },  /* float 32 */
        [0xcb - FIRST_TYPE] = { 0, 8, 0 },  /* float 64 */
        [0xcc - FIRST_TYPE] = { 0, 1, 0 },  /* uint 8 */
        [0xcd - FIRST_TYPE] = { 0, 2, 0 },  /* uint 16 */
        [0xce - FIRST_TYPE] = { 0, 4, 0 },  /* uint 32 */
        [0xcf - FIRST_TYPE] = { 0, 8, 0 },  /* uint 64 */
        [0xd0 - FIRST_TYPE] = { 0, 1, 0 },  /* int 8 */
        [0xd1 - FIRST_TYPE] = { 0, 2, 0 },  /* int 16 */
        [0xd2 - FIRST_TYPE] = { 0, 4, 0 },  /* int 32 */
        [0xd3 - FIRST_TYPE] = { 0, 8, 0 },  /* int 64 */
        [0xd4 - FIRST_TYPE] = { 0, 2, 0 },  /* fixext 1 */
        [0xd5 - FIRST_TYPE] = { 0, 3, 0 },  /* fixext 2 */
        [0xd6 - FIRST_TYPE] = { 0, 5, 0 },  /* fixext 4 */
        [0xd7 - FIRST_TYPE] = { 0, 9, 0 },  /* fixext 8 */
        [0xd8 - FIRST_TYPE] = { 0, 17, 0 }, /* fixext 16 */
        [0xd9 - FIRST_TYPE] = { 1, 0, 0 },  /* str 8 */
        [0xda - FIRST_TYPE] = { 2, 0, 0 },  /* str 16 */
        [0xdb - FIRST_TYPE] = { 4, 0, 0 },  /* str 32 */
        [0xdc - FIRST_TYPE] = { 2, 0, 1 },  /* array 16 */
        [0xdd - FIRST_TYPE] = { 4, 0, 1 },  /* array 32 */
        [0xde - FIRST_TYPE] = { 2, 0, 2 },  /* map 16 */
        [0xdf - FIRST_TYPE] = { 4, 0, 2 },  /* map 32 */
    };

    if (in->at == in->end)
        return false;
    unsigned type = *in->at++;
    struct msgpack_layout layout = { 0 };
    uint64_t length = 0;
    if (type >= 0x80 && type < 0xa0) {
        layout.values = type < 0x90 ? 2 : 1;
        length = type & 0x0f;
    } else if (type >= 0xa0 && type < 0xc0) {
        length = type & 0x1f;
    } else if (type >= FIRST_TYPE && type < 0xe0) {
        layout = layouts[type - FIRST_TYPE];
    }
    if (layout.width > in->end - in->at)
        return false;
    for (unsigned i = 0; i < layout.width; i++)
        length = length << 8 | *in->at++;
    uint64_t skipped = layout.fixed + (layout.values ? 0 : length);
    if (skipped > (uint64_t)(in->end - in->at))
        return false;
    *out = (struct offcut_pack_head){ type, length * layout.values, { (const char *)in->at, skipped } };
    in->at += skipped;
    return true;
}

static inline bool offcut_pack_skip(struct offcut_pack_reader *in, uint64_t pending)
{
    struct offcut_pack_reader rest = *in;
    for (struct offcut_pack_head head; pending > 0; pending += head.values - 1)
        if (pending > (uint64_t)(rest.end - rest.at) || !offcut_pack_take(&rest, &head))
            return false;
    *in = rest;
    return true;
}

#endif
