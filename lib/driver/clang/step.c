#include "driver/clang/step.h"

#include "base/file.h"
#include "base/option.h"
#include "cache/inputs/depfile.h"
#include "cache/inputs/own_headers.h"
#include "driver/clang/preamble/preamble.h"
#include "driver/clang/unit_id.h"
#include "driver/heap.h"
#include "driver/portable_options.h"

#include <stdlib.h>

enum { FIRST_CLANG_TO_MAP_LAMBDAS = 19 }; /* as far as is known */

static struct offcut_effects effects_of(const struct offcut_step *self)
{
    const struct offcut_cc1 *cc1 = self->cc1;
    struct offcut_strv words = { .arena = &self->build->arena };
    for (size_t i = 0; i < cc1->front_end.count; i++)
        if (!offcut_option_is(cc1->front_end.items[i], OFFCUT_NAMES("-fcrash-diagnostics-dir=")) &&
            !(self->is_linked &&
              offcut_option_is(cc1->front_end.items[i], OFFCUT_NAMES("-flto", "-emit-llvm-uselists"))))
            offcut_strv_add(&words, cc1->front_end.items[i]);
    struct offcut_effects effects = { 0 };
    offcut_effects_take_command(&effects, &words);
    if (!self->is_linked && strcmp(cc1->action, "-emit-obj") != 0)
        offcut_effects_add(&effects, OFFCUT_RECORDS_PATHS | OFFCUT_RECORDS_COMMENTS, cc1->action);
    /* For remarks, IR keeps the source locations. */
    if (effects.all & OFFCUT_RECORDS_PATHS && offcut_option_find(&words, OFFCUT_NAMES("-R")))
        effects.all |= OFFCUT_RECORDS_POSITIONS | OFFCUT_RECORDS_FOLDER;
    /* With no CUID, the names in relocatable code have the inode of the source. */
    if (offcut_strv_has(&words, "-fgpu-rdc") && !offcut_option_find(&words, OFFCUT_NAMES(OFFCUT_CUID_OPTION)))
        effects.all |= OFFCUT_RECORDS_FOLDER;
    return effects;
}

/* The driver passes these whether or not anything will record them. */
static bool is_idle(const char *word, unsigned effects)
{
    return effects != OFFCUT_RECORDS_ANYTHING &&
           (offcut_option_is(word, OFFCUT_NAMES("-fcoverage-compilation-dir=", "-object-file-name=",
                                                "-fcrash-diagnostics-dir=")) ||
            (offcut_starts(word, "-fdebug-compilation-dir=") && !(effects & OFFCUT_RECORDS_DEBUG_INFO)));
}

static void describe_front_end(struct offcut_step *self)
{
    const struct offcut_cc1 *cc1 = self->cc1;
    struct offcut_arena *arena = &self->build->arena;
    const struct offcut_effects of_options = effects_of(self);
    unsigned effects = of_options.all;
    struct offcut_portability portability = offcut_portability_with(arena, &of_options, cc1->source);
    struct offcut_strv keyed = { .arena = arena }, preprocessor = keyed;
    self->front_end = keyed;
    for (size_t i = 0; i < cc1->front_end.count; i++) {
        const char *word = cc1->front_end.items[i];
        if (offcut_starts(word, OFFCUT_CUID_OPTION) && !(effects & OFFCUT_RECORDS_PATHS)) {
            self->cuid = word + strlen(OFFCUT_CUID_OPTION);
            word = OFFCUT_CUID_OPTION OFFCUT_BLANK_CUID;
        }
        offcut_strv_add(&self->front_end, word);
        if (!is_idle(word, effects))
            offcut_strv_add(&keyed, word);
    }
    if (!(effects & OFFCUT_RECORDS_PATHS))
        offcut_roots_take_command(&portability.roots, &keyed);
    portability.names_lambdas_by_position = true;
    portability.maps_miss_lambdas = self->clang_release < FIRST_CLANG_TO_MAP_LAMBDAS;
    offcut_action_discovers(&self->action, cc1->is_device ? cc1->processor : "the host", &cc1->inputs,
                            cc1->source, &portability);
    /* The files that it names are in the manifest. */
    offcut_action_command(&self->action, &keyed, OFFCUT_COMMAND_IMPLIED | OFFCUT_COMMAND_LITERAL);
    offcut_strv_extend(&preprocessor, &self->front_end);
    offcut_strv_add(&preprocessor, "-E");
    offcut_action_preprocessor(&self->action, &preprocessor);
}

void offcut_step_describe(struct offcut_step *self, bool (*make)(void *owner), void *owner)
{
    struct offcut_action *action = &self->action;
    const struct offcut_cc1 *cc1 = self->cc1;
    offcut_action_open(action, self->build, "start step", self->prefix, OFFCUT_ACTION_IS_STEP);
    action->make = make;
    action->owner = owner;
    if (cc1->uncacheable)
        offcut_action_forgo_cache(
            action, offcut_build_text(self->build, "the effect of %s on header search is not tracked",
                                      cc1->uncacheable));
    describe_front_end(self);
    offcut_action_command(action, &cc1->back_end, OFFCUT_COMMAND_IMPLIED | OFFCUT_COMMAND_LITERAL);
    offcut_action_input(action, NULL, offcut_span_of(cc1->action));
    offcut_action_setting(action, "preambles", self->build->settings->preambles);
    offcut_action_setting(action, "omits system headers", self->omits_system_headers);
}

struct offcut_job *offcut_step_add(struct offcut_step *self)
{
    struct offcut_job *job = offcut_action_add(&self->action);
    if (self->action.cached)
        offcut_event_signal(self->parsed);
    return job;
}

static bool read_depfile(const struct offcut_step *self, const char *path, struct offcut_set *out)
{
    struct offcut_buf text = { .arena = &self->build->arena };
    *out = (struct offcut_set){ .list.arena = &self->build->arena };
    bool ok = offcut_build_read(self->build, path, &text);
    offcut_depfile_parse(offcut_buf_span(&text), out);
    self->build->arena.failed |= out->list.failed;
    return ok;
}

static bool list_dependencies(struct offcut_step *self, const char *depfile)
{
    struct offcut_set *listed = &self->action.dependencies;
    if (!self->omits_system_headers) {
        offcut_set_extend(listed, &self->files.list);
        return true;
    }
    if (offcut_own_headers(&self->build->files, &self->cc1->inputs, &self->files.list, listed))
        return true;
    struct offcut_strv argv = { .arena = &self->build->arena };
    offcut_strv_extend(&argv, &self->cc1->front_end);
    offcut_strv_add_each(&argv, "-Eonly", "-w", "-dependency-file", depfile, "-MT", "step", NULL);
    return offcut_build_check_call(self->build, "list own headers", (struct offcut_command){ .argv = &argv },
                                   OFFCUT_REASON_JOB_FAILED) &&
           read_depfile(self, depfile, listed);
}

/* Unoptimised IR has every string whole. Its first two lines name the source, and reach no code. */
static bool search_module(struct offcut_step *self, const struct offcut_strv *arguments)
{
    const struct offcut_strv *roots = &self->action.portability.roots.dirs.list;
    size_t output = offcut_option_place(arguments, "-o", "-o");
    if (!self->action.cacheable || !output || !offcut_strv_has(arguments, "-emit-llvm") ||
        !offcut_strv_has(arguments, "-disable-llvm-passes"))
        return false;
    struct offcut_view view;
    struct offcut_error ignored;
    bool seen = offcut_view_open(arguments->items[output], &view, &ignored);
    struct offcut_span rest = view.bytes, line;
    while (offcut_span_starts(rest, "; ModuleID") || offcut_span_starts(rest, "source_filename"))
        (void)offcut_span_line(&rest, &line);
    offcut_action_search_for_paths(&self->action, rest);
    offcut_view_close(&view);
    for (size_t i = 0; i < roots->count; i++)
        for (const char *c = roots->items[i]; *c; c++)
            seen &= *c >= ' ' && *c <= '~'; /* Others are escaped there. */
    return seen;
}

static enum offcut_step_end run_real(struct offcut_step *self, struct offcut_front_end *front_end,
                                     const char *depfile)
{
    struct offcut_build *build = self->build;
    struct offcut_action *action = &self->action;
    struct offcut_strv argv = { .arena = &build->arena };
    offcut_strv_extend(&argv, front_end->words);
    offcut_strv_extend(&argv, front_end->arguments);
    /* clang 19 and later ask only the host job for dependencies, and so miss headers of device code. */
    offcut_strv_add_each(&argv, "-dependency-file", depfile, "-MT", "step", "-sys-header-deps", NULL);
    offcut_preamble_watch(front_end, &argv);
    struct offcut_command command = {
        .argv = &argv, .env = front_end->env, .out = &action->out, .log = &action->log
    };
    struct offcut_exit result;
    if (!offcut_build_spawn(build, front_end->label, command, &result))
        return OFFCUT_STEP_ABANDONED;
    offcut_preamble_learn(front_end, &action->out, result.status == 0);
    /* Only an error count shows that the source is at fault, not a crash or a full scratch folder. */
    struct offcut_span log = offcut_buf_span(&action->log);
    if (result.status == 1 && offcut_span_find(log, " generated when compiling for ") &&
        !offcut_span_find(log, build->scratch))
        return OFFCUT_STEP_REJECTED;
    bool ok = result.status == 0
                  ? read_depfile(self, depfile, &self->files)
                  : offcut_build_refuse(build, OFFCUT_REASON_JOB_FAILED, "%s failed with status %d: %s",
                                        front_end->label, result.status, log.data);
    return ok ? OFFCUT_STEP_PASSED : OFFCUT_STEP_ABANDONED;
}

enum offcut_step_end offcut_step_run(struct offcut_step *self, const char *label,
                                     const struct offcut_strv *arguments)
{
    const char *depfile = offcut_build_text(self->build, "%s.d", self->prefix);
    struct offcut_front_end front_end = { self->build,
                                          self->cc1,
                                          self->front_end.count ? &self->front_end : &self->cc1->front_end,
                                          arguments,
                                          offcut_heap_env(OFFCUT_HEAP_GROWING),
                                          label,
                                          self->prefix,
                                          .clang_release = self->clang_release };
    struct offcut_front_end_run run = { .passed = false };
    offcut_action_clear(&self->action);
    self->started = offcut_stamp_clock();
    if (self->action.cacheable && self->action.search)
        run = offcut_preamble_use(&front_end);
    if (run.passed) {
        self->files = run.files;
        offcut_buf_add_span(&self->action.log, offcut_buf_span(&run.log));
    }
    enum offcut_step_end end = run.passed ? OFFCUT_STEP_PASSED : run_real(self, &front_end, depfile);
    if (end != OFFCUT_STEP_PASSED)
        return end;
    self->strings_were_seen = search_module(self, arguments);
    return list_dependencies(self, depfile) ? end : OFFCUT_STEP_ABANDONED;
}

static bool end_with_errors(void *owner)
{
    struct offcut_step *self = owner;
    self->rejected = true;
    return offcut_build_end(self->build, OFFCUT_SOURCE_ERRORS);
}

/* The stock compiler stops at the first front end with errors, so later ones need not finish, and earlier
 * ones must: their warnings come first. With several sources, which jobs still run is the driver's affair. */
bool offcut_step_settle(struct offcut_step *self, enum offcut_step_end end)
{
    if (end == OFFCUT_STEP_PASSED)
        offcut_event_signal(self->parsed);
    if (end != OFFCUT_STEP_REJECTED)
        return end == OFFCUT_STEP_PASSED;
    if (!self->is_of_only_source)
        return offcut_build_refuse(self->build, OFFCUT_REASON_JOB_FAILED, "%s has errors", self->cc1->source);
    struct offcut_job *job =
        offcut_job_add(&self->build->graph, "report errors", OFFCUT_PRIORITY_LIGHT, end_with_errors, self);
    for (const struct offcut_step *step = self->earlier; step; step = step->earlier)
        offcut_job_needs(job, step->parsed);
    return true;
}

void offcut_step_record_inputs(struct offcut_step *self)
{
    if (self->action.search)
        offcut_action_record_inputs(
            &self->action, &(struct offcut_reported){ .files = &self->files.list,
                                                      .started = self->started,
                                                      .strings_were_seen = self->strings_were_seen });
}

bool offcut_step_fill_id(struct offcut_step *self)
{
    struct offcut_error err;
    return !self->cuid || offcut_unit_id_fill(&self->action.files[0], self->cuid, &err) ||
           offcut_build_give_up(self->build, OFFCUT_REASON_UNKNOWN_PLAN, &err);
}
