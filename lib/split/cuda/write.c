#include "split/cuda/write.h"

#include <inttypes.h>
#include <stdlib.h>

/* C++11, where a constexpr function is one expression; halving keeps the recursion shallow for long names.
 * Two kernels with one hash merely share a part. */
#define PRELUDE                                                                                            \
    "constexpr __attribute__((host)) __attribute__((device)) unsigned long long "                          \
    "__offcut_hash(const char *t, unsigned long n) { return n == 1 ? (unsigned char)*t : "                 \
    "((__offcut_hash(t, n / 2) * 0x9e3779b97f4a7c15ull >> 7 ^ __offcut_hash(t + n / 2, n - n / 2)) * "     \
    "0xff51afd7ed558ccdull) >> 1; }\n"                                                                     \
    "template <unsigned long long N> struct __offcut_constant { enum : unsigned long long { value = N }; " \
    "};\n"
#define OWN_ID "::__offcut_constant< ::__offcut_hash(__PRETTY_FUNCTION__, sizeof __PRETTY_FUNCTION__)>::value"

/* The survey's guard is these two around the entity's number. It stays on the line of the opening brace.
 * Behind a constant condition, the front end would warn that a loop at the top of the body is not reachable.
 */
#define GUARD_BEGIN                                                       \
    "if (bool " OFFCUT_CUDA_LEAVES " = true) { (void)" OFFCUT_CUDA_LEAVES \
    "; asm volatile(\"" OFFCUT_CUDA_ABSENT " "
#define GUARD_END " %0\" :: \"n\"((unsigned long long)" OWN_ID ")); return; }"
#define STAND_IN "asm volatile(\"" OFFCUT_CUDA_ABSENT "\");"

/* A macro can put hundreds of kernels on one line, and padding for each would be quadratic. */
enum { LAST_KEPT_COLUMN = 1000 };

/* The first line names the source file, and so stays first. Returns where the rest begins. */
static const char *write_start(const struct offcut_cuda_source *source, struct offcut_buf *out)
{
    struct offcut_span rest = source->text, line = { rest.data, 0 };
    struct offcut_marker marker;
    if (offcut_span_line(&rest, &line) && offcut_marker_parse(line, &marker))
        offcut_buf_printf(out, "%.*s\n", (int)line.size, line.data);
    offcut_buf_add_text(out, PRELUDE);
    return source->text.data;
}

void offcut_cuda_write_survey(const struct offcut_cuda_source *source, struct offcut_buf *out)
{
    const char *done = write_start(source, out);
    for (size_t i = 0; i < source->count; i++) {
        if (!source->entities[i].is_kernel)
            continue;
        offcut_buf_add_span(out, offcut_span_between(done, source->entities[i].open.at));
        offcut_buf_printf(out, "%s%zu%s", GUARD_BEGIN, i, GUARD_END);
        done = source->entities[i].open.at;
    }
    offcut_buf_add_span(out, offcut_span_between(done, source->text.data + source->text.size));
}

bool offcut_cuda_read_instance(const struct offcut_cuda_source *source, struct offcut_span body,
                               struct offcut_cuda_instance *out)
{
    const char *mark = offcut_span_find(body, OFFCUT_CUDA_ABSENT " ");
    if (!mark || !offcut_span_find(offcut_span_between(mark, body.data + body.size), "\n"))
        return false;
    char *end;
    unsigned long long entity = strtoull(mark + strlen(OFFCUT_CUDA_ABSENT), &end, 10);
    if (*end != ' ' || entity >= source->count || !source->entities[entity].is_kernel)
        return false;
    out->entity = (uint32_t)entity;
    out->id = strtoull(end, &end, 10);
    return *end == '\n';
}

/* A message quotes its source line, and the next line has a caret under the place. */
void offcut_cuda_restore_messages(struct offcut_span log, struct offcut_buf *out)
{
    for (struct offcut_span line; offcut_span_line(&log, &line);) {
        const char *start = line.data, *end = line.data + line.size, *guard, *guard_end;
        size_t caret = 0, shift = 0;
        while (caret < log.size && log.data[caret] == ' ')
            caret++;
        bool has_caret = caret < log.size && log.data[caret] == '^';
        while ((guard = offcut_span_find(line, GUARD_BEGIN)) &&
               (guard_end = offcut_span_find(offcut_span_between(guard, end), GUARD_END))) {
            guard_end += strlen(GUARD_END);
            offcut_buf_add_span(out, offcut_span_between(line.data, guard));
            if (has_caret && (size_t)(guard_end - start) <= caret)
                shift += (size_t)(guard_end - guard);
            line = offcut_span_between(guard_end, end);
        }
        offcut_buf_add_span(out, line);
        offcut_buf_add_char(out, '\n');
        log = (struct offcut_span){ log.data + shift, log.size - shift };
    }
}

static void write_marker(const struct offcut_marker *marker, uint32_t line, struct offcut_buf *out)
{
    offcut_buf_printf(out, "# %" PRIu32 " %.*s%s%s\n", line, (int)marker->file.size, marker->file.data,
                      marker->is_system ? " 3" : "", marker->is_c ? " 4" : "");
}

/* What comes next has the line and the column that it has in the source. */
static void resume_at(const struct offcut_cuda_position *position, struct offcut_buf *out)
{
    offcut_buf_add_char(out, '\n');
    write_marker(&position->marker, position->marker.line, out);
    offcut_buf_printf(out, "%*s", (int)position->column, "");
}

/* A pragma can outlast the body that it stands in. */
static void write_blank_body(const struct offcut_cuda_entity *kernel, struct offcut_buf *out)
{
    struct offcut_cuda_lexer lexer =
        offcut_cuda_lexer_of(offcut_span_between(kernel->open.at, kernel->close.at));
    for (struct offcut_cuda_token token; (token = offcut_cuda_next(&lexer)).kind != OFFCUT_CUDA_END;)
        if (token.kind == OFFCUT_CUDA_DIRECTIVE && !offcut_span_starts(token.text, "#pragma unroll"))
            offcut_buf_printf(out, "\n%.*s\n", (int)token.text.size, token.text.data);
    offcut_buf_add_text(out, STAND_IN);
}

/* With "if constexpr" the optimiser sees the stock body; a plain "if" is left for its first pass to remove.
 */
static void write_guard(const struct offcut_cuda_instance *instances, size_t count, uint32_t part,
                        struct offcut_cuda_style style, struct offcut_buf *out)
{
    offcut_buf_printf(out,
                      "enum __offcut_own : unsigned long long { __offcut_id = " OWN_ID
                      " }; if %s(::__offcut_constant<(true",
                      style.has_if_constexpr ? "constexpr " : "");
    for (size_t i = 0; i < count; i++)
        if (instances[i].part == part)
            offcut_buf_printf(out, " && __offcut_id != %" PRIu64 "ull", instances[i].id);
    offcut_buf_add_text(out, ")>::value) { " STAND_IN " return; }");
}

static bool is_blank(struct offcut_span line)
{
    while (line.size && (line.data[line.size - 1] == ' ' || line.data[line.size - 1] == '\t'))
        line.size--;
    return line.size == 0;
}

/* The file's name is in quotes. */
static void write_bare_marker(const struct offcut_marker *marker, const char *toolkit, struct offcut_buf *out)
{
    struct offcut_span file = marker->file;
    const char *slash = file.size ? memrchr(file.data, '/', file.size) : NULL;
    if (!slash || marker->is_system || (toolkit && *toolkit && offcut_span_find(file, toolkit)))
        write_marker(marker, 1, out);
    else
        offcut_buf_printf(out, "# 1 \"%.*s\n", (int)(file.data + file.size - slash - 1), slash + 1);
}

/* Drops blank lines and line numbers, so that text which only moves up or down stays the same. The
 * user's files lose their folders, so that another checkout has the same parts. Flags stay: the front end has
 * other rules for system headers. */
static void drop_lines(struct offcut_span text, const char *toolkit, struct offcut_buf *out)
{
    struct offcut_marker wanted = { 0 }, written = { 0 };
    for (struct offcut_span line; offcut_span_line(&text, &line);) {
        if (offcut_marker_parse(line, &wanted) || is_blank(line))
            continue;
        if (!offcut_span_equal(wanted.file, written.file) || wanted.is_system != written.is_system ||
            wanted.is_c != written.is_c)
            write_bare_marker(&wanted, toolkit, out);
        written = wanted;
        offcut_buf_add_span(out, line);
        offcut_buf_add_char(out, '\n');
    }
}

void offcut_cuda_write_part(const struct offcut_cuda_source *source,
                            const struct offcut_cuda_instance *instances, size_t count, uint32_t part,
                            struct offcut_cuda_style style, struct offcut_buf *out)
{
    bool keep_lines = style.keeps_lines || source->needs_layout;
    struct offcut_buf numbered = { 0 }, *text = keep_lines ? out : &numbered;
    const char *done = write_start(source, text);
    /* What only blank bodies used is now unused, which the user may have made an error. */
    offcut_buf_add_text(
        text, "#pragma nv_diag_suppress declared_but_not_referenced, set_but_not_used, loop_not_reachable\n");
    for (size_t i = 0, next = 0; i < source->count; i++) {
        const struct offcut_cuda_entity *kernel = &source->entities[i];
        size_t first = next, owned = 0;
        for (; next < count && instances[next].entity == i; next++)
            owned += instances[next].part == part;
        if (!kernel->is_kernel || (owned && owned == next - first))
            continue;
        offcut_buf_add_span(text, offcut_span_between(done, kernel->open.at));
        if (owned)
            write_guard(instances + first, next - first, part, style, text);
        else
            write_blank_body(kernel, text);
        struct offcut_cuda_position resumed = owned ? kernel->open : kernel->close;
        if (!keep_lines || (resumed.column > LAST_KEPT_COLUMN && !source->needs_layout))
            resumed.column = 0;
        resume_at(&resumed, text);
        done = resumed.at;
    }
    offcut_buf_add_span(text, offcut_span_between(done, source->text.data + source->text.size));
    if (!keep_lines)
        drop_lines(offcut_buf_span(&numbered), style.toolkit, out);
    out->failed |= numbered.failed;
    offcut_buf_free(&numbered);
}
