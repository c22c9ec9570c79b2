/* One screen: the head of each of the summary's lists. */
#include "launch/summary/summary.h"

#include "check/render/short_names.h"
#include "format/listing.h"
#include "launch/summary/phrases.h"

enum {
    COLUMNS = 100,
    BAR = 30,
    NAME_WIDTH = 56,
    FILE_WIDTH = 24,
    SHOWN_KINDS = 5,
    SHOWN_ROWS = 4,
    SHOWN_MISSES = 3,
    SHOWN_FALLBACKS = 2,
    SHOWN_ADVICE = 3,
    MOST_ADVICE_LINES = 4,
};

static double number_in(const json_t *summary, const char *object, const char *key)
{
    return offcut_line_number(json_object_get(summary, object), key);
}

static size_t at_most(const json_t *list, size_t most)
{
    return json_array_size(list) < most ? json_array_size(list) : most;
}

/* A path or a cause says most at its end. */
static void add_end(const char *text, size_t width, struct offcut_buf *out)
{
    if (strlen(text) > width) {
        offcut_buf_add_text(out, "...");
        text += strlen(text) - width + strlen("...");
        while ((*text & 0xc0) == 0x80) /* within a character */
            text++;
        text = strchr(text, '/') ? strchr(text, '/') : text;
    }
    offcut_listing_name(text, out);
}

static void add_padding(size_t start, size_t width, struct offcut_buf *out)
{
    while (!out->failed && out->size < start + width)
        offcut_buf_add_char(out, ' ');
}

static void add_totals(const json_t *summary, struct offcut_buf *out)
{
    static const char *const results[][3] = {
        { "hit", "cache hit", "cache hits" },
        { "miss", "miss", "misses" },
        { "errors", "with errors", "with errors" },
        { "fallback", "fallback", "fallbacks" },
        { "passed-through", "without device code", "without device code" },
        { "interrupted", "interrupted", "interrupted" },
    };
    double commands = (double)json_array_size(json_object_get(summary, "commands"));
    const char *separator = ": ";
    offcut_buf_add_text(out, offcut_phrase_count(commands, "command").text);
    for (size_t i = 0; i < OFFCUT_COUNT(results); i++) {
        double count = number_in(summary, "results", results[i][0]);
        if (count > 0) {
            offcut_buf_printf(out, "%s%.0f %s", separator, count, results[i][count == 1 ? 1 : 2]);
            separator = ", ";
        }
    }
    offcut_buf_printf(out, "\nTime:  %s of CPU time",
                      offcut_phrase_time(offcut_line_number(summary, "cpu_seconds")).text);
    double at_once = offcut_line_number(summary, "most_at_once");
    if (at_once > 0)
        offcut_buf_printf(out, " in %s, ",
                          offcut_phrase_time(offcut_line_number(summary, "wall_seconds")).text);
    if (at_once > 1)
        offcut_buf_printf(out, "with up to %.0f commands at once", at_once);
    else if (at_once > 0)
        offcut_buf_add_text(out, "one command at a time");
    double untimed = offcut_line_number(summary, "untimed_commands");
    if (untimed > 0)
        offcut_buf_printf(out, "\n       The plain compiler ran %s, and that time is not measured.",
                          offcut_phrase_count(untimed, "command").text);
    double cached = number_in(summary, "cache", "parts_cached");
    offcut_buf_printf(
        out, "\nCache: %.0f of %s reused", cached,
        offcut_phrase_count(cached + number_in(summary, "cache", "parts_compiled"), "part").text);
    double saved = number_in(summary, "cache", "saved_cpu_seconds");
    if (saved > 0)
        offcut_buf_printf(out, "; saved about %s of CPU time, going by the earlier compiles",
                          offcut_phrase_time(saved).text);
    double unrecorded = offcut_line_number(summary, "unrecorded_commands");
    if (unrecorded > 0)
        offcut_buf_printf(out, "\nAn older Offcut wrote %s, with no steps, kernels, savings or start times.",
                          offcut_phrase_count(unrecorded, "line").text);
    offcut_buf_add_char(out, '\n');
}

static void add_kind(const char *title, double seconds, double total, struct offcut_buf *out)
{
    double share = seconds < total ? seconds / total : 1;
    offcut_buf_printf(out, "%10s %3.0f%%  ", offcut_phrase_time(seconds).text, 100 * share);
    size_t start = out->size, bar = (size_t)((double)BAR * share + 0.5);
    offcut_listing_cut_name(title, FILE_WIDTH, out);
    add_padding(start, bar ? FILE_WIDTH + 2 : 0, out);
    while (bar-- > 0)
        offcut_buf_add_char(out, '#');
    offcut_buf_add_char(out, '\n');
}

static void add_kinds(const json_t *summary, struct offcut_buf *out)
{
    const json_t *kinds = json_object_get(summary, "kinds");
    double total = offcut_line_number(summary, "cpu_seconds"), rest = 0;
    size_t count = json_array_size(kinds), shown = count > SHOWN_KINDS + 1 ? SHOWN_KINDS : count;
    if (offcut_line_number(summary, "unrecorded_commands") ==
        (double)json_array_size(json_object_get(summary, "commands")))
        return;
    offcut_buf_add_text(out, "\nCPU time by kind of step\n");
    for (size_t i = 0; i < count; i++) {
        const json_t *kind = json_array_get(kinds, i);
        if (i < shown)
            add_kind(offcut_line_text(kind, "title"), offcut_line_number(kind, "cpu_seconds"), total, out);
        else
            rest += offcut_line_number(kind, "cpu_seconds");
    }
    if (shown < count)
        add_kind("the rest", rest, total, out);
}

static const char *title_of_kind(const json_t *summary, const char *name)
{
    const json_t *kinds = json_object_get(summary, "kinds");
    for (size_t i = 0; i < json_array_size(kinds); i++)
        if (offcut_line_is(json_array_get(kinds, i), "kind", name))
            return offcut_line_text(json_array_get(kinds, i), "title");
    return NULL;
}

static void add_files(const json_t *summary, struct offcut_buf *out)
{
    const json_t *commands = json_object_get(summary, "commands"), *slowest[SHOWN_ROWS + 1] = { NULL };
    for (size_t i = 0; i < json_array_size(commands); i++) {
        const json_t *command = json_array_get(commands, i);
        size_t place = SHOWN_ROWS;
        for (; place > 0 && offcut_line_number(slowest[place - 1], "cpu_seconds") <
                                offcut_line_number(command, "cpu_seconds");
             place--)
            slowest[place] = slowest[place - 1];
        slowest[place] = command;
    }
    for (size_t i = 0; i < SHOWN_ROWS && slowest[i]; i++) {
        const char *kind = title_of_kind(summary, offcut_line_text(slowest[i], "slowest_kind"));
        offcut_buf_printf(out, "%s%10s  ", i ? "" : "\nSlowest files, by CPU time\n",
                          offcut_phrase_time(offcut_line_number(slowest[i], "cpu_seconds")).text);
        add_end(offcut_line_text(slowest[i], "short_file"), (size_t)2 * FILE_WIDTH, out);
        offcut_buf_add_text(out, kind ? " (longest step: " : "");
        offcut_listing_cut_name(kind ? kind : "", FILE_WIDTH, out);
        offcut_buf_add_text(out, kind ? ")\n" : "\n");
    }
}

/* These names need only differ from each other. */
static void add_kernels(const json_t *summary, struct offcut_buf *out)
{
    const json_t *kernels = json_object_get(summary, "kernels");
    const char *names[SHOWN_ROWS] = { NULL };
    struct offcut_strv short_names = { 0 };
    bool has_shares = false;
    for (size_t i = 0; i < at_most(kernels, SHOWN_ROWS); i++) {
        names[i] = offcut_line_text(json_array_get(kernels, i), "name");
        has_shares |= !json_is_true(json_object_get(json_array_get(kernels, i), "measured"));
    }
    offcut_names_shorten(names, at_most(kernels, SHOWN_ROWS), NAME_WIDTH, &short_names);
    if (short_names.count)
        offcut_buf_printf(
            out, "\nSlowest kernels%s\n",
            has_shares ? " (~ is not measured: it is an estimated share of a run that compiled several)"
                       : "");
    for (size_t i = 0; i < short_names.count; i++) {
        const json_t *kernel = json_array_get(kernels, i);
        struct offcut_phrase time = offcut_phrase_time(offcut_line_number(kernel, "cpu_seconds"));
        offcut_buf_printf(out, "%*s%s  ", 10 - (int)strlen(time.text),
                          json_is_true(json_object_get(kernel, "measured")) ? "" : "~", time.text);
        offcut_listing_name(short_names.items[i], out);
        offcut_buf_add_text(out, "  in ");
        add_end(offcut_line_text(kernel, "short_file"), FILE_WIDTH, out);
        offcut_buf_add_char(out, '\n');
    }
    out->failed |= short_names.failed;
    offcut_strv_free(&short_names);
}

static void add_causes(const json_t *summary, struct offcut_buf *out)
{
    enum { ROOM = COLUMNS - 24 };
    const json_t *misses = json_object_get(summary, "misses"),
                 *fallbacks = json_object_get(summary, "fallbacks");
    if (json_array_size(misses) + json_array_size(fallbacks) > 0)
        offcut_buf_add_text(out, "\nCommonest causes of misses and fallbacks\n");
    for (size_t i = 0; i < at_most(misses, SHOWN_MISSES); i++) {
        const json_t *miss = json_array_get(misses, i);
        offcut_buf_printf(out, "%10.0f  ", offcut_line_number(miss, "count"));
        add_end(offcut_line_text(miss, "cause"), ROOM, out);
        offcut_buf_printf(out, " (%s)\n", offcut_phrase_time(offcut_line_number(miss, "cpu_seconds")).text);
    }
    for (size_t i = 0; i < at_most(fallbacks, SHOWN_FALLBACKS); i++) {
        const json_t *fallback = json_array_get(fallbacks, i);
        const char *example = offcut_line_text(fallback, "example");
        struct offcut_buf text = { 0 };
        offcut_buf_printf(&text, "fallback, %s: %.*s", offcut_line_text(fallback, "reason"),
                          (int)strcspn(example, "\n"), example);
        offcut_buf_printf(out, "%10.0f  ", offcut_line_number(fallback, "count"));
        offcut_listing_cut_name(offcut_buf_text(&text), ROOM, out);
        offcut_buf_add_char(out, '\n');
        out->failed |= text.failed;
        offcut_buf_free(&text);
    }
}

/* Breaks at spaces, and indents what follows. */
static void add_wrapped(const char *text, size_t indent, struct offcut_buf *out)
{
    struct offcut_buf clean = { 0 };
    offcut_listing_cut_name(text, (size_t)MOST_ADVICE_LINES * (COLUMNS - indent), &clean);
    size_t column = indent;
    for (const char *word = offcut_buf_text(&clean); *word; word += strspn(word, " ")) {
        size_t size = strcspn(word, " ");
        bool breaks = column > indent && column + 1 + size > COLUMNS;
        if (breaks)
            offcut_buf_printf(out, "\n%*s", (int)(column = indent), "");
        offcut_buf_printf(out, "%s%.*s", column > indent ? " " : "", (int)size, word);
        column += size + (column > indent);
        word += size;
    }
    out->failed |= clean.failed;
    offcut_buf_free(&clean);
}

static void add_advice(const json_t *summary, struct offcut_buf *out)
{
    const json_t *advice = json_object_get(summary, "advice");
    offcut_buf_add_text(out, json_array_size(advice) ? "\nWhat would help most\n"
                                                     : "\nThe report shows nothing to change.\n");
    for (size_t i = 0; i < at_most(advice, SHOWN_ADVICE); i++) {
        offcut_buf_printf(out, "  %zu. ", i + 1);
        add_wrapped(offcut_line_text(json_array_get(advice, i), "text"), strlen("  1. "), out);
        offcut_buf_add_text(out, "\n       ");
        offcut_listing_name(offcut_line_text(json_array_get(advice, i), "command"), out);
        offcut_buf_add_char(out, '\n');
    }
}

void offcut_summary_text(const json_t *summary, struct offcut_buf *out)
{
    add_totals(summary, out);
    add_kinds(summary, out);
    add_files(summary, out);
    add_kernels(summary, out);
    add_causes(summary, out);
    add_advice(summary, out);
}
