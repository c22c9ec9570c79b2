#include "common/cli.h"

#include "base/args.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>

int cli_main(const char *tool, char *const argv[], int (*run)(int argc, char **argv))
{
    struct offcut_strv args = { 0 };
    struct offcut_error err;
    offcut_strv_add(&args, tool);
    int status = offcut_args_expand(argv[0] ? argv + 1 : argv, &args, &err)
                     ? run((int)args.count, args.items)
                     : cli_error(tool, &err, CLI_BAD_CALL);
    offcut_strv_free(&args);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        offcut_error_set_errno(&err, "standard output", "write");
        return cli_error(tool, &err, CLI_FAILED);
    }
    return status;
}

int cli_error(const char *tool, const struct offcut_error *err, int status)
{
    (void)fprintf(stderr, "%s: error: %s\n", tool, err->text);
    return status;
}

int cli_bad_call(const char *tool, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    (void)fprintf(stderr, "%s: error: ", tool);
    (void)vfprintf(stderr, fmt, args);
    (void)fprintf(stderr, "\nTry '%s --help'.\n", tool);
    va_end(args);
    return CLI_BAD_CALL;
}

int cli_bad_option(const char *tool, int result, char *const argv[])
{
    const char *word = argv[optind - 1];
    if (result == ':')
        return cli_bad_call(tool, "option '%s' needs a value", word);
    if (optopt > ' ' && optopt < 127 && !offcut_starts(word, "--"))
        return cli_bad_call(tool, "unknown option '-%c'", optopt);
    return cli_bad_call(tool, "unknown option '%s'", word);
}

int cli_help(const char *command)
{
    const struct cli_help *help = cli_helps;
    while (*help->command && strcmp(help->command, command) != 0)
        help++;
    (void)fputs(help->text, stdout); /* cli_main() checks. */
    return CLI_OK;
}

int cli_version(const char *tool)
{
    printf("%s %s\n", tool, OFFCUT_VERSION);
    return CLI_OK;
}

int cli_print_json(const char *tool, json_t *value)
{
    if (!value) {
        struct offcut_error err;
        (void)offcut_fail_memory(&err);
        return cli_error(tool, &err, CLI_FAILED);
    }
    (void)json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6)); /* cli_main() checks. */
    putchar('\n');
    json_decref(value);
    return CLI_OK;
}
