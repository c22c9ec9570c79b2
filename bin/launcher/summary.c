#include "summary.h"

#include "common/cli.h"
#include "common/demangle.h"

#include "base/file.h"
#include "launch/summary/summary.h"

#include <stdio.h>

#define TOOL "offcut"

/* Catches "--html old.jsonl new.jsonl". */
static bool holds_json(const char *path)
{
    struct offcut_view view = { 0 };
    struct offcut_error ignored;
    bool holds = offcut_file_is_regular(path) && offcut_view_open(path, &view, &ignored) &&
                 offcut_span_starts(offcut_span_skip_bom(view.bytes), "{");
    offcut_view_close(&view);
    return holds;
}

static json_t *read_summary(const char *path, struct offcut_error *err)
{
    struct offcut_view view = { 0 };
    json_t *summary = NULL;
    if (offcut_view_open(path, &view, err)) {
        struct offcut_report_reader reader = { path, .rest = view.bytes };
        if (offcut_summary_make(&reader, demangle_names, &summary, err) && reader.is_cut_short)
            (void)fprintf(stderr, TOOL ": warning: %s:%zu: the last line is cut short, and was left out\n",
                          path, reader.number);
    }
    offcut_view_close(&view);
    return summary;
}

int summarise(const char *report, bool as_json, const char *page)
{
    bool is_printed = !page || strcmp(page, "-") == 0;
    if (!is_printed && holds_json(page))
        return cli_bad_call(TOOL, "--html takes the file to write, and %s holds JSON", page);
    struct offcut_error err;
    json_t *summary = read_summary(report, &err);
    if (!summary)
        return cli_error(TOOL, &err, err.code == OFFCUT_ENOMEM ? CLI_FAILED : CLI_BAD_CALL);
    if (as_json)
        return cli_print_json(TOOL, summary);
    struct offcut_buf text = { 0 };
    (page ? offcut_summary_html : offcut_summary_text)(summary, &text);
    json_decref(summary);
    bool ok =
        offcut_buf_ok(&text, &err) && (is_printed || offcut_file_write(page, offcut_buf_span(&text), &err));
    if (ok && is_printed)
        (void)fwrite(offcut_buf_text(&text), 1, text.size, stdout); /* cli_main() checks. */
    offcut_buf_free(&text);
    return ok ? CLI_OK : cli_error(TOOL, &err, CLI_FAILED);
}
