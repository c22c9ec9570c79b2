#include "driver/host_options.h"

#include "samples.h"
#include "words.h"

static const char *first_without(const struct offcut_strv *words, enum offcut_host_trait trait)
{
    const char *word = offcut_host_option_without(words, trait);
    return word ? word : "none";
}

/* Each option has the traits up to `most`, and no others. */
static void assert_traits(const struct offcut_strv *options, int most)
{
    for (size_t i = 0; i < options->count; i++)
        for (int trait = OFFCUT_HOST_SELF_CONTAINED; trait <= OFFCUT_HOST_SEPARABLE; trait++)
            assert_string_equal(first_without(WORDS("cc", "-O2", options->items[i]), trait),
                                trait <= most ? "none" : options->items[i]);
}

static void plain_options_are_separable(void **state)
{
    (void)state;
    assert_traits(WORDS("-cc1", "-O3", "-Wall", "-w", "-std=c++17", "-fexceptions", "-fno-rtti",
                        "-ffp-contract=off", "-fvisibility=hidden", "-mframe-pointer=none", "main.cpp"),
                  OFFCUT_HOST_SEPARABLE);
}

static void options_that_bitcode_does_not_carry_are_not_separable(void **state)
{
    (void)state;
    assert_traits(WORDS("-g", "-gembed-source", "-mthread-model", "-fopenmp-targets=amdgcn-amd-amdhsa",
                        "-fsanitize=address", "-flto", "-march=native", "-Wa,--noexecstack", "-Wp,-DX",
                        "-Wp,-U_FORTIFY_SOURCE,-D_FORTIFY_SOURCE=3", "-Rpass=inline", "-fopt-info-vec", "-p"),
                  OFFCUT_HOST_SELF_CONTAINED);
}

static void options_that_read_or_write_other_files_have_no_trait(void **state)
{
    (void)state;
    assert_traits(WORDS("@options", "-gsplit-dwarf", "-gmodules", "-gen-reproducer", "--coverage",
                        "-ftest-coverage", "-fprofile-arcs", "-fprofile-use", "-fauto-profile",
                        "-fstack-usage", "-fcallgraph-info", "-fdump-tree-all", "-fopt-info-all=log",
                        "-fsave-optimization-record", "-ftime-trace", "-save-temps", "-fplugin=a.so",
                        "-fpass-plugin=a.so", "-fmodules", "-include-pch", "-mlink-bitcode-file",
                        "-module-dependency-dir", "-Wa,-alh=listing", "-Wp,-MD,a.d", "-MD", "-aux-info",
                        "-load", "-Wa,--noexecstack,-al=listing", "-Wp,-DX,-MD,a.d"),
                  0);
}

static void unknown_options_have_no_trait(void **state)
{
    (void)state;
    assert_traits(
        WORDS("-fnew-thing", "--new-thing", "-", "-wrapper", "-coverage-notes-file", "-opt-record-file"), 0);
}

/* What GCC 10 gives cc1plus for -g3 under RPM's flags, and clang its front end with CPLUS_INCLUDE_PATH set.
 */
static void compilers_own_words_are_known(void **state)
{
    (void)state;
    const struct offcut_strv *words =
        WORDS("cc1plus", "-quiet", "-v", "-imultilib", ".", "-iprefix", "/usr/lib/", "-dD", "-D_GNU_SOURCE",
              "a.cpp", "-dumpbase", "a.cpp", "-mtune=generic", "-auxbase-strip", "a.s", "-g3", "-version",
              "-specs=hardened", "-frecord-gcc-switches", "-cxx-isystem", "/opt/include", "-Xclang",
              "-fno-pch-timestamp", "-o", "a.s");
    assert_string_equal(first_without(words, OFFCUT_HOST_SELF_CONTAINED), "none");
    assert_string_equal(first_without(WORDS("clang", "-Xclang", "-load"), OFFCUT_HOST_SELF_CONTAINED),
                        "-load");
}

static void a_value_that_looks_like_an_option_is_skipped(void **state)
{
    (void)state;
    const struct offcut_strv *words =
        WORDS("clang", "-target-feature", "-avx", "-mllvm", "-amdgpu-x", "-avx2", "-y");
    assert_string_equal(first_without(words, OFFCUT_HOST_SEPARABLE), "-avx2");
    assert_string_equal(first_without(WORDS("cc", "-o", "-y", "-c"), OFFCUT_HOST_SELF_CONTAINED), "none");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_options_are_separable),
        cmocka_unit_test(options_that_bitcode_does_not_carry_are_not_separable),
        cmocka_unit_test(options_that_read_or_write_other_files_have_no_trait),
        cmocka_unit_test(unknown_options_have_no_trait),
        cmocka_unit_test(compilers_own_words_are_known),
        cmocka_unit_test(a_value_that_looks_like_an_option_is_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
