/* The dry run is asked with --keep, which gives the intermediate files the same names in every run. Any job
 * that fails ends in a fallback, so that errors are reported by nvcc itself. */
#include "driver/nvcc/nvcc.h"

#include "driver/nvcc/host_files.h"
#include "driver/nvcc/unit.h"
#include "driver/wrapper.h"

#include <stdlib.h>

enum { KEEP_OPTIONS_AT = 2, KEEP_OPTIONS = 2 }; /* in the dry run */

struct nvcc_driver {
    struct offcut_nvcc_tools tools;
    struct offcut_dry_run dry_run;
    struct offcut_nvcc_recipes recipes;
    struct offcut_nvcc_unit **units;
};

static bool read_options(struct offcut_nvcc_tools *tools, const struct offcut_strv *args)
{
    struct offcut_error err;
    return offcut_nvcc_options_read(args, &tools->build->env, &tools->options, &err) ||
           offcut_build_give_up(tools->build, OFFCUT_REASON_OPTION, &err);
}

static bool check_options(const struct offcut_nvcc_tools *tools)
{
    return !tools->options.refusal || offcut_build_refuse(tools->build, tools->options.refusal,
                                                          "the compiler is given %s", tools->options.refused);
}

/* Even a dry run asks the host compiler for its version. The last -ccbin counts. That of the variable comes
 * after any that a wrapper adds, and the argument is for a wrapper that sets the variable. */
static void describe_probe(const struct offcut_dry_run *asked, const char *shim, struct offcut_dry_run *out)
{
    const char *appended = getenv("NVCC_APPEND_FLAGS");
    for (size_t i = 0; i < asked->argv.count; i++) /* The wrapper's own --keep is to be seen. */
        if (i < KEEP_OPTIONS_AT || i >= KEEP_OPTIONS_AT + KEEP_OPTIONS)
            offcut_strv_add(&out->argv, asked->argv.items[i]);
    offcut_strv_add_each(&out->argv, "-ccbin", shim, NULL);
    offcut_strv_printf(&out->env, "NVCC_APPEND_FLAGS=%s -ccbin %s", appended ? appended : "", shim);
}

/* The options are then those that nvcc really gets. */
static bool look_behind_wrapper(struct nvcc_driver *self)
{
    struct offcut_build *build = self->tools.build;
    const char *program = self->dry_run.argv.items[0];
    const char *folder = offcut_nvcc_plan_variable(&self->tools.plan, offcut_span_of("_HERE_"));
    if (offcut_wrapper_is_absent(program, offcut_build_text(build, "%s/nvcc", folder ? folder : "")))
        return true;
    struct offcut_strv args = { .arena = &build->arena };
    if (!offcut_wrapper_probe(&self->dry_run, describe_probe, &args))
        return false;
    offcut_strv_remove(&args, "--dryrun");
    if (!read_options(&self->tools, &args))
        return false;
    return self->tools.options.is_query
               ? offcut_build_refuse(build, OFFCUT_REASON_UNKNOWN_PLAN,
                                     "%s asks more of nvcc than the compile", program)
               : check_options(&self->tools);
}

static bool parse_plan(struct nvcc_driver *self)
{
    struct offcut_build *build = self->tools.build;
    struct offcut_error err;
    return offcut_nvcc_plan_parse(&build->arena, offcut_buf_span(&self->dry_run.answer), &build->env,
                                  &self->tools.plan, &err) ||
           offcut_build_give_up(build, OFFCUT_REASON_UNKNOWN_PLAN, &err);
}

static bool ask_for_plan(struct nvcc_driver *self, const struct offcut_invocation *invocation)
{
    struct offcut_nvcc_tools *tools = &self->tools;
    struct offcut_build *build = tools->build;
    struct offcut_strv *argv = &self->dry_run.argv;
    offcut_dry_run_open(&self->dry_run, invocation, "#$ _HERE_=", "nvcc fatal");
    offcut_strv_add_each(argv, invocation->command.items[0], "--dryrun", NULL);
    if (!tools->options.refusal)
        offcut_strv_add_each(argv, "--keep", offcut_build_text(build, "--keep-dir=%s", build->scratch), NULL);
    offcut_strv_add_argv(argv, invocation->command.items + 1);
    /* Its aim is stable names, which --keep gives too. */
    offcut_strv_remove(argv, "--objdir-as-tempdir");
    offcut_strv_remove(argv, "-objtemp");
    if (!offcut_dry_run_ask(&self->dry_run))
        return false;
    if (!offcut_nvcc_plan_compiles(offcut_buf_span(&self->dry_run.answer)))
        return offcut_build_end(build, OFFCUT_NO_DEVICE_CODE);
    /* The plan says where nvcc is, and a wrapper in front of it may set variables that the plan uses. */
    if (!check_options(tools) || !parse_plan(self) || !look_behind_wrapper(self) ||
        (build->env.count && !parse_plan(self)))
        return false;
    offcut_buf_add_span(&build->log, offcut_buf_span(&tools->plan.messages));
    return offcut_toolkit_check(build, tools->toolkit.release = tools->plan.release);
}

static bool read_recipes(struct nvcc_driver *self)
{
    struct offcut_nvcc_tools *tools = &self->tools;
    struct offcut_build *build = tools->build;
    enum offcut_reason reason;
    struct offcut_error err;
    tools->folder = offcut_build_text(build, "%s/", build->scratch);
    offcut_strv_printf(&tools->plan.env, "TMPDIR=%s", build->scratch);
    if (!offcut_nvcc_recipes_read(&tools->plan, tools->folder, &self->recipes, &reason, &err))
        return offcut_build_give_up(build, reason, &err);
    const struct offcut_nvcc_recipe *first = &self->recipes.items[0];
    const struct offcut_nvcc_job *last = &tools->plan.jobs[tools->plan.count - 1];
    const char *output = last->unit ? NULL : offcut_nvcc_value(last, "-o");
    build->source = first->source;
    build->output = output ? output : first->output;
    if (!offcut_nvcc_tools_examine(tools, first))
        return false;
    /* The host compiler's dependency file comes after nvcc's. */
    if (first->host && first->depfile) {
        struct offcut_nvcc_host_files files = offcut_nvcc_host_files_of(tools, first);
        if (offcut_strv_has(&files.written, first->depfile->argv.items[0]))
            self->recipes.items[0].depfile = NULL;
    }
    return true;
}

static bool publish(void *owner)
{
    const struct nvcc_driver *self = owner;
    for (size_t i = 0; i < self->recipes.count; i++)
        if (!offcut_nvcc_unit_publish(self->units[i]))
            return false;
    return true;
}

static bool run_later_jobs(void *owner)
{
    const struct offcut_nvcc_tools *tools = owner;
    for (size_t i = 0; i < tools->plan.count; i++)
        if (!tools->plan.jobs[i].unit &&
            !offcut_build_run_planned(tools->build, &tools->plan.jobs[i].argv, &tools->plan.env))
            return false;
    return true;
}

static bool plan(void *owner)
{
    const struct offcut_invocation *invocation = owner;
    struct offcut_build *build = invocation->build;
    struct nvcc_driver *self = offcut_arena_new(&build->arena, 1, sizeof *self);
    if (!self)
        return false;
    struct offcut_nvcc_tools *tools = &self->tools;
    tools->build = build;
    if (!read_options(tools, &invocation->args))
        return false;
    if (tools->options.is_query)
        return offcut_build_end(build, OFFCUT_NO_DEVICE_CODE);
    if (tools->options.stream)
        return offcut_build_refuse(build, OFFCUT_REASON_OPTION, "%s is not a regular file",
                                   tools->options.stream);
    if (!ask_for_plan(self, invocation) || !read_recipes(self) ||
        !(self->units =
              offcut_arena_new(&build->arena, self->recipes.count, sizeof(struct offcut_nvcc_unit *))))
        return false;

    struct offcut_job *published = offcut_job_then(&build->graph, NULL, "publish", publish, self);
    for (size_t i = 0; i < self->recipes.count; i++)
        offcut_job_needs(published, offcut_nvcc_unit_add(tools, &self->recipes.items[i], &self->units[i]));
    bool has_later_jobs = false;
    for (size_t i = 0; i < tools->plan.count; i++)
        has_later_jobs |= !tools->plan.jobs[i].unit;
    if (has_later_jobs)
        offcut_job_needs(offcut_job_add(&build->graph, "as planned", 0, run_later_jobs, tools), published);
    return true;
}

static const char *const names[] = { "nvcc", NULL };

const struct offcut_driver offcut_nvcc_driver = { names, OFFCUT_HINT_NVCC, plan };
