/* clang's CUID, which it makes from the source's path and all its arguments. Outside relocatable code, only a
 * few names of symbols end in a hash of it. So such code is compiled with a blank CUID, is cached like that,
 * and gets the real names last. */
#ifndef OFFCUT_DRIVER_CLANG_UNIT_ID_H
#define OFFCUT_DRIVER_CLANG_UNIT_ID_H

#include "base/buf.h"

#define OFFCUT_CUID_OPTION "-cuid="
#define OFFCUT_BLANK_CUID "offcut1182"

/* Gives an object or a code object that was compiled with the blank the names that `cuid` would have given
 * it. */
bool offcut_unit_id_fill(struct offcut_buf *file, const char *cuid, struct offcut_error *err);

#endif
