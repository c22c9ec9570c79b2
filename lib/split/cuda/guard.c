#include "split/cuda/guard.h"

#include <inttypes.h>

/* C++11, where a constexpr function is one expression; halving keeps the recursion shallow for long names. */
#define HASH_FUNCTION                                                                                  \
    "constexpr __attribute__((host)) __attribute__((device)) unsigned long long "                      \
    "__offcut_hash(const char *t, unsigned long n) { return n == 1 ? (unsigned char)*t : "             \
    "((__offcut_hash(t, n / 2) * 0x9e3779b97f4a7c15ull >> 7 ^ __offcut_hash(t + n / 2, n - n / 2)) * " \
    "0xff51afd7ed558ccdull) >> 1; }"
#define OWN_KERNEL "::__offcut_kernel< ::__offcut_hash(__PRETTY_FUNCTION__, sizeof __PRETTY_FUNCTION__)>"

/* With "if constexpr" the optimiser sees the stock body; a plain "if" is left for its first pass to remove.
 * Behind a constant condition alone, the front end would warn that the body is not reachable. */
#define GUARD_BEGIN "(void)" OFFCUT_CUDA_GUARD_BEGIN ";"
#define GUARD_END "(void)" OFFCUT_CUDA_GUARD_END ";"
#define GUARD                                                                                               \
    GUARD_BEGIN                                                                                             \
    "(void)(unsigned long long)" OWN_KERNEL "::id; if %s(" OWN_KERNEL "::is_absent != 0) {"                 \
    " if (bool __offcut_leaves = true) { (void)__offcut_leaves; asm volatile(\"" OFFCUT_CUDA_ABSENT "\"); " \
    "return; } }" GUARD_END

/* A macro can put hundreds of kernels on one line, and padding for each would be quadratic. */
enum { LAST_KEPT_COLUMN = 100000 };

/* The first line names the source file, and so stays first. */
static void write_prelude(struct offcut_span text, const struct offcut_cuda_choice *choice,
                          struct offcut_buf *out)
{
    struct offcut_span line;
    struct offcut_marker marker;
    if (offcut_span_line(&text, &line) && offcut_marker_parse(line, &marker))
        offcut_buf_printf(out, "%.*s\n", (int)line.size, line.data);
    offcut_buf_printf(out,
                      HASH_FUNCTION " template <unsigned long long N> struct __offcut_kernel"
                                    " { enum : unsigned long long { id = N, is_absent = %d }; };",
                      !choice->compiles_others);
    struct offcut_map written = { .arena = out->arena }; /* Kernels may share an ID. */
    for (size_t i = 0; i < choice->count; i++) {
        struct offcut_span id = { (const char *)&choice->ids[i], sizeof choice->ids[i] };
        if (offcut_map_get(&written, id) == OFFCUT_NONE && offcut_map_put(&written, id, 0))
            offcut_buf_printf(out,
                              " template <> struct __offcut_kernel<%" PRIu64
                              "ull> { enum : unsigned long long { id = %" PRIu64 "ull, is_absent = %d }; };",
                              choice->ids[i], choice->ids[i], choice->compiles_others);
    }
    offcut_map_free(&written);
    offcut_buf_add_char(out, '\n');
}

/* What comes next has the line and the column that it has after this token. */
static bool resume_after(const struct offcut_cuda_tokens *tokens, const struct offcut_cuda_lexeme *token,
                         struct offcut_buf *out)
{
    const struct offcut_cuda_place *place = &tokens->markers[token->marker];
    const char *line_end = memrchr(tokens->text.data, '\n', token->offset);
    size_t column = token->offset + token->size - (line_end ? (size_t)(line_end + 1 - tokens->text.data) : 0);
    if (!place->file.size || column > LAST_KEPT_COLUMN)
        return false;
    offcut_buf_printf(out, "\n# %" PRIu32 " %.*s%s\n%*s", token->line, (int)place->file.size,
                      place->file.data, place->in_system_file ? " 3" : "", (int)column, "");
    return true;
}

bool offcut_cuda_write_guarded(const struct offcut_cuda_source *source,
                               const struct offcut_cuda_choice *choice, bool has_if_constexpr,
                               bool keeps_columns, struct offcut_buf *out)
{
    const struct offcut_cuda_tokens *tokens = &source->tokens;
    const char *done = tokens->text.data;
    bool breaks_lines = false;
    write_prelude(tokens->text, choice, out);
    for (const struct offcut_cuda_function *kernel = source->functions;
         kernel < source->functions + source->function_count; kernel++) {
        if (kernel->space != OFFCUT_CUDA_KERNEL)
            continue;
        const struct offcut_cuda_lexeme *open = &tokens->items[kernel->open];
        const char *body = tokens->text.data + open->offset + 1;
        offcut_buf_add_span(out, offcut_span_between(done, body));
        offcut_buf_printf(out, GUARD, has_if_constexpr ? "constexpr " : "");
        if (keeps_columns && !memchr(body, '\n', open[1].offset - open->offset))
            breaks_lines |= resume_after(tokens, open, out);
        done = body;
    }
    offcut_buf_add_span(out, offcut_span_between(done, tokens->text.data + tokens->text.size));
    return breaks_lines;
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
