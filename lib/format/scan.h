/* Reads a file into an inventory. */
#ifndef OFFCUT_FORMAT_SCAN_H
#define OFFCUT_FORMAT_SCAN_H

#include "format/inventory.h"

/* A container that cannot be read is recorded with its error, and the rest are still read. Fails only if
 * the file as a whole cannot be; a packed file is then an omission too. Free *out after a failure too. */
bool offcut_inventory_scan(struct offcut_span file, const struct offcut_inventory_options *options,
                           struct offcut_inventory *out, struct offcut_error *err);
/* The same with no option but the limit. */
bool offcut_inventory_read(struct offcut_span file, uint64_t limit, struct offcut_inventory *out,
                           struct offcut_error *err);
/* Adds a file of any kind, such as one in a wheel, as a member. What is wrong with it is recorded, as for a
 * member of a static archive. If it is such an archive, its own members are called NAME(MEMBER). */
bool offcut_inventory_add_file(const char *name, struct offcut_span file,
                               const struct offcut_inventory_options *options,
                               struct offcut_inventory *inventory, struct offcut_error *err);
/* Opens a member of the thin archive whose path is `archive`. */
bool offcut_inventory_open_member(const char *archive, const char *name, struct offcut_view *out,
                                  struct offcut_error *err);

#endif
