#include "driver/clang/link_files.h"

#include "base/file.h"
#include "driver/shim.h"

#include <stdlib.h>

#define SCRIPT_OPTION "-fhip-dump-offload-linker-script"
#define SCRIPT_START "#       HIP Object Generator\n"
#define QUERY_FOLDER "query"

void offcut_link_files_prepare(const struct offcut_launch *launch, const struct offcut_strv *args,
                               struct offcut_strv *query, struct offcut_strv *env)
{
    if (query->failed || offcut_strv_has(args, "-c"))
        return;
    struct offcut_strv longer = { 0 };
    offcut_strv_add_each(&longer, query->items[0], query->items[1], SCRIPT_OPTION, NULL);
    offcut_strv_add_argv(&longer, query->items + 2);
    offcut_strv_free(query);
    *query = longer;

    const char *search = getenv("PATH");
    if (query->failed || !search || !strstr(offcut_path_name(query->items[0]), "hipcc"))
        return;
    struct offcut_buf folder = { 0 };
    struct offcut_error ignored; /* A job then misses its input, and the launch falls back. */
    offcut_buf_printf(&folder, "%s/" QUERY_FOLDER, launch->scratch.data);
    if (!folder.failed && offcut_shim_make(folder.data, OFFCUT_SHIM_RM, &ignored))
        offcut_strv_printf(env, "PATH=%s:%s", folder.data, search);
    offcut_buf_free(&folder);
}

void offcut_link_files_remove_files(const struct offcut_launch *launch)
{
    struct offcut_buf folder = { 0 };
    offcut_buf_printf(&folder, "%s/" QUERY_FOLDER, launch->scratch.data);
    if (!folder.failed)
        offcut_shim_remove_spared(folder.data);
    offcut_buf_free(&folder);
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
bool offcut_link_files_restore_files(struct offcut_plan *plan, struct offcut_error *err)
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
    bool ok = !path || offcut_file_write(path, offcut_span_between(begin, end), err);
    memmove(begin, end, strlen(end) + 1);
    offcut_buf_resize(&plan->messages, plan->messages.size - (size_t)(end - begin));
    return ok;
}
