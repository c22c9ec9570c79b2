/* A writer keeps copies of its inputs, and hands them all to the maker of their vendor's format. */
#include "api/call.h"

#include "base/file.h"
#include "check/options.h"
#include "format/fatbin.h"
#include "format/nvidia/create.h"

#include <stdlib.h>

struct offcut_api_writer {
    struct offcut_bundle_layout layout;
    bool names_mode;
    uint64_t limit;
    struct offcut_buf *copies; /* each holds a name, a NUL, and the input */
    size_t count, capacity;
};

static bool take_option(void *context, const char *name, const char *value, struct offcut_error *err)
{
    struct offcut_api_writer *writer = context;
    if (strcmp(name, "compress") != 0)
        return offcut_max_size_parse(value, &writer->limit, err);
    writer->names_mode = true;
    return offcut_compression_parse(value, &writer->layout.how, err);
}

offcut_status_t offcut_writer_new(const char *const *options, offcut_writer_t **out, char **message)
{
    static const char *const valid[] = { "compress=", "max-size=", NULL };
    struct offcut_error err;
    struct offcut_api_writer writer = { .layout = { .how.mode = OFFCUT_COMPRESS_FAST,
                                                    .ccob_version = 2,
                                                    .alignment = OFFCUT_BUNDLE_ALIGNMENT },
                                        .limit = OFFCUT_DEFAULT_MAX_SIZE };
    *out = NULL;
    if (!offcut_call_options(options, valid, take_option, &writer, &err))
        return offcut_call_result(false, &err, message);
    *out = malloc(sizeof writer);
    if (*out)
        **out = writer;
    return offcut_call_result(*out || offcut_fail_memory(&err), &err, message);
}

void offcut_writer_free(offcut_writer_t *writer)
{
    if (!writer)
        return;
    for (size_t i = 0; i < writer->count; i++)
        offcut_buf_free(&writer->copies[i]);
    free(writer->copies);
    free(writer);
}

static bool add(struct offcut_api_writer *writer, const char *name, struct offcut_span bytes,
                struct offcut_error *err)
{
    if (bytes.size == 0)
        return offcut_fail(err, OFFCUT_EFORMAT, "%s: the input is empty", name);
    struct offcut_buf *copies =
        offcut_grow(writer->copies, &writer->capacity, writer->count + 1, sizeof *copies);
    if (!copies)
        return offcut_fail_memory(err);
    writer->copies = copies;
    struct offcut_buf copy = { 0 };
    offcut_buf_add(&copy, name, strlen(name) + 1);
    offcut_buf_add_span(&copy, bytes);
    if (copy.failed) {
        offcut_buf_free(&copy);
        return offcut_fail_memory(err);
    }
    copies[writer->count++] = copy;
    return true;
}

offcut_status_t offcut_writer_add(offcut_writer_t *writer, const char *name, const void *data, size_t size,
                                  char **message)
{
    struct offcut_error err;
    return offcut_call_result(add(writer, name, (struct offcut_span){ data, size }, &err), &err, message);
}

static bool make(const struct offcut_api_writer *writer, struct offcut_buf *out, struct offcut_error *err)
{
    if (writer->count == 0)
        return offcut_fail(err, OFFCUT_EUSAGE,
                           "a bundle needs at least one code object, cubin or PTX module");
    struct offcut_fatbin_input *inputs = calloc(writer->count, sizeof *inputs);
    if (!inputs)
        return offcut_fail_memory(err);
    for (size_t i = 0; i < writer->count; i++) {
        const char *name = writer->copies[i].data;
        inputs[i].name = name;
        inputs[i].bytes = offcut_span_between(name + strlen(name) + 1, name + writer->copies[i].size);
    }
    /* Some builds of comgr mix up compressed bundles, and finding out takes a child process. */
    struct offcut_bundle_layout layout = writer->layout;
    if (!writer->names_mode)
        layout.how.mode = OFFCUT_COMPRESS_OFF;
    bool ok = offcut_nvcreate_takes(inputs->bytes)
                  ? offcut_nvcreate(inputs, writer->count, writer->layout.how, NULL, writer->limit, out, err)
                  : offcut_fatbin_create(inputs, writer->count, &layout, writer->limit, out, err);
    free(inputs);
    return ok;
}

offcut_status_t offcut_writer_make(const offcut_writer_t *writer, void **data, size_t *size, char **message)
{
    struct offcut_error err;
    struct offcut_buf bundle = { 0 };
    bool ok = make(writer, &bundle, &err);
    if (!ok)
        offcut_buf_free(&bundle);
    *data = bundle.data;
    *size = bundle.size;
    return offcut_call_result(ok, &err, message);
}

offcut_status_t offcut_writer_save(const offcut_writer_t *writer, const char *path, char **message)
{
    struct offcut_error err;
    struct offcut_buf bundle = { 0 };
    bool ok = make(writer, &bundle, &err) && offcut_file_write(path, offcut_buf_span(&bundle), &err);
    offcut_buf_free(&bundle);
    return offcut_call_result(ok, &err, message);
}
