#include "split/ptx.h"
#include "ptx/join.h"

#include "samples.h"

#define HEADER ".version 8.0\n.target sm_80\n.address_size 64\n"

static const char module[] =
    "// banner\n" HEADER ".extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);\n"
    ".func max();\n.func other();\n"
    ".global .attribute(.managed) .align 4 .u32 a = 3, b;\n"
    ".global .b8 $str[2] = {65};\n.visible .global .u64 table[2] = {generic($str), max};\n"
    ".extern .shared .b8 dynamic[];\n"
    ".func max() .noreturn {\n// demoted variable\n.shared .b8 s[4];\n$L__BB0_1: bra $L__BB0_1; }\n"
    ".alias other, max;\n"
    ".visible .entry k(.param .u64 p) .maxntid 1, 1, 1 .pragma \"nounroll\"; {\n"
    ".loc 7 1 2, function_name $L__info_string4+1, inlined_at 7 3 4\n"
    "max.s32 %r1, %r2, 0; /* { b */ .pragma \"}\"; ld.u32 %r1, [a+4];\n"
    "{ prototype_9: .callprototype _ (); call %rd1, (), prototype_9; } }\n"
    ".weak .entry l { call.uni (r), vprintf, (x, y); }\n.entry m() { ret; }\n"
    ".file 7 \"k.cu\", 1, 2\n.section .debug_str {\n$L__info_string4:\n.b8 102,0\n}\n.section .debug_loc { "
    "}\n";

struct outcome {
    bool ok;
    struct offcut_buf text;
    struct offcut_error err;
};

static int free_outcome(void **state)
{
    offcut_buf_free(&((struct outcome *)*state)->text);
    return 0;
}

/* `texts` ends with NULL. */
static const char *join(struct outcome *outcome, const struct offcut_strv *order, const char *const texts[])
{
    static const char *const names[] = { "p0", "p1", "p2", "p3", "p4" };
    struct offcut_ptx_input parts[OFFCUT_COUNT(names)];
    struct offcut_ptx_join request = { .parts = parts, .order = order };
    for (; texts[request.count]; request.count++)
        parts[request.count] =
            (struct offcut_ptx_input){ names[request.count], offcut_span_of(texts[request.count]) };
    offcut_buf_resize(&outcome->text, 0);
    outcome->ok = offcut_ptx_join(&request, &outcome->text, &outcome->err);
    return outcome->ok ? offcut_buf_text(&outcome->text) : outcome->err.text;
}

#define JOIN(order, ...) join(*state, order, (const char *const[]){ __VA_ARGS__, NULL })

static void assert_refused(void **state, const char *text)
{
    const struct outcome *outcome = *state;
    assert_error(outcome->ok, &outcome->err, OFFCUT_EUNSUPPORTED, text);
}

static void indexes_items_and_references(void **state)
{
    (void)state;
    struct offcut_ptx ptx;
    struct offcut_error err;
    assert_true(offcut_ptx_index("m", offcut_span_of(module), &ptx, &err));
    const struct offcut_ptx_item *kernel = offcut_ptx_find(&ptx, offcut_span_of("k"));
    assert_true(kernel->kind == OFFCUT_PTX_ENTRY && kernel->linkage == OFFCUT_PTX_VISIBLE);
    assert_true(offcut_span_is(kernel->params, "(.param .u64 p)") &&
                offcut_span_starts(kernel->body, "{\n.loc"));
    assert_true(kernel->calls_indirectly && !offcut_ptx_find(&ptx, offcut_span_of("l"))->calls_indirectly);
    unsigned references = 0;
    for (const struct offcut_ptx_mark *mark = offcut_ptx_marks(&ptx, kernel);
         mark < offcut_ptx_marks_end(&ptx, kernel); mark++) {
        references += offcut_ptx_is_reference(mark);
        assert_true(!offcut_ptx_is_reference(mark) || offcut_span_is(ptx.items[mark->value].name, "a"));
    }
    assert_int_equal(references, 1);
    assert_true(offcut_span_is(offcut_ptx_find(&ptx, offcut_span_of("a"))->body, "3"));
    assert_true(offcut_span_is(offcut_ptx_find(&ptx, offcut_span_of("b"))->space, ".global"));
    assert_int_equal(offcut_ptx_find(&ptx, offcut_span_of("other"))->kind, OFFCUT_PTX_ALIAS);
    assert_false(offcut_ptx_find(&ptx, offcut_span_of("vprintf"))->defined);
    assert_null(offcut_ptx_find(&ptx, offcut_span_of("s")));
    offcut_ptx_free(&ptx);
}

static void names_the_line_of_a_fault(void **state)
{
    static const char *const cases[][2] = {
        { "", "p0:1: expected .version" },
        { ".version 8.0\n.entry k() {}", "p0:2: expected .target" },
        { HEADER ".entry k() {\n{ }", "p0:4: the brace is not closed" },
        { HEADER ".entry k() {\n/* }", "p0:5: the comment is not closed" },
        { HEADER "\n/* .entry", "p0:5: the comment is not closed" },
        { HEADER ".entry k() {\n.pragma \"x;\n}", "p0:5: the string is not closed" },
        { HEADER ".entry k(.param .u32 a {}", "p0:4: the parenthesis is not closed" },
        { HEADER ".entry k() {}\n.entry k() {}", "p0:5: the name is defined twice" },
        { HEADER ".func f();\n.global .u32 f;", "p0:5: the name was declared as something else" },
        { HEADER ".global .u32 a\n.global .u32 b;", "p0:5: expected ';'" },
        { HEADER ".entry k() {\n.loc 2 1 1\n}", "p0:5: no .file has this number" },
        { HEADER "}", "p0:4: expected a function" },
    };
    const struct outcome *outcome = *state;
    for (size_t i = 0; i < OFFCUT_COUNT(cases); i++) {
        JOIN(NULL, cases[i][0]);
        assert_error(outcome->ok, &outcome->err, OFFCUT_EFORMAT, cases[i][1]);
    }
}

static void renames_literals_and_labels(void **state)
{
    const char *a = HEADER ".global .b8 $str[2] = {65};\n.global .b8 $str$1[2] = {67};\n"
                           ".entry a() {\n.loc 1 1 1\n$L__BB0_1: mov %r, $str; mov %r, $str$1; } // x\n"
                           ".file 1 \"a.h\"\n";
    const char *b = HEADER ".global .b8 $str[2] = {67};\n.global .b8 $str$1[2] = {66};\n"
                           ".entry b() {\n.loc 1 1 1\n$L__BB7_1: mov %r, $str; mov %r, $str$1; $L__tmp9: }\n"
                           ".file 1 \"b.h\"\n";
    const char *expected =
        HEADER "\n.global .b8 $str[2] = {65};\n.global .b8 $str$1[2] = {67};\n"
               ".global .b8 $str$2[2] = {66};\n"
               "\n.entry a()\n{\n.loc 1 1 1\n$L__BB0_1: mov %r, $str; mov %r, $str$1; }\n"
               "\n.entry b()\n{\n.loc 2 1 1\n$L__BB1_1: mov %r, $str$1; mov %r, $str$2; $L__tmp0: }\n"
               "\t.file\t1 \"a.h\"\n\t.file\t2 \"b.h\"\n";
    assert_string_equal(JOIN(NULL, a, b), expected);
    assert_string_equal(JOIN(NULL, b, a), expected);
}

static void definitions_replace_declarations(void **state)
{
    const char *user = HEADER ".extern .func f(.param .b32 x);\n.extern .global .u32 v;\n"
                              ".global .b8 _$_str[1] = {1};\n.entry a() { call f, (v, _$_str); }\n";
    const char *home = HEADER ".global .b8 _$_str[1] = {2};\n.visible .global .u32 v;\n"
                              ".visible .global .u64 w = _$_str;\n.visible .func f(.param .b32 y) { ret; }\n";
    struct offcut_strv order = { 0 };
    offcut_strv_add_each(&order, "w", "v", "unknown", "a", "f", NULL);
    assert_string_equal(JOIN(&order, user, home),
                        HEADER "\n.visible .func f(.param .b32 y);\n.global .b8 _$_str[1] = {2};\n"
                               ".visible .global .u64 w = _$_str;\n.visible .global .u32 v;\n"
                               ".global .b8 _$_str1[1] = {1};\n\n.entry a()\n{ call f, (v, _$_str1); }\n"
                               "\n.visible .func f(.param .b32 y)\n{ ret; }\n");
    offcut_strv_free(&order);
    JOIN(NULL, user, HEADER ".func f() { ret; }\n");
    assert_refused(state, "p0 and p1 disagree about f");
}

static void refuses_parts_that_disagree(void **state)
{
    JOIN(NULL, HEADER ".func same() { ret; }\n", HEADER ".global .u32 v = 1;\n",
         HEADER ".func f() { exit; }\n.func same() { ret; }\n", HEADER ".func f() { ret; }\n",
         HEADER ".global .u32 v = 2;\n.func f() { ret; }\n");
    assert_refused(state, "p2 and p3 disagree about f");
    JOIN(NULL, HEADER ".global .b8 $str[1] = {1};\n.func f() { mov %r, $str; }\n",
         HEADER ".global .b8 $str[1] = {2};\n.func f() { mov %r, $str; }\n");
    assert_refused(state, "disagree about f");
    JOIN(NULL, HEADER ".shared .b8 s[4];\n", HEADER ".entry a() { .shared .b8 s[4]; }\n",
         HEADER ".entry b() {\n// demoted variable\n.shared .b8 s[4]; }\n");
    assert_refused(state, "p0 and p2 disagree about which function holds the shared variable s");
}

/* Returns whether the text could be split and joined again. */
static bool split_and_join(struct offcut_span text, struct offcut_buf *out)
{
    struct offcut_ptx_split split;
    struct offcut_error err;
    struct offcut_buf texts[4] = { 0 };
    struct offcut_ptx_input parts[OFFCUT_COUNT(texts)];
    bool ok = offcut_ptx_split_open("m", text, OFFCUT_COUNT(texts), &split, &err);
    if (!ok)
        assert_true(err.code != OFFCUT_ENOMEM && offcut_starts(err.text, "m:"));
    struct offcut_ptx_join request = { .parts = parts, .count = split.partition.part_count };
    for (uint32_t i = 0; i < request.count; i++) {
        assert_true(offcut_ptx_split_part(&split, i, &texts[i], &err));
        parts[i] = (struct offcut_ptx_input){ "part", offcut_buf_span(&texts[i]) };
    }
    ok = ok && offcut_ptx_join(&request, out, &err);
    for (size_t i = 0; i < OFFCUT_COUNT(texts); i++)
        offcut_buf_free(&texts[i]);
    offcut_ptx_split_close(&split);
    return ok;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): sample_damage() sets the type. */
static void check_damaged(char *bytes, size_t size)
{
    const struct offcut_ptx_input sound = { "sound", offcut_span_of(module) },
                                  damaged = { "m", { bytes, size } };
    struct offcut_buf out = { 0 };
    struct offcut_error err;
    split_and_join(damaged.text, &out);
    const struct offcut_ptx_input both[] = { damaged, sound };
    if (!offcut_ptx_join(&(struct offcut_ptx_join){ .parts = both, .count = 2 }, &out, &err))
        assert_true(err.code == OFFCUT_EFORMAT || err.code == OFFCUT_EUNSUPPORTED);
    offcut_buf_free(&out);
}

static void joining_again_changes_nothing_and_damage_is_survived(void **state)
{
    struct offcut_buf once = { 0 };
    assert_true(split_and_join(offcut_span_of(module), &once));
    assert_string_equal(JOIN(NULL, module), once.data);
    assert_string_equal(JOIN(NULL, once.data), once.data);
    offcut_buf_free(&once);
    sample_damage(offcut_span_of(module), check_damaged);
}

#define TEST(name) cmocka_unit_test_prestate_setup_teardown(name, NULL, free_outcome, &outcome)

int main(void)
{
    struct outcome outcome = { 0 };
    const struct CMUnitTest tests[] = {
        TEST(indexes_items_and_references), TEST(names_the_line_of_a_fault),
        TEST(renames_literals_and_labels),  TEST(definitions_replace_declarations),
        TEST(refuses_parts_that_disagree),  TEST(joining_again_changes_nothing_and_damage_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
