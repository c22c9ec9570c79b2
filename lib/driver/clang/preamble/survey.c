/* A source that uses a preamble still has its directives, so they are carried out a second time. The survey
 * has them twice too, and the second time must change nothing. */
#include "driver/clang/preamble/survey.h"

#include "base/file.h"
#include "base/option.h"

#include <ctype.h>

#define AGAIN "offcut_again"
#define UNSTABLE "offcut_unstable"

struct surveyor {
    struct offcut_arena *arena;
    struct offcut_map macros, macros_again; /* to the offset of the latest directive for each */
    struct offcut_span text;
    int diagnostics, visibilities; /* pushed */
    bool is_again, is_past_options;
    struct offcut_survey *out;
    struct offcut_error *err;
};

static bool may_enable_private_field_warning(struct offcut_span text)
{
    return (offcut_span_find(text, "-Wall") || offcut_span_find(text, "most") ||
            offcut_span_find(text, "everything") || offcut_span_find(text, "unused")) &&
           !offcut_span_starts(text, "-Wno-") && !offcut_span_find(text, " ignored ");
}

static struct offcut_span word_at(const char *at, const char *end)
{
    const char *begin = at;
    while (at < end && (isalnum((unsigned char)*at) || *at == '_' || *at == '$' || (unsigned char)*at > 127))
        at++;
    return offcut_span_between(begin, at);
}

static struct offcut_span macro_of(struct offcut_span line)
{
    const char *blank = memchr(line.data, ' ', line.size);
    return word_at(blank ? blank + 1 : line.data, line.data + line.size);
}

static bool is_macro_directive(struct offcut_span line)
{
    return offcut_span_starts(line, "#define ") || offcut_span_starts(line, "#undef ");
}

/* Empty if it is not defined. */
static struct offcut_span definition_in(const struct surveyor *self, const struct offcut_map *macros,
                                        struct offcut_span name)
{
    uint32_t offset = offcut_map_get(macros, name);
    struct offcut_span line = { "", 0 };
    if (offset != OFFCUT_NONE) {
        struct offcut_span rest = { self->text.data + offset, self->text.size - offset };
        (void)offcut_span_line(&rest, &line);
    }
    return offcut_span_starts(line, "#define ") ? line : offcut_span_of("");
}

static bool take_pragma(struct surveyor *self, struct offcut_span line)
{
    int change = (offcut_span_find(line, " push") != NULL) - (offcut_span_find(line, " pop") != NULL);
    if (offcut_span_find(line, " diagnostic ")) {
        self->diagnostics += change;
        self->out->warns_of_private_fields |= may_enable_private_field_warning(line);
        return !self->is_again || change || self->diagnostics;
    }
    self->visibilities += offcut_span_find(line, " visibility ") ? change : 0;
    return !self->is_again && !offcut_span_find(line, "redefine_extname");
}

static bool take_line(struct surveyor *self, struct offcut_span line)
{
    while (line.size && isspace((unsigned char)*line.data))
        line = (struct offcut_span){ line.data + 1, line.size - 1 };
    if (is_macro_directive(line)) {
        if (!self->is_past_options)
            offcut_set_add(&self->out->predefined, macro_of(line));
        return offcut_map_put(self->is_again ? &self->macros_again : &self->macros, macro_of(line),
                              (uint32_t)(line.data - self->text.data)) ||
               offcut_fail_memory(self->err);
    }
    if (!line.size || offcut_span_starts(line, "# ")) {
        self->is_past_options |=
            line.size && offcut_span_find(line, "\" 1") && !offcut_span_find(line, " \"<");
        return true;
    }
    if (offcut_span_find(line, UNSTABLE))
        return offcut_fail(self->err, OFFCUT_EUNSUPPORTED,
                           "a header uses __BASE_FILE__, __DATE__ or __TIME__");
    bool is_harmless = offcut_span_starts(line, "#pragma") ? take_pragma(self, line) : !self->is_again;
    if (!is_harmless)
        return self->is_again ? offcut_fail(self->err, OFFCUT_EUNSUPPORTED, "a header has no include guard")
                              : offcut_fail(self->err, OFFCUT_EUNSUPPORTED, "a header has %.*s",
                                            (int)line.size, line.data);
    return true;
}

static bool take_lines(struct surveyor *self, struct offcut_span rest)
{
    for (struct offcut_span line; offcut_span_line(&rest, &line);)
        if (!take_line(self, line))
            return false;
    return (!self->visibilities && !(self->is_again && self->diagnostics)) ||
           offcut_fail(self->err, OFFCUT_EUNSUPPORTED,
                       "a header has a pragma that pushes, and none that pops");
}

static bool macros_stay(const struct surveyor *self, struct offcut_span again)
{
    for (struct offcut_span line; offcut_span_line(&again, &line);) {
        struct offcut_span name = macro_of(line);
        if (is_macro_directive(line) && !offcut_span_equal(definition_in(self, &self->macros, name),
                                                           definition_in(self, &self->macros_again, name)))
            return offcut_fail(self->err, OFFCUT_EUNSUPPORTED, "the headers change the macro %.*s",
                               (int)name.size, name.data);
    }
    return true;
}

void offcut_survey_macros_after(struct offcut_span text, const char *pragma, struct offcut_strv *out)
{
    const char *end = text.data + text.size;
    for (const char *at; (at = offcut_span_find(text, pragma)); text = offcut_span_between(at, end)) {
        for (at += strlen(pragma); at < end && *at && strchr(" \t(\\\"", *at);)
            at++;
        if (at[-1] == '"' && word_at(at, end).size)
            offcut_strv_add_span(out, word_at(at, end));
    }
}

static size_t count_in(const struct offcut_strv *list, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++)
        count += strcmp(list->items[i], name) == 0;
    return count;
}

/* A system header is trusted to carry out the pops that it has. */
static void take_pushed_macros(struct surveyor *self, struct offcut_span text, bool is_system)
{
    struct offcut_strv pushed = { .arena = self->arena }, popped = pushed;
    offcut_survey_macros_after(text, "push_macro", &pushed);
    offcut_survey_macros_after(text, "pop_macro", &popped);
    for (size_t i = 0; i < pushed.count; i++)
        if (!is_system || count_in(&pushed, pushed.items[i]) > count_in(&popped, pushed.items[i]))
            offcut_set_add(&self->out->pushed, offcut_span_of(pushed.items[i]));
}

/* For what the preprocessor deals with by itself. */
static bool search_file(struct surveyor *self, const char *path, bool is_system)
{
    static const char *const lost[] = { "__INCLUDE_LEVEL__",  "clang deprecated", "clang final",
                                        "restrict_expansion", "include_alias",    "max_tokens_" };
    struct offcut_buf bytes = { 0 };
    bool ok = offcut_file_read(path, &bytes, self->err);
    struct offcut_span text = offcut_buf_span(&bytes);
    for (size_t i = 0; ok && i < OFFCUT_COUNT(lost); i++)
        if (offcut_span_find(text, lost[i]))
            ok = offcut_fail(self->err, OFFCUT_EUNSUPPORTED, "%s has %s", path, lost[i]);
    if (ok && !is_system && offcut_span_find(text, "include_next"))
        ok = offcut_fail(self->err, OFFCUT_EUNSUPPORTED, "%s has #include_next", path);
    take_pushed_macros(self, text, is_system);
    offcut_buf_free(&bytes);
    return ok;
}

/* A macro or an alias that names a class can stand for it. */
static void add_other_names(const struct surveyor *self, struct offcut_span rest)
{
    struct offcut_set *completers = &self->out->declarations.completers;
    struct offcut_buf name = { .arena = self->arena };
    for (struct offcut_span line; completers->list.count && offcut_span_line(&rest, &line);) {
        bool is_macro = offcut_span_starts(line, "#define "), names_class = false;
        if (!is_macro && !offcut_span_find(line, "using ") && !offcut_span_find(line, "typedef "))
            continue;
        const char *end = line.data + line.size;
        for (int round = 0; round < 2; round++) {
            struct offcut_span word;
            for (const char *at = line.data; at < end; at += word.size ? word.size : 1) {
                word = word_at(at, end);
                offcut_buf_resize(&name, 0);
                offcut_buf_printf(&name, "%.*s::", (int)word.size, word.data);
                names_class |= offcut_set_has(completers, offcut_buf_span(&name));
                const char *next = at + word.size + strspn(at + word.size, " ");
                if (round && names_class && word.size && !is_macro && (*next == '=' || *next == ';'))
                    offcut_set_add(completers, offcut_buf_span(&name));
            }
        }
        if (is_macro && names_class)
            offcut_set_add(completers, macro_of(line));
    }
}

static bool read_text(struct surveyor *self, bool is_device)
{
    const char *again = offcut_span_find(self->text, AGAIN);
    if (!again || self->text.size >= OFFCUT_NONE)
        return offcut_fail(self->err, OFFCUT_EFORMAT, "the preprocessor's output is not understood");
    struct offcut_span first = offcut_span_between(self->text.data, again);
    struct offcut_span second = offcut_span_between(again + strlen(AGAIN), self->text.data + self->text.size);
    if (!take_lines(self, first))
        return false;
    self->is_again = true;
    self->diagnostics = 0;
    if (!take_lines(self, second) || !macros_stay(self, second))
        return false;
    if (!offcut_declarations_read(self->arena, first, is_device, &self->out->declarations))
        return offcut_fail(self->err, OFFCUT_EFORMAT, "the declarations in the headers are not understood");
    add_other_names(self, first);
    /* clang would start counting anew, and give a lambda of the source the same name. */
    return !self->out->declarations.has_loose_lambda ||
           offcut_fail(self->err, OFFCUT_EUNSUPPORTED, "a header has a lambda outside any function");
}

bool offcut_survey_make(const struct offcut_front_end *front_end, const struct offcut_directive *end,
                        const char *path, struct offcut_survey *out, struct offcut_error *err)
{
    struct offcut_arena *arena = &front_end->build->arena;
    const struct offcut_set empty = { .list.arena = arena };
    const char *output = offcut_front_end_file(front_end, "preamble.ii");
    struct offcut_buf text = { .arena = arena };
    struct offcut_strv arguments = { .arena = arena };
    *out = (struct offcut_survey){ empty, empty, .pushed = empty };
    offcut_directives_write(end, &text);
    offcut_buf_add_text(&text, AGAIN);
    offcut_directives_write(end, &text);
    offcut_strv_add_each(&arguments, "-E", "-dD", "-w", "-o", output, "-U__BASE_FILE__", "-U__DATE__",
                         "-U__TIME__", "-D__BASE_FILE__=" UNSTABLE, "-D__DATE__=" UNSTABLE,
                         "-D__TIME__=" UNSTABLE, NULL);
    struct offcut_front_end_run run =
        offcut_front_end_run(front_end, "survey preamble", path, &text, &arguments);
    if (!run.passed)
        return offcut_fail(err, OFFCUT_ETOOL, "the headers cannot be preprocessed by themselves");
    for (size_t i = 1; i < run.files.list.count; i++)
        offcut_set_add(&out->files, offcut_span_of(run.files.list.items[i]));
    for (size_t i = 0; i < front_end->words->count; i++)
        out->warns_of_private_fields |=
            offcut_starts(front_end->words->items[i], "-W") &&
            may_enable_private_field_warning(offcut_span_of(front_end->words->items[i]));
    offcut_buf_resize(&text, 0);
    bool ok = offcut_file_read(output, &text, err);
    struct surveyor self = { arena,      { .arena = arena }, { .arena = arena }, offcut_buf_span(&text),
                             .out = out, .err = err };
    ok = ok && read_text(&self, front_end->cc1->is_device);
    offcut_buf_free(&text);
    (void)offcut_dir_remove(output);
    for (size_t i = 0; ok && i < out->files.list.count; i++)
        ok = search_file(&self, out->files.list.items[i],
                         offcut_inputs_is_system(&front_end->cc1->inputs, out->files.list.items[i]));
    return ok;
}
