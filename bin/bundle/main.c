/* offcut-bundle: makes fat binaries, looks into them, and shrinks them. */
#include "bundle.h"

#include <stdio.h>

int bundle_help(void)
{
    (void)fputs("Usage: offcut-bundle create -o OUT [--compress MODE] FILE...\n"
                "       offcut-bundle list [--json] [--kernels] FILE...\n"
                "       offcut-bundle extract -o DIR [--arch LIST] [--host] FILE\n"
                "       offcut-bundle repack -o OUT [--compress MODE] [--arch LIST] [--strip-debug] FILE\n"
                "       offcut-bundle -type=o -targets=ID,... -input=FILE... -output=OUT\n"
                "\n"
                "create makes a fat binary from linked AMD code objects, or from cubins and PTX,\n"
                "bare or in other fat binaries.\n"
                "  -o, --output OUT    the file to write\n"
                "  --compress MODE     off, fast (default), max, or a zstd level from 1 to 22;\n"
                "                      compressed bundles need ROCm 6.2, or 7.0 with generic targets\n"
                "  --bundle-version N  for AMD code: 2 (default), or 3, which may pass 4 GiB and\n"
                "                      which ROCm 6.3 cannot read\n"
                "  --codec NAME        for NVIDIA code: lz4, zstd (needs the driver of CUDA 12.4), or\n"
                "                      auto (default): zstd if all inputs come from CUDA 13 or later\n"
                "\n"
                "list shows the device code in fat binaries, code objects, cubins, PTX, objects,\n"
                "static archives, executables and shared libraries.\n"
                "  --json              print JSON\n"
                "  --kernels           add the size of each kernel, largest first\n"
                "  --summary           print only the totals\n"
                "  --all-sections      also read containers outside the sections that compilers use\n"
                "\n"
                "extract writes each piece of that code to a file, and prints the names.\n"
                "  -o, --output DIR    the folder to write to\n"
                "  --arch LIST         only code for these, such as gfx90a,sm_90,compute_90\n"
                "  --host              also write each object without its device code\n"
                "  --all-sections      as for list\n"
                "\n"
                "repack shrinks a file that is already built; see offcut-bundle repack --help.\n"
                "\n"
                "The last form takes clang-offload-bundler's flags, with -bundle-align, -compress,\n"
                "-compression-level, -unbundle, -allow-missing-bundles and -list.\n"
                "\n"
                "  --max-size SIZE     refuse a bundle or entry that unpacks to more (default: 4G)\n"
                "  @FILE               read more arguments from FILE\n"
                "  -h, --help          print this text\n"
                "  --version           print the version\n"
                "\n"
                "Exit status: 0 success, 1 failure, 2 a wrong call or unreadable input.\n",
                stdout);
    return CLI_OK;
}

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
        return bundle_help();
    return argv[1][0] == '-' ? bundle_with_clang_flags(argc, argv)
                             : cli_bad_call(BUNDLE_TOOL, "unknown command '%s'", argv[1]);
}

int main(int argc, char **argv)
{
    (void)argc;
    return cli_main(BUNDLE_TOOL, argv, run);
}
