/* What edits to host code change of the device's view. Each text has OLD in the place of the edit. */
#include "split/cuda/passes.h"
#include "split/cuda/view.h"

#include "samples.h"

#define GLOBAL "__attribute__((global)) "
#define DEVICE "__attribute__((device)) "
#define KERNEL "template <class T> " GLOBAL "void k(T) {}\n"
#define LAUNCH(argument) "k<<<1, 1>>>(" argument ");"

struct host_edit {
    const char *text, *old, *new;
};

static struct offcut_cuda_source index_of(struct offcut_arena *arena, const char *text, const char *edit)
{
    struct offcut_buf edited = { .arena = arena };
    struct offcut_cuda_source source;
    struct offcut_error err;
    offcut_buf_add_text(&edited, "# 1 \"k.cu\"\n" KERNEL "void use(int); void plain(int);\n");
    offcut_buf_add_replacing(&edited, offcut_span_of(text), "OLD", edit);
    assert_true(offcut_cuda_source_read(arena, offcut_buf_span(&edited), &source, &err));
    return source;
}

enum change { NOTHING, BODIES, OUTLINE };

static enum change change_of(const struct host_edit *edit, bool by_position, bool keeps_numbers)
{
    struct offcut_arena arena;
    offcut_arena_open(&arena);
    struct offcut_buf outlines[] = { { .arena = &arena }, { .arena = &arena } },
                      bodies[] = { outlines[0], outlines[0] };
    for (size_t i = 0; i < 2; i++) {
        const struct offcut_cuda_source source = index_of(&arena, edit->text, i ? edit->new : edit->old);
        offcut_cuda_write_view(&source, by_position, keeps_numbers, &outlines[i], &bodies[i]);
    }
    enum change change =
        !offcut_span_equal(offcut_buf_span(&outlines[0]), offcut_buf_span(&outlines[1])) ? OUTLINE
        : !offcut_span_equal(offcut_buf_span(&bodies[0]), offcut_buf_span(&bodies[1]))   ? BODIES
                                                                                         : NOTHING;
    offcut_arena_close(&arena);
    return change;
}

static void assert_all(const struct host_edit *edits, size_t count, enum change change)
{
    for (const struct host_edit *edit = edits; edit < edits + count; edit++)
        if (change_of(edit, false, false) != change)
            fail_msg("misjudged '%s' for '%s' in: %s", edit->new, edit->old, edit->text);
}

static void numbers_for_run_time_are_left_out(void **state)
{
    (void)state;
    static const struct host_edit edits[] = {
        { "int f() { return OLD; }", "1", "200" },
        { "void f(float x) { x *= OLD; }", "0.5f", "12.25f" },
        { "void f(S *s) { s->n = OLD; }", "1u", "2u" },
        { "void f(int n) { if (n < 1) a::fail(\"k.cu\", OLD); else " LAUNCH("n") " }", "9", "10" },
        { "void f(int n) { switch (n) { case a::b: use(OLD); default: use(OLD); } }", "1", "2" },
        { "void f(int n) { (static_cast<bool>(n) ? void(0) : fail(OLD)); }", "1", "2" },
        { "void f() { do { try { use(OLD); } catch (...) { throw OLD; } } while (0); }", "1", "2" },
        { "struct S { S(); }; S::S() : a{1} { use(OLD); }", "1", "2" },
        { "template <int N> void f() { if constexpr (N) use(OLD); }", "1", "2" },
    };
    assert_all(edits, OFFCUT_COUNT(edits), NOTHING);
    assert_int_equal(change_of(edits, false, true), BODIES);
}

static void constants_and_types_count(void **state)
{
    (void)state;
    static const struct host_edit edits[] = {
        { "void f() { g(OLD); }", "1", "1.f" },
        { "void f() { g(OLD); }", "1.", "1.f" },
        { "void f() { g(OLD); }", "1", "1u" },
        { "void f() { g(OLD); }", "1", "0" },
        { "void f() { g(OLD); }", "1", "3000000000" },
        { "void f() { g(OLD); }", "0x1", "0x80000000" },
        { "void f() { g(OLD); }", "1_c", "2_c" },
        { "void f() { g(OLD); }", "\"a\"", "\"ab\"" },
        { "void f() { g(A<OLD>()); }", "1", "2" },
        { "void f() { x = a<h(OLD)>= 1; }", "1", "2" },
        { "void f() { g((int (*)[OLD])p); }", "1", "2" },
        { "void f() { g(__builtin_choose_expr(OLD - 1, 1, 1.f)); }", "1", "2" },
        { "void f() { g((void (*)() noexcept(OLD - 1))p); }", "1", "2" },
        { "void f() { g((int __attribute__((vector_size(OLD))))v); }", "8", "16" },
        { "void f() { const int n = OLD; }", "1", "2" },
        { "void f() { Constant n = OLD; }", "1", "2" },
        { "void f() { Constant n(OLD); }", "1", "2" },
        { "void f() { Constant(n) = OLD; }", "1", "2" },
        { "void f() { Constant(n)(OLD); }", "1", "2" },
        { "void f() { Constant &n = OLD; }", "1", "2" },
        { "void f() { constexpr int a[] = { g(OLD) }; }", "1", "2" },
        { "void f() { for (; Constant n = OLD;) ; }", "1", "2" },
        { "void f() { if constexpr (g(OLD)) ; }", "1", "2" },
        { "void f() { static_assert(g(OLD)); }", "1", "2" },
        { "void f(int n) { switch (n) { case a ? b : g(OLD): ; } }", "1", "2" },
        { "void f() { g(__builtin_LINE());OLD g(__builtin_LINE()); }", " ", "\n" },
        { "void f() { OLD }", "", "int unused;" },
    };
    for (const struct host_edit *edit = edits; edit < edits + OFFCUT_COUNT(edits); edit++)
        if (change_of(edit, false, false) == NOTHING)
            fail_msg("missed '%s' for '%s' in: %s", edit->new, edit->old, edit->text);
}

static void plain_bodies_are_not_in_the_outline(void **state)
{
    (void)state;
    static const struct host_edit edits[] = {
        { "void f() { " LAUNCH("OLD") " }", "1", "1.f" },
        { "void f(int n) { OLD }", "",
          "int a[] = { 1, 2 }; for (;;) { if (n) { g({ 1 }); } else { return { 2 }; } }" },
        { "struct S { int m() const { OLD } };", "", "return 1;" },
    };
    assert_all(edits, OFFCUT_COUNT(edits), BODIES);
}

static void what_device_code_may_use_is_in_the_outline(void **state)
{
    (void)state;
    static const struct host_edit edits[] = {
        { "constexpr int f() { return OLD; }", "1", "2" },
        { "auto f() { return OLD; }", "1", "2" },
        { "decltype(auto) f() { return OLD; }", "1", "2" },
        { "struct S { " DEVICE "int m(); }; int S::m() { return OLD; }", "1", "2" },
        { "struct B { virtual " DEVICE "int m(); }; struct D : B { int m() { return OLD; } };", "1", "2" },
        { "template <> void k(long) { use(OLD); }", "1", "2" },
        { "void f() { constexpr int n = OLD; " LAUNCH("[] { return n; }") " }", "1", "2" },
        { "void f() { constexpr int n = OLD; g([]() constexpr { return n; }); }", "1", "2" },
        { "void f() { constexpr int n = OLD; if (n) [&](int) { use(n); }(1); }", "1", "2" },
        { "void f() { struct { int a[OLD]; } s; }", "1", "2" },
        { "void f() { enum E : int { A = OLD }; }", "1", "2" },
        { "void f() {\n#pragma pack(OLD)\n}", "1", "2" },
    };
    assert_all(edits, OFFCUT_COUNT(edits), OUTLINE);
}

/* The edit adds a use of x. */
static void bodies_that_another_pass_sees_otherwise_are_its_own(void **state)
{
    (void)state;
    static const struct {
        const char *ours, *theirs;
        bool is_own;
    } cases[] = {
        { "int x; void f() { OLD }", "int x; void f() { OLD }", false },
        { "int y; void f() { OLD }", "long y; void f() { OLD }", false },
        { GLOBAL "void x() { 1; } void f() { OLD }", GLOBAL "void x() { 2; } void f() { OLD }", false },
        { "void f() { OLD }", "void f() {}", true },
        { "const int y = 1, z = 1; enum { x = y }; void f() { OLD }",
          "const int y = 2, z = 1; enum { x = y }; void f() { OLD }", true },
        { "int y; template <class T> void x(T) { y; } void f() { OLD }",
          "long y; template <class T> void x(T) { y; } void f() { OLD }", true },
        { "int y; void x(int) { y; } void f() { OLD }", "long y; void x(int) { y; } void f() { OLD }",
          false },
        { "int operator+(A, A); void f() { OLD }", "long operator+(A, A); void f() { OLD }", true },
        { "static int x; " GLOBAL "void g() {} void f() { OLD }",
          "static int x; " GLOBAL "void g() { x; } void f() { OLD }", true },
        { "int x; void f() { OLD }", "long x; void f() { OLD }", true },
        { "int x; void f() { OLD }", "void f() { OLD }", true },
        { "void f() { OLD }", "int x; void f() { OLD }", true },
        { "template <class T> void x(T) { 1; } void f() { OLD }",
          "template <class T> void x(T) {} void f() { OLD }", true },
    };
    for (size_t i = 0; i < OFFCUT_COUNT(cases); i++) {
        struct offcut_arena arena;
        offcut_arena_open(&arena);
        uint64_t sums[2];
        for (size_t k = 0; k < OFFCUT_COUNT(sums); k++) {
            const struct offcut_cuda_source ours = index_of(&arena, cases[i].ours, k ? "x(1);" : ""),
                                            theirs = index_of(&arena, cases[i].theirs, k ? "x(1);" : "");
            sums[k] = offcut_cuda_sum_own_bodies(&ours, &theirs);
        }
        offcut_arena_close(&arena);
        if ((sums[0] != sums[1]) != cases[i].is_own)
            fail_msg("misjudged '%s' beside '%s'", cases[i].ours, cases[i].theirs);
    }
}

static void positions_count_if_they_are_asked_for(void **state)
{
    (void)state;
    const struct host_edit within = { "void f() {\nuse(OLD);\n}\n" GLOBAL "void g() {}", "1", "1000" },
                           moving = { "void f() {\nuse(1);OLD\n}\n" GLOBAL "void g() {}", "", "\n" };
    assert_int_equal(change_of(&within, true, false), NOTHING);
    assert_int_equal(change_of(&moving, false, false), NOTHING);
    assert_int_equal(change_of(&moving, true, false), OUTLINE);
}

static void a_stub_follows_its_kernels(void **state)
{
    (void)state;
    struct offcut_arena arena;
    offcut_arena_open(&arena);
    const char *text = "OLD" GLOBAL "void\ng() {}";
    const struct offcut_cuda_source before = index_of(&arena, text, ""),
                                    after = index_of(&arena, text, "# 50 \"other.cu\"\n");
    struct offcut_buf detached = { .arena = &arena }, attached = detached;
    assert_true(offcut_cuda_detach_stub(
        &before, offcut_span_of("# 4 \"k.cu\" 3\nvoid g()\n# 1 \"a.stub.c\"\n"), "a.stub.c", &detached));
    assert_true(offcut_cuda_attach_stub(&after, offcut_buf_span(&detached), "b.stub.c", &attached));
    assert_string_equal(attached.data, "# 51 \"other.cu\" 3\nvoid g()\n# 1 \"b.stub.c\"\n");
    assert_false(offcut_cuda_detach_stub(&before, offcut_span_of("# 9 \"k.cu\"\n"), "a.stub.c", &detached));
    offcut_arena_close(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_for_run_time_are_left_out),
        cmocka_unit_test(constants_and_types_count),
        cmocka_unit_test(plain_bodies_are_not_in_the_outline),
        cmocka_unit_test(what_device_code_may_use_is_in_the_outline),
        cmocka_unit_test(bodies_that_another_pass_sees_otherwise_are_its_own),
        cmocka_unit_test(positions_count_if_they_are_asked_for),
        cmocka_unit_test(a_stub_follows_its_kernels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
