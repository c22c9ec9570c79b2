/* offcut-bundle extract. */
#include "bundle.h"

#include "format/extraction.h"
#include "format/listing.h"
#include "repack/host_part.h"

#include <getopt.h>
#include <stdio.h>

enum { OPTION_ARCH = BUNDLE_OWN_OPTIONS, OPTION_HOST, OPTION_ALL_SECTIONS };

static void warn_of_omissions(const char *path, const struct offcut_inventory *inventory)
{
    for (size_t i = 0; i < inventory->omission_count; i++) {
        /* The first kind was written, and the second is an error. */
        if (offcut_omission_was_read(&inventory->omissions[i]) || inventory->kind == OFFCUT_FILE_PACKED)
            continue;
        struct offcut_buf text = { 0 };
        offcut_listing_omission(&inventory->omissions[i], &text);
        (void)fprintf(stderr, BUNDLE_TOOL ": warning: %s: %s\n", path, offcut_buf_text(&text));
        offcut_buf_free(&text);
    }
}

static int report_missing(const char *path, const struct offcut_extraction *extraction,
                          const struct offcut_inventory *inventory)
{
    if (extraction->written.count && !extraction->missing.count)
        return CLI_OK;
    struct offcut_totals totals;
    struct offcut_buf text = { 0 };
    struct offcut_error err;
    if (offcut_totals_make(inventory, &totals, &err)) {
        for (size_t i = 0; i < extraction->missing.count; i++)
            offcut_buf_printf(&text, "%s%s", i ? ", " : " for ", extraction->missing.items[i]);
        for (size_t i = 0; i < totals.target_count; i++) {
            offcut_buf_add_text(&text, i ? ", " : "; it has ");
            offcut_listing_name(totals.targets[i].target, &text);
        }
        offcut_error_set(&err, OFFCUT_EUSAGE, "%s: no device code found%s", path, offcut_buf_text(&text));
    }
    offcut_buf_free(&text);
    offcut_totals_free(&totals);
    return cli_error(BUNDLE_TOOL, &err, CLI_FAILED);
}

static int extract_file(const struct offcut_inventory_options *options, struct offcut_extraction *extraction)
{
    struct offcut_view view = { 0 };
    struct offcut_inventory inventory = { 0 };
    struct offcut_error err, cause;
    bool ok = offcut_view_open(options->path, &view, &err);
    if (ok && !offcut_extract(view.bytes, *options, extraction, &inventory, &cause))
        ok = offcut_fail(&err, cause.code, "%s: %s", options->path, cause.text);
    for (size_t i = 0; i < extraction->written.count; i++)
        puts(extraction->written.items[i]);
    (void)fflush(stdout); /* Errors come after it; cli_main() checks. */
    warn_of_omissions(options->path, &inventory);
    if (extraction->make_host && inventory.kind == OFFCUT_FILE_HOST_BINARY)
        (void)fprintf(stderr, BUNDLE_TOOL ": warning: %s: linked, so --host has no object to write\n",
                      options->path);
    int status = bundle_report(options->path, &inventory);
    if (!ok)
        status = bundle_error(&err);
    else if (status == CLI_OK)
        status = report_missing(options->path, extraction, &inventory);
    offcut_inventory_free(&inventory);
    offcut_view_close(&view);
    return status;
}

static int parse_and_run(int argc, char **argv, struct offcut_extraction *extraction)
{
    static const struct option options[] = {
        { "output", required_argument, NULL, 'o' },
        { "arch", required_argument, NULL, OPTION_ARCH },
        { "host", no_argument, NULL, OPTION_HOST },
        { "all-sections", no_argument, NULL, OPTION_ALL_SECTIONS },
        BUNDLE_COMMON_OPTIONS,
    };
    struct offcut_inventory_options scan = { .limit = OFFCUT_DEFAULT_MAX_SIZE };
    struct offcut_error err;
    for (int option, status; (option = getopt_long(argc, argv, ":ho:", options, NULL)) != -1;) {
        if (option == 'o') {
            extraction->folder = optarg;
        } else if (option == OPTION_ARCH) {
            if (!offcut_targets_parse(optarg, &extraction->targets, &err))
                return cli_bad_call(BUNDLE_TOOL, "%s", err.text);
        } else if (option == OPTION_HOST) {
            extraction->make_host = offcut_host_part_make;
        } else if (option == OPTION_ALL_SECTIONS) {
            scan.all_sections = true;
        } else if (!bundle_common_option(option, argv, &scan.limit, &status)) {
            return status;
        }
    }
    if (!extraction->folder || !*extraction->folder)
        return cli_bad_call(BUNDLE_TOOL, "extract needs -o DIR");
    if (optind != argc - 1)
        return cli_bad_call(BUNDLE_TOOL, "extract takes one file");
    scan.path = argv[optind];
    return extract_file(&scan, extraction);
}

int bundle_extract(int argc, char **argv)
{
    struct offcut_extraction extraction = { 0 };
    int status = parse_and_run(argc, argv, &extraction);
    offcut_targets_free(&extraction.targets);
    offcut_strv_free(&extraction.written);
    offcut_strv_free(&extraction.missing);
    return status;
}
