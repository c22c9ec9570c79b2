#include "exec/protocol.h"

#include "base/file.h"
#include "base/scratch.h"
#include "cache/entry.h"
#include "cache/inputs/identity.h"
#include "cache/record.h"
#include "driver/clang/heap.h"
#include "exec/memory.h"
#include "exec/scheduler.h"

#define MESSAGE_START "offcut errand\n"

enum { LENGTH_SIZE = 8 };

struct offcut_digest offcut_protocol_request_key(void)
{
    return offcut_digest_of(offcut_span_of("errand 2 of offcut " OFFCUT_VERSION));
}

bool offcut_protocol_wrap(struct offcut_span contents, const struct offcut_digest *key,
                          struct offcut_buf *out)
{
    struct offcut_buf entry = { 0 };
    bool ok = offcut_entry_encode(contents, key, &entry);
    offcut_buf_add_text(out, MESSAGE_START);
    offcut_buf_add_le(out, LENGTH_SIZE, entry.size);
    offcut_buf_add_span(out, offcut_buf_span(&entry));
    offcut_buf_free(&entry);
    return ok && !out->failed;
}

bool offcut_protocol_unwrap(struct offcut_span text, const struct offcut_digest *key, struct offcut_buf *out)
{
    const char *start = offcut_span_find(text, MESSAGE_START);
    if (!start)
        return false;
    struct offcut_record_reader in = { .rest = offcut_span_between(start + strlen(MESSAGE_START),
                                                                   text.data + text.size) };
    uint64_t size = offcut_record_number(&in);
    return size <= in.rest.size && offcut_entry_decode((struct offcut_span){ in.rest.data, size }, key,
                                                       OFFCUT_PROTOCOL_MOST_BYTES, out);
}

struct service {
    struct offcut_store *store;
    struct offcut_pool *pool;
    struct offcut_record_reader in;
    const char *their_folder;
    struct offcut_buf folder, out, log, output, by_product;
    double cpu_seconds;
    bool ok;
    struct offcut_error *err;
};

static bool fail_malformed(const struct service *self)
{
    return offcut_fail(self->err, OFFCUT_EFORMAT, "the request is malformed");
}

/* Reads a path in the sender's scratch folder, appends ours for it, and makes the folder that it lies in. */
static bool read_path(struct service *self, struct offcut_buf *out)
{
    const char *theirs = offcut_record_bytes(&self->in).data;
    if (!offcut_starts(theirs, self->their_folder) || theirs[strlen(self->their_folder)] != '/' ||
        strstr(theirs + strlen(self->their_folder), "/../"))
        return fail_malformed(self);
    struct offcut_buf parent = { 0 };
    offcut_buf_printf(out, "%s%s", self->folder.data, theirs + strlen(self->their_folder));
    offcut_buf_add_span(&parent, offcut_path_dir(offcut_buf_text(out)));
    bool ok = offcut_buf_ok(out, self->err) && offcut_buf_ok(&parent, self->err) &&
              offcut_dir_make(parent.data, self->err);
    offcut_buf_free(&parent);
    return ok;
}

static bool take_input(struct service *self)
{
    struct offcut_buf path = { 0 };
    bool ok =
        read_path(self, &path) && offcut_file_write(path.data, offcut_record_bytes(&self->in), self->err);
    offcut_buf_free(&path);
    return ok;
}

static bool take_by_product(struct service *self)
{
    struct offcut_buf path = { 0 };
    bool ok = read_path(self, &path) && offcut_file_read(path.data, &self->by_product, self->err);
    offcut_buf_free(&path);
    return ok;
}

static bool check_same(const struct service *self, const char *path, const struct offcut_digest *ours,
                       struct offcut_span theirs, const char *what)
{
    return offcut_span_equal((struct offcut_span){ (const char *)ours->bytes, sizeof ours->bytes }, theirs) ||
           offcut_fail(self->err, OFFCUT_ETOOL, "%s%s differs from the sender's", path, what);
}

static bool check_file(struct service *self)
{
    const char *path = offcut_record_bytes(&self->in).data;
    struct offcut_view view;
    bool ok = offcut_view_open(path, &view, self->err);
    if (ok) {
        struct offcut_digest digest = offcut_digest_of(view.bytes);
        ok = check_same(self, path, &digest, offcut_record_bytes(&self->in), "");
    }
    offcut_view_close(&view);
    return ok;
}

static void read_words(struct service *self, struct offcut_strv *out)
{
    struct offcut_buf word = { 0 };
    for (uint64_t left = offcut_record_number(&self->in); left > 0 && !self->in.failed; left--) {
        offcut_buf_resize(&word, 0);
        offcut_buf_add_replacing(&word, offcut_record_bytes(&self->in), self->their_folder,
                                 self->folder.data);
        offcut_strv_add(out, offcut_buf_text(&word));
    }
    out->failed |= word.failed;
    offcut_buf_free(&word);
}

static bool run_command(struct service *self)
{
    struct offcut_span theirs = offcut_record_bytes(&self->in);
    struct offcut_strv argv = { 0 }, env = { 0 };
    read_words(self, &argv);
    read_words(self, &env);
    offcut_heap_add_settings(&env);
    struct offcut_digest ours;
    struct offcut_command command = { .argv = &argv, .env = &env, .out = &self->out, .log = &self->log };
    struct offcut_exit result = { 0 };
    bool ok = offcut_strv_ok(&argv, self->err) && offcut_strv_ok(&env, self->err) &&
              ((argv.count && !self->in.failed) || fail_malformed(self)) &&
              offcut_identity_of(self->store, NULL, argv.items[0], &env, &ours, self->err) &&
              check_same(self, argv.items[0], &ours, theirs, ", or a library that it loads,") &&
              offcut_pool_run(self->pool, "part", &command, &result, self->err) &&
              (result.status == 0 || offcut_fail(self->err, OFFCUT_ETOOL, "%s failed with status %d: %s",
                                                 argv.items[0], result.status, offcut_buf_text(&self->log)));
    self->cpu_seconds += result.cpu_seconds;
    offcut_strv_free(&argv);
    offcut_strv_free(&env);
    return ok;
}

static void carry_out(void *owner)
{
    struct service *self = owner;
    struct offcut_buf output = { 0 };
    self->their_folder = offcut_record_bytes(&self->in).data;
    bool ok = (*self->their_folder || fail_malformed(self)) && read_path(self, &output);
    while (ok && self->in.rest.size) {
        uint64_t item = offcut_record_number(&self->in);
        ok = item == OFFCUT_PROTOCOL_INPUT        ? take_input(self)
             : item == OFFCUT_PROTOCOL_FILE       ? check_file(self)
             : item == OFFCUT_PROTOCOL_COMMAND    ? run_command(self)
             : item == OFFCUT_PROTOCOL_BY_PRODUCT ? take_by_product(self)
                                                  : fail_malformed(self);
    }
    self->ok = ok && offcut_file_read(output.data, &self->output, self->err);
    offcut_buf_free(&output);
}

static void add_messages(const struct service *self, const struct offcut_buf *text, struct offcut_buf *record)
{
    struct offcut_buf theirs = { 0 };
    offcut_buf_add_replacing(&theirs, offcut_buf_span(text), self->folder.data, self->their_folder);
    offcut_record_add(record, offcut_buf_span(&theirs));
    record->failed |= text->failed || theirs.failed;
    offcut_buf_free(&theirs);
}

static bool write_reply(const struct service *self, struct offcut_span request, struct offcut_buf *reply)
{
    struct offcut_buf record = { 0 };
    add_messages(self, &self->out, &record);
    add_messages(self, &self->log, &record);
    offcut_record_add(&record, offcut_buf_span(&self->output));
    offcut_record_add(&record, offcut_buf_span(&self->by_product));
    offcut_record_add_number(&record, (uint64_t)(self->cpu_seconds * 1e6));
    struct offcut_digest key = offcut_digest_of(request);
    bool ok = (!record.failed && offcut_protocol_wrap(offcut_buf_span(&record), &key, reply)) ||
              offcut_fail_memory(self->err);
    offcut_buf_free(&record);
    return ok;
}

/* A pool of one job, so that a signal ends the compiler and leaves no files. */
bool offcut_protocol_serve(struct offcut_store *store, struct offcut_span message, struct offcut_buf *reply,
                           int *signal, struct offcut_error *err)
{
    struct service self = { .store = store, .err = err };
    struct offcut_buf request = { 0 };
    struct offcut_digest key = offcut_protocol_request_key();
    int lock;
    offcut_error_set(err, OFFCUT_ETOOL, "the part was cancelled");
    if ((offcut_protocol_unwrap(message, &key, &request) ||
         offcut_fail(err, OFFCUT_EFORMAT, "standard input is not a part from Offcut " OFFCUT_VERSION)) &&
        offcut_pool_open(1, OFFCUT_MEMORY_UNCHECKED, NULL, NULL, &self.pool, err) &&
        offcut_scratch_open(&self.folder, &lock, err)) {
        self.in.rest = offcut_buf_span(&request);
        (void)offcut_pool_perform(self.pool, carry_out, &self, false);
        offcut_scratch_close(&self.folder, lock);
    }
    struct offcut_pool_summary summary = offcut_pool_close(self.pool);
    json_decref(summary.timeline);
    *signal = summary.signal;
    bool ok = self.ok && write_reply(&self, offcut_buf_span(&request), reply);
    offcut_buf_free(&request);
    offcut_buf_free(&self.folder);
    offcut_buf_free(&self.out);
    offcut_buf_free(&self.log);
    offcut_buf_free(&self.output);
    offcut_buf_free(&self.by_product);
    return ok;
}
