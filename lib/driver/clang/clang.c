#include "driver/clang/clang.h"

#include "base/file.h"
#include "cache/inputs/script.h"
#include "driver/clang/link.h"
#include "driver/clang/link_files.h"
#include "driver/clang/new_driver.h"
#include "driver/clang/unit.h"
#include "driver/shim.h"
#include "driver/wrapper.h"

#include <stdlib.h>
#include <unistd.h>

#define OVERRIDE "CCC_OVERRIDE_OPTIONS"

struct clang_driver {
    struct offcut_clang_command command;
    struct offcut_dry_run dry_run;
    struct offcut_unit *units;
};

/* After an option such as -Xcuda-ptxas, the word is for another program. */
static bool is_passed_on(const struct offcut_strv *args, size_t index)
{
    return index > 0 && offcut_starts(args->items[index - 1], "-X");
}

/* Options that ask the compiler itself for parallelism are left out, for it hashes every argument into the
 * unit's ID. */
static void describe_dry_run(const struct offcut_invocation *invocation, struct offcut_strv *out)
{
    static const struct offcut_option counts[] = {
        { "--offload-jobs", OFFCUT_EQUALS | OFFCUT_SEPARATE, true, 0 },
        { "-parallel-jobs", OFFCUT_EQUALS | OFFCUT_SEPARATE, true, 0 },
        { "--threads", OFFCUT_EQUALS | OFFCUT_SEPARATE, true, 0 }
    };
    const struct offcut_strv *args = &invocation->args;
    struct offcut_strv command = { .arena = out->arena };
    offcut_strv_add(&command, invocation->command.items[0]);
    for (size_t i = 0; i < args->count; i++) {
        struct offcut_option_match found = offcut_option_match(counts, OFFCUT_COUNT(counts), args->items + i);
        bool has_count = strchr(args->items[i], '=') || (*found.value >= '0' && *found.value <= '9');
        if (found.option->meaning && has_count && !is_passed_on(args, i))
            i += found.word_count - 1;
        else
            offcut_strv_add(&command, args->items[i]);
    }
    offcut_plan_query(command.failed || command.count > args->count ? &invocation->command : &command, out);
}

/* With -v the point is what the compiler says about itself; CMake's probes parse that. */
static bool is_verbose(const struct offcut_clang_command *command)
{
    bool verbose = false;
    for (size_t i = 0; i < command->args->count; i++)
        verbose |= strcmp(command->args->items[i], "-v") == 0 && !is_passed_on(command->args, i);
    for (size_t i = 0; i < command->plan.count; i++)
        verbose |= offcut_cc1_is(&command->plan.jobs[i]) && offcut_strv_has(&command->plan.jobs[i], "-v");
    return verbose;
}

static bool ask_for_plan(struct clang_driver *self, const struct offcut_invocation *invocation)
{
    struct offcut_build *build = invocation->build;
    struct offcut_plan *plan = &self->command.plan;
    struct offcut_error err;
    offcut_dry_run_open(&self->dry_run, invocation, "Target: ", "error: ");
    describe_dry_run(invocation, &self->dry_run.argv);
    offcut_link_files_prepare(&self->dry_run);
    if (!offcut_dry_run_ask(&self->dry_run))
        return false;
    if (!offcut_plan_parse(&build->arena, offcut_buf_span(&self->dry_run.answer), plan, &err))
        return offcut_build_give_up(build, OFFCUT_REASON_UNKNOWN_PLAN, &err);
    if (!offcut_link_files_restore(build, plan))
        return false;
    return !(plan->has_errors || is_verbose(&self->command)) ||
           offcut_build_end(build, OFFCUT_NO_DEVICE_CODE);
}

/* These the driver carries out itself, and not in a dry run. */
static bool check_options(struct offcut_build *build, const struct offcut_strv *args)
{
    const char *option =
        offcut_option_find(args, OFFCUT_NAMES("-MJ", "-gen-cdb-fragment-path", "-fproc-stat-report", "-time",
                                              "-gen-reproducer"));
    return !option ||
           offcut_build_refuse(build, OFFCUT_REASON_EXTRA_OUTPUT, "the compiler is given %s", option);
}

/* AMD's own hipcc, in Perl or compiled, sets nothing that a job reads. */
static bool is_hipcc(const char *command)
{
    struct offcut_buf path = { 0 };
    struct offcut_view view = { 0 };
    struct offcut_error ignored;
    struct offcut_span first;
    bool is = offcut_script_skip_bare(command, &path) &&
              offcut_starts(offcut_path_name(path.data), "hipcc") &&
              offcut_view_open(path.data, &view, &ignored) && offcut_span_find(view.bytes, "HIPCC_") &&
              offcut_span_line(&(struct offcut_span){ view.bytes.data, view.bytes.size }, &first) &&
              (!offcut_span_starts(first, "#!") || offcut_span_find(first, "perl"));
    offcut_view_close(&view);
    offcut_buf_free(&path);
    return is;
}

/* The driver starts nothing in a dry run. So while the wrapper gets the same arguments, a variable has the
 * driver blank them all and link instead. */
static void describe_probe(const struct offcut_dry_run *asked, const char *shim, struct offcut_dry_run *out)
{
    offcut_strv_extend(&out->argv, &asked->argv);
    offcut_strv_printf(&out->env,
                       OVERRIDE "=# s/.*/-Qunused-arguments/ +-Wl,--version +--ld-path=%s +-o +%s.out", shim,
                       shim);
}

static bool look_behind_wrapper(struct clang_driver *self)
{
    struct offcut_build *build = self->command.build;
    const struct offcut_recipe *recipe = &self->command.recipe;
    const char *program = self->dry_run.argv.items[0];
    if (is_hipcc(program) ||
        (recipe->unit_count &&
         offcut_wrapper_is_absent(program, recipe->devices[0].compile->front_end.items[0])))
        return true;
    struct offcut_strv args = { .arena = &build->arena };
    if (!offcut_wrapper_probe(&self->dry_run, describe_probe, &args) || !check_options(build, &args))
        return false;
    const char *edits = offcut_env_get(&build->env, OVERRIDE);
    return !edits || !strstr(edits, OFFCUT_SHIM_PROBE) ||
           offcut_build_refuse(build, OFFCUT_REASON_UNKNOWN_PLAN, "%s changes " OVERRIDE, program);
}

/* One driver runs one clang, and one lld or ptxas. */
static bool identify_toolchain(struct offcut_clang_command *command)
{
    struct offcut_build *build = command->build;
    const struct offcut_device_recipe *first = &command->recipe.devices[0];
    if (first->compile->is_cuda && first->link &&
        !offcut_toolkit_check(build, command->toolkit.release =
                                         offcut_toolkit_release(build, first->link->items[0])))
        return false;
    return offcut_build_identify(build, first->compile->front_end.items[0], NULL, NULL) &&
           (!first->link || offcut_build_identify(build, first->link->items[0], NULL, NULL));
}

static bool read_recipe(struct clang_driver *self)
{
    struct offcut_clang_command *command = &self->command;
    struct offcut_build *build = command->build;
    const struct offcut_recipe *recipe = &command->recipe;
    enum offcut_reason reason;
    struct offcut_error err;
    command->plan.scratch = build->scratch;
    if (!offcut_recipe_read(&command->plan, &command->recipe, &reason, &err))
        return offcut_build_give_up(build, reason, &err);
    if (recipe->unit_count == 0 && !offcut_link_is_planned(command))
        return offcut_build_end(build, OFFCUT_NO_DEVICE_CODE);
    const char *output = offcut_recipe_output_of(&command->plan.jobs[command->plan.count - 1]);
    build->source = recipe->unit_count ? recipe->devices[0].compile->source : "";
    build->output = *output || !recipe->unit_count ? output : recipe->units[0].output;
    return check_options(build, command->args) && look_behind_wrapper(self) &&
           (recipe->unit_count == 0 || identify_toolchain(command));
}

static bool run_as_planned(const struct offcut_clang_command *command, enum offcut_job_place place)
{
    for (size_t i = 0; i < command->plan.count; i++)
        if (command->recipe.places[i] == place &&
            !offcut_build_run_planned(command->build, &command->plan.jobs[i], NULL))
            return false;
    return true;
}

static bool run_earlier_jobs(void *command)
{
    return run_as_planned(command, OFFCUT_PLACE_BEFORE);
}

static bool run_later_jobs(void *command)
{
    return run_as_planned(command, OFFCUT_PLACE_AFTER);
}

/* Returns the job, or else `before`. */
static struct offcut_job *add_planned_jobs(struct offcut_clang_command *command, enum offcut_job_place place,
                                           struct offcut_job *before)
{
    for (size_t i = 0; i < command->plan.count; i++) {
        if (command->recipe.places[i] == place) {
            struct offcut_job *job =
                offcut_job_add(&command->build->graph, "as planned", 0,
                               place == OFFCUT_PLACE_BEFORE ? run_earlier_jobs : run_later_jobs, command);
            offcut_job_needs(job, before);
            return job;
        }
    }
    return before;
}

static bool publish(void *owner)
{
    const struct clang_driver *self = owner;
    for (size_t i = 0; i < self->command.recipe.unit_count; i++)
        if (!offcut_unit_publish(&self->units[i]))
            return false;
    return true;
}

/* As the driver does when the job that writes it fails. */
static void remove_output_of(const struct offcut_step *step)
{
    if (step->rejected && offcut_file_is_regular(step->cc1->output))
        (void)unlink(step->cc1->output);
}

static void clear_up(void *owner)
{
    const struct clang_driver *self = owner;
    struct offcut_build *build = self->command.build;
    offcut_link_files_remove(build);
    if (build->outcome != OFFCUT_SOURCE_ERRORS)
        return;
    offcut_unit_report(self->units);
    remove_output_of(&self->units->host);
    for (size_t i = 0; i < self->units->recipe->device_count; i++)
        remove_output_of(&self->units->devices[i].step);
}

static bool declines_compression(const struct offcut_strv *args)
{
    const char *appended = getenv("HIPCC_COMPILE_FLAGS_APPEND");
    return offcut_strv_has(args, "--no-offload-compress") ||
           (appended && strstr(appended, "--no-offload-compress"));
}

static bool plan(void *owner)
{
    const struct offcut_invocation *invocation = owner;
    struct offcut_build *build = invocation->build;
    if (offcut_strv_has(&invocation->args, "-###"))
        return offcut_build_end(build, OFFCUT_NO_DEVICE_CODE);
    struct clang_driver *self = offcut_arena_new(&build->arena, 1, sizeof *self);
    if (!self)
        return false;
    struct offcut_clang_command *command = &self->command;
    command->build = build;
    command->args = &invocation->args;
    command->declines_compression = declines_compression(command->args);
    build->finally = clear_up;
    build->finally_owner = self;
    if (!ask_for_plan(self, invocation) || !offcut_new_driver_expand(build, &command->plan) ||
        !read_recipe(self) ||
        !(self->units = offcut_arena_new(&build->arena, command->recipe.unit_count, sizeof *self->units)))
        return false;
    offcut_buf_add_span(&build->log, offcut_buf_span(&command->plan.messages));

    struct offcut_job *before = add_planned_jobs(command, OFFCUT_PLACE_BEFORE, NULL);
    struct offcut_job *published = offcut_job_then(&build->graph, before, "publish", publish, self);
    for (size_t i = 0; i < command->recipe.unit_count; i++) {
        self->units[i].command = command;
        self->units[i].recipe = &command->recipe.units[i];
        struct offcut_job *unit = offcut_unit_add(&self->units[i]);
        offcut_job_needs(unit, before);
        offcut_job_needs(published, unit);
    }
    (void)(offcut_link_is_planned(command)
               ? offcut_job_then(&build->graph, published, "plan link", offcut_link_plan, command)
               : add_planned_jobs(command, OFFCUT_PLACE_AFTER, published));
    return true;
}

static const char *const names[] = { "clang", "hipcc", NULL };

const struct offcut_driver offcut_clang_driver = { names, OFFCUT_HINT_CLANG, plan };
