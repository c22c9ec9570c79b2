/* What a host object, library or program registers with the HIP or CUDA runtime when it starts. The runtime
 * looks a device name up in the unit's fat binary, and the program refers to it by a host symbol's address.
 */
#ifndef OFFCUT_FORMAT_ELF_REGISTRATION_H
#define OFFCUT_FORMAT_ELF_REGISTRATION_H

#include "format/elf/index.h"

/* The texts lie in the file. */
struct offcut_registration {
    const char *kind; /* "kernel", "variable", "managed variable", "texture" or "surface" */
    struct offcut_span name;
    const char *host; /* NULL if it has no symbol, as in a stripped file */
    uint64_t size;    /* of a variable; 0 if it is not known */
};

/* Zero-initialise to start, and free `items`. */
struct offcut_registrations {
    struct offcut_registration *items;
    size_t count, capacity;
    bool is_complete; /* the file registers nothing else */
};

/* Whether the file has a section that only code which registers something has. */
bool offcut_registrations_are_in(const struct offcut_elf *elf);
/* Fails only when memory runs out. */
bool offcut_registrations_read(const struct offcut_elf_index *index, struct offcut_registrations *out,
                               struct offcut_error *err);

#endif
