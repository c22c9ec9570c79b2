#include "exec/serve.h"

#include "base/file.h"
#include "cache/record.h"
#include "exec/build.h"
#include "exec/protocol.h"

struct service {
    struct offcut_build build;
    struct offcut_record_reader in;
    const char *their_folder;
    struct offcut_buf outputs;
    double cpu_seconds;
    struct offcut_error err;
};

static bool fail_malformed(struct service *self)
{
    return offcut_fail(&self->err, OFFCUT_EFORMAT, "the request is malformed");
}

/* Our path for one in the sender's scratch folder; NULL for any other. */
static const char *our_path(struct service *self, const char *theirs)
{
    const char *rest = offcut_starts(theirs, self->their_folder) ? theirs + strlen(self->their_folder) : "";
    if (*rest == '/' && !strstr(rest, "/../"))
        return offcut_build_text(&self->build, "%s%s", self->build.scratch, rest);
    (void)fail_malformed(self);
    return NULL;
}

static bool take_input(struct service *self)
{
    const char *path = our_path(self, offcut_record_bytes(&self->in).data);
    return path &&
           offcut_dir_make(offcut_build_text(&self->build, "%.*s", (int)offcut_path_dir(path).size, path),
                           &self->err) &&
           offcut_file_write(path, offcut_record_bytes(&self->in), &self->err);
}

static bool take_output(struct service *self)
{
    struct offcut_buf bytes = { .arena = &self->build.arena };
    const char *path = offcut_record_bytes(&self->in).data;
    if (*path && !((path = our_path(self, path)) && offcut_file_read(path, &bytes, &self->err)))
        return false;
    offcut_record_add(&self->outputs, offcut_buf_span(&bytes));
    return true;
}

static bool check_same(struct service *self, const char *path, const struct offcut_digest *ours,
                       struct offcut_span theirs, const char *what)
{
    return offcut_span_equal((struct offcut_span){ (const char *)ours->bytes, sizeof ours->bytes }, theirs) ||
           offcut_fail(&self->err, OFFCUT_ETOOL, "%s%s differs from the sender's", path, what);
}

static bool check_file(struct service *self)
{
    const char *path = offcut_record_bytes(&self->in).data;
    struct offcut_buf bytes = { .arena = &self->build.arena };
    if (!offcut_file_read(path, &bytes, &self->err))
        return false;
    struct offcut_digest digest = offcut_digest_of(offcut_buf_span(&bytes));
    return check_same(self, path, &digest, offcut_record_bytes(&self->in), "");
}

static struct offcut_span translate(struct service *self, struct offcut_span text, const char *from,
                                    const char *to)
{
    struct offcut_buf result = { .arena = &self->build.arena };
    offcut_buf_add_replacing(&result, text, from, to);
    return offcut_buf_span(&result);
}

static struct offcut_strv read_words(struct service *self)
{
    struct offcut_strv words = { .arena = &self->build.arena };
    for (uint64_t left = offcut_record_number(&self->in); left > 0 && !self->in.failed; left--)
        offcut_strv_add_span(
            &words, translate(self, offcut_record_bytes(&self->in), self->their_folder, self->build.scratch));
    return words;
}

static bool run_command(struct service *self)
{
    struct offcut_build *build = &self->build;
    struct offcut_span theirs = offcut_record_bytes(&self->in);
    struct offcut_strv argv = read_words(self), env = read_words(self);
    if (!argv.count || self->in.failed)
        return fail_malformed(self);
    struct offcut_digest ours;
    struct offcut_command command = { .argv = &argv, .env = &env, .out = &build->out, .log = &build->log };
    struct offcut_exit result;
    if (!offcut_identity_of(&build->identities, argv.items[0], &env, &ours, &self->err) ||
        !check_same(self, argv.items[0], &ours, theirs, ", or a library that it loads,") ||
        !offcut_scheduler_spawn(build->scheduler, "part", &command, &result, &self->err))
        return false;
    self->cpu_seconds += result.cpu_seconds;
    return result.status == 0 || offcut_fail(&self->err, OFFCUT_ETOOL, "%s failed with status %d: %s",
                                             argv.items[0], result.status, offcut_buf_text(&build->log));
}

static bool carry_out(void *owner)
{
    struct service *self = owner;
    self->their_folder = offcut_record_bytes(&self->in).data;
    bool ok = *self->their_folder || fail_malformed(self);
    while (ok && self->in.rest.size) {
        uint64_t item = offcut_record_number(&self->in);
        ok = item == OFFCUT_PROTOCOL_INPUT     ? take_input(self)
             : item == OFFCUT_PROTOCOL_FILE    ? check_file(self)
             : item == OFFCUT_PROTOCOL_COMMAND ? run_command(self)
             : item == OFFCUT_PROTOCOL_OUTPUT  ? take_output(self)
                                               : fail_malformed(self);
    }
    return ok || offcut_build_fail(&self->build, &self->err);
}

static bool write_reply(struct service *self, struct offcut_span request, struct offcut_buf *reply)
{
    const struct offcut_build *build = &self->build;
    struct offcut_buf record = { .arena = &self->build.arena };
    offcut_record_add(&record,
                      translate(self, offcut_buf_span(&build->out), build->scratch, self->their_folder));
    offcut_record_add(&record,
                      translate(self, offcut_buf_span(&build->log), build->scratch, self->their_folder));
    offcut_buf_add_span(&record, offcut_buf_span(&self->outputs));
    offcut_record_add_number(&record, (uint64_t)(self->cpu_seconds * 1e6));
    struct offcut_digest key = offcut_digest_of(request);
    return !build->arena.failed && offcut_protocol_wrap(offcut_buf_span(&record), &key, reply);
}

/* A build of one job, so that a signal ends the compiler and leaves no files. */
bool offcut_serve(const struct offcut_settings *settings, struct offcut_span message,
                  struct offcut_buf *reply, int *signal, struct offcut_error *err)
{
    const struct offcut_settings alone = { .jobs = 1,
                                           .job_memory = OFFCUT_MEMORY_UNCHECKED,
                                           .cache_on = settings->cache_on,
                                           .cache_dir = settings->cache_dir,
                                           .cache_size = settings->cache_size };
    struct service self = { .build.settings = &alone, .outputs.arena = &self.build.arena };
    struct offcut_buf request = { .arena = &self.build.arena };
    struct offcut_digest key = offcut_protocol_request_key();
    offcut_build_open(&self.build);
    bool ok = offcut_protocol_unwrap(message, &key, &request) ||
              offcut_fail(err, OFFCUT_EFORMAT, "standard input is not a part from Offcut " OFFCUT_VERSION);
    if (ok) {
        self.in.rest = offcut_buf_span(&request);
        (void)offcut_job_add(&self.build.graph, "part", 0, carry_out, &self);
        offcut_build_run(&self.build);
        *err = self.build.detail;
        ok = self.build.outcome == OFFCUT_BUILT &&
             (write_reply(&self, offcut_buf_span(&request), reply) || offcut_fail_memory(err));
    }
    *signal = self.build.summary.signal;
    offcut_build_close(&self.build);
    return ok;
}
