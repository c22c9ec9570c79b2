/* Forms of a symbol's name. */
#ifndef OFFCUT_CHECK_NAMES_H
#define OFFCUT_CHECK_NAMES_H

#include "base/buf.h"
#include "base/strv.h"

/* Appends a mangled name without what compilers add to tell one source file's static kernels from another's.
 * That changes with the file's path, the command line or chance. */
void offcut_name_stable(const char *mangled, struct offcut_buf *out);
/* Appends that form of each name. */
void offcut_names_stable(const struct offcut_strv *names, struct offcut_strv *out);
/* "ns::f<int>" for "void ns::f<int>(int*)". */
struct offcut_span offcut_name_short(const char *demangled);
/* "ns::f" for "ns::f<int>". */
struct offcut_span offcut_name_template(struct offcut_span name);

/* Whether a pattern, in which * and ? stand for any text and any byte, matches the whole text. */
bool offcut_name_matches(const char *pattern, struct offcut_span text);

#define OFFCUT_CUID_PREFIX "__hip_cuid_"

/* The first ID of a unit (unit_id.h) in a symbol's name; empty if there is none. */
struct offcut_span offcut_unit_id_in(struct offcut_span name);
/* clang's ID with the word before it, as in ".static.1f2e"; empty, at the name's end, if there is none. */
struct offcut_span offcut_unit_id_clang_mark(struct offcut_span name);

#endif
