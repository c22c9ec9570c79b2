/* The page is page.html with the result in it as JSON, from which its script builds everything as text nodes.
 * To keep it small, kernels are rows of numbers that refer to lists of images and names. */
#include "check/render/render.h"

#define MARKER "{\"result\": \"goes here\"}"

static const unsigned char page[] = {
#include "page.inc"
};

static void add_tables(const struct offcut_check *check, struct offcut_buf *out)
{
    offcut_buf_add_text(out, "\"rules\": [");
    for (size_t i = 0; i < OFFCUT_RULE_COUNT; i++)
        offcut_render_value(i ? "," : "", json_pack("[ss]", offcut_rules[i].id, offcut_rules[i].title), out);
    offcut_buf_add_text(out, "],\n\"figures\": [");
    for (size_t i = 0; i < OFFCUT_FIGURE_COUNT; i++)
        offcut_render_value(i ? "," : "", json_string(offcut_figures[i].name), out);
    offcut_buf_add_text(out, "],\n\"names\": [");
    for (uint32_t i = 0; i < check->names.list.count; i++)
        offcut_render_value(i ? ",\n" : "\n", offcut_json_text(offcut_check_readable(check, i)), out);
    offcut_buf_add_text(out, "],\n\"images\": [");
    for (size_t i = 0; i < check->image_count; i++) {
        const struct offcut_image *image = &check->images[i];
        offcut_render_value(i ? ",\n" : "\n",
                            json_pack("[I I o I]", (json_int_t)image->file,
                                      (json_int_t)image->location.bundle,
                                      offcut_json_text(image->location.target), (json_int_t)image->size),
                            out);
    }
    offcut_buf_add_text(out, "],\n\"kernels\": [");
    for (size_t i = 0; i < check->kernel_count; i++) {
        const struct offcut_checked_kernel *kernel = &check->kernels[i];
        offcut_buf_printf(out, "%s\n[%u,%u", i ? "," : "", kernel->image, kernel->name);
        for (size_t f = 0; f < OFFCUT_FIGURE_COUNT; f++) {
            offcut_buf_add_text(out, kernel->figures[f] == OFFCUT_NONE ? ",-1" : ",");
            if (kernel->figures[f] != OFFCUT_NONE)
                offcut_buf_add_decimal(out, kernel->figures[f]);
        }
        offcut_buf_add_char(out, ']');
    }
    offcut_buf_add_char(out, ']');
}

void offcut_render_html(const struct offcut_check *check, struct offcut_buf *out)
{
    struct offcut_buf data = { 0 }, escaped = { 0 };
    offcut_buf_add_char(&data, '{');
    offcut_render_json_head(check, &data);
    add_tables(check, &data);
    offcut_buf_add_char(&data, '}');
    /* Only this character can end the script element that holds the data, or open a comment in it. */
    offcut_buf_add_replacing(&escaped, offcut_buf_span(&data), "<", "\\u003c");
    offcut_buf_add_replacing(out, (struct offcut_span){ (const char *)page, sizeof page }, MARKER,
                             offcut_buf_text(&escaped));
    out->failed |= data.failed || escaped.failed;
    offcut_buf_free(&data);
    offcut_buf_free(&escaped);
}
