#include "driver/clang/link_files.h"

#include "driver/shim.h"

#include <stdlib.h>

#define SCRIPT_OPTION "-fhip-dump-offload-linker-script"
#define SCRIPT_START "#       HIP Object Generator\n"
#define SHIM_FOLDER "dry-run"

void offcut_link_files_prepare(struct offcut_dry_run *dry_run)
{
    struct offcut_build *build = dry_run->build;
    struct offcut_strv *argv = &dry_run->argv, longer = { .arena = &build->arena };
    if (argv->failed || offcut_strv_has(dry_run->args, "-c"))
        return;
    const char *search = getenv("PATH"),
               *folder = offcut_build_text(build, "%s/" SHIM_FOLDER, build->scratch);
    struct offcut_error ignored; /* A job then misses its input, and the build falls back. */
    if (search && *folder && offcut_plan_runs(argv, "hipcc") &&
        offcut_shim_make(&build->arena, folder, OFFCUT_SHIM_RM, &ignored))
        offcut_strv_printf(&dry_run->env, "PATH=%s:%s", folder, search);
    offcut_strv_add_each(&longer, argv->items[0], argv->items[1], SCRIPT_OPTION, NULL);
    offcut_strv_add_argv(&longer, argv->items + 2);
    *argv = longer;
}

void offcut_link_files_remove(struct offcut_build *build)
{
    offcut_shim_remove_spared(&build->arena, offcut_build_text(build, "%s/" SHIM_FOLDER, build->scratch));
}

const char *offcut_link_files_script(const struct offcut_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        for (size_t a = 1; a < plan->jobs[i].count; a++) {
            const char *dot = strrchr(plan->jobs[i].items[a], '.');
            if (dot && strcmp(dot, ".mcin") == 0)
                return plan->jobs[i].items[a];
        }
    }
    return NULL;
}

/* The driver records its own command line for -grecord-command-line. */
static void forget_script_option(const struct offcut_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        for (size_t a = 1; a < plan->jobs[i].count; a++) {
            char *at = strstr(plan->jobs[i].items[a], " " SCRIPT_OPTION);
            const char *rest = at ? at + strlen(" " SCRIPT_OPTION) : NULL;
            if (rest)
                memmove(at, rest, strlen(rest) + 1);
        }
    }
}

/* The old driver writes the assembly source that embeds the fat binary while it plans, and removes it when it
 * ends. Its lines are comments, labels and indented directives. */
bool offcut_link_files_restore(struct offcut_build *build, struct offcut_plan *plan)
{
    forget_script_option(plan);
    char *begin = plan->messages.size ? strstr(plan->messages.data, SCRIPT_START) : NULL, *end = begin;
    if (!begin)
        return true;
    while (*end == '#' || offcut_starts(end, "  .") || offcut_starts(end, "__hip_")) {
        end = strchrnul(end, '\n');
        end += *end == '\n';
    }
    const char *path = offcut_link_files_script(plan);
    bool ok = !path || offcut_build_write(build, path, offcut_span_between(begin, end));
    memmove(begin, end, strlen(end) + 1);
    offcut_buf_resize(&plan->messages, plan->messages.size - (size_t)(end - begin));
    return ok;
}
