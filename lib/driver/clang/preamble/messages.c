/* clang says how a header was reached whenever a message is in another file than the one before. For a header
 * of the preamble that is by way of line 1 of the source and a line of the preamble's own file. */
#include "driver/clang/preamble/messages.h"

#include <stdlib.h>

#define INCLUDED "In file included from "
#define GENERATED " generated when compiling for "

struct message_joiner {
    const char *source;
    const struct offcut_directive *end;
    unsigned long warnings;
    struct offcut_span target; /* from the line that counts them */
    struct offcut_buf *out;
};

static void add_includers(const struct offcut_directive *directive, struct offcut_buf *out)
{
    if (!directive)
        return;
    add_includers(directive->file->included_by, out);
    offcut_buf_printf(out, INCLUDED "%s:%u:\n", directive->file->path, directive->line);
}

static bool leads_into_preamble(struct offcut_span text)
{
    struct offcut_span line = { "", 0 };
    (void)offcut_span_line(&text, &line);
    return offcut_span_starts(line, INCLUDED "<built-in>:") ||
           (offcut_span_starts(line, INCLUDED) && offcut_span_find(line, OFFCUT_PREAMBLE_NAME ":"));
}

static bool is_first_line(const struct message_joiner *self, struct offcut_span line)
{
    return offcut_span_starts(line, INCLUDED) &&
           line.size == strlen(INCLUDED) + strlen(self->source) + strlen(":1:") &&
           offcut_starts(line.data + strlen(INCLUDED), self->source) &&
           offcut_starts(line.data + line.size - strlen(":1:"), ":1:");
}

static bool add_messages(struct message_joiner *self, struct offcut_span rest, bool is_of_using)
{
    for (struct offcut_span line; offcut_span_line(&rest, &line);) {
        for (const char *end;
             offcut_span_starts(line, "\033[") && (end = memchr(line.data, 'm', line.size));) {
            offcut_buf_add_span(self->out, offcut_span_between(line.data, end + 1));
            line = offcut_span_between(end + 1, line.data + line.size);
        }
        const char *own = offcut_span_find(line, OFFCUT_PREAMBLE_NAME),
                   *count = rest.size ? NULL : offcut_span_find(line, GENERATED);
        if (count) {
            self->warnings += strtoul(line.data, NULL, 10);
            self->target = offcut_span_between(count, line.data + line.size);
        } else if (own) {
            unsigned long number = strtoul(own + strlen(OFFCUT_PREAMBLE_NAME ":"), NULL, 10);
            if (!leads_into_preamble(line) || !self->end || number < 2 || number - 1 > self->end->count)
                return false;
            add_includers(offcut_directive_at(self->end, number - 1), self->out);
        } else if (!is_of_using || !is_first_line(self, line) || !leads_into_preamble(rest)) {
            offcut_buf_add_span(self->out, line);
            offcut_buf_add_char(self->out, '\n');
        }
    }
    return true;
}

/* If the first message from using it is in the same header as the last from writing it, clang would not have
 * said again how that was reached. A note can have been that last, and is printed without. */
static bool may_repeat_includers(struct offcut_span of_writing, struct offcut_span of_using)
{
    struct offcut_span line = { "", 0 };
    if (!offcut_span_starts(of_using, INCLUDED))
        return false;
    while (offcut_span_line(&of_using, &line) && offcut_span_starts(line, INCLUDED))
        ;
    const char *colon = memchr(line.data, ':', line.size), *name = line.data;
    for (const char *c = name; colon && c < colon; c++)
        name = *c == '/' ? c + 1 : name;
    return !colon || memmem(of_writing.data, of_writing.size, name, (size_t)(colon + 1 - name));
}

bool offcut_messages_join(struct offcut_span of_writing, struct offcut_span of_using, const char *source,
                          const struct offcut_directive *end, struct offcut_buf *out)
{
    struct message_joiner self = { source, end, .out = out };
    /* With a precompiled header, clang does not colour the source that it quotes. */
    if (offcut_span_find(of_using, "\033") || offcut_span_find(of_using, "could not pop"))
        return false;
    if ((of_writing.size && may_repeat_includers(of_writing, of_using)) ||
        !add_messages(&self, of_writing, false) || !add_messages(&self, of_using, true))
        return false;
    if (self.target.size)
        offcut_buf_printf(out, "%lu warning%s%.*s\n", self.warnings, self.warnings == 1 ? "" : "s",
                          (int)self.target.size, self.target.data);
    return !out->failed;
}
