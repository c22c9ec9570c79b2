/* libzip reads and writes through sources. Ours reads from memory and writes to a descriptor, so that an
 * archive is edited into another file, which needs no name. New contents are deflated here, since libzip 1.7
 * gives a member that keeps its method only zlib's slowest level. */
#include "format/wheel/zip.h"

#include "base/file.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

enum { DEFLATE_STEP = 1 << 20, DEFLATE_MEMORY = 8 };

static bool deflate_into(struct offcut_span rest, struct offcut_buf *out, struct offcut_error *err)
{
    z_stream stream = { 0 };
    int result = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, DEFLATE_MEMORY,
                              Z_DEFAULT_STRATEGY);
    while (result == Z_OK && (stream.next_out = (Bytef *)offcut_buf_reserve(out, DEFLATE_STEP))) {
        uInt offered = rest.size < DEFLATE_STEP ? (uInt)rest.size : DEFLATE_STEP;
        stream.next_in = (const Bytef *)rest.data;
        stream.avail_in = offered;
        stream.avail_out = DEFLATE_STEP;
        result = deflate(&stream, offered == rest.size ? Z_FINISH : Z_NO_FLUSH);
        rest = offcut_span_between((const char *)stream.next_in, rest.data + rest.size);
        offcut_buf_resize(out, out->size + DEFLATE_STEP - stream.avail_out);
    }
    (void)deflateEnd(&stream);
    return result == Z_STREAM_END || offcut_fail_memory(err);
}

bool offcut_zip_replace(const struct offcut_zip_member *member, struct offcut_span contents,
                        struct offcut_zip_edit *edit, struct offcut_error *err)
{
    edit->action = OFFCUT_ZIP_REPLACE;
    edit->size = contents.size;
    edit->crc = (uint32_t)crc32_z(0, (const Bytef *)contents.data, contents.size);
    if (!member->is_stored)
        return deflate_into(contents, &edit->packed, err);
    offcut_buf_add_span(&edit->packed, contents);
    return offcut_buf_ok(&edit->packed, err);
}

#ifdef OFFCUT_WITH_ZIP
#include <zip.h>

enum { MAX_DEFLATE_RATIO = 1032 }; /* two bits stand for at most 258 bytes */

struct zip_stream {
    struct offcut_span bytes;
    size_t at;
    zip_stat_t stat;
    int fd; /* to write to, or -1 */
    zip_error_t error;
};

static zip_int64_t fail_with_errno(struct zip_stream *stream)
{
    zip_error_set(&stream->error, ZIP_ER_WRITE, errno);
    return -1;
}

static zip_int64_t serve_writing(struct zip_stream *stream, void *data, zip_uint64_t size,
                                 zip_source_cmd_t command)
{
    const zip_source_args_seek_t *seek = data;
    off_t position;
    switch (command) {
    case ZIP_SOURCE_WRITE:
        return offcut_fd_write(stream->fd, (struct offcut_span){ data, size }) ? (zip_int64_t)size
                                                                               : fail_with_errno(stream);
    case ZIP_SOURCE_SEEK_WRITE:
        return lseek(stream->fd, seek->offset, seek->whence) < 0 ? fail_with_errno(stream) : 0;
    case ZIP_SOURCE_TELL_WRITE:
        position = lseek(stream->fd, 0, SEEK_CUR);
        return position < 0 ? fail_with_errno(stream) : position;
    default: /* The file's owner begins, commits and discards it. */
        return 0;
    }
}

static zip_int64_t serve(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command)
{
    struct zip_stream *stream = context;
    size_t left = stream->bytes.size - stream->at;
    zip_int64_t position;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return stream->fd < 0 ? ZIP_SOURCE_SUPPORTS_SEEKABLE : ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT:
        *(zip_stat_t *)data = stream->stat;
        return sizeof stream->stat;
    case ZIP_SOURCE_OPEN:
        stream->at = 0;
        return 0;
    case ZIP_SOURCE_READ:
        size = size < left ? size : left;
        memcpy(data, stream->bytes.data + stream->at, size);
        stream->at += size;
        return (zip_int64_t)size;
    case ZIP_SOURCE_SEEK:
        position = zip_source_seek_compute_offset(stream->at, stream->bytes.size, data, size, &stream->error);
        stream->at = position < 0 ? stream->at : (size_t)position;
        return position < 0 ? -1 : 0;
    case ZIP_SOURCE_TELL:
        return (zip_int64_t)stream->at;
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&stream->error, data, size);
    case ZIP_SOURCE_FREE:
        zip_error_fini(&stream->error);
        free(stream);
        return 0;
    default:
        return serve_writing(stream, data, size, command);
    }
}

/* With `deflated`, the bytes are that edit's. NULL if memory runs out. */
static zip_source_t *make_source(struct offcut_span bytes, const struct offcut_zip_edit *deflated, int fd)
{
    struct zip_stream *stream = malloc(sizeof *stream);
    if (!stream)
        return NULL;
    *stream = (struct zip_stream){ .bytes = bytes, .fd = fd };
    zip_error_init(&stream->error);
    zip_stat_init(&stream->stat);
    stream->stat.valid = ZIP_STAT_SIZE;
    stream->stat.size = bytes.size;
    if (deflated) {
        stream->stat.valid |= ZIP_STAT_COMP_SIZE | ZIP_STAT_COMP_METHOD | ZIP_STAT_CRC;
        stream->stat.size = deflated->size;
        stream->stat.comp_size = bytes.size;
        stream->stat.comp_method = ZIP_CM_DEFLATE;
        stream->stat.crc = deflated->crc;
    }
    zip_source_t *source = zip_source_function_create(serve, stream, NULL);
    if (!source)
        free(stream);
    return source;
}

static bool fail_as(zip_error_t *error, const char *what, struct offcut_error *err)
{
    int code = zip_error_code_zip(error);
    if (code == ZIP_ER_MEMORY)
        return offcut_fail_memory(err);
    if (code == ZIP_ER_WRITE)
        return offcut_fail(err, OFFCUT_EWRITE, "cannot write: %s", strerror(zip_error_code_system(error)));
    return offcut_fail(err, OFFCUT_EFORMAT, "%s (%s)", what, zip_error_strerror(error));
}

static zip_t *open_archive(struct offcut_span bytes, int fd, struct offcut_error *err)
{
    zip_error_t error;
    zip_error_init_with_code(&error, ZIP_ER_MEMORY);
    zip_source_t *source = make_source(bytes, NULL, fd);
    zip_t *archive = source ? zip_open_from_source(source, 0, &error) : NULL;
    if (!archive) {
        (void)fail_as(&error, "the zip archive is damaged or cut short", err);
        zip_source_free(source);
    }
    zip_error_fini(&error);
    return archive;
}

/* As Python reads it. libzip would take control characters for the symbols that MS-DOS drew for them. */
static const char *name_of(zip_t *archive, const zip_stat_t *stat)
{
    const char *raw = zip_get_name(archive, stat->index, ZIP_FL_ENC_RAW);
    for (const char *at = raw; at && *at; at++)
        if (*at & 0x80)
            return stat->name;
    return raw ? raw : stat->name;
}

/* `unclaimed` counts down the archive's bytes, which members may not share. */
static const char *fault_of(const zip_stat_t *stat, uint64_t *unclaimed)
{
    if (stat->encryption_method != ZIP_EM_NONE)
        return "it is encrypted";
    if (stat->comp_method != ZIP_CM_STORE && !zip_compression_method_supported(stat->comp_method, false))
        return "libzip cannot read its compression method";
    if (stat->comp_size > *unclaimed)
        return "the members overlap, or are larger than the archive";
    *unclaimed -= stat->comp_size;
    if ((stat->comp_method == ZIP_CM_STORE && stat->size != stat->comp_size) ||
        (stat->comp_method == ZIP_CM_DEFLATE && stat->size / MAX_DEFLATE_RATIO > stat->comp_size))
        return "its data cannot have the size that the archive states";
    return NULL;
}

bool offcut_zip_open(struct offcut_span bytes, struct offcut_zip *out, struct offcut_error *err)
{
    *out = (struct offcut_zip){ .archive = open_archive(bytes, -1, err), .bytes = bytes };
    if (!out->archive)
        return false;
    size_t count = (size_t)zip_get_num_entries(out->archive, 0);
    out->members = calloc(count + 1, sizeof *out->members);
    if (!out->members)
        return offcut_fail_memory(err);
    for (; out->count < count; out->count++) {
        struct offcut_zip_member *member = &out->members[out->count];
        zip_stat_t stat;
        if (zip_stat_index(out->archive, out->count, 0, &stat) != 0 ||
            zip_file_get_external_attributes(out->archive, out->count, 0, &member->system,
                                             &member->attributes) != 0)
            return fail_as(zip_get_error(out->archive), "the zip archive is damaged", err);
        member->name = name_of(out->archive, &stat);
        member->size = stat.size;
        member->time = stat.mtime;
        member->is_stored = stat.comp_method == ZIP_CM_STORE;
    }
    return true;
}

bool offcut_zip_check(const struct offcut_zip *zip, struct offcut_error *err)
{
    uint64_t unclaimed = zip->bytes.size;
    for (size_t i = 0; i < zip->count; i++) {
        zip_stat_t stat;
        if (zip_stat_index(zip->archive, i, 0, &stat) != 0)
            return fail_as(zip_get_error(zip->archive), "the zip archive is damaged", err);
        const char *fault = fault_of(&stat, &unclaimed);
        if (fault)
            return offcut_fail(err, OFFCUT_EFORMAT, "%.300s: %s", zip->members[i].name, fault);
    }
    return true;
}

bool offcut_zip_read(const struct offcut_zip *zip, size_t index, struct offcut_buf *out,
                     struct offcut_error *err)
{
    static const char damaged[] = "its data is damaged";
    size_t size = zip->members[index].size, done = 0;
    offcut_buf_resize(out, 0);
    char *room = offcut_buf_reserve(out, size);
    if (!room)
        return offcut_fail_memory(err);
    zip_file_t *file = zip_fopen_index(zip->archive, index, 0);
    if (!file)
        return fail_as(zip_get_error(zip->archive), damaged, err);
    /* One byte more is asked for, in the place of the buffer's NUL: libzip checks the CRC at the end. */
    zip_int64_t got = 1;
    while (got > 0 && done <= size) {
        size_t wanted = size + 1 - done;
        got = zip_fread(file, room + done, wanted < DEFLATE_STEP ? wanted : DEFLATE_STEP);
        done += got > 0 ? (size_t)got : 0;
    }
    bool ok = got >= 0 || fail_as(zip_file_get_error(file), damaged, err);
    (void)zip_fclose(file);
    if (done > size || (done < size && (ok || err->code != OFFCUT_ENOMEM)))
        ok = offcut_fail(err, OFFCUT_EFORMAT,
                         "%s: it unpacks to %s than the %zu bytes that the archive states", damaged,
                         done > size ? "more" : "less", size);
    offcut_buf_resize(out, ok ? size : 0);
    return ok;
}

void offcut_zip_close(struct offcut_zip *zip)
{
    if (zip->archive)
        zip_discard(zip->archive);
    free(zip->members);
    *zip = (struct offcut_zip){ 0 };
}

static bool apply(zip_t *archive, size_t index, const struct offcut_zip_member *member,
                  const struct offcut_zip_edit *edit)
{
    if (edit->action != OFFCUT_ZIP_REPLACE)
        return edit->action == OFFCUT_ZIP_KEEP || zip_delete(archive, index) == 0;
    zip_source_t *source = make_source(offcut_buf_span(&edit->packed), member->is_stored ? NULL : edit, -1);
    if (!source)
        zip_error_set(zip_get_error(archive), ZIP_ER_MEMORY, 0);
    if (!source || zip_file_replace(archive, index, source, 0) != 0) {
        zip_source_free(source);
        return false;
    }
    /* In this order: libzip 1.7 forgets the method if anything else has changed. */
    return zip_set_file_compression(archive, index, member->is_stored ? ZIP_CM_STORE : ZIP_CM_DEFLATE, 0) ==
               0 &&
           zip_file_set_mtime(archive, index, member->time, 0) == 0;
}

bool offcut_zip_write(const struct offcut_zip *zip, const struct offcut_zip_edit *edits, int fd,
                      struct offcut_error *err)
{
    bool has_edits = false;
    for (size_t i = 0; i < zip->count; i++)
        has_edits |= edits[i].action != OFFCUT_ZIP_KEEP;
    if (!has_edits) /* libzip would write nothing. */
        return offcut_fd_write(fd, zip->bytes) ||
               offcut_fail(err, OFFCUT_EWRITE, "cannot write: %s", strerror(errno));
    zip_t *archive = open_archive(zip->bytes, fd, err);
    if (!archive)
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < zip->count; i++)
        ok = apply(archive, i, &zip->members[i], &edits[i]);
    if (ok && zip_close(archive) == 0)
        return true;
    (void)fail_as(zip_get_error(archive), "cannot rewrite the zip archive", err);
    zip_discard(archive);
    return false;
}

#else

static bool fail_without_libzip(struct offcut_error *err)
{
    return offcut_fail(err, OFFCUT_EUNSUPPORTED, "a static build of Offcut cannot open wheels");
}

bool offcut_zip_open(struct offcut_span bytes, struct offcut_zip *out, struct offcut_error *err)
{
    *out = (struct offcut_zip){ .bytes = bytes };
    return fail_without_libzip(err);
}

bool offcut_zip_check(const struct offcut_zip *zip, struct offcut_error *err)
{
    (void)zip;
    return fail_without_libzip(err);
}

bool offcut_zip_read(const struct offcut_zip *zip, size_t index, struct offcut_buf *out,
                     struct offcut_error *err)
{
    (void)zip, (void)index, (void)out;
    return fail_without_libzip(err);
}

void offcut_zip_close(struct offcut_zip *zip)
{
    *zip = (struct offcut_zip){ 0 };
}

bool offcut_zip_write(const struct offcut_zip *zip, const struct offcut_zip_edit *edits, int fd,
                      struct offcut_error *err)
{
    (void)zip, (void)edits, (void)fd;
    return fail_without_libzip(err);
}

#endif
