#include "launch/summary/lines.h"

/* Sums of such numbers stay finite, and each fits an integer. */
#define LARGEST_NUMBER 1e15

static bool is_blank(struct offcut_span line)
{
    for (size_t i = 0; i < line.size; i++)
        if (line.data[i] != ' ' && line.data[i] != '\t' && line.data[i] != '\r')
            return false;
    return true;
}

bool offcut_report_next(struct offcut_report_reader *self, json_t **out, struct offcut_error *err)
{
    *out = NULL;
    if (self->number == 0 &&
        (offcut_span_starts(self->rest, "\xff\xfe") || offcut_span_starts(self->rest, "\xfe\xff")))
        return offcut_fail(err, OFFCUT_EFORMAT, "%s: this is UTF-16 text, and a report is UTF-8", self->path);
    const char *end = self->rest.data + self->rest.size;
    struct offcut_span line = { "", 0 };
    while (is_blank(line)) {
        if (!offcut_span_line(&self->rest, &line))
            return true;
        line = offcut_span_skip_bom(line); /* also where reports were joined */
        self->number++;
    }
    json_error_t why;
    json_t *value = json_loadb(line.data, line.size, 0, &why);
    if (json_is_string(json_object_get(value, "result"))) {
        *out = value;
        return true;
    }
    bool is_json = value != NULL;
    json_decref(value);
    if (!is_json && json_error_code(&why) == json_error_out_of_memory)
        return offcut_fail_memory(err);
    if (!is_json && *line.data == '{' && line.data + line.size == end) {
        self->is_cut_short = true;
        return true;
    }
    return offcut_fail(err, OFFCUT_EFORMAT, "%s:%zu: not a line that OFFCUT_REPORT has written: %s",
                       self->path, self->number,
                       is_json             ? "it has no \"result\""
                       : *line.data == '{' ? "its JSON is damaged, or goes on in the next line"
                                           : "it is not a JSON object");
}

const char *offcut_line_text(const json_t *line, const char *key)
{
    const char *text = json_string_value(json_object_get(line, key));
    return text ? text : "";
}

double offcut_line_number(const json_t *line, const char *key)
{
    double number = json_number_value(json_object_get(line, key));
    return number > 0 && number < LARGEST_NUMBER ? number : 0;
}

bool offcut_line_is(const json_t *line, const char *key, const char *text)
{
    return strcmp(offcut_line_text(line, key), text) == 0;
}

const char *offcut_line_subject(const json_t *line)
{
    const char *source = offcut_line_text(line, "source"), *output = offcut_line_text(line, "output");
    return *source ? source : *output ? output : offcut_line_text(line, "compiler");
}

bool offcut_line_is_untimed(const json_t *line)
{
    return offcut_line_is(line, "result", "fallback") || offcut_line_is(line, "result", "passed-through");
}
