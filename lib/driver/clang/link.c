#include "driver/clang/link.h"

#include "base/file.h"
#include "cache/inputs/script.h"
#include "driver/clang/link_files.h"
#include "driver/clang/linker_wrapper.h"
#include "driver/clang/plan/link_recipe.h"
#include "driver/clang/unit.h"

#include <stdlib.h>
#include <unistd.h>

/* One of the plan's jobs. */
struct link_step {
    struct offcut_clang_command *command;
    const struct offcut_strv *argv;
    size_t number;
    struct link_step *first_unreported; /* the unbundlers from there to here have ended */
    struct offcut_job *job;
    struct link_step *twin; /* of an unbundler: the next with the same work */
    bool is_twin, is_bundler;
    struct offcut_buf log;  /* of an unbundler */
    const char *fat_binary; /* the path of the one that a wrapper gets */
};

/* A link's device code. */
struct device_link {
    struct offcut_link_recipe recipe;
    struct offcut_hip_runtime runtime;
    struct offcut_unit unit;
};

static bool names_runtime(const struct offcut_strv *job)
{
    for (size_t i = 1; i < job->count; i++)
        if (strstr(job->items[i], "amdhip64"))
            return true;
    return false;
}

/* The wrapper also links CUDA and OpenMP, and every HIP program, whether or not its code is relocatable. */
static bool may_link_hip(const struct offcut_clang_command *command, const struct offcut_strv *job)
{
    if (!offcut_plan_is_linker_wrapper(job) ||
        (offcut_plan_clang_release(&command->plan) < OFFCUT_FIRST_WRAPPER &&
         !offcut_strv_has(command->args, "-fgpu-rdc")))
        return false;
    return command->recipe.unit_count ? !command->recipe.devices[0].compile->is_cuda
                                      : offcut_strv_has(command->args, "--hip-link") || names_runtime(job);
}

bool offcut_link_is_planned(const struct offcut_clang_command *command)
{
    const struct offcut_plan *plan = &command->plan;
    for (size_t i = 0; i < plan->count; i++)
        if (command->recipe.places[i] == OFFCUT_PLACE_AFTER &&
            (offcut_lto_is(&plan->jobs[i]) || may_link_hip(command, &plan->jobs[i])))
            return true;
    return false;
}

static bool add_clang_beside(const char *program, struct offcut_strv *out)
{
    struct offcut_strv chain = { .arena = out->arena };
    struct offcut_error ignored;
    char *real =
        offcut_script_follow(program, &chain, &ignored) ? realpath(chain.items[chain.count - 1], NULL) : NULL;
    const char *path =
        real ? offcut_arena_printf(out->arena, "%.*sclang", (int)(offcut_path_name(real) - real), real) : "";
    free(real);
    if (offcut_file_is_regular(path))
        offcut_strv_add(out, path);
    return out->count > 0;
}

/* IR must be read by the release that wrote it, which is lld's. */
static bool find_tools(struct offcut_build *build, const struct offcut_link_recipe *recipe)
{
    const struct offcut_unit_recipe *unit = &recipe->unit;
    for (size_t i = 0; i < unit->device_count; i++)
        if (!add_clang_beside(unit->devices[i].link->items[0], &recipe->tools[i].back_end) &&
            !add_clang_beside(unit->bundler->items[0], &recipe->tools[i].back_end))
            return offcut_build_refuse(build, OFFCUT_REASON_UNKNOWN_PLAN,
                                       "there is no clang beside the device linker");
    return offcut_build_identify(build, recipe->tools[0].back_end.items[0], NULL, NULL) &&
           offcut_build_identify(build, unit->devices[0].link->items[0], NULL, NULL);
}

/* Adds the work of the lld jobs among the first `count`, and of the bundler that follows. Sets *last. */
static bool add_device_link(struct offcut_clang_command *command, const struct offcut_strv *jobs,
                            size_t count, struct offcut_job **last)
{
    struct offcut_build *build = command->build;
    struct device_link *self = offcut_arena_new(&build->arena, 1, sizeof *self);
    struct offcut_error err;
    enum offcut_reason reason;
    if (!self)
        return false;
    if (!offcut_link_recipe_read(jobs, count, &self->recipe, &reason, &err))
        return offcut_build_give_up(build, reason, &err);
    if (!find_tools(build, &self->recipe))
        return false;
    self->runtime.folders.arena = &build->arena;
    offcut_hip_runtime_of_link(&command->plan.jobs[command->plan.count - 1], &self->runtime);
    if (!self->runtime.release && command->recipe.unit_count)
        offcut_hip_runtime_of_compile(command->recipe.devices[0].compile, &self->runtime);
    self->unit.command = command;
    self->unit.recipe = &self->recipe.unit;
    self->unit.runtime = &self->runtime;
    *last = offcut_job_then(&build->graph, offcut_unit_add(&self->unit), "publish", offcut_unit_publish,
                            &self->unit);
    return true;
}

static bool copy_outputs(const struct offcut_strv *from, const struct offcut_strv *to)
{
    for (size_t i = 1; i < from->count; i++) {
        const char *output = offcut_link_bundler_output(from->items[i]);
        if (output && link(output, offcut_link_bundler_output(to->items[i])) != 0)
            return false;
    }
    return true;
}

static bool unbundle(void *owner)
{
    struct link_step *first = owner;
    for (struct link_step *step = first; step; step = step->twin) {
        struct offcut_command command = { .argv = step->argv, .log = &step->log };
        if ((step == first || first->log.size || !copy_outputs(first->argv, step->argv)) &&
            !offcut_build_check_call(first->command->build, "unbundle", command, OFFCUT_REASON_JOB_FAILED))
            return false;
    }
    return true;
}

static bool finish_wrapper(void *owner)
{
    const struct link_step *self = owner;
    return offcut_linker_wrapper_finish(self->command->build, self->argv, self->number, self->fat_binary);
}

static bool run_wrapper(struct link_step *self)
{
    struct offcut_build *build = self->command->build;
    const struct offcut_recipe *recipe = &self->command->recipe;
    for (size_t i = 0; i < recipe->unit_count; i++) {
        if (recipe->units[i].kind == OFFCUT_UNIT_WRAPPED &&
            offcut_strv_has(self->argv, recipe->units[i].output)) {
            self->fat_binary = offcut_unit_wrapped_fat_binary(build, &recipe->units[i]);
            return finish_wrapper(self);
        }
    }
    if (offcut_plan_clang_release(recipe->plan) < OFFCUT_FIRST_WRAPPER)
        return offcut_build_refuse(build, OFFCUT_REASON_NEW_DRIVER,
                                   "the linker wrapper is older than clang 21");
    struct offcut_plan links;
    if (!offcut_linker_wrapper_ask(build, self->argv, self->number, &links, NULL))
        return false;
    if (links.count == 0 && recipe->unit_count && recipe->units[0].kind == OFFCUT_UNIT_RELOCATABLE)
        return offcut_build_refuse(build, OFFCUT_REASON_JOB_FAILED,
                                   "the linker wrapper links no device code");
    if (links.count == 0)
        return recipe->unit_count ? offcut_build_run_planned(build, self->argv, NULL)
                                  : offcut_build_end(build, OFFCUT_NO_DEVICE_CODE);
    struct offcut_job *linked = NULL;
    self->fat_binary = offcut_recipe_output_of(&links.jobs[links.count - 1]);
    return add_device_link(self->command, links.jobs, links.count - 1, &linked) &&
           offcut_job_then(&build->graph, linked, "link host", finish_wrapper, self);
}

static bool run_in_turn(void *owner)
{
    struct link_step *self = owner;
    struct offcut_clang_command *command = self->command;
    struct offcut_job *linked = NULL;
    for (const struct link_step *step = self->first_unreported; step < self; step++)
        offcut_buf_add_span(&command->build->log, offcut_buf_span(&step->log));
    return self->is_bundler ? add_device_link(command, command->plan.jobs, self->number, &linked)
           : may_link_hip(command, self->argv) ? run_wrapper(self)
                                               : offcut_build_run_planned(command->build, self->argv, NULL);
}

static bool find_bundler(const struct offcut_clang_command *command, size_t *out)
{
    enum offcut_reason reason;
    struct offcut_error err;
    if (!offcut_link_find_bundler(&command->recipe, out, &reason, &err))
        return offcut_build_give_up(command->build, reason, &err);
    const char *script = *out < command->plan.count ? offcut_link_files_script(&command->plan) : NULL;
    return !script || offcut_file_is_regular(script) ||
           offcut_build_refuse(command->build, OFFCUT_REASON_UNKNOWN_PLAN,
                               "the driver does not show its assembly source");
}

/* Unbundlers that follow each other run side by side, for a link may have thousands. */
bool offcut_link_plan(void *owner)
{
    struct offcut_clang_command *command = owner;
    struct offcut_build *build = command->build;
    size_t count = command->plan.count, bundler;
    struct link_step *steps = offcut_arena_new(&build->arena, count, sizeof *steps), *unreported = steps;
    size_t *twins = offcut_arena_new(&build->arena, count, sizeof *twins);
    if (!steps || !twins || !find_bundler(command, &bundler))
        return false;
    offcut_link_find_twins(command->plan.jobs, bundler < count ? bundler : 0, twins);
    struct offcut_job *previous = NULL;
    for (size_t i = 0; i < count; i++) {
        struct link_step *step = &steps[i];
        *step = (struct link_step){ command,
                                    &command->plan.jobs[i],
                                    i,
                                    unreported,
                                    .twin = twins[i] ? &steps[twins[i]] : NULL,
                                    .is_twin = step->is_twin,
                                    .is_bundler = i == bundler,
                                    .log.arena = &build->arena };
        if (command->recipe.places[i] != OFFCUT_PLACE_AFTER || (i < bundler && offcut_lto_is(step->argv)))
            continue;
        if (step->twin)
            step->twin->is_twin = true;
        bool unbundles = i < bundler && bundler < count && offcut_strv_has(step->argv, "-unbundle");
        if (!step->is_twin)
            step->job =
                offcut_job_add(&build->graph, "link step", 0, unbundles ? unbundle : run_in_turn, step);
        offcut_job_needs(step->job, previous);
        for (; !unbundles && unreported < step; unreported++)
            offcut_job_needs(step->job, unreported->job);
        previous = unbundles ? previous : step->job;
    }
    return true;
}
