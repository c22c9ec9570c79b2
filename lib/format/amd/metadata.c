#include "format/amd/metadata.h"

#include "base/buf.h"
#include "format/amd/msgpack_reader.h"

#include <stdlib.h>

static bool read_version(struct offcut_span pair, uint64_t out[2])
{
    struct offcut_pack_reader in = offcut_pack_open(pair);
    struct offcut_pack_head head;
    for (size_t i = 0; i < 2; i++)
        if (!offcut_pack_take(&in, &head) || !offcut_pack_number(&head, &out[i]))
            return false;
    return true;
}

/* Walks the whole map without building it. That must come before msgpack-c, which allocates for whatever
 * count an array or a map declares. */
static bool summarise(struct offcut_span bytes, struct offcut_note *note)
{
    struct offcut_pack_reader in = offcut_pack_open(bytes);
    struct offcut_pack_head map, key, value;
    if (!offcut_pack_take(&in, &map) || !offcut_pack_is_map(map.type))
        return false;
    bool has_kernels = false;
    for (uint64_t left = map.values; left > 0; left -= 2) {
        if (!offcut_pack_take(&in, &key) || !offcut_pack_is_string(key.type) ||
            !offcut_pack_take(&in, &value))
            return false;
        const char *start = (const char *)in.at;
        if (!offcut_pack_skip(&in, value.values))
            return false;
        struct offcut_span contents = offcut_span_between(start, (const char *)in.at);
        if (offcut_span_is(key.text, OFFCUT_METADATA_KERNELS)) {
            if (!offcut_pack_is_array(value.type))
                return false;
            note->kernel_count = has_kernels ? note->kernel_count : value.values;
            note->kernels = has_kernels ? note->kernels : contents;
            has_kernels = true;
        } else if (offcut_span_is(key.text, "amdhsa.target") && offcut_pack_is_string(value.type)) {
            note->target = value.text;
        } else if (offcut_span_is(key.text, "amdhsa.version")) {
            note->has_version = value.values == 2 && read_version(contents, note->version);
        } else if (offcut_span_is(key.text, "amdhsa.printf")) {
            note->has_printf = true;
        }
    }
    return true;
}

static bool unpack(struct offcut_span bytes, msgpack_zone *zone, struct offcut_note *note)
{
    return summarise(bytes, note) &&
           (!zone || msgpack_unpack(bytes.data, bytes.size, NULL, zone, &note->map) > 0);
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
            .kernels = offcut_span_of(""),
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

static bool read_notes(const struct offcut_elf *elf, struct offcut_notes *out, struct offcut_error *err)
{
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

bool offcut_notes_read(const struct offcut_elf *elf, struct offcut_notes *out, struct offcut_error *err)
{
    *out = (struct offcut_notes){ .zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE) };
    return out->zone ? read_notes(elf, out, err) : offcut_fail_memory(err);
}

bool offcut_notes_skim(const struct offcut_elf *elf, struct offcut_notes *out, struct offcut_error *err)
{
    *out = (struct offcut_notes){ 0 };
    return read_notes(elf, out, err);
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

const msgpack_object *offcut_metadata_field(const msgpack_object *map, const char *key)
{
    for (size_t i = 0; map->type == MSGPACK_OBJECT_MAP && i < map->via.map.size; i++)
        if (offcut_span_is(offcut_metadata_text(&map->via.map.ptr[i].key), key))
            return &map->via.map.ptr[i].val;
    return NULL;
}

const msgpack_object *offcut_metadata_get(const struct offcut_note *note, const char *key)
{
    return note->is_metadata ? offcut_metadata_field(&note->map, key) : NULL;
}
