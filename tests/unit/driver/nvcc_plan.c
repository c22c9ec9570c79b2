/* Reading nvcc's dry run as a shell would. */
#include "driver/nvcc/plan.h"

#include "samples.h"

static void words_are_the_shell_s(void **state)
{
    (void)state;
    static const char answer[] = "nvcc warning : something\n"
                                 "#$ TOP=/old\n"
                                 "#$ TOP=/a b\n"
                                 "#$ \"$TOP/cicc\" -I\"x y\" -D \"X=\\\"q$ r\\\"\" '$no' a\\ b \\$ORIGIN "
                                 "\"\" -D__CUDACC_VER_MAJOR__=12 "
                                 "-D__CUDACC_VER_MINOR__=4 > /t/x_stdout 2>/t/x_stderr\n"
                                 "#$ -- Filter Dependencies -- > a b.d\n";
    static const char *const words[] = {
        "/a b/cicc", "-Ix y", "-D", "X=\"q$ r\"", "$no", "a b", "$ORIGIN", ""
    };
    struct offcut_arena arena;
    offcut_arena_open(&arena);
    struct offcut_nvcc_plan plan;
    struct offcut_error err;
    assert_true(offcut_nvcc_plan_parse(&arena, offcut_span_of(answer), &plan, &err));
    assert_int_equal(plan.count, 2);
    assert_int_equal(plan.env.count, 1);
    assert_int_equal(plan.release, 1204);
    assert_string_equal(plan.messages.data, "nvcc warning : something\n");
    assert_int_equal(plan.jobs[0].kind, OFFCUT_NVCC_CICC);
    assert_int_equal(plan.jobs[0].argv.count, OFFCUT_COUNT(words) + 2);
    for (size_t i = 0; i < OFFCUT_COUNT(words); i++)
        assert_string_equal(plan.jobs[0].argv.items[i], words[i]);
    assert_int_equal(plan.jobs[1].kind, OFFCUT_NVCC_DEPFILE);
    assert_string_equal(plan.jobs[1].argv.items[0], "a b.d");
    offcut_arena_close(&arena);
}

static void what_needs_a_shell_is_refused(void **state)
{
    (void)state;
    static const char *const lines[] = { "#$ gcc \"$HOME\"",
                                         "#$ gcc \"$(date)\"",
                                         "#$ gcc \"`date`\"",
                                         "#$ gcc *.o",
                                         "#$ gcc; rm x",
                                         "#$ gcc > x",
                                         "#$ gcc ~/x",
                                         "#$ gcc \"open",
                                         "#$ A=b c\n#$ gcc $A",
                                         "#$ gcc \\",
                                         "#$ " };
    for (size_t i = 0; i < OFFCUT_COUNT(lines); i++) {
        struct offcut_arena arena;
        offcut_arena_open(&arena);
        struct offcut_nvcc_plan plan;
        struct offcut_error err;
        if (offcut_nvcc_plan_parse(&arena, offcut_span_of(lines[i]), &plan, &err))
            fail_msg("accepted: %s", lines[i]);
        assert_non_null(strstr(err.text, "needs a shell"));
        offcut_arena_close(&arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_are_the_shell_s),
        cmocka_unit_test(what_needs_a_shell_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
