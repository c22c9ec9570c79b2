/* The records of a cubin's .nv.info and .nv.compat sections: a u8 format, a u8 attribute and a u16, which is
 * the value or, in format 4, the size of the data that follows. */
#ifndef OFFCUT_FORMAT_NVIDIA_INFO_H
#define OFFCUT_FORMAT_NVIDIA_INFO_H

#include "base/bytes.h"

struct offcut_nvinfo {
    unsigned attribute, value;
    struct offcut_span data;
};

/* Takes a record off the front of *rest. False at the end, and at one that is cut short, which it leaves. */
static inline bool offcut_nvinfo_take(struct offcut_span *rest, struct offcut_nvinfo *out)
{
    enum { HEADER = 4, WITH_DATA = 4 };
    if (rest->size < HEADER)
        return false;
    unsigned value = (unsigned)offcut_load_le(rest->data + 2, 2);
    size_t size = rest->data[0] == WITH_DATA ? value : 0;
    if (size > rest->size - HEADER)
        return false;
    *out = (struct offcut_nvinfo){ (unsigned char)rest->data[1], value, { rest->data + HEADER, size } };
    *rest = (struct offcut_span){ rest->data + HEADER + size, rest->size - HEADER - size };
    return true;
}

/* The data's u32 at an index; 0 past its end. */
static inline uint32_t offcut_nvinfo_word(const struct offcut_nvinfo *record, size_t index)
{
    return index < record->data.size / 4 ? (uint32_t)offcut_load_le(record->data.data + index * 4, 4) : 0;
}

#endif
