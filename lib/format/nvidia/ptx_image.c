#include "format/nvidia/ptx_image.h"

#include "ptx/reader.h"

/* PTX 8 came with CUDA 12, and PTX 9 with CUDA 13. */
enum { TOOLKIT_AHEAD = 4, MAX_VERSION_DIGITS = 3 };

bool offcut_ptx_image_detect(struct offcut_span text)
{
    return offcut_span_is(offcut_ptx_tokens_peek(offcut_ptx_tokens_open(text)), ".version");
}

static bool take_number(struct offcut_ptx_tokens *in, unsigned *out)
{
    const char *start = in->at;
    for (; in->at < in->end && offcut_ptx_is_digit(*in->at) && in->at - start < MAX_VERSION_DIGITS; in->at++)
        *out = *out * 10 + (unsigned)(*in->at - '0');
    return in->at != start;
}

static bool read_heading(const struct offcut_ptx *header, struct offcut_ptx_image *out,
                         struct offcut_error *err)
{
    struct offcut_ptx_tokens in = offcut_ptx_tokens_of(header->version);
    if (!header->version.data)
        return offcut_fail(err, OFFCUT_EFORMAT, "not PTX: it does not start with .version");
    if (!take_number(&in, &out->major) || in.at == in.end || *in.at++ != '.' ||
        !take_number(&in, &out->minor))
        return offcut_fail(err, OFFCUT_EFORMAT, "the PTX is damaged: .version needs a number such as 8.4");
    out->toolkit = out->major + TOOLKIT_AHEAD;
    if (in.at != in.end || !header->target.data)
        return offcut_fail(err, OFFCUT_EFORMAT, "the PTX is damaged: .target must follow .version");
    in = offcut_ptx_tokens_of(header->target);
    for (struct offcut_span word; (word = offcut_ptx_tokens_next(&in)).size;) {
        struct offcut_error ignored;
        if ((offcut_span_starts(word, "sm_") || offcut_span_starts(word, "compute_")) &&
            offcut_nvarch_parse(word, &out->arch, &ignored)) {
            out->arch.real = false;
            out->arch.ptx = true;
            return true;
        }
    }
    return offcut_fail(err, OFFCUT_EFORMAT,
                       "the PTX is damaged: .target names no architecture such as sm_90");
}

bool offcut_ptx_image_read(struct offcut_span text, struct offcut_ptx_image *out,
                           struct offcut_kernels *kernels, struct offcut_error *err)
{
    *out = (struct offcut_ptx_image){ 0 };
    struct offcut_ptx_reader reader = { .in = offcut_ptx_tokens_open(text) };
    struct offcut_ptx header = { 0 };
    offcut_ptx_read_header(&reader, &header);
    if (!read_heading(&header, out, err))
        return false;
    for (struct offcut_ptx_item item; offcut_ptx_read(&reader, &item);) {
        if (item.kind != OFFCUT_PTX_ENTRY || !item.body.size)
            continue;
        out->kernel_count++;
        if (!offcut_kernels_add(kernels, item.name, (size_t)(reader.in.at - item.head.data), err))
            return false;
    }
    if (reader.has_extra_brace)
        return offcut_fail(err, OFFCUT_EFORMAT, "the PTX is damaged: it closes a brace that is not open");
    return !reader.is_truncated ||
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
