/* offcut-bundle repack. */
#include "bundle.h"

#include "base/args.h"
#include "check/coverage.h"
#include "check/examine.h"
#include "check/needs.h"
#include "format/amd/comgr_probe.h"
#include "format/listing.h"
#include "format/wheel/wheel.h"
#include "repack/repack.h"
#include "repack/tree.h"

#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char tool[] = BUNDLE_TOOL;

enum { BAR_WIDTH = 30, MAX_JOBS = 1024, GO_ON = -1 };

enum {
    OPTION_ALLOW_MISSING = BUNDLE_OWN_OPTIONS,
    OPTION_ARCH,
    OPTION_CODEC,
    OPTION_COMPRESS,
    OPTION_DEBUG_DIR,
    OPTION_EXCLUDE,
    OPTION_IN_PLACE,
    OPTION_PER_ARCH,
    OPTION_STRIP_DEBUG,
};

struct repack_request {
    struct offcut_repack_options options;
    struct offcut_compression compression;
    struct offcut_targets targets;
    struct offcut_strv excluded;
    const char *output;
    struct offcut_comgr comgr;
    bool per_arch, in_place;
};

static void show_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
    static const char full[BAR_WIDTH + 1] = "##############################";
    double share = total ? (double)done / (double)total : 1;
    (void)fprintf(stderr, "\r%-9s [%-*.*s] %3d%%", stage, BAR_WIDTH, (int)(share * BAR_WIDTH), full,
                  (int)(share * 100));
    *(bool *)context = true;
}

static int set_jobs(const char *name, const char *text, struct repack_request *request)
{
    uint64_t jobs;
    if (!offcut_args_number(text, 1, MAX_JOBS, &jobs))
        return cli_bad_call(tool, "%s takes a number from 1 to %d, not '%s'", name, MAX_JOBS, text);
    request->options.jobs = (unsigned)jobs;
    return GO_ON;
}

static int take_option(int option, char **argv, struct repack_request *request)
{
    struct offcut_repack_options *options = &request->options;
    struct offcut_error err;
    int status;
    switch (option) {
    case 'o':
        request->output = optarg;
        return GO_ON;
    case 'j':
        return set_jobs("--jobs", optarg, request);
    case OPTION_ALLOW_MISSING:
        options->allow_missing = true;
        return GO_ON;
    case OPTION_ARCH:
        return offcut_targets_parse(optarg, &request->targets, &err) ? GO_ON
                                                                     : cli_bad_call(tool, "%s", err.text);
    case OPTION_CODEC:
        return bundle_codec_parse(optarg, &options->codec, &err) ? GO_ON : cli_bad_call(tool, "%s", err.text);
    case OPTION_COMPRESS:
        options->compression = &request->compression;
        return offcut_compression_parse(optarg, &request->compression, &err)
                   ? GO_ON
                   : cli_bad_call(tool, "%s", err.text);
    case OPTION_DEBUG_DIR:
        options->debug_dir = optarg;
        return *optarg ? GO_ON : cli_bad_call(tool, "--debug-dir needs a folder");
    case OPTION_EXCLUDE:
        options->excluded = &request->excluded;
        offcut_strv_add(&request->excluded, optarg);
        if (!offcut_strv_ok(&request->excluded, &err))
            return bundle_error(&err);
        return *optarg ? GO_ON : cli_bad_call(tool, "--exclude needs a text");
    case OPTION_IN_PLACE:
        request->in_place = true;
        return GO_ON;
    case OPTION_PER_ARCH:
        request->per_arch = true;
        return GO_ON;
    case OPTION_STRIP_DEBUG:
        options->strip_debug = true;
        return GO_ON;
    default:
        return bundle_common_option(option, argv, &options->limit, &status) ? GO_ON : status;
    }
}

static bool is_wheel(const char *path)
{
    struct offcut_view view = { 0 };
    struct offcut_error ignored;
    bool is = offcut_file_is_regular(path) && offcut_view_open(path, &view, &ignored) &&
              offcut_wheel_detect(view.bytes, path);
    offcut_view_close(&view);
    return is;
}

static const char *wrong_operands(const struct repack_request *request, int count, char *const paths[])
{
    if (request->in_place && (request->output || request->per_arch))
        return "--in-place takes neither -o nor --per-arch";
    if (request->in_place)
        return count ? NULL : "--in-place needs a file or a folder";
    if (request->excluded.count && !(count && is_wheel(*paths)))
        return "--exclude needs --in-place, or a wheel";
    if (!request->output || !*request->output)
        return "repack needs -o OUT";
    return count == 1 ? NULL : "repack takes one file";
}

static int parse(int argc, char **argv, struct repack_request *request)
{
    static const struct option known[] = {
        { "allow-missing", no_argument, NULL, OPTION_ALLOW_MISSING },
        { "arch", required_argument, NULL, OPTION_ARCH },
        { "codec", required_argument, NULL, OPTION_CODEC },
        { "compress", required_argument, NULL, OPTION_COMPRESS },
        { "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
        { "exclude", required_argument, NULL, OPTION_EXCLUDE },
        { "in-place", no_argument, NULL, OPTION_IN_PLACE },
        { "jobs", required_argument, NULL, 'j' },
        { "output", required_argument, NULL, 'o' },
        { "per-arch", no_argument, NULL, OPTION_PER_ARCH },
        { "strip-debug", no_argument, NULL, OPTION_STRIP_DEBUG },
        BUNDLE_COMMON_OPTIONS,
    };
    struct offcut_repack_options *options = &request->options;
    for (int option; (option = getopt_long(argc, argv, ":hj:o:", known, NULL)) != -1;) {
        int status = take_option(option, argv, request);
        if (status != GO_ON)
            return status;
    }
    const char *fault = wrong_operands(request, argc - optind, argv + optind);
    if (fault)
        return cli_bad_call(tool, "%s", fault);
    if (options->strip_debug && options->debug_dir)
        return cli_bad_call(tool, "give --strip-debug or --debug-dir, not both");
    options->strip_debug |= options->debug_dir != NULL;
    options->targets = request->targets.items;
    options->target_count = request->targets.count;
    request->comgr = offcut_comgr_probe(NULL);
    if (!options->compression && !options->target_count && !options->strip_debug && !request->per_arch) {
        options->compression = &request->compression;
        options->plain_bundles = bundle_comgr_is_unsafe(&request->comgr);
    }
    const char *jobs = getenv("OFFCUT_JOBS");
    if (options->jobs || !jobs || !*jobs || strcmp(jobs, "auto") == 0)
        return GO_ON;
    return set_jobs("OFFCUT_JOBS", jobs, request);
}

/* Names of members and sections come from the file, and may hold control characters. */
static void print_problem(const char *kind, const char *path, const char *text)
{
    struct offcut_buf shown = { 0 };
    offcut_listing_name(text, &shown);
    (void)fprintf(stderr, "%s: %s: %s%s%s\n", tool, kind, path, *path ? ": " : "", offcut_buf_text(&shown));
    offcut_buf_free(&shown);
}

static void add_need(enum offcut_vendor vendor, struct offcut_need need, struct offcut_buf *out)
{
    if (need.version)
        offcut_buf_printf(out, "%s%s, for %s", offcut_need_name(vendor, need.version).text,
                          offcut_need_is_lower_bound(vendor, need.version) ? "" : " or later", need.cause);
    else
        offcut_buf_add_text(out, vendor == OFFCUT_VENDOR_AMD ? "no newer ROCm than its code objects do"
                                                             : "no newer NVIDIA driver than its code does");
}

/* The checker is asked, so that the two tools cannot disagree. A wheel needs the most that any file does. */
static bool find_needs(const char *path, struct offcut_targets gpus, uint64_t limit,
                       struct offcut_need out[2], struct offcut_error *err)
{
    struct offcut_check_options options = { .gpus = gpus, .limit = limit, .trusts_hashes = true };
    for (size_t rule = 0; rule < OFFCUT_RULE_COUNT; rule++)
        options.treatments[rule] = rule == OFFCUT_RULE_UNREADABLE ? OFFCUT_AS_USUAL : OFFCUT_IGNORE;
    struct offcut_check check = { .options = &options };
    offcut_examine_path(&check, path);
    offcut_check_coverage(&check);
    bool ok = offcut_check_ok(&check, err) && (check.image_count || !check.finding_count ||
                                               offcut_fail(err, OFFCUT_EIO, "%s", check.findings->text));
    for (size_t i = 0; i < check.file_count; i++)
        for (size_t vendor = 0; vendor < 2; vendor++)
            if (check.files[i].needs[vendor].version > out[vendor].version)
                out[vendor] = check.files[i].needs[vendor];
    offcut_check_free(&check);
    return ok;
}

static void report_needs(const struct offcut_product *product, const struct repack_request *request)
{
    const char *path = offcut_buf_text(&product->path);
    unsigned traits = product->result.traits;
    struct offcut_target own = product->target;
    struct offcut_targets gpus = request->per_arch ? (struct offcut_targets){ &own, 1, 1 } : request->targets;
    struct offcut_need needs[2] = { { 0 } };
    struct offcut_error err;
    if (!find_needs(path, gpus, request->options.limit, needs, &err)) {
        offcut_error_set(&err, err.code, "which runtime it needs is unknown: %s", err.text);
        print_problem("warning", path, err.text);
        return;
    }
    struct offcut_buf text = { 0 };
    if (traits & OFFCUT_HAS_CCOB_V1) {
        offcut_buf_add_text(&text, "--compress, since no ROCm loads a compressed bundle of version 1");
    } else if (traits & OFFCUT_HAS_AMD || needs[OFFCUT_VENDOR_AMD].version) {
        add_need(OFFCUT_VENDOR_AMD, needs[OFFCUT_VENDOR_AMD], &text);
        offcut_buf_add_text(&text, traits & OFFCUT_HAS_CCOB ? ", and a writable temporary folder" : "");
    }
    if (traits & OFFCUT_HAS_NVIDIA || needs[OFFCUT_VENDOR_NVIDIA].version) {
        offcut_buf_add_text(&text, text.size ? "; " : "");
        add_need(OFFCUT_VENDOR_NVIDIA, needs[OFFCUT_VENDOR_NVIDIA], &text);
    }
    if (text.size)
        printf("%s: needs %s\n", path, text.data);
    offcut_buf_free(&text);
}

static void report(const struct offcut_product *product, const struct repack_request *request)
{
    const struct offcut_repack_result *result = &product->result;
    const char *path = offcut_buf_text(&product->path);
    for (size_t i = 0; i < result->warnings.count; i++)
        print_problem("warning", path, result->warnings.items[i]);
    if (!result->containers) {
        printf("%s: copied; it has no device code%s\n", path,
               result->warnings.count ? " that Offcut can find" : "");
        return;
    }
    printf("%s: %" PRIu64 " bytes, from %" PRIu64 "; rewrote %zu of %zu container%s\n", path,
           result->size_after, result->size_before, result->changed, result->containers,
           result->containers == 1 ? "" : "s");
    if (result->files_before) /* Compressing what the zip compressed already gains more here than there. */
        printf("%s: its files take %" PRIu64 " bytes, from %" PRIu64 "\n", path, result->files_after,
               result->files_before);
    if (result->traits &
        (request->options.plain_bundles ? OFFCUT_HAS_PLAIN_BUNDLE | OFFCUT_HAS_CCOB : OFFCUT_HAS_CCOB))
        bundle_warn_of_comgr(path, &request->comgr, result->traits & OFFCUT_HAS_CCOB);
    report_needs(product, request);
}

static int fail(const struct offcut_error *err)
{
    bool bad_call = err->code == OFFCUT_EIO || err->code == OFFCUT_EFORMAT || err->code == OFFCUT_EUSAGE;
    print_problem("error", "", err->text);
    return bad_call ? CLI_BAD_CALL : CLI_FAILED;
}

static int run(const char *input, const char *output, const struct repack_request *request)
{
    struct offcut_repack_options options = request->options;
    bool bar_shown = false;
    const char *terminal = getenv("TERM");
    if (isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0)) {
        options.progress = show_progress;
        options.context = &bar_shown;
    }
    (void)signal(SIGXFSZ, SIG_IGN); /* so that a limit on file sizes gives an error, as a full disk does */
    struct offcut_products products;
    struct offcut_error err;
    bool ok = offcut_repack(input, output, request->per_arch, &options, &products, &err);
    if (bar_shown)
        (void)fputs("\r\033[K", stderr);
    for (size_t i = 0; ok && i < products.count; i++)
        report(&products.items[i], request);
    offcut_products_free(&products);
    return ok ? CLI_OK : fail(&err);
}

/* A file that is refused does not stop the others, so that one run names them all. */
static int run_in_place(char *const paths[], const struct repack_request *request)
{
    struct offcut_tree tree = { 0 };
    struct offcut_error err;
    bool ok = true;
    for (; ok && *paths; paths++)
        ok = offcut_tree_add(&tree, *paths, &request->options, &err);
    int worst = ok ? CLI_OK : fail(&err);
    for (size_t i = 0; ok && i < tree.warnings.count; i++)
        print_problem("warning", "", tree.warnings.items[i]);
    for (size_t i = 0; ok && i < tree.count; i++) {
        const char *path = tree.files[i].names.items[0];
        int status = run(path, path, request);
        if (status == CLI_OK && !offcut_tree_relink(&tree.files[i], &err))
            status = fail(&err);
        worst = status > worst ? status : worst;
    }
    offcut_tree_free(&tree);
    return worst;
}

int bundle_repack(int argc, char **argv)
{
    struct repack_request request = { .options.limit = OFFCUT_DEFAULT_MAX_SIZE,
                                      .compression.mode = OFFCUT_COMPRESS_FAST };
    /* The times in a wheel have no zone, and libzip would move those that this one's summer time skips. */
    (void)setenv("TZ", "UTC0", 1);
    int status = parse(argc, argv, &request);
    if (status == GO_ON)
        status = request.in_place ? run_in_place(argv + optind, &request)
                                  : run(argv[optind], request.output, &request);
    offcut_strv_free(&request.excluded);
    offcut_targets_free(&request.targets);
    return status;
}
