/* No option lists them. A test of each predefined macro makes clang say which they are, why, and on which
 * line of its own text. */
#include "driver/clang/preamble/deprecations.h"

#include "base/file.h"

#include <stdlib.h>

#define MACRO "macro '"
#define MARKED "' has been marked as deprecated"
#define PLACE "<built-in>:"

static void add_pragma(struct offcut_span warning, unsigned long line, struct offcut_buf *out)
{
    const char *name = offcut_span_find(warning, MACRO), *marked = offcut_span_find(warning, MARKED);
    if (!name || name + strlen(MACRO) > marked)
        return;
    name += strlen(MACRO);
    int size = (int)(marked - name);
    struct offcut_span why = offcut_span_between(marked + strlen(MARKED), warning.data + warning.size);
    const char *option = offcut_span_find(why, " [-W");
    why.size = option ? (size_t)(option - why.data) : strcspn(why.data, "\033\n");
    offcut_buf_printf(out, "#ifdef %.*s\n#line %lu \"<built-in>\"\n#pragma clang deprecated(%.*s", size, name,
                      line, size, name);
    if (offcut_span_starts(why, ": "))
        offcut_buf_printf(out, ", \"%.*s\"", (int)(why.size - strlen(": ")), why.data + strlen(": "));
    offcut_buf_add_text(out, ")\n#endif\n");
}

bool offcut_deprecations_find(const struct offcut_front_end *front_end, const char *path,
                              const struct offcut_strv *predefined, struct offcut_buf *out,
                              struct offcut_error *err)
{
    struct offcut_buf text = { .arena = &front_end->build->arena };
    struct offcut_strv arguments = { .arena = text.arena };
    for (size_t i = 0; i < predefined->count; i++)
        offcut_buf_printf(&text, "#ifdef %s\n#endif\n", predefined->items[i]);
    offcut_strv_add_each(&arguments, "-Eonly", "-Wno-error", "-Wdeprecated-pragma", "-fmessage-length=0",
                         NULL);
    struct offcut_front_end_run run =
        offcut_front_end_run(front_end, "list deprecations", path, &text, &arguments);
    struct offcut_span rest = offcut_buf_span(&run.log), warning = { "", 0 };
    for (struct offcut_span line; offcut_span_line(&rest, &line);) {
        const char *place = offcut_span_find(line, PLACE);
        if (offcut_span_find(line, MARKED))
            warning = line;
        else if (place && offcut_span_find(line, "macro marked 'deprecated' here"))
            add_pragma(warning, strtoul(place + strlen(PLACE), NULL, 10), out);
    }
    return run.passed || offcut_fail(err, OFFCUT_ETOOL, "the predefined macros cannot be tested");
}

const char *offcut_deprecations_path(const struct offcut_front_end *front_end)
{
    return offcut_front_end_file(front_end, "deprecations.h");
}

bool offcut_deprecations_pass(const struct offcut_front_end *front_end, struct offcut_span pragmas,
                              struct offcut_strv *arguments)
{
    const char *path = offcut_deprecations_path(front_end);
    struct offcut_error ignored;
    if (pragmas.size)
        offcut_strv_add_each(arguments, "-include", path, NULL);
    return !pragmas.size || offcut_file_write(path, pragmas, &ignored);
}
