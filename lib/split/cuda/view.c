#include "split/cuda/view.h"

#include "split/cuda/slice.h"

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

/* The members of a class that has influence may have any, under any name. */
static bool may_slice(const struct offcut_cuda_source *source, const struct offcut_cuda_influence *influence,
                      uint32_t entity, uint32_t number)
{
    const struct offcut_cuda_function *function = &source->functions[number];
    return function->space == OFFCUT_CUDA_HOST && influence->functions[number] &&
           !((function->is_member || function->is_qualified) &&
             (function->is_templated || influence->entities[entity]));
}

static void find_cuts(const struct offcut_cuda_source *source, const struct offcut_cuda_influence *influence,
                      struct offcut_buf *cuts, struct offcut_buf *unread)
{
    struct offcut_cuda_slicer slicer = { source, influence, .unread = unread };
    for (uint32_t i = 0; i < source->entity_count; i++) {
        const struct offcut_cuda_entity *entity = &source->entities[i];
        for (uint32_t k = entity->first_function;
             !entity->is_library && k < entity->first_function + entity->function_count; k++)
            if (may_slice(source, influence, i, k))
                offcut_cuda_slice(&slicer, &source->functions[k], cuts);
    }
}

/* cicc warns of a static function that nothing calls. */
static void add_internal_names(const struct offcut_cuda_source *source,
                               struct offcut_cuda_influence *influence, const struct offcut_cuda_cut *cuts,
                               size_t count, struct offcut_buf *out)
{
    const struct offcut_cuda_tokens *tokens = &source->tokens;
    uint32_t *uses = offcut_arena_new(offcut_cuda_arena(source), tokens->word_count, sizeof *uses);
    for (size_t i = 0; uses && i < count; i++)
        for (uint32_t at = cuts[i].first; at < cuts[i].end; at++)
            if (offcut_cuda_is_name(&tokens->items[at]) &&
                (!offcut_cuda_is_member(&tokens->items[at]) || tokens->items[at - 1].sign == ':') &&
                influence->names[tokens->items[at].value] & OFFCUT_NAME_IS_INTERNAL)
                uses[tokens->items[at].value] = at;
    for (uint32_t n = 0; uses && n < source->name_count; n++) {
        if (uses[source->names[n]]) {
            offcut_buf_add_char(out, '\n');
            offcut_buf_add_span(out, offcut_cuda_spelling(tokens, uses[source->names[n]]));
        }
    }
    offcut_arena_release(offcut_cuda_arena(source), uses);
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

void offcut_cuda_write_view(const struct offcut_cuda_source *device, const struct offcut_cuda_source *host,
                            bool by_position, struct offcut_buf *out)
{
    struct offcut_cuda_influence influence;
    struct offcut_buf list = { .arena = offcut_cuda_arena(device) };
    if (host && offcut_cuda_influence_find(device, host, &influence))
        find_cuts(device, &influence, &list, out);
    const struct offcut_cuda_cut *cuts = (const struct offcut_cuda_cut *)list.data;
    size_t count = list.size / sizeof *cuts;
    uint32_t done = 0;
    while (done < device->tokens.count && device->tokens.items[done].kind == OFFCUT_CUDA_END)
        done++;
    /* A statement that is cut leaves no trace, not even in the gaps around it. */
    for (uint32_t i = 0, next = 0; i < device->function_count; i++) {
        const struct offcut_cuda_function *function = &device->functions[i];
        if (function->space != OFFCUT_CUDA_HOST)
            continue;
        for (uint32_t at = function->open; at < function->close;) {
            if (next < count && cuts[next].first == at) {
                add_tokens(&device->tokens, done, at, by_position, out);
                offcut_buf_add_text(out, cuts[next].leaves_gap ? "; " : "");
                done = at = cuts[next++].end;
            } else if (offcut_cuda_is_one_of(&device->tokens.items[at++], "{};")) {
                add_tokens(&device->tokens, done, at, by_position, out);
                done = at;
            }
        }
    }
    add_tokens(&device->tokens, done, device->tokens.count, by_position, out);
    if (count)
        add_internal_names(device, &influence, cuts, count, out);
    add_kernel_lines(device, out);
    offcut_buf_free(&list);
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
