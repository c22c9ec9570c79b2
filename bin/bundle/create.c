/* offcut-bundle create. */
#include "bundle.h"

#include "base/args.h"
#include "format/nvidia/create.h"

#include <getopt.h>

enum { OPTION_COMPRESS = BUNDLE_OWN_OPTIONS, OPTION_CODEC, OPTION_BUNDLE_VERSION };

struct create_request {
    char *output;
    struct offcut_bundle_layout layout;
    const enum offcut_nvcodec *codec; /* NULL for auto */
    uint64_t version, max_size;       /* the first is 0 unless given */
    bool names_mode;
};

static bool make_bundle(const struct create_request *request, const struct bundle_inputs *inputs,
                        struct offcut_buf *out, struct offcut_error *err)
{
    struct offcut_bundle_layout layout = request->layout;
    bool was_wanted = layout.how.mode != OFFCUT_COMPRESS_OFF;
    const struct offcut_comgr comgr = was_wanted ? offcut_comgr_probe(NULL) : (struct offcut_comgr){ 0 };
    if (!request->names_mode && bundle_comgr_is_unsafe(&comgr))
        layout.how.mode = OFFCUT_COMPRESS_OFF;
    bool ok = offcut_fatbin_create(inputs->items, inputs->count, &layout, request->max_size, out, err);
    if (ok && was_wanted)
        bundle_warn_of_comgr(request->output, &comgr, layout.how.mode != OFFCUT_COMPRESS_OFF);
    return ok;
}

static bool make(const struct create_request *request, const struct bundle_inputs *inputs,
                 struct offcut_buf *out, struct offcut_error *err)
{
    for (size_t i = 0; i < inputs->count; i++)
        if (inputs->items[i].bytes.size == 0)
            return offcut_fail(err, OFFCUT_EFORMAT, "%s: the file is empty", inputs->items[i].name);
    if (offcut_nvcreate_takes(inputs->items[0].bytes))
        return request->version ? offcut_fail(err, OFFCUT_EUSAGE, "--bundle-version is for AMD code")
                                : offcut_nvcreate(inputs->items, inputs->count, request->layout.how,
                                                  request->codec, request->max_size, out, err);
    if (request->codec && *request->codec == OFFCUT_NVCODEC_LZ4)
        return offcut_fail(err, OFFCUT_EUSAGE,
                           "--codec lz4 is for cubins and PTX; HIP runtimes do not read it");
    return make_bundle(request, inputs, out, err);
}

static bool has_targets_flag(int argc, char **argv)
{
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (offcut_starts(argv[i], "-targets") || offcut_starts(argv[i], "--targets"))
            return true;
    return false;
}

int bundle_create(int argc, char **argv)
{
    static const struct option options[] = {
        { "output", required_argument, NULL, 'o' },
        { "compress", required_argument, NULL, OPTION_COMPRESS },
        { "codec", required_argument, NULL, OPTION_CODEC },
        { "bundle-version", required_argument, NULL, OPTION_BUNDLE_VERSION },
        BUNDLE_COMMON_OPTIONS,
    };
    if (has_targets_flag(argc, argv))
        return bundle_with_clang_flags(argc, argv);
    struct create_request request = { .layout = { .how.mode = OFFCUT_COMPRESS_FAST,
                                                  .alignment = OFFCUT_BUNDLE_ALIGNMENT },
                                      .max_size = OFFCUT_DEFAULT_MAX_SIZE };
    struct offcut_error err;
    for (int option, status; (option = getopt_long(argc, argv, ":ho:", options, NULL)) != -1;) {
        if (option == 'o') {
            request.output = optarg;
        } else if (option == OPTION_COMPRESS) {
            request.names_mode = true;
            if (!offcut_compression_parse(optarg, &request.layout.how, &err))
                return cli_bad_call(BUNDLE_TOOL, "%s", err.text);
        } else if (option == OPTION_CODEC) {
            if (!bundle_codec_parse(optarg, &request.codec, &err))
                return cli_bad_call(BUNDLE_TOOL, "%s", err.text);
        } else if (option == OPTION_BUNDLE_VERSION) {
            if (!offcut_args_number(optarg + (*optarg == 'v' || *optarg == 'V'), 2, 3, &request.version))
                return cli_bad_call(BUNDLE_TOOL, "--bundle-version takes 2 or 3, not '%s'", optarg);
        } else if (!bundle_common_option(option, argv, &request.max_size, &status)) {
            return status;
        }
    }
    if (!request.output || !*request.output)
        return cli_bad_call(BUNDLE_TOOL, "create needs -o OUT");
    if (optind >= argc)
        return cli_bad_call(BUNDLE_TOOL, "create needs at least one code object, cubin or PTX file");
    request.layout.ccob_version = request.version ? (unsigned)request.version : 2;

    struct bundle_inputs inputs;
    struct offcut_buf fatbin = { 0 };
    bool ok = bundle_inputs_open(argv + optind, (size_t)(argc - optind), &request.output, 1, &inputs, &err) &&
              make(&request, &inputs, &fatbin, &err) &&
              offcut_file_write(request.output, offcut_buf_span(&fatbin), &err);
    offcut_buf_free(&fatbin);
    bundle_inputs_close(&inputs);
    return ok ? CLI_OK : bundle_error(&err);
}
