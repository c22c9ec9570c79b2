#include "target/arch.h"

#include "samples.h"

static struct offcut_arch parse(const char *text)
{
    struct offcut_arch arch;
    struct offcut_error err;
    if (!offcut_arch_parse(offcut_span_of(text), &arch, &err))
        fail_msg("%s", err.text);
    return arch;
}

static void spellings_become_target_ids(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "GFX90A", "gfx90a" },
        { "gfx90a-xnack-", "gfx90a:xnack-" },
        { "gfx90a:xnack-:sramecc+", "gfx90a:sramecc+:xnack-" },
        { "gfx90a-sramecc--xnack+", "gfx90a:sramecc-:xnack+" },
        { "gfx10-3-generic", "gfx10-3-generic" },
        { "gfx9-4-generic:xnack+", "gfx9-4-generic:xnack+" },
        { "gfx9-generic-xnack-", "gfx9-generic:xnack-" },
        { "gfx1999:xnack+", "gfx1999:xnack+" },
        { "gfx19-5-generic", "gfx19-5-generic" },
    };
    for (size_t i = 0; i < OFFCUT_COUNT(cases); i++) {
        struct offcut_arch arch = parse(cases[i][0]);
        struct offcut_arch_name name = offcut_arch_name(&arch);
        assert_string_equal(name.text, cases[i][1]);
    }
}

static void wrong_names_are_refused(void **state)
{
    (void)state;
    static const char *const cases[] = { "",
                                         "gfx",
                                         "gfx9",
                                         "sm_90",
                                         "gfx90a:",
                                         "gfx90a:xnack",
                                         "gfx90a:fast+",
                                         "gfx90a:xnack+:xnack-",
                                         "gfx-generic",
                                         "gfx1111111111111111111111111111111111" };
    struct offcut_arch arch;
    struct offcut_error err;
    for (size_t i = 0; i < OFFCUT_COUNT(cases); i++)
        assert_error(offcut_arch_parse(offcut_span_of(cases[i]), &arch, &err), &err, OFFCUT_EUSAGE,
                     "is not an AMD architecture");
    assert_error(offcut_arch_parse(offcut_span_of("gfx1030:xnack+"), &arch, &err), &err, OFFCUT_EUSAGE,
                 "gfx1030 has no xnack setting");
}

static void flags_name_the_target(void **state)
{
    (void)state;
    static const struct {
        const char *id;
        uint32_t flags;
    } cases[] = { { "gfx90a", 0x53f },
                  { "gfx90a:sramecc+:xnack-", 0xe3f },
                  { "gfx900:xnack+", 0x32c },
                  { "gfx1030", 0x36 },
                  { "gfx11-generic", 0x01000054 } };
    for (size_t i = 0; i < OFFCUT_COUNT(cases); i++) {
        struct offcut_arch arch;
        assert_true(offcut_arch_from_flags(cases[i].flags, 6, &arch));
        struct offcut_arch_name name = offcut_arch_name(&arch);
        assert_string_equal(name.text, cases[i].id);
    }
    struct offcut_arch arch;
    assert_false(offcut_arch_from_flags(0x3fe, 6, &arch));
    assert_int_equal(arch.xnack, OFFCUT_FEATURE_ON);
    assert_true(offcut_arch_from_flags(0x22f, 3, &arch));
    struct offcut_arch_name name = offcut_arch_name(&arch);
    assert_string_equal(name.text, "gfx906:sramecc+:xnack-");
}

static bool holds(bool (*relation)(const struct offcut_arch *, const struct offcut_arch *), const char *a,
                  const char *b)
{
    struct offcut_arch first = parse(a), second = parse(b);
    return relation(&first, &second);
}

static void code_matches_devices(void **state)
{
    (void)state;
    assert_true(holds(offcut_arch_runs_on, "gfx90a", "gfx90a:sramecc+:xnack-"));
    assert_true(holds(offcut_arch_runs_on, "gfx10-3-generic", "gfx1036"));
    assert_true(holds(offcut_arch_runs_on, "gfx9-4-generic:xnack+", "gfx950:xnack+"));
    assert_false(holds(offcut_arch_runs_on, "gfx90a:xnack+", "gfx90a:xnack-"));
    assert_false(holds(offcut_arch_runs_on, "gfx90a:xnack+", "gfx90a"));
    assert_false(holds(offcut_arch_runs_on, "gfx9-generic", "gfx908"));
}

static void ambiguous_pairs_cannot_coexist(void **state)
{
    (void)state;
    assert_true(holds(offcut_arch_can_coexist, "gfx90a:xnack+", "gfx90a:xnack-"));
    assert_true(holds(offcut_arch_can_coexist, "gfx1100", "gfx11-generic"));
    assert_false(holds(offcut_arch_can_coexist, "gfx90a", "gfx90a"));
    assert_false(holds(offcut_arch_can_coexist, "gfx90a", "gfx90a:xnack-"));
    assert_false(holds(offcut_arch_can_coexist, "gfx90a:sramecc+", "gfx90a:xnack-"));
}

static void entry_ids_split_from_the_left(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-", "gfx90a:xnack-" },
        { "hip-amdgcn-amd-amdhsa-gfx10-3-generic", "gfx10-3-generic" },
        { "hip-amdgcn-amd-amdhsa-unknown-gfx90a", "gfx90a" },
        { "hip-spirv64-amd-amdhsa--amdgcnspirv", "amdgcnspirv" },
        { "hip-amdgpu9.0a-amd-amdhsa--gfx90a:xnack-", "gfx90a:xnack-" },
        { "openmp-amdgpu9.0a-amd-amdhsa--", "gfx90a" },
        { "openmp-amdgpu10.30-amd-amdhsa", "gfx1030" },
        { "openmp-amdgpu10.3-amd-amdhsa", "gfx10-3-generic" },
        { "openmp-amdgpu11-amd-amdhsa", "gfx11-generic" },
        { "openmp-amdgpu-amd-amdhsa", "" },
        { "openmp-amdgpu99.99-amd-amdhsa", "" },
        { "openmp", "" },
        { "host-x86_64-unknown-linux", "" },
        { "host-x86_64-unknown-linux-gnu-", "" },
    };
    for (size_t i = 0; i < OFFCUT_COUNT(cases); i++)
        assert_string_equal(offcut_arch_of_entry(cases[i][0]), cases[i][1]);
    assert_string_equal(offcut_arch_of_entry("host-x86_64-unknown-linux--"), "");
    assert_true(offcut_arch_is_generic("hipv4-amdgcn-amd-amdhsa--gfx9-4-generic:xnack+"));
    assert_true(offcut_arch_is_generic("gfx19-generic"));
    assert_false(offcut_arch_is_generic("gfx1999"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_become_target_ids),    cmocka_unit_test(wrong_names_are_refused),
        cmocka_unit_test(flags_name_the_target),          cmocka_unit_test(code_matches_devices),
        cmocka_unit_test(ambiguous_pairs_cannot_coexist), cmocka_unit_test(entry_ids_split_from_the_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
