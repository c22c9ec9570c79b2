/* Reading nvcc's dry run as a shell would. */
#include "driver/nvcc/plan.h"

#include "base/file.h"
#include "driver/nvcc/shell.h"
#include "samples.h"

#include <stdio.h>
#include <stdlib.h>

static const struct offcut_strv no_changes;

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
    assert_true(offcut_nvcc_plan_parse(&arena, offcut_span_of(answer), &no_changes, &plan, &err));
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

/* The shell itself is asked for the words, one a line. */
static void variables_and_patterns_are_the_shell_s(void **state)
{
    (void)state;
    static const char *const lines[] = { "a$SET.b \"a$SET.b\" ${SET}x \"${SET}\"x",
                                         "a $UNSET \"$UNSET\" $UNSET'' x${UNSET}y",
                                         "\\\\$ORIGIN/lib \"\\$SET\" '$SET' a$ \"a$\" $/ $PWD",
                                         "-fexclude=.*[.]h \"/*\" /\"*\"? \"$STAR\" /none/$STAR" };
    assert_int_equal(setenv("SET", " one  'two' ", 1) | setenv("STAR", "*", 1), 0);
    for (size_t i = 0; i < OFFCUT_COUNT(lines); i++) {
        struct offcut_arena arena;
        offcut_arena_open(&arena);
        struct offcut_strv words = { .arena = &arena };
        struct offcut_buf ours = { .arena = &arena }, theirs = { .arena = &arena };
        assert_true(offcut_shell_split(offcut_span_of(lines[i]), &no_changes, &words));
        for (size_t k = 0; k < words.count; k++)
            offcut_buf_printf(&ours, "%s\n", words.items[k]);
        /* NOLINTNEXTLINE(cert-env33-c) */
        FILE *shell = popen(offcut_arena_printf(&arena, "printf '%%s\\n' %s", lines[i]), "r");
        assert_true(shell && offcut_fd_read(fileno(shell), &theirs));
        assert_int_equal(pclose(shell), 0);
        assert_string_equal(offcut_buf_text(&ours), offcut_buf_text(&theirs));
        offcut_arena_close(&arena);
    }
}

static void what_needs_a_shell_is_refused(void **state)
{
    (void)state;
    static const char *const lines[] = { "#$ gcc \"$RANDOM\"", "#$ gcc \"$(date)\"",
                                         "#$ gcc \"`date`\"",  "#$ gcc /*",
                                         "#$ gcc; rm x",       "#$ gcc > x",
                                         "#$ gcc ~/x",         "#$ gcc \"open",
                                         "#$ A=/*\n#$ gcc $A", "#$ gcc ${A:-b}",
                                         "#$ gcc $1",          "#$ gcc $$",
                                         "#$ gcc \\",          "#$ " };
    for (size_t i = 0; i < OFFCUT_COUNT(lines); i++) {
        struct offcut_arena arena;
        offcut_arena_open(&arena);
        struct offcut_nvcc_plan plan;
        struct offcut_error err;
        if (offcut_nvcc_plan_parse(&arena, offcut_span_of(lines[i]), &no_changes, &plan, &err))
            fail_msg("accepted: %s", lines[i]);
        assert_non_null(strstr(err.text, "needs a shell"));
        offcut_arena_close(&arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_are_the_shell_s),
        cmocka_unit_test(variables_and_patterns_are_the_shell_s),
        cmocka_unit_test(what_needs_a_shell_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
