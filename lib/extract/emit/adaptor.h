/* What differs between the languages that kernels are written in. No other code tests a target's name. */
#ifndef OFFCUT_EXTRACT_EMIT_ADAPTOR_H
#define OFFCUT_EXTRACT_EMIT_ADAPTOR_H

#include "base/error.h"

struct offcut_adaptor {
    const char *name, *extension;
    unsigned bit; /* OFFCUT_RT_OPENCL and so on; 0 for the host */
    /* Names the function that finds its compiled code; NULL if the source is embedded. */
    const char *find_macro;
    const char *prelude;           /* what its module starts with */
    const char *kernel, *function; /* what stands before the type of each */
    const char *memory;            /* the address space of arrays */
    const char *ids[3], *sizes[3]; /* of the grid, x first */
    const char *math_prefix;       /* of the functions of <math.h> */
    bool overloads;                /* sqrt() is also for floats, and abs() for longs */
    const char *infinity, *nan;
    const char *double_macro; /* is defined if the device has doubles; NULL if all do */
};

enum { OFFCUT_ADAPTOR_COUNT = 3 };
extern const struct offcut_adaptor offcut_adaptors[OFFCUT_ADAPTOR_COUNT], offcut_host_adaptor;

/* Reads names separated by commas, semicolons or spaces, in any letter case. "host" is one, and has no bit.
 */
bool offcut_adaptors_parse(const char *list, unsigned *bits, struct offcut_error *err);

#endif
