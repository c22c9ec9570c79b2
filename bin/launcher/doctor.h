/* offcut --doctor. */
#ifndef OFFCUT_BIN_DOCTOR_H
#define OFFCUT_BIN_DOCTOR_H

#include "cache/store.h"
#include "config/settings.h"

/* Tries the compilers in `names`, or without any those that can be found. Returns an exit status: success if
 * at least one can be split. */
int doctor(const struct offcut_settings *settings, const struct offcut_store *store, char *const names[],
           bool as_json);

#endif
