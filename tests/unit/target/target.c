#include "target/target.h"

#include "samples.h"

static struct offcut_target parse(const char *text)
{
    struct offcut_target target;
    struct offcut_error err;
    if (!offcut_target_parse(offcut_span_of(text), &target, &err))
        fail_msg("%s", err.text);
    return target;
}

static void assert_list(const char *text, const char *expected)
{
    struct offcut_targets list = { 0 };
    struct offcut_buf names = { 0 };
    struct offcut_error err;
    if (!offcut_targets_parse(text, &list, &err))
        fail_msg("%s", err.text);
    for (size_t i = 0; i < list.count; i++)
        offcut_buf_printf(&names, "%s%s", i ? " " : "", offcut_target_name(&list.items[i]).text);
    assert_string_equal(offcut_buf_text(&names), expected);
    offcut_buf_free(&names);
    offcut_targets_free(&list);
}

static void lists_take_every_spelling(void **state)
{
    (void)state;
    assert_list("90a-real;100f-real;121-virtual", "sm_90a sm_100f compute_121");
    assert_list("sm_90a, SM_80,sm75 compute_90\tCompute_100F", "sm_90a sm_80 sm_75 compute_90 compute_100f");
    assert_list("8.6 9.0+PTX 9.0a 10.0f+ptx 12.1 100f 75", "sm_86 90 sm_90a 100f sm_121 75");
    assert_list("\xef\xbb\xbfGFX90A-xnack-;;gfx11-generic,\r\nsm_90 gfx90a:xnack- 90-real\r\n",
                "gfx90a:xnack- gfx11-generic sm_90");
}

static void wrong_names_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "80a", "the suffix a exists only from sm_90 on" },
        { "sm_90f", "the suffix f exists only from sm_100 on" },
        { "sm_90 native", "'native' is not a GPU architecture" },
        { "gfx9", "not an AMD architecture" },
        { " ;, ", "is empty" },
        { "9", "not an NVIDIA" },
        { "sm_", "not an NVIDIA" },
        { "sm_090", "not an NVIDIA" },
        { "sm_90b", "not an NVIDIA" },
        { "sm_90-virtual", "not an NVIDIA" },
        { "9.10", "not an NVIDIA" },
        { "4294967386", "not an NVIDIA" },
    };
    for (size_t i = 0; i < OFFCUT_COUNT(cases); i++) {
        struct offcut_targets list = { 0 };
        struct offcut_error err;
        assert_error(offcut_targets_parse(cases[i][0], &list, &err), &err, OFFCUT_EUSAGE, cases[i][1]);
        offcut_targets_free(&list);
    }
}

static void code_matches_devices(void **state)
{
    (void)state;
    static const struct {
        const char *code, *device;
        enum offcut_support support;
        bool selected;
    } cases[] = {
        { "sm_100", "10.3", OFFCUT_RUNS, true },
        { "sm_100a", "10.3", OFFCUT_RUNS_NOT, false },
        { "sm_100f", "10.3", OFFCUT_RUNS, true },
        { "sm_100f", "12.0", OFFCUT_RUNS_NOT, false },
        { "sm_100f", "10.1", OFFCUT_RUNS_NOT, false },
        { "sm_90a", "sm_90", OFFCUT_RUNS, true },
        { "sm_86", "sm_80", OFFCUT_RUNS_NOT, false },
        { "sm_80", "sm_90", OFFCUT_RUNS_NOT, false },
        { "sm_80", "compute_80", OFFCUT_RUNS, false },
        { "compute_80", "10.3", OFFCUT_RUNS_AFTER_JIT, false },
        { "compute_80", "10.3+PTX", OFFCUT_RUNS_AFTER_JIT, true },
        { "compute_90", "86", OFFCUT_RUNS_NOT, false },
        { "compute_90a", "100", OFFCUT_RUNS_NOT, false },
        { "compute_100f", "103", OFFCUT_RUNS_AFTER_JIT, true },
        { "compute_100f", "120", OFFCUT_RUNS_NOT, false },
        { "gfx90a:xnack-", "gfx90a", OFFCUT_RUNS_NOT, true },
        { "gfx90a:xnack-", "gfx90a:xnack+", OFFCUT_RUNS_NOT, false },
        { "gfx11-generic", "gfx1101", OFFCUT_RUNS, true },
        { "gfx900", "sm_90", OFFCUT_RUNS_NOT, false },
    };
    for (size_t i = 0; i < OFFCUT_COUNT(cases); i++) {
        struct offcut_target code = parse(cases[i].code), device = parse(cases[i].device);
        if (offcut_target_runs_on(&code, &device) != cases[i].support ||
            offcut_target_selects(&device, &code) != cases[i].selected)
            fail_msg("%s on %s", cases[i].code, cases[i].device);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_take_every_spelling),
        cmocka_unit_test(wrong_names_are_refused),
        cmocka_unit_test(code_matches_devices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
