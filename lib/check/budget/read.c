#include "check/budget/budget.h"

#include "base/args.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

enum { MAX_SIZE = 256 << 20, MAX_QUOTED = 100 };

struct budget_reader {
    struct offcut_budget *budget;
    const char *at, *end; /* of the line */
    struct offcut_buf word;
    struct offcut_error *err;
};

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

/* False at the end of the line, and at a comment. */
static bool skip(struct budget_reader *in, bool commas_too)
{
    while (in->at < in->end && (is_blank(*in->at) || (commas_too && *in->at == ',')))
        in->at++;
    return in->at < in->end && *in->at != '#';
}

static struct offcut_span take_until(struct budget_reader *in, const char *stops)
{
    const char *start = in->at;
    while (in->at < in->end && !is_blank(*in->at) && !strchr(stops, *in->at))
        in->at++;
    return offcut_span_between(start, in->at);
}

static int quoted_size(struct offcut_span text)
{
    return text.size < MAX_QUOTED ? (int)text.size : MAX_QUOTED;
}

static const char *keep_word(struct budget_reader *in)
{
    struct offcut_strv *texts = &in->budget->texts;
    offcut_strv_add_span(texts, offcut_buf_span(&in->word));
    return offcut_buf_ok(&in->word, in->err) && offcut_strv_ok(texts, in->err)
               ? texts->items[texts->count - 1]
               : NULL;
}

/* A space may follow a comma. */
static bool read_architectures(struct budget_reader *in, struct offcut_budget_line *line)
{
    offcut_buf_resize(&in->word, 0);
    for (bool more = true; more;) {
        struct offcut_span name = take_until(in, ",;#");
        struct offcut_target target;
        if (memchr(name.data, '*', name.size) || memchr(name.data, '?', name.size)) {
            for (size_t i = 0; i < name.size; i++)
                offcut_buf_add_char(&in->word, (char)tolower((unsigned char)name.data[i]));
        } else if (offcut_target_parse(name, &target, in->err)) {
            offcut_buf_add_text(&in->word, offcut_target_name(&target).text);
        } else {
            return false;
        }
        offcut_buf_add_char(&in->word, ',');
        more = skip(in, false) && (*in->at == ',' || *in->at == ';');
        in->at += more;
        (void)skip(in, false);
    }
    return (line->architectures = keep_word(in)) != NULL;
}

static bool read_pattern(struct budget_reader *in, struct offcut_budget_line *line)
{
    if (!skip(in, false))
        return offcut_fail(in->err, OFFCUT_EFORMAT,
                           "a kernel's name or pattern must follow the architectures");
    offcut_buf_resize(&in->word, 0);
    if (*in->at != '"' && *in->at != '\'') {
        offcut_buf_add_span(&in->word, take_until(in, ""));
    } else {
        const char *closer = memchr(in->at + 1, *in->at, (size_t)(in->end - in->at - 1));
        if (!closer)
            return offcut_fail(in->err, OFFCUT_EFORMAT, "the quote is not closed");
        offcut_buf_add_span(&in->word, offcut_span_between(in->at + 1, closer));
        in->at = closer + 1;
    }
    return (line->pattern = keep_word(in)) != NULL;
}

static bool is_name(struct offcut_span word, const char *name)
{
    if (!name || word.size != strlen(name))
        return false;
    for (size_t i = 0; i < word.size; i++)
        if ((word.data[i] == '-' ? '_' : tolower((unsigned char)word.data[i])) != name[i])
            return false;
    return true;
}

static bool find_figure(struct budget_reader *in, struct offcut_span word, enum offcut_figure *out)
{
    offcut_buf_resize(&in->word, 0);
    for (*out = 0; *out < OFFCUT_FIGURE_COUNT; ++*out) {
        if (*out == OFFCUT_FIGURE_WAVE_SIZE)
            continue;
        if (is_name(word, offcut_figures[*out].name) || is_name(word, offcut_figures[*out].alias))
            return true;
        offcut_buf_printf(&in->word, "%s%s", in->word.size ? ", " : "", offcut_figures[*out].name);
    }
    return offcut_fail(in->err, OFFCUT_EFORMAT, "'%.*s' is not one of %s; a name with spaces needs quotes",
                       quoted_size(word), word.data, offcut_buf_text(&in->word));
}

static bool read_limit(struct budget_reader *in, struct offcut_budget_line *line)
{
    enum offcut_figure figure;
    if (!find_figure(in, take_until(in, "<>=,#"), &figure))
        return false;
    const char *name = offcut_figures[figure].name;
    const char *sign = offcut_figures[figure].sense == OFFCUT_LESS_IS_WORSE ? ">=" : "<=";
    (void)skip(in, false);
    struct offcut_span rest = offcut_span_between(in->at, in->end);
    if (!offcut_span_starts(rest, sign) && !offcut_span_starts(rest, "="))
        return offcut_fail(in->err, OFFCUT_EFORMAT, "write the limit as %s%sN", name, sign);
    in->at += *in->at == '=' ? 1 : strlen(sign);
    (void)skip(in, false);
    struct offcut_span digits = take_until(in, ",#");
    uint64_t value;
    offcut_buf_resize(&in->word, 0);
    offcut_buf_add_span(&in->word, digits);
    const char *text = offcut_buf_text(&in->word);
    if (!(offcut_args_number(text, 0, UINT64_MAX, &value) ||
          (isalpha((unsigned char)text[digits.size ? digits.size - 1 : 0]) &&
           offcut_args_size(text, &value))) ||
        value >= OFFCUT_NONE)
        return offcut_fail(in->err, OFFCUT_EFORMAT, "%s takes a number such as 128 or 48K, not '%.*s'", name,
                           quoted_size(digits), digits.data);
    if (line->limits[figure] != OFFCUT_NONE)
        return offcut_fail(in->err, OFFCUT_EFORMAT, "%s has two limits", name);
    line->limits[figure] = (uint32_t)value;
    return true;
}

static bool read_line(struct budget_reader *in, size_t number)
{
    struct offcut_budget *budget = in->budget;
    struct offcut_budget_line line = { .number = number };
    for (size_t i = 0; i < OFFCUT_FIGURE_COUNT; i++)
        line.limits[i] = OFFCUT_NONE;
    if (memchr(in->at, '\0', (size_t)(in->end - in->at)))
        return offcut_fail(in->err, OFFCUT_EFORMAT, "this is not plain text; save the file as UTF-8");
    if (!skip(in, false))
        return true;
    if (!read_architectures(in, &line) || !read_pattern(in, &line))
        return false;
    if (!skip(in, true))
        return offcut_fail(
            in->err, OFFCUT_EFORMAT,
            "a line has architectures, a kernel and limits, as in: gfx90a gemm* registers<=128");
    while (skip(in, true))
        if (!read_limit(in, &line))
            return false;
    struct offcut_budget_line *lines =
        offcut_grow(budget->lines, &budget->capacity, budget->count + 1, sizeof *lines);
    if (!lines)
        return offcut_fail_memory(in->err);
    budget->lines = lines;
    lines[budget->count++] = line;
    return true;
}

/* Ends in LF, CRLF or a lone CR. */
static bool take_line(struct offcut_span *rest, struct budget_reader *in)
{
    const char *end = rest->data + rest->size;
    if (rest->size == 0)
        return false;
    for (in->at = in->end = rest->data; in->end < end && *in->end != '\n' && *in->end != '\r';)
        in->end++;
    size_t ending = in->end == end                                                  ? 0
                    : offcut_span_starts(offcut_span_between(in->end, end), "\r\n") ? 2
                                                                                    : 1;
    *rest = offcut_span_between(in->end + ending, end);
    return true;
}

bool offcut_budget_parse(const char *path, struct offcut_span text, struct offcut_budget *out,
                         struct offcut_error *err)
{
    *out = (struct offcut_budget){ .path = path };
    if (text.size > MAX_SIZE)
        return offcut_fail(err, OFFCUT_EFORMAT, "%s: a budget may have at most %d MiB", path, MAX_SIZE >> 20);
    struct offcut_error cause;
    struct budget_reader in = { .budget = out, .err = &cause };
    size_t number = 0;
    bool ok = true;
    for (text = offcut_span_skip_bom(text); ok && take_line(&text, &in);)
        ok = read_line(&in, ++number);
    offcut_buf_free(&in.word);
    return ok || offcut_fail(err, cause.code, "%s:%zu: %s", path, number, cause.text);
}

void offcut_budget_free(struct offcut_budget *budget)
{
    free(budget->lines);
    offcut_strv_free(&budget->texts);
    *budget = (struct offcut_budget){ 0 };
}
