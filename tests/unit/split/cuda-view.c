/* Which edits to host code leave the device's view as it is. Each text has OLD in the place of the edit. */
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

/* `host_text` is what the host pass sees. */
static bool keeps_view(const struct host_edit *edit, const char *host_text, bool by_position)
{
    struct offcut_arena arena;
    offcut_arena_open(&arena);
    struct offcut_buf views[] = { { .arena = &arena }, { .arena = &arena } };
    for (size_t i = 0; i < 2; i++) {
        const struct offcut_cuda_source device = index_of(&arena, edit->text, i ? edit->new : edit->old),
                                        host = index_of(&arena, host_text, i ? edit->new : edit->old);
        offcut_cuda_write_view(&device, &host, by_position, &views[i]);
    }
    bool is_same = offcut_span_equal(offcut_buf_span(&views[0]), offcut_buf_span(&views[1]));
    offcut_arena_close(&arena);
    return is_same;
}

static void assert_all(const struct host_edit *edits, size_t count, bool keep)
{
    for (const struct host_edit *edit = edits; edit < edits + count; edit++)
        if (keeps_view(edit, edit->text, false) != keep)
            fail_msg("misjudged '%s' for '%s' in: %s", edit->new, edit->old, edit->text);
}

static void plain_host_code_is_left_out(void **state)
{
    (void)state;
    static const struct host_edit edits[] = {
        { "int f() { return OLD; }", "1", "2" },
        { "void f(int n) {OLD " LAUNCH("n") " }", "", " { volatile int x = 1; (void)x; }\n\n" },
        { "void f(int n) { " LAUNCH("n") " OLD }", "",
          "for (int i = 0; i < n; i++) if (i & 1) use(i); else continue;" },
        { "void f(int n) { if (n) { OLD " LAUNCH("n") " } else use(1); }", "use(2);",
          "int a = n, b[2]; plain(a + b[0]);" },
        { "void f(int n) { switch (n) { case 1: OLD break; default: " LAUNCH("n") " } }", "",
          "do use(n); while (--n);" },
        { "void f() { try { OLD } catch (...) { throw; } }", "use(1);", "use(2);" },
        { "static int g() { return 1; } int f() { return g() + OLD; }", "1", "2" },
        { "void g() { " LAUNCH("1") " } void f() { OLD }", "g();", "" },
        { "struct S { int m() const { return OLD; } };", "1", "2" },
        { "struct S { S(); }; S::S() : a{1} { use(OLD); }", "1", "2" },
        { "template <class T> void f(T t) { use(OLD); " LAUNCH("t") " }", "1", "2" },
    };
    assert_all(edits, OFFCUT_COUNT(edits), true);
}

static void what_may_instantiate_a_kernel_stays(void **state)
{
    (void)state;
    static const struct host_edit edits[] = {
        { "void f() { " LAUNCH("OLD") " }", "1", "1.f" },
        { "void f() { use((int)&k<OLD>); }", "int", "long" },
        { "void f() { OLD x = 1; " LAUNCH("x") " }", "int", "long" },
        { "void f() { OLD a = 1; auto b = a; decltype(b) c; " LAUNCH("c") " }", "int", "long" },
        { "void f() { OLD (*x)(int) = 0; " LAUNCH("x") " }", "int", "long" },
        { "struct T; int x; void f() { OLD " LAUNCH("x") " }", "", "T (x);" },
        { "void f() { for (OLD i = 0;;) " LAUNCH("i") " }", "int", "long" },
        { "void f() { if (OLD i = 1) " LAUNCH("i") " }", "int", "long" },
        { "void f() { for (auto &[a, b] : OLD) " LAUNCH("b") " }", "ints", "longs" },
        { "void f() { const int n = OLD; " LAUNCH("A<n>()") " }", "1", "2" },
        { "int x; void f() { OLD " LAUNCH("x") " }", "{ long x = 1; use(x); }", "long x = 1; use(x);" },
        { "void f() { OLD " LAUNCH("x") " }", "using namespace a;", "using namespace b;" },
        { "template <int N> void f() { constexpr int m = OLD; if constexpr (m) " LAUNCH("1") " }", "0", "1" },
        { "template <int N> void f() { if constexpr (N) OLD " LAUNCH("1") " }", "use(1);", "" },
        { "template <class T> void g(T t) { " LAUNCH(
              "t") " } template <class T> void h(T t) { g(t); } void f() { h(OLD); }",
          "1", "1.f" },
        { "template <class T> void h(T t) { later(t); } void f() { h(OLD); } template <class T> void later(T "
          "t) { " LAUNCH("t") " }",
          "A()", "B()" },
        { "void g(auto t) { " LAUNCH("t") " } void f() { g(OLD); }", "1", "1.f" },
        { "auto g = [](auto t) { " LAUNCH("t") " }; void f() { g(OLD); }", "1", "1.f" },
        { "void f() { auto g = [](auto t) { " LAUNCH("t") " }; g(1); g(OLD); }", "1", "1.f" },
        { "struct S { template <class T> void m(T t) { " LAUNCH("t") " } }; void f(S &s) { s.m(OLD); }", "1",
          "1.f" },
        { "struct S { template <class T> void m(T); void n() { m(OLD); } }; template <class T> void S::m(T "
          "t) { " LAUNCH("t") " }",
          "1", "1.f" },
        { "template <class T> struct S { S(T t) { " LAUNCH(
              "t") " } }; using U = S<int>; U make(); void f() { auto a = make(); use(a); OLD }",
          "", "a = 1;" },
        { "struct P {}; template <class T> void operator+(P, T t) { " LAUNCH(
              "t") " } void f(P p) { p + OLD; }",
          "1", "1.f" },
        { "template <class A, class T> void operator+(A, T t) { " LAUNCH("t") " } void f(P p) { p + OLD; }",
          "1", "1.f" },
        { "template <class T> struct S { S(int); S(T *p) { " LAUNCH(
              "p") " } }; S<int> f(int *p) { return OLD; }",
          "3", "p" },
        { "template <class T> T f(int *p) { return OLD; }", "3", "p" },
        { "void f() { B<OLD, N == 2> b; use(b); " LAUNCH("b.p") " }", "int", "long" },
        { "template <bool> struct L { void m(auto t) { " LAUNCH(
              "t") " } }; void f() { L<1 != 2> l; l.m(OLD); }",
          "1", "1.f" },
        { "void f() { auto const [a, n] = OLD(); use(n); " LAUNCH("a") " }", "ints", "longs" },
        { "void f() { constexpr int n = OLD; use(n); " LAUNCH("[] " DEVICE
                                                              "() {\n#pragma unroll n\nfor (;;); }") " }",
          "2", "8" },
        { "struct M {}; struct E { void m(auto t) { " LAUNCH(
              "t") " } }; E operator+(M, M); void f(M a) { (a + a).m(OLD); }",
          "1", "1.f" },
        { "typedef long size; template <class W> void operator>>=(W &v, size) { " LAUNCH(
              "v") " } void f(A a, B b) { use(a, b); OLD >>= 2; }",
          "a", "b" },
        { "template <class F> void f(F callback) { callback(OLD); }", "1", "1.f" },
        { "template <class T> struct S { T t; void m() { t.run(OLD); } };", "1", "1.f" },
        { "template <class T> " DEVICE "T per_type; void f() { use(per_type<OLD>); }", "int", "long" },
        { "void f() { OLD auto l = [] " DEVICE "() {}; " LAUNCH("l") " }", "", "[] {}();" },
    };
    assert_all(edits, OFFCUT_COUNT(edits), false);
}

static void what_device_code_may_use_stays(void **state)
{
    (void)state;
    static const struct host_edit edits[] = {
        { "constexpr int f() { return OLD; }", "1", "2" },
        { "auto f() { return OLD; }", "1", "1.f" },
        { "decltype(auto) f() { return OLD; }", "1", "1.f" },
        { "struct S { " DEVICE "int m(); }; int S::m() { return OLD; }", "1", "2" },
        { "struct B { virtual " DEVICE "int m(); }; struct D : B { int m() { return OLD; } };", "1", "2" },
        { "template <> void k(long) { use(OLD); }", "1", "2" },
        { "template <class T> struct trait {}; void f() { OLD } " GLOBAL "void g() { trait<L>(); }", "",
          "use(trait<L>::value);" },
        { "template <int N> struct set { friend int flag(Tag) { return N; } }; void f() { OLD }", "",
          "use(sizeof(set<1>));" },
    };
    assert_all(edits, OFFCUT_COUNT(edits), false);
}

static void what_only_cicc_would_report_stays(void **state)
{
    (void)state;
    static const struct host_edit edits[] = {
        { "void f() { OLD }", "", "int unused;" },
        { "void f() { int x = 1; OLD }", "use(x);", "" },
        { "void f() { int x; x = 1; OLD }", "use(x);", "x += 2;" },
        { "void f() { int x = 1; { int x = 2; use(x); } OLD }", "use(x);", "use(s.x);" },
        { "static void g() {} void f() { OLD }", "g();", "" },
        { "namespace { void g(int) {} void g(long) {} } void f() { g(1); g(OLD); }", "1L", "1" },
        { "static int n; void f() { n = 1; OLD }", "use(n);", "" },
        { "void f() { int x = 3; OLD (void)x; }", "use(x);", "" },
        { "void f(int x) { x = 1; OLD }", "use(x);", "" },
        { "void f() { int x = 3; OLD call([](int x) { return x; }); }", "use(x);", "" },
        { "struct S {}; static bool operator<(S, S) { return 1; } void f(S s) { use(s); OLD }", "use(s < s);",
          "" },
        { "static void g() {} void f(S s) { s.g(); OLD }", "g();", "" },
        { "void f() { OLD }", "", "label: use(1);" },
    };
    assert_all(edits, OFFCUT_COUNT(edits), false);
    const struct host_edit call = { "void f() { OLD }", "", "only_for_host();" };
    assert_false(keeps_view(&call, "void only_for_host(); void f() { OLD }", false));
    assert_false(keeps_view(&call, "void f() { use(1); OLD }", false));
}

static void positions_count_if_they_are_asked_for(void **state)
{
    (void)state;
    const struct host_edit within = { "void f() {\nuse(OLD);\n}\n" GLOBAL "void g() {}", "1", "1000" },
                           moving = { within.text, "1", "\n1" };
    assert_true(keeps_view(&within, within.text, true));
    assert_true(keeps_view(&moving, moving.text, false));
    assert_false(keeps_view(&moving, moving.text, true));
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
        cmocka_unit_test(plain_host_code_is_left_out),
        cmocka_unit_test(what_may_instantiate_a_kernel_stays),
        cmocka_unit_test(what_device_code_may_use_stays),
        cmocka_unit_test(what_only_cicc_would_report_stays),
        cmocka_unit_test(positions_count_if_they_are_asked_for),
        cmocka_unit_test(a_stub_follows_its_kernels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
