#include "format/wheel/record.h"

#include "base/map.h"

#include <stdlib.h>

#define ALGORITHM "sha256="

enum { FIELD_PATH, FIELD_DIGEST, FIELD_SIZE, FIELD_EXTRA, FIELD_COUNT };

static void add_digest(const struct offcut_digest *digest, struct offcut_buf *out)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    offcut_buf_add_text(out, ALGORITHM);
    for (size_t bit = 0; bit < 8 * sizeof digest->bytes; bit += 6) {
        size_t at = bit / 8;
        unsigned pair =
            digest->bytes[at] * 256U + (at + 1 < sizeof digest->bytes ? digest->bytes[at + 1] : 0U);
        offcut_buf_add_char(out, digits[pair >> (10 - bit % 8) & 63]);
    }
}

void offcut_record_write(const struct offcut_record_row *rows, size_t count, struct offcut_buf *out)
{
    for (const struct offcut_record_row *row = rows; row < rows + count; row++) {
        if (!row->path)
            continue;
        const char *quote = strpbrk(row->path, ",\"\r\n") ? "\"" : "";
        offcut_buf_add_text(out, quote);
        offcut_buf_add_replacing(out, offcut_span_of(row->path), "\"", "\"\"");
        offcut_buf_printf(out, "%s,", quote);
        if (row->has_digest)
            add_digest(&row->digest, out);
        offcut_buf_add_char(out, ',');
        if (row->has_digest)
            offcut_buf_add_decimal(out, row->size);
        offcut_buf_add_char(out, '\n');
    }
}

/* Takes a row off the text, as Python's csv does: a quote counts only at the start of a field. */
static void read_row(struct offcut_span *text, struct offcut_buf fields[FIELD_COUNT])
{
    const char *at = text->data, *end = at + text->size;
    struct offcut_buf *field = fields;
    for (size_t i = 0; i < FIELD_COUNT; i++)
        offcut_buf_resize(&fields[i], 0);
    for (bool is_quoted = false; at < end;) {
        char c = *at++;
        if (c == '"' && is_quoted && at < end && *at == '"')
            offcut_buf_add_char(field, *at++);
        else if (c == '"' && (is_quoted || !field->size))
            is_quoted = !is_quoted;
        else if (!is_quoted && (c == '\n' || c == '\r'))
            break;
        else if (!is_quoted && c == ',')
            field += field < &fields[FIELD_EXTRA];
        else
            offcut_buf_add_char(field, c);
    }
    *text = offcut_span_between(at, end);
}

static bool describes(const struct offcut_buf fields[FIELD_COUNT], const struct offcut_record_row *row,
                      struct offcut_buf *scratch)
{
    if (!row->has_digest)
        return true;
    offcut_buf_resize(scratch, 0);
    offcut_buf_add_decimal(scratch, row->size);
    if (!offcut_span_equal(offcut_buf_span(scratch), offcut_buf_span(&fields[FIELD_SIZE])))
        return false;
    struct offcut_span digest = offcut_buf_span(&fields[FIELD_DIGEST]);
    offcut_buf_resize(scratch, 0);
    add_digest(&row->digest, scratch);
    return offcut_span_starts(digest, ALGORITHM) ? offcut_span_equal(digest, offcut_buf_span(scratch))
                                                 : digest.size != 0;
}

bool offcut_record_compare(struct offcut_span text, const struct offcut_record_row *rows, size_t count,
                           struct offcut_strv *wrong, struct offcut_error *err)
{
    struct offcut_map places = { 0 };
    struct offcut_buf fields[FIELD_COUNT] = { { 0 } }, scratch = { 0 };
    bool *is_listed = calloc(count + 1, sizeof *is_listed), ok = is_listed != NULL;
    for (size_t i = 0; ok && i < count; i++)
        ok = !rows[i].path || offcut_map_put(&places, offcut_span_of(rows[i].path), (uint32_t)i);
    for (text = offcut_span_skip_bom(text); ok && text.size;) {
        read_row(&text, fields);
        struct offcut_span path = offcut_buf_span(&fields[FIELD_PATH]);
        if (!path.size || path.data[path.size - 1] == '/')
            continue;
        uint32_t place = offcut_map_get(&places, path);
        if (place != OFFCUT_NONE)
            is_listed[place] = true;
        if (place == OFFCUT_NONE || !describes(fields, &rows[place], &scratch))
            offcut_strv_add_span(wrong, path);
    }
    for (size_t i = 0; ok && i < count; i++)
        if (rows[i].path && rows[i].has_digest && !is_listed[i])
            offcut_strv_add(wrong, rows[i].path);
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        ok &= !fields[i].failed;
        offcut_buf_free(&fields[i]);
    }
    ok &= !scratch.failed && !wrong->failed;
    offcut_buf_free(&scratch);
    offcut_map_free(&places);
    free(is_listed);
    return ok || offcut_fail_memory(err);
}
