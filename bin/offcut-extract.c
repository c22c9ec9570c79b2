/* offcut-extract: turns the loops of a C file into kernels. */
#include "common/cli.h"

#include "base/file.h"
#include "extract/emit/adaptor.h"
#include "extract/extract.h"

#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define TOOL "offcut-extract"

/* The folder of <offcut/offload.h>, beside this program in an installation or in a build folder. */
static void find_headers(struct offcut_buf *out)
{
    static const char *const folders[] = { OFFCUT_INCLUDE_FROM_BIN, "../include" };
    char *self = realpath("/proc/self/exe", NULL);
    for (size_t i = 0; self && i < OFFCUT_COUNT(folders) && !out->size; i++) {
        offcut_buf_add_span(out, offcut_path_dir(self));
        offcut_buf_printf(out, "/%s", folders[i]);
        size_t size = out->size;
        offcut_buf_add_text(out, "/offcut/offload.h");
        offcut_buf_resize(out, !out->failed && access(out->data, R_OK) == 0 ? size : 0);
    }
    free(self);
}

static int extract(struct offcut_extract_options *options, bool quiet)
{
    struct offcut_buf headers = { 0 }, remarks = { 0 }, diagnostics = { 0 };
    struct offcut_error err;
    find_headers(&headers);
    options->include_dir = headers.size ? headers.data : NULL;
    bool ok = offcut_extract(options, &remarks, &diagnostics, &err);
    (void)fprintf(stderr, "%s%s", offcut_buf_text(&diagnostics),
                  ok && !quiet ? offcut_buf_text(&remarks) : "");
    offcut_buf_free(&headers);
    offcut_buf_free(&remarks);
    offcut_buf_free(&diagnostics);
    if (ok)
        return CLI_OK;
    bool input_is_fine = err.code == OFFCUT_ETOOL || err.code == OFFCUT_ENOMEM || err.code == OFFCUT_EWRITE;
    return cli_error(TOOL, &err, input_is_fine ? CLI_FAILED : CLI_BAD_CALL);
}

/* libclang cannot recover when a huge expression overflows its stack, so a child does the work. */
static int extract_in_child(struct offcut_extract_options *options, bool quiet)
{
    pid_t child = fork();
    int status = 0;
    if (child <= 0)
        return extract(options, quiet);
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            return CLI_FAILED;
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    (void)fprintf(stderr, TOOL ": error: %s: %s while reading it; it may be nested too deeply for clang\n",
                  options->path, strsignal(WTERMSIG(status)));
    return CLI_FAILED;
}

static int run(int argc, char **argv)
{
    enum { TARGET = 256, AUTO, REORDER, INEXACT, DEPFILE, VERSION };
    static const struct option known[] = {
        { "output", required_argument, NULL, 'o' }, { "target", required_argument, NULL, TARGET },
        { "auto", no_argument, NULL, AUTO },        { "reorder", no_argument, NULL, REORDER },
        { "inexact", no_argument, NULL, INEXACT },  { "depfile", required_argument, NULL, DEPFILE },
        { "quiet", no_argument, NULL, 'q' },        { "version", no_argument, NULL, VERSION },
        { "help", no_argument, NULL, 'h' },         { NULL, 0, NULL, 0 },
    };
    int own = 1;
    while (own < argc && strcmp(argv[own], "--") != 0)
        own++;
    struct offcut_extract_options options = { .flags = argv + own + (own < argc) };
    struct offcut_error err;
    bool quiet = false, targets_named = false;
    for (int option; (option = getopt_long(own, argv, ":o:qh", known, NULL)) != -1;) {
        switch (option) {
        case 'o':
            options.folder = optarg;
            break;
        case TARGET:
            if (!offcut_adaptors_parse(optarg, &options.targets, &err))
                return cli_bad_call(TOOL, "%s", err.text);
            targets_named = true;
            break;
        case AUTO:
            options.automatic = true;
            break;
        case REORDER:
            options.reorder = true;
            break;
        case INEXACT:
            options.inexact = true;
            break;
        case DEPFILE:
            options.depfile = optarg;
            break;
        case 'q':
            quiet = true;
            break;
        case VERSION:
            return cli_version(TOOL);
        case 'h':
            return cli_help(argv[0]);
        default:
            return cli_bad_option(TOOL, option, argv);
        }
    }
    if (!options.folder || !*options.folder)
        return cli_bad_call(TOOL, "name the output folder with -o");
    if (own - optind != 1)
        return cli_bad_call(TOOL, "name exactly one C file; the compiler's flags go after '--'");
    options.path = argv[optind];
    for (size_t i = 0; !targets_named && i < OFFCUT_ADAPTOR_COUNT; i++)
        options.targets |= offcut_adaptors[i].bit;
    (void)signal(SIGCHLD, SIG_DFL); /* If it is ignored, the child's status is lost. */
    return extract_in_child(&options, quiet);
}

int main(int argc, char **argv)
{
    (void)argc;
    return cli_main(TOOL, argv, run);
}
