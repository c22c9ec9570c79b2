#include "base/option.h"

#include "samples.h"
#include "words.h"

static void matches_each_form(void **state)
{
    (void)state;
    enum { UNKNOWN, COMPILE, INCLUDE, OUTPUT, ARCH, FIRST, PREFIX, LONG, LETTER };
    static const struct offcut_option table[] = {
        { "-c", OFFCUT_ALONE, COMPILE, 0 },
        { "-I", OFFCUT_JOINED | OFFCUT_SEPARATE, INCLUDE, 0 },
        { "-o", OFFCUT_SEPARATE, OUTPUT, 0 },
        { "--arch", OFFCUT_EQUALS, ARCH, 0 },
        { "-fone", OFFCUT_ALONE, FIRST, 0 },
        { "-f", OFFCUT_JOINED, PREFIX, 0 },
        { "keep", OFFCUT_EQUALS | OFFCUT_SEPARATE, LONG, 0 },
        { "x", OFFCUT_SEPARATE, LETTER, 0 },
    };
    static const struct {
        char *words[3];
        int meaning;
        size_t word_count;
        const char *value;
    } cases[] = {
        { { "-c", "next" }, COMPILE, 1, "" },
        { { "-cc1" }, UNKNOWN, 1, "-cc1" },
        { { "-c=1" }, UNKNOWN, 1, "-c=1" },
        { { "-Idir", "next" }, INCLUDE, 1, "dir" },
        { { "-I=dir" }, INCLUDE, 1, "=dir" },
        { { "-I", "dir" }, INCLUDE, 2, "dir" },
        { { "-o", "-c" }, OUTPUT, 2, "-c" },
        { { "-o" }, OUTPUT, 1, "" },
        { { "-object", "next" }, UNKNOWN, 1, "-object" },
        { { "--arch=a=b" }, ARCH, 1, "a=b" },
        { { "--arch=", "next" }, ARCH, 1, "" },
        { { "--arch", "next" }, ARCH, 1, "" },
        { { "--archive" }, UNKNOWN, 1, "--archive" },
        { { "-arch=a" }, UNKNOWN, 1, "-arch=a" },
        { { "-fone" }, FIRST, 1, "" },
        { { "-fones" }, PREFIX, 1, "ones" },
        { { "-f", "next" }, PREFIX, 1, "" },
        { { "-keep=a" }, LONG, 1, "a" },
        { { "--keep", "a" }, LONG, 2, "a" },
        { { "---keep" }, UNKNOWN, 1, "---keep" },
        { { "keep" }, UNKNOWN, 1, "keep" },
        { { "-x", "cu" }, LETTER, 2, "cu" },
        { { "--x", "cu" }, UNKNOWN, 1, "--x" },
        { { "-" }, UNKNOWN, 1, "-" },
        { { "" }, UNKNOWN, 1, "" },
    };
    for (size_t i = 0; i < OFFCUT_COUNT(cases); i++) {
        struct offcut_option_match found = offcut_option_match(table, OFFCUT_COUNT(table), cases[i].words);
        assert_string_equal(found.value, cases[i].value);
        assert_int_equal(found.option->meaning, cases[i].meaning);
        assert_int_equal(found.word_count, cases[i].word_count);
    }
}

static void finds_the_first_word_that_begins_with_a_name(void **state)
{
    (void)state;
    const struct offcut_strv *words = WORDS("cc", "time", "-O2", "--time=x", "-gdwarf");
    assert_string_equal(offcut_option_find(words, OFFCUT_NAMES("-g", "time")), "--time=x");
    assert_string_equal(offcut_option_find(words, OFFCUT_NAMES("-g")), "-gdwarf");
    assert_null(offcut_option_find(words, OFFCUT_NAMES("-O22", "-dwarf")));
    assert_null(offcut_option_find(&(struct offcut_strv){ 0 }, OFFCUT_NAMES("-g")));
}

static void the_last_value_counts(void **state)
{
    (void)state;
    assert_string_equal(offcut_option_value(WORDS("cc", "-arch=a", "--arch", "b", "-archive"), "arch"), "b");
    assert_string_equal(offcut_option_value(WORDS("cc", "-arch", "a", "-arch=b"), "-arch"), "b");
    assert_null(offcut_option_value(WORDS("-arch=program", "a"), "-arch"));
    assert_null(offcut_option_value(WORDS("cc", "-arch"), "-arch"));
    assert_null(offcut_option_value(&(struct offcut_strv){ 0 }, "-arch"));
}

static void finds_the_last_output(void **state)
{
    (void)state;
    assert_int_equal(offcut_option_output(WORDS("cc", "-o", "a", "--output-file", "b", "-c")), 4);
    assert_int_equal(offcut_option_output(WORDS("cc", "--output-file", "a", "-o", "b")), 4);
    assert_int_equal(offcut_option_output(WORDS("cc", "-object", "a", "-o")), 0);
    assert_int_equal(offcut_option_output(&(struct offcut_strv){ 0 }), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matches_each_form),
        cmocka_unit_test(finds_the_first_word_that_begins_with_a_name),
        cmocka_unit_test(the_last_value_counts),
        cmocka_unit_test(finds_the_last_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
