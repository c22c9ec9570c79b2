/* Gives sections of an ELF file new contents, and moves what follows them in the file. Addresses are the
 * caller's business: it edits the headers here in terms of the old file's offsets, and writing maps those. */
#ifndef OFFCUT_REPACK_ELF_EDIT_H
#define OFFCUT_REPACK_ELF_EDIT_H

#include "format/elf/elf.h"
#include "repack/pieces.h"

/* Records are copied between files and structures as they are. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "repack needs a little-endian host");

/* The smallest page of any host, and the alignment of offload bundles. */
enum { OFFCUT_SMALL_PAGE = 4096, OFFCUT_MAX_NEW_SEGMENTS = 32 };

enum offcut_change {
    OFFCUT_CHANGE_NONE,
    OFFCUT_CHANGE_PATCH,   /* `copy` has the same size, and goes to the offset in `header` */
    OFFCUT_CHANGE_REPLACE, /* `contents` does; what follows comes as near as its alignment allows */
    OFFCUT_CHANGE_REFILL,  /* `contents` does; what follows moves by exactly `push` bytes */
    OFFCUT_CHANGE_DROP,    /* the section and its header go; see drop.h */
};

struct offcut_edited_section {
    Elf64_Shdr header;
    enum offcut_change change;
    struct offcut_buf copy;
    struct offcut_pieces contents;
    uint64_t push;
    /* The old place is left empty, and `contents` goes into the added segment; with PATCH, `copy` does. */
    bool relocated;
    bool displaced;  /* it has passed other sections, and its header must do the same; see drop.h */
    uint32_t number; /* its index in the new file */
};

/* Marks the added segment in p_offset. It is stored after offcut_edit_loaded_end(). */
#define OFFCUT_ADDED_SEGMENT UINT64_MAX

struct offcut_edit {
    const struct offcut_elf *elf;
    struct offcut_span file; /* the ELF file, and whatever follows it */
    Elf64_Ehdr header;
    uint64_t page_size; /* see offcut_elf_page_size() */
    struct offcut_edited_section *sections;
    Elf64_Phdr *segments; /* has room for OFFCUT_MAX_NEW_SEGMENTS more than the file's */
    size_t segment_count;
    uint64_t
        cleared_end; /* up to here, the bytes after the program headers that no section claims are zeros */
};

/* Borrows `elf`, which was opened from `file`. Free *out after a failure too. */
bool offcut_edit_begin(const struct offcut_elf *elf, struct offcut_span file, struct offcut_edit *out,
                       struct offcut_error *err);
/* A writable copy of the section's bytes, the same one on every call. NULL when memory runs out. */
char *offcut_edit_patch(struct offcut_edit *edit, size_t section);
/* What the segments after this offset can move by: a multiple of it keeps them all aligned. */
uint64_t offcut_edit_step(const struct offcut_edit *edit, uint64_t offset);
/* The offset after the last byte that a segment shows. */
uint64_t offcut_edit_loaded_end(const struct offcut_edit *edit);
/* Appends the new file to the empty *out, which takes over the new contents and borrows from `file`. */
bool offcut_edit_write(struct offcut_edit *edit, struct offcut_pieces *out, struct offcut_error *err);
void offcut_edit_free(struct offcut_edit *edit);

/* Its alignment, as a power of two. A section that needs more than a page has it from its segment. */
uint64_t offcut_section_step(const Elf64_Shdr *section);
/* A program header, as the file has it. */
Elf64_Phdr offcut_elf_segment(const struct offcut_elf *elf, size_t segment);

/* The largest page with which the file can be loaded, or is meant to be; 1 for device code, which is copied.
 */
uint64_t offcut_elf_page_size(const struct offcut_elf *elf);
/* Whether the first segment reaches into the page in which the second starts. */
bool offcut_loads_share_page(const Elf64_Phdr *first, const Elf64_Phdr *second, uint64_t page_size);

/* An empty range overlaps nothing. */
static inline bool offcut_ranges_overlap(uint64_t a, uint64_t a_size, uint64_t b, uint64_t b_size)
{
    return a_size && b_size && (a <= b ? b - a < a_size : a - b < b_size);
}

#endif
