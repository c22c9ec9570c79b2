#include "cache/inputs/source_tokens.h"

#include "workspace.h"

enum likeness { DIFFERENT, MOVED, IN_PLACE, UNKNOWN };

static enum likeness compare(const char *first, const char *second, bool keeps_layout)
{
    struct offcut_source_tokens a = offcut_source_tokens_of(offcut_span_of(first), keeps_layout),
                                b = offcut_source_tokens_of(offcut_span_of(second), keeps_layout);
    if (!a.known || !b.known)
        return UNKNOWN;
    if (memcmp(&a.digest, &b.digest, sizeof a.digest) != 0)
        return DIFFERENT;
    return a.positions == b.positions ? IN_PLACE : MOVED;
}

#define ASSERT(likeness, first, second) assert_int_equal(compare(first, second, false), likeness)

static void comments_and_spacing_do_not_count(void **state)
{
    (void)state;
    ASSERT(IN_PLACE, "int a; // one\n", "int a; /* two */  \r\n// three");
    ASSERT(IN_PLACE, "#define A \\\n 1 // one\n", "#define A \\\n 1\n");
    ASSERT(MOVED, "#if A\nint a=-1;\n#endif\n", "\n  #if  A\nint\na = - 1 ;\n#endif");
    ASSERT(IN_PLACE, "f(\n#if A\n1)\n#else\n2)\n#endif\n", "f(\n#if A\n1)\n#else\n2)\n#endif // A\n");
    ASSERT(MOVED, "int a;", "\xef\xbb\xbfint/**/a;");
    ASSERT(MOVED, "if (a<b) { c; }", "if(a < b)\n{\n\tc;\n}");
}

static void space_that_makes_other_tokens_counts(void **state)
{
    (void)state;
    ASSERT(DIFFERENT, "int a;", "inta;");
    ASSERT(DIFFERENT, "a+ ++b;", "a++ +b;");
    ASSERT(DIFFERENT, "a = L \"x\";", "a = L\"x\";");
    ASSERT(DIFFERENT, "a = 0x1e +1;", "a = 0x1e+1;");
    ASSERT(DIFFERENT, "#define F(x) x\n", "#define F (x) x\n");
    ASSERT(DIFFERENT, "#define A 1\n+ 2", "#define A 1 + 2");
    ASSERT(DIFFERENT, "a\n#b\n", "a #b\n");
    ASSERT(DIFFERENT, "#include <a b.h>\n", "#include <a  b.h>\n");
    ASSERT(DIFFERENT, "TEXT(a(b)+c)", "TEXT(a(b) +c)");
    ASSERT(DIFFERENT, "PICK(1)(a+b)", "PICK(1)(a + b)");
}

static void what_only_looks_like_a_comment_counts(void **state)
{
    (void)state;
    ASSERT(DIFFERENT, "\"// a\"", "\"// b\"");
    ASSERT(DIFFERENT, "\"\\\" /* a */\"", "\"\\\" /* b */\"");
    ASSERT(DIFFERENT, "R\"x()\" // a\n)x\"", "R\"x()\" // b\n)x\"");
    ASSERT(DIFFERENT, "'\"' + \"// a\"", "'\"' + \"// b\"");
    ASSERT(DIFFERENT, "1'000 + \"'// a\"", "1'000 + \"'// b\"");
}

static void what_a_compiler_may_warn_of_counts(void **state)
{
    (void)state;
    ASSERT(DIFFERENT, "/* a */", "/* a /* b */");
    ASSERT(DIFFERENT, "// a", "// \xe2\x80\xae");
    ASSERT(DIFFERENT, "if (a)\n;", "if (a);");
    ASSERT(DIFFERENT, "{} while (a)\n;", "{} while (a);");
    ASSERT(MOVED, "do {} while (a)\n;", "do {} while (a);");
    assert_int_equal(compare("if (a)\n  b;\nc;", "if (a)\n  b;\n  c;", true), DIFFERENT);
    assert_int_equal(compare("if (a)\n  b;\n", "// why\n\nif  (a)\n  b;\n", true), MOVED);
}

static void what_may_be_lexed_otherwise_is_not_known(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "// a \\\nb",   "/\\\n* a */", "/* a *\\\n/ b */",  "R\\\n\"(a)\"", "a ?\?/\n",
        "// a\rb",      "/* a",        "#warning /* a\n*/", "#line 5\n",    "a)",
        "%:define A\n", "R\"(a",       "#include <a//b>\n"
    };
    for (size_t i = 0; i < OFFCUT_COUNT(texts); i++)
        ASSERT(UNKNOWN, texts[i], texts[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(comments_and_spacing_do_not_count),
        cmocka_unit_test(space_that_makes_other_tokens_counts),
        cmocka_unit_test(what_only_looks_like_a_comment_counts),
        cmocka_unit_test(what_a_compiler_may_warn_of_counts),
        cmocka_unit_test(what_may_be_lexed_otherwise_is_not_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
