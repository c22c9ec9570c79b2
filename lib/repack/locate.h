/* Finds the containers of a file, and what points to them. */
#ifndef OFFCUT_REPACK_LOCATE_H
#define OFFCUT_REPACK_LOCATE_H

#include "repack/input_file.h"

/* Whether the bytes start like a container, bare code or an ELF file. */
bool offcut_input_file_detect(struct offcut_span bytes);
/* Finds the containers in such bytes, which it borrows. Each may unpack to `limit` bytes, and all together to
 * *allowance, which is counted down. Free *out after a failure too. */
bool offcut_input_file_read(struct offcut_span bytes, uint64_t limit, uint64_t *allowance,
                            struct offcut_input_file *out, struct offcut_error *err);

#endif
