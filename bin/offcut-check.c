/* offcut-check: says whether device code will load and run well. */
#include "common/cli.h"
#include "common/demangle.h"

#include "base/file.h"
#include "check/budget/budget.h"
#include "check/compare.h"
#include "check/consistency.h"
#include "check/coverage.h"
#include "check/examine.h"
#include "check/options.h"
#include "check/render/render.h"
#include "format/listing.h"
#include "format/packed.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TOOL "offcut-check"

enum check_output { OUTPUT_SARIF, OUTPUT_HTML, OUTPUT_BUDGET, OUTPUT_COUNT };

enum {
    OPTION_OUTPUT = 256,                          /* and one for each further output */
    OPTION_SHARED = OPTION_OUTPUT + OUTPUT_COUNT, /* any of check/options.h */
    OPTION_AGAINST,
    OPTION_BUDGET,
    OPTION_EXCLUDE,
    OPTION_JSON,
    OPTION_RESOURCES,
    OPTION_ALL,
    OPTION_TOGETHER,
    OPTION_LIST,
    OPTION_VERSION,
};

static const struct {
    const char *option;
    void (*render)(const struct offcut_check *check, struct offcut_buf *out);
} outputs[OUTPUT_COUNT] = {
    [OUTPUT_SARIF] = { "--sarif", offcut_render_sarif },
    [OUTPUT_HTML] = { "--html", offcut_render_html },
    [OUTPUT_BUDGET] = { "--write-budget", offcut_budget_write },
};

struct check_request {
    struct offcut_check_options options;
    struct offcut_strv references;
    const char *budget, *outputs[OUTPUT_COUNT];
    struct offcut_text_style style;
    bool json, together;
};

static int list_checks(void)
{
    for (size_t i = 0; i < OFFCUT_RULE_COUNT; i++)
        printf("%-21s %-8s %s\n", offcut_rules[i].id, offcut_severity_name(offcut_rules[i].severity),
               offcut_rules[i].title);
    return CLI_OK;
}

static bool read_value(int option, const char *name, struct check_request *request, struct offcut_error *err)
{
    struct offcut_check_options *options = &request->options;
    switch (option) {
    case OPTION_SHARED:
        return offcut_check_option(options, name, optarg, err);
    case OPTION_AGAINST:
        options->fingerprints = true;
        offcut_strv_add(&request->references, optarg);
        return offcut_strv_ok(&request->references, err);
    case OPTION_EXCLUDE:
        offcut_strv_add(&options->excluded, optarg);
        return *optarg ? offcut_strv_ok(&options->excluded, err)
                       : offcut_fail(err, OFFCUT_EUSAGE, "--exclude needs a text");
    case OPTION_BUDGET:
        if (request->budget)
            return offcut_fail(err, OFFCUT_EUSAGE, "--budget is given twice");
        request->budget = optarg;
        return true;
    default:
        request->outputs[option - OPTION_OUTPUT] = optarg;
        return true;
    }
}

/* False if the command is to end with *status. */
static bool read_options(int argc, char **argv, struct check_request *request, int *status)
{
    static const struct option options[] = {
        { "arch", required_argument, NULL, OPTION_SHARED },
        { "min-rocm", required_argument, NULL, OPTION_SHARED },
        { "min-driver", required_argument, NULL, OPTION_SHARED },
        { "against", required_argument, NULL, OPTION_AGAINST },
        { "budget", required_argument, NULL, OPTION_BUDGET },
        { "write-budget", required_argument, NULL, OPTION_OUTPUT + OUTPUT_BUDGET },
        { "sarif", required_argument, NULL, OPTION_OUTPUT + OUTPUT_SARIF },
        { "html", required_argument, NULL, OPTION_OUTPUT + OUTPUT_HTML },
        { "exclude", required_argument, NULL, OPTION_EXCLUDE },
        { "ignore", required_argument, NULL, OPTION_SHARED },
        { "fail-on", required_argument, NULL, OPTION_SHARED },
        { "max-size", required_argument, NULL, OPTION_SHARED },
        { "json", no_argument, NULL, OPTION_JSON },
        { "resources", no_argument, NULL, OPTION_RESOURCES },
        { "all", no_argument, NULL, OPTION_ALL },
        { "together", no_argument, NULL, OPTION_TOGETHER },
        { "list-checks", no_argument, NULL, OPTION_LIST },
        { "help", no_argument, NULL, 'h' },
        { "version", no_argument, NULL, OPTION_VERSION },
        { 0 },
    };
    *status = -1;
    for (int option, index = 0;
         *status < 0 && (option = getopt_long(argc, argv, ":h", options, &index)) != -1;) {
        struct offcut_error err;
        if (option == 'h')
            *status = cli_help(argv[0]);
        else if (option == OPTION_VERSION)
            *status = cli_version(TOOL);
        else if (option == OPTION_LIST)
            *status = list_checks();
        else if (option == OPTION_JSON)
            request->json = true;
        else if (option == OPTION_RESOURCES)
            request->style.resources = true;
        else if (option == OPTION_ALL)
            request->style.all = true;
        else if (option == OPTION_TOGETHER)
            request->together = true;
        else if (option < OPTION_OUTPUT)
            *status = cli_bad_option(TOOL, option, argv);
        else if (!read_value(option, options[index].name, request, &err))
            *status = cli_bad_call(TOOL, "%s", err.text);
    }
    return *status < 0;
}

static bool is_printed(const char *output)
{
    return output && strcmp(output, "-") == 0;
}

/* Catches "--html a.so b.so". */
static bool holds_code(const char *path)
{
    struct offcut_view view = { 0 };
    struct offcut_error ignored;
    bool holds =
        offcut_file_is_regular(path) && offcut_view_open(path, &view, &ignored) &&
        (offcut_file_kind_of(view.bytes) != OFFCUT_FILE_UNKNOWN || offcut_packed_format(view.bytes, NULL));
    offcut_view_close(&view);
    return holds;
}

static int check_outputs(const struct check_request *request)
{
    int printed = request->json;
    for (size_t i = 0; i < OUTPUT_COUNT; i++) {
        printed += is_printed(request->outputs[i]);
        if (request->outputs[i] && holds_code(request->outputs[i]))
            return cli_bad_call(TOOL, "%s takes the file to write, and %s holds code", outputs[i].option,
                                request->outputs[i]);
    }
    return printed > 1 ? cli_bad_call(TOOL, "only one output can be printed") : CLI_OK;
}

static bool read_budget(const char *path, struct offcut_budget *out, struct offcut_error *err)
{
    struct offcut_view view = { 0 };
    bool ok = offcut_view_open(path, &view, err) && offcut_budget_parse(path, view.bytes, out, err);
    offcut_view_close(&view);
    return ok;
}

static void compare(struct offcut_check *check, const struct offcut_strv *paths)
{
    const struct offcut_check_options options = { .limit = check->options->limit,
                                                  .fingerprints = true,
                                                  .excluded = check->options->excluded };
    struct offcut_check reference = { .options = &options };
    for (size_t i = 0; i < paths->count; i++)
        offcut_examine_path(&reference, paths->items[i]);
    offcut_check_compare(check, &reference);
    offcut_check_free(&reference);
}

static bool wants_colour(void)
{
    const char *term = getenv("TERM"), *none = getenv("NO_COLOR");
    return isatty(STDOUT_FILENO) && !(none && *none) && term && strcmp(term, "dumb") != 0;
}

static bool emit(const char *path, struct offcut_buf *text, struct offcut_error *err)
{
    bool ok = offcut_buf_ok(text, err);
    if (ok && is_printed(path))
        (void)fwrite(offcut_buf_text(text), 1, text->size, stdout); /* cli_main() checks. */
    else if (ok)
        ok = offcut_file_write(path, offcut_buf_span(text), err);
    offcut_buf_free(text);
    return ok;
}

/* The name of a wheel's member may hold control characters. */
static void print_error(const struct offcut_finding *finding)
{
    struct offcut_buf text = { 0 };
    offcut_listing_name(finding->location.path, &text);
    offcut_buf_add_text(&text, ": ");
    offcut_listing_name(finding->text, &text);
    (void)fprintf(stderr, TOOL ": error: %s\n", offcut_buf_text(&text));
    offcut_buf_free(&text);
}

static int conclude(const struct check_request *request, const struct offcut_check *check)
{
    struct offcut_buf text = { 0 };
    struct offcut_error err;
    bool has_printed = false, is_unreadable = check->tally[OFFCUT_RULE_UNREADABLE] != 0;
    int status = is_unreadable ? CLI_BAD_CALL : offcut_check_summary(check).is_success ? CLI_OK : CLI_FAILED;
    for (size_t i = 0; i < OUTPUT_COUNT; i++) {
        /* A budget of what little could be read would replace a good one. */
        if (!request->outputs[i] ||
            (i == OUTPUT_BUDGET && (is_unreadable || check->tally[OFFCUT_RULE_DAMAGED])))
            continue;
        outputs[i].render(check, &text);
        has_printed |= is_printed(request->outputs[i]);
        if (!emit(request->outputs[i], &text, &err))
            status = cli_error(TOOL, &err, status ? status : CLI_FAILED);
    }
    if (request->json)
        offcut_render_json(check, &text);
    else if (!has_printed)
        offcut_render_text(check, request->style, &text);
    if (!emit("-", &text, &err))
        status = cli_error(TOOL, &err, status ? status : CLI_FAILED);
    (void)fflush(stdout);
    for (size_t i = 0; is_unreadable && i < check->finding_count; i++)
        if (check->findings[i].rule == OFFCUT_RULE_UNREADABLE)
            print_error(&check->findings[i]);
    return status;
}

static int check_files(const struct check_request *request, const struct offcut_budget *budget,
                       char *const paths[])
{
    struct offcut_check check = { .options = &request->options };
    struct demangled names = { 0 };
    struct offcut_error err;
    if (request->together)
        offcut_examine_together(&check, paths);
    for (; !request->together && *paths; paths++)
        offcut_examine_path(&check, *paths);
    offcut_check_coverage(&check);
    offcut_check_consistency(&check);
    if (request->references.count)
        compare(&check, &request->references);
    if (demangle_check(&check, &names) && request->budget)
        offcut_budget_apply(budget, &check);
    int status = offcut_check_ok(&check, &err)
                     ? conclude(request, &check)
                     : cli_error(TOOL, &err, err.code == OFFCUT_ENOMEM ? CLI_FAILED : CLI_BAD_CALL);
    demangled_free(&names);
    offcut_check_free(&check);
    return status;
}

static int run(int argc, char **argv)
{
    struct check_request request = { .options = { .limit = OFFCUT_DEFAULT_MAX_SIZE,
                                                  .probe_comgr = offcut_comgr_probe },
                                     .style.colour = wants_colour() };
    struct offcut_budget budget = { 0 };
    struct offcut_error err;
    int status;
    if (read_options(argc, argv, &request, &status) && (status = check_outputs(&request)) == CLI_OK) {
        if (optind >= argc)
            status = cli_bad_call(TOOL, "name at least one file or folder");
        else if (request.budget && !read_budget(request.budget, &budget, &err))
            status = cli_error(TOOL, &err, CLI_BAD_CALL);
        else
            status = check_files(&request, &budget, argv + optind);
    }
    offcut_budget_free(&budget);
    offcut_targets_free(&request.options.gpus);
    offcut_strv_free(&request.options.excluded);
    offcut_strv_free(&request.references);
    return status;
}

int main(int argc, char **argv)
{
    (void)argc;
    return cli_main(TOOL, argv, run);
}
