/* offcut-bundle with the flags of clang-offload-bundler, for bundles that are not inside a host object. */
#include "bundle.h"

#include "base/args.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum {
    OPTION_TYPE = BUNDLE_OWN_OPTIONS,
    OPTION_TARGETS,
    OPTION_INPUT,
    OPTION_INPUTS,
    OPTION_OUTPUT,
    OPTION_OUTPUTS,
    OPTION_ALIGN,
    OPTION_LEVEL,
    OPTION_COMPRESS,
    OPTION_UNBUNDLE,
    OPTION_LIST,
    OPTION_ALLOW_MISSING,
    OPTION_VERBOSE,
};

enum { MAX_ALIGNMENT = 1 << 24 };

struct bundler_request {
    struct offcut_strv targets, inputs, outputs;
    const char *type;
    struct offcut_compression how; /* if `compress` is set */
    uint64_t alignment, max_size;
    bool compress, unbundle, list, allow_missing, verbose;
};

static void add_list(struct offcut_strv *list, const char *text)
{
    do {
        size_t size = strcspn(text, ",");
        offcut_strv_add_span(list, (struct offcut_span){ text, size });
        text += size;
    } while (*text++);
}

static bool take_switch(const char *value, bool *out, struct offcut_error *err)
{
    *out = !value || strcmp(value, "1") == 0 || strcasecmp(value, "true") == 0;
    return *out || strcmp(value, "0") == 0 || strcasecmp(value, "false") == 0 ||
           offcut_fail(err, OFFCUT_EUSAGE, "'%s' is neither true nor false", value);
}

static bool take_option(int option, const char *value, struct bundler_request *request,
                        struct offcut_error *err)
{
    bool *const switches[] = { &request->compress, &request->unbundle, &request->list,
                               &request->allow_missing, &request->verbose };
    switch (option) {
    case OPTION_TYPE:
        request->type = value;
        return strcmp(value, "o") == 0 || strcmp(value, "bc") == 0 ||
               offcut_fail(err, OFFCUT_EUSAGE,
                           "-type=%s needs clang-offload-bundler; only o and bc are supported", value);
    case OPTION_TARGETS:
        add_list(&request->targets, value);
        return true;
    case OPTION_INPUT:
    case OPTION_OUTPUT:
        offcut_strv_add(option == OPTION_INPUT ? &request->inputs : &request->outputs,
                        strcmp(value, "-") != 0  ? value
                        : option == OPTION_INPUT ? "/dev/stdin"
                                                 : "/dev/stdout");
        return true;
    case OPTION_INPUTS:
    case OPTION_OUTPUTS:
        add_list(option == OPTION_INPUTS ? &request->inputs : &request->outputs, value);
        return true;
    case OPTION_ALIGN:
        return offcut_args_number(value, 1, MAX_ALIGNMENT, &request->alignment) ||
               offcut_fail(err, OFFCUT_EUSAGE, "-bundle-align takes a number from 1 to %d, not '%s'",
                           MAX_ALIGNMENT, value);
    case OPTION_LEVEL:
        return offcut_compression_parse(strcmp(value, "0") == 0 ? "fast" : value, &request->how, err);
    default:
        return take_switch(value, switches[option - OPTION_COMPRESS], err);
    }
}

static bool check_request(struct bundler_request *request, struct offcut_error *err)
{
    if (!offcut_strv_ok(&request->targets, err) || !offcut_strv_ok(&request->inputs, err) ||
        !offcut_strv_ok(&request->outputs, err))
        return false;
    size_t targets = request->targets.count, inputs = request->inputs.count, outputs = request->outputs.count;
    if (!request->type)
        return offcut_fail(err, OFFCUT_EUSAGE, "expected -type=o, or a command such as create");
    if (request->list)
        return (inputs == 1 && !targets && !outputs && !request->unbundle) ||
               offcut_fail(err, OFFCUT_EUSAGE,
                           "-list takes one -input, and no -targets, -output or -unbundle");
    if (request->unbundle)
        return (inputs == 1 && targets && outputs == targets) ||
               offcut_fail(err, OFFCUT_EUSAGE,
                           "-unbundle takes one -input, and one -output for each of -targets");
    return (outputs == 1 && targets && inputs == targets) ||
           offcut_fail(err, OFFCUT_EUSAGE, "bundling takes one -output, and one -input for each of -targets");
}

static bool normalise_ids(const struct offcut_strv *targets, struct offcut_strv *ids,
                          struct offcut_error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < targets->count; i++) {
        struct offcut_buf id = { 0 };
        ok = offcut_fatbin_normal_id(targets->items[i], &id, err);
        offcut_strv_add(ids, offcut_buf_text(&id));
        offcut_buf_free(&id);
    }
    return ok && offcut_strv_ok(ids, err);
}

static bool pack(const struct bundler_request *request, const struct offcut_strv *ids,
                 const struct bundle_inputs *inputs, struct offcut_error *err)
{
    const char *setting = getenv("COMPRESSED_BUNDLE_FORMAT_VERSION");
    uint64_t version = 2;
    if (request->compress && setting && *setting && !offcut_args_number(setting, 2, 3, &version))
        return offcut_fail(err, OFFCUT_EUSAGE, "COMPRESSED_BUNDLE_FORMAT_VERSION must be 2 or 3, not '%s'",
                           setting);
    struct offcut_bundle_layout layout = { .ccob_version = (unsigned)version,
                                           .alignment = request->alignment,
                                           .share = true };
    if (request->compress)
        layout.how = request->how;
    struct offcut_buf bundle = { 0 };
    bool ok = offcut_fatbin_create_named(inputs->items, ids->items, ids->count, &layout, &bundle, err) &&
              offcut_file_write(request->outputs.items[0], offcut_buf_span(&bundle), err);
    if (ok && layout.how.mode != OFFCUT_COMPRESS_OFF) {
        const struct offcut_comgr comgr = offcut_comgr_probe(NULL);
        bundle_warn_of_comgr(request->outputs.items[0], &comgr, true);
    }
    offcut_buf_free(&bundle);
    return ok;
}

static bool unpack(const struct bundler_request *request, const struct offcut_strv *ids,
                   const struct offcut_fatbin_input *input, struct offcut_error *err)
{
    if (!offcut_bundle_detect(input->bytes))
        return offcut_fail(err, OFFCUT_EFORMAT,
                           "%s: not an offload bundle; the commands list and extract read other files",
                           input->name);
    struct offcut_bundle bundle;
    struct offcut_error cause;
    bool ok = offcut_bundle_read(input->bytes, request->max_size, &bundle, &cause) ||
              offcut_fail(err, cause.code, "%s: %s", input->name, cause.text);
    for (size_t i = 0; ok && request->list && i < bundle.count; i++)
        puts(bundle.entries[i].id); /* cli_main() checks. */
    for (size_t i = 0; ok && !request->allow_missing && i < ids->count; i++)
        if (!offcut_fatbin_find(&bundle, ids->items[i]))
            ok = offcut_fail(err, OFFCUT_EUSAGE, "%s: no entry for %s", input->name, ids->items[i]);
    for (size_t i = 0; ok && i < ids->count; i++) {
        const struct offcut_bundle_entry *entry = offcut_fatbin_find(&bundle, ids->items[i]);
        ok = offcut_file_write(request->outputs.items[i], entry ? entry->payload : offcut_span_of(""), err);
    }
    offcut_bundle_free(&bundle);
    return ok;
}

static int carry_out(struct bundler_request *request)
{
    struct offcut_strv ids = { 0 };
    struct bundle_inputs inputs = { 0 };
    struct offcut_error err;
    bool ok = check_request(request, &err) && normalise_ids(&request->targets, &ids, &err) &&
              bundle_inputs_open(request->inputs.items, request->inputs.count, request->outputs.items,
                                 request->outputs.count, &inputs, &err) &&
              (request->list || request->unbundle ? unpack(request, &ids, inputs.items, &err)
                                                  : pack(request, &ids, &inputs, &err));
    bundle_inputs_close(&inputs);
    offcut_strv_free(&ids);
    return ok ? CLI_OK : bundle_error(&err);
}

static int parse_and_run(int argc, char **argv, struct bundler_request *request)
{
    static const struct option options[] = {
        { "type", required_argument, NULL, OPTION_TYPE },
        { "targets", required_argument, NULL, OPTION_TARGETS },
        { "input", required_argument, NULL, OPTION_INPUT },
        { "inputs", required_argument, NULL, OPTION_INPUTS },
        { "output", required_argument, NULL, OPTION_OUTPUT },
        { "outputs", required_argument, NULL, OPTION_OUTPUTS },
        { "bundle-align", required_argument, NULL, OPTION_ALIGN },
        { "compression-level", required_argument, NULL, OPTION_LEVEL },
        { "compress", optional_argument, NULL, OPTION_COMPRESS },
        { "unbundle", optional_argument, NULL, OPTION_UNBUNDLE },
        { "list", optional_argument, NULL, OPTION_LIST },
        { "allow-missing-bundles", optional_argument, NULL, OPTION_ALLOW_MISSING },
        { "verbose", optional_argument, NULL, OPTION_VERBOSE },
        BUNDLE_COMMON_OPTIONS,
    };
    struct offcut_error err;
    for (int option, status; (option = getopt_long_only(argc, argv, ":", options, NULL)) != -1;) {
        if (option < BUNDLE_OWN_OPTIONS) {
            if (!bundle_common_option(option, argv, &request->max_size, &status))
                return status;
        } else if (!take_option(option, optarg, request, &err)) {
            return cli_bad_call(BUNDLE_TOOL, "%s", err.text);
        }
    }
    if (optind < argc)
        return cli_bad_call(BUNDLE_TOOL,
                            "unexpected argument '%s'; with -targets, files go in -input and -output",
                            argv[optind]);
    return carry_out(request);
}

int bundle_with_clang_flags(int argc, char **argv)
{
    struct bundler_request request = { .how.mode = OFFCUT_COMPRESS_FAST,
                                       .alignment = 1,
                                       .max_size = OFFCUT_DEFAULT_MAX_SIZE };
    int status = parse_and_run(argc, argv, &request);
    offcut_strv_free(&request.targets);
    offcut_strv_free(&request.inputs);
    offcut_strv_free(&request.outputs);
    return status;
}
