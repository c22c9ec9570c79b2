/* A linked file whose HIP device code rocm-kpack has moved into archives. Each wrapper has the magic "HIPK",
 * and points to the section .rocm_kpack_ref, a MessagePack map whose "kpack_search_paths" lists the archives.
 * The section .hip_fatbin keeps its size. It is left with no contents, or if it is small with ones that
 * nothing loads. */
#ifndef OFFCUT_FORMAT_KPACK_H
#define OFFCUT_FORMAT_KPACK_H

#include "format/elf/elf.h"

#define OFFCUT_KPACK_ARCHIVE_MAGIC "KPAK"
#define OFFCUT_KPACK_EMPTIED_SECTION ".hip_fatbin"

struct offcut_kpack {
    size_t count;               /* of the fat binaries that were moved; 0 in any other file */
    size_t size;                /* that they had; 0 if unknown */
    struct offcut_span archive; /* the first place where the runtime looks; empty if unknown */
};

/* Borrows the file's bytes. */
struct offcut_kpack offcut_kpack_read(const struct offcut_elf *elf);

#endif
