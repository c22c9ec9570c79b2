/* Whole files, as `repack` reads and rewrites them. The last byte chooses the options.
 * A result that passes its own check must come out of a second run unchanged. */
#include "repack/input.h"

#include "fuzz.h"

enum { MAX_OUTPUT = 4 << 20, CHOICES = 12 };

/* False if the input is refused, or the result fails its check. */
static bool repack(struct offcut_span bytes, const struct offcut_repack_options *options,
                   struct offcut_buf *out)
{
    struct offcut_view input = { .bytes = bytes }, output = { 0 };
    struct offcut_input parsed;
    struct offcut_pieces pieces = { 0 };
    struct offcut_repack_result result = { 0 };
    struct offcut_set devices = { 0 };
    struct offcut_error err;
    bool ok = offcut_input_read(&input, options->limit, &parsed, &err) &&
              offcut_input_devices(&parsed, options->limit, &devices, &err) &&
              offcut_input_repack(&parsed, options, &pieces, &result, &err) && pieces.size <= MAX_OUTPUT &&
              offcut_pieces_flatten(&pieces, out, &err);
    output.bytes = offcut_buf_span(out);
    FUZZ_CHECK(!ok || out->size == result.size_after);
    ok = ok && offcut_input_verify(&parsed, &output, options, &err);
    offcut_set_free(&devices);
    offcut_strv_free(&result.warnings);
    offcut_pieces_free(&pieces);
    offcut_input_free(&parsed);
    return ok;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct offcut_compression modes[] = { { OFFCUT_COMPRESS_LEVEL, 1 },
                                                       { OFFCUT_COMPRESS_OFF, 0 } };
    static const struct offcut_target targets[] = {
        { .vendor = OFFCUT_VENDOR_AMD, .amd.processor = "gfx90a" },
        { .vendor = OFFCUT_VENDOR_NVIDIA, .nvidia = { .number = 90, .real = true } },
    };
    size_t choice = size ? data[size - 1] % CHOICES : 0;
    struct offcut_repack_options options = { .compression = choice % 3 < 2 ? &modes[choice % 3] : NULL,
                                             .strip_debug = choice % 6 < 3,
                                             .targets = targets,
                                             .target_count = choice < 6 ? 0 : OFFCUT_COUNT(targets),
                                             .allow_missing = true,
                                             .limit = FUZZ_LIMIT,
                                             .jobs = 1 };
    struct offcut_buf once = { 0 }, twice = { 0 };
    if (repack((struct offcut_span){ (const char *)data, size }, &options, &once) &&
        repack(offcut_buf_span(&once), &options, &twice))
        FUZZ_CHECK(offcut_span_equal(offcut_buf_span(&once), offcut_buf_span(&twice)));
    offcut_buf_free(&once);
    offcut_buf_free(&twice);
    return 0;
}
