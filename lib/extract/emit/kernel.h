/* Writes a nest as a kernel, in the part of C that OpenCL C and C++ share. */
#ifndef OFFCUT_EXTRACT_EMIT_KERNEL_H
#define OFFCUT_EXTRACT_EMIT_KERNEL_H

#include "extract/analysis/analysis.h"
#include "extract/emit/adaptor.h"

struct offcut_emitter {
    struct offcut_buf *out;
    const struct offcut_adaptor *adaptor;
    const struct offcut_analysis *analysis;
    const char *name; /* of the kernel, and the start of its structs' and functions' names */
    unsigned indent, depth;
};

/* The kernel, after the structs and functions that it uses. For the host, it is the function NAME_host that
 * offcut_rt_kernel points to. */
void offcut_emit_kernel(struct offcut_emitter *e);

/* printf with these conversions only: %s, %u, %d for a long, %V for a variable's name, %T for a type, %D for
 * the declaration of a variable, %E for an expression, and %K for the kernel's name. A line is indented. */
void offcut_emit(struct offcut_emitter *e, const char *fmt, ...);
/* The value of a loop's counter in the iteration that the expression `iteration` gives. */
void offcut_emit_counter(struct offcut_emitter *e, const struct offcut_counted *loop, const char *iteration);
/* Adds the name's ASCII letters, digits and underscores. */
void offcut_add_identifier(struct offcut_buf *out, const char *name);

#endif
