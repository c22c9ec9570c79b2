/* The page's body is check.html. To keep the page small, kernels are rows of numbers that refer to lists of
 * images and names. */
#include "check/render/render.h"

#include "check/render/page.h"
#include "check/render/short_names.h"

#include <stdlib.h>

static const unsigned char body[] = {
#include "check/render/check.html.inc"
};

static void add_names(const struct offcut_check *check, struct offcut_buf *out)
{
    size_t count = check->names.list.count;
    const char **names = calloc(count + 1, sizeof *names);
    struct offcut_strv short_names = { .failed = !names };
    offcut_buf_add_text(out, "\"names\": [");
    for (uint32_t i = 0; names && i < count; i++)
        offcut_render_value(i ? ",\n" : "\n", offcut_json_text(names[i] = offcut_check_readable(check, i)),
                            out);
    if (names)
        offcut_names_shorten(names, count, OFFCUT_PAGE_NAME_WIDTH, &short_names);
    offcut_buf_add_text(out, "],\n\"short_names\": [");
    for (size_t i = 0; i < short_names.count; i++)
        offcut_render_value(i ? ",\n" : "\n", offcut_json_text(short_names.items[i]), out);
    offcut_buf_add_text(out, "],\n");
    out->failed |= short_names.failed;
    offcut_strv_free(&short_names);
    free(names);
}

static void add_tables(const struct offcut_check *check, struct offcut_buf *out)
{
    offcut_buf_add_text(out, "\"rules\": [");
    for (size_t i = 0; i < OFFCUT_RULE_COUNT; i++)
        offcut_render_value(i ? "," : "", json_pack("[ss]", offcut_rules[i].id, offcut_rules[i].title), out);
    offcut_buf_add_text(out, "],\n\"figures\": [");
    for (size_t i = 0; i < OFFCUT_FIGURE_COUNT; i++)
        offcut_render_value(i ? "," : "", json_string(offcut_figures[i].name), out);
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
    struct offcut_buf data = { 0 };
    offcut_buf_add_char(&data, '{');
    offcut_render_json_head(check, &data);
    add_names(check, &data);
    add_tables(check, &data);
    offcut_buf_add_char(&data, '}');
    offcut_page_write("offcut-check", (struct offcut_span){ (const char *)body, sizeof body }, &data, out);
    offcut_buf_free(&data);
}
