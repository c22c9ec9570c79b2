/* Getting an action's outputs. The local cache is asked at once. A miss becomes up to three jobs: one that
 * sends it to the runner, one that makes what is still missing, and one that clears up and stores the
 * outputs.
 */
#include "exec/action.h"

#include "base/file.h"
#include "cache/record.h"
#include "exec/disk_full.h"
#include "exec/outputs.h"
#include "exec/protocol.h"
#include "exec/versions.h"

static bool has_folder(const struct offcut_action *self)
{
    return self->prefix[strlen(self->prefix) - 1] == '/';
}

static void read_reply(struct offcut_action *self, struct offcut_record_reader *in)
{
    offcut_buf_add_span(&self->out, offcut_record_bytes(in));
    offcut_buf_add_replacing(&self->log, offcut_record_bytes(in), has_folder(self) ? self->prefix : NULL, "");
    for (size_t i = 0; i < OFFCUT_ACTION_OUTPUTS; i++)
        offcut_buf_add_span(&self->files[i], offcut_record_bytes(in));
}

static void look_up(struct offcut_action *self)
{
    struct offcut_store *store = &self->build->store;
    struct offcut_buf entry = { .arena = &self->build->arena };
    offcut_action_end_key(self);
    if (!self->cacheable)
        return;
    if (self->search)
        offcut_versions_look_up(self);
    else if (!(offcut_store_get(store, &self->key, &entry) &&
               offcut_outputs_restore(self, offcut_buf_span(&entry))) &&
             store->remote)
        self->request = offcut_remote_ask(store->remote, &self->key);
    offcut_buf_free(&entry);
}

bool offcut_action_is_cached(struct offcut_action *self)
{
    struct offcut_buf entry = { 0 };
    if (self->request && offcut_store_collect(&self->build->store, &self->key, self->request, &entry))
        (void)offcut_outputs_restore(self, offcut_buf_span(&entry));
    offcut_buf_free(&entry);
    self->request = NULL;
    return self->cached;
}

static void store(struct offcut_action *self)
{
    struct offcut_buf entry = { .arena = &self->build->arena };
    if (!offcut_outputs_record(self, &entry))
        return;
    if (self->search)
        offcut_versions_store(self, offcut_buf_span(&entry));
    else
        offcut_store_put_shared(&self->build->store, &self->key, offcut_buf_span(&entry));
    offcut_buf_free(&entry);
}

/* A build may have thousands of parts. */
static void drop_commands(struct offcut_action *self)
{
    while (self->command_count > 0)
        offcut_strv_free(&self->commands[--self->command_count]);
}

static bool conclude(void *owner)
{
    struct offcut_action *self = owner;
    for (size_t i = 0; i < OFFCUT_ACTION_OUTPUTS; i++)
        if (self->paths[i])
            (void)offcut_dir_remove(self->paths[i]);
    for (size_t i = 0; i < self->temporaries.count; i++)
        (void)offcut_dir_remove(self->temporaries.items[i]);
    drop_commands(self);
    for (size_t i = 0; i < self->side_files.count; i++)
        offcut_build_note_output(self->build, self->side_files.items[i]);
    if (self->cacheable && !self->cached && !self->failure && (!self->search || self->has_manifest))
        store(self);
    return true;
}

static bool mentions_clock(struct offcut_action *self, const struct offcut_strv *files)
{
    for (size_t i = 0; i < files->count; i++) {
        const struct offcut_scan *scan = offcut_files_scan(&self->build->files, files->items[i]);
        if (scan && scan->uses_clock)
            return true;
    }
    return false;
}

void offcut_action_record_inputs(struct offcut_action *self, const struct offcut_reported *reported)
{
    if (!self->cacheable)
        return;
    struct offcut_inputs inputs = *self->search;
    struct offcut_error why;
    if (!inputs.fixed_clock && mentions_clock(self, reported->files))
        inputs.fixed_clock = !offcut_versions_use_clock(self);
    if (!(self->has_manifest = offcut_manifest_make(&self->build->snapshot, &inputs, &self->portability,
                                                    reported, &self->manifest, &why)))
        offcut_action_forgo_cache(self, why.text);
}

/* Without a reason, the owner will try another way, whose bytes would not be those of a clean build. So a
 * failure for which the machine is to blame always ends the build. */
static bool fail(struct offcut_action *self, const struct offcut_error *err, bool starved)
{
    self->failure = offcut_build_text(self->build, "%s", err->text);
    if (self->reason && err->code == OFFCUT_ETOOL)
        return offcut_build_give_up(self->build, self->reason, err);
    return (self->reason || starved || err->code == OFFCUT_EWRITE || err->code == OFFCUT_ENOMEM) &&
           offcut_build_blame(self->build, err);
}

bool offcut_action_fail(struct offcut_action *self, const struct offcut_error *err)
{
    return fail(self, err, false);
}

static bool run_command(struct offcut_action *self, const struct offcut_strv *argv)
{
    struct offcut_build *build = self->build;
    struct offcut_strv env = offcut_build_env(build, self->env);
    struct offcut_buf log = { .arena = &build->arena };
    struct offcut_command command = { argv, &env, &self->out, &log,
                                      .log_like_ours = self->flags & OFFCUT_ACTION_TERMINAL };
    struct offcut_exit result;
    struct offcut_error err;
    if (!offcut_scheduler_spawn(build->scheduler, self->label, &command, &result, &err))
        return fail(self, &err, false);
    self->cpu_seconds += result.cpu_seconds;
    offcut_buf_add_replacing(&self->log, offcut_buf_span(&log), has_folder(self) ? self->prefix : NULL, "");
    if (result.status == 0)
        return true;
    offcut_error_set(&err, OFFCUT_ETOOL, "%s failed with status %d: %s", self->label, result.status,
                     offcut_buf_text(&self->log));
    return fail(self, &err, offcut_starved(&result, offcut_buf_span(&log), build->scratch));
}

static bool write_inputs(struct offcut_action *self)
{
    struct offcut_error err;
    if (self->input_count && has_folder(self) && !offcut_dir_make(self->prefix, &err))
        return offcut_build_fail(self->build, &err);
    for (; self->input_count > 0; self->input_count--)
        if (!offcut_build_write(self->build, self->inputs[self->input_count - 1].path,
                                self->inputs[self->input_count - 1].bytes))
            return false;
    return true;
}

bool offcut_action_execute(struct offcut_action *self)
{
    struct offcut_error err;
    if (!write_inputs(self))
        return false;
    for (size_t i = 0; i < self->command_count; i++)
        if (!run_command(self, &self->commands[i]))
            return false;
    for (size_t i = 0; i < OFFCUT_ACTION_OUTPUTS; i++) {
        const char *path = self->paths[i];
        if (path && (i == 0 || offcut_file_is_regular(path)) &&
            !(offcut_file_read(path, &self->files[i], &err) && offcut_disk_has_room(path, &err) &&
              (!(self->flags & OFFCUT_ACTION_CARELESS) ||
               offcut_disk_wrote_all(path, offcut_buf_span(&self->files[i]), &err))))
            return fail(self, &err, false);
    }
    return true;
}

/* Of a wrapper's variables only the loader's can matter to a part, and the others may be secrets. */
static bool write_request(struct offcut_action *self, struct offcut_buf *out, struct offcut_error *err)
{
    struct offcut_build *build = self->build;
    struct offcut_strv env = { .arena = &build->arena }, files = { .arena = &build->arena };
    if (self->env)
        offcut_strv_extend(&env, self->env);
    for (size_t i = 0; i < build->env.count; i++)
        if (offcut_starts(build->env.items[i], "LD_"))
            offcut_strv_add(&env, build->env.items[i]);
    /* The job that the action needs may have turned an input into another file. */
    for (size_t i = 0; i < self->reads.count; i++)
        if (!self->needs || offcut_file_is_regular(self->reads.items[i]))
            offcut_strv_add(&files, self->reads.items[i]);
    for (size_t c = 0; self->names_files && c < self->command_count; c++)
        for (size_t i = 1; i < self->commands[c].count; i++)
            if (offcut_named_file(self->commands[c].items[i]))
                offcut_strv_add(&files, offcut_named_file(self->commands[c].items[i]));
    const struct offcut_request request = { build->scratch,       &files, self->commands,
                                            self->command_count,  &env,   self->paths,
                                            OFFCUT_ACTION_OUTPUTS };
    return offcut_protocol_write_request(&request, &build->identities, out, err) &&
           offcut_arena_ok(&build->arena, err);
}

/* What does not come back is made here. */
static bool send_to_runner(void *owner)
{
    struct offcut_action *self = owner;
    struct offcut_runner *runner = &self->build->runner;
    if (offcut_action_is_cached(self) || self->job->is_stopped || !offcut_runner_is_worth_trying(runner))
        return true;
    struct offcut_buf request = { .arena = &self->build->arena }, reply = { .arena = &self->build->arena };
    struct offcut_error err;
    if (!write_request(self, &request, &err)) {
        offcut_runner_note_failure(runner, &err);
    } else if (offcut_runner_exchange(runner, self->build->scratch, &request, self->priority, &reply)) {
        struct offcut_record_reader in = { .rest = offcut_buf_span(&reply) };
        read_reply(self, &in);
        self->cpu_seconds = (double)offcut_record_number(&in) / 1e6;
        if (!(self->returned = !in.failed))
            offcut_action_clear(self);
        else
            offcut_job_add_worth(&self->build->graph, self->cpu_seconds);
    }
    offcut_buf_free(&request);
    offcut_buf_free(&reply);
    return true;
}

static void take_snapshot(struct offcut_action *self)
{
    struct offcut_build *build = self->build;
    struct offcut_digest offcut;
    struct offcut_error ignored;
    if (offcut_identity_of_self(&build->identities, &offcut, &ignored))
        offcut_file_notes_load(&build->file_notes, &offcut, self->search);
    offcut_snapshot_take(&build->snapshot, self->search, self->source);
}

static bool make(void *owner)
{
    struct offcut_action *self = owner;
    bool ok = true;
    if (!offcut_action_is_cached(self)) {
        self->job->label = self->returned ? "take part" : self->label;
        self->started = offcut_now();
        offcut_outputs_watch_side_files(self);
        if (self->search && self->cacheable)
            take_snapshot(self);
        ok = self->make ? self->make(self->owner)
                        : (self->returned || offcut_action_execute(self)) &&
                              (!self->revise || self->revise(self->owner));
    }
    self->build->tally.parts_compiled += ok && !self->cached && self->flags & OFFCUT_ACTION_IS_PART;
    return ok || self->failure; /* A failure that ends the build has done so. */
}

struct offcut_job *offcut_action_add(struct offcut_action *self)
{
    struct offcut_build *build = self->build;
    build->tally.steps += (self->flags & OFFCUT_ACTION_IS_STEP) != 0;
    build->tally.parts += (self->flags & OFFCUT_ACTION_IS_PART) != 0;
    if (self->cacheable)
        look_up(self);
    if (self->cached || !write_inputs(self)) {
        drop_commands(self);
        return NULL;
    }
    struct offcut_job *before = self->needs;
    if (self->flags & OFFCUT_ACTION_TRAVELS && offcut_runner_is_worth_trying(&build->runner)) {
        before = offcut_job_add_as(&build->graph, OFFCUT_JOB_REMOTE, "part on the runner", self->priority,
                                   send_to_runner, self);
        offcut_job_needs(before, self->needs);
    }
    self->job = offcut_job_add(&build->graph, "fetch", self->priority, make, self);
    offcut_job_needs(self->job, before);
    struct offcut_job *stored = offcut_job_add(&build->graph, "store", OFFCUT_PRIORITY_LIGHT, conclude, self);
    offcut_job_needs(stored, self->job);
    return stored;
}
