/* The text that compilers write and read: plans, dependency files and response files. */
#include "driver/clang/plan/recipe.h"

#include "base/args.h"
#include "cache/inputs/depfile.h"
#include "samples.h"

static const char answer[] =
    "AMD clang version 19.0.0git\nTarget: x86_64\nThread model: posix\nInstalledDir: /bin\n"
    "clang: warning: unused\n"
    " \"clang\" \"-cc1\" \"-triple\" \"amdgcn-amd-amdhsa\" \"-emit-obj\" \"-fcuda-is-device\" \"-D\" "
    "\"A=\\\"\\$x\\\\\n\\\"\" \"-Iinc\" \"-fnew-option\" \"-mllvm\" \"-Other\" \"-o\" \"d.o\" \"-x\" \"hip\" "
    "\"k.hip\"\n"
    " \"lld\" \"-shared\" \"-o\" \"d.out\" \"d.o\"\n"
    " \"clang-offload-bundler\" \"-type=o\" \"-targets=host-x,hipv4-y\" \"-input=/dev/null\" "
    "\"-input=d.out\" "
    "\"-output=k.hipfb\" \"--compress\"\n"
    " \"clang\" \"-cc1\" \"-emit-obj\" \"-fcuda-include-gpubinary\" \"k.hipfb\" \"-o\" \"k.o\" \"-x\" "
    "\"hip\" \"k.hip\"\n"
    " \"ld\" \"-o\" \"a.out\" \"k.o\"\n";

static void reads_a_plan(void **state)
{
    (void)state;
    struct offcut_arena arena;
    offcut_arena_open(&arena);
    struct offcut_plan plan;
    struct offcut_recipe recipe;
    struct offcut_error err;
    enum offcut_reason reason;
    assert_true(offcut_plan_parse(&arena, offcut_span_of(answer), &plan, &err));
    assert_int_equal(offcut_plan_clang_release(&plan), 19);
    assert_string_equal(plan.messages.data, "clang: warning: unused\n");
    assert_true(offcut_recipe_read(&plan, &recipe, &reason, &err));
    assert_int_equal(recipe.unit_count, 1);
    assert_string_equal(recipe.units[0].output, "k.o");
    assert_true(recipe.units[0].wants_compression);
    assert_int_equal(recipe.places[4], OFFCUT_PLACE_AFTER);
    const struct offcut_cc1 *device = recipe.devices[0].compile;
    assert_true(offcut_strv_has(&device->front_end, "A=\"$x\\\n\""));
    /* Parts lose the preprocessor's options, and keep all that are unknown. */
    assert_false(offcut_strv_has(&device->back_end, "-Iinc") || offcut_strv_has(&device->back_end, "-D"));
    assert_true(offcut_strv_has(&device->back_end, "-fnew-option") && !device->optimizes);
    offcut_arena_close(&arena);
}

static void check_plan(char *bytes, size_t size) /* NOLINT(readability-non-const-parameter): a callback */
{
    struct offcut_arena arena;
    offcut_arena_open(&arena);
    struct offcut_plan plan;
    struct offcut_recipe recipe = { 0 };
    struct offcut_error err = { .text = "" };
    enum offcut_reason reason;
    if (!offcut_plan_parse(&arena, (struct offcut_span){ bytes, size }, &plan, &err) ||
        !offcut_recipe_read(&plan, &recipe, &reason, &err))
        assert_true(err.text[0]);
    offcut_arena_close(&arena);
}

static void survives_a_damaged_plan(void **state)
{
    (void)state;
    sample_damage(offcut_span_of(answer), check_plan);
}

static void depfiles_keep_any_name(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 500; round++) {
        struct offcut_set files = { 0 }, parsed = { 0 };
        struct offcut_strv targets = { 0 };
        struct offcut_buf name = { 0 }, text = { 0 };
        for (int i = 0; i < 8; i++) {
            offcut_buf_resize(&name, 0);
            for (uint32_t size = sample_random(&seed) % 30; size > 0; size--)
                offcut_buf_add_char(&name, "ab/ #$:\\\xc3"[sample_random(&seed) % 9]);
            offcut_buf_add_text(&name, ".h");
            offcut_set_add(&files, offcut_buf_span(&name));
        }
        offcut_strv_add(&targets, "step");
        offcut_depfile_write(&targets, &files.list, round % 2, "source", &text);
        offcut_depfile_parse(offcut_buf_span(&text), &parsed);
        assert_int_equal(parsed.list.count, files.list.count);
        for (size_t i = 0; i < files.list.count; i++)
            assert_string_equal(parsed.list.items[i], files.list.items[i]);
        offcut_set_free(&files);
        offcut_set_free(&parsed);
        offcut_strv_free(&targets);
        offcut_buf_free(&name);
        offcut_buf_free(&text);
    }
}

static void splits_response_files(void **state)
{
    (void)state;
    static const char *const expected[] = { "-a", "b c", "", "d\"e'", "f g" };
    struct offcut_strv words = { 0 };
    offcut_args_split(offcut_span_of("\xef\xbb\xbf-a\r\n'b c' \"\"\td\\\"\"e'\" f\\ g\r\n"), &words);
    assert_int_equal(words.count, OFFCUT_COUNT(expected));
    for (size_t i = 0; i < OFFCUT_COUNT(expected); i++)
        assert_string_equal(words.items[i], expected[i]);
    offcut_strv_free(&words);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_a_plan),
        cmocka_unit_test(survives_a_damaged_plan),
        cmocka_unit_test(depfiles_keep_any_name),
        cmocka_unit_test(splits_response_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
