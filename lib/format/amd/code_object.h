/* What an AMD code object says about itself. */
#ifndef OFFCUT_FORMAT_AMD_CODE_OBJECT_H
#define OFFCUT_FORMAT_AMD_CODE_OBJECT_H

#include "format/kernels.h"
#include "target/arch.h"

struct offcut_code_object {
    unsigned version; /* 3 for code object v3, and so on */
    bool linked;
    struct offcut_arch arch; /* the processor is empty if neither this release nor the metadata names it */
    size_t kernel_count;     /* over all metadata notes */
    size_t size;             /* up to the last byte that a header accounts for */
};

/* Whether the bytes start like an ELF file for an AMD GPU. */
bool offcut_code_object_detect(struct offcut_span bytes);
bool offcut_code_object_read(struct offcut_span bytes, struct offcut_code_object *out,
                             struct offcut_error *err);
/* Appends the kernels that the metadata lists, each with the size of its function, or 0 if it has no symbol.
 */
bool offcut_code_object_kernels(struct offcut_span bytes, struct offcut_kernels *out,
                                struct offcut_error *err);

#endif
