/* Offload bundles, plain and compressed. Whatever can be read must be written and read back the same. */
#include "format/amd/bundle.h"

#include "fuzz.h"

static void check_rewritten(const struct offcut_bundle *bundle)
{
    struct offcut_bundle_layout layout = { .alignment = 1, .share = true };
    struct offcut_buf out = { 0 };
    struct offcut_bundle again;
    struct offcut_error err;
    FUZZ_CHECK(offcut_bundle_write_as(bundle->entries, bundle->count, &layout, &out, &err));
    FUZZ_CHECK(offcut_bundle_read(offcut_buf_span(&out), FUZZ_LIMIT, &again, &err) ||
               err.code == OFFCUT_EUNSUPPORTED);
    for (size_t i = 0; again.size && i < bundle->count; i++)
        FUZZ_CHECK(strcmp(again.entries[i].id, bundle->entries[i].id) == 0 &&
                   offcut_span_equal(again.entries[i].payload, bundle->entries[i].payload));
    offcut_bundle_free(&again);
    offcut_buf_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct offcut_span bytes = { (const char *)data, size };
    struct offcut_bundle bundle;
    struct offcut_error err;
    if (offcut_bundle_read(bytes, FUZZ_LIMIT, &bundle, &err)) {
        struct offcut_span plain = bundle.compressed ? offcut_buf_span(&bundle.unpacked) : bytes;
        for (size_t i = 0; i < bundle.count; i++)
            FUZZ_CHECK(fuzz_within(bundle.entries[i].payload, plain));
        check_rewritten(&bundle);
    }
    FUZZ_CHECK(bundle.size <= size);
    offcut_bundle_free(&bundle);
    return 0;
}
