/* The job is cut in two as -save-temps cuts it: the front end writes unoptimised bitcode, with the order of
 * its use lists, and "-x ir" compiles that. Whenever the back end has anything to say, the plan's own job
 * runs instead, for only that knows the source locations. Inline assembly records its offset in the source,
 * so there an edit that changes the file's length can miss.
 *
 * "-x ir" reads no language options. Of those that clang's BackendUtil.cpp uses, the ones about infinities,
 * NaNs and unsafe math are set again from each function's attributes. For fusion see host/fusion.h. The rest
 * (models of threads and exceptions, sanitizers, --hipstdpar) rule out the cut. OpenMP and -fno-builtin are
 * wholly in the bitcode. */
#include "driver/clang/host.h"

#include "driver/clang/compile.h"
#include "driver/clang/host/checksums.h"
#include "driver/clang/host/fusion.h"
#include "driver/heap.h"
#include "driver/host_options.h"

struct host_compile {
    struct offcut_step *step;
    const char *fat_binary, *bitcode, *object;
    struct offcut_checksums checksums;
    struct offcut_action back_end; /* its files are the object, and the values of the checksums in it */
};

/* CUDA fuses across statements by default, which "-x ir" would not know. */
static bool can_be_cut(const struct offcut_cc1 *cc1)
{
    return strcmp(cc1->action, "-emit-obj") == 0 && cc1->optimizes && !cc1->is_cuda && !cc1->whole &&
           !offcut_job_may_fuse(cc1) && !offcut_host_option_without(&cc1->back_end, OFFCUT_HOST_SEPARABLE);
}

static enum offcut_step_end run_front_end(const struct host_compile *self, bool whole)
{
    struct offcut_step *step = self->step;
    struct offcut_strv arguments = { .arena = &step->build->arena };
    offcut_cc1_embed(step->cc1, self->fat_binary, &arguments);
    if (whole)
        offcut_strv_add_each(&arguments, "-o", self->object, step->cc1->action, NULL);
    else
        offcut_strv_add_each(&arguments, "-o", self->bitcode, "-emit-llvm-bc", "-emit-llvm-uselists",
                             "-disable-llvm-passes", NULL);
    enum offcut_step_end end = offcut_compile_run(step, whole ? "host" : "host front end", &arguments);
    if (end == OFFCUT_STEP_PASSED)
        offcut_step_record_inputs(step);
    return end;
}

static bool compile_whole(const struct host_compile *self)
{
    struct offcut_step *step = self->step;
    enum offcut_step_end end = run_front_end(self, true);
    return (end != OFFCUT_STEP_PASSED ||
            offcut_build_read(step->build, self->object, &step->action.files[0])) &&
           offcut_step_settle(step, end);
}

static bool is_silent(const struct offcut_action *action)
{
    return !action->out.size && !action->log.size;
}

static bool prepare_entry(void *owner)
{
    struct host_compile *self = owner;
    self->back_end.cacheable &= is_silent(&self->back_end);
    offcut_buf_add_span(&self->back_end.files[1], offcut_buf_span(&self->checksums.values));
    return true;
}

static bool renew_checksums(void *owner)
{
    struct host_compile *self = owner;
    return offcut_checksums_replace(&self->back_end.files[0], offcut_buf_span(&self->back_end.files[1]),
                                    offcut_buf_span(&self->checksums.values));
}

static bool take_object(void *owner)
{
    const struct host_compile *self = owner;
    if (self->back_end.failure || !is_silent(&self->back_end))
        return compile_whole(self);
    self->step->build->tally.host_objects_cached += self->back_end.cached;
    self->step->action.files[0] = self->back_end.files[0];
    return offcut_step_settle(self->step, OFFCUT_STEP_PASSED);
}

/* A step that cannot be cached may hold assembly that includes a file, which its bitcode does not show. */
static bool add_back_end(struct host_compile *self)
{
    struct offcut_step *step = self->step;
    struct offcut_build *build = step->build;
    struct offcut_action *action = &self->back_end;
    struct offcut_strv argv = { .arena = &build->arena };
    struct offcut_buf bitcode = { .arena = &build->arena };
    if (!offcut_build_read(build, self->bitcode, &bitcode))
        return false;
    if (offcut_module_may_fuse(step->cc1, offcut_buf_span(&bitcode)))
        return compile_whole(self);
    self->checksums.values.arena = self->checksums.offsets.arena = &build->arena;
    if (step->cc1->writes_dwarf && !step->cc1->compresses_debug_info)
        offcut_checksums_take(&bitcode, &self->checksums);
    offcut_strv_extend(&argv, &step->cc1->back_end);
    offcut_strv_add_each(&argv, step->cc1->action, "-o", self->object, "-x", "ir", self->bitcode, NULL);
    offcut_action_open(action, build, "host back end", step->prefix,
                       step->action.cacheable ? 0 : OFFCUT_ACTION_UNCACHED);
    action->env = offcut_heap_env(OFFCUT_HEAP_GROWING);
    action->paths[0] = self->object;
    action->revise = prepare_entry;
    action->accept = renew_checksums;
    action->owner = self;
    offcut_action_command(action, &argv, 0);
    offcut_action_input(action, NULL, offcut_buf_span(&bitcode));
    offcut_action_input(action, NULL, offcut_buf_span(&self->checksums.offsets));
    offcut_buf_free(&bitcode);
    (void)offcut_job_then(&build->graph, offcut_action_add(action), "take object", take_object, self);
    return true;
}

static bool make_object(void *owner)
{
    struct host_compile *self = owner;
    if (!can_be_cut(self->step->cc1))
        return compile_whole(self);
    enum offcut_step_end end = run_front_end(self, false);
    /* The bitcode writer assembles file-scope assembly to list its symbols, without the job's options. */
    struct offcut_span log = offcut_buf_span(&self->step->action.log);
    if (end != OFFCUT_STEP_ABANDONED &&
        (offcut_span_find(log, "<inline asm>:") || offcut_span_find(log, "<unknown>:")))
        return compile_whole(self);
    return end == OFFCUT_STEP_PASSED ? add_back_end(self) : offcut_step_settle(self->step, end);
}

struct offcut_job *offcut_host_add(struct offcut_step *step, struct offcut_span fat_binary)
{
    struct offcut_build *build = step->build;
    struct host_compile *self = offcut_arena_new(&build->arena, 1, sizeof *self);
    if (!self)
        return NULL;
    self->step = step;
    self->fat_binary = offcut_build_text(build, "%s.hipfb", step->prefix);
    self->bitcode = offcut_build_text(build, "%s.bc", step->prefix);
    self->object = offcut_build_text(build, "%s.o", step->prefix);
    offcut_compile_describe(step, make_object, self);
    offcut_action_input(&step->action, self->fat_binary, fat_binary);
    offcut_action_setting(&step->action, "embeds", step->cc1->gpu_binary ? 1 + step->cc1->embeds_package : 0);
    return offcut_step_add(step);
}
