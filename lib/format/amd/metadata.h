/* The ELF notes of an AMD code object, and the MessagePack map in its NT_AMDGPU_METADATA notes. */
#ifndef OFFCUT_FORMAT_AMD_METADATA_H
#define OFFCUT_FORMAT_AMD_METADATA_H

#include "format/elf/elf.h"

#include <msgpack.h>

#define OFFCUT_METADATA_OWNER "AMDGPU"
#define OFFCUT_METADATA_KERNELS "amdhsa.kernels"
enum { OFFCUT_METADATA_TYPE = 32 };

struct offcut_note {
    size_t section;
    struct offcut_span bytes; /* header and padding included */
    bool is_metadata;
    msgpack_object map; /* for metadata: its keys are strings, and its kernels, if any, an array */
    size_t kernel_count;
    struct offcut_span kernels; /* their values, one after another and well-formed */
    struct offcut_span target;  /* amdhsa.target, or empty */
    bool has_version, has_printf;
    uint64_t version[2];
};

/* Every note of every note section, in order. Strings point into the ELF file. */
struct offcut_notes {
    struct offcut_note *items;
    size_t count, capacity, metadata_count;
    msgpack_zone *zone;
};

/* Free *out after a failure too. */
bool offcut_notes_read(const struct offcut_elf *elf, struct offcut_notes *out, struct offcut_error *err);
/* The same, but much quicker, for it leaves every `map` nil. */
bool offcut_notes_skim(const struct offcut_elf *elf, struct offcut_notes *out, struct offcut_error *err);
void offcut_notes_free(struct offcut_notes *notes);

/* The text of a MessagePack string; empty for NULL and for other types. */
struct offcut_span offcut_metadata_text(const msgpack_object *value);
/* The value of a key; NULL if there is none, or if `map` is no map. */
const msgpack_object *offcut_metadata_field(const msgpack_object *map, const char *key);
/* The value of a top-level key; NULL if there is none, or if the note is not metadata. */
const msgpack_object *offcut_metadata_get(const struct offcut_note *note, const char *key);

#endif
