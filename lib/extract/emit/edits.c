#include "extract/emit/edits.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct offcut_insertion {
    unsigned offset;
    size_t begin, end; /* in `texts` */
};

void offcut_edits_add(struct offcut_edits *edits, unsigned offset, const char *fmt, ...)
{
    va_list args;
    char *text = NULL;
    va_start(args, fmt);
    int size = vasprintf(&text, fmt, args);
    va_end(args);
    struct offcut_insertion *items =
        offcut_grow(edits->items, &edits->capacity, edits->count + 1, sizeof *items);
    edits->items = items ? items : edits->items;
    edits->texts.failed |= !items || size < 0;
    if (items && size >= 0) {
        items[edits->count++] =
            (struct offcut_insertion){ offset, edits->texts.size, edits->texts.size + (size_t)size };
        offcut_buf_add_text(&edits->texts, text);
    }
    if (size >= 0)
        free(text);
}

void offcut_edits_free(struct offcut_edits *edits)
{
    free(edits->items);
    offcut_buf_free(&edits->texts);
}

/* At one place, what was added last comes first: a function's own opening before that of its first loop. */
static int by_place(const void *a, const void *b)
{
    const struct offcut_insertion *x = a, *y = b;
    return x->offset != y->offset ? (x->offset > y->offset) - (x->offset < y->offset)
                                  : (x->begin < y->begin) - (x->begin > y->begin);
}

void offcut_edits_apply(struct offcut_edits *edits, struct offcut_span source, struct offcut_buf *out)
{
    out->failed |= edits->texts.failed;
    if (edits->count && !out->failed)
        qsort(edits->items, edits->count, sizeof *edits->items, by_place);
    const char *at = offcut_span_skip_bom(source).data;
    for (size_t i = 0; i < edits->count && !out->failed; i++) {
        const struct offcut_insertion *edit = &edits->items[i];
        offcut_buf_add_span(out, offcut_span_between(at, source.data + edit->offset));
        offcut_buf_add(out, edits->texts.data + edit->begin, edit->end - edit->begin);
        at = source.data + edit->offset;
    }
    offcut_buf_add_span(out, offcut_span_between(at, source.data + source.size));
}
