#include "driver/clang/step.h"

#include "cache/inputs/depfile.h"
#include "cache/inputs/own_headers.h"

#include <stdlib.h>

/* clang builds its heap a page at a time. With huge pages it takes a fraction of the faults, and about a
 * tenth less time. glibc asks for them from 2.35 on, where /sys is mounted; otherwise it ignores this. */
const struct offcut_strv *offcut_step_env(void)
{
    static char setting[] = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=33554432";
    static char *items[] = { setting, NULL };
    static const struct offcut_strv env = { .items = items, .count = 1 };
    return getenv("GLIBC_TUNABLES") ? NULL : &env;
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
    /* The files that they name are in the manifest. */
    offcut_action_discovers(action, &cc1->inputs, cc1->source);
    offcut_action_command(action, &cc1->front_end, OFFCUT_COMMAND_IMPLIED | OFFCUT_COMMAND_LITERAL);
    offcut_action_command(action, &cc1->back_end, OFFCUT_COMMAND_IMPLIED | OFFCUT_COMMAND_LITERAL);
    offcut_action_input(action, NULL, offcut_span_of(cc1->action));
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

static bool read_dependencies(struct offcut_step *self, const char *depfile)
{
    struct offcut_set *listed = &self->action.dependencies;
    if (!read_depfile(self, depfile, &self->files))
        return false;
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

enum offcut_step_end offcut_step_run(struct offcut_step *self, const char *label,
                                     const struct offcut_strv *arguments)
{
    struct offcut_build *build = self->build;
    struct offcut_action *action = &self->action;
    const char *depfile = offcut_build_text(build, "%s.d", self->prefix);
    struct offcut_strv argv = { .arena = &build->arena };
    offcut_strv_extend(&argv, &self->cc1->front_end);
    offcut_strv_extend(&argv, arguments);
    /* clang 19 and later ask only the host job for dependencies, and so miss headers of device code. */
    offcut_strv_add_each(&argv, "-dependency-file", depfile, "-MT", "step", "-sys-header-deps", NULL);
    offcut_action_clear(action);
    self->started = offcut_stamp_clock();
    struct offcut_command command = {
        .argv = &argv, .env = offcut_step_env(), .out = &action->out, .log = &action->log
    };
    struct offcut_exit result;
    if (!offcut_build_spawn(build, label, command, &result))
        return OFFCUT_STEP_ABANDONED;
    /* Only an error count shows that the source is at fault, not a crash or a full scratch folder. */
    struct offcut_span log = offcut_buf_span(&action->log);
    if (result.status == 1 && offcut_span_find(log, " generated when compiling for ") &&
        !offcut_span_find(log, build->scratch))
        return OFFCUT_STEP_REJECTED;
    bool ok = result.status == 0
                  ? read_dependencies(self, depfile)
                  : offcut_build_refuse(build, OFFCUT_REASON_JOB_FAILED, "%s failed with status %d: %s",
                                        label, result.status, log.data);
    return ok ? OFFCUT_STEP_PASSED : OFFCUT_STEP_ABANDONED;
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
            &self->action, &(struct offcut_reported){ .files = &self->files.list, .started = self->started });
}
