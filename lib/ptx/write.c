#include "ptx/write.h"

#include "ptx/reader.h"

#define STRING_LABEL "$L__info_string"

void offcut_ptx_write_banner(struct offcut_ptx_writer *writer, const struct offcut_ptx *ptx)
{
    struct offcut_span rest = ptx->banner, line;
    while (offcut_span_line(&rest, &line)) {
        line.size -= line.size && line.data[line.size - 1] == '\r';
        if (offcut_span_starts(line, OFFCUT_PTX_ORDER_LINE))
            continue;
        offcut_buf_add_span(writer->out, line);
        offcut_buf_add_char(writer->out, '\n');
    }
}

static void write_line(struct offcut_buf *out, const char *before, struct offcut_span text, const char *after)
{
    offcut_buf_add_text(out, before);
    offcut_buf_add_span(out, text);
    offcut_buf_add_text(out, after);
}

void offcut_ptx_write_header(struct offcut_ptx_writer *writer, const struct offcut_ptx *ptx)
{
    write_line(writer->out, ".version ", ptx->version, "\n");
    write_line(writer->out, ".target ", ptx->target, "\n");
    if (ptx->address_size.size)
        write_line(writer->out, ".address_size ", ptx->address_size, "\n");
    for (uint32_t i = 0; i < ptx->module_wide_count; i++) {
        const struct offcut_ptx_item *item = &ptx->items[ptx->module_wide[i]];
        if (item->kind == OFFCUT_PTX_PRAGMA)
            write_line(writer->out, "", item->head, ";\n");
    }
    offcut_buf_add_char(writer->out, '\n');
}

static struct offcut_span name_of(const struct offcut_ptx_source *source, uint32_t item)
{
    return source->ids ? source->names[source->ids[item]] : source->ptx->items[item].name;
}

static uint32_t place_in(struct offcut_set *set, const char *note)
{
    struct offcut_span text = offcut_span_of(note);
    uint32_t place = offcut_map_get(&set->index, text);
    return place == OFFCUT_NONE && offcut_set_add(set, text) ? (uint32_t)set->list.count - 1 : place;
}

/* LLVM aligns comments in a column, so the blanks before one depend on the numbers in the line. */
static void write_blank(struct offcut_buf *out, struct offcut_span text)
{
    if (*text.data == '\r') {
        if (text.data[1] != '\n')
            offcut_buf_add_char(out, '\n');
        return;
    }
    size_t size = out->size;
    while (size && (out->data[size - 1] == ' ' || out->data[size - 1] == '\t'))
        size--;
    offcut_buf_resize(out, size);
    if (offcut_span_starts(text, "/*"))
        offcut_buf_add_char(out, ' ');
}

static void write_mark(struct offcut_ptx_writer *writer, const struct offcut_ptx_source *source,
                       const struct offcut_ptx_mark *mark)
{
    struct offcut_buf *out = writer->out;
    switch (mark->kind) {
    case OFFCUT_PTX_MARK_SYMBOL:
    case OFFCUT_PTX_MARK_CALL:
        offcut_buf_add_span(out, name_of(source, mark->value));
        break;
    case OFFCUT_PTX_MARK_ORDINAL:
        offcut_buf_add_decimal(out, writer->functions);
        if (mark->value)
            offcut_buf_printf(out, "x%u", mark->value);
        break;
    case OFFCUT_PTX_MARK_SERIAL:
        offcut_buf_add_decimal(out, writer->serials + mark->value);
        break;
    case OFFCUT_PTX_MARK_FILE:
        offcut_buf_add_decimal(out,
                               1 + (uint64_t)place_in(&writer->files, source->ptx->notes.items[mark->value]));
        break;
    case OFFCUT_PTX_MARK_STRING:
        offcut_buf_add_text(out, STRING_LABEL);
        offcut_buf_add_decimal(out, place_in(&writer->strings, source->ptx->notes.items[mark->value]));
        break;
    case OFFCUT_PTX_MARK_DEMOTED:
        offcut_buf_add_span(out, offcut_ptx_mark_text(source->ptx, mark));
        break;
    case OFFCUT_PTX_MARK_BLANK:
        write_blank(out, offcut_ptx_mark_text(source->ptx, mark));
        break;
    }
}

static void write_range(struct offcut_ptx_writer *writer, const struct offcut_ptx_source *source,
                        const struct offcut_ptx_item *item, struct offcut_span range)
{
    if (range.size == 0)
        return;
    const struct offcut_ptx *ptx = source->ptx;
    const char *done = range.data, *end = range.data + range.size;
    const struct offcut_ptx_mark *last = offcut_ptx_marks_end(ptx, item);
    for (const struct offcut_ptx_mark *mark = offcut_ptx_marks(ptx, item); mark < last; mark++) {
        struct offcut_span text = offcut_ptx_mark_text(ptx, mark);
        if (text.data + text.size > end)
            break;
        if (text.data < done)
            continue;
        offcut_buf_add_span(writer->out, offcut_span_between(done, text.data));
        write_mark(writer, source, mark);
        done = text.data + text.size;
    }
    offcut_buf_add_span(writer->out, offcut_span_between(done, end));
}

static void write_head(struct offcut_ptx_writer *writer, const struct offcut_ptx_source *source,
                       const struct offcut_ptx_item *item, enum offcut_ptx_linkage linkage)
{
    if (linkage != OFFCUT_PTX_INTERNAL)
        write_line(writer->out, "", offcut_span_of(offcut_ptx_linkage_name(linkage)), " ");
    offcut_buf_add_span(writer->out, item->head);
    offcut_buf_add_span(writer->out, name_of(source, item->first));
}

void offcut_ptx_write_prototype(struct offcut_ptx_writer *writer, const struct offcut_ptx_source *source,
                                const struct offcut_ptx_item *item, enum offcut_ptx_linkage linkage)
{
    write_head(writer, source, item, linkage);
    write_range(writer, source, item, item->params);
    if (item->kind == OFFCUT_PTX_FUNCTION) {
        const char *rest = item->params.size ? item->params.data + item->params.size : item->tail.data;
        struct offcut_span directives = offcut_span_between(rest, item->tail.data + item->tail.size);
        const char *pragma = offcut_span_find(directives, ".pragma");
        write_range(writer, source, item, pragma ? offcut_span_between(rest, pragma) : directives);
    }
    offcut_buf_add_text(writer->out, ";\n");
}

void offcut_ptx_write_item(struct offcut_ptx_writer *writer, const struct offcut_ptx_source *source,
                           const struct offcut_ptx_item *item, enum offcut_ptx_linkage linkage)
{
    bool is_function = item->kind == OFFCUT_PTX_FUNCTION || item->kind == OFFCUT_PTX_ENTRY;
    if (is_function)
        offcut_buf_add_char(writer->out, '\n');
    write_head(writer, source, item, linkage);
    write_range(writer, source, item, item->tail);
    offcut_buf_add_text(writer->out, is_function ? "\n" : ";\n");
    if (!is_function)
        return;
    write_range(writer, source, item, item->body);
    offcut_buf_add_char(writer->out, '\n');
    writer->functions++;
    writer->serials += item->serial_count;
}

bool offcut_ptx_write_end(struct offcut_ptx_writer *writer, const struct offcut_ptx *ptx,
                          struct offcut_error *err)
{
    if (!offcut_ptx_writer_ok(writer, err))
        return false;
    for (size_t i = 0; i < writer->files.list.count; i++)
        offcut_buf_printf(writer->out, "\t.file\t%zu %s\n", i + 1, writer->files.list.items[i]);
    if (writer->strings.list.count) {
        offcut_buf_add_text(writer->out, "\t.section\t.debug_str\n\t{\n");
        for (size_t i = 0; i < writer->strings.list.count; i++)
            offcut_buf_printf(writer->out, STRING_LABEL "%zu:\n%s\n", i, writer->strings.list.items[i]);
        offcut_buf_add_text(writer->out, "\t}\n");
    }
    for (uint32_t i = 0; i < ptx->module_wide_count; i++) {
        const struct offcut_ptx_item *item = &ptx->items[ptx->module_wide[i]];
        if (item->kind == OFFCUT_PTX_SECTION && !offcut_span_is(item->name, ".debug_str"))
            write_line(writer->out, "\t.section\t", item->name, "\t{\t}\n");
    }
    return offcut_buf_ok(writer->out, err);
}

bool offcut_ptx_writer_ok(const struct offcut_ptx_writer *writer, struct offcut_error *err)
{
    return offcut_strv_ok(&writer->files.list, err) && offcut_strv_ok(&writer->strings.list, err) &&
           offcut_buf_ok(writer->out, err);
}

void offcut_ptx_writer_free(struct offcut_ptx_writer *writer)
{
    offcut_set_free(&writer->files);
    offcut_set_free(&writer->strings);
}
