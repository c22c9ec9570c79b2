/* Kernels' names, shortened so that what tells each from the others shows. */
#ifndef OFFCUT_CHECK_RENDER_SHORT_NAMES_H
#define OFFCUT_CHECK_RENDER_SHORT_NAMES_H

#include "base/strv.h"

/* Appends a short form of each demangled name to the empty *out. Names that differ get forms that differ. A
 * form has about `width` bytes at most, or up to three times as many if it takes those to tell it apart. */
void offcut_names_shorten(const char *const *names, size_t count, size_t width, struct offcut_strv *out);

#endif
