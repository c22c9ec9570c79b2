#include "split/cuda/gauge.h"

#define NAME OFFCUT_CUDA_GAUGE
#define MARK "1151839283" /* once in each copy of the loop */
#define REGISTRATION "__cudaRegisterEntry("

/* Of three instructions each. The loop then has the size of the budget, which is 150. */
enum { STEPS = 47 };

/* cicc takes the kernels namespace by namespace, so those of the last one come last. A template leaves the
 * module ID alone. The semicolon keeps a pragma at the end of the source from applying to the gauge. */
void offcut_cuda_add_gauge(struct offcut_buf *text)
{
    offcut_buf_add_text(text,
                        "\n# 1 \"" NAME "\" 3\n; namespace " NAME
                        " { template <int> __attribute__((global, launch_bounds(1))) void "
                        "kernel(volatile unsigned *p, int n, bool c) { unsigned x = n;\n#pragma unroll 1\n"
                        "for (int i = 0; i < n; i++) { p[0] = x + " MARK ";");
    for (unsigned i = 0; i < STEPS; i++)
        offcut_buf_add_text(text, " x = (x >> 3 ^ x) * 77;");
    offcut_buf_add_text(text, " if (c) p[1] = x; } } inline void use() { (void)&kernel<0>; } }\n");
}

static void cut(struct offcut_buf *text, struct offcut_span part)
{
    size_t offset = (size_t)(part.data - text->data);
    memmove(text->data + offset, part.data + part.size, text->size - offset - part.size);
    offcut_buf_resize(text, text->size - part.size);
}

/* The line of the first mention, with its end. Empty if there is none. */
static struct offcut_span first_line(struct offcut_span text)
{
    const char *name = offcut_span_find(text, NAME), *end = text.data + text.size;
    const char *before = name ? memrchr(text.data, '\n', (size_t)(name - text.data)) : NULL,
               *after = name ? memchr(name, '\n', (size_t)(end - name)) : NULL;
    return before && after ? offcut_span_between(before + 1, after + 1) : offcut_span_of("");
}

/* A comment stands before a visible kernel, and line information names the file. */
static enum offcut_cuda_budget take_from_ptx(struct offcut_buf *ptx)
{
    struct offcut_span line = first_line(offcut_buf_span(ptx));
    if (offcut_span_starts(line, "\t//")) {
        cut(ptx, line);
        line = first_line(offcut_buf_span(ptx));
    }
    if (!offcut_span_find(line, ".entry "))
        return OFFCUT_CUDA_BUDGET_UNREAD;
    const char *end = ptx->data + ptx->size,
               *close = offcut_span_find(offcut_span_between(line.data, end), "\n}\n");
    if (!close)
        return OFFCUT_CUDA_BUDGET_UNREAD;
    struct offcut_span kernel = offcut_span_between(line.data, close + strlen("\n}\n"));
    bool is_whole =
        offcut_span_count(kernel, MARK) == 2 && !offcut_span_find(offcut_span_between(close, end), ".entry ");
    cut(ptx, kernel);
    if (offcut_span_starts(line = first_line(offcut_buf_span(ptx)), "\t.file"))
        cut(ptx, line);
    return is_whole ? OFFCUT_CUDA_BUDGET_WHOLE : OFFCUT_CUDA_BUDGET_SPENT;
}

/* The lines from this one on, until all braces are closed. Empty if they never are. */
static struct offcut_span close_braces(struct offcut_span text, struct offcut_span line)
{
    struct offcut_span rest = offcut_span_between(line.data, text.data + text.size), next;
    for (size_t open = 0; offcut_span_line(&rest, &next);)
        if (!(open += offcut_span_count(next, "{") - offcut_span_count(next, "}")))
            return offcut_span_between(line.data, rest.data);
    return offcut_span_of("");
}

/* Its declarations have lines of their own. One function registers all kernels. */
static bool take_from_stub(struct offcut_buf *stub)
{
    for (struct offcut_span line; (line = first_line(offcut_buf_span(stub))).size;) {
        const char *name = offcut_span_find(line, NAME), *start = NULL,
                   *end = memchr(name, ';', (size_t)(line.data + line.size - name));
        for (const char *at = line.data;
             (at = offcut_span_find(offcut_span_between(at, name), REGISTRATION));)
            start = at++;
        struct offcut_span part = start && end ? offcut_span_between(start, end + 1 + (end[1] == ' '))
                                               : close_braces(offcut_buf_span(stub), line);
        if (!part.size)
            return false;
        cut(stub, part);
    }
    return true;
}

enum offcut_cuda_budget offcut_cuda_take_gauge(struct offcut_buf *ptx, struct offcut_buf *stub)
{
    enum offcut_cuda_budget budget = take_from_ptx(ptx);
    return take_from_stub(stub) && !offcut_span_find(offcut_buf_span(ptx), NAME) ? budget
                                                                                 : OFFCUT_CUDA_BUDGET_UNREAD;
}
