/* LLVM's OffloadBinary. */
#include "format/offload_binary.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct offcut_span bytes = { (const char *)data, size };
    struct offcut_offload_binary binary;
    struct offcut_error err;
    bool ok = offcut_offload_binary_read(bytes, &binary, &err);
    FUZZ_CHECK(binary.bytes.size <= size);
    if (!ok)
        return 0;
    struct offcut_span *codes = calloc(binary.count, sizeof *codes);
    FUZZ_CHECK(codes);
    for (size_t i = 0; i < binary.count; i++) {
        struct offcut_offload_image image = offcut_offload_binary_image(&binary, i);
        FUZZ_CHECK(fuzz_within(image.code, binary.bytes) &&
                   fuzz_within(offcut_span_of(image.triple), binary.bytes));
        if (i % 2 == 0)
            codes[i] = image.code;
    }
    struct offcut_buf copy = { 0 };
    (void)offcut_offload_binary_rewrite(&binary, codes, &copy, &err);
    offcut_buf_free(&copy);
    free(codes);
    return 0;
}
