/* The padding that aligns loops in AMD code. */
#ifndef OFFCUT_CHECK_AMD_PADDING_H
#define OFFCUT_CHECK_AMD_PADDING_H

#include "base/buf.h"

/* Takes the padding out of a copy of the function at `address`, and shortens the branches across it. */
void offcut_amd_remove_padding(struct offcut_buf *code, uint64_t address, unsigned generation);

#endif
