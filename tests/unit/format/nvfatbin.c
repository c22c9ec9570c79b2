#include "format/nvidia/create.h"
#include "format/nvidia/ptx_image.h"

#include "samples.h"

static const char ptx[] = "\xef\xbb\xbf// .entry in a comment {\r\n"
                          "/* } */ .version 8.4\r\n"
                          ".target debug, sm_90a\r\n"
                          ".file 1 \"a//b \\\" { .entry\"\r\n"
                          ".extern .entry declared();\n"
                          ".global .b8 table[2] = {1, 2};\n"
                          ".func helper() { ret; }\n"
                          ".visible .entry one(.param .u32 a) .pragma \"nounroll\"; { { ret; } }\n"
                          "\t.entry/* a\nb */two$2()   { ret; } // the end";

static struct offcut_buf sample(enum offcut_compress_mode mode, enum offcut_nvcodec codec)
{
    struct offcut_buf text = { 0 }, out = { 0 };
    struct offcut_error err;
    offcut_buf_add_text(&text, ptx);
    for (int i = 0; i < 8; i++)
        offcut_buf_printf(&text, "\n.entry k%d() { ret; }", i);
    struct offcut_fatbin_input input = { "k.ptx", offcut_buf_span(&text) };
    assert_true(offcut_nvcreate(&input, 1, (struct offcut_compression){ .mode = mode }, &codec, UINT64_MAX,
                                &out, &err));
    offcut_buf_free(&text);
    return out;
}

static void ptx_is_read_past_comments_and_strings(void **state)
{
    (void)state;
    struct offcut_ptx_image image;
    struct offcut_kernels kernels = { 0 };
    struct offcut_error err;
    assert_true(offcut_ptx_image_read(offcut_span_of(ptx), &image, &kernels, &err));
    struct offcut_arch_name name = offcut_nvarch_name(&image.arch);
    assert_string_equal(name.text, "compute_90a");
    assert_int_equal(image.toolkit, 12);
    assert_int_equal(image.kernel_count, 2);
    assert_true(offcut_span_is(kernels.items[0].name, "one") &&
                offcut_span_is(kernels.items[1].name, "two$2"));
    free(kernels.items);

    struct offcut_buf compact = { 0 };
    offcut_ptx_image_compact(offcut_span_of(ptx), &compact);
    assert_true(offcut_starts(compact.data,
                              "\n.version 8.4\n.target debug, sm_90a\n.file 1 \"a//b \\\" { .entry\"\n"));
    assert_non_null(strstr(compact.data, "}\n.entry\ntwo$2() { ret; }"));
    assert_null(strstr(compact.data, "the end"));
    offcut_buf_free(&compact);
}

static void every_codec_comes_back_to_the_plain_bytes(void **state)
{
    (void)state;
    struct offcut_buf plain = sample(OFFCUT_COMPRESS_OFF, OFFCUT_NVCODEC_LZ4);
    for (enum offcut_nvcodec codec = OFFCUT_NVCODEC_LZ4; codec <= OFFCUT_NVCODEC_ZSTD; codec++) {
        struct offcut_buf packed = sample(OFFCUT_COMPRESS_FAST, codec), back = { 0 };
        struct offcut_error err;
        assert_true(packed.size < plain.size);
        assert_true(offcut_nvfatbin_recompress(offcut_buf_span(&packed), (struct offcut_compression){ 0 },
                                               codec, &back, &err));
        assert_true(offcut_span_equal(offcut_buf_span(&back), offcut_buf_span(&plain)));
        offcut_buf_free(&back);
        offcut_buf_free(&packed);
    }
    offcut_buf_free(&plain);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): sample_damage() sets the type. */
static void check_damaged(char *bytes, size_t size)
{
    struct offcut_buf out = { 0 };
    struct offcut_error err = { 0 };
    struct offcut_nvfatbin again = { 0 };
    if (offcut_nvfatbin_recompress((struct offcut_span){ bytes, size }, (struct offcut_compression){ 0 },
                                   OFFCUT_NVCODEC_LZ4, &out, &err))
        assert_true(offcut_nvfatbin_read(offcut_buf_span(&out), &again, &err) && again.size == out.size);
    else
        assert_true(out.size == 0 && (err.code == OFFCUT_EFORMAT || err.code == OFFCUT_EUNSUPPORTED));
    offcut_nvfatbin_free(&again);
    offcut_buf_free(&out);
}

static void damage_gives_an_error_or_a_valid_container(void **state)
{
    (void)state;
    for (enum offcut_nvcodec codec = OFFCUT_NVCODEC_LZ4; codec <= OFFCUT_NVCODEC_ZSTD; codec++) {
        struct offcut_buf packed = sample(OFFCUT_COMPRESS_FAST, codec);
        sample_damage(offcut_buf_span(&packed), check_damaged);
        offcut_buf_free(&packed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ptx_is_read_past_comments_and_strings),
        cmocka_unit_test(every_codec_comes_back_to_the_plain_bytes),
        cmocka_unit_test(damage_gives_an_error_or_a_valid_container),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
