#include "format/amd/bundle.h"

#include "format/fatbin.h"
#include "format/scan.h"
#include "samples.h"

enum { LIMIT = 1 << 26 };

static const struct offcut_compression off = { OFFCUT_COMPRESS_OFF, 0 }, fast = { OFFCUT_COMPRESS_FAST, 0 };
static const struct offcut_bundle_layout off_layout = { .alignment = 4096 },
                                         fast_layout = { { OFFCUT_COMPRESS_FAST, 0 }, 2, 4096, false };

static struct offcut_buf noise(size_t size, uint64_t seed)
{
    struct offcut_buf out = { 0 };
    while (out.size < size)
        offcut_buf_add_le(&out, 2, sample_random(&seed));
    return out;
}

/* Bundles the payload for two targets, and checks that it reads back. */
static struct offcut_buf round_trip(struct offcut_span payload, struct offcut_compression how)
{
    const struct offcut_bundle_entry entries[] = {
        { "host-x86_64-unknown-linux-gnu-", { NULL, 0 } },
        { "hipv4-amdgcn-amd-amdhsa--gfx90a", payload },
        { "hipv4-amdgcn-amd-amdhsa--gfx908", payload },
    };
    struct offcut_buf out = { 0 };
    struct offcut_bundle bundle;
    struct offcut_error err;
    assert_true(offcut_bundle_write(entries, OFFCUT_COUNT(entries), how, &out, &err));
    assert_true(offcut_bundle_read(offcut_buf_span(&out), LIMIT, &bundle, &err));
    assert_int_equal(bundle.size, out.size);
    assert_int_equal(bundle.count, OFFCUT_COUNT(entries));
    assert_int_equal(bundle.ccob.hash_matches, how.mode != OFFCUT_COMPRESS_OFF);
    for (size_t i = 0; i < OFFCUT_COUNT(entries); i++) {
        assert_string_equal(bundle.entries[i].id, entries[i].id);
        assert_true(offcut_span_equal(bundle.entries[i].payload, entries[i].payload));
    }
    offcut_bundle_free(&bundle);
    return out;
}

static void modes_are_parsed(void **state)
{
    (void)state;
    struct offcut_compression how;
    struct offcut_error err;
    assert_true(offcut_compression_parse(" Fast\r\n", &how, &err) && how.mode == OFFCUT_COMPRESS_FAST);
    assert_true(offcut_compression_parse("OFF", &how, &err) && how.mode == OFFCUT_COMPRESS_OFF);
    assert_true(offcut_compression_parse("max", &how, &err) && how.mode == OFFCUT_COMPRESS_MAX);
    assert_true(offcut_compression_parse(" 22 ", &how, &err) && how.mode == OFFCUT_COMPRESS_LEVEL);
    assert_int_equal(how.level, 22);
    static const char *const wrong[] = { "", "auto", "0", "23", "-1", "faster", "max 3", "3x" };
    for (size_t i = 0; i < OFFCUT_COUNT(wrong); i++)
        assert_error(offcut_compression_parse(wrong[i], &how, &err), &err, OFFCUT_EUSAGE,
                     "not a compression mode");
}

/* The copies lie further apart than the 2 MiB that level 3 looks back by itself. */
static void the_window_spans_architectures(void **state)
{
    (void)state;
    struct offcut_buf payload = noise(3 << 20, 1);
    struct offcut_buf out = round_trip(offcut_buf_span(&payload), fast);
    assert_true(out.size < payload.size + payload.size / 100);
    offcut_buf_free(&out);
    offcut_buf_free(&payload);
}

static void assert_no_second_magic(struct offcut_span payload, struct offcut_compression how)
{
    struct offcut_buf out = round_trip(payload, how), again = round_trip(payload, how);
    assert_null(offcut_span_find((struct offcut_span){ out.data + 1, out.size - 1 }, "CCOB"));
    assert_true(offcut_span_equal(offcut_buf_span(&out), offcut_buf_span(&again)));
    offcut_buf_free(&again);
    offcut_buf_free(&out);
}

/* zstd stores noise as it is, so each planted magic would show in the output. */
static void the_magic_stays_out_of_the_stream(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (unsigned round = 0; round < 12; round++) {
        struct offcut_buf payload = noise((size_t)200 << round, round);
        for (unsigned i = 0; i <= round; i++)
            offcut_store_le(payload.data + sample_random(&seed) % (payload.size - 4), 4,
                            offcut_load_le("CCOB", 4));
        assert_no_second_magic(offcut_buf_span(&payload), fast);
        assert_no_second_magic(offcut_buf_span(&payload),
                               (struct offcut_compression){ OFFCUT_COMPRESS_LEVEL, 1 + (int)round });
        offcut_buf_free(&payload);
    }
    /* Here the literals before and after a match would join up. */
    assert_no_second_magic(offcut_span_of("1the same long text2CCthe same long textOB3"), fast);
}

static void the_magic_stays_out_of_the_hash(void **state)
{
    (void)state;
    /* The first 8 bytes of this text's MD5 hold the magic. */
    static const char text[] = "wgjtsaal";
    struct offcut_buf plain = { 0 }, out = { 0 };
    struct offcut_error err;
    offcut_buf_add_text(&plain, text);
    assert_true(offcut_ccob_write(2, &plain, fast, &out, &err));
    assert_int_equal(plain.size, strlen(text) + 1);
    assert_null(offcut_span_find((struct offcut_span){ out.data + 1, out.size - 1 }, "CCOB"));
    offcut_buf_free(&plain);
    struct offcut_ccob ccob;
    assert_true(offcut_ccob_read(offcut_buf_span(&out), LIMIT, &ccob, &plain, &err) && ccob.hash_matches);
    offcut_buf_free(&plain);
    offcut_buf_free(&out);
}

static void assert_unreadable(struct offcut_span bytes, uint64_t limit, const char *text)
{
    struct offcut_bundle bundle;
    struct offcut_error err;
    assert_error(offcut_bundle_read(bytes, limit, &bundle, &err), &err, OFFCUT_EFORMAT, text);
    offcut_bundle_free(&bundle);
}

static void every_truncation_is_an_error(void **state)
{
    (void)state;
    for (int compressed = 0; compressed < 2; compressed++) {
        struct offcut_buf out = round_trip(offcut_span_of("code"), compressed ? fast : off);
        for (size_t size = strlen(OFFCUT_BUNDLE_MAGIC); size < out.size; size++)
            assert_unreadable((struct offcut_span){ out.data, size }, LIMIT, "truncated");
        offcut_buf_free(&out);
    }
}

static void sizes_are_checked_before_allocation(void **state)
{
    (void)state;
    struct offcut_buf out = round_trip(offcut_span_of("code"), fast);
    assert_unreadable(offcut_buf_span(&out), 100, "over the limit of 100");
    offcut_store_le(out.data + 12, 4, UINT32_MAX);
    assert_unreadable(offcut_buf_span(&out), UINT64_MAX, "too short for the size it declares");
    offcut_buf_free(&out);
    out = round_trip(offcut_span_of("code"), off);
    offcut_store_le(out.data + strlen(OFFCUT_BUNDLE_MAGIC), 8, UINT64_MAX / 24);
    assert_unreadable(offcut_buf_span(&out), LIMIT, "inside its entry table");
    offcut_buf_free(&out);
}

static struct offcut_buf code_object(uint32_t flags, const char *target)
{
    struct offcut_buf notes = { 0 };
    sample_add_metadata(&notes, (struct sample_metadata){ .kernels = "ab", .target = target });
    return sample_code_object(flags, &notes);
}

static void version_2_says_what_to_do_past_4_gib(void **state)
{
    (void)state;
    char unread;
    struct offcut_buf plain = { .data = &unread, .size = (size_t)UINT32_MAX + 1 }, out = { 0 };
    struct offcut_error err;
    assert_error(offcut_ccob_write(2, &plain, fast, &out, &err), &err, OFFCUT_EUNSUPPORTED,
                 "--bundle-version 3");
    offcut_buf_free(&out);
}

static void entries_cannot_share_without_bound(void **state)
{
    (void)state;
    static const char payload[1 << 16];
    struct offcut_bundle_entry entries[200];
    for (size_t i = 0; i < OFFCUT_COUNT(entries); i++)
        entries[i] = (struct offcut_bundle_entry){ "id", { payload, sizeof payload } };
    struct offcut_bundle_layout layout = { .alignment = 1, .share = true };
    struct offcut_buf out = { 0 };
    struct offcut_bundle bundle;
    struct offcut_error err;
    assert_true(offcut_bundle_write_as(entries, OFFCUT_COUNT(entries), &layout, &out, &err));
    assert_error(offcut_bundle_read(offcut_buf_span(&out), LIMIT, &bundle, &err), &err, OFFCUT_EUNSUPPORTED,
                 "overlap");
    offcut_bundle_free(&bundle);
    offcut_buf_free(&out);
}

static void a_future_processor_is_named_by_its_metadata(void **state)
{
    (void)state;
    struct offcut_buf code = code_object(0x3fe, "amdgcn-amd-amdhsa--gfx1999"), out = { 0 };
    struct offcut_fatbin_input input = { "new.co", offcut_buf_span(&code) };
    struct offcut_error err;
    assert_true(offcut_fatbin_create(&input, 1, &off_layout, LIMIT, &out, &err));
    assert_non_null(offcut_span_find(offcut_buf_span(&out), "hipv4-amdgcn-amd-amdhsa--gfx1999:xnack+"));
    offcut_buf_free(&out);
    offcut_buf_free(&code);
}

static void a_plain_table_must_fit_one_page(void **state)
{
    (void)state;
    enum { COUNT = 80 };
    struct offcut_buf code[COUNT], out = { 0 };
    struct offcut_fatbin_input inputs[COUNT];
    struct offcut_error err;
    for (int i = 0; i < COUNT; i++) {
        char target[32];
        (void)snprintf(target, sizeof target, "amdgcn-amd-amdhsa--gfx19%02d", i);
        code[i] = code_object(0xfe, target);
        inputs[i] = (struct offcut_fatbin_input){ "k.co", offcut_buf_span(&code[i]) };
    }
    assert_error(offcut_fatbin_create(inputs, COUNT, &off_layout, LIMIT, &out, &err), &err, OFFCUT_EUSAGE,
                 "4096 bytes");
    assert_true(offcut_fatbin_create(inputs, COUNT, &fast_layout, LIMIT, &out, &err));
    for (int i = 0; i < COUNT; i++)
        offcut_buf_free(&code[i]);
    offcut_buf_free(&out);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): sample_damage() sets the type. */
static void take_inventory(char *bytes, size_t size)
{
    struct offcut_inventory inventory;
    struct offcut_error err = { 0 };
    if (!offcut_inventory_read((struct offcut_span){ bytes, size }, LIMIT, &inventory, &err))
        assert_true(err.code == OFFCUT_EFORMAT || err.code == OFFCUT_EUNSUPPORTED);
    offcut_inventory_free(&inventory);
}

static void damage_never_crashes(void **state)
{
    (void)state;
    struct offcut_buf code = code_object(SAMPLE_GFX90A, NULL), all = round_trip(offcut_buf_span(&code), fast);
    sample_damage(offcut_buf_span(&all), take_inventory);

    /* Then a bare code object, and a plain bundle with no padding, so that most changes hit a field. */
    offcut_buf_add_span(&all, offcut_buf_span(&code));
    offcut_buf_add_text(&all, OFFCUT_BUNDLE_MAGIC);
    const uint64_t fields[] = { 1, 59, code.size, 3 };
    for (size_t i = 0; i < OFFCUT_COUNT(fields); i++)
        offcut_buf_add_le(&all, 8, fields[i]);
    offcut_buf_add_text(&all, "hip");
    offcut_buf_add_span(&all, offcut_buf_span(&code));
    struct sample_section section = { ".hip_fatbin", { .sh_type = SHT_PROGBITS }, offcut_buf_span(&all) };
    struct offcut_buf host =
        sample_elf((Elf64_Ehdr){ .e_type = ET_REL, .e_machine = EM_X86_64 }, &section, 1);

    struct offcut_inventory inventory;
    struct offcut_error err;
    assert_true(offcut_inventory_read(offcut_buf_span(&host), LIMIT, &inventory, &err));
    assert_int_equal(inventory.count, 3);
    for (size_t i = 0; i < inventory.count; i++) {
        const struct offcut_container *container = &inventory.containers[i];
        assert_null(container->error);
        assert_int_equal(container->entries[container->count - 1].kernel_count, 2);
    }
    offcut_inventory_free(&inventory);
    sample_damage(offcut_buf_span(&host), take_inventory);
    offcut_buf_free(&host);
    offcut_buf_free(&all);
    offcut_buf_free(&code);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(modes_are_parsed),
        cmocka_unit_test(the_window_spans_architectures),
        cmocka_unit_test(the_magic_stays_out_of_the_stream),
        cmocka_unit_test(the_magic_stays_out_of_the_hash),
        cmocka_unit_test(every_truncation_is_an_error),
        cmocka_unit_test(sizes_are_checked_before_allocation),
        cmocka_unit_test(version_2_says_what_to_do_past_4_gib),
        cmocka_unit_test(entries_cannot_share_without_bound),
        cmocka_unit_test(a_future_processor_is_named_by_its_metadata),
        cmocka_unit_test(a_plain_table_must_fit_one_page),
        cmocka_unit_test(damage_never_crashes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
