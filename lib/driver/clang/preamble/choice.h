/* Which preamble a front end uses, and when one is worth writing. */
#ifndef OFFCUT_DRIVER_CLANG_PREAMBLE_CHOICE_H
#define OFFCUT_DRIVER_CLANG_PREAMBLE_CHOICE_H

#include "driver/clang/preamble/catalog.h"

/* Finds one or writes one; NULL if there is none to use. */
struct offcut_preamble *offcut_preamble_choose(struct offcut_front_end *front_end);

/* After a compile: counts the demand for preambles that would have saved it more. `used` may be NULL. */
void offcut_preamble_note_demand(const struct offcut_front_end *front_end, const struct offcut_preamble *used,
                                 const struct offcut_inclusions *inclusions);

#endif
