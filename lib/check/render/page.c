#include "check/render/page.h"

static const unsigned char frame[] = {
#include "check/render/page.html.inc"
};

/* The JSON goes in last, since it may hold anything. */
void offcut_page_write(const char *title, struct offcut_span body, const struct offcut_buf *json,
                       struct offcut_buf *out)
{
    struct offcut_buf page = { 0 }, escaped = { 0 };
    offcut_buf_add_replacing(&page, (struct offcut_span){ (const char *)frame, sizeof frame },
                             "title goes here", title);
    offcut_buf_add_span(&page, body);
    offcut_buf_add_text(&page, "</body>\n</html>\n");
    /* Only this character can end the script element that holds the data, or open a comment in it. */
    offcut_buf_add_replacing(&escaped, offcut_buf_span(json), "<", "\\u003c");
    offcut_buf_add_replacing(out, offcut_buf_span(&page), "{\"result\": \"goes here\"}",
                             offcut_buf_text(&escaped));
    out->failed |= json->failed || page.failed || escaped.failed;
    offcut_buf_free(&page);
    offcut_buf_free(&escaped);
}
