/* Writes a preamble, if it can be shown to make no difference. */
#ifndef OFFCUT_DRIVER_CLANG_PREAMBLE_WRITE_H
#define OFFCUT_DRIVER_CLANG_PREAMBLE_WRITE_H

#include "driver/clang/preamble/catalog.h"

/* Puts it in the cache, or says why not. OFFCUT_EIO is for a cause that may soon be gone. */
struct offcut_preamble *offcut_preamble_write(const struct offcut_front_end *front_end,
                                              const struct offcut_directive *end, struct offcut_error *err);

/* Whether a preamble of these files can go before the headers that are open at `end`. Their first lines have
 * come before it in the source, so it must not include them, or test their include guards. */
bool offcut_preamble_fits(const struct offcut_front_end *front_end, const struct offcut_directive *end,
                          const struct offcut_strv *files, const struct offcut_strv *predefined,
                          struct offcut_error *err);

#endif
