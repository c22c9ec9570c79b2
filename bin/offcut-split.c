/* offcut-split: cuts a device module into parts, compiles a part, or joins compiled parts. */
#include "common/cli.h"

#include "base/args.h"
#include "driver/clang/standalone.h"
#include "split/folder.h"

#include <getopt.h>
#include <stdio.h>

#define TOOL "offcut-split"

struct split_request {
    const char *output, *disassembler, *linker;
    uint64_t parts;
    bool json, compile, join;
    struct offcut_strv operands;
};

static int fail(const struct offcut_error *err)
{
    bool input_is_fine =
        err->code == OFFCUT_ETOOL || err->code == OFFCUT_ENOMEM || err->code == OFFCUT_EWRITE;
    return cli_error(TOOL, err, input_is_fine ? CLI_FAILED : CLI_BAD_CALL);
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void note_bottleneck(const char *module, const json_t *bottleneck)
{
    const json_t *kernels = json_object_get(bottleneck, "kernels");
    json_int_t count = json_integer_value(json_object_get(bottleneck, "kernel_count"));
    (void)fprintf(stderr,
                  TOOL ": note: %s does not split well: one part has %.0f%% of the work, about %.0f s\n",
                  module, 100 * json_real_value(json_object_get(bottleneck, "share")),
                  json_real_value(json_object_get(bottleneck, "seconds")));
    for (size_t i = 0; i < json_array_size(kernels); i++)
        (void)fprintf(stderr, "  %-9s%s\n",
                      i ? "" : "kernels:", json_string_value(json_array_get(kernels, i)));
    if (count > (json_int_t)json_array_size(kernels))
        (void)fprintf(stderr, "  %-9sand %lld more\n", "", count - (json_int_t)json_array_size(kernels));
    (void)fprintf(stderr, "  %-9s%s\n", "cause:", text_of(bottleneck, "detail"));
    if (text_of(bottleneck, "symbol") && count > 1)
        (void)fprintf(stderr, "  %-9s%s\n", "through:", text_of(bottleneck, "symbol"));
    (void)fprintf(stderr, "  %-9s%s\n", "remedy:", text_of(bottleneck, "advice"));
}

static int split(const struct split_request *request)
{
    if (request->operands.count != 1)
        return cli_bad_call(TOOL, "name exactly one module");
    const struct offcut_split_options options = { .parts = (uint32_t)request->parts };
    struct offcut_error err;
    json_t *result = NULL;
    if (!offcut_split_file(request->operands.items[0], request->disassembler, &options, request->output,
                           &result, &err))
        return fail(&err);
    if (request->json)
        return cli_print_json(TOOL, result);
    const json_t *parts = json_object_get(result, "parts");
    for (size_t i = 0; i < json_array_size(parts); i++)
        printf("%s/%s\n", request->output,
               json_string_value(json_object_get(json_array_get(parts, i), "name")));
    const json_t *bottleneck = json_object_get(result, "bottleneck");
    if (json_is_true(json_object_get(bottleneck, "severe")) && request->parts != 1)
        note_bottleneck(request->operands.items[0], bottleneck);
    json_decref(result);
    return CLI_OK;
}

static int compile(const struct split_request *request)
{
    if (request->operands.count < 2)
        return cli_bad_call(TOOL, "--compile needs a part, then '--' and a compiler with its options");
    if (offcut_split_is_ptx_file(request->operands.items[0]))
        return cli_bad_call(TOOL, "%s is PTX: give it to ptxas, or join the parts with --join",
                            request->operands.items[0]);
    const struct offcut_strv compiler = { .items = request->operands.items + 1,
                                          .count = request->operands.count - 1 };
    struct offcut_buf log = { 0 };
    struct offcut_error err;
    bool ok = offcut_part_compile(&compiler, request->operands.items[0], request->output, &log, &err);
    (void)fputs(offcut_buf_text(&log), stderr);
    offcut_buf_free(&log);
    return ok ? CLI_OK : fail(&err);
}

static int join(const struct split_request *request)
{
    struct offcut_error err;
    if (request->operands.count == 0)
        return cli_bad_call(TOOL, "--join needs the compiled parts");
    for (size_t i = 0; i < request->operands.count; i++)
        if (offcut_split_is_ptx_file(request->operands.items[i]))
            return offcut_split_join_files(&request->operands, request->output, &err) ? CLI_OK : fail(&err);
    return offcut_parts_join(&request->operands, request->linker, request->output, &err) ? CLI_OK
                                                                                         : fail(&err);
}

static int dispatch(struct split_request *request, char *const operands[])
{
    if (!request->output || !*request->output)
        return cli_bad_call(TOOL, "name the output with -o");
    if (request->compile && request->join)
        return cli_bad_call(TOOL, "give only one of --compile and --join");
    if ((request->compile || request->join) && (request->parts || request->json || request->disassembler))
        return cli_bad_call(TOOL, "-n, --json and --llvm-dis are for splitting");
    offcut_strv_add_argv(&request->operands, operands);
    struct offcut_error err;
    int status = !offcut_strv_ok(&request->operands, &err) ? fail(&err)
                 : request->compile                        ? compile(request)
                 : request->join                           ? join(request)
                                                           : split(request);
    offcut_strv_free(&request->operands);
    return status;
}

static int run(int argc, char **argv)
{
    enum { JSON = 256, LLVM_DIS, COMPILE, JOIN, LINKER, VERSION };
    static const struct option options[] = {
        { "parts", required_argument, NULL, 'n' },
        { "output", required_argument, NULL, 'o' },
        { "json", no_argument, NULL, JSON },
        { "llvm-dis", required_argument, NULL, LLVM_DIS },
        { "compile", no_argument, NULL, COMPILE },
        { "join", no_argument, NULL, JOIN },
        { "linker", required_argument, NULL, LINKER },
        { "version", no_argument, NULL, VERSION },
        { "help", no_argument, NULL, 'h' },
        { NULL, 0, NULL, 0 },
    };
    struct split_request request = { 0 };
    for (int option; (option = getopt_long(argc, argv, ":n:o:h", options, NULL)) != -1;) {
        switch (option) {
        case 'n':
            if (!offcut_args_number(optarg, 1, OFFCUT_MAX_PARTS, &request.parts))
                return cli_bad_call(TOOL, "-n is '%s'; expected a number from 1 to %d", optarg,
                                    OFFCUT_MAX_PARTS);
            break;
        case 'o':
            request.output = optarg;
            break;
        case JSON:
            request.json = true;
            break;
        case LLVM_DIS:
            request.disassembler = optarg;
            break;
        case COMPILE:
            request.compile = true;
            break;
        case JOIN:
            request.join = true;
            break;
        case LINKER:
            request.linker = optarg;
            break;
        case VERSION:
            return cli_version(TOOL);
        case 'h':
            return cli_help(argv[0]);
        default:
            return cli_bad_option(TOOL, option, argv);
        }
    }
    return dispatch(&request, argv + optind);
}

int main(int argc, char **argv)
{
    (void)argc;
    return cli_main(TOOL, argv, run);
}
