/* Whole files, as `list` reads them: archives, host ELF files, their wrappers, and the search of their data.
 */
#include "format/listing.h"
#include "format/scan.h"

#include "fuzz.h"

static bool touch(void *context, const struct offcut_container *container,
                  const struct offcut_inventory_entry *entry, struct offcut_span code,
                  struct offcut_error *err)
{
    (void)container, (void)entry, (void)err;
    *(volatile char *)context = (char)(code.data[0] ^ code.data[code.size - 1]);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char sink;
    struct offcut_inventory_options options = {
        .limit = FUZZ_LIMIT, .kernels = true, .all_sections = size % 2, .context = &sink, .on_code = touch
    };
    struct offcut_inventory inventory;
    struct offcut_totals totals;
    struct offcut_error err;
    (void)offcut_inventory_scan((struct offcut_span){ (const char *)data, size }, &options, &inventory, &err);
    for (size_t i = 0; i < inventory.count; i++) {
        const struct offcut_container *container = &inventory.containers[i];
        FUZZ_CHECK(container->offset <= size && container->size <= size - container->offset);
    }
    FUZZ_CHECK(offcut_totals_make(&inventory, &totals, &err));

    struct offcut_listing listing = {
        .path = "file", .inventory = &inventory, .totals = &totals, .kernels = true
    };
    struct offcut_buf text = { 0 };
    offcut_listing_text(&listing, &text);
    FUZZ_CHECK(!memchr(text.data, '\x1b', text.size));
    json_t *json = offcut_listing_json(&listing);
    FUZZ_CHECK(json);
    json_decref(json);
    offcut_buf_free(&text);
    offcut_totals_free(&totals);
    offcut_inventory_free(&inventory);
    return 0;
}
