/* What repack knows of one file, or of one member of an archive: where its containers lie, and what points to
 * them. */
#ifndef OFFCUT_REPACK_INPUT_FILE_H
#define OFFCUT_REPACK_INPUT_FILE_H

#include "format/elf/elf.h"
#include "repack/container/container.h"
#include "repack/elf/movable.h"

/* A file may unpack to this many times its size, on top of the limit for one container. */
enum { OFFCUT_MAX_RATIO = 1024 };

/* Why a container keeps its place and its bytes. */
enum offcut_hold {
    OFFCUT_HOLD_NONE,
    OFFCUT_HOLD_NO_WRAPPER,
    OFFCUT_HOLD_REFERENCED, /* something other than a wrapper refers to it */
    OFFCUT_HOLD_UNKNOWN,    /* the bytes are in no known format */
};

/* A container, and what becomes of it. */
struct offcut_slot {
    size_t offset, new_offset; /* in its site */
    struct offcut_span bytes;
    uint64_t weight; /* about what it unpacks to */
    enum offcut_hold hold;
    struct offcut_repacked repacked;
    size_t new_size;
    const struct offcut_slot *origin; /* in a file that is read back: what this was made from */
};

/* A run of containers: a section, or a whole file. */
struct offcut_site {
    size_t section;
    struct offcut_span bytes;
    bool needs_wrappers;       /* otherwise its readers walk it from the start */
    struct offcut_slot *slots; /* in order */
    size_t count, capacity;
    bool first_is_referenced; /* by more than a wrapper */
    bool end_is_referenced;   /* or the start of the next section, if that lies at the same address */
    bool changed;
};

/* A 64-bit field that gives a wrapper its pointer: the wrapper's own, or a relocation's addend. */
struct offcut_wrapper_pointer {
    size_t section, at;
    size_t site;
    uint64_t offset; /* of the target, in the site */
    bool symbolic;   /* the field counts from a symbol at `base`, and is otherwise an address */
    bool from_section_symbol;
    uint64_t base;
};

struct offcut_input_file {
    struct offcut_span bytes;
    struct offcut_span member; /* its name in an archive, or empty */
    bool is_host;              /* an object, executable or library, so that `elf` is open */
    struct offcut_elf elf;
    struct offcut_site *sites;
    size_t site_count;
    struct offcut_wrapper_pointer *links;
    size_t link_count, link_capacity;
    struct offcut_movable movable; /* in a linked file */
    /* The sections of -fgpu-rdc, which together stand for one bundle. */
    size_t *bundled_sections;
    struct offcut_choice *bundled_choices;
    size_t bundled_count;
    bool changed;
};

void offcut_input_file_free(struct offcut_input_file *file);

/* Whether it is one in which compilers put containers for wrappers to point to. */
bool offcut_section_is_wrapped(const struct offcut_section *section);
/* The last slot that starts at or before the offset, or NULL. */
struct offcut_slot *offcut_site_slot_at(const struct offcut_site *site, uint64_t offset);
/* The index of the site that is this section, or file->site_count. */
size_t offcut_input_file_site_of(const struct offcut_input_file *file, size_t section);
/* What symbols and pointers add to an offset in the site: its address, or 0 in an object. */
uint64_t offcut_site_base(const struct offcut_input_file *file, size_t site);

#endif
