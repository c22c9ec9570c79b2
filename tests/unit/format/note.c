#include "format/amd/note.h"

#include "samples.h"

static struct offcut_buf linked_from(struct sample_metadata first, struct sample_metadata second)
{
    struct offcut_buf notes = { 0 };
    sample_add_metadata(&notes, first);
    sample_add_note(&notes, "other", 32, offcut_span_of("kept"));
    sample_add_metadata(&notes, second);
    return sample_code_object(SAMPLE_GFX90A, &notes);
}

/* The merged file must have the notes and sizes of one that was written with a single note. */
static void assert_merges_to(struct sample_metadata first, struct sample_metadata second,
                             struct sample_metadata both)
{
    struct offcut_buf image = linked_from(first, second), expected = { 0 };
    sample_add_metadata(&expected, both);
    sample_add_note(&expected, "other", 32, offcut_span_of("kept"));
    struct offcut_error err;
    struct offcut_elf elf;
    GElf_Phdr segment;
    assert_true(offcut_note_merge(image.data, image.size, &err));
    assert_true(offcut_elf_open(offcut_buf_span(&image), &elf, &err));
    assert_true(offcut_span_equal(elf.sections[1].bytes, offcut_buf_span(&expected)));
    assert_non_null(gelf_getphdr(elf.handle, 0, &segment));
    assert_int_equal(segment.p_filesz, expected.size);
    assert_int_equal(segment.p_memsz, expected.size);
    for (size_t at = segment.p_offset + expected.size; at < elf.sections[2].header.sh_offset; at++)
        assert_int_equal(image.data[at], 0);
    offcut_elf_close(&elf);
    offcut_buf_free(&expected);
    offcut_buf_free(&image);
}

static void kernels_are_joined_in_order(void **state)
{
    (void)state;
    struct sample_metadata none = { .kernels = "" }, ab = { .kernels = "ab" }, c = { .kernels = "c" };
    assert_merges_to(ab, c, (struct sample_metadata){ .kernels = "abc" });
    assert_merges_to(none, c, c);
    assert_merges_to(none, none, none);
}

static void printf_formats_come_from_any_note(void **state)
{
    (void)state;
    struct sample_metadata a = { .kernels = "a" }, b = { .kernels = "b" };
    struct sample_metadata printing_a = { .kernels = "a", .printf_format = "1:0:hi" };
    struct sample_metadata printing_b = { .kernels = "b", .printf_format = "1:0:hi" };
    struct sample_metadata both = { .kernels = "ab", .printf_format = "1:0:hi" };
    assert_merges_to(printing_a, b, both);
    assert_merges_to(a, printing_b, both);
    assert_merges_to(printing_a, printing_b, both);
}

static void assert_refused(struct offcut_buf image, const char *text)
{
    char *copy = sample_copy(image.data, image.size);
    struct offcut_error err;
    assert_error(offcut_note_merge(copy, image.size, &err), &err, OFFCUT_EFORMAT, text);
    assert_memory_equal(copy, image.data, image.size);
    free(copy);
    offcut_buf_free(&image);
}

static void disagreement_is_an_error(void **state)
{
    (void)state;
    struct sample_metadata a = { .kernels = "a", .printf_format = "1:0:hi" };
    assert_refused(linked_from(a, (struct sample_metadata){ .kernels = "b", .printf_format = "1:0:ho" }),
                   "amdhsa.printf");
    assert_refused(linked_from(a, (struct sample_metadata){ .kernels = "b", .target = "gfx908" }),
                   "amdhsa.target");
    assert_refused(linked_from(a, (struct sample_metadata){ .kernels = "b", .minor_version = 2 }),
                   "amdhsa.version");
}

static void a_huge_count_is_not_allocated(void **state)
{
    (void)state;
    struct offcut_buf notes = { 0 };
    sample_add_note(&notes, "AMDGPU", 32, offcut_span_of("\x81\xa1k\xdd\xff\xff\xff\xff"));
    assert_refused(sample_code_object(SAMPLE_GFX90A, &notes), "metadata cannot be read");
}

static void one_note_or_none_is_left_alone(void **state)
{
    (void)state;
    for (int count = 0; count < 2; count++) {
        struct offcut_buf notes = { 0 };
        if (count)
            sample_add_metadata(&notes, (struct sample_metadata){ .kernels = "a" });
        struct offcut_buf image = sample_code_object(SAMPLE_GFX90A, &notes);
        char *copy = sample_copy(image.data, image.size);
        struct offcut_error err;
        assert_true(offcut_note_merge(copy, image.size, &err));
        assert_memory_equal(copy, image.data, image.size);
        free(copy);
        offcut_buf_free(&image);
    }
}

static void merge_or_leave_alone(char *bytes, size_t size)
{
    char *before = sample_copy(bytes, size);
    struct offcut_error err;
    if (!offcut_note_merge(bytes, size, &err))
        assert_memory_equal(bytes, before, size);
    free(before);
}

static void damage_never_crashes(void **state)
{
    (void)state;
    struct offcut_buf image =
        linked_from((struct sample_metadata){ .kernels = "ab" },
                    (struct sample_metadata){ .kernels = "c", .printf_format = "1:0:hi" });
    sample_damage(offcut_buf_span(&image), merge_or_leave_alone);
    offcut_buf_free(&image);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_are_joined_in_order),    cmocka_unit_test(printf_formats_come_from_any_note),
        cmocka_unit_test(disagreement_is_an_error),       cmocka_unit_test(a_huge_count_is_not_allocated),
        cmocka_unit_test(one_note_or_none_is_left_alone), cmocka_unit_test(damage_never_crashes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
