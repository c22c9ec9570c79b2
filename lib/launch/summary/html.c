/* The page's body is summary.html. */
#include "launch/summary/summary.h"

#include "check/render/page.h"

#include <stdlib.h>

static const unsigned char body[] = {
#include "launch/summary/summary.html.inc"
};

void offcut_summary_html(const json_t *summary, struct offcut_buf *out)
{
    char *text = json_dumps(summary, JSON_COMPACT | JSON_REAL_PRECISION(6));
    const struct offcut_buf json = { text, text ? strlen(text) : 0, .failed = !text };
    offcut_page_write("Build summary", (struct offcut_span){ (const char *)body, sizeof body }, &json, out);
    free(text);
}
