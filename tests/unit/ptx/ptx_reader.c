#include "ptx/reader.h"

#include "samples.h"

/* Each item as NAME, then =BODY if it has one. */
static struct offcut_ptx_reader read_all(struct offcut_span text, struct offcut_buf *out)
{
    struct offcut_ptx_reader reader = { .in = offcut_ptx_tokens_of(text) };
    for (struct offcut_ptx_item item; offcut_ptx_read(&reader, &item);) {
        offcut_buf_add_span(out, item.name);
        offcut_buf_add_text(out, item.body.size ? "=" : "");
        offcut_buf_add_span(out, item.body);
        offcut_buf_add_char(out, ' ');
    }
    return reader;
}

static void reads_on_after_what_it_does_not_know(void **state)
{
    static const struct {
        const char *text, *items, *problem_token;
    } cases[] = {
        { ".global .u32 a = 1, b[2] = {2, 3}, c; .func f();", "a=1 b={2, 3} c f ", NULL },
        { ".entry k() .pragma \"x\"; { /* } */ \"}\" {} // }\n}", "k={ /* } */ \"}\" {} // }\n} ", NULL },
        { ".future 7; .const .u32 a = 1;", "a=1 ", ".future" },
        { ".future { .entry inner() {} } .entry k() {}", "k={} ", ".future" },
        { ".visible .future .entry k() {}", "k={} ", ".future" },
        { ".entry k() .future(word) {} .entry l {}", "k={} l={} ", "(" },
        { ".global .u32 a<4>, b = 2;", "a b=2 ", "<" },
        { ".global .u32 a .entry k() {}", "a k={} ", ".entry" },
    };
    (void)state;
    for (size_t i = 0; i < OFFCUT_COUNT(cases); i++) {
        struct offcut_buf items = { 0 };
        struct offcut_ptx_reader reader = read_all(offcut_span_of(cases[i].text), &items);
        assert_string_equal(offcut_buf_text(&items), cases[i].items);
        assert_true(cases[i].problem_token ? offcut_span_is(reader.problem_token, cases[i].problem_token)
                                           : !reader.problem);
        assert_false(reader.is_truncated || reader.has_extra_brace);
        offcut_buf_free(&items);
    }
}

/* No fault in a statement may hide a brace, nor keep the reader from the end. */
static void finds_every_brace_that_does_not_match(void **state)
{
    static const char *const words[] = { ".entry", ".func", ".global", ".visible", ".align", ".attribute",
                                         ".alias", ".file", ".pragma", ".section", "a",      "1",
                                         "\"s\"",  "(",     ")",       "[",        "]",      "=",
                                         ",",      ";",     "{",       "}" };
    (void)state;
    uint32_t seed = 1;
    for (unsigned round = 0; round < 50000; round++) {
        struct offcut_buf text = { 0 }, items = { 0 };
        unsigned depth = 0;
        bool has_extra = false;
        for (unsigned i = 0; i <= round % 8; i++) {
            seed = seed * 1664525 + 1013904223;
            const char *word = words[(seed >> 16) % OFFCUT_COUNT(words)];
            offcut_buf_printf(&text, "%s ", word);
            has_extra |= *word == '}' && depth == 0;
            depth = *word == '{' ? depth + 1 : depth - (*word == '}' && depth);
        }
        struct offcut_ptx_reader reader = read_all(offcut_buf_span(&text), &items);
        bool has_kernel = strstr(text.data, ".entry");
        if (reader.has_extra_brace != has_extra ||
            (depth ? !reader.is_truncated : reader.is_truncated && !has_kernel))
            fail_msg("%s", text.data);
        offcut_buf_free(&text);
        offcut_buf_free(&items);
    }
}

static void reads_types(void **state)
{
    (void)state;
    struct offcut_ptx_type type =
        offcut_ptx_type_of(offcut_span_of(".global .attribute(.managed) .align 0x20 .v4 .f32"));
    assert_true(type.element_size == 4 && type.lanes == 4 && type.alignment == 32 && type.is_float &&
                type.is_managed);
    type = offcut_ptx_type_of(offcut_span_of(".global .samplerref"));
    assert_true(type.element_size == 0 && type.lanes == 1 && type.alignment == 0 && !type.is_managed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_on_after_what_it_does_not_know),
        cmocka_unit_test(finds_every_brace_that_does_not_match),
        cmocka_unit_test(reads_types),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
