/* offcut-bundle list. */
#include "bundle.h"
#include "common/demangle.h"

#include "format/listing.h"
#include "format/scan.h"
#include "format/wheel/wheel.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

enum { OPTION_JSON = BUNDLE_OWN_OPTIONS, OPTION_KERNELS, OPTION_SUMMARY, OPTION_ALL_SECTIONS };

static bool read_inventory(const struct offcut_inventory_options *options, struct offcut_inventory *out,
                           struct offcut_error *err)
{
    struct offcut_view view = { 0 };
    struct offcut_error cause;
    bool ok = offcut_view_open(options->path, &view, err);
    if (ok && !(offcut_wheel_detect(view.bytes, options->path) ? offcut_wheel_scan : offcut_inventory_scan)(
                  view.bytes, options, out, &cause))
        ok = offcut_fail(err, cause.code, "%s: %s", options->path, cause.text);
    offcut_view_close(&view);
    return ok;
}

/* Appends to `files`, or prints text if that is NULL. */
static bool show(const struct offcut_listing *listing, json_t *files, struct offcut_error *err)
{
    if (files)
        return json_array_append_new(files, offcut_listing_json(listing)) == 0 || offcut_fail_memory(err);
    if (listing->error && listing->inventory->count == 0)
        return true;
    struct offcut_buf text = { 0 };
    offcut_listing_text(listing, &text);
    bool ok = offcut_buf_ok(&text, err);
    (void)fputs(offcut_buf_text(&text), stdout);
    (void)fflush(stdout); /* Errors come after it; cli_main() checks. */
    offcut_buf_free(&text);
    return ok;
}

static bool demangle_kernels(struct offcut_totals *totals, struct offcut_buf *storage,
                             struct offcut_error *err)
{
    const char **names = calloc(totals->kernel_count + 1, sizeof *names);
    if (!names)
        return offcut_fail_memory(err);
    for (size_t i = 0; i < totals->kernel_count; i++)
        names[i] = totals->kernels[i].name;
    demangle_names(names, totals->kernel_count, storage);
    for (size_t i = 0; i < totals->kernel_count; i++)
        totals->kernels[i].demangled = names[i];
    free(names);
    return true;
}

static int worse(int a, int b)
{
    return a > b ? a : b;
}

static int list_file(const struct offcut_inventory_options *options, bool summary, json_t *files)
{
    struct offcut_inventory inventory = { 0 };
    struct offcut_totals totals;
    struct offcut_buf names = { 0 };
    struct offcut_error input_err, err;
    bool was_read = read_inventory(options, &inventory, &input_err);
    struct offcut_listing listing = { .path = options->path,
                                      .error = was_read ? NULL : input_err.text,
                                      .inventory = &inventory,
                                      .totals = &totals,
                                      .summary = summary,
                                      .kernels = options->kernels };
    bool ok = offcut_totals_make(&inventory, &totals, &err) && demangle_kernels(&totals, &names, &err);
    int status = ok && show(&listing, files, &err) ? CLI_OK : bundle_error(&err);
    status = worse(status, bundle_report(options->path, &inventory));
    if (!was_read)
        status = worse(status, bundle_error(&input_err));
    offcut_buf_free(&names);
    offcut_totals_free(&totals);
    offcut_inventory_free(&inventory);
    return status;
}

int bundle_list(int argc, char **argv)
{
    static const struct option options[] = {
        { "json", no_argument, NULL, OPTION_JSON },
        { "kernels", no_argument, NULL, OPTION_KERNELS },
        { "summary", no_argument, NULL, OPTION_SUMMARY },
        { "all-sections", no_argument, NULL, OPTION_ALL_SECTIONS },
        BUNDLE_COMMON_OPTIONS,
    };
    struct offcut_inventory_options scan = { .limit = OFFCUT_DEFAULT_MAX_SIZE };
    bool json = false, summary = false;
    int status = CLI_OK;
    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == OPTION_JSON)
            json = true;
        else if (option == OPTION_KERNELS)
            scan.kernels = true;
        else if (option == OPTION_SUMMARY)
            summary = true;
        else if (option == OPTION_ALL_SECTIONS)
            scan.all_sections = true;
        else if (!bundle_common_option(option, argv, &scan.limit, &status))
            return status;
    }
    if (optind >= argc)
        return cli_bad_call(BUNDLE_TOOL, "list needs at least one file");

    json_t *files = json ? json_array() : NULL;
    if (json && !files)
        return cli_print_json(BUNDLE_TOOL, NULL);
    for (int i = optind; i < argc; i++) {
        scan.path = argv[i];
        status = worse(status, list_file(&scan, summary, files));
    }
    if (!json)
        return status;
    return worse(status, cli_print_json(BUNDLE_TOOL, json_pack("{si so}", "schema", OFFCUT_LISTING_SCHEMA,
                                                               "files", files)));
}
