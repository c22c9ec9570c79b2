#include "driver/clang/device.h"

#include "driver/clang/compile.h"
#include "driver/clang/parts.h"
#include "driver/clang/warnings.h"
#include "exec/kernel_times.h"

/* Runs the plan's compile with that action, and `option` unless it is NULL. The output goes to `module`. */
static enum offcut_step_end run_front_end(struct offcut_device *self, const char *what, const char *action,
                                          const char *option)
{
    struct offcut_strv arguments = { .arena = &self->step.build->arena };
    offcut_strv_add_each(&arguments, "-o", self->module, action, option, NULL);
    return offcut_compile_run(&self->step, offcut_device_label(self, what), &arguments);
}

/* Once the front end has passed, later steps may have reported their errors, which would then be out of
 * order. */
static bool compile_whole(struct offcut_device *self, bool has_passed)
{
    struct offcut_step *step = &self->step;
    struct offcut_buf code = { .arena = &step->build->arena };
    step->build->whole = self->whole;
    enum offcut_step_end end = run_front_end(self, "whole module", step->cc1->action,
                                             self->recipe->keeps_use_lists ? "-emit-llvm-uselists" : NULL);
    if (end == OFFCUT_STEP_REJECTED && has_passed)
        return offcut_build_refuse(step->build, OFFCUT_REASON_PART_FAILED, "%s has errors",
                                   step->cc1->source);
    if (end == OFFCUT_STEP_PASSED) {
        step->action.parts = 1;
        offcut_build_count_part(step->build, false);
        offcut_step_record_inputs(step);
        if (!offcut_build_read(step->build, self->module,
                               self->recipe->link ? &code : &step->action.files[0]) ||
            (self->recipe->link && !self->unit->vendor->link_whole(self, offcut_buf_span(&code))))
            return false;
    }
    return offcut_step_settle(step, end);
}

static bool take_parts(struct offcut_device *self)
{
    struct offcut_step *step = &self->step;
    struct offcut_buf *log = &step->action.log;
    struct offcut_warnings warnings = { .seen.list.arena = log->arena };
    size_t from_front_end = log->size;
    offcut_warnings_note(&warnings, offcut_buf_span(log));
    for (uint32_t i = 0; i < self->part_count; i++) {
        const struct offcut_action *part = &self->parts[i].action;
        offcut_warnings_add_new(&warnings, offcut_buf_span(&part->out), log);
        offcut_warnings_add_new(&warnings, offcut_buf_span(&part->log), log);
        if (!part->cached) {
            offcut_bottleneck_measure(self->accounts, i, part->cpu_seconds);
            offcut_kernel_times_note_part(step->build, step->cc1->processor, self->shares, i,
                                          part->cpu_seconds);
        }
    }
    step->action.parts = self->part_count;
    offcut_build_note_bottleneck(step->build, step->cc1->processor, self->accounts);
    const char *source = offcut_warnings_find_promotion(offcut_span_of(offcut_buf_text(log) + from_front_end),
                                                        &step->files.list);
    return !source || offcut_device_forgo_parts(
                          self, OFFCUT_REASON_PART_FAILED,
                          offcut_build_text(step->build, "%s may make an error of a part's warning", source));
}

static bool link_parts(void *owner)
{
    struct offcut_device *self = owner;
    if (!self->whole && !offcut_parts_are_confirmed(self)) {
        self->ties_all_pointers = true;
        offcut_device_add_back_end(self);
        return true;
    }
    if (!self->whole && !take_parts(self))
        return false;
    if (!self->whole && !self->unit->vendor->link(self))
        return false;
    return !self->whole || compile_whole(self, true);
}

/* The split is a job of its own, so that a waiting front end gets this token first. */
void offcut_device_add_back_end(struct offcut_device *self)
{
    struct offcut_job_graph *graph = &self->step.build->graph;
    struct offcut_job *split =
        offcut_job_add(graph, "split", OFFCUT_PRIORITY_MODULE, offcut_parts_split, self);
    offcut_job_needs(offcut_job_add(graph, "join", OFFCUT_PRIORITY_MODULE, link_parts, self), split);
}

/* As far as the command tells; NULL if it may be split. */
static const char *why_whole(const struct offcut_device *self)
{
    const struct offcut_cc1 *cc1 = self->step.cc1;
    if (offcut_strv_has(&cc1->front_end, "-fgpu-rdc"))
        return cc1->is_cuda ? "relocatable CUDA code is not split"
                            : "relocatable device code is split when it is linked";
    if (!self->unit->mode->compiler_passes)
        return "the command makes no fat binary";
    return cc1->whole ? offcut_build_text(self->step.build, "device code is compiled with %s", cc1->whole)
                      : self->recipe->whole;
}

static bool make_code(void *owner)
{
    struct offcut_device *self = owner;
    self->whole = why_whole(self);
    if (self->recipe->link && self->unit->vendor->expect)
        self->unit->vendor->expect(self);
    if (self->whole)
        return compile_whole(self, false);
    enum offcut_step_end end = run_front_end(self, "front end", "-emit-llvm", "-disable-llvm-passes");
    if (end == OFFCUT_STEP_PASSED)
        offcut_device_add_back_end(self);
    return offcut_step_settle(&self->step, end);
}

void offcut_device_describe_link(struct offcut_device *self)
{
    struct offcut_action *action = &self->step.action;
    struct offcut_strv link =
        offcut_device_link_command(self, self->recipe->link, self->module, self->step.prefix);
    self->unit->vendor->describe(self);
    offcut_action_command(action, &link, OFFCUT_COMMAND_IMPLIED);
    offcut_action_setting(action, "parts", action->build->settings->parts);
    offcut_action_setting(action, "linker's passes", self->unit->mode->linker_passes);
    /* That option is not among the link's, but sways the parts. */
    offcut_action_setting(action, "partitions", self->recipe->lto.partitions);
}

bool offcut_device_compile(void *owner)
{
    struct offcut_device *self = owner;
    offcut_compile_describe(&self->step, make_code, self);
    if (self->recipe->link)
        offcut_device_describe_link(self);
    if (self->recipe->planned_link != self->recipe->link) {
        struct offcut_strv link =
            offcut_device_link_command(self, self->recipe->planned_link, self->module, self->step.prefix);
        offcut_action_command(&self->step.action, &link, OFFCUT_COMMAND_IMPLIED);
        offcut_action_setting(&self->step.action, "keeps use lists", self->recipe->keeps_use_lists);
    }
    (void)offcut_step_add(&self->step);
    return true;
}
