#include "driver/clang/link.h"

#include "base/file.h"
#include "cache/inputs/script.h"
#include "driver/clang/hip_runtime.h"
#include "driver/clang/link_files.h"
#include "driver/clang/linker_wrapper.h"
#include "driver/clang/plan/link_recipe.h"
#include "driver/clang/vendor.h"

#include <stdlib.h>
#include <unistd.h>

static bool names_runtime(const struct offcut_strv *job)
{
    for (size_t i = 1; i < job->count; i++)
        if (strstr(job->items[i], "amdhip64"))
            return true;
    return false;
}

/* The wrapper also links CUDA and OpenMP, and every HIP program, whether or not its code is relocatable. */
static bool may_link_hip(const struct offcut_link *link, const struct offcut_strv *job)
{
    if (!offcut_linker_wrapper_is(job))
        return false;
    if (offcut_plan_clang_release(link->recipe->plan) < OFFCUT_FIRST_WRAPPER &&
        !offcut_strv_has(link->args, "-fgpu-rdc"))
        return false;
    return link->recipe->unit_count ? !link->recipe->devices[0].compile->is_cuda
                                    : offcut_strv_has(link->args, "--hip-link") || names_runtime(job);
}

bool offcut_link_is_planned(const struct offcut_link *link)
{
    const struct offcut_plan *plan = link->recipe->plan;
    for (size_t i = 0; i < plan->count; i++)
        if (link->recipe->places[i] == OFFCUT_JOB_AFTER &&
            (offcut_lto_is(&plan->jobs[i]) || may_link_hip(link, &plan->jobs[i])))
            return true;
    return false;
}

/* A link's device code. */
struct device_link {
    const struct offcut_link *link;
    struct offcut_link_recipe recipe;
    struct offcut_toolchain toolchain;
    struct offcut_hip_runtime runtime;
    struct offcut_unit unit;
};

static bool add_clang_beside(const char *program, struct offcut_strv *out)
{
    struct offcut_strv chain = { 0 };
    struct offcut_buf path = { 0 };
    struct offcut_error ignored;
    char *real =
        offcut_script_follow(program, &chain, &ignored) ? realpath(chain.items[chain.count - 1], NULL) : NULL;
    if (real)
        offcut_buf_printf(&path, "%.*sclang", (int)(offcut_path_name(real) - real), real);
    if (offcut_file_is_regular(offcut_buf_text(&path)))
        offcut_strv_add(out, path.data);
    free(real);
    offcut_buf_free(&path);
    offcut_strv_free(&chain);
    return out->count > 0;
}

/* IR must be read by the release that wrote it, which is lld's. */
static bool find_clangs(const struct device_link *self)
{
    const struct offcut_unit_recipe *unit = &self->recipe.unit;
    for (size_t i = 0; i < unit->device_count; i++)
        if (!add_clang_beside(unit->devices[i].link->items[0], &self->recipe.tools[i].back_end) &&
            !add_clang_beside(unit->bundler->items[0], &self->recipe.tools[i].back_end))
            return offcut_launch_refuse(self->link->launch, OFFCUT_REASON_UNKNOWN_PLAN,
                                        "there is no clang beside the device linker");
    return true;
}

static void find_runtime(const struct offcut_recipe *recipe, struct offcut_hip_runtime *out)
{
    offcut_hip_runtime_of_link(&recipe->plan->jobs[recipe->plan->count - 1], out);
    if (!out->release && recipe->unit_count)
        offcut_hip_runtime_of_compile(recipe->devices[0].compile, out);
}

static void start_unit(void *owner)
{
    struct device_link *self = owner;
    struct offcut_launch *launch = self->link->launch;
    const struct offcut_recipe *whole = self->link->recipe;
    const struct offcut_device_recipe *first = &self->recipe.unit.devices[0];
    find_runtime(whole, &self->runtime);
    self->recipe.unit.runtime = &self->runtime;
    self->toolchain.vendor = &offcut_vendor_linked;
    self->toolchain.pads_entry_ids = offcut_plan_pads_entry_ids(whole->plan);
    self->unit = (struct offcut_unit){ .launch = launch,
                                       .recipe = &self->recipe.unit,
                                       .toolchain = &self->toolchain,
                                       .declines_compression = self->link->declines_compression,
                                       .first_step = whole->device_count + whole->unit_count };
    struct offcut_error err;
    if (!offcut_launch_identify(launch, first->compile->back_end.items[0], NULL, &self->toolchain.compiler,
                                &err) ||
        !offcut_launch_identify(launch, first->link->items[0], NULL, &self->toolchain.linker, &err) ||
        !offcut_unit_start(&self->unit, &err))
        (void)offcut_launch_give_up(launch, OFFCUT_REASON_SYSTEM, &err);
}

/* Does the work of the lld jobs among the first `count`, and of the bundler that follows. */
static bool link_devices(const struct offcut_link *link, const struct offcut_strv *jobs, size_t count)
{
    struct offcut_launch *launch = link->launch;
    struct device_link self = { .link = link };
    struct offcut_error err;
    enum offcut_reason reason;
    bool ok = (offcut_link_recipe_read(jobs, count, &self.recipe, &reason, &err) ||
               offcut_launch_give_up(launch, reason, &err)) &&
              find_clangs(&self) && offcut_pool_perform(launch->pool, start_unit, &self, true) &&
              self.unit.built;
    if (ok) {
        offcut_unit_report(&self.unit);
        ok = offcut_unit_publish(&self.unit, &err) ||
             offcut_launch_give_up(launch, OFFCUT_REASON_JOB_FAILED, &err);
    }
    offcut_unit_close(&self.unit);
    offcut_link_recipe_free(&self.recipe);
    offcut_strv_free(&self.runtime.folders);
    return ok;
}

/* One of the plan's jobs, as a task. */
struct job {
    struct offcut_task task;
    struct offcut_launch *launch;
    const struct offcut_strv *argv;
    size_t number;
    struct job *twin; /* of an unbundler: the next with the same work */
    bool is_twin;
    struct offcut_buf log;        /* of an unbundler */
    struct offcut_plan links;     /* of a wrapper */
    struct offcut_buf fat_binary; /* the path of the one that it gets */
};

static void run_as_planned(void *owner)
{
    const struct job *job = owner;
    (void)offcut_launch_planned_job(job->launch, job->argv, NULL);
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

static void unbundle(void *owner)
{
    struct job *first = owner;
    for (struct job *job = first; job; job = job->twin) {
        struct offcut_command command = { .argv = job->argv, .out = &job->log, .log = &job->log };
        if ((job == first || first->log.size || !copy_outputs(first->argv, job->argv)) &&
            !offcut_launch_job(first->launch, "unbundle", &command, OFFCUT_REASON_JOB_FAILED))
            return;
    }
}

static void join_twins(const struct offcut_plan *plan, struct job *jobs, size_t count)
{
    size_t *next = calloc(count + 1, sizeof *next);
    if (!next)
        return; /* Each then does its own work. */
    offcut_link_find_twins(plan->jobs, count, next);
    for (size_t i = 0; i < count; i++) {
        if (next[i]) {
            jobs[i].twin = &jobs[next[i]];
            jobs[next[i]].is_twin = true;
        }
    }
    free(next);
}

static void ask_wrapper(void *owner)
{
    struct job *job = owner;
    (void)offcut_linker_wrapper_ask(job->launch, job->argv, job->number, &job->links);
}

static void finish_wrapper(void *owner)
{
    const struct job *job = owner;
    (void)offcut_linker_wrapper_finish(job->launch, job->argv, job->number,
                                       offcut_buf_text(&job->fat_binary));
}

static void submit(struct offcut_launch *launch, struct job *job, void (*run)(void *owner))
{
    job->launch = launch;
    job->task = (struct offcut_task){ .run = run, .owner = job };
    offcut_pool_submit(launch->pool, &job->task);
}

static bool run_alone(struct offcut_launch *launch, struct job *job, void (*run)(void *owner))
{
    submit(launch, job, run);
    return offcut_pool_wait(launch->pool);
}

static bool run_wrapper(const struct offcut_link *link, struct job *job)
{
    const struct offcut_recipe *recipe = link->recipe;
    for (const struct offcut_unit_recipe *unit = recipe->units; unit < recipe->units + recipe->unit_count;
         unit++) {
        if (unit->kind == OFFCUT_UNIT_WRAPPED && offcut_strv_has(job->argv, unit->output)) {
            offcut_vendor_wrapped_fat_binary(unit, &job->fat_binary);
            return run_alone(link->launch, job, finish_wrapper);
        }
    }
    if (offcut_plan_clang_release(recipe->plan) < OFFCUT_FIRST_WRAPPER)
        return offcut_launch_refuse(link->launch, OFFCUT_REASON_NEW_DRIVER,
                                    "the linker wrapper is older than clang 21");
    if (!run_alone(link->launch, job, ask_wrapper))
        return false;
    if (job->links.count == 0 && recipe->unit_count && recipe->units[0].kind == OFFCUT_UNIT_RELOCATABLE)
        return offcut_launch_refuse(link->launch, OFFCUT_REASON_JOB_FAILED,
                                    "the linker wrapper links no device code");
    if (job->links.count == 0)
        return recipe->unit_count && run_alone(link->launch, job, run_as_planned);
    size_t bundler = job->links.count - 1;
    if (!link_devices(link, job->links.jobs, bundler))
        return false;
    offcut_buf_add_text(&job->fat_binary, offcut_recipe_output_of(&job->links.jobs[bundler]));
    return run_alone(link->launch, job, finish_wrapper);
}

static bool find_bundler(const struct offcut_link *link, size_t *out)
{
    enum offcut_reason reason;
    struct offcut_error err;
    if (!offcut_link_find_bundler(link->recipe, out, &reason, &err))
        return offcut_launch_give_up(link->launch, reason, &err);
    const char *script =
        *out < link->recipe->plan->count ? offcut_link_files_script(link->recipe->plan) : NULL;
    return !script || offcut_file_is_regular(script) ||
           offcut_launch_refuse(link->launch, OFFCUT_REASON_UNKNOWN_PLAN,
                                "the driver does not show its assembly source");
}

/* Unbundlers that follow each other run side by side, for a link may have thousands. */
static bool run_jobs(const struct offcut_link *link, struct job *jobs, size_t count, size_t bundler)
{
    struct offcut_launch *launch = link->launch;
    const struct offcut_plan *plan = link->recipe->plan;
    for (size_t i = 0, reported = 0; i < count; i++) {
        struct job *job = &jobs[i];
        if (link->recipe->places[i] != OFFCUT_JOB_AFTER || (i < bundler && offcut_lto_is(job->argv)))
            continue;
        if (i < bundler && bundler < count && offcut_strv_has(job->argv, "-unbundle")) {
            if (!job->is_twin)
                submit(launch, job, unbundle);
            continue;
        }
        if (!offcut_pool_wait(launch->pool))
            return false;
        for (; reported < i; reported++)
            offcut_buf_add_span(&launch->log, offcut_buf_span(&jobs[reported].log));
        if (!(i == bundler                    ? link_devices(link, plan->jobs, bundler)
              : may_link_hip(link, job->argv) ? run_wrapper(link, job)
                                              : run_alone(link->launch, job, run_as_planned)))
            return false;
    }
    return true;
}

bool offcut_link_run(const struct offcut_link *link)
{
    size_t count = link->recipe->plan->count, bundler;
    if (!find_bundler(link, &bundler))
        return false;
    struct job *jobs = calloc(count, sizeof *jobs);
    if (!jobs)
        return offcut_launch_refuse(link->launch, OFFCUT_REASON_SYSTEM, "out of memory");
    for (size_t i = 0; i < count; i++)
        jobs[i] = (struct job){ .argv = &link->recipe->plan->jobs[i], .number = i };
    join_twins(link->recipe->plan, jobs, bundler < count ? bundler : 0);
    bool ok = run_jobs(link, jobs, count, bundler);
    for (size_t i = 0; i < count; i++) {
        offcut_buf_free(&jobs[i].log);
        offcut_plan_free(&jobs[i].links);
        offcut_buf_free(&jobs[i].fat_binary);
    }
    free(jobs);
    return ok;
}
