#include "bundle.h"

#include "check/options.h"
#include "format/listing.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

bool bundle_common_option(int option, char **argv, uint64_t *max_size, int *status)
{
    struct offcut_error err;
    if (option == 'h')
        *status = cli_help(argv[0]);
    else if (option == BUNDLE_VERSION)
        *status = cli_version(BUNDLE_TOOL);
    else if (option != BUNDLE_MAX_SIZE)
        *status = cli_bad_option(BUNDLE_TOOL, option, argv);
    else if (offcut_max_size_parse(optarg, max_size, &err))
        return true;
    else
        *status = cli_bad_call(BUNDLE_TOOL, "%s", err.text);
    return false;
}

bool bundle_codec_parse(const char *name, const enum offcut_nvcodec **out, struct offcut_error *err)
{
    static const enum offcut_nvcodec lz4 = OFFCUT_NVCODEC_LZ4, zstd = OFFCUT_NVCODEC_ZSTD;
    *out = strcasecmp(name, "lz4") == 0 ? &lz4 : strcasecmp(name, "zstd") == 0 ? &zstd : NULL;
    return *out || strcasecmp(name, "auto") == 0 ||
           offcut_fail(err, OFFCUT_EUSAGE, "--codec takes auto, lz4 or zstd, not '%s'", name);
}

int bundle_error(const struct offcut_error *err)
{
    bool is_failure = err->code == OFFCUT_ENOMEM || err->code == OFFCUT_EWRITE;
    struct offcut_buf text = { 0 }; /* It may name a member, in which there may be control characters. */
    offcut_listing_name(err->text, &text);
    struct offcut_error shown;
    offcut_error_set(&shown, err->code, "%s", text.failed ? err->text : offcut_buf_text(&text));
    offcut_buf_free(&text);
    return cli_error(BUNDLE_TOOL, &shown, is_failure ? CLI_FAILED : CLI_BAD_CALL);
}

int bundle_report(const char *path, const struct offcut_inventory *inventory)
{
    int status = CLI_OK;
    for (size_t i = 0; i < inventory->count; i++) {
        const struct offcut_container *container = &inventory->containers[i];
        if (!container->error)
            continue;
        struct offcut_buf text = { 0 };
        if (container->member) {
            offcut_buf_add_char(&text, '(');
            offcut_listing_name(container->member, &text);
            offcut_buf_add_char(&text, ')');
        }
        offcut_buf_add_text(&text, ": ");
        if (container->offset)
            offcut_buf_printf(&text, "at byte %zu: ", container->offset);
        offcut_listing_name(container->error, &text);
        struct offcut_error err;
        offcut_error_set(&err, OFFCUT_EFORMAT, "%s%s", path, offcut_buf_text(&text));
        status = bundle_error(&err);
        offcut_buf_free(&text);
    }
    return status;
}

bool bundle_comgr_is_unsafe(const struct offcut_comgr *comgr)
{
    return comgr->verdict == OFFCUT_COMGR_FAULTY || comgr->verdict == OFFCUT_COMGR_UNPROVEN;
}

void bundle_warn_of_comgr(const char *path, const struct offcut_comgr *comgr, bool is_compressed)
{
    if (!is_compressed)
        (void)fprintf(stderr, BUNDLE_TOOL ": warning: %s: its AMD code is not compressed, because %s\n", path,
                      comgr->text);
    else if (comgr->verdict == OFFCUT_COMGR_FAULTY)
        (void)fprintf(stderr,
                      BUNDLE_TOOL ": warning: %s: its AMD code is compressed, but %s; use --compress off\n",
                      path, comgr->text);
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && S_ISREG(first.st_mode) && stat(b, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool bundle_inputs_open(char *const paths[], size_t count, char *const outputs[], size_t output_count,
                        struct bundle_inputs *out, struct offcut_error *err)
{
    *out = (struct bundle_inputs){ .views = calloc(count, sizeof *out->views),
                                   .items = calloc(count, sizeof *out->items) };
    if (!out->views || !out->items)
        return offcut_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < output_count; k++)
            if (is_same_file(outputs[k], paths[i]))
                return offcut_fail(err, OFFCUT_EUSAGE, "%s is both an input and the output", outputs[k]);
        if (!offcut_view_open(paths[i], &out->views[i], err))
            return false;
        out->items[out->count++] = (struct offcut_fatbin_input){ paths[i], out->views[i].bytes };
    }
    return true;
}

void bundle_inputs_close(struct bundle_inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++)
        offcut_view_close(&inputs->views[i]);
    free(inputs->items);
    free(inputs->views);
}
