/* The CUDA source index, the cost model and the texts of parts. */
#include "split/cuda/friends.h"
#include "split/cuda/graph.h"
#include "split/cuda/lowered.h"

#include "samples.h"

#define START "# 1 \"k.cu\"\n"
#define GLOBAL "__attribute__((global)) "

static size_t count_kernels(const struct offcut_cuda_source *source)
{
    size_t count = 0;
    for (size_t i = 0; i < source->count; i++)
        count += source->entities[i].is_kernel;
    return count;
}

static void locates_the_body_after(void **state)
{
    (void)state;
    static const char *const heads[] = {
        GLOBAL "void k()",
        "namespace a::b { extern \"C\" { " GLOBAL
        "void __attribute__((launch_bounds(1 < 2))) k(int x = int{1})",
        "const char *s = R\"}(\n" GLOBAL "void no() {)}\"; char c = '{'; int n = 1'0; " GLOBAL "void k()",
        "template <int N = S{}.n, class T = A<B<int>>> " GLOBAL "void k(T (&a)[N]) noexcept",
        "template <> " GLOBAL "void k<A<int>, (1 > 2)>()",
        "template <class T> " GLOBAL "auto k(T) -> enable_if_t<is<T>::value> requires C<T>",
        GLOBAL "void declared();\n#pragma once {\nstruct s { friend " GLOBAL "void f(); } x; " GLOBAL
               "void k()",
        "bool operator<(S, S) { return global; } S::S() : a{1}, b(2) {} " GLOBAL "void k()",
    };
    for (size_t i = 0; i < OFFCUT_COUNT(heads); i++) {
        struct offcut_buf text = { 0 };
        struct offcut_cuda_source source;
        struct offcut_error err;
        offcut_buf_printf(&text, START "%s { if (\"}\") { body; } }\r\nint after;", heads[i]);
        if (!offcut_cuda_source_open(offcut_buf_span(&text), "", &source, &err) ||
            count_kernels(&source) != 1)
            fail_msg("misread: %s", heads[i]);
        const struct offcut_cuda_entity *kernel = &source.entities[source.count - 2];
        assert_true(kernel->is_kernel && offcut_span_is(kernel->name, "k"));
        assert_true(
            offcut_span_is(offcut_span_between(kernel->open.at, kernel->close.at), " if (\"}\") { body; } "));
        offcut_cuda_source_close(&source);
        offcut_buf_free(&text);
    }
}

static void refuses_what_is_uncertain(void **state)
{
    (void)state;
    static const char *const texts[] = {
        START "template <> " GLOBAL "void k<S{1}>() {}",
        START "template <class T> " GLOBAL "auto k() -> A<T{}> {}",
        START "template <class T> " GLOBAL "void k() requires requires { T{}; } {}",
        START "template <class T> " GLOBAL "void k() requires []{ return true; }() {}",
        START GLOBAL "void k() try {} catch (...) {}",
        START GLOBAL "void k() <% %>",
        START GLOBAL "void k() { /* } */ }",
        START GLOBAL "void k() { R\"x( }",
        START GLOBAL "void k() { \" }\n}",
        START GLOBAL "void k() { {",
        GLOBAL "void no_marker() {}",
    };
    for (size_t i = 0; i < OFFCUT_COUNT(texts); i++) {
        struct offcut_cuda_source source;
        struct offcut_error err;
        if (offcut_cuda_source_open(offcut_span_of(texts[i]), "", &source, &err))
            fail_msg("accepted: %s", texts[i]);
        assert_int_equal(err.code, OFFCUT_EUNSUPPORTED);
        offcut_cuda_source_close(&source);
    }
}

#define SLOT "template <int N> struct Slot { friend constexpr int f(Slot); }; "

static void tells_injected_friends_from_hidden_ones(void **state)
{
    (void)state;
    static const char *const injected[] = {
        SLOT "template <int N> struct Take { friend constexpr int f(Slot<N>) { return N; } };",
        SLOT "template <int N> class __attribute__((packed)) Take final : B<N> { public: constexpr friend "
             "int (f)(Slot<N>) noexcept { return N; } };",
        SLOT
        "template <int N, bool = N < 3> struct Out { struct In { friend decltype(auto) f(Slot<N>) {} }; };",
        SLOT "template <int N> union Take { using tag = Slot<N>; template <class T = int> friend auto f(tag) "
             "-> int {} };",
        "template <int N, bool B> struct S { friend auto f(S<N, false>) {} }; namespace n { extern \"C++\" { "
        "auto f(S<0, false>); } }",
        "template <int N> struct S { friend auto f(S); friend auto f(S<N - 1>) {} };",
        "template <int N> struct S { struct tag; friend auto f(typename S::tag) {} }; auto f(X);",
        "constexpr int f(W<0> *); template <int N> struct W { friend constexpr int f(W *) { return 1; } };",
        "constexpr int f(Box<W<0>>); template <int N> struct W { friend constexpr int f(Box<W>) { return 1; "
        "} };",
        "constexpr int f(int); template <class> struct W { friend constexpr int f(int) { return 1; } };",
        "template <int N> struct K { friend auto operator *(K); }; template <int N> struct W { friend auto "
        "operator*(K<N>) {} };",
    };
    static const char *const hidden[] = {
        "template <class T> void swap(T &, T &); template <class T> struct S { friend void swap(S &, S &) {} "
        "};",
        "template <class T> bool operator<(S<T>, S<T>); template <class T> struct S { friend bool "
        "operator<(const S<T> &, S<T>) {} };",
        "void f(int); struct S { friend void f(long) {} };",
        "struct A { void f(int); }; int x = f(1); template <class T> struct S { friend void f(Tag<T>) { "
        "f(1); } };",
        "O &operator<<(O &, A); template <class T> struct S { using self = S; friend O &operator<<(O &, "
        "self) {} };",
        "template <class T> struct S { friend void f(T); friend class B; void f(int) {} };",
        "void f(); template <class T> struct A<T>::B : C { friend void f(int, const B &) {} };",
    };
    struct offcut_error err;
    for (size_t i = 0; i < OFFCUT_COUNT(injected); i++)
        if (offcut_cuda_check_friends(offcut_span_of(injected[i]), &err) || err.code != OFFCUT_EUNSUPPORTED)
            fail_msg("accepted: %s", injected[i]);
    for (size_t i = 0; i < OFFCUT_COUNT(hidden); i++)
        if (!offcut_cuda_check_friends(offcut_span_of(hidden[i]), &err))
            fail_msg("refused: %s", hidden[i]);
}

/* `kernels` follows as much padding as the toolkit's headers come to, times `headers`. */
static bool promises(const char *kernels, size_t headers)
{
    struct offcut_buf text = { 0 };
    offcut_buf_printf(&text, START "%*s%s", (int)(headers * 1500000), "", kernels);
    struct offcut_cuda_source source;
    struct offcut_cuda_graph graph;
    struct offcut_error err;
    assert_true(offcut_cuda_source_open(offcut_buf_span(&text), "/cuda/", &source, &err));
    assert_true(offcut_cuda_graph_open(&source, false, &graph, &err));
    bool pays = offcut_cuda_graph_promises(&graph, &err);
    offcut_cuda_graph_close(&graph);
    offcut_cuda_source_close(&source);
    offcut_buf_free(&text);
    return pays;
}

#define LOOP(bound) "\n#pragma unroll\nfor (int i = 0; i < " bound "; i++)"
#define HEAVY                                                                          \
    "template <int N> __attribute__((device)) void work(int *p) {" LOOP("N") LOOP("N") \
        LOOP("16") "p[i] += p[i + 1] * p[i + 2]; }\ntemplate <int N> " GLOBAL          \
                   "void k(int *p) { work<N>(p); }\n"
#define USES                                                                             \
    "template <int N> void some() { k<N>(0); k<N + 1>(0); k<N + 2>(0); k<N + 3>(0); }\n" \
    "void all() { some<0>(); some<4>(); some<8>(); some<12>(); }"

static void splits_only_where_the_back_end_dominates(void **state)
{
    (void)state;
    assert_true(promises(HEAVY USES, 1));
    assert_false(promises(HEAVY USES, 8));
    assert_false(promises(HEAVY "void one() { k<1>(0); }", 1));
    assert_false(promises(HEAVY, 1));
    assert_false(promises("\n# 1 \"/cuda/k.h\" 1\n" HEAVY "# 2 \"k.cu\" 2\n" USES, 1));
    assert_false(promises("template <int N> " GLOBAL "void k(int *p) { *p = N; }" USES, 1));
}

static void write_part(const char *text, uint32_t part, struct offcut_buf *out)
{
    const struct offcut_cuda_instance instances[] = { { .entity = 0, .part = 0 },
                                                      { .entity = 1, .part = 1 } };
    struct offcut_cuda_source source;
    struct offcut_error err;
    assert_true(offcut_cuda_source_open(offcut_span_of(text), "", &source, &err));
    offcut_cuda_write_part(&source, instances, OFFCUT_COUNT(instances), part, (struct offcut_cuda_style){ 0 },
                           out);
    offcut_cuda_source_close(&source);
}

static void a_part_survives_edits_to_other_kernels(void **state)
{
    (void)state;
    for (uint32_t part = 0; part < 2; part++) {
        struct offcut_buf before = { 0 }, after = { 0 };
        write_part(START GLOBAL "void a() {\n#pragma pack(2)\none; }\n" GLOBAL "void b() { same; }\n", part,
                   &before);
        write_part(START "\n" GLOBAL
                         "void a() {\n#pragma pack(2)\n#pragma unroll\n\ntwo; }\n# 40 \"k.cu\"\n" GLOBAL
                         "void b() { same; }\n",
                   part, &after);
        assert_int_equal(strcmp(before.data, after.data) == 0, part == 1);
        assert_non_null(strstr(after.data, "#pragma pack(2)"));
        offcut_buf_free(&before);
        offcut_buf_free(&after);
    }
}

static bool is_within(const char *survey, const char *part)
{
    struct offcut_buf whole = { 0 }, some = { 0 };
    struct offcut_error err;
    assert_true(offcut_cuda_lowered_digest(offcut_span_of(survey), offcut_span_of("_1111_k"), &whole, &err));
    assert_true(offcut_cuda_lowered_digest(offcut_span_of(part), offcut_span_of("_2222_k"), &some, &err));
    bool within = offcut_cuda_lowered_check(offcut_buf_span(&whole), offcut_buf_span(&some), &err);
    offcut_buf_free(&whole);
    offcut_buf_free(&some);
    return within;
}

static void lowered_code_is_compared_by_meaning(void **state)
{
    (void)state;
    const char *survey =
        "typedef char __nv_bool; int __T0 = 0; int *__T1 = &__T2; int __T2 = 1;\nvoid a() { { f(__T0); } }\n"
        "void b_1111_k() { { int __T3; long __T4; { __nv_bool __offcut_leaves; if "
        "(__offcut_leaves) { return; } }\n"
        "# 7 \"k.cu\"\n#pragma unroll 2\nf(__T1, __T3, __T4); } }";
#define B(pragma, arguments) \
    "void b_2222_k() { { int __T8; long __T9;\n#pragma unroll " pragma "\nf(" arguments "); } }"
    assert_true(
        is_within(survey, "int __T5 = 1; int *__T6 = &__T5; void a() { { __asm(\"// offcut-absent\"); } }" B(
                              "2", "__T6, __T8, __T9")));
    assert_false(is_within(survey, "int __T5 = 0; int *__T6 = &__T5;" B("2", "__T6, __T8, __T9")));
    assert_false(is_within(survey, "int __T5 = 1; int *__T6 = &__T5;" B("4", "__T6, __T8, __T9")));
    assert_false(is_within(survey, "int __T5 = 1; int *__T6 = &__T5;" B("2", "__T6, __T9, __T8")));
    assert_true(is_within(survey, "int __T7 = 0; void a() { { f(__T7); } }"));
    assert_false(is_within(survey, "int __T7 = 1; void a() { { f(__T7); } }"));
    assert_false(is_within(survey, "int __T7 = 0; void a() { { g(__T7);"));
    assert_false(is_within(survey, "int __T7 = 0; /* */ void a() { { g(__T7); } }"));
    assert_false(is_within(survey, ""));
    survey = "typedef long A; typedef A B; struct S { B x; }; typedef char R[2]; void a(B) { { } }";
    assert_true(is_within(
        survey, "struct T; struct T { int y; }; typedef long C; struct S { C x; }; void a(long) { { } }"));
    assert_false(is_within(survey, "typedef int B; void a(B) { { } }"));
    assert_false(is_within(survey, "struct S { int x; }; void a(long) { { } }"));
    assert_false(is_within(survey, "typedef char R[3]; void a(long) { { } }"));
    survey = "void a() { { int __T1; if (x) { f(__T1); } } }";
    assert_true(is_within(survey, "void a() { { if (x) { int __T2; f(__T2); } } }"));
    assert_false(is_within(survey, "void a() { { if (x) { long __T2; f(__T2); } } }"));
    survey =
        "static int _Z1f(); static int _Z1f() { { return 1; } } void a() { { _Z1f(); } } void b() { { } }";
    assert_true(is_within(survey, "extern int _Z1f(); static int _Z1g() { { return 2; } } void b() { { } }"));
    assert_false(is_within(survey, "extern int _Z1f(); void a() { { _Z1f(); } }"));
    assert_false(is_within(survey, "static int _Z1f() { { return 2; } }"));
}

/* Whatever the text, the index stays within it, and kernels' bodies are in order. */
static void any_text_is_read_or_refused(void **state)
{
    (void)state;
    static const char *const pieces[] = { GLOBAL,
                                          "void k()",
                                          "{",
                                          "}",
                                          "(",
                                          ")",
                                          "<",
                                          ">",
                                          ";",
                                          "\"",
                                          "R\"(",
                                          ")\"",
                                          "'",
                                          "\n",
                                          START,
                                          "# 1 \"",
                                          "#pragma unroll",
                                          "for",
                                          "template",
                                          "namespace",
                                          "extern ",
                                          "__attribute__((shared))",
                                          "\\",
                                          "9",
                                          "struct ",
                                          "friend ",
                                          "operator",
                                          "[" };
    uint64_t seed = 3;
    for (unsigned round = 0; round < 20000; round++) {
        struct offcut_buf text = { 0 }, survey = { 0 };
        offcut_buf_add_text(&text, START);
        for (unsigned i = 0; i < round % 24; i++)
            offcut_buf_add_text(&text, pieces[sample_random(&seed) % OFFCUT_COUNT(pieces)]);
        struct offcut_cuda_source source;
        struct offcut_cuda_graph graph = { 0 };
        struct offcut_error err;
        if (offcut_cuda_source_open(offcut_buf_span(&text), "", &source, &err)) {
            assert_true(offcut_cuda_graph_open(&source, true, &graph, &err));
            (void)offcut_cuda_graph_promises(&graph, &err);
            offcut_cuda_write_survey(&source, &survey);
            assert_true(!survey.failed && survey.size > text.size);
        }
        assert_true(offcut_cuda_lowered_digest(offcut_buf_span(&text), offcut_span_of("k"), &survey, &err));
        offcut_cuda_graph_close(&graph);
        offcut_cuda_source_close(&source);
        offcut_buf_free(&text);
        offcut_buf_free(&survey);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(locates_the_body_after),
        cmocka_unit_test(refuses_what_is_uncertain),
        cmocka_unit_test(tells_injected_friends_from_hidden_ones),
        cmocka_unit_test(splits_only_where_the_back_end_dominates),
        cmocka_unit_test(a_part_survives_edits_to_other_kernels),
        cmocka_unit_test(lowered_code_is_compared_by_meaning),
        cmocka_unit_test(any_text_is_read_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
