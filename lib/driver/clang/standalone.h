/* The launcher's compile and link steps on their own, for build systems that run them themselves. */
#ifndef OFFCUT_DRIVER_CLANG_STANDALONE_H
#define OFFCUT_DRIVER_CLANG_STANDALONE_H

#include "base/buf.h"
#include "base/strv.h"

/* Compiles a part as `compiler`, a HIP compiler with its options and one architecture, would compile a source
 * file's device code. Appends the compiler's messages to *log. */
bool offcut_part_compile(const struct offcut_strv *compiler, const char *part, const char *output,
                         struct offcut_buf *log, struct offcut_error *err);

/* Links compiled AMD parts into a code object with one metadata note. With `linker` NULL, finds ld.lld. */
bool offcut_parts_join(const struct offcut_strv *parts, const char *linker, const char *output,
                       struct offcut_error *err);

#endif
