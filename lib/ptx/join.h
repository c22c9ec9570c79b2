/* Joins the PTX of a module's parts into the module that one compile would have written. */
#ifndef OFFCUT_PTX_JOIN_H
#define OFFCUT_PTX_JOIN_H

#include "ptx/parts.h"

/* Appends the module to *out. Malformed input is OFFCUT_EFORMAT. Parts that disagree are OFFCUT_EUNSUPPORTED,
 * as is full debug information. */
bool offcut_ptx_join(const struct offcut_ptx_join *join, struct offcut_buf *out, struct offcut_error *err);

#endif
