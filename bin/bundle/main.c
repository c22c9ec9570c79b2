/* offcut-bundle: makes fat binaries, looks into them, and shrinks them. */
#include "bundle.h"

static int run(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(int argc, char **argv);
    } commands[] = {
        { "create", bundle_create },
        { "list", bundle_list },
        { "extract", bundle_extract },
        { "repack", bundle_repack },
    };

    if (argc < 2)
        return cli_bad_call(BUNDLE_TOOL, "expected a command");
    for (size_t i = 0; i < OFFCUT_COUNT(commands); i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);
    if (strcmp(argv[1], "-h") == 0)
        return cli_help(argv[0]);
    return argv[1][0] == '-' ? bundle_with_clang_flags(argc, argv)
                             : cli_bad_call(BUNDLE_TOOL, "unknown command '%s'", argv[1]);
}

int main(int argc, char **argv)
{
    (void)argc;
    return cli_main(BUNDLE_TOOL, argv, run);
}
