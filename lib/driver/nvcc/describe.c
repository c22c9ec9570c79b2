#include "driver/nvcc/describe.h"

#include "base/option.h"
#include "driver/host_options.h"
#include "driver/nvcc/host.h"
#include "driver/portable_options.h"

#include <stdlib.h>
#include <unistd.h>

/* No prefix map applies to the line information in device code. */
static struct offcut_effects effects_of(const struct offcut_nvcc_tools *tools,
                                        const struct offcut_nvcc_recipe *recipe)
{
    struct offcut_effects effects = { 0 };
    if (recipe->host)
        offcut_effects_take_command(&effects, &recipe->host->argv);
    offcut_effects_take_command(&effects, &tools->host_words);
    /* No side file gets a new module ID. */
    const char *other =
        recipe->host ? offcut_host_option_without(&recipe->host->argv, OFFCUT_HOST_SELF_CONTAINED) : NULL;
    if (other)
        offcut_effects_add(&effects, OFFCUT_RECORDS_ANYTHING, other);
    for (size_t i = 0; i < recipe->cicc_count; i++) {
        const struct offcut_nvcc_job *cicc = recipe->ciccs[i].job;
        if (offcut_strv_has(&cicc->argv, "-g") || offcut_strv_has(&cicc->argv, "--debug_mode"))
            offcut_effects_add(&effects, OFFCUT_RECORDS_ANYTHING, "-G");
        if (offcut_strv_has(&cicc->argv, "-generate-line-info"))
            offcut_effects_add(&effects, OFFCUT_RECORDS_ANYTHING, "-lineinfo");
        if (!offcut_nvcc_writes_text(cicc))
            offcut_effects_add(&effects, OFFCUT_RECORDS_PATHS | OFFCUT_RECORDS_POSITIONS,
                               "-dlto or --optix-ir");
    }
    return effects;
}

static void take_roots(void *roots, const struct offcut_nvcc_job *job)
{
    offcut_roots_take_command(roots, &job->argv);
}

/* GCC may report a system header by its real path. */
static void add_real_system_dirs(const struct offcut_strv *argv, struct offcut_roots *roots)
{
    for (size_t i = 1; i + 1 < argv->count; i++) {
        char *real = strcmp(argv->items[i], "-isystem") == 0 && *argv->items[i + 1] == '/'
                         ? realpath(argv->items[i + 1], NULL)
                         : NULL;
        offcut_roots_add(roots, offcut_span_of(real ? real : ""));
        free(real);
    }
}

/* The source's real folder comes last. It is only in the module ID. */
static void find_roots(const struct offcut_nvcc_recipe *recipe, struct offcut_portability *portability)
{
    struct offcut_roots *roots = &portability->roots;
    offcut_roots_take_command(roots, &recipe->ciccs[0].feeder->argv);
    add_real_system_dirs(&recipe->ciccs[0].feeder->argv, roots);
    if (recipe->host)
        offcut_roots_take_command(roots, &recipe->host->argv);
    if (portability->has_debug_info) {
        char *folder = get_current_dir_name();
        offcut_roots_add(roots, offcut_span_of(folder ? folder : ""));
        portability->ignores_folder &= folder && offcut_set_has(&roots->dirs, offcut_span_of(folder));
        free(folder);
    }
    size_t recorded = roots->dirs.list.count;
    offcut_nvcc_each_command(recipe, take_roots, roots);
    portability->unrecorded_roots = roots->dirs.list.count - recorded;
}

/* -Xfatbin can name further images. Other files are in the manifest. */
static void describe_command(void *action, const struct offcut_nvcc_job *job)
{
    offcut_action_command(action, &job->argv,
                          OFFCUT_COMMAND_IMPLIED |
                              (job->kind == OFFCUT_NVCC_FATBINARY ? 0 : OFFCUT_COMMAND_LITERAL));
    if (job->kind != OFFCUT_NVCC_PREPROCESS)
        return;
    struct offcut_strv argv = { .arena = job->argv.arena };
    size_t output = offcut_option_output(&job->argv);
    for (size_t i = 0; i < job->argv.count; i++)
        if (!output || (i != output && i != output - 1))
            offcut_strv_add(&argv, job->argv.items[i]);
    offcut_action_preprocessor(action, &argv);
}

void offcut_nvcc_describe(struct offcut_nvcc_result *result)
{
    const struct offcut_nvcc_tools *tools = result->tools;
    const struct offcut_nvcc_recipe *recipe = result->recipe;
    const struct offcut_settings *settings = tools->build->settings;
    struct offcut_action *action = result->action;
    const struct offcut_effects effects = effects_of(tools, recipe);
    struct offcut_portability portability =
        offcut_portability_with(&tools->build->arena, &effects, recipe->source);
    portability.names_lambdas_by_position = offcut_strv_has(&tools->host_words, "-cc1");
    if (!(result->hides_strings = effects.all & OFFCUT_RECORDS_PATHS))
        find_roots(recipe, &portability);
    offcut_action_discovers(action, "nvcc", &tools->inputs, recipe->source, &portability);
    offcut_nvcc_each_command(recipe, describe_command, action);
    if (recipe->host)
        offcut_nvcc_host_describe(tools, recipe, action);
    offcut_action_reads(action, offcut_nvcc_tools_libdevice(tools, recipe->ciccs[0].job));
    offcut_action_setting(action, "parts", settings->parts);
    offcut_action_setting(action, "automatic compression", settings->compress_auto);
    offcut_action_setting(action, "behind a cache", settings->outer_cache != NULL);
    offcut_action_setting(action, "compression", settings->compression.mode);
    offcut_action_setting(action, "level", (uint64_t)settings->compression.level);
    offcut_action_setting(action, "omits system headers", tools->options.depfile_omits_system);
    /* Where it cannot be replaced, a random module ID would otherwise make two outputs evict each other. */
    if (result->hides_strings)
        offcut_action_input(action, NULL, offcut_span_of(tools->build->output));
}
