/* A self-contained page. page.html is the frame, with the style and the script that all pages share. A page's
 * body has a script of its own, which builds everything as text nodes from the JSON in `result`. */
#ifndef OFFCUT_CHECK_RENDER_PAGE_H
#define OFFCUT_CHECK_RENDER_PAGE_H

#include "base/buf.h"

/* Of kernels' names in a page's tables. */
enum { OFFCUT_PAGE_NAME_WIDTH = 72 };

/* `title` and `body` are HTML. */
void offcut_page_write(const char *title, struct offcut_span body, const struct offcut_buf *json,
                       struct offcut_buf *out);

#endif
