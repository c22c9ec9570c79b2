#include "repack/container/packer.h"

#include <inttypes.h>
#include <stdlib.h>

bool offcut_contents_make(struct offcut_contents *c, size_t count, struct offcut_error *err)
{
    if (count > OFFCUT_MAX_ENTRIES)
        return offcut_fail(err, OFFCUT_EFORMAT, "it has %zu entries, over the limit of %d", count,
                           OFFCUT_MAX_ENTRIES);
    c->entries = calloc(count + 1, sizeof *c->entries);
    c->choices = calloc(count + 1, sizeof *c->choices);
    if (!c->entries || !c->choices)
        return offcut_fail_memory(err);
    c->count = count;
    return true;
}

bool offcut_contents_count(uint64_t *total, uint64_t size, uint64_t limit, struct offcut_error *err)
{
    if (size > limit - *total)
        return offcut_fail(err, OFFCUT_EFORMAT,
                           "its entries unpack to more than the limit of %" PRIu64 " bytes (see --max-size)",
                           limit);
    *total += size;
    return true;
}
