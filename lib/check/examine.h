/* The first step: reads device code into the check, and reports all that is wrong with each piece by itself.
 */
#ifndef OFFCUT_CHECK_EXAMINE_H
#define OFFCUT_CHECK_EXAMINE_H

#include "check/check.h"

/* A file that offcut_inventory_scan() reads; or a folder or a wheel, of which all such files with device code
 * count. Whoever calls this function or the next links offcut_wheels. */
void offcut_examine_path(struct offcut_check *check, const char *path);
/* The NULL-terminated paths are parts of one whole, as a folder's files are: only one needs device code. */
void offcut_examine_together(struct offcut_check *check, char *const paths[]);
/* A file's contents. With `is_optional`, they are passed over if they hold no device code. */
void offcut_examine_bytes(struct offcut_check *check, const char *path, struct offcut_span bytes,
                          bool is_optional);

#endif
