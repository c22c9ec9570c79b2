/* Counters that outlive a command. DIR/stats is a JSON object of integers; a release keeps the names that it
 * does not know. */
#ifndef OFFCUT_CACHE_STATS_H
#define OFFCUT_CACHE_STATS_H

#include "base/json.h"
#include "cache/store.h"

/* A new object; empty if the file is missing or damaged. */
json_t *offcut_stats_read(const struct offcut_store *store);
/* Adds an object of increments. */
void offcut_stats_add(const struct offcut_store *store, json_t *increments);
/* Sets every counter back to zero. It makes no folder where there is none. */
bool offcut_stats_zero(const struct offcut_store *store, struct offcut_error *err);

#endif
