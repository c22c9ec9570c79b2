#include "cache/inputs/scan.h"

#include "samples.h"

static struct offcut_arena arena;

static struct offcut_scan scan_of(const char *text)
{
    struct offcut_scan scan = offcut_scan_in(&arena);
    offcut_scan_source(offcut_span_of(text), NULL, &scan);
    return scan;
}

/* Whatever comes first, the include after it must be seen, and nothing else. */
static void finds_the_include_after(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "/* #include <no.h> */",      "// a comment \\\n#include <no.h>",
        "const char *s = \"/*\";",    "char quote = '\"'; /* \" */",
        "int n = 1'000; /* ' */",     "auto raw = R\"x(\n#include <no.h>\n)\" /*)x\";",
        "puts(ERR\"failed (%d)\");",  "#error don't",
        "#warning \"see src/*.h\"",   "#if defined(__has_include) && defined __has_include\n#endif",
        "#define __has_include(x) 0", "set.include(1); // __DATE__",
        "\xef\xbb\xbf#pragma once\r",
    };
    for (size_t i = 0; i < OFFCUT_COUNT(texts); i++) {
        struct offcut_buf text = { 0 };
        offcut_buf_printf(&text, "%s\n # /**/ include_next \\\r\n \"a/*b.h\"", texts[i]);
        struct offcut_scan scan = scan_of(text.data);
        if (scan.headers.count != 1 || scan.untrackable || scan.uses_clock || scan.computed_include)
            fail_msg("misread: %s", texts[i]);
        assert_true(offcut_strv_has(&scan.headers, "\"a/*b.h"));
        offcut_buf_free(&text);
    }
}

static void gives_up_on_what_it_cannot_follow(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "#if __has_include(NAME)",
        "#define HAS(x) __has_include(<x>)",
        "#define HAS __has_include(\"beside_the_user.h\")",
        "#warning use foo/*.h",
        "asm(\".include\\t\\\"x.s\\\"\");",
        "asm(STRING(.incbin \"blob\"));",
        "asm(\".INCBIN \\\"blob\\\"\");",
        "#embed \"blob\"",
        "#if __has_embed(\"blob\")",
        "auto when = __TIMESTAMP__;",
        "R\"(never closed\n",
    };
    for (size_t i = 0; i < OFFCUT_COUNT(texts); i++) {
        struct offcut_scan scan = scan_of(texts[i]);
        if (!scan.untrackable)
            fail_msg("trusted: %s", texts[i]);
    }
}

static const char sample[] = "#define HAS(x) __has_include(x)\n#if __has_include(<a.h>)\n#include NAME\n"
                             "#warning /* */\nauto s = u8R\"d(.inc)d\" __TI\\\nME__ 'x' 1'0; // end";

static void reports_wrappers_clocks_and_computed_includes(void **state)
{
    (void)state;
    struct offcut_scan scan = scan_of(sample);
    assert_true(offcut_strv_has(&scan.wrappers, "HAS"));
    assert_true(offcut_strv_has(&scan.headers, "<a.h"));
    assert_true(scan.computed_include && scan.uses_clock && !scan.untrackable);
}

static void check_scan(char *bytes, size_t size) /* NOLINT(readability-non-const-parameter): a callback */
{
    struct offcut_scan scan = offcut_scan_in(&arena);
    offcut_scan_source((struct offcut_span){ bytes, size }, NULL, &scan);
    assert_true(scan.headers.count <= size);
}

static void survives_damage(void **state)
{
    (void)state;
    sample_damage(offcut_span_of(sample), check_scan);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_include_after),
        cmocka_unit_test(gives_up_on_what_it_cannot_follow),
        cmocka_unit_test(reports_wrappers_clocks_and_computed_includes),
        cmocka_unit_test(survives_damage),
    };
    offcut_arena_open(&arena);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    offcut_arena_close(&arena);
    return failures;
}
