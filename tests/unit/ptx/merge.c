/* Merging kernels from several runs of cicc. */
#include "ptx/merge.h"

#include "samples.h"

#define HEADER ".version 8.0\n.target sm_80\n.address_size 64\n"
#define ABSENT "{ // absent\n ret; }\n"

struct merged {
    struct offcut_arena arena;
    struct offcut_ptx_ranks ranks;
    struct offcut_ptx_pick picks[4];
    struct offcut_error err;
};

static int open_merged(void **state)
{
    static struct merged merged;
    offcut_arena_open(&merged.arena);
    merged.ranks = offcut_ptx_ranks_in(&merged.arena);
    for (const char *name = "vwfabc"; *name; name++)
        offcut_ptx_rank_name(&merged.ranks, (struct offcut_span){ name, 1 });
    *state = &merged;
    return 0;
}

static int close_merged(void **state)
{
    offcut_arena_close(&((struct merged *)*state)->arena);
    return 0;
}

/* The kernels a, b and c come from the modules that `sources` numbers. The first module is the base. NULL on
 * failure. */
static const char *merge(struct merged *self, const char *sources, const char *base, const char *other)
{
    struct offcut_ptx first, second;
    assert_true(offcut_ptx_index("base", offcut_span_of(base), &first, &self->err));
    assert_true(offcut_ptx_index("other", offcut_span_of(other), &second, &self->err));
    const struct offcut_ptx *modules[] = { &first, &second };
    struct offcut_ptx_merge request = { modules, 2, 0, self->picks, 0, "// absent", &self->ranks };
    for (uint32_t i = 0; sources[i]; i++)
        self->picks[request.pick_count++] =
            (struct offcut_ptx_pick){ { &"abc"[i], 1 }, .module = (uint32_t)(sources[i] - '0') };
    struct offcut_buf out = { .arena = &self->arena };
    bool ok = offcut_ptx_merge(&request, &out, &self->err);
    offcut_ptx_free(&first);
    offcut_ptx_free(&second);
    return ok ? offcut_buf_text(&out) : NULL;
}

static void the_result_does_not_depend_on_the_runs(void **state)
{
    struct merged *self = *state;
    offcut_ptx_rank_string(&self->ranks, offcut_span_of("B"));
    offcut_ptx_rank_string(&self->ranks, offcut_span_of("A"));
    const char *whole =
        HEADER ".global .u32 v;\n.global .b8 $str$4[2] = {66};\n.global .b8 $str$7[2] = {65};\n"
               ".entry a() { $L__BB3_1: mov %r, $str$7; }\n.entry b() { mov %r, $str$4; mov %r, $str$7; }\n";
    const char *base = HEADER ".global .u32 v;\n.global .b8 $str[2] = {65};\n"
                              ".entry a() { $L__BB0_1: mov %r, $str; }\n.entry b() " ABSENT;
    const char *old = HEADER ".global .u32 w;\n.global .b8 $str[2] = {65};\n.global .b8 $str$1[2] = "
                             "{66};\n.global .b8 $str$2[2] = {67};\n"
                             ".entry b() { mov %r, $str$1; mov %r, $str; }\n.entry a() { mov %r, $str$2; }\n";
    const char *expected = HEADER
        "\n.global .u32 v;\n.global .b8 $str[2] = {66};\n.global .b8 $str$1[2] = {65};\n"
        "\n.entry a()\n{ $L__BB0_1: mov %r, $str$1; }\n\n.entry b()\n{ mov %r, $str; mov %r, $str$1; }\n";
    assert_string_equal(merge(self, "00", whole, old), expected);
    assert_string_equal(merge(self, "01", base, old), expected);
    assert_null(merge(self, "00", base, old));
    assert_error(false, &self->err, OFFCUT_EUNSUPPORTED, "no run has compiled the kernel b");
}

#define F ".func f() { ret; }\n"
#define CALLS(kernel) ".entry " kernel "() { call f; }\n"
#define ALONE(kernel) ".entry " kernel "() { ret; }\n"

static void an_internal_function_needs_the_callers_that_it_had(void **state)
{
    struct merged *self = *state;
    const char *old = HEADER F CALLS("a") CALLS("b") ALONE("c");
    assert_non_null(merge(self, "110", HEADER ALONE("c"), old));
    assert_true(self->picks[1].group == 0 && self->picks[2].group == 2);
    /* One more caller, even though the function reads the same; and one less. */
    assert_null(merge(self, "110", HEADER F CALLS("c"), old));
    assert_true(self->picks[0].is_conflicted && self->picks[1].is_conflicted && self->picks[2].is_conflicted);
    assert_null(merge(self, "101", HEADER ALONE("b"), old));
    assert_true(self->picks[0].is_conflicted && !self->picks[1].is_conflicted &&
                !self->picks[2].is_conflicted);
}

static void a_function_that_others_can_call_comes_from_the_base(void **state)
{
    struct merged *self = *state;
    assert_non_null(strstr(merge(self, "10", HEADER ".visible .func f() { exit; }\n" CALLS("b"),
                                 HEADER ".visible " F CALLS("a") CALLS("b")),
                           "exit"));
    assert_non_null(strstr(merge(self, "10", HEADER ".func f() { exit; }\n.global .u64 v = f;\n" CALLS("b"),
                                 HEADER F ".global .u64 v = f;\n" CALLS("a") CALLS("b")),
                           "exit"));
    assert_null(merge(self, "1", HEADER F ".visible .func g() { call f; }\n",
                      HEADER F ".visible .func g() { call f; }\n" CALLS("a")));
    assert_true(self->picks[0].needs_base && self->picks[0].is_conflicted);
}

#define V(align) ".global .align " align " .u32 v = 1;\n"
#define LOADS(kernel) ".entry " kernel "() { ld.u32 %r, [v]; }\n"

static void a_variable_keeps_the_alignment_that_its_users_gave_it(void **state)
{
    struct merged *self = *state;
    assert_non_null(merge(self, "10", HEADER V("4") LOADS("b"), HEADER V("4") LOADS("a") LOADS("b")));
    assert_non_null(strstr(merge(self, "10", HEADER V("4") ALONE("b"), HEADER V("16") LOADS("a") ALONE("b")),
                           ".align 16"));
    assert_null(merge(self, "10", HEADER V("4") ALONE("b"), HEADER V("16") LOADS("a") LOADS("b")));
    assert_null(merge(self, "10", HEADER V("16") LOADS("b"), HEADER V("4") LOADS("a") LOADS("b")));
    assert_null(merge(self, "1", HEADER ".global .align 4 .u32 v = 2;\n", HEADER V("4") LOADS("a")));
}

#define NAMELESS ".global .b8 __unnamed_1[2] = {107};\n"
#define NAMES(kernel) ".entry " kernel "() { mov %r, __unnamed_1; }\n"

static void equal_nameless_objects_are_one_only_if_the_source_has_one(void **state)
{
    struct merged *self = *state;
    offcut_ptx_rank_nameless(&self->ranks, offcut_span_of("k"), offcut_span_of("v"));
    assert_null(
        strstr(merge(self, "10", HEADER NAMELESS NAMES("b"), HEADER NAMELESS NAMES("a")), "__unnamed_2"));
    offcut_ptx_rank_nameless(&self->ranks, offcut_span_of("k"), offcut_span_of("w"));
    assert_non_null(
        strstr(merge(self, "10", HEADER NAMELESS NAMES("b"), HEADER NAMELESS NAMES("a")), "__unnamed_2"));
    assert_null(
        merge(self, "1", HEADER NAMELESS ".global .u64 v = __unnamed_1;\n", HEADER NAMELESS NAMES("a")));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_merged, close_merged)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_result_does_not_depend_on_the_runs),
        TEST(an_internal_function_needs_the_callers_that_it_had),
        TEST(a_function_that_others_can_call_comes_from_the_base),
        TEST(a_variable_keeps_the_alignment_that_its_users_gave_it),
        TEST(equal_nameless_objects_are_one_only_if_the_source_has_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
