#include "driver/clang/preamble/inclusions.h"

#include "cache/inputs/depfile.h"

#include <limits.h>

#define NOTE "Note: including file:"

struct offcut_inclusions offcut_inclusions_take(struct offcut_buf *out)
{
    struct offcut_inclusions self = { .paths.arena = out->arena, .depths.arena = out->arena };
    struct offcut_buf others = { .arena = out->arena };
    struct offcut_span rest = offcut_buf_span(out), line;
    for (const char *begin = rest.data; offcut_span_line(&rest, &line); begin = rest.data) {
        if (!offcut_span_starts(line, NOTE)) {
            offcut_buf_add_span(&others, offcut_span_between(begin, rest.data));
            continue;
        }
        size_t depth = strspn(line.data + strlen(NOTE), " ");
        const char *path = offcut_depfile_spelling(line.data + strlen(NOTE) + depth);
        offcut_strv_add_span(&self.paths, offcut_span_between(path, line.data + line.size));
        offcut_buf_add_char(&self.depths, (char)(depth < CHAR_MAX ? depth : CHAR_MAX));
    }
    if (self.depths.size != self.paths.count)
        self.paths.count = 0;
    offcut_buf_free(out);
    *out = others;
    return self;
}

size_t offcut_inclusions_find(const struct offcut_inclusions *self, const struct offcut_directive *directive,
                              unsigned depth)
{
    size_t i = 0;
    while (i < self->paths.count && !((unsigned)self->depths.data[i] == depth &&
                                      offcut_directive_names(directive, self->paths.items[i])))
        i++;
    return i;
}

size_t offcut_inclusions_skip(const struct offcut_inclusions *self, size_t place)
{
    size_t i = place + (place < self->paths.count);
    while (i < self->paths.count && self->depths.data[i] > self->depths.data[place])
        i++;
    return i;
}
