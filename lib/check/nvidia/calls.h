/* What the instructions of a cubin's kernels are compared by. */
#ifndef OFFCUT_CHECK_NVIDIA_CALLS_H
#define OFFCUT_CHECK_NVIDIA_CALLS_H

#include "base/map.h"
#include "check/calls.h"
#include "format/elf/elf.h"

/* Adds a function for each section, in their order, and closes *calls. `sections` gives each name's index. */
void offcut_nv_trace_calls(const struct offcut_elf *elf, struct offcut_symbols symbols,
                           const struct offcut_map *sections, struct offcut_calls *calls);
/* A hash of the places in constant banks that the assembler may have written into instructions. */
uint64_t offcut_nv_data_layout(const struct offcut_elf *elf, struct offcut_symbols symbols);

#endif
