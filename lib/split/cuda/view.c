#include "split/cuda/view.h"

#include "split/cuda/host_code.h"

#include <inttypes.h>
#include <stdlib.h>

/* Followed by a function's number and a count of lines, or by neither for the stub's own name; then by the
 * marker's flags. */
#define DETACHED "#offcut "

static void add_tokens(const struct offcut_cuda_tokens *tokens, uint32_t first, uint32_t end,
                       bool by_position, struct offcut_buf *out)
{
    if (first >= end)
        return;
    const struct offcut_cuda_lexeme *items = tokens->items;
    if (!by_position) {
        offcut_buf_add_span(out, offcut_cuda_plain(tokens, first, end));
        offcut_buf_add_char(out, ' ');
        return;
    }
    const char *start = tokens->text.data + items[first].offset,
               *line_end = memrchr(tokens->text.data, '\n', items[first].offset);
    offcut_buf_add_span(out, tokens->markers[items[first].marker].file);
    offcut_buf_printf(out, " %" PRIu32 " %td\n", items[first].line,
                      start - (line_end ? line_end : tokens->text.data));
    offcut_buf_add_span(
        out, offcut_span_between(start, tokens->text.data + items[end - 1].offset + items[end - 1].size));
}

/* A kernel's function in the stub spans the same lines. */
static void add_kernel_lines(const struct offcut_cuda_source *source, struct offcut_buf *out)
{
    const struct offcut_cuda_lexeme *items = source->tokens.items;
    uint32_t last_line = 0;
    for (const struct offcut_cuda_function *kernel = source->functions;
         kernel < source->functions + source->function_count; kernel++) {
        if (kernel->space != OFFCUT_CUDA_KERNEL || kernel->is_templated)
            continue;
        const struct offcut_cuda_lexeme *first = &items[kernel->first];
        offcut_buf_add_text(out, first->line == last_line ? " beside" : " below");
        last_line = items[kernel->close].line;
        for (uint32_t at = kernel->first; at <= kernel->close;
             at = at == kernel->open ? kernel->close : at + 1)
            offcut_buf_printf(out, " %" PRIu32, items[at].line - first->line);
    }
}

void offcut_cuda_write_view(const struct offcut_cuda_source *source, bool by_position, bool keeps_numbers,
                            struct offcut_buf *outline, struct offcut_buf *bodies)
{
    const struct offcut_cuda_tokens *tokens = &source->tokens;
    uint32_t done = 0;
    while (done < tokens->count && tokens->items[done].kind == OFFCUT_CUDA_END)
        done++;
    for (const struct offcut_cuda_function *function = source->functions;
         function < source->functions + source->function_count; function++) {
        if (!offcut_cuda_is_plain(source, function))
            continue;
        add_tokens(tokens, done, function->open + 1, by_position || source->reads_positions, outline);
        offcut_buf_add_char(outline, '}');
        if (keeps_numbers || source->reads_positions)
            add_tokens(tokens, function->open, function->close + 1, source->reads_positions, bodies);
        else
            offcut_cuda_write_plain(source, function, bodies);
        done = function->close + 1;
    }
    add_tokens(tokens, done, tokens->count, by_position || source->reads_positions, outline);
    add_kernel_lines(source, outline);
}

static const struct offcut_cuda_lexeme *start_of(const struct offcut_cuda_source *source, uint32_t function)
{
    return &source->tokens.items[source->functions[function].first];
}

/* A kernel on the marker's line, or OFFCUT_NONE. The search goes round from the one before. */
static uint32_t kernel_at(const struct offcut_cuda_source *source, const struct offcut_marker *marker,
                          uint32_t start)
{
    for (uint32_t i = 0; i < source->function_count; i++) {
        uint32_t number = (start + i) % source->function_count;
        const struct offcut_cuda_function *kernel = &source->functions[number];
        const struct offcut_cuda_lexeme *first = start_of(source, number),
                                        *last = &source->tokens.items[kernel->close];
        if (kernel->space == OFFCUT_CUDA_KERNEL && !kernel->is_templated && first->line <= marker->line &&
            marker->line <= last->line &&
            offcut_span_equal(source->tokens.markers[first->marker].file, marker->file))
            return number;
    }
    return OFFCUT_NONE;
}

bool offcut_cuda_detach_stub(const struct offcut_cuda_source *source, struct offcut_span stub,
                             const char *stub_name, struct offcut_buf *out)
{
    bool is_free = true;
    uint32_t latest = 0;
    for (struct offcut_span line; offcut_span_line(&stub, &line); offcut_buf_add_char(out, '\n')) {
        struct offcut_marker marker;
        bool is_marker = offcut_marker_parse(line, &marker);
        uint32_t kernel = is_marker && source ? kernel_at(source, &marker, latest) : OFFCUT_NONE;
        if (kernel != OFFCUT_NONE) {
            offcut_buf_printf(out, DETACHED "%" PRIu32 " %" PRIu32, latest = kernel,
                              marker.line - start_of(source, kernel)->line);
        } else if (is_marker && marker.line == 1 && marker.file.size == strlen(stub_name) + 2 &&
                   offcut_span_starts((struct offcut_span){ marker.file.data + 1, marker.file.size - 1 },
                                      stub_name)) {
            offcut_buf_add_text(out, DETACHED "-");
        } else {
            is_free &= !is_marker && !offcut_span_starts(line, "# ");
            offcut_buf_add_span(out, line);
            continue;
        }
        offcut_buf_add_span(out,
                            offcut_span_between(marker.file.data + marker.file.size, line.data + line.size));
    }
    return is_free;
}

bool offcut_cuda_attach_stub(const struct offcut_cuda_source *source, struct offcut_span detached,
                             const char *stub_name, struct offcut_buf *out)
{
    for (struct offcut_span line; offcut_span_line(&detached, &line); offcut_buf_add_char(out, '\n')) {
        const char *rest = line.data;
        if (offcut_span_starts(line, DETACHED "-")) {
            offcut_buf_printf(out, "# 1 \"%s\"", stub_name);
            rest += strlen(DETACHED "-");
        } else if (offcut_span_starts(line, DETACHED)) {
            char *end;
            unsigned long kernel = strtoul(line.data + strlen(DETACHED), &end, 10),
                          lines = strtoul(end, &end, 10);
            if (!source || kernel >= source->function_count || end > line.data + line.size)
                return false;
            const struct offcut_cuda_lexeme *first = start_of(source, (uint32_t)kernel);
            offcut_buf_printf(out, "# %lu ", first->line + lines);
            offcut_buf_add_span(out, source->tokens.markers[first->marker].file);
            rest = end;
        }
        offcut_buf_add_span(out, offcut_span_between(rest, line.data + line.size));
    }
    return true;
}
