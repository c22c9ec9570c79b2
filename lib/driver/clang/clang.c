#include "driver/clang/clang.h"

#include "base/file.h"
#include "cache/inputs/script.h"
#include "driver/clang/link.h"
#include "driver/clang/link_files.h"
#include "driver/clang/new_driver.h"
#include "driver/clang/vendor.h"
#include "driver/dry_run.h"
#include "driver/shim.h"
#include "driver/toolkit.h"
#include "driver/wrapper.h"

#include <stdlib.h>
#include <unistd.h>

#define OVERRIDE "CCC_OVERRIDE_OPTIONS"

struct build {
    struct offcut_launch *launch;
    const struct offcut_strv *command, *args;
    struct offcut_dry_run question;
    struct offcut_plan plan;
    struct offcut_recipe recipe;
    struct offcut_toolchain toolchain;
    struct offcut_unit *units;
    struct offcut_link link;
    enum offcut_job_place phase;
    bool ok;
};

bool offcut_clang_is_named(const char *name)
{
    return strstr(name, "clang") || strstr(name, "hipcc");
}

/* The arguments tell for site wrappers such as CC and mpicxx, and for links such as c++. */
bool offcut_clang_matches(const char *program, const struct offcut_strv *args)
{
    return offcut_clang_is_named(offcut_path_name(program)) ||
           offcut_driver_hint_of(args) == OFFCUT_HINT_CLANG;
}

/* How many arguments, of `arg` and the one after it, ask the compiler itself for parallelism. */
static size_t job_option_size(const char *arg, const char *next)
{
    static const char *const names[] = { "--offload-jobs", "-parallel-jobs", "--threads" };
    for (size_t i = 0; i < OFFCUT_COUNT(names); i++) {
        if (!offcut_starts(arg, names[i]))
            continue;
        char after = arg[strlen(names[i])];
        if (after == '=')
            return 1;
        if (after == '\0' && *next >= '0' && *next <= '9')
            return 2;
    }
    return 0;
}

/* Job counts are left out, for the driver hashes every argument into the unit's ID. */
static void make_query(const struct build *build, struct offcut_strv *query)
{
    struct offcut_strv command = { 0 };
    offcut_strv_add(&command, build->command->items[0]);
    for (size_t i = 0; i < build->args->count;) {
        bool passed_on = i > 0 && offcut_starts(build->args->items[i - 1], "-X");
        const char *next = i + 1 < build->args->count ? build->args->items[i + 1] : "";
        size_t skipped = passed_on ? 0 : job_option_size(build->args->items[i], next);
        if (!skipped)
            offcut_strv_add(&command, build->args->items[i]);
        i += skipped ? skipped : 1;
    }
    offcut_plan_query(command.failed || command.count > build->args->count ? build->command : &command,
                      query);
    offcut_strv_free(&command);
}

/* After an option such as -Xcuda-ptxas, the word is for another program. */
static bool is_verbose(const struct offcut_strv *args)
{
    for (size_t i = 0; i < args->count; i++)
        if (strcmp(args->items[i], "-v") == 0 && (i == 0 || !offcut_starts(args->items[i - 1], "-X")))
            return true;
    return false;
}

/* False also if the command is not ours to build: the launch then passes it through. */
static bool ask_for_plan(struct build *build)
{
    struct offcut_launch *launch = build->launch;
    struct offcut_dry_run *question = &build->question;
    *question = (struct offcut_dry_run){ .args = build->args, .mark = "Target: ", .complaint = "error: " };
    make_query(build, &question->argv);
    /* Even a dry run leaves temporary files and folders behind. */
    offcut_strv_printf(&question->env, "TMPDIR=%s", launch->scratch.data);
    offcut_link_files_prepare(launch, build->args, &question->argv, &question->env);
    struct offcut_error err;
    bool ok = offcut_dry_run_ask(launch, question) &&
              (offcut_plan_parse(offcut_buf_span(&question->answer), &build->plan, &err) ||
               offcut_launch_give_up(launch, OFFCUT_REASON_UNKNOWN_PLAN, &err));
    if (ok && !offcut_link_files_restore_files(&build->plan, &err))
        ok = offcut_launch_give_up(launch, OFFCUT_REASON_SYSTEM, &err);
    /* With -v the point is what the compiler says about itself; CMake's probes parse that. */
    for (size_t i = 0; ok && i < build->plan.count; i++)
        ok = !(offcut_cc1_is(&build->plan.jobs[i]) && offcut_strv_has(&build->plan.jobs[i], "-v"));
    return ok && !build->plan.has_errors && !is_verbose(build->args);
}

/* These the driver carries out itself, and not in a dry run. */
static const char *driver_output(const struct offcut_strv *args)
{
    static const char *const options[] = { "-MJ", "-gen-cdb-fragment-path", "-fproc-stat-report", "-time",
                                           "-gen-reproducer" };
    for (size_t i = 0; i < args->count; i++)
        for (size_t o = 0; o < OFFCUT_COUNT(options); o++)
            if (offcut_starts(args->items[i], options[o]))
                return args->items[i];
    return NULL;
}

static bool check_options(struct offcut_launch *launch, const struct offcut_strv *args)
{
    const char *option = driver_output(args);
    return !option ||
           offcut_launch_refuse(launch, OFFCUT_REASON_EXTRA_OUTPUT, "the compiler is given %s", option);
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

/* The driver starts nothing in a dry run. So while the wrapper gets the same question, a variable has the
 * driver blank every argument and link instead. */
static void summon_witness(const struct offcut_dry_run *asked, const char *witness,
                           struct offcut_dry_run *out)
{
    offcut_strv_extend(&out->argv, &asked->argv);
    offcut_strv_printf(&out->env,
                       OVERRIDE "=# s/.*/-Qunused-arguments/ +-Wl,--version +--ld-path=%s +-o +%s.out",
                       witness, witness);
}

static bool look_behind_wrapper(struct build *build)
{
    struct offcut_launch *launch = build->launch;
    const char *command = build->command->items[0];
    if (is_hipcc(command) ||
        (build->recipe.unit_count &&
         offcut_wrapper_is_absent(command, build->recipe.devices[0].compile->front_end.items[0])))
        return true;
    struct offcut_strv args = { 0 };
    bool ok =
        offcut_wrapper_probe(launch, &build->question, summon_witness, &args) && check_options(launch, &args);
    const char *edits = offcut_env_get(&launch->env, OVERRIDE);
    offcut_strv_free(&args);
    return ok && (!edits || !strstr(edits, OFFCUT_SHIM_PROBE) ||
                  offcut_launch_refuse(launch, OFFCUT_REASON_UNKNOWN_PLAN, "%s changes " OVERRIDE, command));
}

static const struct offcut_vendor *vendor_for(const struct offcut_unit_recipe *unit)
{
    static const struct offcut_vendor *const for_hip[] = { [OFFCUT_UNIT_PLAIN] = &offcut_vendor_amd,
                                                           [OFFCUT_UNIT_BITCODE] = &offcut_vendor_bitcode,
                                                           [OFFCUT_UNIT_WRAPPED] = &offcut_vendor_wrapped,
                                                           [OFFCUT_UNIT_RELOCATABLE] =
                                                               &offcut_vendor_relocatable,
                                                           [OFFCUT_UNIT_LINKED] = &offcut_vendor_linked };
    return unit->devices[0].compile->is_cuda ? &offcut_vendor_nvidia : for_hip[unit->kind];
}

static bool identify_toolchain(struct build *build)
{
    struct offcut_launch *launch = build->launch;
    struct offcut_toolchain *toolchain = &build->toolchain;
    const struct offcut_device_recipe *first = &build->recipe.devices[0];
    toolchain->vendor = vendor_for(&build->recipe.units[0]);
    toolchain->pads_entry_ids = offcut_plan_pads_entry_ids(&build->plan);
    toolchain->links_to_start = (unsigned)build->recipe.device_count;
    if (first->compile->is_cuda) {
        toolchain->cuda_release = offcut_toolkit_release(launch, first->link->items[0]);
        if (!offcut_toolkit_check(launch, toolchain->cuda_release))
            return false;
    }
    double start = offcut_now();
    struct offcut_error err;
    bool ok = offcut_launch_identify(launch, first->compile->front_end.items[0], NULL, &toolchain->compiler,
                                     &err) &&
              (!first->link ||
               offcut_launch_identify(launch, first->link->items[0], NULL, &toolchain->linker, &err));
    offcut_pool_note(launch->pool, "identify toolchain", start);
    return ok || offcut_launch_give_up(launch, OFFCUT_REASON_SYSTEM, &err);
}

static bool read_recipe(struct build *build)
{
    struct offcut_launch *launch = build->launch;
    enum offcut_reason reason;
    struct offcut_error err;
    if (!offcut_recipe_read(&build->plan, &build->recipe, &reason, &err))
        return offcut_launch_give_up(launch, reason, &err);
    if (build->recipe.unit_count == 0 && !offcut_link_is_planned(&build->link))
        return false;
    const char *output = offcut_recipe_output_of(&build->plan.jobs[build->plan.count - 1]);
    pthread_mutex_lock(&launch->lock);
    if (build->recipe.unit_count)
        offcut_buf_add_text(&launch->source, build->recipe.devices[0].compile->source);
    offcut_buf_add_text(&launch->output,
                        *output || !build->recipe.unit_count ? output : build->recipe.units[0].output);
    pthread_mutex_unlock(&launch->lock);
    return check_options(launch, build->args) && look_behind_wrapper(build) &&
           (build->recipe.unit_count == 0 || identify_toolchain(build));
}

static void prepare(void *owner)
{
    struct build *build = owner;
    build->ok =
        ask_for_plan(build) && offcut_new_driver_expand(build->launch, &build->plan) && read_recipe(build);
}

static void run_other_jobs(void *owner)
{
    struct build *build = owner;
    for (size_t i = 0; build->ok && i < build->plan.count; i++)
        if (build->recipe.places[i] == build->phase)
            build->ok = offcut_launch_planned_job(build->launch, &build->plan.jobs[i], NULL);
}

static bool run_task(struct build *build, void (*run)(void *owner), bool light)
{
    return offcut_pool_perform(build->launch->pool, run, build, light) && build->ok;
}

static bool has_jobs(const struct build *build, enum offcut_job_place place)
{
    for (size_t i = 0; i < build->plan.count; i++)
        if (build->recipe.places[i] == place)
            return true;
    return false;
}

static bool run_phase(struct build *build, enum offcut_job_place phase)
{
    build->phase = phase;
    return !has_jobs(build, phase) || run_task(build, run_other_jobs, false);
}

static bool declines_compression(const struct offcut_strv *args)
{
    const char *appended = getenv("HIPCC_COMPILE_FLAGS_APPEND");
    return offcut_strv_has(args, "--no-offload-compress") ||
           (appended && strstr(appended, "--no-offload-compress"));
}

static bool start_units(struct build *build)
{
    struct offcut_launch *launch = build->launch;
    struct offcut_error err;
    build->units = calloc(build->recipe.unit_count + 1, sizeof *build->units);
    bool ok = build->units || offcut_fail_memory(&err);
    for (size_t i = 0, steps = 0; ok && i < build->recipe.unit_count; i++) {
        const struct offcut_unit_recipe *recipe = &build->recipe.units[i];
        build->units[i] = (struct offcut_unit){
            .launch = launch,
            .recipe = recipe,
            .toolchain = &build->toolchain,
            .declines_compression = build->link.declines_compression,
            .first_step = steps,
        };
        steps += recipe->device_count + 1;
        ok = offcut_unit_start(&build->units[i], &err);
    }
    return ok || offcut_launch_give_up(launch, OFFCUT_REASON_SYSTEM, &err);
}

/* With one source file, its messages are all that the stock compiler would print before it stops. With more,
 * which jobs still run is the driver's affair. */
static void report_errors(struct build *build, const struct offcut_unit *unit)
{
    struct offcut_launch *launch = build->launch;
    size_t compiles = 0;
    for (size_t i = 0; i < build->plan.count; i++)
        compiles += offcut_cc1_is(&build->plan.jobs[i]);
    if (compiles > unit->recipe->device_count + (unit->recipe->host != NULL)) {
        launch->verdict = OFFCUT_FALL_BACK;
        launch->reason = OFFCUT_REASON_JOB_FAILED;
        offcut_error_set(&launch->detail, OFFCUT_ETOOL, "%s has errors",
                         unit->recipe->devices[0].compile->source);
        return;
    }
    offcut_unit_report(unit);
    if (unit->recipe->host && unit->states[unit->recipe->device_count] == OFFCUT_FRONT_END_REJECTED &&
        offcut_file_is_regular(unit->recipe->output))
        (void)unlink(unit->recipe->output); /* as the driver does when the job that writes it fails */
    launch->verdict = OFFCUT_FINISHED;
    launch->status = 1;
}

static void build_units(struct build *build)
{
    struct offcut_launch *launch = build->launch;
    offcut_buf_add_span(&launch->log, offcut_buf_span(&build->plan.messages));
    if (!run_phase(build, OFFCUT_JOB_BEFORE) || !start_units(build))
        return;
    bool complete = offcut_pool_wait(launch->pool);
    for (size_t i = 0; launch->verdict == OFFCUT_PASS_THROUGH && i < build->recipe.unit_count; i++)
        if (build->units[i].rejected)
            report_errors(build, &build->units[i]);
    for (size_t i = 0; complete && i < build->recipe.unit_count; i++) {
        struct offcut_error err;
        offcut_unit_report(&build->units[i]);
        /* An output that cannot be written is for the compiler to report, in its own words. */
        complete = offcut_unit_publish(&build->units[i], &err) ||
                   offcut_launch_give_up(launch, OFFCUT_REASON_JOB_FAILED, &err);
    }
    if (complete && (offcut_link_is_planned(&build->link) ? offcut_link_run(&build->link)
                                                          : run_phase(build, OFFCUT_JOB_AFTER)))
        launch->verdict = OFFCUT_FINISHED;
}

void offcut_clang_run(struct offcut_launch *launch, const struct offcut_strv *command,
                      const struct offcut_strv *args)
{
    struct build build = { .launch = launch, .command = command, .args = args };
    build.link = (struct offcut_link){ launch, &build.recipe, args, declines_compression(args) };
    if (!offcut_strv_has(args, "-###") && run_task(&build, prepare, true))
        build_units(&build);
    for (size_t i = 0; build.units && i < build.recipe.unit_count; i++)
        offcut_unit_close(&build.units[i]);
    free(build.units);
    offcut_link_files_remove_files(launch);
    offcut_recipe_free(&build.recipe);
    offcut_plan_free(&build.plan);
    offcut_dry_run_free(&build.question);
}
