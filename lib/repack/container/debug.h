/* Takes the debug information out of one piece of device code. */
#ifndef OFFCUT_REPACK_CONTAINER_DEBUG_H
#define OFFCUT_REPACK_CONTAINER_DEBUG_H

#include "base/buf.h"
#include "repack/options.h"

/* Does what the options ask. If that changes the code, *code then points into the empty *storage. `target`
 * goes into the name of a saved file. May add OFFCUT_HAS_UNSTRIPPED to *traits. */
bool offcut_debug_strip(struct offcut_span *code, const char *target,
                        const struct offcut_repack_options *options, struct offcut_buf *storage,
                        unsigned *traits, struct offcut_error *err);

#endif
