/* An inventory as text or as JSON. The JSON is the schema of share/doc/bundles.md: add to it, never change
 * it. */
#ifndef OFFCUT_FORMAT_LISTING_H
#define OFFCUT_FORMAT_LISTING_H

#include "base/json.h"
#include "format/inventory.h"

enum { OFFCUT_LISTING_SCHEMA = 1 };

void offcut_listing_text(const char *path, const struct offcut_inventory *inventory, struct offcut_buf *out);
/* One item of "files". `error` says why the file as a whole could not be read, or is NULL. The result is
 * NULL when memory runs out. */
json_t *offcut_listing_json(const char *path, const struct offcut_inventory *inventory, const char *error);

#endif
