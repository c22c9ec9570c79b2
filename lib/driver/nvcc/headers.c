#include "driver/nvcc/headers.h"

#include "base/file.h"
#include "split/cuda/lex.h"

struct marker_reader {
    const char *scratch;
    struct offcut_nvcc_headers *out;
    struct offcut_strv files; /* that are open; a #line directive does not change them */
    struct offcut_buf path;
};

/* The first marker names the source. */
static void take_marker(struct marker_reader *self, const struct offcut_marker *marker,
                        struct offcut_span line)
{
    bool leaves = offcut_span_starts(
        offcut_span_between(marker->file.data + marker->file.size, line.data + line.size), " 2");
    if (leaves && self->files.count > 1)
        self->files.items[--self->files.count] = NULL;
    if (!marker->enters && self->files.count)
        return;
    offcut_buf_resize(&self->path, 0);
    offcut_marker_add_path(marker, &self->path);
    const char *path = offcut_buf_text(&self->path);
    offcut_strv_add(&self->files, path);
    if (!marker->enters || *path == '<' || offcut_starts(path, self->scratch))
        return;
    offcut_set_add(&self->out->all, offcut_span_of(path));
    if (!marker->is_system)
        offcut_set_add(&self->out->own, offcut_span_of(path));
}

/* False for any other line than: #include <NAME>, with quotes, of a like directive, or before a comment. */
static bool take_include(struct marker_reader *self, struct offcut_span line)
{
    static const char *const directives[] = { "#include ", "#include_next ", "#import ",
                                              "#__include_macros " };
    const char *open = NULL, *end = line.data + line.size;
    for (size_t i = 0; i < OFFCUT_COUNT(directives); i++)
        if (offcut_span_starts(line, directives[i]) && line.size > strlen(directives[i]))
            open = line.data + strlen(directives[i]);
    const char *close = open && (*open == '<' || *open == '"')
                            ? memchr(open + 1, *open == '<' ? '>' : '"', (size_t)(end - open - 1))
                            : NULL;
    if (!close || (close + 1 < end && !offcut_span_starts(offcut_span_between(close + 1, end), " /")))
        return false;
    const char *includer = self->files.count ? self->files.items[self->files.count - 1] : "";
    struct offcut_span name = offcut_span_between(open + 1, close);
    if (offcut_starts(includer, self->scratch))
        return true;
    offcut_set_add(&self->out->names, name);
    if (*open == '"' && open[1] != '/') {
        offcut_buf_resize(&self->path, 0);
        offcut_buf_add_span(&self->path, offcut_span_between(includer, offcut_path_name(includer)));
        offcut_buf_add_span(&self->path, name);
        offcut_set_add(&self->out->paths, offcut_buf_span(&self->path));
    }
    return true;
}

/* Where the tokens that start on a line end: a raw string can go on, and hold anything. NULL if unknown. */
static const char *end_of_tokens(struct offcut_span line, const char *text_end)
{
    const char *end = line.data + line.size;
    if (!offcut_span_find(line, "R\""))
        return end;
    struct offcut_cuda_lexer lexer = offcut_cuda_lexer_of(offcut_span_between(line.data, text_end));
    while (offcut_span_find(offcut_span_between(lexer.at, end), "R\"")) {
        if (offcut_cuda_next(&lexer).kind == OFFCUT_CUDA_END)
            return NULL;
        if (lexer.at > end && !(end = memchr(lexer.at, '\n', (size_t)(text_end - lexer.at))))
            return text_end;
    }
    return end;
}

bool offcut_nvcc_headers_take(struct offcut_buf *text, const char *scratch, struct offcut_nvcc_headers *out,
                              struct offcut_error *err)
{
    struct marker_reader self = { scratch, out, .files.arena = out->all.list.arena,
                                  .path.arena = out->all.list.arena };
    struct offcut_marker marker;
    size_t kept = 0;
    bool ok = true;
    for (struct offcut_span rest = offcut_buf_span(text), line; ok && offcut_span_line(&rest, &line);) {
        const char *from = line.data, *end = rest.data + rest.size, *last;
        if (offcut_marker_parse(line, &marker)) {
            take_marker(&self, &marker, line);
        } else if (offcut_span_starts(line, "#") && take_include(&self, line)) {
            from += line.size;
        } else if (!(last = end_of_tokens(line, end))) {
            ok = offcut_fail(err, OFFCUT_EUNSUPPORTED, "a raw string cannot be told from the text around it");
        } else {
            rest = offcut_span_between(last + (last < end), end);
        }
        memmove(text->data + kept, from, (size_t)(rest.data - from));
        kept += (size_t)(rest.data - from);
    }
    offcut_buf_resize(text, kept);
    return ok;
}

void offcut_nvcc_headers_merge(const struct offcut_nvcc_headers *from, struct offcut_nvcc_headers *into)
{
    offcut_set_extend(&into->all, &from->all.list);
    offcut_set_extend(&into->own, &from->own.list);
    offcut_set_extend(&into->names, &from->names.list);
    offcut_set_extend(&into->paths, &from->paths.list);
}

struct offcut_nvcc_headers offcut_nvcc_headers_in(struct offcut_arena *arena)
{
    const struct offcut_set empty = { .list.arena = arena };
    return (struct offcut_nvcc_headers){ empty, empty, empty, empty };
}

/* nvcc quotes spaces and nothing else, and in the target not even those. */
static void add_name(const char *name, struct offcut_buf *out)
{
    offcut_buf_add_replacing(out, offcut_span_of(name), " ", "\\ ");
}

void offcut_nvcc_depfile_write(const struct offcut_nvcc_options *options, const char *source,
                               const struct offcut_strv *headers, struct offcut_buf *out)
{
    const char *target = options->depfile_target ? options->depfile_target : options->output;
    const char *name = offcut_path_name(source), *dot = strrchr(name, '.');
    if (options->output_dir)
        offcut_buf_printf(out, "%s/", options->output_dir);
    if (target)
        offcut_buf_printf(out, "%s : ", target);
    else
        offcut_buf_printf(out, "%.*s.o : ", (int)(dot ? (size_t)(dot - name) : strlen(name)), name);
    add_name(source, out);
    for (size_t i = 0; i < headers->count; i++) {
        offcut_buf_add_text(out, " \\\n    ");
        add_name(headers->items[i], out);
    }
    offcut_buf_add_char(out, '\n');
    for (size_t i = 0; options->depfile_phony && i < headers->count; i++) {
        offcut_buf_add_char(out, '\n');
        add_name(headers->items[i], out);
        offcut_buf_add_text(out, ":\n");
    }
}
