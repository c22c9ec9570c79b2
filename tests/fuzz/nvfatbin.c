/* NVIDIA fat binaries. Whatever can be read must come back unchanged from each codec. */
#include "format/nvidia/fatbin.h"

#include "fuzz.h"

static void check_rewritten(const struct offcut_nventry *entry, struct offcut_span plain,
                            enum offcut_nvcodec codec)
{
    struct offcut_buf out = { 0 }, storage = { 0 };
    struct offcut_nvfatbin again;
    struct offcut_span back;
    struct offcut_error err;
    size_t start = offcut_nvfatbin_begin(&out);
    struct offcut_compression how = { .mode = OFFCUT_COMPRESS_LEVEL, .level = 1 };
    FUZZ_CHECK(offcut_nventry_write(entry, plain, how, codec, &out, &err));
    FUZZ_CHECK(offcut_nvfatbin_end(&out, start, &err));
    FUZZ_CHECK(offcut_nvfatbin_read(offcut_buf_span(&out), &again, &err) && again.count == 1);
    FUZZ_CHECK(offcut_nventry_unpack(again.entries, UINT64_MAX, &storage, &back, &err));
    FUZZ_CHECK(back.size >= plain.size && back.size <= plain.size + 7);
    FUZZ_CHECK(offcut_span_equal(plain, (struct offcut_span){ back.data, plain.size }));
    offcut_nvfatbin_free(&again);
    offcut_buf_free(&storage);
    offcut_buf_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct offcut_span bytes = { (const char *)data, size }, plain;
    struct offcut_nvfatbin fatbin;
    struct offcut_buf storage = { 0 };
    struct offcut_error err;
    bool ok = offcut_nvfatbin_read(bytes, &fatbin, &err);
    FUZZ_CHECK(fatbin.size <= size);
    for (size_t i = 0; ok && i < fatbin.count; i++) {
        const struct offcut_nventry *entry = &fatbin.entries[i];
        FUZZ_CHECK(fuzz_within(entry->header, bytes) && fuzz_within(entry->stored, bytes));
        if (offcut_nventry_unpack(entry, FUZZ_LIMIT, &storage, &plain, &err))
            check_rewritten(entry, plain, entry->arch.number % 2 ? OFFCUT_NVCODEC_ZSTD : OFFCUT_NVCODEC_LZ4);
    }
    offcut_buf_free(&storage);
    offcut_nvfatbin_free(&fatbin);
    return 0;
}
