#include "launch/launch.h"

#include "base/args.h"
#include "base/file.h"
#include "driver/clang/clang.h"
#include "driver/nvcc/nvcc.h"

/* One row for each compiler. */
static const struct offcut_driver *const drivers[] = {
    &offcut_nvcc_driver,
    &offcut_clang_driver,
    NULL,
};

/* The name tells before the arguments do. NULL if neither does. */
static const struct offcut_driver *driver_for(const char *program, const struct offcut_strv *args)
{
    for (size_t i = 0; drivers[i]; i++)
        if (offcut_driver_is_named(drivers[i], program))
            return drivers[i];
    size_t i = 0;
    while (drivers[i] && drivers[i]->hint != offcut_driver_hint_of(args))
        i++;
    return drivers[i];
}

bool offcut_launch_is_cache(const char *program)
{
    const char *name = offcut_path_name(program);
    return strcmp(name, "ccache") == 0 || strcmp(name, "sccache") == 0;
}

char *const *offcut_launch_compiler(char *const argv[])
{
    while (argv[1] && offcut_launch_is_cache(argv[0]))
        argv++;
    return argv;
}

/* Reads response files in, if it can: an @word that is no file is for the compiler to judge. Returns the name
 * of one that is a pipe, which must be left for the compiler, or NULL. */
static const char *read_arguments(char *const argv[], struct offcut_strv *out)
{
    const char *pipe = NULL;
    struct stat info;
    for (char *const *arg = argv; *arg; arg++)
        if (**arg == '@' && stat(*arg + 1, &info) == 0 && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode))
            pipe = *arg + 1;
    struct offcut_error ignored;
    if (pipe || !offcut_args_expand(argv, out, &ignored)) {
        offcut_strv_free(out);
        offcut_strv_add_argv(out, argv);
    }
    return pipe;
}

void offcut_launch_run(struct offcut_build *build, char *const argv[])
{
    struct offcut_invocation invocation = { build, .command.arena = &build->arena,
                                            .args.arena = &build->arena };
    offcut_build_open(build);
    argv = offcut_launch_compiler(argv);
    offcut_strv_add_argv(&invocation.command, argv);
    const char *once = read_arguments(argv + 1, &invocation.args);
    const struct offcut_driver *driver = driver_for(argv[0], &invocation.args);
    /* As with -v, the point is what the compiler says about itself. CMake's probe of nvcc asks in this way.
     */
    if (!driver || offcut_strv_has(&invocation.args, "-Xcompiler=-v")) {
        (void)offcut_build_end(build, OFFCUT_NO_DEVICE_CODE);
    } else if (once) {
        (void)offcut_build_refuse(build, OFFCUT_REASON_OPTION, "the response file %s can be read only once",
                                  once);
    } else {
        (void)offcut_job_add(&build->graph, "read plan", OFFCUT_PRIORITY_LIGHT, driver->plan, &invocation);
        offcut_build_run(build);
    }
}
