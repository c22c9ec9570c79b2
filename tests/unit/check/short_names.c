#include "check/render/short_names.h"

#include "base/map.h"
#include "samples.h"

enum { WIDTH = 40 };

/* Pairs of a name and its short form, up to a NULL. */
static void assert_shortened(const char *const *pairs)
{
    const char *names[16];
    size_t count = 0;
    for (; pairs[2 * count]; count++)
        names[count] = pairs[2 * count];
    struct offcut_strv forms = { 0 };
    offcut_names_shorten(names, count, WIDTH, &forms);
    assert_int_equal(forms.count, count);
    for (size_t i = 0; i < count; i++)
        assert_string_equal(forms.items[i], pairs[2 * i + 1]);
    offcut_strv_free(&forms);
}

#define SHORTENED(...) assert_shortened((const char *const[]){ __VA_ARGS__, NULL })
#define POLICY "lib::detail::a_policy_that_all_of_these_kernels_share"

static void short_names_stay_whole(void **state)
{
    (void)state;
    SHORTENED("plain", "plain", "void ns::f<int>(int)", "ns::f<int>(int)", "", "");
}

static void what_differs_shows_however_deep_it_lies(void **state)
{
    (void)state;
    SHORTENED("void lib::sort<" POLICY ", lib::pair<" POLICY ", float> >(float*)",
              "sort<..., pair<..., float>>",
              "void lib::sort<" POLICY ", lib::pair<" POLICY ", double> >(double*)",
              "sort<..., pair<..., double>>");
}

static void parameters_show_only_between_overloads(void **state)
{
    (void)state;
    SHORTENED("void lib::fill<int>(" POLICY ", int*)", "fill<int>(..., int*)",
              "void lib::fill<int>(" POLICY ", lib::view)", "fill<int>(..., view)",
              "void lib::fill<long>(" POLICY ", long*)", "fill<long>");
}

static void qualifiers_and_casts_show_only_if_nothing_else_differs(void **state)
{
    (void)state;
    SHORTENED("void cpu::run<(lib::side)1>(" POLICY ")", "cpu::run<1>",
              "void (anonymous namespace)::run<(lib::side)1>(" POLICY ")", "(anonymous namespace)::run<1>",
              "void cpu::run<(lib::side)2>(" POLICY ")", "run<2>");
}

static void lambdas_differ_by_their_numbers(void **state)
{
    (void)state;
    SHORTENED("void each<a_function_with_a_very_long_name(int)::{lambda(int)#1}>(int)",
              "each<..., {lambda(int)#1}>",
              "void each<a_function_with_a_very_long_name(int)::{lambda(int)#2}>(int)",
              "each<..., {lambda(int)#2}>");
}

static void a_generated_name_is_cut_at_its_underscores(void **state)
{
    (void)state;
    SHORTENED("gemm_transposed_accumulating_prefetching_unrolled_MT64x64_vectorised",
              "gemm_transposed..._MT64x64...",
              "gemm_transposed_accumulating_prefetching_unrolled_MT32x32_vectorised",
              "gemm_transposed..._MT32x32...");
}

/* The names are made of few pieces, so that many are nearly the same, and most have brackets that do not
 * pair. */
static void any_names_that_differ_get_forms_that_differ(void **state)
{
    (void)state;
    static const char *const pieces[] = {
        "<", ">",  "(",        ")",  ", ",  " ",     "::",
        "a", "b_", "\xc3\xa9", "\1", "[2]", "void ", "a_word_that_is_long_enough_to_be_left_out"
    };
    struct offcut_strv names = { 0 }, forms = { 0 };
    uint32_t random = 1;
    for (size_t i = 0; i < 5000; i++) {
        struct offcut_buf name = { 0 };
        for (size_t length = i % 60; length > 0; length--) {
            random = random * 1664525 + 1013904223;
            offcut_buf_add_text(&name, pieces[(random >> 16) % OFFCUT_COUNT(pieces)]);
        }
        offcut_strv_add(&names, offcut_buf_text(&name));
        offcut_buf_free(&name);
    }
    offcut_names_shorten((const char *const *)names.items, names.count, WIDTH, &forms);
    assert_int_equal(forms.count, names.count);
    struct offcut_set distinct_names = { 0 }, distinct_forms = { 0 };
    for (size_t i = 0; i < names.count; i++) {
        assert_int_equal(offcut_set_add(&distinct_names, offcut_span_of(names.items[i])),
                         offcut_set_add(&distinct_forms, offcut_span_of(forms.items[i])));
        assert_in_range(strlen(forms.items[i]), 0, (size_t)3 * WIDTH + strlen(" [5000]"));
    }
    offcut_set_free(&distinct_names);
    offcut_set_free(&distinct_forms);
    offcut_strv_free(&names);
    offcut_strv_free(&forms);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_names_stay_whole),
        cmocka_unit_test(what_differs_shows_however_deep_it_lies),
        cmocka_unit_test(parameters_show_only_between_overloads),
        cmocka_unit_test(qualifiers_and_casts_show_only_if_nothing_else_differs),
        cmocka_unit_test(lambdas_differ_by_their_numbers),
        cmocka_unit_test(a_generated_name_is_cut_at_its_underscores),
        cmocka_unit_test(any_names_that_differ_get_forms_that_differ),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
