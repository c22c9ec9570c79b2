#include "extract/emit/host.h"

#include <offcut/generated.h>

static void add_string(struct offcut_buf *out, struct offcut_span text)
{
    offcut_buf_add_char(out, '"');
    for (size_t i = 0; i < text.size; i++) {
        unsigned char c = (unsigned char)text.data[i];
        if (c == '"' || c == '\\' || c == '?' || c == '\n')
            offcut_buf_printf(out, "\\%c", c == '\n' ? 'n' : c);
        else
            offcut_buf_printf(out, c < ' ' || c > '~' ? "\\%03o" : "%c", c);
    }
    offcut_buf_add_char(out, '"');
}

static void add_source(struct offcut_buf *out, const char *name, struct offcut_span text)
{
    offcut_buf_printf(out, "\nstatic const char *const offcut_%s_source[] = {\n", name);
    for (const char *at = text.data, *end; (end = strchr(at, '\n')); at = end + 1) {
        add_string(out, offcut_span_between(at, end + 1));
        offcut_buf_add_text(out, ",\n");
    }
    offcut_buf_add_text(out, "0 };\n");
}

static void add_module(const struct offcut_host_parts *parts, struct offcut_buf *out)
{
    struct offcut_buf images = { 0 };
    for (size_t i = 0; i < OFFCUT_ADAPTOR_COUNT; i++) {
        const char *name = offcut_adaptors[i].name, *find = offcut_adaptors[i].find_macro;
        if (!(parts->targets & offcut_adaptors[i].bit))
            continue;
        if (find) {
            offcut_buf_printf(out, "#ifdef %s\nconst void *%s(const char *, unsigned long *);\n#endif\n",
                              find, find);
            offcut_buf_printf(&images, "#ifdef %s\n    { \"%s\", 0, %s },\n#endif\n", find, name, find);
        } else {
            add_source(out, name, offcut_buf_span(&parts->modules[i]));
            offcut_buf_printf(&images, "    { \"%s\", offcut_%s_source, 0 },\n", name, name);
        }
    }
    offcut_buf_printf(out,
                      "static const struct offcut_rt_image offcut_images[] = {\n%s    { 0, 0, 0 }\n};\n"
                      "static struct offcut_rt_module offcut_module = { %d, ",
                      offcut_buf_text(&images), OFFCUT_RT_VERSION);
    add_string(out, offcut_span_of(parts->path));
    offcut_buf_add_text(out, ", offcut_images, 0 };\n");
    out->failed |= images.failed;
    offcut_buf_free(&images);
}

/* For the estimates of launcher.c. A double holds every integer up to 2 to the 53rd. */
static void add_arithmetic(struct offcut_buf *out)
{
    static const char *const checked[][2] = { { "sum", "add" },
                                              { "difference", "sub" },
                                              { "product", "mul" } };
    for (size_t i = 0; i < OFFCUT_COUNT(checked); i++)
        offcut_buf_printf(
            out,
            "\nstatic __inline__ long offcut_%s(long offcut_a, long offcut_b, int *offcut_overflow)\n"
            "{\n    *offcut_overflow |= __builtin_%s_overflow(offcut_a, offcut_b, &offcut_a);\n"
            "    return offcut_a;\n}\n",
            checked[i][0], checked[i][1]);
    offcut_buf_add_text(
        out, "\nstatic __inline__ long offcut_quotient(long offcut_a, long offcut_b, int *offcut_overflow)\n"
             "{\n    if (offcut_b == -1)\n        return offcut_difference(0, offcut_a, offcut_overflow);\n"
             "    return offcut_b ? offcut_a / offcut_b : 0;\n}\n"
             "\nstatic __inline__ long offcut_remainder(long offcut_a, long offcut_b)\n"
             "{\n    return offcut_b == -1 ? 0 : offcut_b ? offcut_a % offcut_b : offcut_a;\n}\n"
             "\nstatic __inline__ double offcut_exactly(long offcut_a, int offcut_overflow)\n"
             "{\n    return offcut_overflow || offcut_a >= 1L << 53 ? 1L << 53 : offcut_a < 0 ? 0 : "
             "offcut_a;\n}\n");
}

static void add_kernels(const struct offcut_host_parts *parts, struct offcut_buf *out)
{
    static const char *const warnings[] = {
        "pragmas",
        "pedantic",
        "bad-function-cast",
        "bool-compare",
        "cast-align",
        "cast-qual",
        "conversion",
        "declaration-after-statement",
        "double-promotion",
        "float-conversion",
        "float-equal",
        "inline",
        "int-in-bool-context",
        "maybe-uninitialized",
        "missing-field-initializers",
        "overlength-strings",
        "padded",
        "return-type",
        "sign-conversion",
        "tautological-compare",
        "type-limits",
        "uninitialized",
        "unused-but-set-parameter",
        "unused-but-set-variable",
        "unused-function",
        "unused-parameter",
        "unused-variable",
    };
    offcut_buf_add_text(out, "\n#pragma GCC diagnostic push\n#ifdef __clang__\n"
                             "#pragma clang diagnostic ignored \"-Weverything\"\n#else\n");
    for (size_t i = 0; i < OFFCUT_COUNT(warnings); i++)
        offcut_buf_printf(out, "#pragma GCC diagnostic ignored \"-W%s\"\n", warnings[i]);
    offcut_buf_add_text(out, "#endif\n");
    add_module(parts, out);
    add_arithmetic(out);
    offcut_buf_add_span(out, parts->kernels);
    offcut_buf_add_text(out, "#pragma GCC diagnostic pop\n");
}

void offcut_host_file(const struct offcut_host_parts *parts, struct offcut_buf *out)
{
    offcut_buf_add_text(out, "/* Generated by offcut-extract. */\n#include <offcut/guard.h>\n");
    if (parts->kernels.size)
        add_kernels(parts, out);
    offcut_buf_add_text(out, "#line 1 ");
    add_string(out, offcut_span_of(parts->path));
    offcut_buf_add_char(out, '\n');
    offcut_edits_apply(parts->edits, parts->source, out);
}
