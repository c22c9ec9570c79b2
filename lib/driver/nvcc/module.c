/* cicc needs the module ID, which cudafe++ writes at its very end. To run beside it, the first cicc makes an
 * ID of its own, as it does under -ptx; that is nearly always the same one, and otherwise the run is
 * repeated. */
#include "driver/nvcc/module.h"

#include "driver/toolkit.h"
#include "ptx/join.h"
#include "ptx/module.h"
#include "split/cuda/lowered.h"

#include <stdlib.h>

#define FIRST_RELEASE_TO_SCOUT OFFCUT_CUDA(12, 6)

enum {
    SMALLEST_SCOUTED = 4000000, /* bytes; less text has a short host compile */
    SCOUT_PATIENCE_SECONDS = 1,
};

struct offcut_nvcc_part {
    struct offcut_nvcc_module *module;
    struct offcut_task task, after_trip;
    struct offcut_cicc run;
    struct offcut_error failure; /* empty text if there was none */
    bool done, cached;
};

static struct offcut_launch *launch_of(const struct offcut_nvcc_module *self)
{
    return self->tools->launch;
}

static struct offcut_span file_of(const struct offcut_cicc *run, size_t file)
{
    return offcut_buf_span(&run->memo.files[file]);
}

static struct offcut_cicc run_of(const struct offcut_nvcc_module *self, enum offcut_cicc_role role,
                                 struct offcut_span text)
{
    return (struct offcut_cicc){
        .tools = self->tools, .unit = self->unit, .pair = self->pair, .role = role, .text = text
    };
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
    uint32_t parts = launch_of(self)->settings->parts;
    if (parts == 1)
        return offcut_fail(why, OFFCUT_EUSAGE, "OFFCUT_PARTS is 1");
    if (!check_options(&self->pair->job->argv, why) ||
        !offcut_cuda_source_open(offcut_buf_span(&self->text), offcut_buf_text(&self->tools->headers),
                                 &self->source, why) ||
        !offcut_cuda_graph_open(&self->source, self->unit->relocatable, &self->graph, why) ||
        !(parts || offcut_cuda_graph_promises(&self->graph, why)))
        return false;
    offcut_cuda_write_survey(&self->source, &self->survey_text);
    return offcut_buf_ok(&self->survey_text, why);
}

/* The host compile needs the stub, which cicc gives only when it ends. A second run, of the front end alone,
 * has it in half the time. That is worth a token only if one is free right away. */
static void run_scout(void *owner)
{
    struct offcut_nvcc_module *self = owner;
    if (offcut_now() - self->scout_asked > SCOUT_PATIENCE_SECONDS)
        return;
    struct offcut_error ignored;
    if (offcut_cicc_look_up(&self->scout) || offcut_cicc_compile(&self->scout, &ignored))
        self->guessed_stub(self->owner, file_of(&self->scout, OFFCUT_CICC_STUB));
}

static bool compile_first(struct offcut_nvcc_module *self, struct offcut_error *err)
{
    if (!self->splits && self->guessed_stub && !self->scout_task.run && self->text.size >= SMALLEST_SCOUTED &&
        self->tools->plan->release >= FIRST_RELEASE_TO_SCOUT) {
        self->scout = run_of(self, OFFCUT_CICC_SCOUT, self->first.text);
        self->scout.id = self->first.id;
        self->scout_asked = offcut_now();
        self->scout_task =
            (struct offcut_task){ .run = run_scout, .owner = self, .priority = OFFCUT_NVCC_PRIORITY_SPARE };
        offcut_pool_submit(launch_of(self)->pool, &self->scout_task);
    }
    return offcut_cicc_compile(&self->first, err);
}

static void stop_splitting(struct offcut_nvcc_module *self, const struct offcut_error *why)
{
    self->splits = false;
    offcut_launch_note_whole(launch_of(self), why);
}

/* A survey that fails may have been misled by our own text, so only the whole compile can give up. */
static bool run_first(struct offcut_nvcc_module *self, const struct offcut_nvcc_id *id)
{
    for (struct offcut_error err;; stop_splitting(self, &err)) {
        offcut_cicc_close(&self->first);
        self->first = self->splits ? run_of(self, OFFCUT_CICC_SURVEY, offcut_buf_span(&self->survey_text))
                                   : run_of(self, OFFCUT_CICC_WHOLE, offcut_buf_span(&self->text));
        self->first.id = id;
        self->first_cached = offcut_cicc_look_up(&self->first);
        if ((self->first_done = self->first_cached || compile_first(self, &err)))
            return true;
        if (!self->splits || offcut_pool_cancelled(launch_of(self)->pool))
            return offcut_memo_give_up(launch_of(self), &err);
    }
}

static void count_part(struct offcut_nvcc_module *self, bool cached)
{
    struct offcut_tally *tally = &launch_of(self)->tally;
    self->part_count++;
    tally->parts++;
    tally->parts_cached += cached;
    tally->parts_compiled += !cached;
}

static void finish(struct offcut_nvcc_module *self)
{
    struct offcut_nvcc_job *job = self->pair->job;
    offcut_buf_add_span(&job->out, offcut_buf_span(&self->first.memo.out));
    if (self->splits) {
        offcut_cuda_restore_messages(offcut_buf_span(&self->first.memo.log), &job->log);
    } else {
        offcut_buf_add_span(&job->log, offcut_buf_span(&self->first.memo.log));
        count_part(self, self->first_cached);
    }
    const char *architecture = offcut_nvcc_value(job, "-arch");
    if (self->splits || json_array_size(self->graph.accounts) == 1)
        offcut_launch_note_bottleneck(launch_of(self), architecture, self->graph.accounts);
    self->output = self->splits ? offcut_buf_span(&self->joined) : file_of(&self->first, OFFCUT_CICC_OUTPUT);
    self->lto_output = file_of(&self->first, OFFCUT_CICC_LTO_OUTPUT);
    self->stub = file_of(&self->first, OFFCUT_CICC_STUB);
    self->compiled(self->owner, self);
}

static void compile_whole(struct offcut_nvcc_module *self, const struct offcut_error *why)
{
    stop_splitting(self, why);
    if (!offcut_pool_cancelled(launch_of(self)->pool) && run_first(self, self->id))
        finish(self);
}

/* The front end's warnings are the survey's to give. Any other would have a wrong line, or come twice. */
static bool check_messages(const struct offcut_memo *memo, struct offcut_error *why)
{
    for (struct offcut_span rest = offcut_buf_span(&memo->log), line; offcut_span_line(&rest, &line);)
        if (line.size && !offcut_span_starts(line, " ") && !offcut_span_starts(line, "Remark: ") &&
            !offcut_span_find(line, "): warning #") && !offcut_span_find(line, "): remark #") &&
            !offcut_span_find(line, "): note #"))
            return offcut_fail(why, OFFCUT_EUNSUPPORTED, "a part has a message: %.*s", (int)line.size,
                               line.data);
    return memo->out.size == 0 ||
           offcut_fail(why, OFFCUT_EUNSUPPORTED, "a part has a message: %s", memo->out.data);
}

static void submit_parts(struct offcut_nvcc_module *self);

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
        taker->task.priority += taken->task.priority;
        taken->task.run = NULL;
        offcut_bottleneck_merge(self->graph.accounts, numbers[groups[i]], numbers[i]);
        for (size_t k = 0; k < self->instance_count; k++)
            if (self->instances[k].part == numbers[i])
                self->instances[k].part = numbers[groups[i]];
    }
    return left > 1 && left < count;
}

static void join_parts(struct offcut_nvcc_module *self)
{
    double start = offcut_now();
    struct offcut_error why;
    struct offcut_ptx_input *inputs = calloc(self->instance_count + 1, sizeof *inputs);
    uint32_t *numbers = calloc(2 * self->instance_count + 1, sizeof *numbers), count = 0;
    bool ok = (inputs && numbers) || offcut_fail_memory(&why), regrouped = false;
    for (uint32_t i = 0; ok && i < self->instance_count; i++) {
        const struct offcut_nvcc_part *part = &self->parts[i];
        if (!part->task.run)
            continue;
        if (!(ok = part->failure.text[0] == '\0'))
            why = part->failure;
        numbers[count] = i;
        inputs[count++] = (struct offcut_ptx_input){ "a part", file_of(&part->run, OFFCUT_CICC_OUTPUT) };
    }
    struct offcut_ptx_input outline = { "the survey", file_of(&self->first, OFFCUT_CICC_OUTPUT) };
    if (ok) {
        struct offcut_ptx_join join = { .parts = inputs,
                                        .count = count,
                                        .outline = &outline,
                                        .absent = OFFCUT_CUDA_ABSENT,
                                        .optimises_shared = self->source.has_outer_shared,
                                        .groups = numbers + self->instance_count };
        offcut_buf_free(&self->joined);
        ok = offcut_ptx_join(&join, &self->joined, &why);
        regrouped = !ok && why.code == OFFCUT_EUNSUPPORTED && regroup(self, numbers, join.groups, count);
    }
    for (uint32_t i = 0; ok && i < count; i++)
        count_part(self, self->parts[numbers[i]].cached);
    free(inputs);
    free(numbers);
    offcut_pool_note(launch_of(self)->pool, "join", start);
    if (ok)
        finish(self);
    else if (regrouped)
        submit_parts(self);
    else
        compile_whole(self, &why);
}

static void write_part(struct offcut_nvcc_part *part, struct offcut_buf *text)
{
    const struct offcut_nvcc_module *self = part->module;
    const struct offcut_strv *argv = &self->pair->job->argv;
    struct offcut_cuda_style style = {
        .toolkit = self->tools->headers.data,
        .keeps_lines = offcut_strv_has(argv, "-generate-line-info"),
        .has_if_constexpr = offcut_strv_has(argv, "--c++17") || offcut_strv_has(argv, "--c++20"),
    };
    offcut_cuda_write_part(&self->source, self->instances, self->instance_count,
                           (uint32_t)(part - self->parts), style, text);
    part->run.text = offcut_buf_span(text);
}

/* `text` is the part's, unless that is no longer needed. */
static void end_part(struct offcut_nvcc_part *part, struct offcut_buf *text)
{
    struct offcut_nvcc_module *self = part->module;
    struct offcut_error err;
    if (!offcut_buf_ok(text, &err) || !(part->cached || offcut_cicc_compile(&part->run, &err)) ||
        !check_messages(&part->run.memo, &err) ||
        !offcut_cuda_lowered_check(file_of(&self->first, OFFCUT_CICC_LOWERED),
                                   file_of(&part->run, OFFCUT_CICC_LOWERED), &err))
        part->failure = err;
    else if (!part->cached)
        offcut_bottleneck_measure(self->graph.accounts, (uint32_t)(part - self->parts),
                                  offcut_pool_task_seconds(launch_of(self)->pool) +
                                      (part->run.trip ? part->run.trip->cpu_seconds : 0));
    part->done = true;
    offcut_buf_free(text);
    if (--self->unfinished == 0)
        join_parts(self);
}

static void welcome_part(void *owner)
{
    struct offcut_nvcc_part *part = owner;
    struct offcut_buf text = { 0 };
    if (!part->run.trip->succeeded)
        write_part(part, &text);
    end_part(part, &text);
}

static void run_part(void *owner)
{
    struct offcut_nvcc_part *part = owner;
    struct offcut_buf text = { 0 };
    offcut_cicc_close(&part->run);
    part->run = run_of(part->module, OFFCUT_CICC_PART, offcut_span_of(""));
    part->run.id = part->module->id;
    write_part(part, &text);
    part->cached = !text.failed && offcut_cicc_look_up(&part->run);
    part->after_trip =
        (struct offcut_task){ .run = welcome_part, .owner = part, .priority = part->task.priority };
    if (!text.failed && !part->cached && offcut_cicc_send(&part->run, &part->after_trip))
        offcut_buf_free(&text);
    else
        end_part(part, &text);
}

static void submit_parts(struct offcut_nvcc_module *self)
{
    self->unfinished = 1; /* so that no join begins while this reads the parts */
    for (size_t i = 0; i < self->instance_count; i++) {
        if (self->parts[i].task.run && !self->parts[i].done) {
            self->unfinished++;
            offcut_pool_submit(launch_of(self)->pool, &self->parts[i].task);
        }
    }
    if (--self->unfinished == 0)
        join_parts(self);
}

static bool read_survey(struct offcut_nvcc_module *self, struct offcut_error *why)
{
    struct offcut_ptx ptx;
    bool ok = offcut_ptx_index("the survey", file_of(&self->first, OFFCUT_CICC_OUTPUT), &ptx, why);
    if (ok) {
        self->instances = calloc((size_t)ptx.item_count + 1, sizeof *self->instances);
        self->parts = calloc((size_t)ptx.item_count + 1, sizeof *self->parts);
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
                                 launch_of(self)->settings->parts, &count, why))
        return false;
    if (count < 2)
        return offcut_fail(why, OFFCUT_EUNSUPPORTED, "all of its kernels belong together");
    for (size_t i = 0; i < self->instance_count; i++) {
        struct offcut_nvcc_part *part = &self->parts[self->instances[i].part];
        part->module = self;
        part->task = (struct offcut_task){ .run = run_part,
                                           .owner = part,
                                           .priority = part->task.priority + self->instances[i].cost };
    }
    return true;
}

static void go_on_with_id(void *owner)
{
    struct offcut_nvcc_module *self = owner;
    if (!(self->first_done && offcut_cicc_adopt_id(&self->first, self->id)) && !run_first(self, self->id))
        return;
    struct offcut_error why;
    if (!self->splits) {
        finish(self);
    } else if (!make_parts(self, &why)) {
        compile_whole(self, &why);
    } else {
        if (self->guessed_stub)
            self->guessed_stub(self->owner, file_of(&self->first, OFFCUT_CICC_STUB));
        submit_parts(self);
    }
}

void offcut_nvcc_module_run(struct offcut_nvcc_module *self)
{
    double start = offcut_now();
    struct offcut_error why;
    if (!(self->splits = prepare_survey(self, &why)))
        stop_splitting(self, &why);
    offcut_pool_note(launch_of(self)->pool, "index source", start);
    bool makes_id = offcut_strv_has(&self->pair->job->argv, "--gen_module_id_file");
    bool guesses_id = offcut_nvcc_tools_take_seed(self->tools) && offcut_cicc_writes_text(self->pair->job);
    if ((makes_id || guesses_id) && !run_first(self, NULL))
        return;
    if (makes_id)
        self->made_id(self->owner, file_of(&self->first, OFFCUT_CICC_ID));
    if (++self->arrivals == 2)
        go_on_with_id(self);
}

void offcut_nvcc_module_give_id(struct offcut_nvcc_module *self, const struct offcut_nvcc_id *id)
{
    self->id = id;
    self->task = (struct offcut_task){ .run = go_on_with_id,
                                       .owner = self,
                                       .priority = OFFCUT_NVCC_PRIORITY_FRONT_END };
    if (++self->arrivals == 2)
        offcut_pool_submit(launch_of(self)->pool, &self->task);
}

void offcut_nvcc_module_close(struct offcut_nvcc_module *self)
{
    for (size_t i = 0; self->parts && i < self->instance_count; i++)
        offcut_cicc_close(&self->parts[i].run);
    free(self->parts);
    free(self->instances);
    offcut_cicc_close(&self->first);
    offcut_cicc_close(&self->scout);
    offcut_cuda_graph_close(&self->graph);
    offcut_cuda_source_close(&self->source);
    offcut_buf_free(&self->text);
    offcut_buf_free(&self->survey_text);
    offcut_buf_free(&self->joined);
}
