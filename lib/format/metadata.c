#include "format/metadata.h"

#include "base/buf.h"

#include <stdlib.h>

enum { FIRST_TYPE = 0xc0 };

/* What follows the MessagePack type bytes 0xc0 to 0xdf: a big-endian length of `width` bytes and `fixed`
 * more bytes; then as many bytes as the length says or, where `values` is set, that many values per unit. */
static const struct layout {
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

/* msgpack-c allocates for whatever count an array or a map declares, so check first that all values are
 * there. */
static bool is_complete(struct offcut_span bytes)
{
    const unsigned char *at = (const unsigned char *)bytes.data, *end = at + bytes.size;
    for (uint64_t pending = 1; pending > 0; pending--) {
        if (pending > (uint64_t)(end - at))
            return false;
        unsigned type = *at++;
        struct layout layout = { 0 };
        uint64_t length = 0;
        if (type >= 0x80 && type < 0xa0) {
            layout.values = type < 0x90 ? 2 : 1;
            length = type & 0x0f;
        } else if (type >= 0xa0 && type < 0xc0) {
            length = type & 0x1f;
        } else if (type >= FIRST_TYPE && type < 0xe0) {
            layout = layouts[type - FIRST_TYPE];
        }
        if (layout.width > end - at)
            return false;
        for (unsigned i = 0; i < layout.width; i++)
            length = length << 8 | *at++;
        uint64_t skipped = layout.fixed + (layout.values ? 0 : length);
        if (skipped > (uint64_t)(end - at))
            return false;
        at += skipped;
        pending += length * layout.values;
    }
    return true;
}

static bool unpack(struct offcut_span bytes, msgpack_zone *zone, struct offcut_note *note)
{
    if (!is_complete(bytes) || msgpack_unpack(bytes.data, bytes.size, NULL, zone, &note->map) <= 0 ||
        note->map.type != MSGPACK_OBJECT_MAP)
        return false;
    for (size_t i = 0; i < note->map.via.map.size; i++) {
        const msgpack_object_kv *pair = &note->map.via.map.ptr[i];
        bool is_kernels = offcut_span_is(offcut_metadata_text(&pair->key), OFFCUT_METADATA_KERNELS);
        if (pair->key.type != MSGPACK_OBJECT_STR || (is_kernels && pair->val.type != MSGPACK_OBJECT_ARRAY))
            return false;
    }
    return true;
}

static bool read_section(const struct offcut_elf *elf, size_t index, struct offcut_notes *notes,
                         struct offcut_error *err)
{
    struct offcut_span bytes = elf->sections[index].bytes;
    Elf_Data *data = offcut_elf_data(elf, index);
    for (size_t at = 0, next; at < bytes.size; at = next) {
        GElf_Nhdr header;
        size_t name_at, value_at;
        next = gelf_getnote(data, at, &header, &name_at, &value_at);
        if (next <= at || next > bytes.size)
            return offcut_fail(err, OFFCUT_EFORMAT,
                               "the code object is damaged: a note runs past its section");
        struct offcut_span name = { bytes.data + name_at, header.n_namesz };
        struct offcut_span owner = { OFFCUT_METADATA_OWNER, sizeof OFFCUT_METADATA_OWNER };
        struct offcut_note note = {
            .section = index,
            .bytes = { bytes.data + at, next - at },
            .is_metadata = header.n_type == OFFCUT_METADATA_TYPE && offcut_span_equal(name, owner),
        };
        struct offcut_span value = { bytes.data + value_at, header.n_descsz };
        if (note.is_metadata && !unpack(value, notes->zone, &note))
            return offcut_fail(err, OFFCUT_EFORMAT,
                               "the code object is damaged: its metadata cannot be read");
        struct offcut_note *items =
            offcut_grow(notes->items, &notes->capacity, notes->count + 1, sizeof note);
        if (!items)
            return offcut_fail_memory(err);
        notes->items = items;
        items[notes->count++] = note;
        notes->metadata_count += note.is_metadata;
    }
    return true;
}

bool offcut_notes_read(const struct offcut_elf *elf, struct offcut_notes *out, struct offcut_error *err)
{
    *out = (struct offcut_notes){ .zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE) };
    if (!out->zone)
        return offcut_fail_memory(err);
    size_t total = 0; /* Sections that overlap could otherwise multiply the work. */
    for (size_t i = 0; i < elf->section_count; i++) {
        if (elf->sections[i].header.sh_type != SHT_NOTE)
            continue;
        total += elf->sections[i].bytes.size;
        if (total > elf->bytes.size)
            return offcut_fail(err, OFFCUT_EFORMAT, "the code object is damaged: its note sections overlap");
        if (!read_section(elf, i, out, err))
            return false;
    }
    return true;
}

void offcut_notes_free(struct offcut_notes *notes)
{
    free(notes->items);
    if (notes->zone)
        msgpack_zone_free(notes->zone);
    *notes = (struct offcut_notes){ 0 };
}

struct offcut_span offcut_metadata_text(const msgpack_object *value)
{
    if (!value || value->type != MSGPACK_OBJECT_STR || value->via.str.size == 0)
        return offcut_span_of("");
    return (struct offcut_span){ value->via.str.ptr, value->via.str.size };
}

const msgpack_object *offcut_metadata_get(const struct offcut_note *note, const char *key)
{
    for (size_t i = 0; note->is_metadata && i < note->map.via.map.size; i++)
        if (offcut_span_is(offcut_metadata_text(&note->map.via.map.ptr[i].key), key))
            return &note->map.via.map.ptr[i].val;
    return NULL;
}

size_t offcut_metadata_kernel_count(const struct offcut_note *note)
{
    const msgpack_object *kernels = offcut_metadata_get(note, OFFCUT_METADATA_KERNELS);
    return kernels ? kernels->via.array.size : 0;
}
