/* The CUDA source index, and the keys of kernels. For the device's view, see cuda-view.c. */
#include "split/cuda/guard.h"
#include "split/cuda/kernels.h"
#include "split/cuda/view.h"

#include "samples.h"

#define START "# 1 \"k.cu\"\n"
#define GLOBAL "__attribute__((global)) "

static struct offcut_arena arena;

static int open_arena(void **state)
{
    (void)state;
    offcut_arena_open(&arena);
    return 0;
}

static int close_arena(void **state)
{
    (void)state;
    offcut_arena_close(&arena);
    return 0;
}

static struct offcut_cuda_source index_of(const char *text)
{
    struct offcut_cuda_source source;
    struct offcut_error err;
    if (!offcut_cuda_source_read(&arena, offcut_span_of(text), &source, &err))
        fail_msg("%s: %s", err.text, text);
    return source;
}

static void locates_the_body_after(void **state)
{
    (void)state;
    static const char *const heads[] = {
        GLOBAL "void k()",
        "namespace a::b { extern \"C\" { } } " GLOBAL
        "void __attribute__((launch_bounds(1 < 2))) k(int x = int{1})",
        "const char *s = R\"}(\n" GLOBAL "void no() {)}\"; char c = '{'; int n = 1'0; " GLOBAL "void k()",
        "template <int N = S{}.n, class T = A<B<int>>> " GLOBAL "void k(T (&a)[N]) noexcept",
        "template <int N, bool = N < 3> " GLOBAL "void k()",
        "template <> " GLOBAL "void k<A<int>, (1 > 2), S{1}>()",
        "template <class T> " GLOBAL "auto k(T) -> enable_if_t<bool{true}> requires C<T>",
        "template <class T> " GLOBAL "void k() requires requires { T{}; }",
        GLOBAL "void declared();\n#pragma once {\nstruct s { friend " GLOBAL "void f(); } x; " GLOBAL
               "void k()",
        "bool operator<(S, S) { return global; } S::S() : a{1}, b(2) {} " GLOBAL "void k()",
    };
    for (size_t i = 0; i < OFFCUT_COUNT(heads); i++) {
        struct offcut_cuda_source source = index_of(
            offcut_arena_printf(&arena, START "%s { if (\"}\") { body; } }\r\nint after;", heads[i]));
        const struct offcut_cuda_function *kernel = &source.functions[source.function_count - 1];
        if (kernel->space != OFFCUT_CUDA_KERNEL ||
            kernel->name != offcut_map_get(&source.tokens.words, offcut_span_of("k")) ||
            !offcut_span_is(offcut_cuda_plain(&source.tokens, kernel->open, kernel->close + 1),
                            "{ if (\"}\") { body; } }"))
            fail_msg("misread: %s", heads[i]);
    }
}

static void refuses_what_tokens_would_misjudge(void **state)
{
    (void)state;
    static const char *const bodies[] = { "<% %>", "{ /* } */ }", "{ R\"x( }", "{ \" }\n}", "{ {", "{ ) }" };
    for (size_t i = 0; i < OFFCUT_COUNT(bodies); i++) {
        struct offcut_cuda_source source;
        struct offcut_error err;
        if (offcut_cuda_source_read(
                &arena, offcut_span_of(offcut_arena_printf(&arena, START GLOBAL "void k() %s", bodies[i])),
                &source, &err))
            fail_msg("accepted: %s", bodies[i]);
        assert_int_equal(err.code, OFFCUT_EUNSUPPORTED);
    }
}

static void finds_the_declared_name(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "int x;",
        "int a = f(1, 2), x[3];",
        "static std::vector<int> x{1};",
        "int (*x)(int);",
        "T (x);",
        "void x(int a = 1);",
        "void (*x(int))(int);",
        "typedef struct { int a; } *p, x;",
        "using x = A<B>;",
        "using n::x;",
        "enum class e : int { a = 1, x };",
        "template <class T> struct x<T *> final : B<T> {};",
        "template <class T> void A<T>::x() {}",
        "template <class T> void x<T>::f() {}",
        "x::~x() {}",
        "template <class T> constexpr bool x = T::a < 3;",
        "auto [a, x] = f();",
        "int x __attribute__((aligned(8))) = 1;",
        "template <class T> concept x = requires { T{}; };",
        "static union { int x; };",
        "template <class T, bool = T::a < 3> struct x {};",
        "extern \"C\" int x asm(\"y\");",
        "bool x::operator==(int) const { return 1; }",
    };
    for (size_t i = 0; i < OFFCUT_COUNT(texts); i++) {
        struct offcut_cuda_source source =
            index_of(offcut_arena_printf(&arena, START "%s int after;", texts[i]));
        bool has_it = false;
        for (uint32_t n = 0; n < source.entities->name_count; n++)
            has_it |= source.tokens.items[source.names[n]].value ==
                      offcut_map_get(&source.tokens.words, offcut_span_of("x"));
        if (!has_it || source.entity_count != 2)
            fail_msg("misread: %s", texts[i]);
    }
}

static struct offcut_cuda_kernels kernels_of(const char *text, const char *lowered, const char *directives)
{
    struct offcut_cuda_source source = index_of(text);
    struct offcut_cuda_pieces pieces;
    struct offcut_cuda_kernels kernels;
    struct offcut_ptx ptx;
    struct offcut_error err;
    const char *module = offcut_arena_printf(
        &arena, ".version 8.0\n.target sm_80\n.entry a() %s { ret; }\n.entry b() { ret; }\n", directives);
    assert_true(offcut_cuda_pieces_make(&source, false, &pieces) &&
                offcut_ptx_index("m", offcut_span_of(module), &ptx, &err));
    assert_true(offcut_cuda_kernels_find(
        &arena, &pieces, &(struct offcut_cuda_run_output){ offcut_span_of(lowered), .ptx = &ptx }, &kernels,
        &err));
    offcut_ptx_free(&ptx);
    assert_int_equal(kernels.count, 2);
    return kernels;
}

#define SOURCE START GLOBAL "void a() { one; }\n" GLOBAL "void b() { two; }\n"
#define A(body) "\n# 1 \"k.cu\"\n__global__ void a() { " body " }\n"
#define B(body) "\n# 2 \"k.cu\"\n__global__ void b() { " body " }\n"

/* Which of the two kernels have another key: 1 for a, and 2 for b. */
static unsigned changes(struct offcut_cuda_kernels before, struct offcut_cuda_kernels after)
{
    unsigned changed = 0;
    for (unsigned i = 0; i < 2; i++)
        changed |=
            (unsigned)(memcmp(&before.items[i].key, &after.items[i].key, sizeof(struct offcut_digest)) != 0)
            << i;
    return changed;
}

static void a_key_covers_the_lowered_code_that_is_reached(void **state)
{
    (void)state;
    static const struct {
        const char *before, *after;
        unsigned changed;
    } cases[] = {
        { "int f() { return 1; }" A("f();") B(""), "int f() { return 2; }" A("f();") B(""), 1 },
        { "int g(); int f() { g(); }" A("") B("f();") "int g() { 1; }",
          "int g(); int f() { g(); }" A("") B("f();") "int g() { 2; }", 2 },
        { "struct S { int x; }; typedef struct S T;" A("T t;") B(""),
          "struct S { long x; }; typedef struct S T;" A("T t;") B(""), 1 },
        { "struct S { int x; };" A("struct S t;") B(""),
          "#pragma pack(2)\nstruct S { int x; };\n#pragma pack()" A("struct S t;") B(""), 1 },
        { "enum E { p = 1, q };" A("q;") B(""), "enum E { p = 2, q };" A("q;") B(""), 1 },
        { "int (*v)(int) = 0;" A("") B("v;"), "int (*v)(int) = 1;" A("") B("v;"), 2 },
        { A("\n#pragma unroll 2\nfor (;;);") B(""), A("\n#pragma unroll 4\nfor (;;);") B(""), 1 },
        { A("x - -y;") B(""), A("x-- y;") B(""), 1 },
        { "const char __T0[2] = \"k\";" A("int __T1; f(__T0, __T1);") B(""),
          "const char __T5[2] = \"k\";" A("int __T7; f(__T5, __T7);") B(""), 0 },
        { "const char __T0[2] = \"k\";" A("f(__T0);") B(""),
          "const char __T0[2] = \"l\";" A("f(__T0);") B(""), 1 },
        { A("int __T1; long __T2; f(__T1, __T2);") B(""), A("int __T1; long __T2; f(__T2, __T1);") B(""), 1 },
        { A("int __T1; if (x) { f(__T1); }") B(""), A("if (x) {\n int __T2; f(__T2); }") B(""), 0 },
        { A("int __T1; if (x) { f(__T1); }") B(""), A("if (x) { long __T2; f(__T2); }") B(""), 1 },
        { "int unused() { 1; }" A("") B(""), "__asm__(\".align 2\");" A("") B(""), 0 },
        { A("") B(""), "__asm__(\".pragma 1\");" A("") B(""), 3 },
        { A(OFFCUT_CUDA_GUARD_BEGIN "; 7ULL; " OFFCUT_CUDA_GUARD_END "; f();") B(""),
          A(OFFCUT_CUDA_GUARD_BEGIN "; 7ULL; { return; } " OFFCUT_CUDA_GUARD_END "; f();") B(""), 0 },
        /* These share what the optimiser fits to its users. */
        { "static __shared__ int s;" A("s = 1;") B("s;"), "static __shared__ int s;" A("s = 2;") B("s;"), 3 },
        { "extern __shared__ int s[];" A("*s = 1;") B("s;"),
          "extern __shared__ int s[];" A("*s = 2;") B("s;"), 1 },
        { "__attribute__((__noinline__)) int f(int) {}" A("f(1);") B("f(1);"),
          "__attribute__((__noinline__)) int f(int) {}" A("") B("f(1);"), 3 },
    };
    for (size_t i = 0; i < OFFCUT_COUNT(cases); i++)
        if (changes(kernels_of(SOURCE, cases[i].before, ""), kernels_of(SOURCE, cases[i].after, "")) !=
            cases[i].changed)
            fail_msg("misjudged: %s", cases[i].after);
}

static void a_key_covers_what_the_lowered_code_lacks(void **state)
{
    (void)state;
    const struct offcut_cuda_kernels plain = kernels_of(SOURCE, A("") B(""), "");
    assert_int_equal(changes(plain, kernels_of(SOURCE, A("") B(""), ".maxnreg 32")), 1);
    assert_int_equal(
        changes(plain, kernels_of(START GLOBAL "void a() { one; }\n" GLOBAL "void b() { [[likely]] two; }\n",
                                  A("") B(""), "")),
        2);
    assert_int_equal(changes(plain, kernels_of(SOURCE "constexpr int one = 1;", A("") B(""), "")), 1);
    assert_int_equal(changes(plain, kernels_of(SOURCE "#pragma unknown\n", A("") B(""), "")), 3);
    assert_int_equal(changes(plain, kernels_of(SOURCE "#pragma nv_diag_suppress 177\nvoid host() { one; }",
                                               A("") B(""), "")),
                     0);
    const char *elsewhere = "# 1 \"other.h\"\nint f() {}" A("f();") B("");
    assert_int_equal(changes(kernels_of(SOURCE, elsewhere, ""), kernels_of(SOURCE "int any;", elsewhere, "")),
                     1);
}

/* Whatever the text, the index stays within it. */
static void any_text_is_read_or_refused(void **state)
{
    (void)state;
    static const char *const pieces[] = { GLOBAL,
                                          "void k()",
                                          "{}",
                                          "{ x; }",
                                          "()",
                                          "(x)",
                                          "<",
                                          ">",
                                          ";",
                                          "\"\"",
                                          "\n",
                                          START,
                                          "#pragma unroll\n",
                                          "for",
                                          "if",
                                          "else ",
                                          "do ",
                                          "try ",
                                          "catch",
                                          "template",
                                          "namespace",
                                          "extern ",
                                          "9",
                                          "struct ",
                                          "enum ",
                                          "friend ",
                                          "operator",
                                          "[]",
                                          "::",
                                          ":",
                                          "x ",
                                          "=",
                                          ",",
                                          "~",
                                          "__attribute__",
                                          "case ",
                                          "auto ",
                                          "__global__ " };
    uint64_t seed = 3;
    for (unsigned round = 0; round < 10000; round++) {
        struct offcut_arena own;
        offcut_arena_open(&own);
        struct offcut_buf text = { .arena = &own }, out = text;
        offcut_buf_add_text(&text, round % 2 ? START : START "void f() {");
        for (unsigned i = 0; i < round % 24; i++)
            offcut_buf_add_text(&text, pieces[sample_random(&seed) % OFFCUT_COUNT(pieces)]);
        offcut_buf_add_text(&text, round % 2 ? "" : "\n}");
        struct offcut_cuda_source source;
        struct offcut_cuda_pieces made;
        struct offcut_cuda_kernels kernels;
        struct offcut_error err;
        if (offcut_cuda_source_read(&own, offcut_buf_span(&text), &source, &err)) {
            assert_true(offcut_cuda_pieces_make(&source, round & 2, &made));
            (void)offcut_cuda_write_guarded(&source, &(struct offcut_cuda_choice){ 0 }, true, round & 2,
                                            &out);
            assert_true(out.size > text.size);
            offcut_cuda_write_view(&source, round & 2, round & 4, &out, &out);
            (void)offcut_cuda_kernels_find(
                &own, &made,
                &(struct offcut_cuda_run_output){ offcut_buf_span(&text), .ptx = &(struct offcut_ptx){ 0 } },
                &kernels, &err);
        }
        assert_false(own.failed);
        offcut_arena_close(&own);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(locates_the_body_after),
        cmocka_unit_test(refuses_what_tokens_would_misjudge),
        cmocka_unit_test(finds_the_declared_name),
        cmocka_unit_test(a_key_covers_the_lowered_code_that_is_reached),
        cmocka_unit_test(a_key_covers_what_the_lowered_code_lacks),
        cmocka_unit_test(any_text_is_read_or_refused),
    };
    return cmocka_run_group_tests(tests, open_arena, close_arena);
}
