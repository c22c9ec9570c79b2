/* The 24-byte records through which the HIP and CUDA runtimes find the fat binaries of a linked file: a u32
 * magic, a u32 version and two pointers, of which the first leads to the container. */
#ifndef OFFCUT_FORMAT_ELF_WRAPPERS_H
#define OFFCUT_FORMAT_ELF_WRAPPERS_H

#include "format/elf/elf.h"

enum { OFFCUT_WRAPPER_POINTER_AT = 8 };

enum offcut_wrapper_kind {
    OFFCUT_WRAPPER_NONE, /* or of a magic or version that the stock runtimes refuse */
    OFFCUT_WRAPPER_PLAIN,
    OFFCUT_WRAPPER_DEVICE_LINK, /* its second pointer gives the driver the link's inputs */
};

bool offcut_wrappers_are_in(const struct offcut_section *section);
/* Reads the record's first 8 bytes. */
enum offcut_wrapper_kind offcut_wrapper_kind(const char *record);

/* Those of one file. Zero-initialise to start. */
struct offcut_wrappers {
    struct offcut_wrapper *items;
    size_t count, capacity;
    size_t unmet; /* how many lead to no container that was claimed */
};

/* Free *out after a failure too. In an object they are only counted. */
bool offcut_wrappers_read(const struct offcut_elf *elf, struct offcut_wrappers *out,
                          struct offcut_error *err);
/* Notes that a container starts at the address, and gives the kind of wrapper that points to it. */
enum offcut_wrapper_kind offcut_wrappers_claim(struct offcut_wrappers *wrappers, uint64_t address);
void offcut_wrappers_free(struct offcut_wrappers *wrappers);

#endif
