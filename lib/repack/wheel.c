/* The input is read once, for each file's digest and whether it has device code. For each output, those that
 * have are unpacked again, repacked, checked and compressed, one at a time and in memory. libzip then copies
 * the other members as they are. Last, the new wheel is read back, and each file compared with what was
 * meant. */
#include "repack/wheel.h"

#include "format/wheel/wheel.h"

#include <stdlib.h>

static bool fail_in(const char *wheel, const char *member, struct offcut_error *err)
{
    return offcut_fail(err, err->code, "%s%s%.300s: %s", wheel, *member ? "/" : "", member, err->text);
}

static bool read_file(const char *path, const struct offcut_zip *zip, size_t index, struct offcut_buf *out,
                      struct offcut_error *err)
{
    return offcut_zip_read(zip, index, out, err) || fail_in(path, zip->members[index].name, err);
}

bool offcut_wheel_has_code(struct offcut_span bytes, const char *path,
                           const struct offcut_repack_options *options, bool *found,
                           struct offcut_strv *warnings, struct offcut_error *err)
{
    struct offcut_zip zip;
    struct offcut_buf contents = { 0 }, name = { 0 };
    struct offcut_strv own = { 0 };
    enum offcut_holding holding = OFFCUT_HOLDS_NOTHING;
    bool ok = offcut_wheel_open(bytes, options->limit, &zip, err) || fail_in(path, "", err);
    for (size_t i = 0; ok && holding != OFFCUT_HOLDS_CODE && i < zip.count; i++)
        if (offcut_wheel_select(path, zip.members[i].name, options->excluded, &name))
            ok = offcut_buf_ok(&name, err) && read_file(path, &zip, i, &contents, err) &&
                 offcut_detect_code(offcut_buf_span(&contents), name.data, options->limit, &holding, &own,
                                    err);
    *found = holding == OFFCUT_HOLDS_CODE;
    if (!*found)
        offcut_strv_extend(warnings, &own);
    offcut_strv_free(&own);
    offcut_buf_free(&name);
    offcut_buf_free(&contents);
    offcut_zip_close(&zip);
    return ok;
}

static bool is_signature(const char *member)
{
    return offcut_wheel_is_metadata(member, "RECORD.jws") || offcut_wheel_is_metadata(member, "RECORD.p7s");
}

static void describe(struct offcut_span contents, struct offcut_wheel_file *file,
                     struct offcut_record_row *row)
{
    file->checksum = offcut_checksum(contents);
    row->size = contents.size;
    if (row->has_digest)
        row->digest = offcut_digest_of(contents);
}

static bool read_files(struct offcut_wheel_input *wheel, const struct offcut_repack_options *options,
                       bool *has_unexamined, struct offcut_error *err)
{
    struct offcut_buf contents = { 0 }, path = { 0 };
    bool ok = true;
    for (size_t i = 0; ok && i < wheel->zip.count; i++) {
        const char *name = wheel->zip.members[i].name;
        struct offcut_record_row *row = &wheel->rows[i];
        enum offcut_holding holding = OFFCUT_HOLDS_NOTHING;
        bool has_row = !offcut_wheel_is_folder(name) && !is_signature(name);
        row->path = has_row ? name : NULL;
        row->has_digest = has_row && !offcut_wheel_is_metadata(name, "RECORD");
        ok = read_file(wheel->path, &wheel->zip, i, &contents, err);
        describe(offcut_buf_span(&contents), &wheel->files[i], row);
        if (ok && row->has_digest && offcut_wheel_select(wheel->path, name, options->excluded, &path))
            ok = offcut_buf_ok(&path, err) &&
                 offcut_detect_code(offcut_buf_span(&contents), name, options->limit, &holding,
                                    &wheel->warnings, err);
        wheel->files[i].has_code = holding == OFFCUT_HOLDS_CODE;
        wheel->has_code |= holding == OFFCUT_HOLDS_CODE;
        *has_unexamined |= holding == OFFCUT_HOLDS_UNEXAMINED;
    }
    offcut_buf_free(&path);
    offcut_buf_free(&contents);
    return ok;
}

static bool find_record(struct offcut_wheel_input *wheel, struct offcut_error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < wheel->zip.count; i++) {
        if (offcut_wheel_is_metadata(wheel->zip.members[i].name, "RECORD")) {
            wheel->record = i;
            count++;
        }
    }
    return count == 1 || offcut_fail(err, OFFCUT_EFORMAT,
                                     "%s: it has %s NAME.dist-info/RECORD, so pip would not install it",
                                     wheel->path, count ? "more than one" : "no");
}

/* A new RECORD would hide that a file was changed after the wheel was built, so that is told. */
static bool check_record(struct offcut_wheel_input *wheel, struct offcut_error *err)
{
    struct offcut_buf text = { 0 };
    struct offcut_strv wrong = { 0 };
    bool ok = find_record(wheel, err) && read_file(wheel->path, &wheel->zip, wheel->record, &text, err) &&
              offcut_record_compare(offcut_buf_span(&text), wheel->rows, wheel->zip.count, &wrong, err);
    wheel->has_true_record = !wrong.count;
    if (ok && wrong.count)
        offcut_strv_printf(
            &wheel->warnings, "RECORD is corrected: the input's was wrong about %zu file%s, %s%.300s",
            wrong.count, wrong.count == 1 ? "" : "s", wrong.count == 1 ? "" : "such as ", wrong.items[0]);
    offcut_strv_free(&wrong);
    offcut_buf_free(&text);
    return ok;
}

bool offcut_wheel_input_read(struct offcut_span bytes, const char *path,
                             const struct offcut_repack_options *options, struct offcut_wheel_input *out,
                             struct offcut_error *err)
{
    *out = (struct offcut_wheel_input){ .path = path };
    if (!offcut_wheel_open(bytes, options->limit, &out->zip, err))
        return fail_in(path, "", err);
    out->files = calloc(out->zip.count + 1, sizeof *out->files);
    out->rows = calloc(out->zip.count + 1, sizeof *out->rows);
    if (!out->files || !out->rows)
        return offcut_fail_memory(err);
    bool has_unexamined = false;
    if (!read_files(out, options, &has_unexamined, err))
        return false;
    if (out->has_code)
        return check_record(out, err);
    return !has_unexamined || offcut_fail_unexamined(&out->warnings, err) || fail_in(path, "", err);
}

bool offcut_wheel_input_devices(const struct offcut_wheel_input *wheel, uint64_t limit,
                                struct offcut_set *devices, struct offcut_error *err)
{
    struct offcut_view view = { 0 };
    bool ok = true;
    for (size_t i = 0; ok && i < wheel->zip.count; i++) {
        if (!wheel->files[i].has_code)
            continue;
        struct offcut_input input = { 0 };
        ok = offcut_zip_read(&wheel->zip, i, &view.copy, err);
        view.bytes = offcut_buf_span(&view.copy);
        ok = (ok && offcut_input_read(&view, limit, &input, err) &&
              offcut_input_devices(&input, limit, devices, err)) ||
             fail_in(wheel->path, wheel->zip.members[i].name, err);
        offcut_input_free(&input);
    }
    offcut_view_close(&view);
    return ok;
}

/* A wheel in the making. Its arrays start as the input's. */
struct wheel_output {
    const struct offcut_wheel_input *input;
    struct offcut_wheel_file *files;
    struct offcut_record_row *rows;
    struct offcut_zip_edit *edits;
    struct offcut_repack_result *result;
};

static bool replace_file(struct wheel_output *wheel, size_t index, struct offcut_span contents,
                         struct offcut_error *err)
{
    describe(contents, &wheel->files[index], &wheel->rows[index]);
    return offcut_zip_replace(&wheel->input->zip.members[index], contents, &wheel->edits[index], err);
}

static bool repack_bytes(const struct offcut_view *view, const struct offcut_repack_options *options,
                         struct offcut_buf *out, struct offcut_repack_result *result,
                         struct offcut_error *err)
{
    struct offcut_input input = { 0 };
    struct offcut_pieces pieces = { 0 };
    bool ok = (!options->target_count || offcut_require_separate_units(view->bytes, err)) &&
              offcut_input_read(view, options->limit, &input, err) &&
              offcut_input_repack(&input, options, &pieces, result, err) &&
              offcut_pieces_flatten(&pieces, out, err);
    offcut_pieces_free(&pieces);
    if (ok &&
        !offcut_input_verify(&input, &(struct offcut_view){ .bytes = offcut_buf_span(out) }, options, err))
        ok = offcut_fail(err, OFFCUT_EWRITE, "the result failed its check: %s", err->text);
    offcut_input_free(&input);
    return ok;
}

static bool repack_file(struct wheel_output *wheel, size_t index, const struct offcut_repack_options *options,
                        struct offcut_error *err)
{
    const char *name = wheel->input->zip.members[index].name;
    struct offcut_view view = { 0 };
    struct offcut_buf contents = { 0 };
    struct offcut_repack_result result = { 0 };
    bool ok = offcut_zip_read(&wheel->input->zip, index, &view.copy, err);
    view.bytes = offcut_buf_span(&view.copy);
    ok = ok && repack_bytes(&view, options, &contents, &result, err);
    bool is_changed = ok && !offcut_span_equal(view.bytes, offcut_buf_span(&contents));
    offcut_view_close(&view);
    if (is_changed)
        ok = replace_file(wheel, index, offcut_buf_span(&contents), err);
    wheel->result->containers += result.containers;
    wheel->result->changed += result.changed;
    wheel->result->traits |= result.traits;
    for (size_t i = 0; i < result.warnings.count; i++)
        offcut_strv_printf(&wheel->result->warnings, "%s: %s", name, result.warnings.items[i]);
    offcut_strv_free(&result.warnings);
    offcut_buf_free(&contents);
    if (!ok && err->code == OFFCUT_EUNSUPPORTED)
        offcut_error_set(err, err->code, "%s; --exclude leaves a file as it is", err->text);
    return ok || fail_in(wheel->input->path, name, err);
}

/* A signature is of the old RECORD, and so can only fail. */
static bool replace_record(struct wheel_output *wheel, struct offcut_error *err)
{
    const struct offcut_zip *zip = &wheel->input->zip;
    for (size_t i = 0; i < zip->count; i++) {
        if (!is_signature(zip->members[i].name))
            continue;
        wheel->edits[i].action = OFFCUT_ZIP_REMOVE;
        offcut_strv_printf(&wheel->result->warnings,
                           "%s: removed, since RECORD has changed; sign the wheel again",
                           zip->members[i].name);
    }
    struct offcut_buf text = { 0 };
    offcut_record_write(wheel->rows, zip->count, &text);
    bool ok =
        offcut_buf_ok(&text, err) && replace_file(wheel, wheel->input->record, offcut_buf_span(&text), err);
    offcut_buf_free(&text);
    return ok;
}

static bool make_edits(struct wheel_output *wheel, const struct offcut_repack_options *options,
                       struct offcut_error *err)
{
    const struct offcut_wheel_input *input = wheel->input;
    bool needs_record = input->has_code && !input->has_true_record;
    for (size_t i = 0; i < input->zip.count; i++) {
        wheel->files[i] = input->files[i];
        wheel->rows[i] = input->rows[i];
        if (input->files[i].has_code && !repack_file(wheel, i, options, err))
            return false;
        needs_record |= wheel->edits[i].action != OFFCUT_ZIP_KEEP;
    }
    return (!needs_record || replace_record(wheel, err)) && offcut_strv_ok(&wheel->result->warnings, err);
}

static bool compare_file(const struct wheel_output *wheel, size_t index, const struct offcut_zip *written,
                         size_t place, struct offcut_buf *contents, struct offcut_error *err)
{
    const struct offcut_zip_member *was = &wheel->input->zip.members[index], *is = &written->members[place];
    if (place == written->count || strcmp(was->name, is->name) != 0 || was->attributes != is->attributes ||
        was->system != is->system)
        return offcut_fail(err, OFFCUT_EFORMAT, "%.300s: its name or its mode has changed", was->name);
    if (!offcut_zip_read(written, place, contents, err))
        return fail_in(was->name, "", err);
    return offcut_checksum(offcut_buf_span(contents)) == wheel->files[index].checksum ||
           offcut_fail(err, OFFCUT_EFORMAT, "%.300s: its bytes differ", was->name);
}

static bool verify(const struct wheel_output *wheel, const struct offcut_output *output,
                   struct offcut_error *err)
{
    struct offcut_view view = { 0 };
    struct offcut_zip written = { 0 };
    struct offcut_buf contents = { 0 };
    size_t place = 0;
    bool ok = offcut_output_read_back(output, &view, err) && offcut_zip_open(view.bytes, &written, err) &&
              offcut_zip_check(&written, err);
    for (size_t i = 0; ok && i < wheel->input->zip.count; i++)
        if (wheel->edits[i].action != OFFCUT_ZIP_REMOVE)
            ok = compare_file(wheel, i, &written, place++, &contents, err);
    if (ok && place != written.count)
        ok = offcut_fail(err, OFFCUT_EFORMAT, "its members have changed");
    wheel->result->size_after = view.bytes.size;
    wheel->result->files_after = offcut_wheel_size(&written);
    offcut_buf_free(&contents);
    offcut_zip_close(&written);
    offcut_view_close(&view);
    return ok || offcut_output_fail_check(output, err);
}

static bool make_wheel(struct wheel_output *wheel, const struct offcut_repack_options *options,
                       const struct offcut_output *output, struct offcut_error *err)
{
    const struct offcut_zip *zip = &wheel->input->zip;
    bool ok = make_edits(wheel, options, err) &&
              (offcut_zip_write(zip, wheel->edits, output->fd, err) || fail_in(output->path.data, "", err));
    for (size_t i = 0; i < zip->count; i++)
        offcut_buf_free(&wheel->edits[i].packed);
    return ok && offcut_output_sync(output, err) && verify(wheel, output, err);
}

bool offcut_wheel_input_repack(const struct offcut_wheel_input *wheel,
                               const struct offcut_repack_options *options, struct offcut_output *output,
                               struct offcut_repack_result *result, struct offcut_error *err)
{
    size_t count = wheel->zip.count;
    struct wheel_output made = { .input = wheel,
                                 .files = calloc(count + 1, sizeof *made.files),
                                 .rows = calloc(count + 1, sizeof *made.rows),
                                 .edits = calloc(count + 1, sizeof *made.edits),
                                 .result = result };
    *result = (struct offcut_repack_result){ .size_before = wheel->zip.bytes.size,
                                             .files_before = offcut_wheel_size(&wheel->zip) };
    offcut_strv_extend(&result->warnings, &wheel->warnings);
    bool ok = made.files && made.rows && made.edits ? make_wheel(&made, options, output, err)
                                                    : offcut_fail_memory(err);
    free(made.edits);
    free(made.rows);
    free(made.files);
    return ok;
}

void offcut_wheel_input_free(struct offcut_wheel_input *wheel)
{
    offcut_zip_close(&wheel->zip);
    offcut_strv_free(&wheel->warnings);
    free(wheel->files);
    free(wheel->rows);
    *wheel = (struct offcut_wheel_input){ 0 };
}
