#include "driver/nvcc/entry.h"

#include "cache/record.h"
#include "driver/clang/plan/cc1.h"
#include "exec/action.h"

enum { TEXT_COUNT = 4 };

static struct offcut_buf *text_of(struct offcut_nvcc_entry *self, size_t number)
{
    struct offcut_buf *texts[TEXT_COUNT] = { &self->out, &self->log, &self->result, &self->whole };
    return texts[number];
}

void offcut_nvcc_entry_forgo(struct offcut_nvcc_entry *self, const struct offcut_error *why)
{
    if (self->cacheable)
        offcut_launch_note_uncacheable(self->tools->launch, why);
    self->cacheable = false;
}

/* The object's own name is in no step's output. */
static void key_job(const struct offcut_nvcc_entry *self, const struct offcut_nvcc_job *job,
                    struct offcut_hash *key)
{
    if (!job)
        return;
    struct offcut_strv argv = { 0 };
    const char *output = job == self->unit->host ? offcut_nvcc_value(job, "-o") : NULL;
    for (size_t i = 0; i < job->argv.count; i++)
        offcut_strv_add(&argv, job->argv.items[i] == output ? "" : job->argv.items[i]);
    offcut_hash_number(key, "job", job->kind);
    offcut_memo_key_arguments(key, argv.failed ? &job->argv : &argv, self->tools->folder.data);
    offcut_strv_free(&argv);
}

/* -Xfatbin can name further images. */
static void key_fatbinary_files(const struct offcut_nvcc_entry *self, struct offcut_hash *key)
{
    const struct offcut_nvcc_job *job = self->unit->fatbinary;
    for (size_t i = 1; job && i < job->argv.count; i++)
        if (!strstr(job->argv.items[i], self->tools->folder.data) && offcut_named_file(job->argv.items[i]))
            offcut_launch_key_argument(self->tools->launch, job->argv.items[i], key);
}

/* Not in the plan's order, which --threads changes. */
static void key_jobs(const struct offcut_nvcc_entry *self, struct offcut_hash *key)
{
    const struct offcut_nvcc_recipe *unit = self->unit;
    key_job(self, unit->cudafe.feeder, key);
    key_job(self, unit->cudafe.job, key);
    for (size_t i = 0; i < unit->cicc_count; i++) {
        key_job(self, unit->ciccs[i].feeder, key);
        key_job(self, unit->ciccs[i].job, key);
    }
    for (size_t i = 0; i < unit->ptxas_count; i++)
        key_job(self, unit->ptxases[i].job, key);
    key_job(self, unit->fatbinary, key);
    key_fatbinary_files(self, key);
    key_job(self, unit->host, key);
}

/* The object of a command that links lies in the scratch folder. */
static void key_output(const struct offcut_nvcc_entry *self, struct offcut_hash *key)
{
    const char *output = self->unit->output.data;
    if (offcut_starts(output, self->tools->folder.data)) {
        offcut_hash_text(key, "linked file", offcut_buf_text(&self->tools->launch->output));
        output += self->tools->folder.size;
    }
    offcut_hash_text(key, "output", output);
}

void offcut_nvcc_entry_describe(const struct offcut_nvcc_entry *self, struct offcut_hash *hash)
{
    key_jobs(self, hash);
    offcut_nvcc_key_folder(hash);
    key_output(self, hash);
}

static bool make_key(struct offcut_nvcc_entry *self, const struct offcut_nvcc_options *options,
                     struct offcut_error *err)
{
    const struct offcut_nvcc_tools *tools = self->tools;
    const struct offcut_settings *settings = tools->launch->settings;
    struct offcut_hash key;
    offcut_hash_begin(&key, "nvcc unit 2");
    if (!offcut_launch_key_source(tools->launch, self->unit->source, &key, err))
        return false;
    const struct offcut_digest programs[] = { tools->cudafe, tools->cicc, tools->ptxas, tools->fatbinary,
                                              tools->host };
    for (size_t i = 0; i < OFFCUT_COUNT(programs); i++)
        offcut_hash_digest(&key, "program", &programs[i]);
    key_jobs(self, &key);
    offcut_nvcc_key_folder(&key);
    offcut_hash_number(&key, "parts", settings->parts);
    offcut_hash_number(&key, "automatic compression", settings->compress_auto);
    offcut_hash_number(&key, "behind a cache", settings->outer_cache != NULL);
    offcut_hash_number(&key, "compression", settings->compression.mode);
    offcut_hash_number(&key, "level", (uint64_t)settings->compression.level);
    offcut_hash_number(&key, "omits system headers", options->depfile_omits_system);
    struct offcut_hash longer = key;
    key_output(self, &longer);
    self->key = offcut_hash_end(&key);
    self->key_with_output = offcut_hash_end(&longer);
    return true;
}

static void drop_contents(struct offcut_nvcc_entry *self)
{
    for (size_t i = 0; i < TEXT_COUNT; i++)
        offcut_buf_free(text_of(self, i));
    offcut_set_free(&self->dependencies);
    self->parts = 0;
}

static bool restore(struct offcut_nvcc_entry *self, struct offcut_span stored)
{
    struct offcut_record_reader in = { .rest = stored };
    if (!offcut_manifest_holds(&self->tools->launch->files, offcut_record_bytes(&in)))
        return false;
    for (size_t i = 0; i < TEXT_COUNT; i++) {
        offcut_buf_add_span(text_of(self, i), offcut_record_bytes(&in));
        in.failed |= text_of(self, i)->failed;
    }
    self->parts = (uint32_t)offcut_record_number(&in);
    while (in.rest.size && !in.failed)
        offcut_set_add(&self->dependencies, offcut_record_bytes(&in));
    if (!in.failed && !self->dependencies.list.failed)
        return true;
    drop_contents(self);
    return false;
}

bool offcut_nvcc_entry_look_up(struct offcut_nvcc_entry *self, const struct offcut_nvcc_options *options)
{
    struct offcut_launch *launch = self->tools->launch;
    double start = offcut_now();
    struct offcut_error why;
    self->cacheable = launch->store.dir != NULL;
    if (self->cacheable && !make_key(self, options, &why))
        offcut_nvcc_entry_forgo(self, &why);
    struct offcut_buf stored = { 0 };
    const struct offcut_digest keys[] = { self->key, self->key_with_output };
    bool hit = false;
    for (size_t i = 0; self->cacheable && !hit && i < OFFCUT_COUNT(keys); i++)
        hit = offcut_store_get(&launch->store, &keys[i], &stored) && restore(self, offcut_buf_span(&stored));
    offcut_buf_free(&stored);
    launch->tally.steps++;
    launch->tally.steps_cached += hit;
    offcut_pool_note(launch->pool, "look up step", start);
    if (!hit && launch->store.dir)
        offcut_launch_take_snapshot(launch, &self->tools->inputs, self->unit->source);
    self->started = offcut_stamp_clock();
    return hit;
}

void offcut_nvcc_entry_record_inputs(struct offcut_nvcc_entry *self,
                                     const struct offcut_nvcc_headers *headers)
{
    double start = offcut_now();
    struct offcut_error why;
    struct offcut_reported reported = { &headers->all.list, &headers->names.list, &headers->paths.list,
                                        self->started };
    if (self->cacheable && !(offcut_nvcc_headers_ok(headers, &why) &&
                             offcut_manifest_make(&self->tools->launch->snapshot, &self->tools->inputs,
                                                  &reported, &self->manifest, &why)))
        offcut_nvcc_entry_forgo(self, &why);
    offcut_pool_note(self->tools->launch->pool, "record inputs", start);
}

void offcut_nvcc_entry_store(struct offcut_nvcc_entry *self, bool depends_on_output)
{
    if (!self->cacheable || self->manifest.size == 0)
        return;
    struct offcut_buf stored = { 0 };
    offcut_record_add(&stored, offcut_buf_span(&self->manifest));
    for (size_t i = 0; i < TEXT_COUNT; i++) {
        offcut_record_add(&stored, offcut_buf_span(text_of(self, i)));
        stored.failed |= text_of(self, i)->failed;
    }
    offcut_record_add_number(&stored, self->parts);
    for (size_t i = 0; i < self->dependencies.list.count; i++)
        offcut_record_add(&stored, offcut_span_of(self->dependencies.list.items[i]));
    if (!stored.failed && !self->manifest.failed && !self->dependencies.list.failed)
        offcut_store_put(&self->tools->launch->store, depends_on_output ? &self->key_with_output : &self->key,
                         offcut_buf_span(&stored));
    offcut_buf_free(&stored);
}

void offcut_nvcc_entry_close(struct offcut_nvcc_entry *self)
{
    drop_contents(self);
    offcut_buf_free(&self->manifest);
}
