/* cicc needs the module ID, which cudafe++ writes at its very end. To run beside it, the first cicc makes an
 * ID of its own, as it does under -ptx; that is nearly always the same one, and otherwise the run is
 * repeated. */
#include "driver/nvcc/module.h"

#include "ptx/join.h"
#include "ptx/module.h"
#include "split/cuda/lowered.h"

#define FIRST_RELEASE_FOR_STUB_RUN OFFCUT_CUDA(12, 6)

enum { SMALLEST_FOR_STUB_RUN = 4000000 }; /* bytes; less text has a short host compile */

struct offcut_nvcc_part {
    struct offcut_nvcc_module *module; /* NULL if no kernel is in it */
    uint64_t cost;
    struct offcut_cicc run;
    const char *failure;
    bool done;
};

static struct offcut_span file_of(const struct offcut_cicc *run, size_t file)
{
    return offcut_buf_span(&run->action.files[file]);
}

static struct offcut_cicc run_of(const struct offcut_nvcc_module *self, enum offcut_cicc_role role,
                                 const struct offcut_nvcc_id *id)
{
    const struct offcut_reach *reach = self->reach;
    bool may_move =
        reach->roots && reach->roots->dirs.list.count && !reach->is_unknown && !reach->folded.list.count;
    return (struct offcut_cicc){ self->tools,
                                 self->unit,
                                 self->pair->job,
                                 self->pair->input,
                                 role,
                                 id,
                                 .roots = may_move ? reach->roots : NULL };
}

static bool then(struct offcut_nvcc_module *self, struct offcut_job *before, const char *label,
                 bool (*run)(void *module))
{
    return offcut_job_then(&self->tools->build->graph, before, label, run, self);
}

static bool check_options(const struct offcut_strv *argv, struct offcut_error *why)
{
    static const struct {
        const char *option, *why;
    } obstacles[] = {
        { "--debug_mode", "-G describes the module as a whole" },
        { "-g", "-G describes the module as a whole" },
        { "-lto", "its output is not PTX" },
        { "-olto", "its output is not PTX alone" },
        { "--emit-optix-ir", "its output is not PTX" },
    };
    for (size_t i = 0; i < OFFCUT_COUNT(obstacles); i++)
        if (offcut_strv_has(argv, obstacles[i].option))
            return offcut_fail(why, OFFCUT_EUNSUPPORTED, "%s", obstacles[i].why);
    return true;
}

static bool prepare_survey(struct offcut_nvcc_module *self, struct offcut_error *why)
{
    uint32_t parts = self->tools->build->settings->parts;
    if (parts == 1)
        return offcut_fail(why, OFFCUT_EUSAGE, "OFFCUT_PARTS is 1");
    if (!check_options(&self->pair->job->argv, why) ||
        !offcut_cuda_source_open(offcut_buf_span(self->text),
                                 self->tools->headers ? self->tools->headers : "", &self->source, why) ||
        !offcut_cuda_graph_open(&self->source, self->unit->relocatable, &self->graph, why) ||
        !(parts || offcut_cuda_graph_promises(&self->graph, why)))
        return false;
    offcut_cuda_write_survey(&self->source, &self->survey_text);
    return offcut_buf_ok(&self->survey_text, why);
}

/* The first one counts. */
static void guess_stub(struct offcut_nvcc_stub *stub, const struct offcut_cicc *run)
{
    if (stub && !atomic_exchange(&stub->has_guess, true)) {
        stub->guess = file_of(run, OFFCUT_CICC_STUB);
        offcut_event_signal(stub->guessed);
    }
}

static bool take_stub(void *owner)
{
    struct offcut_nvcc_module *self = owner;
    offcut_cicc_restore_id(&self->stub_run);
    if (!self->stub_run.action.failure)
        guess_stub(self->stub, &self->stub_run);
    return true;
}

/* The host compile needs the stub, which cicc gives only when it ends. A second run, of the front end alone,
 * has it in half the time. That is worth a token only if one is free right away. */
static bool run_for_stub(void *owner)
{
    struct offcut_nvcc_module *self = owner;
    return self->stub->has_guess ||
           then(self, offcut_cicc_add(&self->stub_run, offcut_buf_span(self->text)), "take stub", take_stub);
}

static void stop_splitting(struct offcut_nvcc_module *self, const char *why)
{
    self->splits = false;
    self->tools->build->whole = offcut_build_text(self->tools->build, "%s", why);
}

static struct offcut_job *add_first(struct offcut_nvcc_module *self, const struct offcut_nvcc_id *id);

static bool check_first(void *owner)
{
    struct offcut_nvcc_module *self = owner;
    if (!self->first.action.failure) {
        offcut_cicc_restore_id(&self->first);
        return true;
    }
    stop_splitting(self, self->first.action.failure);
    return add_first(self, self->first.id);
}

static struct offcut_job *add_first(struct offcut_nvcc_module *self, const struct offcut_nvcc_id *id)
{
    struct offcut_job_graph *graph = &self->tools->build->graph;
    self->first = run_of(self, self->splits ? OFFCUT_CICC_SURVEY : OFFCUT_CICC_WHOLE, id);
    struct offcut_job *job =
        offcut_cicc_add(&self->first, offcut_buf_span(self->splits ? &self->survey_text : self->text));
    if (!self->splits && self->stub && !self->stub_run.tools && self->text->size >= SMALLEST_FOR_STUB_RUN &&
        self->tools->plan.release >= FIRST_RELEASE_FOR_STUB_RUN &&
        !offcut_action_is_cached(&self->first.action)) {
        self->stub_run = run_of(self, OFFCUT_CICC_STUB_ONLY, id);
        (void)offcut_job_add_as(graph, OFFCUT_JOB_SPARE, "look up stub", 0, run_for_stub, self);
    }
    return offcut_job_then(graph, job, "take module", check_first, self);
}

static void count_part(struct offcut_nvcc_module *self, const struct offcut_cicc *run)
{
    self->part_count++;
    offcut_build_count_part(self->tools->build, run->action.cached);
}

static bool finish(void *owner)
{
    struct offcut_nvcc_module *self = owner;
    struct offcut_build *build = self->tools->build;
    struct offcut_nvcc_job *job = self->pair->job;
    if (self->splits) {
        offcut_buf_add_span(&job->out, offcut_buf_span(&self->first.action.out));
        offcut_cuda_restore_messages(offcut_buf_span(&self->first.action.log), &job->log);
    } else {
        offcut_nvcc_take_messages(job, &self->first.action);
        count_part(self, &self->first);
        self->output = file_of(&self->first, OFFCUT_CICC_OUTPUT);
    }
    if (self->splits || json_array_size(self->graph.accounts) == 1)
        offcut_build_note_bottleneck(build, offcut_nvcc_value(job, "-arch"), self->graph.accounts);
    if (self->stub)
        self->stub->final = file_of(&self->first, OFFCUT_CICC_STUB);
    guess_stub(self->stub, &self->first);
    const char *lto_output = offcut_nvcc_value(job, "-olto");
    return offcut_build_write(build, offcut_nvcc_value(job, "-o"), self->output) &&
           (!lto_output ||
            offcut_build_write(build, lto_output, file_of(&self->first, OFFCUT_CICC_LTO_OUTPUT)));
}

static bool compile_whole(struct offcut_nvcc_module *self, const char *why)
{
    stop_splitting(self, why);
    return then(self, add_first(self, self->id), "write module", finish);
}

/* The front end's warnings are the survey's to give. Any other would have a wrong line, or come twice. */
static bool check_messages(const struct offcut_action *run, struct offcut_error *why)
{
    for (struct offcut_span rest = offcut_buf_span(&run->log), line; offcut_span_line(&rest, &line);)
        if (line.size && !offcut_span_starts(line, " ") && !offcut_span_starts(line, "Remark: ") &&
            !offcut_span_find(line, "): warning #") && !offcut_span_find(line, "): remark #") &&
            !offcut_span_find(line, "): note #"))
            return offcut_fail(why, OFFCUT_EUNSUPPORTED, "a part has a message: %.*s", (int)line.size,
                               line.data);
    return run->out.size == 0 ||
           offcut_fail(why, OFFCUT_EUNSUPPORTED, "a part has a message: %s", run->out.data);
}

static bool check_part(void *owner)
{
    struct offcut_nvcc_part *part = owner;
    struct offcut_nvcc_module *self = part->module;
    const struct offcut_action *action = &part->run.action;
    struct offcut_error err;
    part->done = true;
    if ((part->failure = action->failure))
        return true;
    offcut_cicc_restore_id(&part->run);
    if (!check_messages(action, &err) ||
        !offcut_cuda_lowered_check(file_of(&self->first, OFFCUT_CICC_LOWERED),
                                   file_of(&part->run, OFFCUT_CICC_LOWERED), &err))
        part->failure = offcut_build_text(action->build, "%s", err.text);
    else if (!action->cached)
        offcut_bottleneck_measure(self->graph.accounts, (uint32_t)(part - self->parts), action->cpu_seconds);
    return true;
}

static bool write_part(void *owner)
{
    struct offcut_nvcc_part *part = owner;
    const struct offcut_nvcc_module *self = part->module;
    const struct offcut_strv *argv = &self->pair->job->argv;
    struct offcut_build *build = self->tools->build;
    struct offcut_cuda_style style = {
        .toolkit = self->tools->headers,
        .keeps_lines = offcut_strv_has(argv, "-generate-line-info"),
        .has_if_constexpr = offcut_strv_has(argv, "--c++17") || offcut_strv_has(argv, "--c++20"),
    };
    struct offcut_buf text = { .arena = &build->arena };
    struct offcut_error err;
    offcut_cuda_write_part(&self->source, self->instances, self->instance_count,
                           (uint32_t)(part - self->parts), style, &text);
    if (!offcut_buf_ok(&text, &err))
        return offcut_build_fail(build, &err);
    part->run = run_of(self, OFFCUT_CICC_PART, self->id);
    (void)offcut_job_then(&build->graph, offcut_cicc_add(&part->run, offcut_buf_span(&text)), "check part",
                          check_part, part);
    offcut_buf_free(&text);
    return true;
}

static bool join_parts(void *owner);

static bool add_parts(struct offcut_nvcc_module *self)
{
    struct offcut_job_graph *graph = &self->tools->build->graph;
    struct offcut_job *join = offcut_job_then(graph, NULL, "join", join_parts, self);
    for (struct offcut_nvcc_part *part = self->parts; part < self->parts + self->instance_count; part++)
        if (part->module && !part->done)
            offcut_job_needs(join, offcut_job_add(graph, "write part", part->cost, write_part, part));
    return true;
}

/* Each part takes in those that must be compiled with it. False if that changes nothing, or leaves one part.
 */
static bool regroup(struct offcut_nvcc_module *self, const uint32_t *numbers, const uint32_t *groups,
                    uint32_t count)
{
    uint32_t left = 0;
    for (uint32_t i = 0; i < count; i++)
        left += groups[i] == i;
    for (uint32_t i = 0; left > 1 && i < count; i++) {
        if (groups[i] == i)
            continue;
        struct offcut_nvcc_part *taken = &self->parts[numbers[i]], *taker = &self->parts[numbers[groups[i]]];
        taker->done = false;
        taker->cost += taken->cost;
        taken->module = NULL;
        offcut_bottleneck_merge(self->graph.accounts, numbers[groups[i]], numbers[i]);
        for (size_t k = 0; k < self->instance_count; k++)
            if (self->instances[k].part == numbers[i])
                self->instances[k].part = numbers[groups[i]];
    }
    return left > 1 && left < count;
}

static bool join_parts(void *owner)
{
    struct offcut_nvcc_module *self = owner;
    struct offcut_arena *arena = &self->tools->build->arena;
    struct offcut_ptx_input *inputs = offcut_arena_new(arena, self->instance_count, sizeof *inputs);
    uint32_t *numbers = offcut_arena_new(arena, 2 * self->instance_count, sizeof *numbers), count = 0;
    if (!inputs || !numbers)
        return false;
    for (uint32_t i = 0; i < self->instance_count; i++) {
        const struct offcut_nvcc_part *part = &self->parts[i];
        if (!part->module)
            continue;
        if (part->failure)
            return compile_whole(self, part->failure);
        numbers[count] = i;
        inputs[count++] = (struct offcut_ptx_input){ "a part", file_of(&part->run, OFFCUT_CICC_OUTPUT) };
    }
    const struct offcut_ptx_input outline = { "the survey", file_of(&self->first, OFFCUT_CICC_OUTPUT) };
    const struct offcut_ptx_join join = { .parts = inputs,
                                          .count = count,
                                          .outline = &outline,
                                          .absent = OFFCUT_CUDA_ABSENT,
                                          .optimises_shared = self->source.has_outer_shared,
                                          .groups = numbers + self->instance_count };
    struct offcut_buf joined = { .arena = arena };
    struct offcut_error why;
    if (!offcut_ptx_join(&join, &joined, &why))
        return why.code == OFFCUT_EUNSUPPORTED && regroup(self, numbers, join.groups, count)
                   ? add_parts(self)
                   : compile_whole(self, why.text);
    for (uint32_t i = 0; i < count; i++)
        count_part(self, &self->parts[numbers[i]].run);
    self->output = offcut_buf_span(&joined);
    return finish(self);
}

static bool read_survey(struct offcut_nvcc_module *self, struct offcut_error *why)
{
    struct offcut_ptx ptx;
    bool ok = offcut_ptx_index("the survey", file_of(&self->first, OFFCUT_CICC_OUTPUT), &ptx, why);
    if (ok) {
        self->instances =
            offcut_arena_new(&self->tools->build->arena, ptx.item_count, sizeof *self->instances);
        self->parts = offcut_arena_new(&self->tools->build->arena, ptx.item_count, sizeof *self->parts);
        ok = (self->instances && self->parts) || offcut_fail_memory(why);
    }
    for (uint32_t i = 0; ok && i < ptx.item_count; i++) {
        const struct offcut_ptx_item *item = &ptx.items[i];
        if (item->kind != OFFCUT_PTX_ENTRY || !item->defined)
            continue;
        struct offcut_cuda_instance *instance = &self->instances[self->instance_count++];
        instance->name = item->name;
        ok = offcut_cuda_read_instance(&self->source, item->body, instance) ||
             offcut_fail(why, OFFCUT_EUNSUPPORTED, "the body of the kernel %.*s was not located",
                         (int)item->name.size, item->name.data);
    }
    offcut_ptx_free(&ptx);
    return ok;
}

static bool make_parts(struct offcut_nvcc_module *self, struct offcut_error *why)
{
    uint32_t count = 0;
    if (!read_survey(self, why) ||
        !offcut_cuda_graph_group(&self->graph, self->instances, self->instance_count,
                                 self->tools->build->settings->parts, &count, why))
        return false;
    if (count < 2)
        return offcut_fail(why, OFFCUT_EUNSUPPORTED, "all of its kernels belong together");
    for (size_t i = 0; i < self->instance_count; i++) {
        struct offcut_nvcc_part *part = &self->parts[self->instances[i].part];
        part->module = self;
        part->cost += self->instances[i].cost;
    }
    return true;
}

static bool split(void *owner)
{
    struct offcut_nvcc_module *self = owner;
    struct offcut_error why;
    if (!self->splits)
        return finish(self);
    if (!make_parts(self, &why))
        return compile_whole(self, why.text);
    guess_stub(self->stub, &self->first);
    return add_parts(self);
}

static void close_module(void *owner)
{
    struct offcut_nvcc_module *self = owner;
    offcut_cuda_graph_close(&self->graph);
    offcut_cuda_source_close(&self->source);
}

bool offcut_nvcc_module_begin(void *owner)
{
    struct offcut_nvcc_module *self = owner;
    struct offcut_error why;
    self->survey_text.arena = &self->tools->build->arena;
    if (!offcut_arena_defer(self->survey_text.arena, close_module, self))
        return false;
    if (!(self->splits = prepare_survey(self, &why)))
        stop_splitting(self, why.text);
    bool guesses_id = offcut_nvcc_tools_take_seed(self->tools) && offcut_nvcc_writes_text(self->pair->job);
    return !(guesses_id || offcut_nvcc_makes_id(self->pair->job)) || add_first(self, NULL);
}

bool offcut_nvcc_module_complete(void *owner)
{
    struct offcut_nvcc_module *self = owner;
    if (self->first.tools && offcut_cicc_adopt_id(&self->first, self->id))
        return split(self);
    return then(self, add_first(self, self->id), "split", split);
}
