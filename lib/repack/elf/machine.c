#include "repack/elf/machine.h"

/* A distance counts from the next instruction, which comes after it and an operand of up to 4 bytes. */
static uint64_t x86_bias(uint32_t relocation)
{
    return relocation == R_X86_64_64 || relocation == R_X86_64_32 || relocation == R_X86_64_32S ? 0 : 4;
}

static uint64_t no_bias(uint32_t relocation)
{
    (void)relocation;
    return 0;
}

/* Linux for AArch64 is built with pages of 4, 16 or 64 KiB. */
static const struct offcut_machine machines[] = {
    { EM_X86_64, 4096, R_X86_64_64, R_X86_64_RELATIVE, x86_bias, offcut_x86_search_code },
    { EM_AARCH64, 65536, R_AARCH64_ABS64, R_AARCH64_RELATIVE, no_bias, offcut_aarch64_search_code },
};

const struct offcut_machine *offcut_machine_of(const struct offcut_elf *elf)
{
    for (size_t i = 0; i < OFFCUT_COUNT(machines); i++)
        if (machines[i].number == elf->header.e_machine)
            return &machines[i];
    return NULL;
}
