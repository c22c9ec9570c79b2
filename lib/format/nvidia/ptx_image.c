/* Finds the heading, and each .entry with the braces of its body. */
#include "format/nvidia/ptx_image.h"

#include "ptx/lexer.h"

/* PTX 8 came with CUDA 12, and PTX 9 with CUDA 13. */
enum { TOOLKIT_AHEAD = 4, MAX_VERSION_DIGITS = 3 };

bool offcut_ptx_image_detect(struct offcut_span text)
{
    struct offcut_ptx_tokens in = offcut_ptx_tokens_open(text);
    return offcut_span_is(offcut_ptx_tokens_next(&in), ".version");
}

static bool take_number(struct offcut_ptx_tokens *in, unsigned *out)
{
    const char *start = in->at;
    for (; in->at < in->end && offcut_ptx_is_digit(*in->at) && in->at - start < MAX_VERSION_DIGITS; in->at++)
        *out = *out * 10 + (unsigned)(*in->at - '0');
    return in->at != start;
}

static bool read_heading(struct offcut_ptx_tokens *in, struct offcut_ptx_image *out, struct offcut_error *err)
{
    if (!offcut_span_is(offcut_ptx_tokens_next(in), ".version"))
        return offcut_fail(err, OFFCUT_EFORMAT, "not PTX: it does not start with .version");
    (void)offcut_ptx_tokens_gap(in);
    if (!take_number(in, &out->major) || in->at == in->end || *in->at++ != '.' ||
        !take_number(in, &out->minor))
        return offcut_fail(err, OFFCUT_EFORMAT, "the PTX is damaged: .version needs a number such as 8.4");
    out->toolkit = out->major + TOOLKIT_AHEAD;
    if (!offcut_span_is(offcut_ptx_tokens_next(in), ".target"))
        return offcut_fail(err, OFFCUT_EFORMAT, "the PTX is damaged: .target must follow .version");
    do {
        struct offcut_span word = offcut_ptx_tokens_next(in);
        struct offcut_error ignored;
        if ((offcut_span_starts(word, "sm_") || offcut_span_starts(word, "compute_")) &&
            offcut_nvarch_parse(word, &out->arch, &ignored)) {
            out->arch.real = false;
            out->arch.ptx = true;
            return true;
        }
    } while (offcut_span_is(offcut_ptx_tokens_next(in), ","));
    return offcut_fail(err, OFFCUT_EFORMAT,
                       "the PTX is damaged: .target names no architecture such as sm_90");
}

bool offcut_ptx_image_read(struct offcut_span text, struct offcut_ptx_image *out,
                           struct offcut_kernels *kernels, struct offcut_error *err)
{
    *out = (struct offcut_ptx_image){ 0 };
    struct offcut_ptx_tokens in = offcut_ptx_tokens_open(text);
    if (!read_heading(&in, out, err))
        return false;
    struct offcut_span name = { 0 }; /* of the kernel that is being read */
    const char *start = NULL;
    size_t depth = 0;
    for (struct offcut_span token, last = { 0 }; (token = offcut_ptx_tokens_next(&in)).size; last = token) {
        char mark = token.data[0];
        if (mark == '{') {
            depth++;
        } else if (mark == '}' && depth == 0) {
            return offcut_fail(err, OFFCUT_EFORMAT, "the PTX is damaged: it closes a brace that is not open");
        } else if (mark == '}') {
            if (--depth > 0 || !start)
                continue;
            out->kernel_count++;
            if (!offcut_kernels_add(kernels, name, (size_t)(in.at - start), err))
                return false;
            start = NULL;
        } else if (depth == 0 && offcut_span_is(token, ".entry")) {
            start = token.data;
            name = offcut_ptx_tokens_next(&in);
        } else if (depth == 0 && mark == ';' && !offcut_span_starts(last, "\"")) {
            start = NULL; /* A declaration; after a string, the semicolon only ends a .pragma. */
        }
    }
    return (depth == 0 && !start) ||
           offcut_fail(err, OFFCUT_EFORMAT, "the PTX is truncated: a body does not end");
}

void offcut_ptx_image_compact(struct offcut_span text, struct offcut_buf *out)
{
    struct offcut_ptx_tokens in = offcut_ptx_tokens_open(text);
    char *start = offcut_buf_reserve(out, text.size + 1), *to = start;
    if (!start)
        return;
    while (in.at < in.end) {
        struct offcut_span gap = offcut_ptx_tokens_gap(&in), token = offcut_ptx_tokens_take(&in);
        const char *before = to;
        for (size_t i = 0; i < gap.size; i++)
            if (gap.data[i] == '\n')
                *to++ = '\n';
        if (gap.size && to == before && to != start)
            *to++ = ' ';
        for (size_t i = 0; i < token.size; i++)
            *to++ = token.data[i];
    }
    *to++ = '\0';
    offcut_buf_resize(out, out->size + (size_t)(to - start));
}
