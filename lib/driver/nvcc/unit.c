#include "driver/nvcc/unit.h"

#include "driver/nvcc/describe.h"
#include "driver/nvcc/device/module.h"
#include "driver/nvcc/file_times.h"
#include "driver/nvcc/front.h"
#include "driver/nvcc/host.h"
#include "driver/nvcc/result.h"
#include "driver/ptxas.h"

/* Front ends make all the other work, and a host compile cannot be cut up. ptxas comes after the parts, for
 * it can use the tokens that nothing else wants. */
#define PRIORITY_FRONT_END OFFCUT_PRIORITY_URGENT(0)
#define PRIORITY_HOST OFFCUT_PRIORITY_URGENT(1)
#define PRIORITY_PTXAS 1

struct assembler {
    struct offcut_nvcc_tools *tools;
    const struct offcut_nvcc_pair *pair;
    const struct offcut_nvcc_module *module;
    struct offcut_ptxas ptxas;
};

struct offcut_nvcc_unit {
    struct offcut_nvcc_tools *tools;
    const struct offcut_nvcc_recipe *recipe;
    struct offcut_action action;
    struct offcut_nvcc_result result;
    struct offcut_buf token_sums;
    uint64_t started;
    struct offcut_nvcc_front *fronts; /* one for each module, then the host's */
    struct offcut_nvcc_module *modules;
    struct assembler *assemblers;
    struct offcut_nvcc_id id;
    struct offcut_fatbinary fatbinary;
    struct offcut_nvcc_host host;
};

static bool settle_id(void *owner)
{
    struct offcut_nvcc_unit *self = owner;
    size_t count = self->recipe->cicc_count;
    self->host.made_id = offcut_buf_span(&self->fronts[count].cudafe.files[OFFCUT_CUDAFE_ID]);
    struct offcut_span made = self->host.made_id;
    for (size_t i = 0; i < count; i++)
        if (offcut_nvcc_makes_id(self->recipe->ciccs[i].job))
            made = self->modules[i].made_id;
    self->token_sums.arena = &self->tools->build->arena;
    for (size_t i = 0; i < count + (self->recipe->cudafe.job != NULL); i++)
        offcut_buf_add(&self->token_sums, self->fronts[i].token_sum, sizeof self->fronts[i].token_sum);
    struct offcut_digest unit =
        offcut_nvcc_result_identify(&self->result, offcut_buf_span(&self->token_sums));
    struct offcut_error err;
    return offcut_nvcc_id_open(&self->tools->build->arena, made, &unit, &self->id, &err) ||
           offcut_build_blame(self->tools->build, &err);
}

static bool assemble(void *owner)
{
    struct assembler *self = owner;
    struct offcut_nvcc_tools *tools = self->tools;
    self->ptxas = (struct offcut_ptxas){ &tools->toolkit,
                                         &self->pair->job->argv,
                                         &tools->plan.env,
                                         self->module->output,
                                         .output = offcut_nvcc_value(self->pair->job, "-o"),
                                         .id = offcut_buf_span(&self->module->id->final) };
    (void)offcut_ptxas_add(&self->ptxas, tools->build, tools->folder);
    return true;
}

static struct offcut_job *add_fatbinary(struct offcut_nvcc_unit *self)
{
    struct offcut_build *build = self->tools->build;
    const struct offcut_nvcc_job *job = self->recipe->fatbinary;
    self->fatbinary = (struct offcut_fatbinary){ .argv.arena = &build->arena,
                                                 .env = &self->tools->plan.env,
                                                 .output = offcut_nvcc_value(job, "--create"),
                                                 .release = self->tools->plan.release };
    for (size_t i = 0; i < job->argv.count; i++)
        if (!offcut_starts(job->argv.items[i], "--embedded-fatbin="))
            offcut_strv_add(&self->fatbinary.argv, job->argv.items[i]);
    return offcut_fatbinary_add(&self->fatbinary, build);
}

static bool pack(void *owner)
{
    struct offcut_nvcc_unit *self = owner;
    struct offcut_build *build = self->tools->build;
    for (struct assembler *step = self->assemblers; step < self->assemblers + self->recipe->ptxas_count;
         step++) {
        offcut_nvcc_take_messages(step->pair->job, &step->ptxas.action);
        offcut_buf_add_span(&self->result.times, offcut_buf_span(&step->ptxas.times));
        if (!offcut_file_times_hold(offcut_buf_span(&step->ptxas.times)))
            offcut_action_forgo_cache(&self->action, "the time of a source changed during the compile");
        if (step->ptxas.output &&
            !offcut_build_write(build, step->ptxas.output, offcut_buf_span(&step->ptxas.action.files[0])))
            return false;
    }
    self->result.computes_with_names = self->fronts[self->recipe->cicc_count].reach.uses_typeid;
    if (!offcut_nvcc_result_keep(&self->result, &self->id, offcut_buf_span(&self->token_sums)))
        return false;
    if (!self->recipe->fatbinary)
        return offcut_build_read(build, self->recipe->diverted, &self->action.files[OFFCUT_NVCC_OUTPUT]);
    (void)add_fatbinary(self);
    offcut_buf_add_span(&self->recipe->fatbinary->log, offcut_buf_span(&self->fatbinary.run.log));
    self->host.container = self->fatbinary.container;
    return true;
}

static struct offcut_reach reach_of(const struct offcut_nvcc_unit *self)
{
    struct offcut_reach all = { .dirs.list.arena = &self->tools->build->arena };
    for (size_t i = 0; i <= self->recipe->cicc_count; i++) {
        all.is_unknown |= self->fronts[i].reach.is_unknown;
        offcut_set_extend(&all.dirs, &self->fronts[i].reach.dirs.list);
    }
    return all;
}

/* The dependency file has the headers in the order of the plan's jobs. */
static void record_inputs(struct offcut_nvcc_unit *self)
{
    const struct offcut_nvcc_tools *tools = self->tools;
    struct offcut_nvcc_headers all = offcut_nvcc_headers_in(&tools->build->arena);
    offcut_set_add(&all.all, offcut_span_of(self->recipe->source));
    for (size_t j = 0; j < tools->plan.count; j++) {
        for (size_t i = 0; i <= self->recipe->cicc_count; i++) {
            const struct offcut_nvcc_headers *headers = &self->fronts[i].headers;
            if (self->fronts[i].pair->feeder != &tools->plan.jobs[j])
                continue;
            offcut_nvcc_headers_merge(headers, &all);
            offcut_set_extend(&self->action.dependencies,
                              tools->options.depfile_omits_system ? &headers->own.list : &headers->all.list);
        }
    }
    offcut_nvcc_headers_merge(&self->host.headers, &all);
    if (self->host.opaque)
        offcut_action_forgo_cache(&self->action, self->host.opaque);
    struct offcut_reach reach = reach_of(self);
    offcut_action_record_inputs(&self->action,
                                &(struct offcut_reported){ &all.all.list, &all.names.list, &all.paths.list,
                                                           self->started, .reach = &reach });
}

static bool gather_outputs(void *owner)
{
    struct offcut_nvcc_unit *self = owner;
    const struct offcut_nvcc_recipe *recipe = self->recipe;
    struct offcut_action *action = &self->action;
    record_inputs(self);
    if (recipe->cudafe.job)
        offcut_nvcc_take_messages(recipe->cudafe.job, &self->fronts[recipe->cicc_count].cudafe);
    for (size_t i = 0; i < self->tools->plan.count; i++) {
        const struct offcut_nvcc_job *job = &self->tools->plan.jobs[i];
        if (job->unit == recipe->number) {
            offcut_buf_add_span(&action->out, offcut_buf_span(&job->out));
            offcut_buf_add_span(&action->log, offcut_buf_span(&job->log));
        }
    }
    for (size_t i = 0; i < recipe->cicc_count; i++) {
        action->parts += self->modules[i].action.parts;
        action->kernels += self->modules[i].action.kernels;
    }
    if (recipe->fatbinary)
        action->files[OFFCUT_NVCC_OUTPUT] = recipe->host ? self->host.object : *self->fatbinary.container;
    const char *whole = action->build->whole;
    offcut_buf_add_text(&action->files[OFFCUT_NVCC_WHOLE], whole ? whole : "");
    return true;
}

static struct offcut_nvcc_front front_of(const struct offcut_nvcc_unit *self,
                                         const struct offcut_nvcc_pair *pair)
{
    const struct offcut_portability *portability = &self->action.portability;
    bool is_module = pair != &self->recipe->cudafe;
    return (struct offcut_nvcc_front){ self->tools, pair,
                                       is_module && !offcut_nvcc_module_obstacle(self->tools, pair->job),
                                       .reach = { self->action.cacheable ? &portability->roots : NULL,
                                                  portability->names_lambdas_by_position,
                                                  .is_unknown = false } };
}

/* The jobs of one virtual architecture, between the module ID and the fat binary. Returns the one that gives
 * its text. `leader_text` is that job of the leader, which is added first. */
static struct offcut_job *add_module(struct offcut_nvcc_unit *self, size_t index, size_t leader,
                                     struct offcut_job *leader_text, struct offcut_job *id,
                                     struct offcut_job *packed)
{
    struct offcut_job_graph *graph = &self->tools->build->graph;
    const struct offcut_nvcc_recipe *recipe = self->recipe;
    const struct offcut_nvcc_pair *pair = &recipe->ciccs[index];
    struct offcut_nvcc_module *module = &self->modules[index];
    self->fronts[index] = front_of(self, pair);
    *module = (struct offcut_nvcc_module){ recipe,
                                           &self->fronts[index],
                                           recipe->host ? &self->fronts[recipe->cicc_count] : NULL,
                                           &self->id,
                                           id,
                                           offcut_nvcc_makes_id(pair->job) ? offcut_event_add(graph) : NULL,
                                           .stub = pair->job == recipe->stub_writer ? &self->host.stub : NULL,
                                           index == leader ? NULL : &self->modules[leader],
                                           index == leader && recipe->cicc_count > 1 ? offcut_event_add(graph)
                                                                                     : NULL };
    struct offcut_job *text =
        offcut_job_add(graph, "preprocess", PRIORITY_FRONT_END, offcut_nvcc_preprocess, &self->fronts[index]);
    struct offcut_job *ptx =
        offcut_job_add(graph, "compare source", PRIORITY_FRONT_END, offcut_nvcc_module_build, module);
    offcut_job_needs(ptx, text);
    offcut_job_needs(ptx, leader_text);
    offcut_job_needs(id, text);
    offcut_job_needs(id, module->id_made);
    offcut_job_needs(packed, ptx);
    for (size_t i = 0; i < recipe->ptxas_count; i++) {
        if (recipe->ptxases[i].feeder != pair->job)
            continue;
        self->assemblers[i] =
            (struct assembler){ .tools = self->tools, .pair = &recipe->ptxases[i], .module = module };
        struct offcut_job *cubin =
            offcut_job_add(graph, "look up step", PRIORITY_PTXAS, assemble, &self->assemblers[i]);
        offcut_job_needs(cubin, ptx);
        offcut_job_needs(packed, cubin);
    }
    return text;
}

/* Others wait for the module that makes the ID, so that must not wait for them. */
static void add_modules(struct offcut_nvcc_unit *self, struct offcut_job *id, struct offcut_job *packed)
{
    const struct offcut_nvcc_recipe *recipe = self->recipe;
    size_t leader = recipe->cicc_count - 1;
    for (size_t i = 0; i < recipe->cicc_count; i++)
        leader = offcut_nvcc_makes_id(recipe->ciccs[i].job) ? i : leader;
    struct offcut_job *text = add_module(self, leader, leader, NULL, id, packed);
    for (size_t i = recipe->cicc_count; i-- > 0;)
        if (i != leader)
            (void)add_module(self, i, leader, text, id, packed);
}

/* cudafe++ and the last architecture come first, for the host compile waits for both. */
static bool add_jobs(void *owner)
{
    struct offcut_nvcc_unit *self = owner;
    const struct offcut_nvcc_recipe *recipe = self->recipe;
    struct offcut_arena *arena = &self->tools->build->arena;
    struct offcut_job_graph *graph = &self->tools->build->graph;
    self->started = offcut_stamp_clock();
    self->tools->toolkit.assemblies_to_start += (unsigned)recipe->ptxas_count;
    if (!(self->fronts = offcut_arena_new(arena, recipe->cicc_count + 1, sizeof *self->fronts)) ||
        !(self->modules = offcut_arena_new(arena, recipe->cicc_count, sizeof *self->modules)) ||
        !(self->assemblers = offcut_arena_new(arena, recipe->ptxas_count, sizeof *self->assemblers)))
        return false;
    struct offcut_nvcc_front *front = &self->fronts[recipe->cicc_count];
    *front = front_of(self, &recipe->cudafe);

    struct offcut_job *id = offcut_job_add(graph, "module ID", OFFCUT_PRIORITY_LIGHT, settle_id, self);
    struct offcut_job *packed = offcut_job_add(graph, "pack", PRIORITY_HOST, pack, self);
    struct offcut_job *done = offcut_job_add(graph, "record inputs", PRIORITY_HOST, gather_outputs, self);
    struct offcut_job *text = recipe->cudafe.feeder ? offcut_job_add(graph, "preprocess", PRIORITY_FRONT_END,
                                                                     offcut_nvcc_preprocess, front)
                                                    : NULL;
    offcut_job_needs(done, text);
    offcut_job_needs(done, packed);
    if (recipe->host) {
        offcut_nvcc_host_open(&self->host, self->tools, recipe, &front->cudafe.files[OFFCUT_CUDAFE_CODE],
                              &self->id);
        struct offcut_job *code =
            offcut_job_add(graph, "look up step", PRIORITY_FRONT_END, offcut_nvcc_separate, front);
        struct offcut_job *early =
            offcut_job_add(graph, "prepare host", PRIORITY_HOST, offcut_nvcc_host_start, &self->host);
        struct offcut_job *object =
            offcut_job_add(graph, "embed", PRIORITY_HOST, offcut_nvcc_host_finish, &self->host);
        offcut_job_needs(code, text);
        offcut_job_needs(id, code);
        offcut_job_needs(early, id);
        offcut_job_needs(early, self->host.stub.guessed);
        offcut_job_needs(object, early);
        offcut_job_needs(object, packed);
        offcut_job_needs(done, object);
    }
    add_modules(self, id, packed);
    return true;
}

static bool adopt(void *owner)
{
    return offcut_nvcc_result_adopt(&((struct offcut_nvcc_unit *)owner)->result);
}

static bool embed_again(void *owner)
{
    const struct offcut_nvcc_unit *self = owner;
    return offcut_nvcc_result_embed(&self->result, offcut_buf_span(self->fatbinary.container));
}

static bool pack_again(void *owner)
{
    struct offcut_nvcc_unit *self = owner;
    return offcut_nvcc_result_write_images(&self->result) &&
           offcut_job_then(&self->tools->build->graph, add_fatbinary(self), "embed", embed_again, self);
}

static bool look_up(void *owner)
{
    struct offcut_nvcc_unit *self = owner;
    const struct offcut_nvcc_tools *tools = self->tools;
    struct offcut_action *action = &self->action;
    offcut_nvcc_open_action(tools, action, "unit", OFFCUT_ACTION_IS_STEP);
    action->make = add_jobs;
    action->owner = self;
    action->accept = adopt;
    self->result = (struct offcut_nvcc_result){ tools, self->recipe, .action = action,
                                                .times.arena = &tools->build->arena };
    offcut_nvcc_describe(&self->result);
    (void)offcut_action_add(action);
    if (self->result.needs_packing)
        (void)offcut_job_add(&tools->build->graph, "pack", PRIORITY_HOST, pack_again, self);
    return true;
}

struct offcut_job *offcut_nvcc_unit_add(struct offcut_nvcc_tools *tools,
                                        const struct offcut_nvcc_recipe *recipe,
                                        struct offcut_nvcc_unit **out)
{
    if (!(*out = offcut_arena_new(&tools->build->arena, 1, sizeof **out)))
        return NULL;
    (*out)->tools = tools;
    (*out)->recipe = recipe;
    return offcut_job_add(&tools->build->graph, "look up step", OFFCUT_PRIORITY_LIGHT, look_up, *out);
}

bool offcut_nvcc_unit_publish(const struct offcut_nvcc_unit *self)
{
    const struct offcut_nvcc_recipe *recipe = self->recipe;
    const struct offcut_action *action = &self->action;
    struct offcut_build *build = action->build;
    offcut_buf_add_span(&build->out, offcut_buf_span(&action->out));
    offcut_buf_add_span(&build->log, offcut_buf_span(&action->log));
    if (action->files[OFFCUT_NVCC_WHOLE].size)
        build->whole = action->files[OFFCUT_NVCC_WHOLE].data;
    if (recipe->fatbinary)
        build->compression = offcut_toolkit_compression_name(build->settings, &recipe->fatbinary->argv);
    struct offcut_buf depfile = { .arena = &build->arena };
    if (recipe->depfile) {
        offcut_nvcc_depfile_write(&self->tools->options, recipe->source, &action->dependencies.list,
                                  &depfile);
        if (!offcut_build_publish(build, recipe->depfile->argv.items[0], offcut_buf_span(&depfile)))
            return false;
    }
    return self->host.opaque ||
           offcut_build_publish(build, recipe->output, offcut_buf_span(&action->files[OFFCUT_NVCC_OUTPUT]));
}
