/* Puts the real fat binary into a host object that was compiled against a placeholder. */
#ifndef OFFCUT_FORMAT_ELF_OBJECT_H
#define OFFCUT_FORMAT_ELF_OBJECT_H

#include "base/buf.h"

/* Appends to *out the x86-64 or AArch64 relocatable `object`, with `contents` where `section` holds
 * `placeholder`: the bytes that the compiler writes when it is given `contents`. Whatever cannot be shown to
 * be safe fails with OFFCUT_EUNSUPPORTED; an object without the section is such a case. */
bool offcut_object_fill(struct offcut_span object, const char *section, struct offcut_span placeholder,
                        struct offcut_span contents, struct offcut_buf *out, struct offcut_error *err);
/* The same for the whole of a section, which one local symbol may span: the form in which
 * clang-linker-wrapper writes it. */
bool offcut_object_refill(struct offcut_span object, const char *section, struct offcut_span contents,
                          struct offcut_buf *out, struct offcut_error *err);

#endif
