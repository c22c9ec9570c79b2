/* The AArch64 instructions that make addresses and constants, or pass control on. Of any other, only the
 * registers that it may write are told. */
#ifndef OFFCUT_FORMAT_ELF_AARCH64_H
#define OFFCUT_FORMAT_ELF_AARCH64_H

#include "base/bytes.h"

/* Register 31 is the stack pointer or zero. The page is that of adrp, whatever size the kernel's has. */
enum { OFFCUT_AARCH64_WORD = 4, OFFCUT_AARCH64_REGISTERS = 32, OFFCUT_AARCH64_PAGE = 4096 };

enum offcut_aarch64_operation {
    OFFCUT_AARCH64_OTHER,
    OFFCUT_AARCH64_ADRP,    /* to = value, the address of a page */
    OFFCUT_AARCH64_ADR,     /* to = value, an address */
    OFFCUT_AARCH64_SET,     /* to = value, a number */
    OFFCUT_AARCH64_INSERT,  /* the bits of `to` in `mask` = value */
    OFFCUT_AARCH64_COPY,    /* to = from */
    OFFCUT_AARCH64_ADD,     /* to = from + value */
    OFFCUT_AARCH64_ACCESS,  /* loads or stores at from + value */
    OFFCUT_AARCH64_LITERAL, /* loads from the address in value */
    OFFCUT_AARCH64_BRANCH,  /* may go on at value */
    OFFCUT_AARCH64_JUMP,    /* to value; or if `is_indirect` to `from`, as a return does */
    OFFCUT_AARCH64_CALL,    /* likewise */
    OFFCUT_AARCH64_TRAP,
};

struct offcut_aarch64_instruction {
    enum offcut_aarch64_operation operation;
    unsigned to, from;
    uint64_t value, mask;
    bool is_wide; /* it works on 64 bits of `to`; a narrow result has zeros in its upper half */
    bool is_indirect;
    bool may_store;   /* at an address that counts from `from` */
    uint32_t written; /* a bit for each register that may change, also in the function that is called */
};

/* Decodes the OFFCUT_AARCH64_WORD bytes at `code`, which are loaded at `address`. */
struct offcut_aarch64_instruction offcut_aarch64_decode(const char *code, uint64_t address);

#endif
