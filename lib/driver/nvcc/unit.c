#include "driver/nvcc/unit.h"

#include "base/file.h"
#include "driver/ptxas.h"
#include "driver/toolkit.h"

#include <stdlib.h>

/* A job of the recipe with the one that feeds it, as a task. */
struct offcut_nvcc_step {
    struct offcut_nvcc_unit *unit;
    const struct offcut_nvcc_pair *pair;
    struct offcut_nvcc_module *module; /* NULL for cudafe++ */
    struct offcut_task task;
    struct offcut_nvcc_headers headers; /* if a preprocessor feeds it */
    struct offcut_buf times;            /* ptxas's items for the manifest */
    unsigned char text_sum[16];         /* likewise */
};

static struct offcut_launch *launch_of(const struct offcut_nvcc_unit *self)
{
    return self->tools->launch;
}

static bool write_file(const struct offcut_nvcc_unit *self, const char *path, struct offcut_span bytes)
{
    struct offcut_error err;
    return offcut_file_write(path, bytes, &err) ||
           offcut_launch_give_up(launch_of(self), OFFCUT_REASON_SYSTEM, &err);
}

static bool bundle(struct offcut_nvcc_unit *self, struct offcut_buf *out)
{
    struct offcut_nvcc_job *job = self->recipe->fatbinary;
    struct offcut_strv argv = { 0 };
    for (size_t i = 0; i < job->argv.count; i++)
        if (!offcut_starts(job->argv.items[i], "--embedded-fatbin="))
            offcut_strv_add(&argv, job->argv.items[i]);
    struct offcut_toolkit_fatbinary fatbinary = { .job = &argv,
                                                  .env = &self->tools->plan->env,
                                                  .output = offcut_nvcc_value(job, "--create"),
                                                  .release = self->tools->plan->release };
    bool ok = offcut_toolkit_bundle(launch_of(self), &fatbinary, out, &job->log);
    offcut_strv_free(&argv);
    return ok;
}

static bool make_result(struct offcut_nvcc_unit *self)
{
    const struct offcut_nvcc_recipe *recipe = self->recipe;
    struct offcut_buf *result = &self->entry.result, container = { 0 };
    struct offcut_error err;
    if (!recipe->fatbinary)
        return offcut_file_read(recipe->diverted.data, result, &err) ||
               offcut_launch_give_up(launch_of(self), OFFCUT_REASON_SYSTEM, &err);
    bool ok = bundle(self, recipe->host ? &container : result) &&
              (!recipe->host ||
               offcut_nvcc_host_finish(&self->host, self->stub, offcut_buf_span(&container), result));
    offcut_buf_free(&container);
    return ok;
}

/* The dependency file has the headers in the order of the plan's jobs. */
static void record_inputs(struct offcut_nvcc_unit *self)
{
    struct offcut_nvcc_headers all = { 0 };
    offcut_set_add(&all.all, offcut_span_of(self->recipe->source));
    for (size_t j = 0; j < self->tools->plan->count; j++) {
        for (size_t i = 0; i <= self->recipe->cicc_count; i++) {
            const struct offcut_nvcc_headers *headers = &self->fronts[i].headers;
            if (self->fronts[i].pair->feeder != &self->tools->plan->jobs[j])
                continue;
            offcut_nvcc_headers_merge(headers, &all);
            offcut_set_extend(&self->entry.dependencies,
                              self->options->depfile_omits_system ? &headers->own.list : &headers->all.list);
        }
    }
    offcut_nvcc_headers_merge(&self->host.headers, &all);
    offcut_nvcc_entry_record_inputs(&self->entry, &all);
    offcut_nvcc_headers_free(&all);
}

static void fill_entry(struct offcut_nvcc_unit *self)
{
    struct offcut_nvcc_entry *entry = &self->entry;
    struct offcut_launch *launch = launch_of(self);
    for (size_t i = 0; i < self->tools->plan->count; i++) {
        const struct offcut_nvcc_job *job = &self->tools->plan->jobs[i];
        if (job->unit == self->recipe->number) {
            offcut_buf_add_span(&entry->out, offcut_buf_span(&job->out));
            offcut_buf_add_span(&entry->log, offcut_buf_span(&job->log));
        }
    }
    for (size_t i = 0; i < self->recipe->cicc_count; i++)
        entry->parts += self->modules[i].part_count;
    pthread_mutex_lock(&launch->lock);
    offcut_buf_add_text(&entry->whole, launch->whole.text);
    pthread_mutex_unlock(&launch->lock);
}

/* A host compile that waited for the fat binary has named its headers only now. */
static void finish_one(struct offcut_nvcc_unit *self)
{
    if (--self->unfinished > 0 || !make_result(self))
        return;
    if (self->host.opaque.text[0])
        offcut_nvcc_entry_forgo(&self->entry, &self->host.opaque);
    if (self->unread > 0)
        record_inputs(self);
    for (size_t i = 0; i < self->recipe->ptxas_count; i++)
        offcut_buf_add_span(&self->entry.manifest, offcut_buf_span(&self->ptxases[i].times));
    fill_entry(self);
    offcut_nvcc_entry_store(&self->entry, self->id.is_random);
    self->built = true;
}

static void run_recorder(void *owner)
{
    record_inputs(owner);
    finish_one(owner);
}

static void headers_are_named(void *owner)
{
    struct offcut_nvcc_unit *self = owner;
    if (--self->unread > 0)
        return;
    self->unfinished++;
    self->recorder =
        (struct offcut_task){ .run = run_recorder, .owner = self, .priority = OFFCUT_NVCC_PRIORITY_PTXAS };
    offcut_pool_submit(launch_of(self)->pool, &self->recorder);
}

static void run_host(void *owner)
{
    struct offcut_nvcc_unit *self = owner;
    struct offcut_span final = offcut_buf_span(&self->id.final);
    struct offcut_buf *code = &self->host_code.files[0];
    struct offcut_error err;
    offcut_nvcc_id_replace(code, offcut_buf_span(&self->made_id), final);
    offcut_nvcc_id_replace(&self->host.stub, offcut_buf_span(&self->id.blank), final);
    bool ok = (offcut_buf_ok(code, &err) && offcut_buf_ok(&self->host.stub, &err)) ||
              offcut_launch_give_up(launch_of(self), OFFCUT_REASON_SYSTEM, &err);
    ok = ok && write_file(self, offcut_nvcc_value(self->recipe->cudafe.job, "--gen_c_file_name"),
                          offcut_buf_span(code));
    offcut_buf_free(code);
    if (ok && offcut_nvcc_host_start(&self->host, headers_are_named, self))
        finish_one(self);
}

static void arrive_at_host(struct offcut_nvcc_unit *self)
{
    if (++self->host_arrivals == 2)
        offcut_pool_submit(launch_of(self)->pool, &self->host_task);
}

static void take_stub(void *owner, struct offcut_span stub)
{
    struct offcut_nvcc_unit *self = owner;
    if (atomic_exchange(&self->has_stub, true))
        return;
    offcut_buf_add_span(&self->host.stub, stub);
    arrive_at_host(self);
}

/* The texts count too: one command can be run twice with a header changed, and both objects be kept. */
static struct offcut_digest identify(const struct offcut_nvcc_unit *self)
{
    struct offcut_hash hash;
    offcut_hash_begin(&hash, "module ID 1");
    offcut_nvcc_entry_describe(&self->entry, &hash);
    for (size_t i = 0; i < self->recipe->cicc_count + (self->recipe->cudafe.job != NULL); i++)
        offcut_hash_field(
            &hash, "text",
            (struct offcut_span){ (const char *)self->fronts[i].text_sum, sizeof self->fronts[i].text_sum });
    return offcut_hash_end(&hash);
}

static void arrive_at_id(struct offcut_nvcc_unit *self)
{
    if (--self->id_needs > 0)
        return;
    struct offcut_digest unit = identify(self);
    struct offcut_error err;
    if (!offcut_buf_ok(&self->made_id, &err) ||
        !offcut_nvcc_id_open(offcut_buf_span(&self->made_id), &unit, &self->id, &err)) {
        (void)offcut_memo_give_up(launch_of(self), &err);
        return;
    }
    for (size_t i = self->recipe->cicc_count; i-- > 0;)
        offcut_nvcc_module_give_id(&self->modules[i], &self->id);
    if (self->recipe->host)
        arrive_at_host(self);
}

static void take_id(void *owner, struct offcut_span id)
{
    struct offcut_nvcc_unit *self = owner;
    offcut_buf_add_span(&self->made_id, id);
    arrive_at_id(self);
}

static void run_ptxas(void *owner)
{
    struct offcut_nvcc_step *step = owner;
    struct offcut_nvcc_tools *tools = step->unit->tools;
    struct offcut_ptxas ptxas = { .job = &step->pair->job->argv,
                                  .env = &tools->plan->env,
                                  .input = step->pair->input,
                                  .output = offcut_nvcc_value(step->pair->job, "-o"),
                                  .ptx = step->module->output,
                                  .identity = tools->ptxas,
                                  .release = tools->plan->release,
                                  .times = &step->times,
                                  .sharers = tools->waiting_ptxases-- };
    struct offcut_memo memo = { 0 };
    bool ok = offcut_ptxas_run(tools->launch, &ptxas, &memo) &&
              (!ptxas.output || write_file(step->unit, ptxas.output, offcut_buf_span(&memo.files[0])));
    offcut_nvcc_take_messages(step->pair->job, &memo);
    offcut_memo_free(&memo);
    if (ok)
        finish_one(step->unit);
}

static void take_ptx(void *owner, struct offcut_nvcc_module *module)
{
    struct offcut_nvcc_unit *self = owner;
    const struct offcut_nvcc_job *job = module->pair->job;
    const char *lto_output = offcut_nvcc_value(job, "-olto");
    if (!write_file(self, offcut_nvcc_value(job, "-o"), module->output) ||
        (lto_output && !write_file(self, lto_output, module->lto_output)))
        return;
    if (job == self->recipe->stub_writer) {
        self->stub = module->stub;
        take_stub(self, module->stub);
    }
    for (size_t i = 0; i < self->recipe->ptxas_count; i++) {
        struct offcut_nvcc_step *step = &self->ptxases[i];
        if (self->recipe->ptxases[i].feeder != job)
            continue;
        *step = (struct offcut_nvcc_step){
            self, &self->recipe->ptxases[i], module,
            .task = { .run = run_ptxas, .owner = step, .priority = OFFCUT_NVCC_PRIORITY_PTXAS }
        };
        offcut_pool_submit(launch_of(self)->pool, &step->task);
    }
    finish_one(self);
}

/* Blanked #include lines shift the text's own line numbers, which debug information and LTO's IR record for a
 * lambda. With -C, a comment on such a line would be lost. */
static bool needs_exact_text(const struct offcut_nvcc_pair *pair)
{
    bool is_module = pair->job && pair->job->kind == OFFCUT_NVCC_CICC;
    return offcut_strv_has(&pair->feeder->argv, "-C") || offcut_strv_has(&pair->feeder->argv, "-CC") ||
           (is_module && (offcut_strv_has(&pair->job->argv, "-g") || !offcut_cicc_writes_text(pair->job)));
}

/* `option` may be NULL. */
static bool run_preprocessor(const struct offcut_nvcc_step *step, const char *option,
                             struct offcut_memo *memo)
{
    struct offcut_nvcc_tools *tools = step->unit->tools;
    struct offcut_strv argv = { 0 };
    offcut_strv_extend(&argv, &step->pair->feeder->argv);
    offcut_strv_add_each(&argv, option, NULL);
    struct offcut_memo_run run = { .label = "preprocess",
                                   .argv = &argv,
                                   .env = &tools->plan->env,
                                   .files = { step->pair->input },
                                   .log_like_ours = true };
    struct offcut_error err;
    offcut_memo_free(memo);
    bool ok = offcut_memo_run(tools->launch, &run, memo, &err) || offcut_memo_give_up(tools->launch, &err);
    offcut_strv_free(&argv);
    return ok;
}

static bool preprocess(struct offcut_nvcc_step *step, struct offcut_buf *text)
{
    struct offcut_nvcc_tools *tools = step->unit->tools;
    struct offcut_memo memo = { 0 };
    struct offcut_error err;
    bool ok = run_preprocessor(step, OFFCUT_NVCC_SHOW_INCLUDES, &memo) &&
              (offcut_nvcc_headers_take(&memo.files[0], tools->folder.data, &step->headers, &err) ||
               offcut_launch_give_up(tools->launch, OFFCUT_REASON_OPTION, &err)) &&
              (!needs_exact_text(step->pair) || run_preprocessor(step, NULL, &memo));
    offcut_nvcc_take_messages(step->pair->feeder, &memo);
    *text = memo.files[0];
    memo.files[0] = (struct offcut_buf){ 0 };
    offcut_memo_free(&memo);
    if (ok && step->headers.all.list.count == 0) /* There is always cuda_runtime.h. */
        ok = offcut_launch_refuse(tools->launch, OFFCUT_REASON_OPTION,
                                  "the preprocessor writes no line markers");
    if (!ok)
        return false;
    offcut_checksum_128(offcut_buf_span(text), step->text_sum);
    headers_are_named(step->unit);
    if (step->pair->job)
        arrive_at_id(step->unit);
    return true;
}

static void run_module(void *owner)
{
    struct offcut_nvcc_step *step = owner;
    if (preprocess(step, &step->module->text))
        offcut_nvcc_module_run(step->module);
}

static bool separate_host_code(struct offcut_nvcc_unit *self, struct offcut_span text,
                               struct offcut_memo *memo)
{
    struct offcut_nvcc_job *job = self->recipe->cudafe.job;
    struct offcut_launch *launch = launch_of(self);
    struct offcut_strv argv = { 0 };
    offcut_strv_add(&argv, job->argv.items[0]);
    offcut_nvcc_tools_seed(self->tools, job, &argv);
    offcut_strv_add_argv(&argv, job->argv.items + 1);
    struct offcut_memo_run run = { .label = "cudafe++",
                                   .argv = &argv,
                                   .env = &self->tools->plan->env,
                                   .files = { offcut_nvcc_value(job, "--gen_c_file_name"),
                                              offcut_nvcc_value(job, "--module_id_file_name") },
                                   .folder = self->tools->folder.data };
    struct offcut_hash key;
    offcut_hash_begin(&key, "cudafe 1");
    offcut_hash_digest(&key, "program", &self->tools->cudafe);
    offcut_memo_key_arguments(&key, &argv, run.folder);
    if (launch->store.dir)
        offcut_hash_field(&key, "text", text);
    struct offcut_error err;
    bool ok = !argv.failed && offcut_memo_look_up_step(launch, &key, memo);
    if (!ok && write_file(self, self->recipe->cudafe.input, text) &&
        (ok = offcut_memo_run(launch, &run, memo, &err) || offcut_memo_give_up(launch, &err)))
        offcut_memo_store(launch, memo);
    offcut_nvcc_take_messages(job, memo);
    offcut_strv_free(&argv);
    return ok;
}

static void run_cudafe(void *owner)
{
    struct offcut_nvcc_step *step = owner;
    struct offcut_buf text = { 0 };
    struct offcut_memo *memo = &step->unit->host_code;
    bool ok = preprocess(step, &text);
    if (ok && !step->pair->job)
        finish_one(step->unit);
    else if (ok && separate_host_code(step->unit, offcut_buf_span(&text), memo))
        take_id(step->unit, offcut_buf_span(&memo->files[1]));
    offcut_buf_free(&text);
}

static void open_steps(struct offcut_nvcc_unit *self)
{
    const struct offcut_nvcc_recipe *recipe = self->recipe;
    for (size_t i = 0; i <= recipe->cicc_count; i++) {
        struct offcut_nvcc_step *step = &self->fronts[i];
        bool is_module = i < recipe->cicc_count;
        *step = (struct offcut_nvcc_step){ self, is_module ? &recipe->ciccs[i] : &recipe->cudafe,
                                           .task = { .run = is_module ? run_module : run_cudafe,
                                                     .owner = step,
                                                     .priority = OFFCUT_NVCC_PRIORITY_FRONT_END } };
        if (!is_module)
            break;
        step->module = &self->modules[i];
        *step->module =
            (struct offcut_nvcc_module){ .tools = self->tools,
                                         .unit = recipe,
                                         .pair = step->pair,
                                         .made_id = take_id,
                                         .guessed_stub =
                                             step->pair->job == recipe->stub_writer ? take_stub : NULL,
                                         .compiled = take_ptx,
                                         .owner = self };
    }
    self->unread = self->unfinished = (unsigned)recipe->cicc_count + (recipe->cudafe.feeder != NULL);
    self->id_needs = (unsigned)recipe->cicc_count + (recipe->cudafe.job != NULL) + 1;
    self->unfinished += (unsigned)recipe->ptxas_count;
    self->tools->waiting_ptxases += (unsigned)recipe->ptxas_count;
    if (recipe->host) {
        self->host = (struct offcut_nvcc_host){ .tools = self->tools, .unit = recipe };
        offcut_nvcc_host_open(&self->host);
        self->host_task =
            (struct offcut_task){ .run = run_host, .owner = self, .priority = OFFCUT_NVCC_PRIORITY_HOST };
        self->unread++;
    }
}

static void report_hit(struct offcut_nvcc_unit *self)
{
    struct offcut_launch *launch = launch_of(self);
    launch->tally.parts += self->entry.parts;
    launch->tally.parts_cached += self->entry.parts;
    pthread_mutex_lock(&launch->lock);
    if (self->entry.whole.size)
        offcut_error_set(&launch->whole, OFFCUT_EUNSUPPORTED, "%s", self->entry.whole.data);
    if (self->recipe->fatbinary)
        launch->compression =
            offcut_toolkit_compression_name(launch->settings, &self->recipe->fatbinary->argv);
    pthread_mutex_unlock(&launch->lock);
    self->built = true;
}

/* cudafe++ and the last architecture come first, for the host compile waits for both. */
static void begin(void *owner)
{
    struct offcut_nvcc_unit *self = owner;
    size_t count = self->recipe->cicc_count;
    if (offcut_nvcc_entry_look_up(&self->entry, self->options)) {
        report_hit(self);
        return;
    }
    self->fronts = calloc(count + 1, sizeof *self->fronts);
    self->ptxases = calloc(self->recipe->ptxas_count + 1, sizeof *self->ptxases);
    self->modules = self->fronts && self->ptxases ? calloc(count + 1, sizeof *self->modules) : NULL;
    struct offcut_error err;
    if (!self->modules && !offcut_fail_memory(&err)) {
        (void)offcut_launch_give_up(launch_of(self), OFFCUT_REASON_SYSTEM, &err);
        return;
    }
    open_steps(self);
    for (size_t i = count + (self->recipe->cudafe.feeder != NULL); i-- > 0;)
        offcut_pool_submit(launch_of(self)->pool, &self->fronts[i].task);
}

void offcut_nvcc_unit_start(struct offcut_nvcc_unit *self)
{
    self->entry = (struct offcut_nvcc_entry){ .tools = self->tools, .unit = self->recipe };
    self->task = (struct offcut_task){
        .run = begin, .owner = self, .priority = OFFCUT_NVCC_PRIORITY_FIRST, .light = true
    };
    offcut_pool_submit(launch_of(self)->pool, &self->task);
}

bool offcut_nvcc_unit_publish(const struct offcut_nvcc_unit *self, struct offcut_error *err)
{
    const struct offcut_nvcc_entry *entry = &self->entry;
    offcut_buf_add_span(&launch_of(self)->out, offcut_buf_span(&entry->out));
    offcut_buf_add_span(&launch_of(self)->log, offcut_buf_span(&entry->log));
    struct offcut_buf depfile = { 0 };
    bool ok = offcut_strv_ok(&entry->dependencies.list, err);
    if (ok && self->recipe->depfile) {
        offcut_nvcc_depfile_write(self->options, self->recipe->source, &entry->dependencies.list, &depfile);
        ok = offcut_buf_ok(&depfile, err) &&
             offcut_launch_publish(launch_of(self), self->recipe->depfile->argv.items[0],
                                   offcut_buf_span(&depfile), err);
    }
    offcut_buf_free(&depfile);
    return ok &&
           (self->host.opaque.text[0] || offcut_launch_publish(launch_of(self), self->recipe->output.data,
                                                               offcut_buf_span(&entry->result), err));
}

void offcut_nvcc_unit_close(struct offcut_nvcc_unit *self)
{
    for (size_t i = 0; self->modules && i <= self->recipe->cicc_count; i++) {
        offcut_nvcc_headers_free(&self->fronts[i].headers);
        if (i < self->recipe->cicc_count)
            offcut_nvcc_module_close(&self->modules[i]);
    }
    for (size_t i = 0; self->ptxases && i < self->recipe->ptxas_count; i++)
        offcut_buf_free(&self->ptxases[i].times);
    free(self->modules);
    free(self->fronts);
    free(self->ptxases);
    offcut_nvcc_host_close(&self->host);
    offcut_nvcc_entry_close(&self->entry);
    offcut_memo_free(&self->host_code);
    offcut_buf_free(&self->made_id);
    offcut_nvcc_id_close(&self->id);
}
