/* Looks into one container; scan.c finds them. */
#ifndef OFFCUT_FORMAT_CONTENTS_H
#define OFFCUT_FORMAT_CONTENTS_H

#include "format/inventory.h"

struct offcut_file_scan {
    struct offcut_inventory *inventory;
    const struct offcut_inventory_options *options;
    uint64_t allowance; /* of bytes that may still be unpacked */
    bool stopped;       /* the last error is not a container's fault, and ends the scan */
};

/* A copy that lasts as long as the inventory; NULL for an empty text, and when memory runs out. */
const char *offcut_file_scan_keep(struct offcut_file_scan *scan, struct offcut_span text);

/* Fills in *container, whose kind and place are set, from the start of `bytes`. After a failure its size is 0
 * unless its end is known. */
bool offcut_contents_read(struct offcut_file_scan *scan, struct offcut_span bytes,
                          struct offcut_container *container, struct offcut_error *err);

#endif
