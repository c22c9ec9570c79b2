/* Archives, packages and compressed files. Offcut does not open them, so it must say that it did not. */
#ifndef OFFCUT_FORMAT_PACKED_H
#define OFFCUT_FORMAT_PACKED_H

#include "base/bytes.h"

/* What the bytes are, such as "a zip archive", if they may have device code packed inside; else NULL. That
 * leaves out static archives, which are read, and a compressed file whose contents are of no kind that can
 * hold device code. `path` may be NULL. */
const char *offcut_packed_format(struct offcut_span bytes, const char *path);

#endif
