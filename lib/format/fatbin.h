/* Makes a HIP fat binary that a runtime can load and choose from. */
#ifndef OFFCUT_FORMAT_FATBIN_H
#define OFFCUT_FORMAT_FATBIN_H

#include "format/amd/bundle.h"
#include "format/input.h"

/* Appends a bundle of an empty host entry and the inputs, in order. Each is a code object, whose target gives
 * the entry ID, or a bundle of them that unpacks to at most `limit` bytes. A code object that is given twice
 * goes in once. Refuses unlinked objects, repeated targets and ambiguous mixes of features. */
bool offcut_fatbin_create(const struct offcut_fatbin_input *inputs, size_t count,
                          const struct offcut_bundle_layout *layout, uint64_t limit, struct offcut_buf *out,
                          struct offcut_error *err);

/* Appends a bundle with one entry for each ID, whatever the inputs hold, as clang-offload-bundler does.
 * Refuses the same mixes, and a code object that does not run on the target that its ID names. */
bool offcut_fatbin_create_named(const struct offcut_fatbin_input *inputs, char *const ids[], size_t count,
                                const struct offcut_bundle_layout *layout, struct offcut_buf *out,
                                struct offcut_error *err);

/* Appends the ID as current bundlers store it: with all four fields of its triple. */
bool offcut_fatbin_normal_id(const char *id, struct offcut_buf *out, struct offcut_error *err);
/* The entry that answers a request for a normal ID: the one of that name, else one whose code runs there,
 * else NULL. */
const struct offcut_bundle_entry *offcut_fatbin_find(const struct offcut_bundle *bundle, const char *id);

#endif
