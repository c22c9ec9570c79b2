/* Compares a file that was written, and read again from nothing, with the one that it was made from. */
#ifndef OFFCUT_REPACK_AUDIT_H
#define OFFCUT_REPACK_AUDIT_H

#include "repack/input_file.h"

/* Checks all but the insides of the containers that were not held. For those, it sets `origin` in the slots
 * of `after`, by the wrappers where there are any. */
bool offcut_audit(const struct offcut_input_file *before, struct offcut_input_file *after,
                  struct offcut_error *err);

#endif
