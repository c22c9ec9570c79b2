/* The dry run is asked with --keep, which gives the intermediate files the same names in every run. Any job
 * that fails ends in a fallback, so that errors are reported by nvcc itself. */
#include "driver/nvcc/nvcc.h"

#include "base/file.h"
#include "driver/clang/clang.h"
#include "driver/dry_run.h"
#include "driver/nvcc/unit.h"
#include "driver/toolkit.h"
#include "driver/wrapper.h"

#include <stdlib.h>

enum { KEEP_OPTIONS_AT = 2, KEEP_OPTIONS = 2 }; /* in the question */

struct build {
    struct offcut_launch *launch;
    const struct offcut_strv *command, *args;
    struct offcut_nvcc_options options;
    struct offcut_dry_run question;
    struct offcut_nvcc_plan plan;
    struct offcut_nvcc_recipes recipes;
    struct offcut_nvcc_tools tools;
    struct offcut_nvcc_unit *units;
    bool ok;
};

bool offcut_nvcc_matches(const char *program, const struct offcut_strv *args)
{
    const char *name = offcut_path_name(program);
    return strstr(name, "nvcc") ||
           (!offcut_clang_is_named(name) && offcut_driver_hint_of(args) == OFFCUT_HINT_NVCC);
}

/* The aim of --objdir-as-tempdir is stable names, which --keep gives too. */
static void make_query(const struct build *build, struct offcut_strv *out)
{
    offcut_strv_add_each(out, build->command->items[0], "--dryrun", NULL);
    if (!build->options.refusal) {
        offcut_strv_add(out, "--keep");
        offcut_strv_printf(out, "--keep-dir=%s", build->launch->scratch.data);
    }
    for (char *const *word = build->command->items + 1; *word; word++)
        if (strcmp(*word, "--objdir-as-tempdir") != 0 && strcmp(*word, "-objtemp") != 0)
            offcut_strv_add(out, *word);
}

static bool check_options(const struct build *build)
{
    return !build->options.refusal ||
           offcut_launch_refuse(build->launch, build->options.refusal, "the compiler is given %s",
                                build->options.refused);
}

/* Even a dry run asks the host compiler for its version. The last -ccbin counts. That of the variable comes
 * after any that a wrapper adds, and the argument is for a wrapper that sets the variable. */
static void summon_witness(const struct offcut_dry_run *asked, const char *witness,
                           struct offcut_dry_run *out)
{
    const char *appended = getenv("NVCC_APPEND_FLAGS");
    for (size_t i = 0; i < asked->argv.count; i++) /* The wrapper's own --keep is to be seen. */
        if (i < KEEP_OPTIONS_AT || i >= KEEP_OPTIONS_AT + KEEP_OPTIONS)
            offcut_strv_add(&out->argv, asked->argv.items[i]);
    offcut_strv_add_each(&out->argv, "-ccbin", witness, NULL);
    offcut_strv_printf(&out->env, "NVCC_APPEND_FLAGS=%s -ccbin %s", appended ? appended : "", witness);
}

/* The options are then those that nvcc really gets. */
static bool look_behind_wrapper(struct build *build)
{
    struct offcut_launch *launch = build->launch;
    const char *folder = offcut_nvcc_plan_variable(&build->plan, offcut_span_of("_HERE_"));
    struct offcut_buf nvcc = { 0 };
    offcut_buf_printf(&nvcc, "%s/nvcc", folder ? folder : "");
    bool needless = offcut_wrapper_is_absent(build->command->items[0], offcut_buf_text(&nvcc));
    offcut_buf_free(&nvcc);
    if (needless)
        return true;
    struct offcut_strv args = { 0 };
    struct offcut_error err;
    offcut_nvcc_options_free(&build->options);
    bool ok = offcut_wrapper_probe(launch, &build->question, summon_witness, &args);
    offcut_strv_remove(&args, "--dryrun");
    if (ok && !offcut_nvcc_options_read(&args, &launch->env, &build->options, &err))
        ok = offcut_launch_give_up(launch, OFFCUT_REASON_OPTION, &err);
    if (ok && build->options.is_query)
        ok = offcut_launch_refuse(launch, OFFCUT_REASON_UNKNOWN_PLAN, "%s asks more of nvcc than the compile",
                                  build->command->items[0]);
    offcut_strv_free(&args);
    return ok && check_options(build);
}

/* False also if the command is not ours to build: the launch then passes it through. */
static bool ask_for_plan(struct build *build)
{
    struct offcut_launch *launch = build->launch;
    struct offcut_dry_run *question = &build->question;
    *question =
        (struct offcut_dry_run){ .args = build->args, .mark = "#$ _HERE_=", .complaint = "nvcc fatal" };
    make_query(build, &question->argv);
    offcut_strv_printf(&question->env, "TMPDIR=%s", launch->scratch.data);
    struct offcut_error err;
    bool ok = offcut_dry_run_ask(launch, question) &&
              offcut_nvcc_plan_compiles(offcut_buf_span(&question->answer)) && check_options(build) &&
              (offcut_nvcc_plan_parse(offcut_buf_span(&question->answer), &build->plan, &err) ||
               offcut_launch_give_up(launch, OFFCUT_REASON_UNKNOWN_PLAN, &err));
    offcut_buf_add_span(&launch->log, offcut_buf_span(&build->plan.messages));
    return ok && look_behind_wrapper(build);
}

static bool read_recipes(struct build *build)
{
    struct offcut_launch *launch = build->launch;
    enum offcut_reason reason = OFFCUT_REASON_SYSTEM;
    struct offcut_error err;
    build->tools.launch = launch;
    build->tools.plan = &build->plan;
    offcut_buf_printf(&build->tools.folder, "%s/", launch->scratch.data);
    offcut_strv_printf(&build->plan.env, "TMPDIR=%s", launch->scratch.data);
    if (!offcut_buf_ok(&build->tools.folder, &err) || !offcut_strv_ok(&build->plan.env, &err) ||
        !offcut_nvcc_recipes_read(&build->plan, build->tools.folder.data, &build->recipes, &reason, &err))
        return offcut_launch_give_up(launch, reason, &err);
    const struct offcut_nvcc_recipe *first = &build->recipes.items[0];
    const struct offcut_nvcc_job *last = &build->plan.jobs[build->plan.count - 1];
    const char *output = last->unit ? NULL : offcut_nvcc_value(last, "-o");
    pthread_mutex_lock(&launch->lock);
    offcut_buf_add_text(&launch->source, first->source);
    offcut_buf_add_text(&launch->output, output ? output : first->output.data);
    pthread_mutex_unlock(&launch->lock);
    double start = offcut_now();
    bool ok = offcut_nvcc_tools_examine(&build->tools, first, &err) || offcut_memo_give_up(launch, &err);
    offcut_pool_note(launch->pool, "identify toolchain", start);
    return ok;
}

static void prepare(void *owner)
{
    struct build *build = owner;
    build->ok = ask_for_plan(build) && offcut_toolkit_check(build->launch, build->plan.release) &&
                read_recipes(build);
}

static void run_other_jobs(void *owner)
{
    struct build *build = owner;
    struct offcut_launch *launch = build->launch;
    for (size_t i = 0; build->ok && i < build->plan.count; i++)
        if (!build->plan.jobs[i].unit)
            build->ok = offcut_launch_planned_job(launch, &build->plan.jobs[i].argv, &build->plan.env);
}

static bool run_task(struct build *build, void (*run)(void *owner), bool light)
{
    return offcut_pool_perform(build->launch->pool, run, build, light) && build->ok;
}

static bool has_other_jobs(const struct build *build)
{
    for (size_t i = 0; i < build->plan.count; i++)
        if (!build->plan.jobs[i].unit)
            return true;
    return false;
}

static bool build_units(struct build *build)
{
    struct offcut_launch *launch = build->launch;
    struct offcut_error err;
    build->units = calloc(build->recipes.count, sizeof *build->units);
    if (!build->units)
        return offcut_fail_memory(&err) || offcut_launch_give_up(launch, OFFCUT_REASON_SYSTEM, &err);
    for (size_t i = 0; i < build->recipes.count; i++) {
        build->units[i].tools = &build->tools;
        build->units[i].recipe = &build->recipes.items[i];
        build->units[i].options = &build->options;
        offcut_nvcc_unit_start(&build->units[i]);
    }
    bool ok = offcut_pool_wait(launch->pool);
    /* An output that cannot be written is for the compiler to report, in its own words. */
    for (size_t i = 0; ok && i < build->recipes.count; i++)
        ok = build->units[i].built && (offcut_nvcc_unit_publish(&build->units[i], &err) ||
                                       offcut_launch_give_up(launch, OFFCUT_REASON_JOB_FAILED, &err));
    return ok;
}

void offcut_nvcc_run(struct offcut_launch *launch, const struct offcut_strv *command,
                     const struct offcut_strv *args)
{
    struct build build = { .launch = launch, .command = command, .args = args };
    struct offcut_error err;
    if (!offcut_nvcc_options_read(args, &launch->env, &build.options, &err) ||
        !(build.options.is_query || !build.options.stream ||
          offcut_fail(&err, OFFCUT_EUNSUPPORTED, "%s is not a regular file", build.options.stream)))
        (void)offcut_launch_give_up(launch, OFFCUT_REASON_OPTION, &err);
    else if (!build.options.is_query && run_task(&build, prepare, true) && build_units(&build) &&
             (!has_other_jobs(&build) || run_task(&build, run_other_jobs, false)))
        launch->verdict = OFFCUT_FINISHED;
    for (size_t i = 0; build.units && i < build.recipes.count; i++)
        offcut_nvcc_unit_close(&build.units[i]);
    free(build.units);
    offcut_nvcc_tools_free(&build.tools);
    offcut_nvcc_recipes_free(&build.recipes);
    offcut_nvcc_plan_free(&build.plan);
    offcut_dry_run_free(&build.question);
    offcut_nvcc_options_free(&build.options);
}
