#include "exec/protocol.h"

#include "base/file.h"
#include "cache/entry.h"
#include "cache/record.h"

#define MESSAGE_START "offcut part\n"

enum { LENGTH_SIZE = 8 };

struct offcut_digest offcut_protocol_request_key(void)
{
    return offcut_digest_of(offcut_span_of("request 3 of offcut " OFFCUT_VERSION));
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

static void add_digest(struct offcut_buf *record, const struct offcut_digest *digest)
{
    offcut_record_add(record, (struct offcut_span){ (const char *)digest->bytes, sizeof digest->bytes });
}

static void add_words(struct offcut_buf *record, const struct offcut_strv *words)
{
    offcut_record_add_number(record, words->count);
    for (size_t i = 0; i < words->count; i++)
        offcut_record_add(record, offcut_span_of(words->items[i]));
}

static bool add_file(const char *path, bool is_ours, struct offcut_files *files, struct offcut_buf *out,
                     struct offcut_error *err)
{
    offcut_record_add_number(out, is_ours ? OFFCUT_PROTOCOL_INPUT : OFFCUT_PROTOCOL_FILE);
    offcut_record_add(out, offcut_span_of(path));
    if (is_ours) {
        struct offcut_view view;
        bool ok = offcut_view_open(path, &view, err);
        if (ok)
            offcut_record_add(out, view.bytes);
        offcut_view_close(&view);
        return ok;
    }
    const struct offcut_known_file *file = offcut_files_get(files, path, false);
    if (file)
        add_digest(out, &file->digest);
    return file || offcut_fail(err, OFFCUT_EIO, "%s is not a regular file at rest", path);
}

bool offcut_protocol_write_request(const struct offcut_request *request, struct offcut_identities *identities,
                                   struct offcut_buf *out, struct offcut_error *err)
{
    offcut_record_add(out, offcut_span_of(request->scratch));
    for (size_t i = 0; i < request->files->count; i++) {
        const char *path = request->files->items[i];
        if (!add_file(path, offcut_starts(path, request->scratch), identities->pins, out, err))
            return false;
    }
    for (size_t i = 0; i < request->command_count; i++) {
        struct offcut_digest identity;
        if (!offcut_identity_of(identities, request->commands[i].items[0], request->env, &identity, err))
            return false;
        offcut_record_add_number(out, OFFCUT_PROTOCOL_COMMAND);
        add_digest(out, &identity);
        add_words(out, &request->commands[i]);
        add_words(out, request->env);
    }
    for (size_t i = 0; i < request->output_count; i++) {
        offcut_record_add_number(out, OFFCUT_PROTOCOL_OUTPUT);
        offcut_record_add(out, offcut_span_of(request->outputs[i] ? request->outputs[i] : ""));
    }
    return offcut_buf_ok(out, err);
}
