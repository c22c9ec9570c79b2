#include "commands.h"

#include "common/cli.h"
#include "doctor.h"
#include "show_config.h"
#include "summary.h"

#include "base/file.h"
#include "cache/stats.h"
#include "exec/protocol.h"
#include "exec/serve.h"
#include "launch/report.h"

#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define TOOL "offcut"
#define ACTIONS "--summary, --stats, --zero-stats, --clear, --doctor and --show-config"

static const struct {
    const char *name, *label;
} counters[] = {
    { "commands_split", "Commands split" },
    { "commands_with_bottleneck", "  of which split badly" },
    { "commands_with_errors", "Commands with compile errors" },
    { "commands_passed_through", "Commands without device code" },
    { "part_hits", "Part hits" },
    { "part_misses", "Part misses" },
    { "step_hits", "Whole-step hits" },
    { "step_misses", "Whole-step misses" },
    { "steps_uncacheable", "  of which uncacheable" },
    { "entries_damaged", "Damaged entries" },
    { "entries_evicted", "Evicted entries" },
    { "write_failures", "Failed cache writes" },
    { "remote_hits", "Shared cache hits" },
    { "remote_misses", "Shared cache misses" },
    { "remote_writes", "Shared cache writes" },
    { "remote_damaged", "Damaged shared entries" },
    { "remote_failures", "Failed or skipped transfers" },
    { "runner_parts", "Parts compiled by the runner" },
    { "runner_failures", "Parts that the runner failed" },
};

static json_t *gather_stats(const struct offcut_store *store)
{
    json_t *stored = offcut_stats_read(store), *fallbacks = json_object(), *value;
    struct offcut_store_usage usage = offcut_store_measure(store);
    json_t *stats = json_pack("{s:o, s:I, s:I, s:I}", "cache_dir", offcut_json_text(store->dir),
                              "cache_bytes", (json_int_t)usage.bytes, "cache_limit", (json_int_t)store->limit,
                              "cache_entries", (json_int_t)usage.entries);
    for (size_t i = 0; i < OFFCUT_COUNT(counters); i++)
        (void)json_object_set_new(
            stats, counters[i].name,
            json_integer(json_integer_value(json_object_get(stored, counters[i].name))));
    const char *name;
    json_object_foreach (stored, name, value) {
        if (offcut_starts(name, OFFCUT_FALLBACK_COUNTER))
            (void)json_object_set(fallbacks, name + strlen(OFFCUT_FALLBACK_COUNTER), value);
    }
    (void)json_object_set_new(stats, "fallbacks", fallbacks);
    json_decref(stored);
    return stats;
}

static long long number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static int show_stats(const struct offcut_store *store, bool as_json)
{
    json_t *stats = gather_stats(store);
    if (as_json || !stats)
        return cli_print_json(TOOL, stats);
    printf("Cache: %s\n", store->dir ? store->dir : "none (set OFFCUT_CACHE_DIR)");
    printf("Size:  %.1f of %.1f MiB, in %lld entries\n\n",
           (double)number_at(stats, "cache_bytes") / (1 << 20), (double)store->limit / (1 << 20),
           number_at(stats, "cache_entries"));
    for (size_t i = 0; i < OFFCUT_COUNT(counters); i++)
        printf("%-32s%9lld\n", counters[i].label, number_at(stats, counters[i].name));
    json_t *fallbacks = json_object_get(stats, "fallbacks"), *value;
    const char *reason;
    printf("\nFallbacks to the plain compiler:%s\n", json_object_size(fallbacks) ? "" : " none");
    json_object_foreach (fallbacks, reason, value) {
        printf("  %-30s%9lld\n", reason, (long long)json_integer_value(value));
    }
    json_decref(stats);
    return CLI_OK;
}

static int zero_stats(const struct offcut_store *store)
{
    struct offcut_error err;
    return offcut_stats_zero(store, &err) ? CLI_OK : cli_error(TOOL, &err, CLI_FAILED);
}

static int clear(struct offcut_store *store)
{
    struct offcut_error err;
    return offcut_store_clear(store, &err) ? zero_stats(store) : cli_error(TOOL, &err, CLI_FAILED);
}

static int serve_part(const struct offcut_settings *settings)
{
    if (isatty(STDIN_FILENO))
        return cli_bad_call(TOOL, OFFCUT_PROTOCOL_OPTION " reads what OFFCUT_RUNNER sends, and needs a pipe");
    struct offcut_buf request = { 0 }, reply = { 0 };
    struct offcut_error err;
    int interruption = 0;
    bool ok = (offcut_fd_read(STDIN_FILENO, &request) || offcut_fail_errno(&err, "standard input", "read")) &&
              offcut_serve(settings, offcut_buf_span(&request), &reply, &interruption, &err) &&
              (offcut_fd_write(STDOUT_FILENO, offcut_buf_span(&reply)) ||
               offcut_fail_errno(&err, "standard output", "write"));
    offcut_buf_free(&request);
    offcut_buf_free(&reply);
    if (interruption)
        (void)raise(interruption);
    return ok ? CLI_OK : cli_error(TOOL, &err, err.code == OFFCUT_EFORMAT ? CLI_BAD_CALL : CLI_FAILED);
}

int run_command(int argc, char **argv)
{
    enum { STATS = 256, ZERO_STATS, SUMMARY, CLEAR, DOCTOR, SHOW_CONFIG, SERVE_PART, JSON, HTML, VERSION };
    static const struct option options[] = {
        { "stats", no_argument, NULL, STATS },
        { "zero-stats", no_argument, NULL, ZERO_STATS },
        { "summary", no_argument, NULL, SUMMARY },
        { "html", required_argument, NULL, HTML },
        { "clear", no_argument, NULL, CLEAR },
        { "doctor", no_argument, NULL, DOCTOR },
        { "show-config", no_argument, NULL, SHOW_CONFIG },
        { "json", no_argument, NULL, JSON },
        { "version", no_argument, NULL, VERSION },
        { "help", no_argument, NULL, 'h' },
        { "serve-part", no_argument, NULL, SERVE_PART },
        { NULL, 0, NULL, 0 },
    };
    int action = 0;
    bool as_json = false;
    const char *page = NULL;
    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == 'h')
            return cli_help(argv[0]);
        if (option == VERSION)
            return cli_version(TOOL);
        if (option < STATS)
            return cli_bad_option(TOOL, option, argv);
        if (option < JSON && action)
            return cli_bad_call(TOOL, "give only one of " ACTIONS);
        as_json |= option == JSON;
        page = option == HTML ? optarg : page;
        action = option < JSON ? option : action;
    }
    if (!action)
        return cli_bad_call(TOOL, "name a compiler, or one of " ACTIONS);
    if (page && (action != SUMMARY || as_json))
        return cli_bad_call(TOOL, "--html goes with --summary, and not with --json");
    if (action == SUMMARY && optind == argc)
        return cli_bad_call(TOOL, "--summary needs the file that OFFCUT_REPORT named during the build");
    const char *report = action == SUMMARY ? argv[optind++] : NULL;
    if (action != DOCTOR && optind < argc)
        return cli_bad_call(TOOL, "unexpected argument '%s'", argv[optind]);

    (void)signal(SIGCHLD, SIG_DFL); /* If it were ignored, children's statuses would be lost. */
    if (report)
        return summarise(report, as_json, page);
    struct offcut_settings settings;
    int status = read_config(&settings);
    struct offcut_store store = { .dir = settings.cache_dir, .limit = settings.cache_size };
    if (status == CLI_OK && action == SHOW_CONFIG)
        status = show_config(&settings, as_json);
    else if (status == CLI_OK && action == SERVE_PART)
        status = serve_part(&settings);
    else if (status == CLI_OK)
        status = action == STATS        ? show_stats(&store, as_json)
                 : action == ZERO_STATS ? zero_stats(&store)
                 : action == CLEAR      ? clear(&store)
                                        : doctor(&settings, &store, argv + optind, as_json);
    offcut_settings_free(&settings);
    return status;
}
